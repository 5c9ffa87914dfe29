//! Keeps count of the faces that lie within other bodies.

use foldhash::HashMap;

use super::pieces::Piece;
use super::walls::Sample;
use crate::base::{Error, Vec3};
use crate::index::MeshIndex;

pub const BURIED_SHELL: &str = "a shell lies wholly within another and faces outwards, so it may be \
    a cavity whose faces point the wrong way, with a wall about it that was not measured";

#[derive(Default)]
pub struct Buried {
    /// The samples that two bodies hold, and not just one that touches another.
    pub overlapped: u64,
    /// For each shell: how many of its samples are overlapped, are buried, and are on the surface,
    /// and the sum of its normals and its area.
    shells: HashMap<u32, ([u64; 3], Vec3, f64)>,
}

impl Buried {
    pub fn add(
        &mut self,
        mesh: &MeshIndex,
        pieces: &[Piece],
        samples: &[Sample],
    ) -> Result<(), Error> {
        let behind =
            |sample: &Sample| if let Sample::Buried(at) = *sample { Some(at) } else { None };
        let places: Vec<Vec3> = samples.iter().filter_map(behind).collect();
        let numbers = match places.is_empty() {
            true => Vec::new(),
            false => mesh.winding_number_within(Vec3::as_rows(&places), 0.1)?,
        };
        let (mut numbers, fronts) = (numbers.into_iter(), mesh.fronts());
        let shells = &mesh.surface().pieces().shell;
        for (piece, sample) in pieces.iter().zip(samples) {
            let (counts, flux, area) = self.shells.entry(shells[piece.face as usize]).or_default();
            let is_overlapped =
                behind(sample).and_then(|_| numbers.next()).is_some_and(|own| own.abs() > 1.5);
            counts[0] += u64::from(is_overlapped);
            counts[1] += u64::from(behind(sample).is_some());
            counts[2] += u64::from(matches!(sample, Sample::Surface(_)));
            (*flux, *area) = (*flux + fronts[piece.face as usize] * piece.area, *area + piece.area);
            self.overlapped += u64::from(is_overlapped);
        }
        Ok(())
    }

    /// Whether a shell that is about closed has none of its faces on the surface, and lies in a body.
    pub fn has_whole_shell(&self) -> bool {
        self.shells.values().any(|&([overlapped, buried, outer], flux, area)| {
            outer == 0 && 2 * overlapped > buried && flux.length() < 0.25 * area
        })
    }
}
