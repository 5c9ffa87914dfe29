//! The distance fields of a mesh and of a cloud, and the winding number of a mesh as a field.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::grid::BRICK;
use super::{Descriptor, Field, Interval, Region, at_centres, bound_by_batch, where_finite};
use crate::backend::{DeviceError, Search};
use crate::cpu::{Ball, CpuCloud, SimdLevel, count_crossings, nearest_faces, nearest_together};
use crate::geometry::{Bounds, Vec3};
use crate::mesh::{SOLIDS, SignMethod, Signer, Surface};

/// Far more than the relative error of a distance, or the error of a winding number.
pub(super) const ROUNDING: f64 = 1e-10;

/// A winding number that may change by more within a region gets no bounds there.
const MAX_CHANGE: f64 = 0.5;

/// The fewest points of a packet, and the largest share of the mesh's diagonal that they span.
const MIN_PACKET_POINTS: usize = 32;
const MAX_PACKET_SPAN: f64 = 0.125;

/// The distance to a mesh.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct DistanceField {
    pub surface: Arc<Surface>,
    pub sign: SignMethod,
    pub simd: SimdLevel,
}

impl DistanceField {
    /// What a back end is asked for.
    pub fn search(&self) -> Search {
        Search { sign: self.sign, max_distance: f64::INFINITY, faces: false }
    }

    /// The most that the magnitude differs within a region from `distance`, that at its middle.
    pub(super) fn reach(&self, region: Region, distance: f64) -> f64 {
        region.radius() + ROUNDING * (distance.abs() + region.radius() + self.surface.diagonal)
    }

    /// The signed values within a region, given their `magnitudes` and the `distance` at its
    /// middle. The sign of an open mesh can change far from any face.
    pub(super) fn signed(&self, region: Region, distance: f64, magnitudes: Interval) -> Interval {
        let surface = &*self.surface;
        let centre = Vec3::from(region.center());
        let reach = self.reach(region, distance);
        let ball = Ball { surface, centre, radius: reach, distance };
        let keeps_sign = match surface.signer(self.sign) {
            Signer::Unsigned => true,
            _ if distance.abs() <= reach || distance.is_nan() => false,
            signer => dispatch!(self.simd.level, simd => ball.keeps_sign(simd, signer)),
        };
        match (keeps_sign, distance < 0.0) {
            (false, _) => Interval::new(-magnitudes.high, magnitudes.high),
            (true, true) => -magnitudes,
            (true, false) => magnitudes,
        }
    }

    /// The sign that all points within a box have, as 1 or -1, if its bounds show one.
    fn sign_within(&self, bounds: Bounds) -> Option<f64> {
        let centre = [bounds.centre()];
        let mut distance = f64::NAN;
        let found = &mut |_, value, _| distance = value;
        nearest_faces(self.simd.level, &self.surface, &centre, self.search(), found);
        let sign = self.signed(bounds.into(), distance, Interval::new(1.0, 1.0));
        (sign.low == sign.high).then_some(sign.low)
    }

    /// Points that lie close together share a packet traversal, and a costly sign.
    fn evaluate_block(&self, points: &[Vec3], values: &mut [f64]) {
        let surface = &*self.surface;
        let bounds = Bounds::around(points.iter().copied());
        let size = bounds.size().length();
        // Duplicates of one point are quicker as single queries.
        let shares = points.len() >= MIN_PACKET_POINTS
            && 0.0 < size
            && size < MAX_PACKET_SPAN * surface.diagonal;
        let is_costly = match surface.signer(self.sign) {
            Signer::Unsigned | Signer::Normal(_) => false,
            Signer::Winding(_) => true,
            Signer::Sides(.., winding) => winding.boundary_edges(SOLIDS) > 0,
        };
        let (search, factor) = match (shares && is_costly).then(|| self.sign_within(bounds)) {
            Some(Some(sign)) => (Search { sign: SignMethod::Unsigned, ..self.search() }, sign),
            _ => (self.search(), 1.0),
        };
        let find = if shares { nearest_together } else { nearest_faces };
        let found = &mut |at: usize, distance: f64, _| values[at] = distance * factor;
        find(self.simd.level, surface, points, search, found);
    }
}

