//! Cuts a triangle into convex cells that no segment of a given set crosses.

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel;

use super::edges;

pub(super) type Segment = [Vec3; 2];

#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub(super) normal: Vec3,
    pub(super) origin: Vec3,
}

impl Plane {
    /// The plane that stands on an edge of a face with this normal, and faces away from the face.
    pub(super) fn beside([from, to]: Segment, normal: Vec3) -> Self {
        Self { normal: (to - from).cross(normal).unit_or_zero(), origin: from }
    }

    pub(super) fn height(&self, point: Vec3) -> f64 {
        (point - self.origin).dot(self.normal)
    }

    /// The height, which is zero within `epsilon`.
    fn side(&self, point: Vec3, epsilon: f64) -> f64 {
        Some(self.height(point)).filter(|height| height.abs() > epsilon).unwrap_or(0.0)
    }

    fn crossing(&self, [from, to]: Segment) -> Vec3 {
        let (start, end) = (self.height(from), self.height(to));
        let mut point = (from + (to - from) * (start / (start - end))).to_array();
        // A cut across an axis keeps the file's own number.
        let axis = self.normal.major_axis();
        if self.normal.cycled(axis).x == 0.0 && self.normal.cycled(axis).y == 0.0 {
            point[axis] = self.origin.to_array()[axis];
        }
        point.into()
    }

    /// Where a triangle that does not lie in this plane meets it in more than a point.
    pub(super) fn section(&self, triangle: &[Vec3; 3], epsilon: f64) -> Option<Segment> {
        let (mut ends, mut count) = ([Vec3::ZERO; 3], 0);
        for edge in edges(triangle) {
            let [start, end] = edge.map(|point| self.side(point, epsilon));
            if start == 0.0 || start * end < 0.0 {
                ends[count] = if start == 0.0 { edge[0] } else { self.crossing(edge) };
                count += 1;
            }
        }
        (count == 2).then_some([ends[0], ends[1]])
    }

    /// The pieces of a segment below and above. One that lies in the plane has neither.
    fn divide(&self, segment: Segment, epsilon: f64) -> [Option<Segment>; 2] {
        let [start, end] = segment.map(|point| self.side(point, epsilon));
        if start * end >= 0.0 {
            return [start + end < 0.0, start + end > 0.0].map(|is_in| is_in.then_some(segment));
        }
        let middle = self.crossing(segment);
        let pieces = [Some([segment[0], middle]), Some([middle, segment[1]])];
        if start < 0.0 { pieces } else { [pieces[1], pieces[0]] }
    }

    /// The pieces of a convex ring below and above, if it has both.
    fn halve(&self, ring: &[Vec3], epsilon: f64) -> Option<[Vec<Vec3>; 2]> {
        let reaches = |sign: f64| ring.iter().any(|&point| self.side(point, epsilon) * sign > 0.0);
        if !(reaches(-1.0) && reaches(1.0)) {
            return None;
        }
        let [mut below, mut above] = [Vec::new(), Vec::new()];
        for edge in edges(ring) {
            let [start, end] = edge.map(|point| self.side(point, epsilon));
            below.extend((start <= 0.0).then_some(edge[0]));
            above.extend((start >= 0.0).then_some(edge[0]));
            if start * end < 0.0 {
                below.push(self.crossing(edge));
                above.push(self.crossing(edge));
            }
        }
        Some([below, above])
    }
}

/// A binary space partition of the triangle by the segments, which lie in its plane.
pub(super) fn cells(
    triangle: &[Vec3; 3],
    normal: Vec3,
    segments: &[Segment],
    epsilon: f64,
) -> Vec<Vec<Vec3>> {
    let borders: Vec<Plane> = edges(triangle).map(|edge| Plane::beside(edge, normal)).collect();
    // Each keeps the plane of the whole segment, as a short piece has no reliable direction.
    let clipped = segments.iter().filter_map(|&segment| {
        let inner = |piece, border: &Plane| border.divide(piece, epsilon)[0];
        let is_long = (segment[1] - segment[0]).length() > epsilon;
        let piece = borders.iter().try_fold(segment, inner).filter(|_| is_long)?;
        Some((piece, Plane::beside(segment, normal)))
    });
    let mut pending = vec![(triangle.to_vec(), clipped.collect::<Vec<_>>())];
    let mut cells = Vec::new();
    while let Some((ring, mut cuts)) = pending.pop() {
        cancel::checkpoint();
        if cuts.is_empty() {
            cells.push(ring);
            continue;
        }
        // The middle one tends to halve the segments of a curve.
        let (_, plane) = cuts.swap_remove(cuts.len() / 2);
        let Some(halves) = plane.halve(&ring, epsilon) else {
            pending.push((ring, cuts));
            continue;
        };
        for (side, half) in halves.into_iter().enumerate() {
            let within =
                |&(piece, own): &(Segment, Plane)| Some((plane.divide(piece, epsilon)[side]?, own));
            pending.push((half, cuts.iter().filter_map(within).collect()));
        }
    }
    cells
}
