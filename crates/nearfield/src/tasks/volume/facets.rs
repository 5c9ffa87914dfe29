//! Triangles as a surface: those of a mesh, or those that join a cloud's points.

use nearfield_core::runtime::cancel::polled;

use super::grid::Rect;
use super::lattice::Lattice;
use super::scatter::{self, ERROR_AREA, Probe};
use super::surface::{Sample, Sampler};
use crate::base::{Bounds, Vec3, memory};

/// A mesh's face is taken for a measurement, which has noise, if its mesh is wider than so many of it.
const FINE_FACES: f64 = 40.0;

/// How the ground lies around a point of a cloud.
#[derive(Clone, Copy, Default)]
pub struct Lie {
    /// `None` at a step or a sharp edge.
    pub gradient: Option<[f32; 2]>,
    /// The standard deviation of the points there about their plane.
    pub roughness: f32,
    /// The error of a height beside a step that no average removes.
    pub step_error: f32,
    /// The height of the outliers that were removed beside it.
    pub clutter: f32,
}

pub struct Facets {
    vertices: Vec<[f64; 3]>,
    faces: Vec<[u32; 3]>,
    /// For each point of a cloud. A mesh has none, as its faces are flat.
    lies: Vec<Lie>,
    /// Faces with a longer edge are of a design.
    longest_measured: f64,
    pub bounds: Bounds,
    /// In plan, with every layer.
    pub area: f64,
    pub spacing: Option<f64>,
    /// Whether its heights count as they are: those of a design or of a survey by hand.
    pub is_exact: bool,
}

/// Where a vertical line meets a face.
struct Crossing {
    place: usize,
    height: f64,
    faces_up: bool,
}

impl Facets {
    pub fn of_cloud(
        vertices: Vec<[f64; 3]>,
        faces: Vec<[u32; 3]>,
        lies: Vec<Lie>,
        is_exact: bool,
    ) -> Self {
        Self { lies, is_exact, ..Self::new(vertices, faces, f64::INFINITY) }
    }

    pub fn of_mesh(vertices: Vec<[f64; 3]>, faces: Vec<[u32; 3]>) -> Self {
        Self::new(vertices, faces, 1.0 / FINE_FACES)
    }

    /// `measured` is the longest edge of a measured face, as a share of the width of all.
    fn new(vertices: Vec<[f64; 3]>, mut faces: Vec<[u32; 3]>, measured: f64) -> Self {
        let corners = |face: &[u32; 3]| face.map(|vertex| vertices[vertex as usize]);
        faces.retain(|face| signed_area(corners(face)).abs() > 0.0);
        let bounds = Bounds::around(faces.iter().flat_map(corners).map(Vec3::from));
        let longest_measured = measured * Rect::from(bounds).area().sqrt();
        let [mut area, mut measured_area] = [0.0; 2];
        for corners in polled(faces.iter().map(corners)) {
            let own = signed_area(corners).abs();
            area += own;
            measured_area += if longest_edge(corners) <= longest_measured { own } else { 0.0 };
        }
        let spacing =
            (measured_area > 0.5 * area).then(|| (2.0 * area / faces.len() as f64).sqrt());
        let is_exact = spacing.is_none();
        let longest_measured = if is_exact { 0.0 } else { longest_measured };
        Self {
            vertices,
            faces,
            lies: Vec::new(),
            longest_measured,
            bounds,
            area,
            spacing,
            is_exact,
        }
    }

    pub fn corners(&self) -> impl ExactSizeIterator<Item = [[f64; 3]; 3]> {
        self.faces.iter().map(|face| face.map(|vertex| self.vertices[vertex as usize]))
    }

    /// Call it on a pool.
    pub fn probes(&self) -> Vec<Probe> {
        self.spacing.map_or_else(Vec::new, |_| scatter::of_faces(&self.vertices, &self.faces))
    }

