//! Finds the slope of the ground at each point, with which the triangles bend.
//!
//! A plane through a point's neighbours is too gentle on relief of a few spacings. So the slopes are
//! refined towards those of cubic splines along the edges, as in Nielson's minimum norm network.

use spade::Triangulation;
use spade::handles::FixedVertexHandle;

use super::super::facets::Lie;
use super::{MIN_SCANNED, ROUGH, Tin, borders_ground};

/// Each round about halves what is left to gain.
const ROUNDS: usize = 3;
/// Points that miss their plane by this share of their spacing are at a step, where splines would ring.
const STEPPED: f64 = 0.6;
/// A refined slope is kept if its parabolas miss by this share of what the plane does. Others follow noise.
const BETTER: f64 = 0.7;
/// Short edges weigh most, but none as if it were under this share of the spacing, for their noise.
const SHORTEST: f64 = 0.5;

impl Tin {
    pub(super) fn lies(&self, is_kept: &[bool], is_regular: bool) -> Vec<Lie> {
        let on_ground = |point: usize| {
            let edges = self.delaunay.vertex(FixedVertexHandle::from_index(point)).out_edges();
            edges.filter(|edge| borders_ground(*edge, is_kept)).map(|edge| edge.to().index())
        };
        let is_scanned = self.len() >= MIN_SCANNED;
        let mut lies = self.for_each_point(|point| {
            let clutter = self.delaunay.vertex(FixedVertexHandle::from_index(point)).data().clutter;
            let mut lie = Lie { clutter, ..Lie::default() };
            if let Some(fit) = self.fit(point, on_ground(point)) {
                let is_curved = is_scanned && fit.deviation <= STEPPED * self.spacings[point];
                lie.gradient = is_curved.then_some(fit.gradient.map(|own| own as f32));
                lie.roughness = fit.deviation as f32;
                let is_step = is_scanned && is_regular && self.is_rough(point, &fit);
                lie.step_error = if is_step { lie.roughness } else { 0.0 };
            }
            lie
        });
        let of_planes = Vec::from_iter(lies.iter().map(|lie| lie.gradient));
        for round in 1..=ROUNDS {
            let gradients = self.for_each_point(|point| {
                let (gradient, misfit) = self.refined(point, on_ground(point), &lies)?;
                let roughness = f64::from(lies[point].roughness);
                let smooth = ROUGH * self.spacings[point];
                if round < ROUNDS || misfit <= BETTER * roughness {
                    Some(gradient)
                } else if roughness <= smooth {
                    of_planes[point]
                } else {
                    (misfit <= smooth).then_some(gradient)
                }
            });
            lies.iter_mut().zip(gradients).for_each(|(lie, gradient)| lie.gradient = gradient);
        }
        lies
    }

    /// A point's next gradient, and by how much parabolas with the present ones miss its neighbours.
    fn refined(
        &self,
        point: usize,
        others: impl Iterator<Item = usize>,
        lies: &[Lie],
    ) -> Option<([f32; 2], f64)> {
        let (own, origin) = (lies[point].gradient?, self.point(point));
        let [mut xx, mut xy, mut yy, mut xz, mut yz, mut misfit_sq, mut total] = [0.0; 7];
        let shortest = SHORTEST * self.spacings[point];
        for other in others {
            let place = self.point(other);
            let [x, y, z] = [0, 1, 2].map(|axis| place[axis] - origin[axis]);
            let rise = |gradient: [f32; 2]| f64::from(gradient[0]) * x + f64::from(gradient[1]) * y;
            let far = lies[other].gradient.map_or(z, rise);
            let (wanted, misfit) = (1.5 * z - 0.5 * far, z - rise(own).midpoint(far));
            let length_sq = x * x + y * y + shortest * shortest;
            let weight = (length_sq * length_sq.sqrt()).recip();
            let [along_x, along_y] = [weight * x, weight * y];
            [xx, xy, yy] = [xx + along_x * x, xy + along_x * y, yy + along_y * y];
            [xz, yz] = [xz + along_x * wanted, yz + along_y * wanted];
            [misfit_sq, total] = [misfit_sq + weight * misfit * misfit, total + weight];
        }
        let determinant = xx * yy - xy * xy;
        let gradient = [xz * yy - yz * xy, yz * xx - xz * xy].map(|own| (own / determinant) as f32);
        (determinant > 0.0).then(|| (gradient, (misfit_sq / total).sqrt()))
    }
}
