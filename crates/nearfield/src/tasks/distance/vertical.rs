//! Heights above a raster or a mesh.

use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::surface::Need;
use nearfield_core::runtime::cancel::polled;
use nearfield_core::runtime::parallel::*;
use nearfield_io::raster::Raster;

use super::accumulator::Details;
use crate::base::{Error, Points, Threads, memory};
use crate::device::{Device, IndexOptions};
use crate::index::MeshIndex;
use crate::pipeline::Frame;
use crate::statistics::numbers::{exact, rounded};

/// The fewest rows that are worth handing to a thread.
const MIN_TASK_ROWS: usize = 4096;
/// A mesh is wound upside down if this many times more of it faces down than up, in plan. A solid
/// or a room has about as much of each.
const UPSIDE_DOWN_RATIO: f64 = 2.0;
/// A hole is looked for beyond a free edge by this share of its length, which is past a mere crack.
const BEYOND_EDGE: f64 = 1e-3;
const NO_FACE: i64 = -1;

/// What heights are measured above.
pub enum Ground<'a> {
    Raster(&'a Raster, IndexOptions),
    /// With the faces that look up, unless those are all of them.
    Mesh(&'a MeshIndex, Option<Box<Tops>>),
}

/// The faces of a mesh that one could stand on, and their numbers in it.
pub struct Tops {
    index: MeshIndex,
    faces: Vec<u32>,
}

impl<'a> Ground<'a> {
    pub fn of_mesh(mesh: &'a MeshIndex) -> Result<Self, Error> {
        let (fronts, triangles) = (mesh.fronts(), &mesh.surface().triangles);
        let mut areas = [0.0; 2];
        for (front, face) in fronts.iter().zip(triangles) {
            let [a, b, c] = face.corners;
            if front.z != 0.0 {
                areas[usize::from(front.z < 0.0)] += (b - a).cross(c - a).z.abs();
            }
        }
        if areas.contains(&0.0) {
            return Ok(Self::Mesh(mesh, None));
        }
        let up = if areas[1] > UPSIDE_DOWN_RATIO * areas[0] { -1.0 } else { 1.0 };
        memory::require_for(fronts.len(), 64, "faces");
        let faces = (0..fronts.len() as u32).filter(|&face| up * fronts[face as usize].z > 0.0);
        let faces = Vec::from_iter(faces);
        let corners = Vec::from_iter(faces.iter().map(|&face| mesh.faces()[face as usize]));
        let index = MeshIndex::with_options(&mesh.vertices(), &corners, mesh.options())?;
        Ok(Self::Mesh(mesh, Some(Box::new(Tops { index, faces }))))
    }

    /// Places in plan at its peaks and in its holes: a raster's cells, or a mesh's vertices and a
    /// point just beyond each free edge.
    pub fn landmarks(&self) -> Box<dyn Iterator<Item = Vec3> + '_> {
        let (mesh, tops) = match self {
            Self::Mesh(mesh, tops) => (*mesh, tops.as_ref().map_or(*mesh, |tops| &tops.index)),
            Self::Raster(raster, _) => {
                let (columns, lowest) = (raster.layout.columns, raster.range()[0]);
                return Box::new(polled(0..raster.layout.cells()).map(move |cell| {
                    let (column, row) = (cell % columns, cell / columns);
                    let [x, y] = raster.layout.centre(column, row);
                    Vec3::new(x, y, raster.height(column, row).max(lowest))
                }));
            }
        };
        let beyond = tops.prepared(Need::Normals).free_edges().map(|[start, end, apex]| {
            let middle = (start + end) * 0.5;
            let across = Vec3::new(end.y - start.y, start.x - end.x, 0.0);
            middle + across * BEYOND_EDGE.copysign(across.dot(middle - apex))
        });
        Box::new(mesh.vertices().into_iter().map(Vec3::from).chain(beyond))
    }

    pub fn device(&self) -> Device {
        match self {
            Self::Raster(..) => Device::Cpu,
            Self::Mesh(_, Some(tops)) => tops.index.device(),
            Self::Mesh(mesh, None) => mesh.device(),
        }
    }

    /// The height of each point, or NaN with no ground below or above it, and what it is measured to.
    pub fn heights(&self, points: Points<'_>, details: bool) -> Result<(Vec<f64>, Details), Error> {
        let (heights, faces) = match self {
            Self::Raster(raster, options) => {
                (above_raster(raster, points, options.pool())?, Vec::new())
            }
            Self::Mesh(mesh, None) => above_faces(mesh, points)?,
            Self::Mesh(mesh, Some(tops)) => tops.heights(mesh, points)?,
        };
        let foot = |(row, &height): (usize, &f64)| match points.at(row) {
            _ if height.is_nan() => [f64::NAN; 3],
            point => [point.x, point.y, point.z - height],
        };
        let details = match details {
            true => {
                Details { closest: heights.iter().enumerate().map(foot).collect(), element: faces }
            }
            false => Details::default(),
        };
        Ok((heights, details))
    }
}

