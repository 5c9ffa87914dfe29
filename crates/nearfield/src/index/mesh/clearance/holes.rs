//! Finds where a mesh reaches into a solid through a hole, and so touches none of its faces.

use nearfield_core::geometry::Motion;
use nearfield_core::mesh::surface::{Landmark, Need};
use nearfield_core::runtime::cancel::polled;

use crate::base::{Bounds, Error, Vec3, memory};
use crate::index::{DistanceOptions, MeshIndex, Sign};

/// How often the cube around a hole is halved.
const LEVELS: usize = 4;
/// The cubes that are searched together. Each may become thousands.
const MAX_CUBES: usize = 256;

/// A place to search, in the coordinates of the solid.
#[derive(Clone, Copy)]
pub(super) struct Cube {
    pub row: usize,
    centre: Vec3,
    half_side: f64,
}

impl Cube {
    /// The inside ends near the hole's rim, but may bulge out of the rim's box.
    pub fn around(hole: Bounds, row: usize) -> Self {
        Self { row, centre: hole.centre(), half_side: 0.625 * hole.size().max_abs() }
    }

    pub fn bounds(self) -> Bounds {
        let half = Vec3::from([self.half_side; 3]);
        Bounds { min: self.centre - half, max: self.centre + half }
    }

    fn eighths(self) -> [Self; 8] {
        let half_side = 0.5 * self.half_side;
        std::array::from_fn(|at| {
            let side = |bit: usize| if at & bit == 0 { -half_side } else { half_side };
            Self { centre: self.centre + [1, 2, 4].map(side).into(), half_side, ..self }
        })
    }
}

/// Joins the boxes that meet, until none do.
fn joined(mut boxes: Vec<Bounds>) -> Vec<Bounds> {
    loop {
        let count = boxes.len();
        boxes.sort_by(|a, b| a.min.x.total_cmp(&b.min.x));
        let mut open: Vec<Bounds> = Vec::new();
        for mut next in polled(std::mem::take(&mut boxes).into_iter()) {
            boxes.extend(open.extract_if(.., |own| own.max.x < next.min.x));
            let new = next;
            open.extract_if(.., |own| own.gap_sq(new) == 0.0)
                .for_each(|own| next = next.union(own));
            open.push(next);
        }
        boxes.append(&mut open);
        if boxes.len() == count {
            return boxes;
        }
    }
}

impl MeshIndex {
    /// The boxes of the rims of its holes. They are found outside the `OnceLock`, as a child that is
    /// forked meanwhile would wait on that for ever.
    pub(super) fn holes(&self) -> Result<&[Bounds], Error> {
        if let Some(holes) = self.holes.get() {
            return Ok(holes);
        }
        let surface = self.try_surface()?;
        surface.prepare(Need::Normals, self.options().pool())?;
        let mut edges = Vec::new();
        for [start, end, _] in surface.free_edges() {
            // The margin joins a rim across cracks.
            let edge = Bounds::around([start, end]);
            let margin = Vec3::from([0.05 * edge.size().max_abs(); 3]);
            memory::push(&mut edges, Bounds { min: edge.min - margin, max: edge.max + margin });
        }
        let holes = joined(edges);
        Ok(self.holes.get_or_init(|| holes))
    }

    /// Gives `found` the row of each cube in which a point of `inner` is inside this mesh, with
    /// that point as `inner` has it and in the row's `pose`.
    pub(super) fn search_holes(
        &self,
        inner: &Self,
        cubes: &[Cube],
        pose: &dyn Fn(usize) -> Motion,
        found: &mut dyn FnMut(usize, Landmark, Vec3),
    ) -> Result<(), Error> {
        let unsigned = DistanceOptions { sign: Sign::None, ..DistanceOptions::default() };
        for group in cubes.chunks(MAX_CUBES) {
            let mut cubes = group.to_vec();
            for level in 0..=LEVELS {
                let centre = |cube: &Cube| pose(cube.row).affine_inverse().apply(cube.centre);
                let centres = Vec::from_iter(cubes.iter().map(centre));
                let nearest = inner.closest(Vec3::as_rows(&centres), unsigned)?;
                let is_met = |&at: &usize| nearest.distance[at] <= 1.74 * cubes[at].half_side;
                let met = Vec::from_iter((0..cubes.len()).filter(is_met));
                if met.is_empty() {
                    break;
                }
                let moved = |&at: &usize| pose(cubes[at].row).apply(nearest.point[at].into());
                let points = Vec::from_iter(met.iter().map(moved));
                let inside = self.contains(Vec3::as_rows(&points))?;
                let mut done = Vec::new();
                for ((&at, point), _) in met.iter().zip(points).zip(inside).filter(|test| test.1) {
                    let face = nearest.face[at] as u32;
                    found(cubes[at].row, Landmark { point: nearest.point[at].into(), face }, point);
                    done.push(cubes[at].row);
                }
                let is_open =
                    |cube: &Cube| level < LEVELS && done.binary_search(&cube.row).is_err();
                let open = met.iter().map(|&at| cubes[at]).filter(is_open);
                cubes = open.flat_map(Cube::eighths).collect();
            }
        }
        Ok(())
    }
}
