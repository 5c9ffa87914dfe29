//! Makes a cloud a triangulated irregular network (TIN): its Delaunay triangles in plan, without
//! outliers and without the triangles that span a hole.

mod gaps;
mod outliers;
mod slopes;
mod squares;

use nearfield_core::geometry::LARGEST_COORDINATE;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::parallel::*;
use spade::handles::FixedVertexHandle;
use spade::{DelaunayTriangulation, HasPosition, Point2, Triangulation};

use super::facets::{Facets, distance, signed_area};
use super::grid::Rect;
use super::plane::Plane;
use crate::base::random::scrambled;
use crate::base::{Bounds, Vec3, median, memory};
use crate::scan::orientation::Sets;

/// The working memory for a point.
const BYTES_EACH: usize = 280;
/// The points, or the faces, from which a figure for the whole cloud is taken.
const PROBES: usize = 20_000;
/// The core of a cloud lacks this share of the points at either end of each axis.
const TRIM: f64 = 0.05;
/// Points that lie so many sizes of the core away would only slow the triangulation.
const FARTHEST: f64 = 1e4;
/// The ground is rough where points miss their plane by this share of their spacing.
const ROUGH: f64 = 0.15;
/// Fewer points are a survey by hand. Each is exact, and the ground is flat between any of them.
const MIN_SCANNED: usize = 200;
/// A scan is regular if the quartiles of its triangles' areas differ by less than this factor.
const REGULAR: f64 = 1.5;

struct Point {
    place: [f64; 3],
    /// The greatest distance in height to an outlier that was removed beside it.
    clutter: f32,
}

impl HasPosition for Point {
    type Scalar = f64;

    fn position(&self) -> Point2<f64> {
        // The triangulation calls nothing else of ours by which it could be cancelled.
        checkpoint();
        spade::mitigate_underflow(Point2::new(self.place[0], self.place[1]))
    }
}

type Delaunay = DelaunayTriangulation<Point>;

/// A triangulation, with the figures of its points. Points and faces are known by their indices.
struct Tin {
    delaunay: Delaunay,
    /// For each point, the median length of its edges.
    spacings: Vec<f64>,
    /// The standard deviation of a typical point's height about the plane of its neighbours.
    noise: f64,
}

/// The surface of some points, and the number of outliers among them. Call it on a pool.
pub fn triangulate(points: Vec<[f64; 3]>) -> (Facets, u64) {
    memory::require_for(points.len(), BYTES_EACH, "points");
    let mut points = distinct(points);
    let count = points.len();
    let core = core_of(&points);
    let near = core.grown(FARTHEST * core.longer_side());
    points.retain(|&[x, y, z]| {
        let fits =
            x.abs().max(y.abs()) <= spade::MAX_ALLOWED_VALUE && z.abs() <= LARGEST_COORDINATE;
        fits && near.contains([x, y])
    });
    let delaunay = Delaunay::bulk_load(
        points.into_iter().map(|place| Point { place, clutter: 0.0 }).collect(),
    );
    let tin = outliers::remove(Tin::new(delaunay.expect("the coordinates are in range")));
    let outliers = (count - tin.len()) as u64;
    let is_kept = gaps::ground_faces(&tin, core.longer_side());
    let kept = tin.delaunay.inner_faces().filter(|face| is_kept[face.index()]);
    let mut faces = Vec::from_iter(kept.map(|face| face.vertices().map(|own| own.index() as u32)));
    let mut lies = tin.lies(&is_kept, is_regular(&tin, &faces));
    let mut vertices: Vec<_> = tin.delaunay.vertices().map(|vertex| vertex.data().place).collect();
    let is_survey = tin.len() < MIN_SCANNED;
    if is_survey {
        faces = squares::quartered(&tin, &is_kept, &mut vertices, &mut lies);
    }
    drop(tin);
    (Facets::of_cloud(vertices, faces, lies, is_survey), outliers)
}

/// One point for each place in plan, at the median of the heights there.
fn distinct(mut points: Vec<[f64; 3]>) -> Vec<[f64; 3]> {
    // Adding zero makes one value of the two zeros.
    points.as_flattened_mut().iter_mut().for_each(|value| *value += 0.0);
    points.par_sort_by(|a, b| a.partial_cmp(b).expect("the points are finite"));
    points.dedup();
    let stacks = points.chunk_by(|a, b| a[..2] == b[..2]);
    let middle = |stack: &[[f64; 3]]| {
        let [[x, y, low], [.., high]] = [stack[(stack.len() - 1) / 2], stack[stack.len() / 2]];
        [x, y, low.midpoint(high)]
    };
    stacks.map(middle).collect()
}

