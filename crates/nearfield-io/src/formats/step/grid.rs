//! Lines of constant parameter over a face, spaced by its curvature so that a cell is about flat
//! enough. Their crossings are the first inner vertices.

use std::collections::HashSet;

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel;

use super::chart::{Chart, Uv, between};
use super::edge::MAX_TURN;
use super::ring::Ring;

/// About the most points at which the curvature is measured, for each direction.
const MAX_PROBES: usize = 40_000;
/// What a direction counts for in which the face is straight, in cells. Triangles then stretch along it.
const MIN_CELLS: f64 = 0.1;
/// An inner vertex keeps this share of a cell from the boundary.
const CLEARANCE: f64 = 0.4;

pub(super) struct Grid {
    /// The values of each parameter, from the least of the face to the greatest.
    lines: [Vec<f64>; 2],
    /// The mean number of cells in a unit of each parameter.
    pub(super) scale: [f64; 2],
}

/// The cells that each step between stations needs, and the mean twist over the whole range.
fn needs(chart: &Chart, axis: usize, stations: &[Vec<f64>; 2], sagitta: f64) -> (Vec<f64>, f64) {
    let (along, across) = (&stations[axis], &stations[1 - axis]);
    let width = across[across.len() - 1] - across[0];
    let (mut needs, mut twist, mut rows) = (vec![0.0f64; along.len() - 1], 0.0, 0.0);
    for pair in across.windows(2).step_by(1 + along.len() * across.len() / MAX_PROBES) {
        cancel::checkpoint();
        let mut last: Option<(Vec3, [Vec3; 2])> = None;
        for (at, &value) in along.iter().enumerate() {
            let mut uv = [(pair[0] + pair[1]) / 2.0; 2];
            uv[axis] = value;
            let (point, tangents) = chart.jet(uv);
            if let Some((before, earlier)) = last.replace((point, tangents)) {
                let [a, b] = [earlier, tangents].map(|it| it[axis].unit_or_zero());
                let turn = a.cross(b).length().atan2(a.dot(b));
                let cells = (turn * (point - before).length() / (8.0 * sagitta)).sqrt();
                needs[at - 1] = needs[at - 1].max(cells).max(turn / MAX_TURN);
                let normal =
                    (earlier[0] + tangents[0]).cross(earlier[1] + tangents[1]).unit_or_zero();
                twist += normal.dot(tangents[1 - axis] - earlier[1 - axis]).abs() * width;
            }
        }
        rows += 1.0;
    }
    (needs, twist / rows)
}

impl Grid {
    /// Over a box of parameters, for triangles within `error`. `None` beyond `max_cells`.
    pub(super) fn new(
        chart: &Chart,
        [low, high]: [Uv; 2],
        error: f64,
        max_cells: f64,
    ) -> Option<Self> {
        let stations = [0, 1].map(|axis| chart.stations(axis, [low[axis], high[axis]]));
        // The sagittas of the two directions add up on a diagonal.
        let [(along_u, twist), (along_v, _)] =
            [0, 1].map(|axis| needs(chart, axis, &stations, 0.47 * error));
        let needs = [along_u, along_v];
        let mut cells = needs.each_ref().map(|needs| needs.iter().sum::<f64>().max(MIN_CELLS));
        // A diagonal also misses by a quarter of its cell's twist.
        let twisted = twist / (3.0 * error);
        if twisted > cells[0] * cells[1] {
            let fewer = usize::from(cells[1] < cells[0]);
            cells[1 - fewer] = cells[1 - fewer].max(twisted.sqrt());
            cells[fewer] = twisted / cells[1 - fewer];
        }
        (cells[0].ceil() * cells[1].ceil() <= max_cells).then(|| Self {
            lines: [0, 1].map(|axis| spread(&stations[axis], &needs[axis], cells[axis])),
            scale: [0, 1].map(|axis| cells[axis] / (high[axis] - low[axis])),
        })
    }

    /// The position in cells.
    fn index(&self, uv: Uv) -> Uv {
        [0, 1].map(|axis| {
            let lines = &self.lines[axis];
            let cell =
                lines.partition_point(|&line| line <= uv[axis]).clamp(1, lines.len() - 1) - 1;
            cell as f64
                + (uv[axis] - lines[cell]) / (lines[cell + 1] - lines[cell]).max(f64::MIN_POSITIVE)
        })
    }

    /// How many cells a segment spans.
    pub(super) fn cells_between(&self, from: Uv, to: Uv) -> f64 {
        let (from, to) = (self.index(from), self.index(to));
        (to[0] - from[0]).abs().max((to[1] - from[1]).abs())
    }

    /// The crossings inside the polygons and clear of them.
    pub(super) fn inner_points(&self, rings: &[Ring]) -> Vec<Uv> {
        let [us, vs] = self.lines.each_ref().map(|lines| &lines[1..lines.len() - 1]);
        if us.is_empty() || vs.is_empty() {
            return Vec::new();
        }
        let (mut too_near, mut crossings) = (HashSet::new(), vec![Vec::new(); vs.len()]);
        for [from, to] in rings.iter().flat_map(Ring::segments).map(|ends| ends.map(|it| it.uv)) {
            let steps = (2.0 * self.cells_between(from, to) / CLEARANCE).ceil().max(1.0);
            for step in 0..steps as usize {
                let index = self.index(between(from, to, step as f64 / steps));
                if index.iter().all(|it| (it - it.round()).abs() < CLEARANCE) {
                    too_near.insert(index.map(|it| it.round() as usize));
                }
            }
            let [first, last] = [from, to].map(|end| vs.partition_point(|&v| v < end[1]));
            for row in first.min(last)..first.max(last) {
                crossings[row].push(between(from, to, (vs[row] - from[1]) / (to[1] - from[1]))[0]);
            }
        }
        let mut points = Vec::new();
        for (row, crossings) in crossings.iter_mut().enumerate() {
            crossings.sort_by(f64::total_cmp);
            for pair in crossings.as_chunks::<2>().0 {
                let [first, last] = pair.map(|end| us.partition_point(|&u| u < end));
                let clear =
                    (first..last).filter(|column| !too_near.contains(&[column + 1, row + 1]));
                points.extend(clear.map(|column| [us[column], vs[row]]));
            }
        }
        points
    }
}

/// Lines that share the needs evenly among `cells`. Cells beyond the needs are spread by length.
fn spread(stations: &[f64], needs: &[f64], cells: f64) -> Vec<f64> {
    let (low, high) = (stations[0], stations[needs.len()]);
    let spare = (cells - needs.iter().sum::<f64>()).max(0.0) / (high - low);
    let (count, mut lines, mut passed) = (cells.ceil() as usize, vec![low], 0.0);
    for (pair, need) in stations.windows(2).zip(needs) {
        let share = (need + spare * (pair[1] - pair[0])) * cells.ceil() / cells;
        while lines.len() < count && (lines.len() as f64) < passed + share {
            lines.push(pair[0] + (pair[1] - pair[0]) * (lines.len() as f64 - passed) / share);
        }
        passed += share;
    }
    lines.push(high);
    lines
}
