//! The extremes of a measure that has no bound over a triangle, such as a height. The faces are
//! sampled evenly, and then ever more closely about the lowest and the highest samples.

use nearfield_core::mesh::surface::Surface;

use super::Faces;
use super::pieces::{Corners, centroid};
use crate::base::{Error, Vec3, progress};
use crate::tasks::thickness::{halves, pieces};

/// The pieces that the faces are cut into, unless there are more faces.
const FIRST_PIECES: usize = 1 << 17;
/// The pieces that are kept at each end of the values.
const KEPT_PIECES: usize = 512;
/// Two halvings halve a piece's size, so these leave a millionth of it.
const HALVINGS: usize = 40;

impl Faces<'_> {
    pub(super) fn search_by_samples(&mut self, surface: &Surface) -> Result<(), Error> {
        let pieces = pieces::cut(surface, FIRST_PIECES).into_iter().map(|piece| piece.corners);
        let mut open: Vec<Corners> = pieces.collect();
        for _ in 0..=HALVINGS {
            progress::report()?;
            let values = self.measure(&Vec::<Vec3>::from_iter(open.iter().map(centroid)))?;
            let mut ranked =
                Vec::from_iter(values.into_iter().zip(open).filter(|own| !own.0.is_nan()));
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            if ranked.len() > 2 * KEPT_PIECES {
                ranked.drain(KEPT_PIECES..ranked.len() - KEPT_PIECES);
            }
            open = ranked.iter().flat_map(|(_, corners)| halves(corners)).collect();
        }
        Ok(())
    }
}
