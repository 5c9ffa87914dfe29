//! Tells the part's own material from other things, such as clamps.
//!
//! Whatever lies within the model, or close over it and facing as it does, is the part's. The rest
//! is judged a connected lump at a time. A lump is the part's if the part's surface runs on into it
//! without a crease, if it is a bump on that surface, or if it lies squarely over a face that
//! it hides.

use std::f64::consts::TAU;

use nearfield_core::backend::NO_FACE;

use super::skin::Skin;
use crate::base::{Bounds, Error, Vec3};
use crate::index::{DistanceOptions, MeshIndex};
use crate::scan::centroid;
use crate::scan::orientation::Sets;
use crate::scan::sides::{Contact, facing};
use crate::scan::tables::Table;
use crate::scan::voxels::scattered;
use crate::statistics::Tolerance;

/// A surface faces as the model does if the cosine between them exceeds this.
const AGREES: f64 = 0.8;
/// It is close over the model up to this share of the diagonal, or so many tolerances.
const CLOSE: [f64; 2] = [0.01, 3.0];
/// A lump can lie over a face up to this share of the diagonal.
const MAX_COVER_HEIGHT: f64 = 0.15;
/// From this share of a turn, a gap in a lump's seam with the part is looked into.
const MAX_SEAM_GAP: f64 = 0.1;
/// A ball only touches the model if its centre is this share of its radius away.
const TOUCHES: f64 = 0.98;
/// Below this share it is sunk into the model.
const SUNK: f64 = 0.9;
/// A lump is too small for a clamp below these shares of the diagonal, in height and in size.
const SMALL: [f64; 2] = [0.08, 0.25];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Material {
    Part,
    /// The part's, but some of the points about it may not be.
    BesideOther,
    Other,
}

/// The deviations beyond which a single point is out of the tolerance, and not just noisy.
pub fn limits(tolerance: Tolerance, noise: f64) -> [f64; 2] {
    let reach = tolerance.reach();
    [tolerance.lower.max(-reach).min(-4.0 * noise), tolerance.upper.min(reach).max(4.0 * noise)]
}

/// Connected surfels that are off the model.
struct Lump {
    members: Vec<usize>,
    /// Those that are far from the model, or face another way.
    doubtful: Vec<usize>,
    /// The links from members to surfels that lie on the model.
    seam: Vec<[usize; 2]>,
}

impl Lump {
    fn runs_on(&self, skin: &Skin) -> bool {
        let is_smooth = |&&[own, other]: &&[usize; 2]| {
            skin.surfels.is_smooth(own, other)
                && skin.normals[other].dot(skin.contacts[other].front) > AGREES
        };
        self.seam.len() >= 8 && 5 * self.seam.iter().filter(is_smooth).count() > 2 * self.seam.len()
    }

