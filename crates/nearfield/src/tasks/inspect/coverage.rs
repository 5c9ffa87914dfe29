//! The share of the model's outer area that a scan has seen.

use foldhash::HashMap;
use nearfield_core::backend::NO_FACE;
use nearfield_core::mesh::sign::PieceKind;

use super::assembly::part_of;
use super::reading::Reading;
use super::skin::{Built, Skin};
use crate::base::{Error, Vec3, median, progress};
use crate::device::Device;
use crate::index::atlas::{Atlas, Texel};
use crate::index::{CloudIndex, MeshIndex};
use crate::report::Painted;
use crate::statistics::numbers::rounded;

/// The texels for each surfel, and the range of their number.
const TEXELS_PER_SURFEL: usize = 4;
const TEXELS: [usize; 2] = [100_000, 600_000];
/// A surfel sees the model up to this share of its radius, which is 1.3 spacings, but no farther
/// than the second share of the model's diagonal.
const SIGHT: [f64; 2] = [0.58, 0.015];
/// The nearest surfels among which one must be on a texel's side.
const CANDIDATES: usize = 4;
const UNSEEN: u32 = NO_FACE;

pub struct Coverage {
    pub share: f64,
    /// The area of the model that is nearest to each surfel.
    pub areas: Vec<f64>,
    /// For each part, the share of its outer area that was seen.
    pub parts: Vec<f64>,
    pub warning: Option<String>,
    atlas: Atlas,
    /// The surfel that sees each texel.
    seers: Vec<u32>,
}

impl Coverage {
    /// The `model` has its displaced parts where they were found, and its missing ones too.
    pub fn new(reading: &Reading, model: Built<'_>, is_missing: &[bool]) -> Result<Self, Error> {
        let mesh = model.mesh;
        let surfels = reading.skin.as_ref().map_or(0, |skin| skin.surfels.len());
        let faces = &mesh.surface().triangles;
        let atlas = Atlas::new(faces, (TEXELS_PER_SURFEL * surfels).clamp(TEXELS[0], TEXELS[1]))?;
        let texels = atlas.texels(faces);
        let texel_parts: Vec<u32> =
            texels.iter().map(|own| part_of(model.face_part, own.face)).collect();
        let (mut seers, warning) = seers(reading, mesh, &texels)?;
        for (seer, &part) in seers.iter_mut().zip(&texel_parts) {
            *seer = if is_missing.get(part as usize) == Some(&true) { UNSEEN } else { *seer };
        }
        let is_outer = are_outer(mesh, &texels, &seers)?;
        let mut areas = vec![0.0; surfels];
        // The area that was seen, and all the outer area.
        let mut parts = vec![[0.0; 2]; is_missing.len().max(1)];
        for (at, texel) in texels.iter().enumerate().filter(|own| is_outer[own.0]) {
            let [seen, all] = &mut parts[texel_parts[at] as usize];
            *all += texel.area;
            if let Some(area) = areas.get_mut(seers[at] as usize) {
                (*area, *seen) = (*area + texel.area, *seen + texel.area);
            }
        }
        let share = |[seen, all]: [f64; 2]| if seen > 0.0 { seen / all } else { 0.0 };
        let whole = parts.iter().fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
        let parts = parts.into_iter().map(share).collect();
        Ok(Self { share: share(whole), areas, parts, warning, atlas, seers })
    }

    /// The model with the `values` of the surfels on it.
    pub fn painted(self, mesh: &MeshIndex, values: &[f64], ignored: &[Vec3]) -> Painted {
        let value = |seer: u32| values.get(seer as usize).copied().unwrap_or(f64::NAN);
        Painted {
            vertices: mesh.vertices(),
            faces: mesh.faces().to_vec(),
            atlas: self.atlas.into(),
            values: Vec::from_iter(self.seers.into_iter().map(value)).into(),
            ignored: Vec3::as_rows(ignored).to_vec(),
            absent: Vec::new(),
            storeys: Vec::new(),
        }
    }
}

