//! Lays the surfels of a placed scan on the model, as that was built.

use std::cell::OnceCell;

use nearfield_core::backend::Found;
use nearfield_core::geometry::Motion;

use super::assembly::{Assembly, Selection, part_of};
use super::{MIN_POINTS, Scan, Subject, building, material, missing, offsets};
use crate::base::{Error, Vec3};
use crate::index::{DistanceOptions, MeshIndex};
use crate::scan::Hint;
use crate::scan::orientation::Patches;
use crate::scan::sides::{Contact, Sides};
use crate::scan::sight::{Sight, Station};
use crate::scan::surfels::Surfels;
use crate::scan::voxels::scattered;
use crate::statistics::Tolerance;

/// There is a surfel for every so many points, but their number may be in this range.
const POINTS_PER_SURFEL: usize = 4;
const SURFELS: [usize; 2] = [200_000, 800_000];
/// The surfels whose side is looked up from the stations.
const SIGHTED_SURFELS: usize = 200_000;
/// A surfel faces as the model does if the cosine between them exceeds this.
const AGREES: f64 = 0.85;

/// The surfels of a scan, as they lie on the model.
pub struct Skin {
    pub surfels: Surfels,
    /// Pointing outwards.
    pub normals: Vec<Vec3>,
    /// From each one's own side.
    pub deviations: Vec<f64>,
    pub contacts: Vec<Contact>,
    /// The part that each contact is on.
    pub parts: Vec<u32>,
}

/// The model that the points are measured against: without the parts that are missing, and with
/// those that are displaced where they were found.
#[derive(Clone, Copy)]
pub struct Built<'a> {
    pub mesh: &'a MeshIndex,
    pub face_part: &'a [u32],
}

impl<'a> Built<'a> {
    pub fn as_designed(mesh: &'a MeshIndex) -> Self {
        Self { mesh, face_part: &mesh.parts().face_part }
    }
}

impl Skin {
    /// Whether a surfel has a sure normal, which is that of its face.
    pub fn agrees(&self, own: usize) -> bool {
        self.surfels.is_planar[own] && self.normals[own].dot(self.contacts[own].front) > AGREES
    }

    /// Whether it also lies on that face, to within the tolerance.
    pub fn is_in_place(&self, own: usize, tolerance: Tolerance) -> bool {
        let [lower, upper] = material::limits(tolerance, self.surfels.noise);
        self.agrees(own) && (lower..=upper).contains(&self.deviations[own])
    }

    /// The neighbours on the same side of any edge.
    pub fn same_side(&self, own: usize) -> impl Iterator<Item = usize> {
        let front = self.contacts[own].front;
        self.surfels.links(own).filter(move |&other| self.contacts[other].front.dot(front) > 0.5)
    }
}

pub struct Survey<'a> {
    pub mesh: &'a MeshIndex,
    pub subject: Subject,
    pub tolerance: Tolerance,
    pub is_aligned: bool,
}

pub struct Laid {
    pub skin: Skin,
    pub sides: Sides,
    /// What the skin lies on, if any part is displaced or missing.
    pub rest: Option<Selection>,
}

impl Survey<'_> {
    /// Also finds which parts are displaced or missing, and gives `None` if all are missing. The
    /// `backdrop` has some points of the scan that were left out, such as those of a table.
    pub fn lay(
        &self,
        scan: &Scan,
        (stations, backdrop): (&[Station], &[Vec3]),
        assembly: &mut Assembly,
    ) -> Result<Option<Laid>, Error> {
        let Self { mesh, subject, tolerance, is_aligned } = *self;
        let is_building = subject == Subject::Building;
        let reach = (10.0 * tolerance.reach()).max(0.05 * mesh.surface().diagonal);
        let per_surfel = if is_building { 2 } else { POINTS_PER_SURFEL };
        let max_len = (scan.points.len() / per_surfel).clamp(SURFELS[0], SURFELS[1]);
        let surfels = Surfels::new(&scan.points, max_len, mesh.options())?;
        let patches = Patches::new(&surfels)?;
        let patches = if is_building { patches.furnished() } else { patches };
        let sight = LazySight { stations, backdrop, mesh, sight: OnceCell::new() };
        let hints = hints(scan, (&surfels, &patches), &sight)?;
        let lay = |surfels: Surfels, built: Built<'_>, assembly: &Assembly| {
            let (mut skin, sides) = skin((surfels, &patches), &hints, built, reach, is_aligned)?;
            if is_building {
                building::turn_to_own_faces(&mut skin, built, assembly, tolerance)?;
            }
            Ok::<_, Error>((skin, sides))
        };

        let (skin, sides) = lay(surfels, Built::as_designed(mesh), assembly)?;
        assembly.offsets.fill(None);
        assembly.is_missing.fill(false);
        if !assembly.members.is_empty() {
            offsets::find(assembly, &skin, mesh, subject, tolerance)?;
        }
        if !stations.is_empty() {
            missing::find(assembly, &skin, mesh, tolerance, || sight.of(&skin.surfels))?;
        }
        drop(sight);
        if !assembly.has_changed() {
            return Ok(Some(Laid { skin, sides, rest: None }));
        }
        // A piece of a solid's surface cannot be taken out of it.
        let stays = |part: usize| {
            !assembly.is_missing[part] || !is_building && !assembly.members[part].is_closed
        };
        let Some(rest) = assembly.select(mesh, stays)? else { return Ok(None) };
        let (skin, sides) = lay(skin.surfels, rest.built(), assembly)?;
        Ok(Some(Laid { skin, sides, rest: Some(rest) }))
    }
}