    /// Whether it is a cap on the model: not a table about it, nor one that shows through a bore.
    /// A large one must rejoin the model all round: where its seam is hidden, the model must go on
    /// beyond it. A small one may sit on an edge.
    fn is_bump(&self, skin: &Skin, mesh: &MeshIndex) -> Result<bool, Error> {
        let diagonal = mesh.surface().diagonal;
        let members = scattered(&self.members, 4096);
        let points: Vec<Vec3> = members.iter().map(|&own| skin.surfels.points[own]).collect();
        let ball = Ball::through(&points, skin.surfels.noise);
        let clearance = ball.map(|ball| ball.clearance(mesh)).transpose()?;
        if clearance.is_some_and(|share| share < SUNK) {
            return Ok(true);
        }
        let seam: Vec<Contact> =
            scattered(&self.seam, 4096).iter().map(|link| skin.contacts[link[1]]).collect();
        let fronts = seam.iter().fold(Vec3::ZERO, |sum, contact| sum + contact.front);
        if fronts.length() <= 0.3 * seam.len() as f64 {
            return Ok(false);
        }
        let (axis, centre) =
            (fronts.unit_or_zero(), centroid(&Vec::from_iter(seam.iter().map(|own| own.point))));
        let height: f64 = points.iter().map(|&point| axis.dot(point - centre)).sum();
        let deviations = || members.iter().map(|&own| skin.deviations[own]);
        let cap = members.iter().filter(|&&own| {
            skin.normals[own].dot(skin.contacts[own].front).abs() > 0.5
                && skin.normals[own].dot(axis).abs() > 0.5
        });
        let is_small = deviations().all(|own| own < SMALL[0] * diagonal)
            && Bounds::around(points.iter().copied()).size().length() < SMALL[1] * diagonal
            && 20 * cap.count() >= members.len();

        let across = axis.perpendicular();
        let angle = |own: &Contact| {
            libm::atan2(across.dot(own.point - centre), axis.cross(across).dot(own.point - centre))
        };
        let mut angles: Vec<f64> = seam.iter().map(angle).collect();
        angles.sort_unstable_by(f64::total_cmp);
        angles.push(angles[0] + TAU);
        let (step, margin) = (MAX_SEAM_GAP * TAU, skin.surfels.radii[self.seam[0][1]]);
        let hidden = angles.windows(2).flat_map(|pair| {
            let (from, gap) = (pair[0], pair[1] - pair[0]);
            let count = (gap / step).floor();
            (1..=count as u32).map(move |number| from + gap * f64::from(number) / (count + 1.0))
        });
        let beyond = |angle: f64| {
            let (sine, cosine) = libm::sincos(angle);
            let way = across * sine + axis.cross(across) * cosine;
            let farther = |a: Vec3, b: Vec3| if way.dot(b - a) > 0.0 { b } else { a };
            let last = points.iter().copied().fold(centre, farther);
            (last - axis * axis.dot(last - centre) + way * margin).to_array()
        };
        let gaps =
            mesh.distance(&Vec::from_iter(hidden.map(beyond)), DistanceOptions::default())?;
        let aside = |point: Vec3| axis.cross(point - centre).length();
        let foot = seam.iter().map(|own| aside(own.point)).fold(0.0, f64::max);
        let overhangs = points.iter().any(|&point| aside(point) > 1.5 * foot + margin);
        let is_closed = gaps.iter().all(|&gap| gap < 0.5 * margin && !overhangs);
        // A dome over a bore is clear of the model too, but does not stand above its seam.
        let is_loose = clearance.is_some_and(|share| share > TOUCHES)
            && ball.is_some_and(|ball| axis.dot(ball.centre - centre) > SUNK * ball.radius);
        Ok(height > 0.3 * deviations().sum::<f64>() && (is_small || (is_closed && !is_loose)))
    }

    fn stands_on(&self, skin: &Skin, table: &Table) -> bool {
        let touches = |&&own: &&usize| {
            table.distance(skin.surfels.points[own]) < 0.7 * skin.surfels.radii[own]
        };
        self.doubtful.iter().filter(touches).count() >= 4
    }

    fn covers(&self, skin: &Skin, mesh: &MeshIndex, is_off: &[bool]) -> Result<bool, Error> {
        if self.doubtful.len() < 8 {
            return Ok(false);
        }
        let some = scattered(&self.doubtful, 128).into_iter();
        let (points, normals): (Vec<_>, Vec<_>) =
            some.map(|own| (skin.surfels.points[own], skin.normals[own])).unzip();
        let found = facing(mesh, &points, &normals, MAX_COVER_HEIGHT * mesh.surface().diagonal)?;
        let contacts = Contact::all(mesh, &points, &found)?;
        let is_seen = are_seen(skin, &contacts, is_off)?;
        let hides = |&row: &usize| {
            found.face[row] != NO_FACE
                && normals[row].dot(points[row] - contacts[row].point)
                    > 0.95 * found.distance[row].abs()
                && !is_seen[row]
        };
        Ok(5 * (0..points.len()).filter(hides).count() >= 4 * points.len())
    }
}

/// A lump such as a target sphere. Its shape tells whether it only touches the model, where that is hidden.
#[derive(Clone, Copy)]
struct Ball {
    centre: Vec3,
    radius: f64,
}

impl Ball {
    /// By Späth's least squares. `None` unless the points lie on a ball, and show much of it.
    fn through(points: &[Vec3], noise: f64) -> Option<Self> {
        if points.len() < 32 {
            return None;
        }
        let mean = centroid(points);
        let (mut centre, mut radius) = (mean, 0.0);
        for _ in 0..100 {
            let ways: Vec<Vec3> = points.iter().map(|&at| (at - centre).unit_or_zero()).collect();
            let mean_way = centroid(&ways);
            let along: f64 = points.iter().zip(ways).map(|(&at, way)| way.dot(at - mean)).sum();
            radius = along / (points.len() as f64 * (1.0 - mean_way.length_sq()));
            centre = mean - mean_way * radius;
        }
        let slack = 0.02 * radius + 3.0 * noise;
        let on_it = points.iter().filter(|&&at| ((at - centre).length() - radius).abs() < slack);
        let is_round = 20 * on_it.count() >= 19 * points.len();
        (is_round && (mean - centre).length() < 0.8 * radius).then_some(Self { centre, radius })
    }

