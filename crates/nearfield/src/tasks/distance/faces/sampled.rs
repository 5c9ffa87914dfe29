//! The extremes of a measure that has no bound over a triangle, as it may jump: a height, or a sign
//! beyond a free edge. The faces are sampled evenly, and then ever more closely about the lowest
//! and the highest samples.

use nearfield_core::mesh::surface::Surface;

use super::pieces::Corners;
use super::{CHUNK_POINTS, Faces};
use crate::base::{Error, Vec3, progress};
use crate::index::MeshIndex;
use crate::tasks::distance::vertical::Ground;
use crate::tasks::thickness::{halves, pieces};

/// The pieces that the faces are cut into, unless there are more faces.
const FIRST_PIECES: usize = 1 << 16;
/// The pieces that are kept at each end of the values.
const KEPT_PIECES: usize = 512;
/// Two halvings halve a piece's size, so these leave a millionth of it.
const HALVINGS: usize = 40;

/// A triangle, with the values at its corners.
#[derive(Clone, Copy)]
struct Piece {
    corners: Corners,
    values: [f64; 3],
}

/// Keeps the pieces with the lowest and with the highest corners. A jump within a piece cannot hide
/// it, as it would if it went by its centroid.
fn keep_extreme(pieces: &mut Vec<Piece>) {
    pieces.retain(|piece| piece.values.iter().any(|value| !value.is_nan()));
    if pieces.len() > 2 * KEPT_PIECES {
        for (first, way) in [(0, 1.0), (KEPT_PIECES, -1.0)] {
            let rank =
                |piece: &Piece| piece.values.iter().fold(f64::NAN, |low, at| low.min(way * at));
            pieces[first..].select_nth_unstable_by(KEPT_PIECES, |a, b| rank(a).total_cmp(&rank(b)));
        }
        pieces.truncate(2 * KEPT_PIECES);
    }
}

impl Faces<'_> {
    pub(super) fn search_by_samples(&mut self, surface: &Surface) -> Result<(), Error> {
        let mut open = Vec::new();
        for some in pieces::cut(surface, FIRST_PIECES).chunks(CHUNK_POINTS / 3) {
            progress::report()?;
            let values = self.measure(&Vec::from_iter(some.iter().flat_map(|own| own.corners)))?;
            let each = some.iter().zip(values.as_chunks().0);
            open.extend(each.map(|(own, &values)| Piece { corners: own.corners, values }));
            keep_extreme(&mut open);
        }
        for _ in 0..HALVINGS {
            progress::report()?;
            // Both halves have the middle of the longest edge, and the first as its second corner.
            let middles = Vec::from_iter(open.iter().map(|piece| halves(&piece.corners)[0][1]));
            let halve = |(piece, middle): (&Piece, f64)| {
                let known = |at: Vec3| piece.corners.iter().position(|&corner| corner == at);
                let value = |at: Vec3| known(at).map_or(middle, |corner| piece.values[corner]);
                halves(&piece.corners).map(|corners| Piece { corners, values: corners.map(value) })
            };
            open = open.iter().zip(self.measure(&middles)?).flat_map(halve).collect();
            keep_extreme(&mut open);
        }
        Ok(())
    }

    /// Measures the faces straight above and below the ground's peaks and holes, however small.
    pub(super) fn measure_over(
        &mut self,
        mesh: &MeshIndex,
        ground: &Ground<'_>,
    ) -> Result<(), Error> {
        let bounds = mesh.surface().bounds;
        let is_near = |at: &Vec3| {
            (bounds.min.x..=bounds.max.x).contains(&at.x)
                && (bounds.min.y..=bounds.max.y).contains(&at.y)
        };
        let mut landmarks = ground.landmarks().filter(is_near).peekable();
        while landmarks.peek().is_some() {
            let some = Vec::from_iter(landmarks.by_ref().take(CHUNK_POINTS));
            for way in [-1.0, 1.0] {
                progress::report()?;
                let hits = mesh.raycast(Vec3::as_rows(&some), &[[0.0, 0.0, way]])?.distance;
                let places =
                    some.iter().zip(hits).map(|(&at, hit)| Vec3 { z: at.z + way * hit, ..at });
                self.measure(&Vec::from_iter(places.filter(|at| at.is_finite())))?;
            }
        }
        Ok(())
    }
}