/// What the scanners saw through, built when it is first asked for.
struct LazySight<'a> {
    stations: &'a [Station],
    /// Some of the points that have no surfels.
    backdrop: &'a [Vec3],
    mesh: &'a MeshIndex,
    sight: OnceCell<Sight<'a>>,
}

impl<'a> LazySight<'a> {
    fn of(&self, surfels: &Surfels) -> Result<&Sight<'a>, Error> {
        if let Some(sight) = self.sight.get() {
            return Ok(sight);
        }
        let options = self.mesh.options();
        let behind = || Surfels::new(self.backdrop, SURFELS[0], options);
        let behind = (self.backdrop.len() >= MIN_POINTS).then(behind).transpose()?;
        let sight =
            Sight::new(&Vec::from_iter(behind.iter().chain([surfels])), self.stations, options)?;
        Ok(self.sight.get_or_init(|| sight))
    }
}

/// The side from which each surfel was seen, where that is known.
fn hints(
    scan: &Scan,
    (surfels, patches): (&Surfels, &Patches),
    sight: &LazySight<'_>,
) -> Result<Vec<Hint>, Error> {
    // A surface was seen from the side on which all the scanners stood, if there is one.
    let hint = |own: usize| {
        let (point, normal) = (surfels.points[own], patches.normals[own]);
        let is_common = |side: &Vec3| scan.viewpoints.iter().all(|&at| side.dot(at - point) > 0.0);
        let common =
            [normal, -normal].into_iter().find(is_common).filter(|_| !scan.viewpoints.is_empty());
        match scan.hints[surfels.rows[own] as usize] {
            hint if hint == Hint::default() => common.map(Hint::towards).unwrap_or_default(),
            hint => hint,
        }
    };
    let mut hints: Vec<Hint> = (0..surfels.len()).map(hint).collect();
    // Among the parts of a model they stand on both sides, and one of them has it in sight.
    let is_open = |&own: &usize| surfels.is_planar[own] && hints[own] == Hint::default();
    let open: Vec<usize> = (0..surfels.len()).filter(is_open).collect();
    if sight.stations.len() > 1 && 100 * open.len() > surfels.len() {
        let open = scattered(&open, SIGHTED_SURFELS);
        let sides = sight.of(surfels)?.sides(surfels, &open)?;
        open.into_iter().zip(sides).for_each(|(own, side)| hints[own] = side);
    }
    Ok(hints)
}

fn skin(
    (surfels, patches): (Surfels, &Patches),
    hints: &[Hint],
    Built { mesh, face_part }: Built<'_>,
    reach: f64,
    is_aligned: bool,
) -> Result<(Skin, Sides), Error> {
    let orient =
        |hints: &[Hint]| Sides::new((&surfels, patches), hints, Motion::IDENTITY, mesh, reach);
    let mut sides = orient(hints)?;
    // The alignment has weighed the hints, so where they oppose it, the shape has shown them wrong.
    if is_aligned && sides.opposed_share > 0.5 {
        sides = orient(&vec![Hint::default(); hints.len()])?;
    }
    let themselves: Vec<i64> = (0..surfels.len() as i64).collect();
    let found = measure(&surfels, &sides, mesh, &surfels.points, &themselves)?;
    let contacts = Contact::all(mesh, &surfels.points, &found)?;
    let parts = found.face.iter().map(|&face| part_of(face_part, face)).collect();
    let normals = sides.normals.clone();
    Ok((Skin { surfels, normals, deviations: found.distance, contacts, parts }, sides))
}

/// Each point's deviation from its own side. `nearest` has its surfel.
pub fn measure(
    surfels: &Surfels,
    sides: &Sides,
    mesh: &MeshIndex,
    points: &[Vec3],
    nearest: &[i64],
) -> Result<Found, Error> {
    let mut found = mesh.nearest(Vec3::as_rows(points).into(), DistanceOptions::default(), true)?;
    sides.correct((surfels, mesh), points, nearest, &mut found)?;
    Ok(found)
}
