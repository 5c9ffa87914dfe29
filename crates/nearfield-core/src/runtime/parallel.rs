//! rayon's prelude, with its scheduler compiled once.
//!
//! rayon instantiates `join` for every loop, which is a third of this crate's machine code. These
//! iterators and this [`join`] split work as rayon does, but reach the scheduler through `dyn`. That
//! costs an indirect call for each task, and the loops' bodies are inlined as ever.

use std::cell::Cell;
use std::cmp::Ordering;

use rayon::iter::plumbing::{
    Consumer, Folder, Producer, ProducerCallback, Reducer, UnindexedConsumer,
};
use rayon::iter::{self, IntoParallelIterator};
pub use rayon::iter::{IndexedParallelIterator, ParallelExtend, ParallelIterator};
use rayon::slice::{self, ParallelSlice, ParallelSliceMut};

thread_local! {
    static IS_SERIAL: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with all its loops on the calling thread, for a call that takes less time than
/// waking a pool would. It cannot be cancelled, and must not sort in parallel.
pub fn serially<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SERIAL.set(self.0);
        }
    }
    let _restore = Restore(IS_SERIAL.replace(true));
    work()
}

/// Whether this thread is within [`serially`].
pub(super) fn is_serial() -> bool {
    IS_SERIAL.get()
}

/// The threads that share a loop which starts here.
pub fn current_threads() -> usize {
    if is_serial() { 1 } else { rayon::current_num_threads() }
}

/// A task, which is told whether another thread has stolen it.
type Task<'a> = &'a mut (dyn FnMut(bool) + Send);

#[inline(never)]
fn join_tasks(left: Task<'_>, right: Task<'_>) {
    if is_serial() {
        left(false);
        return right(false);
    }
    rayon::join_context(|at| left(at.migrated()), |at| right(at.migrated()));
}

fn join_stolen<A: Send, B: Send>(
    left: impl FnOnce(bool) -> A + Send,
    right: impl FnOnce(bool) -> B + Send,
) -> (A, B) {
    let mut tasks = (Some(left), Some(right));
    let mut results = (None, None);
    join_tasks(
        &mut |is_stolen| results.0 = tasks.0.take().map(|task| task(is_stolen)),
        &mut |is_stolen| results.1 = tasks.1.take().map(|task| task(is_stolen)),
    );
    results.0.zip(results.1).expect("a join runs both tasks")
}

/// As `rayon::join`.
pub fn join<A: Send, B: Send>(
    left: impl FnOnce() -> A + Send,
    right: impl FnOnce() -> B + Send,
) -> (A, B) {
    join_stolen(|_| left(), |_| right())
}

/// Cuts the items in two again and again, until no part is longer than `leaf_len`. `split` reorders
/// a part and says where to cut it. Parts longer than `task_len` get a task.
pub(crate) fn split_recursively<T: Send>(
    items: &mut [T],
    leaf_len: usize,
    task_len: usize,
    split: &(impl Fn(&mut [T]) -> usize + Sync),
) {
    if items.len() > leaf_len {
        let middle = split(items);
        let (low, high) = items.split_at_mut(middle);
        let descend = |part| split_recursively(part, leaf_len, task_len, split);
        if middle > task_len {
            join(|| descend(low), || descend(high));
        } else {
            descend(low);
            descend(high);
        }
    }
}

/// Halves the items until there are no `splits` left. A theft shows that a thread was idle, and
/// renews them.
fn bisect<P: Producer, C: Consumer<P::Item>>(
    len: usize,
    is_stolen: bool,
    splits: usize,
    min_len: usize,
    producer: P,
    consumer: C,
) -> C::Result {
    if consumer.full() {
        return consumer.into_folder().complete();
    }
    let half = len / 2;
    if half < min_len || (splits == 0 && !is_stolen) {
        return producer.fold_with(consumer.into_folder()).complete();
    }
    let splits = (splits / 2).max(if is_stolen { rayon::current_num_threads() } else { 0 });
    let producers = producer.split_at(half);
    let (first, second, reducer) = consumer.split_at(half);
    let (left, right) = join_stolen(
        |is_stolen| bisect(half, is_stolen, splits, min_len, producers.0, first),
        |is_stolen| bisect(len - half, is_stolen, splits, min_len, producers.1, second),
    );
    reducer.reduce(left, right)
}

struct Drive<C>(usize, C);

impl<T, C: Consumer<T>> ProducerCallback<T> for Drive<C> {
    type Output = C::Result;

    fn callback<P: Producer<Item = T>>(self, producer: P) -> C::Result {
        let Self(len, consumer) = self;
        let splits = match is_serial() {
            true => 0,
            false => rayon::current_num_threads().max(len / producer.max_len().max(1)),
        };
        bisect(len, false, splits, producer.min_len().max(1), producer, consumer)
    }
}

/// An indexed parallel iterator that is driven by [`join`].
pub struct Par<I>(pub I);

impl<I: IndexedParallelIterator> ParallelIterator for Par<I> {
    type Item = I::Item;

