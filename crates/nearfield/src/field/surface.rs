//! The surface of a field or of a grid at a level, by marching cubes.

use nearfield_core::field::marching_cubes::{Contour, Edge, Signs};
use nearfield_core::runtime::parallel::*;

use super::grid::lattice_for;
use super::sampler::Visited;
use super::{Field, GridLayout, Interval, Lattice, Sampler, lattice_of, range_of};
use crate::base::{Error, ensure, memory, options, progress};
use crate::device::{Chunks, IndexOptions, triangulate};
use crate::files::Mesh;

/// The share of the progress that the pass over the signs takes.
const SIGN_PASS_SHARE: f64 = 0.75;

options! {
    /// Which surface is wanted.
    #[derive(Copy, PartialEq)]
    pub struct SurfaceOptions {
        /// If unset: the field's own, which is zero for all but a winding number.
        level: Option<f64> = None,
        /// Whether the surface is closed where it meets the faces of the grid. If unset: that of a
        /// field is, and that of [`marching_cubes`] is left open.
        cap: Option<bool> = None,
    }
}

impl SurfaceOptions {
    pub(crate) fn caps_a_field(self) -> bool {
        self.cap.unwrap_or(true)
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        let level = self.level.unwrap_or(0.0);
        ensure!(level.is_finite(), "level must be finite, not {level}");
        Ok(self)
    }
}

/// A level, and the side of it that is solid.
#[derive(Clone, Copy)]
pub struct Level {
    pub value: f64,
    /// 1, or -1 if the solid lies above the level.
    pub polarity: f64,
}

impl Level {
    pub fn of(field: &dyn Field, level: Option<f64>) -> Result<Self, Error> {
        let value = level.unwrap_or(field.level());
        SurfaceOptions::default().level(value).check()?;
        Ok(Self { value, polarity: if field.rises_inwards() { -1.0 } else { 1.0 } })
    }

    fn excess(self, value: f64) -> f64 {
        (value - self.value) * self.polarity
    }

    /// Whether a value is inside the solid.
    pub fn is_inside(self, value: f64) -> bool {
        self.excess(value) < 0.0
    }

    /// Whether all the values of a range lie on one side.
    pub fn can_cull(self, range: Interval) -> bool {
        range.is_known() && self.is_inside(range.low) == self.is_inside(range.high)
    }
}

/// The isosurface of a grid's values at a level, as an indexed mesh that faces the higher values.
///
/// A value below the level is inside, and one on it outside. NaN is unknown, and makes no surface.
/// Every device gives the same mesh, and `auto` is the CPU, as copying a grid to a GPU takes longer than this.
pub fn marching_cubes(
    layout: GridLayout,
    values: &[f64],
    options: SurfaceOptions,
    index_options: IndexOptions,
) -> Result<Mesh, Error> {
    let lattice = with_cells(lattice_for(layout, values)?)?;
    let level = options.check()?.level.unwrap_or(0.0);
    let extract = index_options.device.backend()?.marching_cubes()?;
    let cap = options.cap.unwrap_or(false);
    let contour = match values.iter().all(|&value| value < level) {
        true => Contour::default(),
        false => extract(lattice, values, level, cap, index_options.pool())?,
    };
    let contour = index_options.pool().run(|| contour.where_known())?;
    if contour.faces.is_empty() {
        return Err(Error::no_surface(level, values.iter().copied(), lattice.region()));
    }
    Ok(Mesh::new(contour.vertices, contour.faces))
}

/// Refuses a lattice that is one sample thick.
fn with_cells(lattice: Lattice) -> Result<Lattice, Error> {
    super::Resolution::Shape(lattice.shape.map(|len| len as usize)).check().map(|_| lattice)
}

impl Sampler {
    /// The mesh that [`marching_cubes`] gives on the field's grid, facing out of the solid.
    ///
    /// Blocks that the field's bounds rule out are not sampled, and one bit a sample is kept.
    pub fn surface(&self, layout: GridLayout, options: SurfaceOptions) -> Result<Mesh, Error> {
        let lattice = with_cells(lattice_of(layout)?)?;
        let level = Level::of(self.field(), options.level)?;
        let [nx, ny, nz] = layout.shape;
        let bytes = 12 * Signs::words_for(lattice.shape);
        let what = format_args!("the signs of {nx} x {ny} x {nz} samples");
        memory::admit(bytes, what, "choose fewer")?;
        self.observed(|| self.extract(&lattice, level, options.caps_a_field()))
    }

    fn extract(&self, lattice: &Lattice, level: Level, cap: bool) -> Result<Mesh, Error> {
        let mut signs = Signs::new(lattice.shape);
        let mut seen = None;
        let set_signs = |visited: Visited<'_>| {
            match visited {
                Visited::Culled([first, end], range) if level.is_inside(range.low) => {
                    signs.set(first, end)
                }
                Visited::Culled(..) => {}
                Visited::Sampled(bricks, found) => {
                    signs.set_bricks(bricks, found, |value| level.is_inside(value));
                    seen = range_of(found.iter().copied().chain(seen.into_iter().flatten()));
                }
            }
            Ok(())
        };
        progress::start_pass(SIGN_PASS_SHARE);
        self.traverse(lattice, |range| level.can_cull(range), set_signs)?;
        let has_surface = signs.are_mixed();
        if cap {
            signs.cap();
        }
        // A vertex is first the middle of its edge, which identifies the edge.
        let Contour { mut vertices, faces } =
            self.threads().run(|| triangulate(&signs, Edge::middle))??;
        if !has_surface || faces.is_empty() {
            return Err(self.no_surface(level.value, lattice.region(), seen.into_iter().flatten()));
        }

        // The second pass evaluates both ends of each edge, and interpolates its vertex.
        progress::start_pass(1.0);
        let len = vertices.len();
        let mut done = 0;
        let mut chunks = Chunks::default();
        while done < len {
            let chunk = &mut vertices[done..len.min(done + chunks.next_len()? / 2)];
            let ends = |middle: &[f64; 3]| {
                Edge::at(*middle).ends().map(|end| lattice.position(end).to_array())
            };
            let points: Vec<_> = self.threads().run(|| chunk.par_iter().map(ends).collect())?;
            let values = self.evaluate(points.as_flattened().into())?;
            let place = |(vertex, ends): (&mut [f64; 3], &[f64; 2])| {
                let excess = ends.map(|value| level.excess(value));
                *vertex = Edge::at(*vertex).vertex(lattice, &signs, excess);
            };
            self.threads()
                .run(|| chunk.par_iter_mut().zip(values.as_chunks().0).for_each(place))?;
            done += chunk.len();
            chunks.record(values.len(), done as f64 / len as f64, self.device());
        }
        let known = self.threads().run(|| Contour { vertices, faces }.where_known())?;
        if known.faces.is_empty() {
            return Err(self.no_surface(level.value, lattice.region(), seen.into_iter().flatten()));
        }
        Ok(Mesh::new(known.vertices, known.faces))
    }
}