fn seers(
    reading: &Reading,
    mesh: &MeshIndex,
    texels: &[Texel],
) -> Result<(Vec<u32>, Option<String>), Error> {
    let measured = |skin: &Skin| {
        Vec::from_iter((0..skin.surfels.len()).filter(|&own| !reading.values(own).is_empty()))
    };
    let found = reading.skin.as_ref().map(|skin| (skin, measured(skin)));
    let Some((skin, measured)) = found.filter(|found| !found.1.is_empty()) else {
        let warning = "no point of the scan lies on the model; they may be of different parts, or \
                       in different places";
        return Ok((vec![UNSEEN; texels.len()], Some(warning.into())));
    };
    let farthest = SIGHT[1] * mesh.surface().diagonal;
    let sight = |own: usize| SIGHT[0] * skin.surfels.radii[own];
    let usual = median(measured.iter().map(|&own| sight(own))).unwrap_or(0.0);
    let warning = (usual > farthest).then(|| {
        let spacing = rounded(usual / 1.3, 2);
        format!("the scan has too few points: they lie about {spacing} apart, and what is between them is unseen")
    });
    let places: Vec<Vec3> = measured.iter().map(|&own| skin.contacts[own].point).collect();
    let index =
        CloudIndex::with_options(Vec3::as_rows(&places), mesh.options().device(Device::Cpu))?;
    let fronts = mesh.fronts();
    let mut seers = Vec::with_capacity(texels.len());
    for part in texels.chunks(1 << 17) {
        progress::report()?;
        let centres: Vec<_> = part.iter().map(|texel| texel.centre.to_array()).collect();
        let found = index.nearest(&centres, CANDIDATES, Some(farthest.min(8.0 * usual)))?;
        seers.extend(part.iter().enumerate().map(|(row, texel)| {
            let sees = |entry: usize| {
                let own = measured[found.index[entry] as usize];
                let is_same_side = skin.contacts[own].front.dot(fronts[texel.face as usize]) > 0.5;
                (is_same_side && found.distance[entry] <= sight(own)).then_some(own as u32)
            };
            found.row(row).find_map(sees).unwrap_or(UNSEEN)
        }));
    }
    Ok((seers, warning))
}

/// A scanner cannot see what is buried in another body, nor a closed cavity unless it stood in it.
fn are_outer(mesh: &MeshIndex, texels: &[Texel], seers: &[u32]) -> Result<Vec<bool>, Error> {
    let (surface, fronts) = (mesh.surface(), mesh.fronts());
    let counts = |texel: &Texel| fronts[texel.face as usize] != Vec3::ZERO;
    let pieces = surface.pieces();
    if pieces.solids == 0 || mesh.outline().shells == 1 {
        return Ok(texels.iter().map(counts).collect());
    }
    // For each shell, its volume, the sum of its normals, its area, and whether any of it was seen.
    let mut shells = HashMap::<u32, (f64, Vec3, f64, bool)>::default();
    for (texel, &seer) in texels.iter().zip(seers) {
        let flux = fronts[texel.face as usize] * texel.area;
        let sums = shells.entry(pieces.shell[texel.face as usize]).or_default();
        let volume = flux.dot(texel.centre - surface.bounds.centre());
        *sums = (sums.0 + volume, sums.1 + flux, sums.2 + texel.area, sums.3 || seer != UNSEEN);
    }
    let is_cavity = |face: usize| {
        let (volume, flux, area, is_seen) = shells[&pieces.shell[face]];
        let is_closed =
            surface.fronts().kinds[face] == PieceKind::Solid && flux.length() < 1e-3 * area;
        is_closed && volume < 0.0 && !is_seen
    };
    let gap = mesh.contact_gap();
    let ahead: Vec<_> = texels
        .iter()
        .map(|own| (own.centre + fronts[own.face as usize] * gap).to_array())
        .collect();
    let is_outer = |(texel, is_buried): (&Texel, bool)| {
        counts(texel) && !is_buried && !is_cavity(texel.face as usize)
    };
    Ok(texels.iter().zip(mesh.contains(&ahead)?).map(is_outer).collect())
}
