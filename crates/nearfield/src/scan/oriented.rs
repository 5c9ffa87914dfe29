//! A scan as surfels that face the side from which it was seen, found with no model.

use nearfield_core::runtime::parallel::*;

use super::Hint;
use super::multiscale::{FIXED_BYTES, Multiscale};
use super::orientation::{MIN_HINT_AGREEMENT, Patches};
use super::resolution::{Detail, Resolution};
use super::scene::{Scale, SceneKind};
use super::sheets::Sheets;
use super::surfels::Surfels;
use super::visibility::{Verdict, judge};
use crate::base::{Error, Vec3, memory, progress};
use crate::device::IndexOptions;

/// A hint that is nearer to a surfel's plane than this cosine says nothing.
const MIN_HINT_COSINE: f64 = 0.05;
/// The surfels of a patch that is no accident.
const MIN_PATCH: i32 = 6;
/// How many neighbourhoods deep a patch takes in the surfels that lie in its plane.
const ADOPTIONS: usize = 2;
/// A surfel off the planes of its neighbours is an outlier, if this share of them has a sure one,
/// and the nearest is farther off than this share of its radius. The rim of a thin wall is not.
const MIN_SURE_SHARE: f64 = 0.7;
const MAX_GAP: f64 = 0.5;

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It lies in a smooth patch.
    Sure,
    /// It lies on a crease, or on a surface that is too curved or rough for a patch.
    Rough,
    Scrap,
}

/// What is known of the side from which a scan was seen.
#[derive(Clone, Copy, Default)]
pub struct Sightings<'a> {
    /// For each point, or none.
    pub hints: &'a [Hint],
    /// Whether they point to scanners. Normals from a file must first prove to agree.
    pub are_sure: bool,
    /// Scanners of which it is not known what each saw.
    pub viewpoints: &'a [Vec3],
    pub scale: Scale,
}

pub struct OrientedScan {
    pub resolution: Resolution,
    /// Its surfels' normals face the air.
    pub scan: Multiscale,
    /// Whether each surfel is an outlier, or of a scrap that is too small to be a surface.
    pub is_scrap: Vec<bool>,
    /// What it was taken for, if no scanner and no normal told its side.
    pub scene: Option<SceneKind>,
}

impl OrientedScan {
    /// Of distinct, finite points, in voxels of about that `detail`. `None` if they have no surface.
    pub fn new(
        points: &[Vec3],
        sightings: Sightings<'_>,
        detail: Detail,
        options: IndexOptions,
    ) -> Result<Option<Self>, Error> {
        if points.len() < 3 {
            return Ok(None);
        }
        let (pool, len) = (options.pool(), points.len());
        memory::admit(
            FIXED_BYTES + 48 * len as u128,
            format_args!("the sides of {len} points"),
            "thin them",
        )?;
        let resolution = pool.run(|| Resolution::of(points, detail))?;
        let mut scan = Multiscale::new(points, resolution, options)?;
        let surfels = &scan.surfels;
        if surfels.len() == 0 {
            return Ok(None);
        }
        let patches = Patches::new(surfels)?;
        let mut sheets = pool.run(|| Sheets::new(surfels, &patches))?;
        progress::report()?;
        let hints = surfels.rows.iter().filter_map(|&row| sightings.hints.get(row as usize));
        let hints: Vec<Vec3> = hints.map(|hint| hint.direction()).collect();
        let known = follow_hints(&mut sheets, &patches, &hints, sightings.are_sure);
        let Verdict { is_turned, scene, upside_down } =
            judge(&scan, (&patches, &sheets), known, sightings)?;

        let side = |own: usize| is_turned[sheets.sheet[own] as usize];
        let decided = |own: usize| {
            let is_in_patch = patches.sizes[patches.patch[own] as usize] >= MIN_PATCH;
            let standing = match side(own) {
                Some(_) if is_in_patch => Standing::Sure,
                Some(_) => Standing::Rough,
                None => Standing::Scrap,
            };
            let normal = sheets.normals[own] * if side(own) == Some(true) { -1.0 } else { 1.0 };
            let is_upside_down = upside_down.contains(&patches.patch[own]);
            (if is_upside_down { -normal } else { normal }, standing)
        };
        let mut states: Vec<_> = (0..surfels.len()).map(decided).collect();
        for round in 0..=ADOPTIONS {
            let step = |own: usize| match states[own] {
                sure @ (_, Standing::Sure) => sure,
                _ if round == ADOPTIONS => settled(surfels, &states, own),
                state => adopted(surfels, &states, own).map_or(state, |own| (own, Standing::Sure)),
            };
            states = pool.run(|| (0..surfels.len()).into_par_iter().map(step).collect())?;
        }
        let is_scrap = states.iter().map(|state| state.1 == Standing::Scrap).collect();
        scan.surfels.normals = states.into_iter().map(|state| state.0).collect();
        Ok(Some(Self { resolution, scan, is_scrap, scene }))
    }

