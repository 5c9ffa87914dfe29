//! Decides from which side each sheet of a scan was seen, by rays from some of its surfels.
//!
//! The rays show whether the scan is of an object, of a room from within, or of the ground. That
//! says whether a ray that leaves the scan is in the air. So is one that meets the front of a
//! larger sheet, and a narrow gap is rather a wall than a slot.

use foldhash::{HashMap, HashSet};
use nearfield_core::backend::NO_FACE;

use super::multiscale::Multiscale;
use super::orientation::Patches;
use super::oriented::Sightings;
use super::scene::{SceneKind, is_from_a_tripod};
use super::sheets::Sheets;
use super::voxels;
use crate::base::random::Rng;
use crate::base::{Bounds, Error, Vec3, median};
use crate::device::Device;
use crate::index::MeshIndex;

/// The surfels that stop rays, each as a triangle with this many times its share of the area.
const MAX_TRIANGLES: usize = 16_000;
const OVERLAP: f64 = 4.0;
/// The surfels that cast rays, the least that a sheet gets, and the rays to either side.
const PROBES: usize = 1000;
const MIN_PROBES: usize = 6;
const RAYS: usize = 12;
/// A smaller sheet casts none, and faces as its neighbours do.
const MIN_SHEET: usize = 12;
/// A gap is narrow below this share of the scan's size.
const NARROW: f64 = 0.04;

/// What a ray meets: the sheet, whether it is that sheet's front, and how far off.
type Hit = Option<(usize, bool, f64)>;

/// A surfel that casts rays.
pub struct Probe {
    pub surfel: usize,
    pub normal: Vec3,
    /// Its [`wall_vote`].
    pub wall: f64,
    /// The area that it stands for.
    area: f64,
    /// Along its normal and against it: each ray's direction and hit.
    sides: [Vec<(Vec3, Hit)>; 2],
    /// The viewpoints that see its front, less those that see its back.
    seen: f64,
}

impl Probe {
    /// The share of each side's rays that leave the scan.
    pub fn escapes(&self) -> [f64; 2] {
        let share = |rays: &Vec<(Vec3, Hit)>| rays.iter().filter(|ray| ray.1.is_none()).count();
        self.sides.each_ref().map(|rays| share(rays) as f64 / RAYS as f64)
    }
}

/// 1 if a narrow gap lies behind a probe and none in front, and -1 the other way round.
fn wall_vote(sides: &[Vec<(Vec3, Hit)>; 2], narrow: f64) -> f64 {
    let [front, back] = sides.each_ref().map(|rays| {
        let lengths = rays.iter().map(|ray| ray.1.map_or(f64::INFINITY, |hit| hit.2));
        median(lengths).unwrap_or(f64::INFINITY)
    });
    f64::from(back < narrow && front > 4.0 * back) - f64::from(front < narrow && back > 4.0 * front)
}

/// What the rays have found.
pub struct Verdict {
    /// For each sheet, whether it was seen from behind, or `None` if it is too small to tell.
    pub is_turned: Vec<Option<bool>>,
    /// `None` if the sides were all known.
    pub scene: Option<SceneKind>,
    /// The patches that would then face down, although only the sky is above them.
    pub upside_down: HashSet<u32>,
}

