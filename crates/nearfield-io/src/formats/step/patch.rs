//! The triangles of one face: a constrained Delaunay triangulation of its parameters, scaled by its
//! curvature, and refined until each triangle is near the surface.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel;
use nearfield_core::runtime::shortage::require;
use spade::handles::{FixedFaceHandle, FixedVertexHandle, InnerTag};
use spade::{ConstrainedDelaunayTriangulation, Point2, PositionInTriangulation, Triangulation};

use super::chart::{Uv, between};
use super::deviation::deviation;
use super::face::{Plan, Split, thickness};
use super::ring::{Node, Ring, Side, corners};

/// What a triangle takes until its body is welded and checked.
pub(super) const TRIANGLE_BYTES: usize = 160;
/// Scaled parameters are rounded to multiples of this, so that noise makes no slivers.
const RESOLUTION: f64 = 1.0 / (1u64 << 32) as f64;
/// Takes the corners of cells, and the samples of arcs, off common circles, whose exact test is slow.
const SHEAR: f64 = 1.0 / 256.0;
/// A triangle that is less than this many cells long, or this flat, is not refined.
const MIN_CELLS: f64 = 1e-3;
/// The most corners of a gap in the boundary that is stitched.
const MAX_STITCHES: usize = 2000;

type Triangle = FixedFaceHandle<InnerTag>;

pub(super) struct Patch {
    /// The first `shared` are samples of edges.
    pub(super) vertices: Vec<Vec3>,
    pub(super) shared: usize,
    pub(super) triangles: Vec<[u32; 3]>,
    /// No point of a triangle is farther from the surface, once its corners are on that.
    pub(super) error: f64,
    /// The farthest that an edge misses the surface, or reaches across another.
    pub(super) gap: f64,
    /// About the volume between the triangles and the surface. Positive where that is in front.
    pub(super) bulge: f64,
    /// The chords that would have to be shorter for a better patch.
    pub(super) splits: Vec<Split>,
}

/// A vertex of the triangulation.
#[derive(Clone, Copy)]
struct Site {
    uv: Uv,
    on_surface: Vec3,
    vertex: usize,
}

struct Mesher<'a> {
    plan: Plan<'a>,
    origin: Uv,
    scale: [f64; 2],
    cdt: ConstrainedDelaunayTriangulation<Point2<f64>>,
    /// By the index of the triangulation's vertex.
    sites: Vec<Site>,
    /// The segments of the boundary, by their sites in ascending order.
    segments: HashMap<[usize; 2], [Node; 2]>,
    /// By the index of the triangle. `None` outside the face, and NaN until it is measured.
    errors: Vec<Option<f64>>,
    bulges: Vec<f64>,
    splits: Vec<Split>,
}

impl Patch {
    /// `None` if the parameters are out of range.
    pub(super) fn of(plan: Plan<'_>) -> Option<Self> {
        let [low, high] = corners(plan.outline.rings.iter().flat_map(|ring| &ring.nodes));
        let size = (high[0] - low[0]).max(high[1] - low[1]).max(f64::MIN_POSITIVE);
        let scale = plan.grid.as_ref().map_or([1.0 / size; 2], |grid| grid.scale);
        let (cdt, sites, segments, errors, bulges, splits) = Default::default();
        let mut mesher =
            Mesher { plan, origin: low, scale, cdt, sites, segments, errors, bulges, splits };
        let is_simple = mesher.triangulate()?;
        let is_nested = mesher.classify();
        if mesher.plan.grid.is_some() {
            mesher.refine()?;
        }
        let inside =
            mesher.cdt.fixed_inner_faces().filter(|it| mesher.errors[it.index()].is_some());
        let mut triangles =
            Vec::from_iter(inside.map(|it| mesher.corners(it).map(|site| site.vertex)));
        let stitched = if is_simple && is_nested { 0.0 } else { mesher.stitch(&mut triangles) };
        let Mesher { plan: Plan { outline, goal, .. }, errors, bulges, mut splits, .. } = mesher;
        if stitched > goal && splits.is_empty() {
            let sides = outline.rings.iter().flat_map(|ring| &ring.nodes).map(|node| node.side);
            splits.extend(sides.filter_map(|side| split(side, outline.chart.is_plane())));
        }
        let order = if outline.is_reversed { [0, 2, 1] } else { [0, 1, 2] };
        Some(Self {
            triangles: triangles.iter().map(|corners| order.map(|at| corners[at] as u32)).collect(),
            vertices: outline.vertices,
            shared: outline.shared,
            error: errors.into_iter().flatten().fold(0.0, f64::max),
            gap: outline.gap.max(stitched),
            bulge: bulges.iter().sum::<f64>() * if outline.is_reversed { -1.0 } else { 1.0 },
            splits,
        })
    }
}

