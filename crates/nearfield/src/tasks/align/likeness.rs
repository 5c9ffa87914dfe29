//! Whether an aligned scan has the shape of a mesh.
//!
//! Any two machined parts have some faces in common, and a table has one with each. But then much of
//! the scan lies in or just beside the solid, or the surfaces that fit run on past its edges.

use super::icp::Outcome;
use super::rivals::principal_axes;
use crate::base::{Error, Vec3};
use crate::index::{DistanceOptions, MeshIndex};
use crate::scan::orientation::Patches;
use crate::scan::surfels::Surfels;

/// Up to these shares of the mesh's diagonal, a point is on it and beside it.
const ON: f64 = 0.012;
const BESIDE: f64 = 0.05;
/// The most area against the fit, for each unit that fits: of a close likeness, of a plane, which
/// fits on anything, and of any other shape.
const MAX_MISFIT: [f64; 3] = [0.15, 0.1, 0.6];
/// A close likeness takes this share of the mesh's area.
const MIN_CLOSE_AREA: f64 = 0.1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// It is of another shape.
    None,
    /// It may be of a part with gross faults, or show too little to tell.
    Possible,
    Close,
}

impl Likeness {
    pub fn of(
        (surfels, patches): (&Surfels, &Patches),
        mesh: &MeshIndex,
        outcome: &Outcome,
    ) -> Result<Self, Error> {
        let diagonal = mesh.surface().diagonal;
        let points: Vec<Vec3> = surfels.points.iter().map(|&at| outcome.pose.apply(at)).collect();
        let distances = mesh.distance(Vec3::as_rows(&points), DistanceOptions::default())?;
        let is_on = |own: &usize| distances[*own].abs() <= outcome.noise[1].max(ON * diagonal);
        let (on, off): (Vec<usize>, Vec<usize>) = (0..points.len()).partition(is_on);
        let fits =
            |own: &&usize| distances[**own].abs() <= outcome.noise[1].max(0.2 * ON * diagonal);
        let tight: Vec<usize> = on.iter().filter(fits).copied().collect();
        let mut fitting = vec![0; points.len()];
        tight.iter().for_each(|&own| fitting[patches.patch[own] as usize] += 1);
        let against = |&own: &usize| {
            let patch = patches.patch[own] as usize;
            let runs_on = 10 * fitting[patch] > patches.sizes[patch].min(tight.len() as i32);
            match distances[own] {
                ..0.0 => 3.0,
                _ if runs_on => 1.0,
                distance if distance < BESIDE * diagonal => 0.3,
                _ => 0.0,
            }
        };
        let misfit = off.iter().map(against).sum::<f64>() / on.len() as f64;

        let is_plane = |some: &[usize]| {
            let normals = || some.iter().map(|&own| surfels.normals[own]);
            let main = principal_axes(normals())[2];
            50 * normals().filter(|normal| normal.dot(main).abs() < 0.8).count() < some.len()
        };
        let area: f64 = tight.iter().map(|&own| surfels.area(own)).sum();
        let is_wide = area >= MIN_CLOSE_AREA * mesh.outline().area;
        let is_tight = 5 * tight.len() >= 3 * on.len();
        Ok(match misfit {
            _ if is_wide && is_tight && !is_plane(&tight) && misfit < MAX_MISFIT[0] => Self::Close,
            _ if misfit < MAX_MISFIT[if is_plane(&on) { 1 } else { 2 }] => Self::Possible,
            _ => Self::None,
        })
    }
}
