//! Ray casts: the first hit of each ray, or all of them.

use std::ops::Range;

use nearfield_core::backend::Found;
use nearfield_core::backend::rays::{HitRows, Rays};
use nearfield_core::runtime::memory::large_vec;

use super::{MeshIndex, RAYS_PER_DISTANCE, RayHits, admitted};
use crate::base::options::options;
use crate::base::{Error, Points, check_not_negative};

options! {
    /// The settings of a ray cast.
    #[derive(Copy, PartialEq)]
    pub struct RayOptions {
        /// A hit that is nearer to the origin does not count, so that a ray can leave a surface.
        /// One at just this distance counts. It is in the mesh's units.
        min_distance: f64 = 0.0,
    }
}

impl RayOptions {
    pub(super) fn checked_min_distance(self) -> Result<f64, Error> {
        check_not_negative("min_distance", Some(self.min_distance)).map(|()| self.min_distance)
    }

    fn rays<'a>(self, origins: Points<'a>, directions: Points<'a>) -> Result<Rays<'a>, Error> {
        let count = ray_count(origins.len(), directions.len())?;
        let [origins, directions] =
            [origins, directions].map(|all| if all.len() == 1 { all.repeat(count) } else { all });
        Ok(Rays { origins, directions, min_distance: self.checked_min_distance()? })
    }
}

/// All the hits of rays, in CSR form. Those of a ray are sorted by distance, and then by face.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AllHits {
    /// Ray `i` has the entries `offsets[i]..offsets[i + 1]` of the other fields.
    pub offsets: Vec<u64>,
    /// The distance from the origin, in the mesh's units whatever the direction's length.
    pub distance: Vec<f64>,
    /// The point that is hit.
    pub point: Vec<[f64; 3]>,
    /// The face that is hit, numbered as in the input.
    pub face: Vec<i64>,
    /// The point's weights on that face's corners, in their order.
    pub barycentric: Vec<[f64; 3]>,
    /// That face's unit normal.
    pub normal: Vec<[f64; 3]>,
}

impl AllHits {
    /// The entries of a ray. It panics if there is no such ray.
    pub fn row(&self, ray: usize) -> Range<usize> {
        self.offsets[ray] as usize..self.offsets[ray + 1] as usize
    }
}

impl MeshIndex {
    /// The first hit of each ray, on either side of a face. No ray slips between two faces.
    ///
    /// Directions may have any length. A single origin or direction serves all the rays.
    pub fn raycast<'a>(
        &self,
        origins: impl Into<Points<'a>>,
        directions: impl Into<Points<'a>>,
    ) -> Result<RayHits, Error> {
        self.raycast_with(origins, directions, RayOptions::default())
    }

    /// As [`MeshIndex::raycast`], with a least distance.
    pub fn raycast_with<'a>(
        &self,
        origins: impl Into<Points<'a>>,
        directions: impl Into<Points<'a>>,
        options: RayOptions,
    ) -> Result<RayHits, Error> {
        let rays = options.rays(origins.into(), directions.into())?;
        let queries = admitted(rays.origins, 92)?.len() / RAYS_PER_DISTANCE;
        let found = self.placed.rays(queries, |backend| backend.first_hits(rays))?;
        let surface = self.try_surface()?;
        Ok(self.options().pool().run(|| RayHits::new(surface, rays, |row| row, found))?)
    }

    /// Every hit of each ray. The first is that of [`MeshIndex::raycast_with`].
    ///
    /// A crossing at an edge or a vertex counts once, and so does a repeated face. So a ray from
    /// outside a closed mesh has an even number of hits, and one from inside an odd number.
    ///
    /// ```
    /// use nearfield::{MeshIndex, RayOptions};
    ///
    /// let vertices = [[0.0; 3], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]];
    /// let solid = MeshIndex::new(&vertices, &[[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])?;
    /// let hits = solid.raycast_all(&[[1.0, 1.0, -1.0]], &[[0.0, 0.0, 1.0]], RayOptions::default())?;
    /// assert_eq!(hits.distance[hits.row(0)], [1.0, 3.0]);
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn raycast_all<'a>(
        &self,
        origins: impl Into<Points<'a>>,
        directions: impl Into<Points<'a>>,
        options: RayOptions,
    ) -> Result<AllHits, Error> {
        let rays = options.rays(origins.into(), directions.into())?;
        let len = admitted(rays.origins, 24)?.len();
        let HitRows { offsets, found } = self.placed.rays(len, |backend| backend.all_hits(rays))?;
        let surface = self.try_surface()?;
        let RayHits { distance, point, face, barycentric, normal } =
            self.options().pool().run(|| {
                let mut ray_of = large_vec(found.face.len());
                (0..len).for_each(|ray| ray_of.resize(offsets[ray + 1] as usize, ray));
                RayHits::new(surface, rays, |entry| ray_of[entry], found)
            })?;
        Ok(AllHits { offsets, distance, point, face, barycentric, normal })
    }

    pub(crate) fn first_hits(
        &self,
        origins: Points<'_>,
        directions: Points<'_>,
    ) -> Result<Found, Error> {
        let queries = origins.len() / RAYS_PER_DISTANCE;
        Ok(self.placed.rays(queries, |backend| backend.raycast(origins, directions))?)
    }
}

pub(super) fn ray_count(origins: usize, directions: usize) -> Result<usize, Error> {
    match (origins, directions) {
        (1, count) | (count, 1) => Ok(count),
        _ if origins == directions => Ok(origins),
        _ => Err(Error::Argument(format!(
            "origins and directions must be as many, or one of them single, not {origins} and {directions}"
        ))),
    }
}
