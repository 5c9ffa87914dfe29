//! What rays gather from the faces that they meet, in float64.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::Relaxed};

use nearfield_core::backend::NO_FACE;
use nearfield_core::geometry::points::Points;
use nearfield_core::geometry::{Ray, Triangle, crossing};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::mesh::winding::{SOLIDS, Weight};

use super::frame::Aim;
use super::part::Part;
use super::pass::Errand;
use crate::trace::Keep;

/// The first hit of each ray so far.
pub struct FirstHits<'a> {
    pub surface: &'a Surface,
    pub origins: Points<'a>,
    pub directions: Points<'a>,
    pub distances: Vec<AtomicU64>,
    pub faces: Vec<AtomicU32>,
}

impl FirstHits<'_> {
    fn ray(&self, row: usize) -> Option<Ray> {
        Ray::new(self.origins.at(row), self.directions.at(row))
    }
}

impl Errand for FirstHits<'_> {
    /// Enough for the faces around a vertex.
    const KEEP: Keep = Keep::Best(8);

    fn aim(&self, row: usize, part: &Part) -> Aim {
        self.ray(row).map_or(Aim::Miss, |ray| part.frame.aim(&ray))
    }

    fn meet(&self, row: usize, faces: &[u32]) -> f64 {
        let ray = self.ray(row);
        let hit = |&face: &u32| {
            let (distance, _) = ray?.hit(&self.surface.triangles[face as usize].corners)?;
            Some((distance.to_bits(), face))
        };
        // Distances order like their bits, and the NaN of no hit comes last.
        let known = (self.distances[row].load(Relaxed), self.faces[row].load(Relaxed));
        let (bits, face) = faces.iter().filter_map(hit).fold(known, Ord::min);
        self.distances[row].store(bits, Relaxed);
        self.faces[row].store(face, Relaxed);
        if face == NO_FACE { f64::INFINITY } else { f64::from_bits(bits) }
    }
}

/// The signed crossings of the ray from each point along +z.
pub struct Crossings<'a> {
    pub triangles: &'a [Triangle],
    pub weights: &'a [Weight],
    pub points: Points<'a>,
    pub sums: Vec<AtomicI32>,
}

impl Errand for Crossings<'_> {
    const KEEP: Keep = Keep::All(12);

    fn aim(&self, row: usize, part: &Part) -> Aim {
        let point = self.points.at(row);
        if point.is_finite() { part.frame.aim_upwards(point) } else { Aim::Miss }
    }

    fn meet(&self, row: usize, faces: &[u32]) -> f64 {
        let point = self.points.at(row);
        let count = |face: usize| {
            self.weights[face].count_in(SOLIDS) * crossing(&self.triangles[face].corners, point)
        };
        let sum = faces.iter().map(|&face| count(face as usize)).sum();
        self.sums[row].fetch_add(sum, Relaxed);
        f64::INFINITY
    }
}