    /// The surfels that are of no scrap.
    pub fn surface(&self) -> impl Iterator<Item = usize> {
        (0..self.is_scrap.len()).filter(|&own| !self.is_scrap[own])
    }
}

/// The normal of the sure neighbour in whose plane a surfel lies best, as beside a crease.
fn adopted(surfels: &Surfels, states: &[(Vec3, Standing)], own: usize) -> Option<Vec3> {
    let misfit = |other: usize| {
        let chord = surfels.points[own] - surfels.points[other];
        let height = states[other].0.dot(chord).abs();
        let fits = height <= 3.0 * surfels.noise + 0.05 * chord.length();
        fits.then(|| (height + 0.05 * chord.length(), states[other].0))
    };
    let sure = surfels.links(own).filter(|&other| states[other].1 == Standing::Sure);
    let (_, theirs) = sure.filter_map(misfit).min_by(|a, b| a.0.total_cmp(&b.0))?;
    // On a curved surface, its own plane is the better.
    let cosine = theirs.dot(states[own].0);
    Some(if surfels.is_planar[own] && cosine.abs() > 0.8 {
        states[own].0 * cosine.signum()
    } else {
        theirs
    })
}

/// A surfel that is in no patch goes with its neighbours, by the reflection test.
fn settled(surfels: &Surfels, states: &[(Vec3, Standing)], own: usize) -> (Vec3, Standing) {
    let (normal, standing) = states[own];
    let others = surfels.neighbors[own].iter().map(|&other| other as usize).filter(|&at| at != own);
    let sure = others.clone().filter(|&other| states[other].1 == Standing::Sure).count();
    let support = |other: usize| {
        let chord = (surfels.points[other] - surfels.points[own]).unit_or_zero();
        let theirs = match states[other] {
            (theirs, Standing::Sure) => theirs,
            (theirs, Standing::Rough) => theirs * 0.5,
            (_, Standing::Scrap) => Vec3::ZERO,
        };
        normal.dot(theirs) - 2.0 * normal.dot(chord) * theirs.dot(chord)
    };
    let net = surfels.links(own).map(support).sum::<f64>() + f64::from(standing == Standing::Rough);
    let is_apart = others.clone().next().is_some_and(|nearest| {
        (surfels.points[nearest] - surfels.points[own]).length() > MAX_GAP * surfels.radii[nearest]
    });
    let is_outlier =
        net == 0.0 || is_apart && sure as f64 >= MIN_SURE_SHARE * others.count() as f64;
    (
        if net < 0.0 { -normal } else { normal },
        if is_outlier { Standing::Scrap } else { Standing::Rough },
    )
}

/// Turns each patch to most of its `hints`, if those are believed. Gives for each sheet whether it
/// is still seen from behind, which is unknown if it has no hint.
fn follow_hints(
    sheets: &mut Sheets,
    patches: &Patches,
    hints: &[Vec3],
    are_sure: bool,
) -> Vec<Option<bool>> {
    let vote = |(hint, normal): (&Vec3, &Vec3)| match hint.dot(*normal) {
        cosine if cosine.abs() > MIN_HINT_COSINE => cosine.signum() as i64,
        _ => 0,
    };
    let votes: Vec<i64> = hints.iter().zip(&sheets.normals).map(vote).collect();
    let (mut of_patch, mut of_sheet) = (vec![0; votes.len()], vec![0; sheets.count]);
    for (own, vote) in votes.iter().enumerate() {
        of_patch[patches.patch[own] as usize] += vote;
        of_sheet[sheets.sheet[own] as usize] += vote;
    }
    let [net, all] = [&of_sheet, &votes].map(|sums| sums.iter().map(|sum| sum.abs()).sum::<i64>());
    if !are_sure && (net as f64) < (2.0 * MIN_HINT_AGREEMENT - 1.0) * all as f64 {
        return vec![None; sheets.count];
    }
    for own in 0..votes.len() {
        let nets = [of_patch[patches.patch[own] as usize], of_sheet[sheets.sheet[own] as usize]];
        if nets.into_iter().find(|&net| net != 0).is_some_and(|net| net < 0) {
            sheets.normals[own] = -sheets.normals[own];
        }
    }
    of_sheet.into_iter().map(|net| (net != 0).then_some(false)).collect()
}