fn core_of(points: &[[f64; 3]]) -> Rect {
    let probes = Vec::from_iter(probes(points.len()).map(|at| Vec3::from(points[at])));
    if probes.is_empty() { Rect::EMPTY } else { Bounds::trimmed(&probes, TRIM).into() }
}

/// Indices below `len`: all of a few, or else a scatter that does not keep step with a scan's lines.
fn probes(len: usize) -> impl Iterator<Item = usize> {
    let scattered = move |at: usize| (scrambled(at as u64) >> 20) as usize % len;
    (0..len.min(PROBES)).map(move |at| if len <= PROBES { at } else { scattered(at) })
}

/// Whether the points lie in rows. A step between two rows is then misplaced alike all along it.
fn is_regular(tin: &Tin, faces: &[[u32; 3]]) -> bool {
    let area = |face: usize| signed_area(faces[face].map(|own| tin.point(own as usize)));
    let mut areas = Vec::from_iter(probes(faces.len()).map(area));
    areas.sort_unstable_by(f64::total_cmp);
    !areas.is_empty() && areas[3 * areas.len() / 4] < REGULAR * areas[areas.len() / 4]
}

impl Tin {
    fn new(delaunay: Delaunay) -> Self {
        let mut tin = Self { delaunay, spacings: Vec::new(), noise: 0.0 };
        tin.spacings = tin.for_each_point(|point| {
            let lengths = tin.neighbors(point).map(|other| tin.distance(point, other));
            median(lengths).unwrap_or(0.0)
        });
        let fits = probes(tin.len()).filter_map(|point| tin.fit(point, tin.neighbors(point)));
        tin.noise = median(fits.map(|fit| fit.deviation)).unwrap_or(0.0);
        tin
    }

    fn len(&self) -> usize {
        self.delaunay.num_vertices()
    }

    fn point(&self, point: usize) -> [f64; 3] {
        self.delaunay.vertex(FixedVertexHandle::from_index(point)).data().place
    }

    fn distance(&self, from: usize, to: usize) -> f64 {
        distance(self.point(from), self.point(to))
    }

    fn neighbors(&self, point: usize) -> impl Iterator<Item = usize> {
        let edges = self.delaunay.vertex(FixedVertexHandle::from_index(point)).out_edges();
        edges.map(|edge| edge.to().index())
    }

    fn for_each_point<T: Send>(&self, figure: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let checked = |point| {
            checkpoint();
            figure(point)
        };
        (0..self.len()).into_par_iter().map(checked).collect()
    }

    fn fit(&self, point: usize, others: impl Iterator<Item = usize>) -> Option<Plane> {
        Plane::through(self.point(point), others.map(|other| self.point(other)))
    }

    fn is_rough(&self, point: usize, fit: &Plane) -> bool {
        fit.deviation > ROUGH * self.spacings[point] + 3.0 * self.noise
    }

    /// For each point, the first of those that it is joined to through the edges that `joins` accepts.
    fn components(&self, joins: impl Fn(Edge<'_>) -> bool) -> Vec<u32> {
        let mut sets = Sets::new(self.len());
        for edge in self.delaunay.undirected_edges().map(|edge| edge.as_directed()) {
            checkpoint();
            if joins(edge) {
                let [a, b] = edge.vertices().map(|own| own.index());
                sets.join(a, b, false);
            }
        }
        (0..self.len()).map(|point| sets.find(point).0 as u32).collect()
    }
}

type Edge<'a> = spade::handles::DirectedEdgeHandle<'a, Point, (), (), ()>;

fn borders_ground(edge: Edge<'_>, is_kept: &[bool]) -> bool {
    is_kept[edge.face().index()] || is_kept[edge.rev().face().index()]
}

/// For the first point of each component, how many of its points count.
fn sizes(components: &[u32], counts: impl Fn(usize) -> bool) -> Vec<u32> {
    let mut sizes = vec![0; components.len()];
    for (point, &first) in components.iter().enumerate() {
        sizes[first as usize] += u32::from(counts(point));
    }
    sizes
}