    fn drive_unindexed<C: UnindexedConsumer<I::Item>>(self, consumer: C) -> C::Result {
        self.drive(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

impl<I: IndexedParallelIterator> IndexedParallelIterator for Par<I> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn drive<C: Consumer<I::Item>>(self, consumer: C) -> C::Result {
        let len = self.0.len();
        self.0.with_producer(Drive(len, consumer))
    }

    fn with_producer<C: ProducerCallback<I::Item>>(self, callback: C) -> C::Output {
        self.0.with_producer(callback)
    }
}

/// rayon's adaptors that would drive themselves, kept inside a [`Par`].
#[allow(missing_docs)]
impl<I: IndexedParallelIterator> Par<I> {
    pub fn zip<Z: IntoParallelIterator<Iter: IndexedParallelIterator>>(
        self,
        other: Z,
    ) -> Par<iter::Zip<I, Z::Iter>> {
        Par(self.0.zip(other))
    }

    pub fn enumerate(self) -> Par<iter::Enumerate<I>> {
        Par(self.0.enumerate())
    }

    pub fn step_by(self, step: usize) -> Par<iter::StepBy<I>> {
        Par(self.0.step_by(step))
    }

    pub fn with_min_len(self, len: usize) -> Par<iter::MinLen<I>> {
        Par(self.0.with_min_len(len))
    }

    pub fn with_max_len(self, len: usize) -> Par<iter::MaxLen<I>> {
        Par(self.0.with_max_len(len))
    }
}

/// As rayon's `IntoParallelIterator`.
#[allow(missing_docs)]
pub trait IntoPar: IntoParallelIterator + Sized {
    fn into_par_iter(self) -> Par<Self::Iter> {
        Par(IntoParallelIterator::into_par_iter(self))
    }
}

impl<T: IntoParallelIterator> IntoPar for T {}

/// As rayon's methods on slices.
#[allow(missing_docs)]
pub trait ParSlice<T: Send + Sync>: AsRef<[T]> + AsMut<[T]> {
    fn par_iter(&self) -> Par<slice::Iter<'_, T>> {
        IntoPar::into_par_iter(self.as_ref())
    }

    fn par_iter_mut(&mut self) -> Par<slice::IterMut<'_, T>> {
        IntoPar::into_par_iter(self.as_mut())
    }

    fn par_chunks(&self, len: usize) -> Par<slice::Chunks<'_, T>> {
        Par(ParallelSlice::par_chunks(self.as_ref(), len))
    }

    fn par_windows(&self, len: usize) -> Par<slice::Windows<'_, T>> {
        Par(ParallelSlice::par_windows(self.as_ref(), len))
    }

    fn par_chunks_mut(&mut self, len: usize) -> Par<slice::ChunksMut<'_, T>> {
        Par(ParallelSliceMut::par_chunks_mut(self.as_mut(), len))
    }

    fn par_chunk_by<F: Fn(&T, &T) -> bool + Send + Sync>(
        &self,
        same: F,
    ) -> slice::ChunkBy<'_, T, F> {
        ParallelSlice::par_chunk_by(self.as_ref(), same)
    }

    fn par_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering + Sync) {
        ParallelSliceMut::par_sort_by(self.as_mut(), compare);
    }

    fn par_sort_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K + Sync) {
        ParallelSliceMut::par_sort_by_key(self.as_mut(), key);
    }

    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        ParallelSliceMut::par_sort_unstable(self.as_mut());
    }

    fn par_sort_unstable_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K + Sync) {
        ParallelSliceMut::par_sort_unstable_by_key(self.as_mut(), key);
    }
}

impl<T: Send + Sync> ParSlice<T> for [T] {}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn items_keep_their_order_and_tasks_their_bounds() {
        let values: Vec<usize> = (0..10_000).collect();
        let sums: Vec<_> =
            values.par_iter().zip(&values).enumerate().map(|(i, (a, b))| i + a + b).collect();
        assert!(sums.into_iter().eq((0..10_000).map(|i| 3 * i)));
        assert_eq!(values.par_iter().find_first(|&&value| value % 4000 == 3999), Some(&3999));

        let lens = Mutex::new(Vec::new());
        let tasks =
            values.par_iter().with_min_len(50).with_max_len(200).fold(|| 0, |len, _| len + 1);
        tasks.for_each(|len| lens.lock().unwrap().push(len));
        assert!(lens.into_inner().unwrap().iter().all(|len| (50..=200).contains(len)));
    }

    #[test]
    fn a_serial_call_never_leaves_its_thread() {
        let caller = std::thread::current().id();
        let stays = || std::thread::current().id() == caller;
        let all_stay = || IntoPar::into_par_iter(0..1000).with_max_len(1).all(|_| stays());
        let threads = crate::runtime::threads::Threads::default();
        assert_eq!(serially(|| threads.run(|| join(all_stay, stays))).unwrap(), (true, true));
        assert!(!threads.run(stays).unwrap());
    }
}