    /// The share of its vertices that lie in a rectangle.
    pub fn share_in(&self, rect: Rect) -> f64 {
        let inside = self.vertices.iter().filter(|&&[x, y, _]| rect.contains([x, y]));
        inside.count() as f64 / self.vertices.len() as f64
    }

    /// Those around its faces.
    pub fn rects(&self) -> impl Iterator<Item = Rect> {
        let corner =
            |&vertex: &u32| [self.vertices[vertex as usize][0], self.vertices[vertex as usize][1]];
        polled(self.faces.iter()).map(move |face| Rect::around(face.iter().map(corner)))
    }

    pub fn sampler<'a>(&'a self, lattice: &'a Lattice) -> Sampler<'a> {
        let mut by_band = vec![Vec::new(); lattice.bands()];
        let Lattice { columns, .. } = lattice;
        for (number, face) in polled(self.faces.iter().enumerate()) {
            let Rect { min, max } = Rect::around(self.squares(face, lattice));
            if max[0] >= columns.start as f64 && min[0] <= columns.end as f64 {
                let bands = lattice.bands_between(min[1], max[1]);
                bands.for_each(|band| memory::push(&mut by_band[band], number as u32));
            }
        }
        Box::new(move |band| self.sample(lattice, band, &by_band[band]))
    }

    fn squares(&self, face: &[u32; 3], lattice: &Lattice) -> [[f64; 2]; 3] {
        let corners = face.map(|vertex| self.vertices[vertex as usize]);
        corners.map(|[x, y, _]| lattice.to_squares([x, y]))
    }

    fn sample(&self, lattice: &Lattice, band: usize, faces: &[u32]) -> Vec<Sample> {
        let (rows, columns) = (lattice.band(band), &lattice.columns);
        let mut samples = vec![Sample::NONE; rows.len() * columns.len()];
        let mut faces_up = vec![false; samples.len()];
        let mut further = Vec::new();
        for face in faces.iter().map(|&face| &self.faces[face as usize]) {
            let squares @ [a, b, c] = self.squares(face, lattice);
            // Squares count southwards, which mirrors the face.
            let whole = side(a, b, c);
            let patch = self.patch(face);
            let Rect { min, max } = Rect::around(squares);
            for row in rows.start.max(min[1] as usize)..rows.end.min((max[1] + 1.0) as usize) {
                let [west, east] = span(squares, row as f64);
                let end = columns.end.min((east + 1.0) as usize).max(columns.start);
                let own = (west as usize).clamp(columns.start, end)..end;
                let first = (row - rows.start) * columns.len() + own.start - columns.start;
                for (at, place) in lattice.squares(row, own).zip(first..) {
                    let sides = [side(b, c, at), side(c, a, at), side(a, b, at)];
                    if whole == 0.0 || sides.iter().any(|side| side * whole < 0.0) {
                        continue;
                    }
                    let total = sides[0] + sides[1] + sides[2];
                    let sample = patch.at(sides.map(|side| side / total));
                    if samples[place].height.is_nan() {
                        (samples[place], faces_up[place]) = (sample, whole < 0.0);
                    } else if self.lies.is_empty() {
                        let crossing =
                            Crossing { place, height: sample.height, faces_up: whole < 0.0 };
                        memory::push(&mut further, crossing);
                    }
                }
            }
        }
        further.sort_by_key(|crossing| crossing.place);
        let mut layers = Vec::new();
        for own in further.chunk_by(|a, b| a.place == b.place) {
            let place = own[0].place;
            layers.clear();
            layers.push((samples[place].height, faces_up[place]));
            layers.extend(own.iter().map(|crossing| (crossing.height, crossing.faces_up)));
            samples[place].height = settled(&mut layers);
        }
        samples
    }

