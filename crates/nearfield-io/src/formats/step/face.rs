//! Prepares one face for its triangles: its outline, its grid, and the chords that are too long.
//!
//! A file's edges miss their faces by its modelling tolerance, which may exceed the error asked for.
//! So a face is cut with the edges' samples moved onto its surface, and the triangles then take the
//! shared samples as their corners again. That adds at most the gap to the error.

use std::collections::HashMap;

use nearfield_core::geometry::Vec3;
use stepmesh::internals::Face;

use super::chart::{Uv, between};
use super::deviation::{PROBE_MARGIN, deviation};
use super::edge::off_chord;
use super::entity::{Decoded, Flaw};
use super::grid::Grid;
use super::outline::{Outline, Polylines};
use super::ring::{Chord, Node, Ring, Side, corners};

/// The most cells in the grid of a face.
const MAX_CELLS: f64 = 50e6;
/// A chord that spans more cells than this is divided, lest a fan of slivers lean on it.
const MAX_CHORD_CELLS: f64 = 4.0;
const MAX_SEAM_DEPTH: u32 = 20;

/// A chord, and the number of pieces that a face wants of it.
pub(super) type Split = (Chord, usize);

pub(super) struct Plan<'a> {
    pub(super) outline: Outline<'a>,
    /// A plane has none.
    pub(super) grid: Option<Grid>,
    /// The error that is left for the triangles, beside the gap.
    pub(super) goal: f64,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        face: &'a Face,
        polylines: &Polylines,
        tolerance: f64,
        max_gap: f64,
    ) -> Decoded<Self> {
        let flaw = |cause: &str| Flaw::new(face.id, format!("is a face that {cause}"));
        let mut outline = Outline::trace(face, polylines, 0.1 * tolerance);
        if outline.gap > max_gap {
            return Err(flaw(&format!("has edges {:.3} mm off its surface", outline.gap)));
        }
        outline.close(face).map_err(flaw)?;
        let gap = outline.gap;
        let goal = if gap < 0.75 * tolerance { tolerance - gap } else { tolerance };
        let [low, high] = corners(outline.rings.iter().flat_map(|ring| &ring.nodes));
        let mut plan = Self { outline, grid: None, goal };
        let chart = &plan.outline.chart;
        if !chart.is_plane() && low[0] < high[0] && low[1] < high[1] {
            let error = if chart.is_elementary() { goal } else { goal / PROBE_MARGIN };
            let grid = Grid::new(chart, [low, high], error, MAX_CELLS);
            let grid = grid.ok_or_else(|| flaw(&format!("needs over {MAX_CELLS:e} vertices")))?;
            plan.divide_own_sides(&grid);
            plan.grid = Some(grid);
        }
        Ok(plan)
    }

    /// Whether triangles can stand on this segment: its chord is near the surface, and near the
    /// curve that is straight in the parameters.
    fn is_fine(&self, [from, to]: [Uv; 2], share: f64) -> bool {
        let chart = &self.outline.chart;
        let [a, b] = [from, to].map(|uv| chart.point(uv));
        deviation(chart, [from, to, to], [a, b, b], share * self.goal) <= share * self.goal
            && off_chord(chart.point(between(from, to, 0.5)), [a, b]) <= 3.0 * self.goal
    }

    /// Puts nodes along poles and seams. Both copies of a seam get the same vertices.
    fn divide_own_sides(&mut self, grid: &Grid) {
        let mut seams: HashMap<[usize; 2], Vec<(f64, usize)>> = HashMap::new();
        for ring in std::mem::take(&mut self.outline.rings) {
            let mut nodes = Vec::new();
            for [from, to] in ring.segments() {
                nodes.push(from);
                match from.side {
                    Side::Edge(_) => (),
                    Side::Pole => {
                        let steps = grid.cells_between(from.uv, to.uv).ceil();
                        let copies = (1..steps as usize)
                            .map(|at| between(from.uv, to.uv, at as f64 / steps));
                        nodes.extend(copies.map(|uv| Node { uv, ..from }));
                    }
                    Side::Seam => {
                        let rises = [from.uv[1], from.uv[0]] < [to.uv[1], to.uv[0]];
                        let [low, high] = if rises { [from, to] } else { [to, from] };
                        let inner = seams.entry([low.vertex, high.vertex]);
                        let inner =
                            inner.or_insert_with(|| self.divide_seam([low.uv, high.uv], grid));
                        let first = nodes.len();
                        nodes.extend(inner.iter().map(|&(share, vertex)| Node {
                            uv: between(low.uv, high.uv, share),
                            vertex,
                            side: Side::Seam,
                        }));
                        if !rises {
                            nodes[first..].reverse();
                        }
                    }
                }
            }
            self.outline.rings.push(Ring { nodes, ..ring });
        }
    }

    /// New vertices, each with its share of the way.
    fn divide_seam(&mut self, [from, to]: [Uv; 2], grid: &Grid) -> Vec<(f64, usize)> {
        let (mut inner, mut pieces) = (Vec::new(), vec![(0.0, 1.0, 0)]);
        while let Some((start, end, depth)) = pieces.pop() {
            let ends = [start, end].map(|share| between(from, to, share));
            let is_fine = grid.cells_between(ends[0], ends[1]) <= 1.4 && self.is_fine(ends, 0.7);
            if !is_fine && depth < MAX_SEAM_DEPTH {
                let middle = (start + end) / 2.0;
                pieces.extend([(middle, end, depth + 1), (start, middle, depth + 1)]);
            } else if end < 1.0 {
                inner.push((end, self.outline.add_vertex(ends[1])));
            }
        }
        inner
    }

    /// The chords of edges that are too long for this face.
    pub(super) fn splits(&self) -> Vec<Split> {
        let Some(grid) = &self.grid else { return Vec::new() };
        let segments = self.outline.rings.iter().flat_map(Ring::segments);
        let splits = segments.filter_map(|[from, to]| {
            let Side::Edge(chord) = from.side else { return None };
            let cells = grid.cells_between(from.uv, to.uv);
            if cells > MAX_CHORD_CELLS && !self.outline.chart.is_elementary() {
                return Some((chord, (cells / 1.5).ceil() as usize));
            }
            (!self.is_fine([from.uv, to.uv], 0.98)).then_some((chord, 2))
        });
        splits.collect()
    }
}

/// The least height of a triangle.
pub(super) fn thickness([a, b, c]: [Vec3; 3]) -> f64 {
    let longest =
        [b - a, c - b, a - c].map(Vec3::length).into_iter().fold(f64::MIN_POSITIVE, f64::max);
    (b - a).cross(c - a).length() / longest
}
