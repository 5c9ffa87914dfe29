//! The normals of a cloud's index, which by default agree across each surface.

use nearfield_core::geometry::Plane;
use nearfield_core::runtime::parallel::*;

use super::Hint;
use super::distinct::keep_distinct;
use super::oriented::{OrientedScan, Sightings};
use super::resolution::Detail;
use super::scene::{Scale, SceneKind};
use super::surfels::PART;
use crate::base::memory::{self, within_memory};
use crate::base::{Error, Points, Vec3, progress};
use crate::device::Device;
use crate::device::arrays::{ArrayError, DeviceQueries, DeviceSlice, Facing};
use crate::index::{CloudIndex, NormalOptions, Orientation, Queries};

/// The side of a point that is on no surface.
const UP: [i8; 3] = [0, 0, 127];

impl CloudIndex {
    /// The unit normal of the least-squares plane through each query's neighbours, by PCA.
    ///
    /// It is NaN where they determine no plane: they are fewer than three, lie at one place or on
    /// one line, or have no one direction in which they spread least.
    ///
    /// ```
    /// use nearfield::{CloudIndex, NormalOptions, Orientation, Queries};
    ///
    /// let wall = CloudIndex::new(&[[2.0, 0.0, 0.0], [2.0, 1.0, 0.0], [2.0, 0.0, 1.0]])?;
    /// let options = NormalOptions::default().orientation(Orientation::Viewpoint([0.0; 3]));
    /// assert_eq!(wall.normals(Queries::OWN, options)?, [[-1.0, 0.0, 0.0]; 3]);
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn normals<'a>(
        &self,
        queries: impl Into<Queries<'a>>,
        options: NormalOptions,
    ) -> Result<Vec<[f64; 3]>, Error> {
        let NormalOptions { k, radius, orientation } = options.check()?;
        let sides = if orientation == Orientation::Surface { self.sides()? } else { &[] };
        self.map_neighborhoods(queries.into(), k, radius, |near| {
            Plane::fit(near.points).map_or([f64::NAN; 3], |plane| {
                let own = sides.get(near.index[0] as usize).map_or(orientation, along);
                own.turn(plane.normal, plane.tilt, near.query)
            })
        })
    }

    #[doc(hidden)]
    pub fn normals_on_gpu(
        &self,
        queries: DeviceQueries,
        options: NormalOptions,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        let NormalOptions { k, radius, orientation } = options.check()?;
        let cloud = self.on_gpu(queries.stream().gpu)?;
        let facing = match orientation {
            Orientation::Surface => {
                if self.sides.get().is_none() {
                    cloud.check_may_wait(queries.stream())?;
                }
                Facing::Sides(self.sides()?)
            }
            Orientation::Axis(axis) => Facing::Axis(Vec3::from(axis) / Vec3::from(axis).max_abs()),
            Orientation::Viewpoint(point) => Facing::Viewpoint(point.into()),
        };
        let radius = radius.unwrap_or(f64::INFINITY);
        Ok(cloud.normals(queries, self.clamped_k(k), radius, facing, out)?)
    }

    /// For each point, about the normal of its surface. They are found outside the `OnceLock`, as a
    /// child that is forked meanwhile would wait on that for ever.
    fn sides(&self) -> Result<&[[i8; 3]], Error> {
        if let Some(sides) = self.sides.get() {
            return Ok(sides);
        }
        let sides = within_memory(|| progress::uncounted(|| self.find_sides()))?;
        Ok(self.sides.get_or_init(|| sides))
    }

    fn find_sides(&self) -> Result<Vec<[i8; 3]>, Error> {
        let tile = self.tile_with_rim()?;
        let (points, whole) = match &tile {
            Some((points, whole)) => (&points[..], whole),
            None => (self.points()?, self),
        };
        let found = SurfaceSides::new(whole, Scale::Unknown)?;
        let mut sides = memory::rows(self.len(), 1)?;
        for part in points.chunks(4 * PART) {
            progress::report()?;
            sides.extend(found.at(Vec3::as_rows(part).into())?);
        }
        Ok(sides)
    }
}

/// The sides of a cloud's surfaces, as [`Orientation::Surface`] has them.
pub struct SurfaceSides(Option<OrientedScan>);

impl SurfaceSides {
    pub fn new(cloud: &CloudIndex, scale: Scale) -> Result<Self, Error> {
        let options = cloud.options().device(Device::Cpu);
        let mut points = memory::rows(cloud.finite(), 1)?;
        points.extend(cloud.points()?.iter().filter(|point| point.is_finite()));
        keep_distinct(&mut points, options.pool())?;
        let sightings = Sightings { scale, ..Sightings::default() };
        Ok(Self(OrientedScan::new(&points, sightings, Detail::Sides, options)?))
    }

    /// For each point, about the normal of the surface there.
    fn at(&self, points: Points<'_>) -> Result<Vec<[i8; 3]>, Error> {
        let Some(oriented) = &self.0 else { return Ok(vec![UP; points.len()]) };
        let surfels = &oriented.scan.surfels;
        // On the ground, a normal that is far from its surfel's, as among leaves, rather points up.
        let lean =
            Vec3::AXES[2] * if oriented.scene == Some(SceneKind::Ground) { 0.5 } else { 0.0 };
        let side = |(&nearest, &distance): (&i64, &f64)| {
            let is_near =
                |&own: &usize| !oriented.is_scrap[own] && distance <= 2.0 * surfels.radii[own];
            let own = usize::try_from(nearest).ok().filter(is_near);
            own.map_or(UP, |own| Hint::towards(surfels.normals[own] + lean).0)
        };
        let found = surfels.index.nearest(points, 1, None)?;
        let rows = found.index.par_iter().zip(&found.distance);
        Ok(surfels.index.options().pool().run(|| rows.map(side).collect())?)
    }

    /// Turns the normals that were fitted at some points.
    pub fn turn(&self, normals: &mut [[f64; 3]], points: Points<'_>) -> Result<(), Error> {
        let pairs = normals.iter_mut().zip(self.at(points)?);
        for (normal, side) in pairs.filter(|pair| !pair.0[0].is_nan()) {
            *normal = along(&side).turn((*normal).into(), 0.0, Vec3::ZERO);
        }
        Ok(())
    }
}

fn along(side: &[i8; 3]) -> Orientation {
    Orientation::Axis(side.map(f64::from))
}