/// The sheets that are `known` stay so.
pub fn judge(
    scan: &Multiscale,
    (patches, sheets): (&Patches, &Sheets),
    mut known: Vec<Option<bool>>,
    sightings: Sightings<'_>,
) -> Result<Verdict, Error> {
    let viewpoints = sightings.viewpoints;
    let surfels = &scan.surfels;
    let mut members = vec![Vec::new(); sheets.count];
    sheets.sheet.iter().enumerate().for_each(|(own, &sheet)| members[sheet as usize].push(own));
    let mut order: Vec<usize> = (0..sheets.count).collect();
    order.sort_by_key(|&sheet| std::cmp::Reverse(members[sheet].len()));
    let casting = order.partition_point(|&sheet| members[sheet].len() >= MIN_SHEET).max(1);
    order.truncate(casting);
    if order.iter().all(|&sheet| known[sheet].is_some()) {
        return Ok(Verdict { is_turned: known, scene: None, upside_down: HashSet::default() });
    }
    let is_told = !viewpoints.is_empty() || known.iter().any(Option::is_some);

    let obstacles = Obstacles::new(scan, sheets)?;
    let of_sheet = |&sheet: &usize| {
        let count = (PROBES * members[sheet].len() / surfels.len()).max(MIN_PROBES);
        let chosen = voxels::scattered(&members[sheet], count);
        let times = members[sheet].len() as f64 / chosen.len() as f64;
        chosen.into_iter().map(move |own| (own, times * surfels.area(own)))
    };
    let chosen: Vec<(usize, f64)> = order.iter().flat_map(of_sheet).collect();
    let places: Vec<Vec3> = chosen.iter().map(|own| surfels.points[own.0]).collect();
    let size = Bounds::trimmed(&places, 0.01).size();
    let probes = obstacles.probes(chosen, NARROW * size.length(), viewpoints)?;
    let mean_normal = |sheet: usize| {
        let add = |(sum, area): (Vec3, f64), &own: &usize| {
            (sum + sheets.normals[own] * surfels.area(own), area + surfels.area(own))
        };
        let (sum, area) = members[sheet].iter().fold((Vec3::ZERO, 0.0), add);
        sum / area
    };
    let scene = SceneKind::of(scan, &probes, size, mean_normal(order[0]).z, sightings.scale)?;

    for own in probes.chunk_by(|a, b| sheets.sheet[a.surfel] == sheets.sheet[b.surfel]) {
        let sheet = sheets.sheet[own[0].surfel] as usize;
        let is_air = |&(direction, hit): &(Vec3, Hit)| match (hit, scene) {
            (Some((other, is_front, _)), _) => {
                known[other].map_or(0.0, |is_turned| if is_front == is_turned { -1.0 } else { 1.0 })
            }
            (None, SceneKind::Object) => 1.0,
            (None, SceneKind::Room) => -1.0,
            (None, SceneKind::Ground) => (4.0 * direction.z + 1.0).clamp(-1.0, 1.0),
        };
        let vote = |probe: &Probe| {
            let [front, back] =
                probe.sides.each_ref().map(|rays| rays.iter().map(is_air).sum::<f64>());
            (front - back) / RAYS as f64 + 2.0 * probe.wall + 20.0 * probe.seen
        };
        let mean = mean_normal(sheet);
        let score = mean_of(own, vote) + if scene == SceneKind::Room { 0.0 } else { mean.z };
        // An upright wall by itself faces along x, or else along y.
        let scores = [score / 0.05, mean.x / 0.3, mean.y / 0.3];
        let decisive = scores.into_iter().find(|score| score.abs() > 1.0).unwrap_or(score);
        known[sheet].get_or_insert(decisive < 0.0);
    }

    // A tripod sees the underside of a roof whose top it does not see, but an aircraft never does.
    let mut upside_down = HashSet::default();
    if scene == SceneKind::Ground && !is_told && !is_from_a_tripod(scan) {
        // For each patch, how much more its normals point down than a steep wall's.
        let mut downwards = vec![0.0; surfels.len()];
        for (own, &patch) in patches.patch.iter().enumerate() {
            let is_turned = known[sheets.sheet[own] as usize] == Some(true);
            downwards[patch as usize] +=
                sheets.normals[own].z * if is_turned { 1.0 } else { -1.0 } - 0.3;
        }
        let faces_down = |&own: &usize| downwards[patches.patch[own] as usize] > 0.0;
        upside_down = obstacles.under_the_sky((0..surfels.len()).filter(faces_down), patches)?;
    }
    Ok(Verdict { is_turned: known, scene: (!is_told).then_some(scene), upside_down })
}

/// By area.
pub fn mean_of(probes: &[Probe], value: impl Fn(&Probe) -> f64) -> f64 {
    let area: f64 = probes.iter().map(|probe| probe.area).sum();
    probes.iter().map(|probe| probe.area * value(probe)).sum::<f64>() / area
}

/// Some surfels as triangles, which together cover the scan.
struct Obstacles<'a> {
    scan: &'a Multiscale,
    sheets: &'a Sheets,
    mesh: MeshIndex,
    /// Each triangle is of the surfel this many times its number.
    stride: usize,
}

impl<'a> Obstacles<'a> {
    fn new(scan: &'a Multiscale, sheets: &'a Sheets) -> Result<Self, Error> {
        let surfels = &scan.surfels;
        let stride = surfels.len().div_ceil(MAX_TRIANGLES);
        let triangle = |own: usize| {
            let normal = sheets.normals[own];
            let along = normal.perpendicular() * Self::radius(surfels.area(own), stride);
            let (across, centre) = (normal.cross(along) * 0.75f64.sqrt(), surfels.points[own]);
            [along, across - along * 0.5, -across - along * 0.5].map(|corner| centre + corner)
        };
        let corners: Vec<Vec3> = (0..surfels.len()).step_by(stride).flat_map(triangle).collect();
        let faces = (0..corners.len() as u32).step_by(3).map(|at| [at, at + 1, at + 2]);
        let options = surfels.index.options().device(Device::Cpu);
        let mesh =
            MeshIndex::with_options(Vec3::as_rows(&corners), &Vec::from_iter(faces), options)?;
        Ok(Self { scan, sheets, mesh, stride })
    }