/// Halving a side, where that changes its course in the parameters.
fn split(side: Side, is_on_plane: bool) -> Option<Split> {
    match side {
        Side::Edge(chord) if !(chord.is_straight && is_on_plane) => Some((chord, 2)),
        _ => None,
    }
}

fn key(ends: [FixedVertexHandle; 2]) -> [usize; 2] {
    let [a, b] = ends.map(|end| end.index());
    [a.min(b), a.max(b)]
}

impl Mesher<'_> {
    fn position(&self, uv: Uv) -> Point2<f64> {
        let [x, y] = [0, 1].map(|axis| (uv[axis] - self.origin[axis]) * self.scale[axis]);
        [x + SHEAR * y, y].map(|it| (it / RESOLUTION).round() * RESOLUTION + 0.0).into()
    }

    fn parameters(&self, position: Point2<f64>) -> Uv {
        let scaled = [position.x - SHEAR * position.y, position.y];
        [0, 1].map(|axis| self.origin[axis] + scaled[axis] / self.scale[axis])
    }

    fn add_inner_site(&mut self, uv: Uv) {
        let vertex = self.plan.outline.add_vertex(uv);
        self.sites.push(Site { uv, on_surface: self.plan.outline.vertices[vertex], vertex });
    }

    fn corners(&self, triangle: Triangle) -> [Site; 3] {
        self.cdt.face(triangle).vertices().map(|corner| self.sites[corner.index()])
    }

    /// Triangulates the boundary and the grid. Says whether no two segments touch or cross.
    fn triangulate(&mut self) -> Option<bool> {
        let Plan { outline, grid, .. } = &self.plan;
        let inner = grid.as_ref().map_or(Vec::new(), |grid| grid.inner_points(&outline.rings));
        let segments = Vec::from_iter(outline.rings.iter().flat_map(Ring::segments));
        let count = segments.len() + inner.len();
        require(4 * count * TRIANGLE_BYTES, format_args!("the triangles of a face"));
        let (mut positions, mut site_at) = (Vec::new(), HashMap::with_capacity(count));
        let mut site = |position: Point2<f64>| {
            *site_at.entry([position.x.to_bits(), position.y.to_bits()]).or_insert_with(|| {
                positions.push(position);
                positions.len() - 1
            })
        };
        let mut constraints = Vec::new();
        for segment in &segments {
            constraints.push(segment.map(|Node { uv, vertex, .. }| {
                let at = site(self.position(uv));
                if at == self.sites.len() {
                    self.sites.push(Site {
                        uv,
                        on_surface: self.plan.outline.chart.point(uv),
                        vertex,
                    });
                }
                at
            }));
        }
        let mut is_simple = self.sites.len() == segments.len();
        for uv in inner {
            if site(self.position(uv)) == self.sites.len() {
                self.add_inner_site(uv);
            }
        }
        let handles = self.insert_all(&positions)?;
        let constraints = Vec::from_iter(constraints.iter().map(|ends| ends.map(|at| handles[at])));
        self.segments = constraints.iter().map(|&ends| key(ends)).zip(segments).collect();
        for (at, &[from, to]) in constraints.iter().enumerate().filter(|it| it.1[0] != it.1[1]) {
            if at.is_multiple_of(1 << 10) {
                cancel::checkpoint();
            }
            let pieces = self.cdt.try_add_constraint(from, to).len();
            is_simple &= pieces == 1;
            if pieces == 0 {
                self.cross([from, to]);
            }
            // Edges that are tangled all over are no rounding, and their crossings have no end.
            if self.sites.len() > 2 * count + MAX_STITCHES {
                return None;
            }
        }
        Some(is_simple)
    }

    /// Inserts the sites from coarse to fine: every other one comes last. In their own order, or in
    /// that of a sweep, the two rows of a cylinder take quadratic time.
    fn insert_all(&mut self, positions: &[Point2<f64>]) -> Option<Vec<FixedVertexHandle>> {
        let mut order = Vec::from_iter(0..positions.len());
        order.sort_by_key(|at| Reverse(at.trailing_zeros()));
        self.sites = order.iter().map(|&at| self.sites[at]).collect();
        let mut handles = vec![FixedVertexHandle::from_index(0); positions.len()];
        for (count, &at) in order.iter().enumerate() {
            if count.is_multiple_of(1 << 14) {
                cancel::checkpoint();
            }
            handles[at] = self.cdt.insert(positions[at]).ok()?;
        }
        Some(handles)
    }

    /// Adds a segment that crosses others, and asks for the longer of each pair to be halved.
    fn cross(&mut self, [from, to]: [FixedVertexHandle; 2]) {
        let outline = &self.plan.outline;
        let candidate = |ends: [FixedVertexHandle; 2]| {
            let [a, b] = self.segments.get(&key(ends))?;
            let length = (outline.vertices[a.vertex] - outline.vertices[b.vertex]).length();
            Some((length, split(a.side, outline.chart.is_plane())?))
        };
        for other in self.cdt.get_conflicting_edges_between_vertices(from, to) {
            let pair = [[from, to], other.vertices().map(|end| end.fix())];
            let longer = pair.into_iter().filter_map(candidate).max_by(|a, b| a.0.total_cmp(&b.0));
            self.splits.extend(longer.map(|it| it.1));
        }
        self.cdt.add_constraint_and_split(from, to, |position| position);
        for at in self.sites.len()..self.cdt.num_vertices() {
            let position = self.cdt.vertex(FixedVertexHandle::from_index(at)).position();
            self.add_inner_site(self.parameters(position));
        }
    }

    /// Marks the regions between the segments that the boundary winds round. Says whether the
    /// face is on just one side of every segment.
    fn classify(&mut self) -> bool {
        let rings =
            Vec::from_iter(self.plan.outline.rings.iter().map(|ring| (ring.corners(), ring)));
        self.errors = vec![None; self.cdt.num_all_faces()];
        let mut is_seen = vec![false; self.errors.len()];
        for first in self.cdt.inner_faces() {
            if std::mem::replace(&mut is_seen[first.index()], true) {
                continue;
            }
            cancel::checkpoint();
            let (mut region, mut next, mut is_enclosed) = (vec![first], 0, true);
            while let Some(triangle) = region.get(next) {
                let open =
                    triangle.adjacent_edges().into_iter().filter(|it| !it.is_constraint_edge());
                let beyond = open.map(|edge| edge.rev().face().as_inner());
                let neighbours = beyond.inspect(|it| is_enclosed &= it.is_some()).flatten();
                region.extend(
                    neighbours.filter(|it| !std::mem::replace(&mut is_seen[it.index()], true)),
                );
                next += 1;
            }
            let largest = region.iter().max_by(|a, b| a.area().total_cmp(&b.area()));
            let probe = self.parameters(largest.unwrap_or(&first).center());
            let holds =
                |[low, high]: &[Uv; 2]| (0..2).all(|it| (low[it]..=high[it]).contains(&probe[it]));
            let around = rings.iter().filter(|(corners, _)| holds(corners));
            if is_enclosed && around.map(|(_, ring)| ring.winding(probe)).sum::<i32>() > 0 {
                let error = if self.plan.grid.is_some() { f64::NAN } else { 0.0 };
                region.iter().for_each(|triangle| self.errors[triangle.index()] = Some(error));
            }
        }
        let segments = self.cdt.undirected_edges().filter(|edge| edge.is_constraint_edge());
        segments.map(|edge| edge.as_directed()).all(|edge| {
            self.errors[edge.face().index()].is_some()
                != self.errors[edge.rev().face().index()].is_some()
        })
    }

    /// The error and the bulge of a triangle.
    fn measure(&self, triangle: Triangle) -> (f64, f64) {
        let sites = self.corners(triangle);
        let (uvs, points @ [a, b, c]) = (sites.map(|it| it.uv), sites.map(|it| it.on_surface));
        let Plan { outline, goal, .. } = &self.plan;
        let is_at_pole = |at: usize| {
            let (from, to) = (sites[at], sites[(at + 1) % 3]);
            let holds_both = |axis: usize, value| from.uv[axis] == value && to.uv[axis] == value;
            outline.chart.poles.iter().any(|pole| holds_both(pole.axis, pole.value))
        };
        if (0..3).any(is_at_pole) {
            return (0.0, 0.0);
        }
        let error = deviation(&outline.chart, uvs, points, *goal);
        // A triangle that is folded over may lie on the surface, and yet outside the face.
        let (above, [along_u, along_v]) =
            outline.chart.jet(between(between(uvs[0], uvs[1], 0.5), uvs[2], 1.0 / 3.0));
        let (area, normal) = ((b - a).cross(c - a) / 2.0, along_u.cross(along_v).unit_or_zero());
        let error = if area.dot(normal) < 0.0 { error.max(thickness(points)) } else { error };
        // The mean height of a quadratic is three quarters of that at the centroid.
        let height = (above - (a + b + c) / 3.0).dot(normal).min(error).max(-error);
        (error.min(f64::MAX), 0.75 * height * area.dot(normal))
    }

    /// Where a triangle is divided: on its longest side, unless that is a segment of the boundary.
    fn new_point(&self, triangle: Triangle) -> Option<Point2<f64>> {
        let triangle = self.cdt.face(triangle);
        let sides = triangle.adjacent_edges().into_iter();
        let longest = sides.max_by(|a, b| a.length_2().total_cmp(&b.length_2()))?;
        let (point, is_too_flat) = match longest.is_constraint_edge() {
            true => (triangle.center(), triangle.area() < MIN_CELLS * longest.length_2()),
            false => (longest.center(), false),
        };
        if is_too_flat || longest.length_2() < MIN_CELLS * MIN_CELLS {
            return None;
        }
        let point = self.position(self.parameters(point));
        let is_inside = match self.cdt.locate_with_hint(point, longest.from().fix()) {
            PositionInTriangulation::OnFace(face) => self.errors[face.index()].is_some(),
            PositionInTriangulation::OnEdge(edge) => {
                let edge = self.cdt.directed_edge(edge);
                !edge.is_constraint_edge() && self.errors[edge.face().index()].is_some()
            }
            _ => false,
        };
        is_inside.then_some(point)
    }

    /// A face that takes far more vertices than its curvature explains is left with its error.
    fn refine(&mut self) -> Option<()> {
        let max_sites = 20 * self.sites.len() + 20_000;
        let mut queue = VecDeque::from_iter(self.cdt.fixed_inner_faces());
        let mut measured = 0usize;
        while let Some(triangle) = queue.pop_front() {
            if !self.errors[triangle.index()].is_some_and(f64::is_nan) {
                continue;
            }
            measured += 1;
            if measured.is_multiple_of(1 << 14) {
                cancel::checkpoint();
                require(
                    self.errors.len() * TRIANGLE_BYTES,
                    format_args!("the triangles of a face"),
                );
            }
            let (error, bulge) = self.measure(triangle);
            self.bulges.resize(self.errors.len(), 0.0);
            self.bulges[triangle.index()] = bulge;
            self.errors[triangle.index()] = Some(error);
            if error <= self.plan.goal || self.sites.len() >= max_sites {
                continue;
            }
            let face = self.cdt.face(triangle);
            let Some(point) = self.new_point(triangle) else {
                let sides =
                    face.adjacent_edges().map(|edge| key(edge.vertices().map(|end| end.fix())));
                let segments = sides.iter().filter_map(|side| self.segments.get(side));
                self.splits.extend(segments.filter_map(|[from, _]| split(from.side, false)));
                continue;
            };
            let added = self.cdt.insert_with_hint(point, face.vertices()[0].fix()).ok()?;
            self.add_inner_site(self.parameters(point));
            self.errors.resize(self.cdt.num_all_faces(), None);
            for changed in self.cdt.vertex(added).out_edges().filter_map(|it| it.face().as_inner())
            {
                self.errors[changed.index()] = Some(f64::NAN);
                queue.push_back(changed.fix());
            }
        }
        Some(())
    }

    /// Where segments touch or cross, the triangles end a hair off the boundary. This adds the
    /// slivers between, so that the face meets its neighbours, and gives the thickest one's height.
    fn stitch(&self, triangles: &mut Vec<[usize; 3]>) -> f64 {
        let outline = &self.plan.outline;
        let mut owed: BTreeMap<[usize; 2], i32> = BTreeMap::new();
        let mut add = |from: usize, to: usize| {
            *owed.entry([from.min(to), from.max(to)]).or_default() += to.cmp(&from) as i32;
        };
        outline
            .rings
            .iter()
            .flat_map(Ring::segments)
            .for_each(|[from, to]| add(from.vertex, to.vertex));
        for edge in self.cdt.directed_edges().filter(|edge| edge.is_constraint_edge()) {
            if self.errors[edge.face().index()].is_some() {
                add(self.sites[edge.to().index()].vertex, self.sites[edge.from().index()].vertex);
            }
        }
        let mut exits: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for ([low, high], count) in owed {
            let (from, to) = if count > 0 { (low, high) } else { (high, low) };
            (0..count.abs()).for_each(|_| exits.entry(from).or_default().push(to));
        }
        let mut thickest = 0.0;
        for start in Vec::from_iter(exits.keys().copied()) {
            let mut path = vec![start];
            while let Some(to) = exits.get_mut(&path[path.len() - 1]).and_then(Vec::pop) {
                if path.len() > MAX_STITCHES {
                    return f64::INFINITY;
                } else if let Some(at) = path.iter().position(|&vertex| vertex == to) {
                    thickest = fill(path.split_off(at), &outline.vertices, triangles).max(thickest);
                }
                path.push(to);
            }
        }
        thickest
    }
}

/// Triangulates a thin polygon, its flattest corner first, and gives the thickest triangle's height.
fn fill(mut cycle: Vec<usize>, vertices: &[Vec3], triangles: &mut Vec<[usize; 3]>) -> f64 {
    let mut thickest = 0.0;
    while cycle.len() >= 3 {
        let ear = |at: usize| [at + cycle.len() - 1, at, at + 1].map(|it| cycle[it % cycle.len()]);
        let heights = (0..cycle.len()).map(|at| (thickness(ear(at).map(|it| vertices[it])), at));
        let (height, at) = heights.fold((f64::INFINITY, 0), |a, b| if b.0 < a.0 { b } else { a });
        triangles.push(ear(at));
        cycle.remove(at);
        thickest = height.max(thickest);
    }
    thickest
}
