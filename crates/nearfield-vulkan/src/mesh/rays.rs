//! Ray casts: see cast.comp.

use std::ops::Range;

use bytemuck::Zeroable;
use nearfield_core::backend::rays::{HitRows, Rays, admit_hits};
use nearfield_core::backend::{Found, NO_FACE};
use nearfield_core::cloud::Rows;
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::runtime::memory::{large_vec, large_zeroed};

use super::{DeviceMesh, Rule, upload_in_order};
use crate::driver::Result;
use crate::gpu::Call;
use crate::job::{Job, Todo};
use crate::shaders::{Cast, KeepHits};
use crate::sort::{Sorted, layout_of, sort_rows};

impl DeviceMesh {
    /// Copies some rays. The arguments have no results yet.
    fn cast(&self, job: &mut Job<'_>, rays: Rays<'_>) -> Result<(Cast, Todo)> {
        let directions = job.upload_points(rays.directions)?.input();
        let (origins, todo) = upload_in_order(job, rays.origins)?;
        let rule = self.signs(job.call, Rule::Sign(SignMethod::Unsigned))?.view;
        let min_distance = rays.min_distance;
        Ok((
            Cast { rule, origins: origins.input(), directions, min_distance, ..Cast::zeroed() },
            todo,
        ))
    }

    pub fn first_hits(&self, call: Call<'_>, rays: Rays<'_>) -> Result<Found> {
        let len = rays.origins.len();
        let mut found = Found { distance: large_zeroed(len), face: large_zeroed(len) };
        let queue = |job: &mut Job<'_>, rows: Range<usize>| {
            let (distances, faces) = (job.array(rows.len())?, job.array(rows.len())?);
            let (cast, todo) = self.cast(job, rays.slice(rows))?;
            // SAFETY: the job's arrays have these rows.
            unsafe {
                job.launch(
                    todo,
                    Cast { distances: distances.output(), faces: faces.output(), ..cast },
                )
            }?;
            Ok((job.fetch(distances)?, job.fetch(faces)?))
        };
        call.in_turns(call.chunks(len), queue, |job, rows, (distances, faces)| {
            job.read_into(distances, &mut found.distance[rows.clone()], |distance| distance);
            job.read_into(faces, &mut found.face[rows], |face| face);
            Ok(())
        })?;
        Ok(found)
    }

    /// Where each ray's candidates start, and where the last ones end.
    fn count_candidates(&self, call: Call<'_>, rays: Rays<'_>) -> Result<Vec<u64>> {
        let len = rays.origins.len();
        let mut starts = large_zeroed(len + 1);
        let queue = |job: &mut Job<'_>, rows: Range<usize>| {
            let counts = job.array(rows.len())?;
            let (cast, todo) = self.cast(job, rays.slice(rows))?;
            // SAFETY: the job's arrays have these rows.
            unsafe { job.launch(todo, Cast { faces: counts.output(), ..cast }) }?;
            job.fetch(counts)
        };
        call.in_turns(call.chunks(len), queue, |job, rows, counts| {
            rows.zip(job.read(counts))
                .for_each(|(row, &count)| starts[row + 1] = starts[row] + u64::from(count));
            Ok(())
        })?;
        Ok(starts)
    }

    pub fn all_hits(&self, call: Call<'_>, rays: Rays<'_>) -> Result<HitRows> {
        let len = rays.origins.len();
        let starts = self.count_candidates(call, rays)?;
        admit_hits(starts[len])?;
        let (candidates, most) = (Rows::Ragged(&starts), starts[len] as usize);
        let mut offsets = large_zeroed(len + 1);
        let mut found = Found { distance: large_vec(most), face: large_vec(most) };
        let queue = |job: &mut Job<'_>, chunk: Range<usize>| {
            let (rows, count) = layout_of(job, candidates, chunk.clone())?;
            let (cast, todo) = self.cast(job, rays.slice(chunk))?;
            // The caller may change its rays between the two passes, so a row need not get filled.
            let (entries, distances) = (job.filled(count, 0)?, job.array(count)?);
            let (faces, kept) = (job.array(count)?, job.array(count)?);
            let sorted = Sorted {
                distances: distances.output(),
                indices: faces.output(),
                ..Sorted::zeroed()
            };
            let keep = KeepHits {
                rule: cast.rule,
                origins: cast.origins,
                directions: cast.directions,
                rows,
                distances: distances.input(),
                faces: faces.input(),
                kept: kept.output(),
            };
            // SAFETY: the job's arrays have these rows and entries, and a ray keeps to its own.
            unsafe {
                job.launch(
                    todo,
                    Cast { offsets: rows.offsets, entries: entries.output(), ..cast },
                )?;
                sort_rows(job, rows, entries, sorted)?;
                job.launch(Todo::Count(count), keep)?;
            }
            Ok((job.fetch(distances)?, job.fetch(kept)?))
        };
        let chunks = call.chunks_of_rows(len, |row| candidates.start(row));
        call.in_turns(chunks, queue, |job, rows, (distances, faces)| {
            let mut hits = job.read(distances).iter().zip(job.read(faces));
            for row in rows {
                let own = hits.by_ref().take(candidates.entries(row).len());
                for (&distance, &face) in own.filter(|hit| *hit.1 != NO_FACE) {
                    found.distance.push(distance);
                    found.face.push(face);
                }
                offsets[row + 1] = found.face.len() as u64;
            }
            Ok(())
        })?;
        Ok(HitRows { offsets, found })
    }
}