impl Field for DistanceField {
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        where_finite(points, values, |points, values| {
            let blocks = points.chunks(BRICK).zip(values.chunks_mut(BRICK));
            blocks.for_each(|(points, values)| self.evaluate_block(points, values));
        });
    }

    fn bound(&self, region: Region) -> Option<RangeInclusive<f64>> {
        bound_by_batch(self, region)
    }

    fn extent(&self) -> Option<Region> {
        Some(self.surface.bounds.into())
    }

    fn bounds(&self, regions: &[Region], ranges: &mut [Interval]) -> Result<(), DeviceError> {
        let is_continuous = match self.surface.signer(self.sign) {
            Signer::Unsigned | Signer::Normal(_) => false,
            Signer::Winding(winding) => winding.boundary_edges(SOLIDS) == 0,
            Signer::Sides(.., winding) => {
                winding.boundary_edges(SOLIDS) == 0 && self.surface.pieces().sheets == 0
            }
        };
        for ((&region, range), distance) in
            regions.iter().zip(ranges).zip(at_centres(self, regions))
        {
            let around = Interval::around([distance]).padded(self.reach(region, distance));
            *range =
                if is_continuous { around } else { self.signed(region, distance, around.abs()) };
        }
        Ok(())
    }

    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::Distance(self)
    }
}

/// The generalized winding number of a mesh.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct WindingField {
    pub surface: Arc<Surface>,
    pub simd: SimdLevel,
}

impl WindingField {
    fn at(&self, point: Vec3) -> f64 {
        let surface = &*self.surface;
        let exact = self.surface.exact_winding();
        dispatch!(self.simd.level, simd => {
            let crossings = count_crossings(simd, surface, &exact.weights, SOLIDS, point);
            exact.loops.winding_number(simd, point, crossings)
        })
    }
}

impl Field for WindingField {
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        where_finite(points, values, |points, values| {
            values.iter_mut().zip(points).for_each(|(value, &point)| *value = self.at(point));
        });
    }

    fn bound(&self, region: Region) -> Option<RangeInclusive<f64>> {
        bound_by_batch(self, region)
    }

    fn extent(&self) -> Option<Region> {
        Some(self.surface.bounds.into())
    }

    fn level(&self) -> f64 {
        0.5
    }

    fn rises_inwards(&self) -> bool {
        true
    }

    fn bounds(&self, regions: &[Region], ranges: &mut [Interval]) -> Result<(), DeviceError> {
        let surface = self.surface.clone();
        let sign = SignMethod::Unsigned;
        let gap = DistanceField { surface, sign, simd: self.simd };
        let winding = self.surface.winding();
        for ((&region, range), distance) in
            regions.iter().zip(ranges).zip(at_centres(&gap, regions))
        {
            let reach = gap.reach(region, distance);
            *range = Interval::UNKNOWN;
            // The number jumps at every face.
            if distance > reach {
                let ball = (region.center().into(), reach);
                let change = dispatch!(self.simd.level, simd => winding.variation(simd, SOLIDS, ball, MAX_CHANGE));
                if change < MAX_CHANGE {
                    let change = if change > 0.0 { change + ROUNDING } else { 0.0 };
                    *range = Interval::around([self.at(ball.0)]).padded(change);
                }
            }
        }
        Ok(())
    }

    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::Winding(self)
    }
}

/// The distance to a cloud.
#[derive(Clone)]
pub struct CloudField {
    /// The points.
    pub cloud: Arc<CpuCloud>,
    extent: Region,
}

impl CloudField {
    /// `None` if the cloud has no finite point.
    pub fn new(cloud: Arc<CpuCloud>) -> Option<Self> {
        Some(Self { extent: cloud.bounds()?.into(), cloud })
    }
}

impl Field for CloudField {
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        where_finite(points, values, |points, values| {
            self.cloud.nearest_distances(points, 1, values)
        });
    }

    fn bound(&self, region: Region) -> Option<RangeInclusive<f64>> {
        bound_by_batch(self, region)
    }

    fn extent(&self) -> Option<Region> {
        Some(self.extent)
    }

    fn bounds(&self, regions: &[Region], ranges: &mut [Interval]) -> Result<(), DeviceError> {
        for ((region, range), distance) in regions.iter().zip(ranges).zip(at_centres(self, regions))
        {
            let reach = region.radius() + ROUNDING * (distance + region.radius());
            *range = Interval::around([distance]).padded(reach).abs();
        }
        Ok(())
    }

    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::Cloud(self)
    }
}