    /// How far the centre is outside the model, as a share of the radius.
    fn clearance(self, mesh: &MeshIndex) -> Result<f64, Error> {
        Ok(mesh.distance(&[self.centre.to_array()], DistanceOptions::default())?[0] / self.radius)
    }
}

/// Whether the scan shows the model's own surface at some of its places.
fn are_seen(skin: &Skin, contacts: &[Contact], is_off: &[bool]) -> Result<Vec<bool>, Error> {
    let places: Vec<Vec3> = contacts.iter().map(|contact| contact.point).collect();
    let is_there = |(&place, own): (&Vec3, i64)| {
        let own = own as usize;
        !is_off[own] && (skin.surfels.points[own] - place).length() < 0.5 * skin.surfels.radii[own]
    };
    Ok(places.iter().zip(skin.surfels.nearest(&places)?).map(is_there).collect())
}

/// The material of each surfel.
pub fn classify(
    skin: &Skin,
    mesh: &MeshIndex,
    tables: &[Table],
    tolerance: Tolerance,
) -> Result<Vec<Material>, Error> {
    let Skin { surfels, deviations, .. } = skin;
    let [lower, upper] = limits(tolerance, surfels.noise);
    let diagonal = mesh.surface().diagonal;
    let close = (CLOSE[0] * diagonal).max(CLOSE[1] * upper);
    let is_out = |own: usize| !(lower..=upper).contains(&deviations[own]);
    let faces_away = |own: usize| {
        surfels.is_planar[own]
            && deviations[own] > 3.0 * surfels.noise
            && skin.normals[own].dot(skin.contacts[own].front) < AGREES
    };
    let is_off: Vec<bool> = (0..surfels.len()).map(|own| is_out(own) || faces_away(own)).collect();
    let off = || (0..surfels.len()).filter(|&own| is_off[own]);

    let mut materials = vec![Material::Part; surfels.len()];
    let rough: Vec<usize> = off().filter(|&own| !surfels.is_planar[own]).collect();
    let beneath: Vec<Contact> = rough.iter().map(|&own| skin.contacts[own]).collect();
    for (own, is_seen) in rough.into_iter().zip(are_seen(skin, &beneath, &is_off)?) {
        // A stray floats over a surface that was seen, or is alone.
        let floats =
            is_seen && surfels.links(own).take(6).filter(|&other| is_off[other]).count() < 4;
        if floats || surfels.links(own).next().is_none() {
            materials[own] = Material::Other;
        }
    }

    let is_table = |own: &usize| {
        deviations[*own] > upper && tables.iter().any(|table| table.is_near(surfels.points[*own]))
    };
    off().filter(is_table).for_each(|own| materials[own] = Material::Other);

    let mut sets = Sets::new(surfels.len());
    for own in off() {
        surfels
            .links(own)
            .filter(|&other| is_off[other])
            .for_each(|other| sets.join(own, other, false));
    }
    let is_doubtful = |&own: &usize| deviations[own] > close || faces_away(own);
    let seam_of = |&own: &usize| {
        surfels.links(own).filter(|&other| !is_off[other]).map(move |other| [own, other])
    };
    let mut other = Vec::new();
    for members in sets.groups(off().filter(|&own| materials[own] == Material::Part)) {
        let doubtful = members.iter().copied().filter(is_doubtful).collect();
        let lump = Lump { doubtful, seam: members.iter().flat_map(seam_of).collect(), members };
        if lump.doubtful.iter().all(|&own| deviations[own] <= upper) || lump.runs_on(skin) {
            continue;
        }
        let is_standing = tables.iter().any(|table| lump.stands_on(skin, table));
        if is_standing || !(lump.is_bump(skin, mesh)? || lump.covers(skin, mesh, &is_off)?) {
            other.extend(lump.doubtful);
        }
    }

    // In the crease between the two, normals are blurred and tell nothing.
    other.iter().for_each(|&own| materials[own] = Material::Other);
    for _ in 0..2 {
        let mut next = Vec::new();
        for own in other.drain(..).flat_map(|own| surfels.links(own)) {
            if materials[own] != Material::Other && is_off[own] && deviations[own] > 0.0 {
                materials[own] = Material::Other;
                next.push(own);
            } else if materials[own] == Material::Part {
                materials[own] = Material::BesideOther;
            }
        }
        other = next;
    }
    Ok(materials)
}
