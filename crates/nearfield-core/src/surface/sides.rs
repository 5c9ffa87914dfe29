//! Finds where, on a closed mesh, the side of the closest feature gives the winding number's sign.
//!
//! No surface lies between a point and its closest point, so both have the same winding number on
//! the point's side. Along a patch of clean faces that number is constant, and is measured once.
//! All other features are flagged as doubtful, and cost a ray for each query. A flag too many costs
//! only time, so the thresholds here are generous.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::pseudonormals::WEAK;
use super::{Face, SignMethod, Surface, contacts, flag};
use crate::backend::Search;
use crate::cpu::{nearest_faces, winding_number};
use crate::geometry::{FACE, FIRST_EDGE, Triangle};
use crate::stop::Stoppable;
use crate::topology::{Components, NONE, Topology};

/// A face whose width is a smaller share of its length may owe its normal to rounding.
const SLIVER: f64 = 1e-6;
/// A face as thin as this may cut a neighbour that it meets at under 60 degrees: rounding and
/// tessellators fold surfaces in just that way.
const THIN: f64 = 1e-3;
/// The places on a patch that must agree on its winding number.
const PROBES: usize = 3;

/// Sets the flags that [`SignMethod::Shortcut`] reads, given the vertices already in doubt.
pub fn mark(
    surface: &mut Surface,
    topology: &Topology,
    shells: &Components,
    doubtful: Vec<bool>,
    level: Level,
) {
    let doubtful: Vec<AtomicBool> = doubtful.into_iter().map(AtomicBool::new).collect();
    let doubt = |vertex: u32| doubtful[vertex as usize].store(true, Relaxed);
    let is_doubtful = |vertex: u32| doubtful[vertex as usize].load(Relaxed);
    let is_sound = |(id, face): (usize, &Face)| {
        let (thinness, mut is_joined) = (width(&face.triangle).1, true);
        for half_edge in 3 * id..3 * id + 3 {
            let Some(other) = surface.faces.get(topology.across[half_edge] as usize / 3) else {
                is_joined = false;
                continue;
            };
            let (own, other) = (face.normal(), other.normal());
            if (own + other).length_sq() <= (2.0 * WEAK).powi(2)
                || (thinness < THIN && own.dot(other) < -0.5)
            {
                <[u32; 2]>::from(topology.corners.ends(half_edge as u32))
                    .into_iter()
                    .for_each(doubt);
            }
        }
        topology.proper[id] && thinness > SLIVER && is_joined
    };
    let mut clean: Vec<bool> =
        surface.faces.par_iter().enumerate().stoppable().map(is_sound).collect();
    let with_corners = clean.par_iter_mut().zip(&topology.corners.0).stoppable();
    with_corners.for_each(|(clean, corners)| *clean &= !corners.iter().copied().any(is_doubtful));
    topology.repeats().for_each(|repeat| clean[repeat.original as usize] = false);

    // The winding number in front of each clean face. It is one more behind.
    let fronts: Vec<Option<i32>> = if shells.count == 1 {
        let front = -i32::from(surface.description.inside_out);
        clean.par_iter().stoppable().map(|&clean| clean.then_some(front)).collect()
    } else {
        surface.tree();
        contacts::exclude(surface, &shells.label, &mut clean, level);
        measure_patches(surface, &Components::new(&topology.across, &clean), level)
    };

    let unknown =
        fronts.par_iter().zip(&topology.corners.0).stoppable().filter(|(front, _)| front.is_none());
    unknown.for_each(|(_, corners)| corners.iter().copied().for_each(doubt));
    surface.faces.par_iter_mut().enumerate().stoppable().for_each(|(id, face)| {
        let Some(front) = fronts[id] else {
            face.flags |= flag::DOUBTFUL * ((2 << FACE) - 1);
            return;
        };
        face.flags |= flag::FRONT_INSIDE * u32::from(front != 0);
        face.flags |= flag::BACK_INSIDE * u32::from(front + 1 != 0);
        for (i, vertex) in topology.corners.0[id].into_iter().enumerate() {
            let neighbour = topology.across[3 * id + i] as usize / 3;
            face.flags |= (flag::DOUBTFUL * u32::from(is_doubtful(vertex))) << i;
            face.flags |= (flag::DOUBTFUL * u32::from(fronts[neighbour].is_none()))
                << (FIRST_EDGE as usize + i);
        }
    });
}

/// The height over the longest edge, and its share of that edge.
fn width(triangle: &Triangle) -> (f64, f64) {
    let [a, b, _] = Triangle::longest_edge_first(&triangle.corners);
    let length = (b - a).length();
    let height = 2.0 * triangle.area() / length;
    (height, height / length)
}

/// For each face, the winding number in front of its patch, if the patch's probes agree on one.
fn measure_patches(surface: &Surface, patches: &Components, level: Level) -> Vec<Option<i32>> {
    let (mut members, mut numbers) =
        (Vec::with_capacity(patches.count), vec![NONE; patches.label.len()]);
    for (&first, face) in patches.label.iter().zip(0u32..).filter(|&(&first, _)| first != NONE) {
        if first == face {
            numbers[face as usize] = members.len() as u32;
            members.push(Vec::new());
        }
        numbers[face as usize] = numbers[first as usize];
        members[numbers[face as usize] as usize].push(face);
    }
    let fronts: Vec<Option<i32>> = (members.par_iter().stoppable())
        .map(|faces| {
            let spread = faces.iter().step_by(faces.len().div_ceil(PROBES));
            let mut readings = spread.filter_map(|&face| probe(surface, face, level));
            readings.next().filter(|&first| readings.all(|reading| reading == first))
        })
        .collect();
    numbers.iter().map(|&patch| *fronts.get(patch as usize)?).collect()
}

/// The winding number just in front of a face, unless something else is in the way.
fn probe(surface: &Surface, id: u32, level: Level) -> Option<i32> {
    let face: &Face = &surface.faces[id as usize];
    let ([a, b, c], normal) = (face.triangle.corners, face.normal());
    let point = a + ((b - a) + (c - a)) / 3.0 + normal * (1e-3 * width(&face.triangle).0);
    let search = Search { sign: SignMethod::Unsigned, max_distance: f64::INFINITY, faces: true };
    let (foot, mut is_nearest) = (face.triangle.foot(point), false);
    nearest_faces(level, surface, &[point], search, &mut |_, _, nearest| {
        is_nearest = nearest == id
    });
    (is_nearest && foot.feature == FACE && (point - a).dot(normal) > 0.5 * foot.distance)
        .then(|| dispatch!(level, simd => winding_number(simd, surface, point)) as i32)
}
