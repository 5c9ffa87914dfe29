//! Farthest point sampling.
//!
//! A point's *gap* is its least squared distance to the samples so far, in a periodic cell to their
//! nearest images. The next sample is the finite point with the largest gap of those that are not
//! samples yet, and of several the one with the lowest index.

use bytemuck::{Pod, Zeroable};

use super::arrays::{DeviceSlice, DeviceStream};
use super::{DeviceError, DeviceResult};
use crate::cloud::cell::Cell;
use crate::geometry::{LARGEST_COORDINATE, Vec3};

/// Samples a cloud. The first sample is the first finite point from `start` on, or if there is none
/// the first of all. Once no finite point is left, the indices are `NO_POINT`.
pub trait FarthestBackend: Send + Sync {
    /// Fills `samples` with indices.
    fn farthest(&self, cell: &Cell, start: usize, samples: &mut [i64]) -> DeviceResult<()>;

    /// The same into an array of `count` indices on the back end's GPU.
    fn farthest_into(
        &self,
        _stream: DeviceStream,
        _cell: &Cell,
        _count: usize,
        _start: usize,
        _samples: DeviceSlice<i64>,
    ) -> DeviceResult<()> {
        Err(DeviceError::unsupported("only cuda fills the arrays of a GPU"))
    }
}

/// Coordinates in which any cell is a rectangular box, so that one look at a BVH's box bounds the
/// distance to all its images. They only cull. sampling.cu has the twin.
///
/// If two points are `a` apart along an axis, the shorter way round, their nearest images are at
/// least `sqrt(factor * sum(max(a - margin, 0)^2))` apart.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Chart {
    /// Unit vectors: across the faces of the reduced cell, and then square to all lattice vectors.
    pub axes: [Vec3; 3],
    /// The cell's width along each; infinite on an open axis.
    pub periods: [f64; 3],
    /// Below the inverse of the largest eigenvalue of the axes' Gram matrix.
    pub factor: f64,
    /// What rounding can take from the distances between any points that the cell serves.
    pub margin: f64,
}

impl Chart {
    /// `None` unless some axis is periodic.
    pub fn of(cell: &Cell) -> Option<Self> {
        let mut axes = cell.duals.map(Vec3::unit_or_zero);
        let first = axes.iter().position(|&axis| axis != Vec3::ZERO)?;
        let (second, third) = ((first + 1) % 3, (first + 2) % 3);
        for (open, other) in [(second, third), (third, second)] {
            if axes[open] == Vec3::ZERO {
                axes[open] = match axes[other] == Vec3::ZERO {
                    true => axes[first].perpendicular(),
                    false => axes[first].cross(axes[other]).unit_or_zero(),
                };
            }
        }
        // By Gershgorin's theorem, no eigenvalue exceeds the largest of these.
        let row_sums = axes.map(|own| axes.iter().map(|other| own.dot(*other).abs()).sum::<f64>());
        Some(Self {
            axes,
            periods: cell.dual_lengths.map(f64::recip),
            factor: (1.0 - 1e-6) / Vec3::from(row_sums).max_abs(),
            margin: 4.0 * cell.margin(2.0 * cell.limit, 0.0),
        })
    }

    /// Where a point is, within half a period of the origin. It is finite if the point is.
    #[inline(always)]
    pub fn place(&self, point: Vec3) -> Vec3 {
        let along = |axis: usize| {
            let (at, period) = (self.axes[axis].dot(point), self.periods[axis]);
            let wrapped = if period.is_finite() { at - period * (at / period).round() } else { at };
            wrapped.clamp(-LARGEST_COORDINATE, LARGEST_COORDINATE)
        };
        if point.is_finite() { Vec3::new(along(0), along(1), along(2)) } else { point }
    }
}
