//! The normal equations of one step, and the motions in which they are solved.

use std::array::from_fn;

use nearfield_core::backend::icp::Products;
use nearfield_core::geometry::{Motion, Vec3};

use super::eigen::{dot, eigen, mix};

// Columns of the products.
const LEVER: usize = 6;
const RESIDUAL: usize = 9;
const ONE: usize = 11;

/// A small motion: three turns about the principal axes of the paired points, and three shifts.
/// Each unit moves those points by one unit of length, in the root of the mean square.
pub type Twist = [f64; 6];

pub struct Equations {
    /// The sum of the pairs' weights.
    pub weight: f64,
    /// The root of the weighted mean square of the residuals.
    pub residual: f64,
    /// Unit twists, each with the share of its square that goes along the normals: least first.
    pub modes: [(f64, Twist); 6],
    gradient: Twist,
    /// The mean lever.
    centroid: Vec3,
    /// The angles of the three unit turns, as vectors.
    spins: [Vec3; 3],
}

impl Equations {
    /// `None` if no pair has weight.
    pub fn new(products: &Products) -> Option<Self> {
        let weight = Some(products[ONE][ONE]).filter(|&weight| weight > 0.0)?;
        let mean = |i: usize, j: usize| products[i.min(j)][i.max(j)] / weight;
        let centroid: [f64; 3] = from_fn(|i| mean(LEVER + i, ONE));
        let spread: [[f64; 3]; 3] =
            from_fn(|i| from_fn(|j| mean(LEVER + i, LEVER + j) - centroid[i] * centroid[j]));
        let trace = spread[0][0] + spread[1][1] + spread[2][2];
        let centroid = Vec3::from(centroid);
        // Points on a line, or at one place, do not move as they turn.
        let least = 1e-12 * (trace.abs() + centroid.length_sq()) + f64::MIN_POSITIVE;
        let spins =
            eigen(spread).map(|(along, axis)| Vec3::from(axis) / (trace - along).max(least).sqrt());

        // The same unit twists as turns about the levers' origin, and shifts.
        let basis: [[f64; 6]; 6] = from_fn(|i| match spins.get(i) {
            Some(&spin) => bytemuck::cast([spin, centroid.cross(spin)]),
            None => bytemuck::cast([Vec3::ZERO, Vec3::AXES[i - 3]]),
        });
        let against = |column: usize| basis.map(|twist| dot(twist, from_fn(|i| mean(i, column))));
        let halves: [Twist; 6] = from_fn(against);
        let stiffness = basis.map(|twist| mix(twist.into_iter().zip(halves)));
        Some(Self {
            weight,
            residual: mean(RESIDUAL, RESIDUAL).sqrt(),
            modes: eigen(stiffness),
            gradient: against(RESIDUAL),
            centroid,
            spins,
        })
    }

    /// Levenberg's step for a cloud of this size. The damping keeps a poor fit from sliding far
    /// along a motion that is all but free, and fades as the fit improves.
    pub fn step(&self, size: f64) -> Twist {
        let damping = 0.1 * (self.residual / size) * (self.residual / size) + 1e-8;
        mix(self
            .modes
            .map(|(share, mode)| (-dot(mode, self.gradient) / (share.max(0.0) + damping), mode)))
    }

    /// How much a twist changes the residuals, in the root of the mean square.
    pub fn effect(&self, twist: Twist) -> f64 {
        let along = self.modes.map(|(_, mode)| dot(mode, twist));
        dot(self.modes.map(|mode| mode.0.max(0.0)), along.map(|part| part * part)).sqrt()
    }

    /// The angle of a twist as a vector, and the shift of the centroid.
    pub fn parts(&self, [a, b, c, x, y, z]: Twist) -> (Vec3, Vec3) {
        (self.spins[0] * a + self.spins[1] * b + self.spins[2] * c, Vec3::new(x, y, z))
    }

    /// How a twist moves the point at a lever.
    pub fn velocity(&self, twist: Twist, lever: Vec3) -> Vec3 {
        let (spin, shift) = self.parts(twist);
        spin.cross(lever - self.centroid) + shift
    }

    /// The pose for which these are the equations, after a twist that is made `times` over.
    pub fn moved(&self, pose: Motion, twist: Twist, times: usize) -> Motion {
        let (spin, shift) = self.parts(twist);
        let turn = Motion::turning(spin);
        let once = Motion { shift: self.centroid - turn.turn(self.centroid) + shift, ..turn };
        // The pose's own shift may be a map coordinate, so it is added last.
        let levers = Motion { shift: Vec3::ZERO, ..pose };
        let levers = (0..times).fold(levers, |levers, _| once.after(&levers));
        Motion { shift: pose.shift + levers.shift, ..levers }
    }
}
