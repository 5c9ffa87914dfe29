//! Cuts a call into chunks within the GPU's limits, and runs their jobs in turns.

use std::collections::VecDeque;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::parallel::join;

use crate::context::{Arena, Array, Place};
use crate::driver::Result;
use crate::gpu::Call;
use crate::job::Job;
use crate::shaders::In;

/// One chunk is filled while one is submitted, and each of two queues has one.
const JOBS_IN_FLIGHT: usize = 4;
/// The bytes of a large array that go in one job.
const MAX_UPLOAD_BYTES: usize = 8 << 20;

impl<'a> Call<'a> {
    /// Runs a job for each chunk, so that the host's copies overlap with the GPU's work. `queue`
    /// adds its steps, and `collect` takes its results, in the order of the chunks.
    pub fn in_turns<T: Send>(
        self,
        chunks: impl Iterator<Item = Range<usize>>,
        mut queue: impl FnMut(&mut Job<'a>, Range<usize>) -> Result<T> + Send,
        mut collect: impl FnMut(&Job<'a>, Range<usize>, T) -> Result<()>,
    ) -> Result<()> {
        type Turns<'a, T> = VecDeque<(Job<'a>, Range<usize>, T)>;
        let start_last =
            |turns: &mut Turns<'a, T>| turns.back_mut().map_or(Ok(()), |last| last.0.start());
        let mut finish = |(mut job, chunk, fetched): (Job<'a>, _, _)| {
            job.finish()?;
            collect(&job, chunk, fetched)
        };
        let mut turns = Turns::new();
        for chunk in chunks {
            checkpoint();
            if turns.len() == JOBS_IN_FLIGHT {
                turns.pop_front().map(&mut finish).transpose()?;
            }
            let mut job = Job::new(self);
            // A submission takes the driver about as long as the next chunk takes to copy.
            let (fetched, started) =
                join(|| queue(&mut job, chunk.clone()), || start_last(&mut turns));
            started?;
            turns.push_back((job, chunk, fetched?));
        }
        start_last(&mut turns)?;
        turns.into_iter().try_for_each(finish)
    }

    /// One value for each of `len` rows, which `queue` has the GPU find for each chunk.
    pub fn gather<T: Pod + Send + Sync, U: Zeroable + Send + Sync>(
        self,
        len: usize,
        chunks: impl Iterator<Item = Range<usize>>,
        convert: impl Fn(T) -> U + Sync,
        mut queue: impl FnMut(&mut Job<'_>, Range<usize>) -> Result<Array<T>> + Send,
    ) -> Result<Vec<U>> {
        let mut values = large_zeroed(len);
        let fetch = |job: &mut Job<'_>, chunk| queue(job, chunk).and_then(|found| job.fetch(found));
        self.in_turns(chunks, fetch, |job, chunk, found| {
            job.read_into(found, &mut values[chunk], &convert);
            Ok(())
        })?;
        Ok(values)
    }

    /// So many queries, in even chunks within the limits.
    pub fn chunks(self, len: usize) -> impl Iterator<Item = Range<usize>> {
        even_chunks(len, self.settings.limits.rows)
    }

    /// The same for rows of entries, given where each starts.
    pub fn chunks_of_rows(
        self,
        len: usize,
        start: impl Fn(usize) -> usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let limits = self.settings.limits;
        let after = move |chunk: &Range<usize>| {
            let (first, mut ends) =
                (chunk.end, chunk.end + 1..len.min(chunk.end + limits.rows) + 1);
            while ends.len() > 1 {
                let middle = ends.start.midpoint(ends.end);
                let fits = start(middle) - start(first) <= limits.entries;
                ends = if fits { middle..ends.end } else { ends.start..middle };
            }
            (first < len).then_some(first..ends.start)
        };
        std::iter::successors(Some(0..0), after).skip(1)
    }

    /// A copy of some values that lives as long as an `arena`.
    pub fn upload<T: Pod + Send + Sync>(
        self,
        arena: &mut Arena,
        len: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<Array<T>> {
        let array = arena.array(Place::Gpu, len)?;
        let bytes = MAX_UPLOAD_BYTES.min(size_of::<Vec3>() * 2 * self.settings.limits.rows);
        // SAFETY: the arena is borrowed until the jobs are over.
        let write = |job: &mut Job<'_>, part: Range<usize>| unsafe {
            job.write(array.part(part.clone()), |at| value(part.start + at))
        };
        self.in_turns(even_chunks(len, bytes.div_ceil(size_of::<T>())), write, |_, _, ()| Ok(()))?;
        Ok(array)
    }

    pub fn copy_of<T: Pod + Send + Sync>(self, arena: &mut Arena, values: &[T]) -> Result<In<T>> {
        Ok(self.upload(arena, values.len(), |at| values[at])?.input())
    }
}

fn even_chunks(len: usize, max_len: usize) -> impl Iterator<Item = Range<usize>> {
    let step = len.div_ceil(len.div_ceil(max_len).max(1)).max(1);
    (0..len).step_by(step).map(move |first| first..len.min(first + step))
}