    /// The distance from a triangle's middle to its corners.
    fn radius(area: f64, stride: usize) -> f64 {
        (OVERLAP * stride as f64 * area / 1.3).sqrt()
    }

    /// Casts from surfels, each in a direction.
    fn cast(&self, rays: &[(usize, Vec3)]) -> Result<Vec<Hit>, Error> {
        let surfels = &self.scan.surfels;
        // A ray starts clear of the triangles of its own surface.
        let origin = |&(own, direction): &(usize, Vec3)| {
            let lift = 3.0 * surfels.noise + 0.2 * Self::radius(surfels.area(own), self.stride);
            let normal = self.sheets.normals[own];
            surfels.points[own] + normal * lift.copysign(normal.dot(direction))
        };
        let origins: Vec<Vec3> = rays.iter().map(origin).collect();
        let directions: Vec<Vec3> = rays.iter().map(|ray| ray.1).collect();
        let [origins, ways] = [&origins, &directions].map(|all| Vec3::as_rows(all).into());
        let found = self.mesh.first_hits(origins, ways)?;
        let hit = |ray: usize| {
            let other =
                Some(found.face[ray]).filter(|&face| face != NO_FACE)? as usize * self.stride;
            let is_front = self.sheets.normals[other].dot(directions[ray]) < 0.0;
            Some((self.sheets.sheet[other] as usize, is_front, found.distance[ray]))
        };
        Ok((0..rays.len()).map(hit).collect())
    }

    /// The patches in which most of some surfels see the sky.
    fn under_the_sky(
        &self,
        chosen: impl Iterator<Item = usize>,
        patches: &Patches,
    ) -> Result<HashSet<u32>, Error> {
        let upwards = [[0.2, 0.0, 1.0], [-0.1, 0.17, 1.0], [-0.1, -0.17, 1.0]].map(Vec3::from);
        let rays: Vec<_> = chosen.flat_map(|own| upwards.map(|way| (own, way))).collect();
        let mut nets = HashMap::<u32, i64>::default();
        for ((own, _), hit) in rays.iter().zip(self.cast(&rays)?) {
            *nets.entry(patches.patch[*own]).or_default() += if hit.is_none() { 1 } else { -1 };
        }
        Ok(nets.into_iter().filter(|own| own.1 > 0).map(|own| own.0).collect())
    }

    /// Of surfels, each with the area that it stands for.
    fn probes(
        &self,
        chosen: Vec<(usize, f64)>,
        narrow: f64,
        viewpoints: &[Vec3],
    ) -> Result<Vec<Probe>, Error> {
        let points = &self.scan.surfels.points;
        let mut random = Rng::new(0, 0);
        let mut rays = Vec::new();
        for &(own, _) in &chosen {
            // They lie within 64 degrees of the normal, and those of the two sides are opposite.
            let normal = self.sheets.normals[own];
            let front: [Vec3; RAYS] = std::array::from_fn(|_| {
                let any = Vec3::from([(); 3].map(|()| random.uniform() - 0.5));
                (normal + any.unit_or_zero() * 0.9).unit_or_zero()
            });
            let towards = viewpoints.iter().map(|&place| (place - points[own]).unit_or_zero());
            let all = front.into_iter().chain(front.map(|ray| -ray)).chain(towards);
            rays.extend(all.map(|direction| (own, direction)));
        }
        let hits = self.cast(&rays)?;
        let rays: Vec<(Vec3, Hit)> = rays.iter().map(|ray| ray.1).zip(hits).collect();
        let probe = |((surfel, area), rays): ((usize, f64), &[(Vec3, Hit)])| {
            let sees = |(&(direction, hit), &place): (&(Vec3, Hit), &Vec3)| {
                let is_clear = hit.is_none_or(|hit| hit.2 > (place - points[surfel]).length());
                if is_clear { self.sheets.normals[surfel].dot(direction) } else { 0.0 }
            };
            let seen = rays[2 * RAYS..].iter().zip(viewpoints).map(sees).sum::<f64>();
            let sides = [0, RAYS].map(|first| rays[first..first + RAYS].to_vec());
            let (normal, wall) = (self.sheets.normals[surfel], wall_vote(&sides, narrow));
            Probe { surfel, normal, wall, area, sides, seen }
        };
        Ok(chosen.into_iter().zip(rays.chunks(2 * RAYS + viewpoints.len())).map(probe).collect())
    }
}