    fn patch(&self, face: &[u32; 3]) -> Patch {
        let corners = face.map(|vertex| self.vertices[vertex as usize]);
        let longest = longest_edge(corners);
        let spacing = if longest <= self.longest_measured { longest as f32 } else { 0.0 };
        let heights = corners.map(|corner| corner[2]);
        let mut patch =
            Patch { heights, bulges: [0.0; 3], all_over: Sample { spacing, ..Sample::NONE } };
        if self.lies.is_empty() {
            return patch;
        }
        let lies = face.map(|vertex| self.lies[vertex as usize]);
        for (bulge, [from, to]) in patch.bulges.iter_mut().zip([[0, 1], [1, 2], [2, 0]]) {
            if let (Some(start), Some(end)) = (lies[from].gradient, lies[to].gradient) {
                let fall = |axis: usize| {
                    f64::from(start[axis] - end[axis]) * (corners[to][axis] - corners[from][axis])
                };
                *bulge = 0.5 * (fall(0) + fall(1));
            }
        }
        let [a, b, c] = lies;
        patch.all_over.step_error = a.step_error.min(b.step_error).min(c.step_error);
        patch.all_over.clutter = a.clutter.max(b.clutter).max(c.clutter);
        let roughness = f64::from(a.roughness.max(b.roughness).max(c.roughness));
        patch.all_over.roughness = (ERROR_AREA.sqrt() * longest * roughness) as f32;
        patch
    }
}

/// A quadratic over a face. Flat faces would cut the hills off sparse points and fill their valleys.
struct Patch {
    heights: [f64; 3],
    /// Four times the height of each edge's middle over its chord.
    bulges: [f64; 3],
    /// What is the same all over it.
    all_over: Sample,
}

impl Patch {
    fn at(&self, [a, b, c]: [f64; 3]) -> Sample {
        let Self { heights: [first, second, third], bulges, all_over } = *self;
        let bulge = a * b * bulges[0] + b * c * bulges[1] + c * a * bulges[2];
        let height = first + (b * (second - first) + c * (third - first) + bulge);
        Sample { height, curvature_error: bulge as f32, ..all_over }
    }
}

/// The height to which the material on a vertical line would settle: the top, less the air under
/// overhangs. The top face says which way faces point, so a mesh may be inside out.
fn settled(layers: &mut [(f64, bool)]) -> f64 {
    layers.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut height, entering) = layers[0];
    let mut depth = 1;
    for pair in layers.windows(2) {
        if depth == 0 {
            height -= pair[0].0 - pair[1].0;
        }
        depth += if pair[1].1 == entering || depth == 0 { 1 } else { -1 };
    }
    height
}

/// Twice the signed area between an edge and a place. Two faces get opposite values for their
/// shared edge, bit for bit, so no place falls between them.
fn side(from: [f64; 2], to: [f64; 2], at: [f64; 2]) -> f64 {
    (from[0] - at[0]) * (to[1] - at[1]) - (from[1] - at[1]) * (to[0] - at[0])
}

/// The least and the greatest x of a triangle between `top` and one more in y.
fn span([a, b, c]: [[f64; 2]; 3], top: f64) -> [f64; 2] {
    let [mut least, mut greatest] = [f64::INFINITY, f64::NEG_INFINITY];
    for [from, to] in [[a, b], [b, c], [c, a]] {
        let [upper, lower] = if from[1] < to[1] { [from, to] } else { [to, from] };
        if upper[1] < lower[1] && lower[1] >= top && upper[1] <= top + 1.0 {
            let slope = (lower[0] - upper[0]) / (lower[1] - upper[1]);
            for y in [upper[1].max(top), lower[1].min(top + 1.0)] {
                let x = upper[0] + slope * (y - upper[1]);
                [least, greatest] = [least.min(x), greatest.max(x)];
            }
        }
    }
    [least, greatest]
}

/// In plan.
pub fn signed_area(corners: [[f64; 3]; 3]) -> f64 {
    let [a, b, c] = corners.map(|[x, y, _]| [x, y]);
    0.5 * side(a, b, c)
}

/// In plan.
pub fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    ((a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1])).sqrt()
}

/// In plan.
pub fn longest_edge([a, b, c]: [[f64; 3]; 3]) -> f64 {
    distance(a, b).max(distance(b, c)).max(distance(c, a))
}