impl Tops {
    /// Where none of these is, any face of the `whole` mesh serves.
    fn heights(
        &self,
        whole: &MeshIndex,
        points: Points<'_>,
    ) -> Result<(Vec<f64>, Vec<i64>), Error> {
        let (mut heights, mut faces) = above_faces(&self.index, points)?;
        for face in faces.iter_mut().filter(|face| **face != NO_FACE) {
            *face = self.faces[*face as usize].into();
        }
        let rows = Vec::from_iter((0..points.len()).filter(|&row| faces[row] == NO_FACE));
        let rest = Vec::from_iter(rows.iter().map(|&row| points.at(row).to_array()));
        let (other_heights, other_faces) = above_faces(whole, (&rest).into())?;
        for (at, row) in rows.into_iter().enumerate() {
            (heights[row], faces[row]) = (other_heights[at], other_faces[at]);
        }
        Ok((heights, faces))
    }
}

/// The error for a cloud of which no point has a height.
pub fn no_overlap(cloud: &Frame, reference: &Frame) -> Error {
    let [ours, theirs] = [cloud, reference].map(|frame| {
        let (min, max) = (frame.bounds.min, frame.bounds.max);
        let [west, east, south, north] =
            [min.x, max.x, min.y, max.y].map(|at| exact(rounded(at, 7)));
        format!(
            "{} has x from {west} to {east} and y from {south} to {north}",
            frame.path.display()
        )
    });
    Error::Unfit(format!(
        "no point is over the reference, so the two do not overlap: {ours}, and {theirs}"
    ))
}

fn above_raster(raster: &Raster, points: Points<'_>, threads: Threads) -> Result<Vec<f64>, Error> {
    let height = |row| {
        let point = points.at(row);
        let height = point.z - raster.height_at([point.x, point.y]);
        // The sign of a NaN from arithmetic varies with the processor.
        if point.is_finite() && !height.is_nan() { height } else { f64::NAN }
    };
    let rows = (0..points.len()).into_par_iter().with_min_len(MIN_TASK_ROWS);
    Ok(threads.run(|| rows.map(height).collect())?)
}

/// The nearer of the faces below and above each point. Rays are watertight, and hit edges too.
fn above_faces(mesh: &MeshIndex, points: Points<'_>) -> Result<(Vec<f64>, Vec<i64>), Error> {
    if points.is_empty() {
        return Ok(Default::default());
    }
    let below = mesh.raycast(points, &[[0.0, 0.0, -1.0]])?;
    let above = mesh.raycast(points, &[[0.0, 0.0, 1.0]])?;
    let nearer = |row: usize| match [below.face[row], above.face[row]] {
        [NO_FACE, NO_FACE] => (f64::NAN, NO_FACE),
        [face, other]
            if other == NO_FACE
                || face != NO_FACE && below.distance[row] <= above.distance[row] =>
        {
            (below.distance[row], face)
        }
        [_, face] => (0.0 - above.distance[row], face),
    };
    Ok((0..points.len()).map(nearer).unzip())
}
