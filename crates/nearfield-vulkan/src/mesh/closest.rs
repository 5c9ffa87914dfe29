//! Signed distances: each point's candidates, the nearest of them, and the winding numbers that its sign asks for.

use std::ops::Range;

use bytemuck::Zeroable;
use nearfield_core::backend::{Found, Search};
use nearfield_core::geometry::Points;
use nearfield_core::runtime::memory::large_zeroed;

use super::{DeviceMesh, Rule, question, upload_in_order, wind};
use crate::context::Array;
use crate::driver::Result;
use crate::gpu::Call;
use crate::job::{Job, Todo};
use crate::shaders::{self, Closest, In, Measure, Out, Shortlisting, Winding};

/// The room for the shortlists. A point whose nearest place is a vertex has about six faces.
const CANDIDATES_PER_QUERY: usize = 7;

/// Finds the shortlists and the candidates of a `search` that has none yet.
///
/// # Safety
/// Its points, and any normals, must have the rows to do, and outlive the job.
unsafe fn find_candidates(
    job: &mut Job<'_>,
    todo: Todo,
    mut search: shaders::Search,
) -> Result<shaders::Search> {
    let (len, shaders::Search { rule, points, max_distance, .. }) = (todo.len(), search);
    let (room, tasks) = match search.normals.0 {
        0 => (CANDIDATES_PER_QUERY * len, len.max(job.call.settings.limits.rows / 16)),
        _ => (0, len),
    };
    let (shortlists, candidates) = (job.array(len)?.output(), job.array(room + tasks)?.output());
    search = shaders::Search {
        shortlists,
        candidates,
        first_candidate: room as u32,
        tasks: tasks as u32,
        ..search
    };
    if room == 0 {
        // SAFETY: as promised, and there is a candidate for each row.
        return unsafe { job.launch(todo, search) }.map(|()| search);
    }
    let (owners, long_rows) = (job.list(room, false)?, job.list(len, false)?.0);
    let shortlisting = Shortlisting {
        rule,
        points,
        shortlists,
        owners: owners.0.output(),
        candidates,
        long_rows: long_rows.output(),
        max_distance,
        room: room as u32,
        padding: 0,
    };
    // SAFETY: as promised, and the job's arrays have these rows, that room and those tasks.
    unsafe {
        job.launch(todo, shortlisting)?;
        job.launch(Todo::Listed(owners), Measure { rule, points, candidates })?;
        job.launch(Todo::Count(tasks), shaders::Search { long_rows: long_rows.input(), ..search })?;
    }
    Ok(search)
}

impl DeviceMesh {
    /// With `facing`, which is the points' normals and the least cosine, the sign is that of the fronts.
    pub fn nearest(
        &self,
        call: Call<'_>,
        points: Points<'_>,
        search: Search,
        facing: Option<(Points<'_>, f64)>,
    ) -> Result<Found> {
        let signs = self
            .signs(call, if facing.is_some() { Rule::Fronts } else { Rule::Sign(search.sign) })?;
        let (rule, max_distance) = (signs.view, search.max_distance);
        let faces_len = if search.faces { points.len() } else { 0 };
        let mut found =
            Found { distance: large_zeroed(points.len()), face: large_zeroed(faces_len) };
        let queue = |job: &mut Job<'_>, rows: Range<usize>| {
            let len = rows.len();
            let normals = facing
                .map(|(normals, _)| job.upload_points(normals.slice(rows.clone())))
                .transpose()?;
            let pending = job.list(if signs.has_weights { len } else { 0 }, false)?;
            let (points, todo) = upload_in_order(job, points.slice(rows))?;
            let wanted = shaders::Search {
                rule,
                points: points.input(),
                normals: normals.map_or(In::NULL, Array::input),
                max_distance,
                min_cosine: facing.map_or(0.0, |facing| facing.1),
                ..Zeroable::zeroed()
            };
            // SAFETY: the job's arrays have these rows.
            let shaders::Search { shortlists, candidates, .. } =
                unsafe { find_candidates(job, todo, wanted) }?;
            let (distances, faces) =
                (job.array(len)?, search.faces.then(|| job.array(len)).transpose()?);
            let closest = Closest {
                rule,
                points: points.input(),
                shortlists,
                candidates: candidates.cast(),
                distances: distances.output(),
                faces: faces.map_or(Out::NULL, Array::output),
                pending: pending.0.output(),
                max_distance,
            };
            // SAFETY: as above, and only a rule with weights leaves a row pending.
            unsafe { job.launch(todo, closest) }?;
            if signs.has_weights {
                let question = Winding {
                    verdicts: shortlists.cast(),
                    ..question(rule, points, distances, f64::NAN)
                };
                // SAFETY: as above.
                unsafe { wind(job, Todo::Listed(pending), question, signs.is_open) }?;
            }
            Ok((job.fetch(distances)?, faces.map(|faces| job.fetch(faces)).transpose()?))
        };
        call.in_turns(call.chunks(points.len()), queue, |job, rows, (distances, faces)| {
            job.read_into(distances, &mut found.distance[rows.clone()], |distance| distance);
            if let Some(faces) = faces {
                job.read_into(faces, &mut found.face[rows], |face| face);
            }
            Ok(())
        })?;
        Ok(found)
    }
}
