//! The reference as ICP pairs with it.
//!
//! A cloud needs tangent planes. Where a scanner's lines lie far apart, each point's neighbours
//! are all on its own line, and planes through them would hold another scan where its lines fall on
//! these. Such a cloud is thinned until neighbourhoods span several lines.

use nearfield_core::mesh::surface::Need;
use nearfield_core::runtime::parallel::*;

use crate::base::{Error, Vec3};
use crate::device::capabilities::Pairing;
use crate::index::{CloudIndex, NormalOptions, Orientation, Queries, Reference};
use crate::scan::surfels::{NEIGHBORS, Spread, probe};
use crate::scan::voxels::{cell_for, centroids, occupied, scattered};

/// A cloud is thinned if more than this share of its neighbourhoods are lines.
const MAX_LINE_SHARE: f64 = 0.02;
/// It then keeps about one point in so many, and is not thinned below the second number.
const THINNING: [usize; 2] = [16, 2048];
/// The neighbours that give the plane of a thinned cloud, and the tangent of an outline.
const PLANE_POINTS: usize = 12;
const TANGENT_POINTS: usize = 7;
const OUTLINE_POINTS: usize = 2048;

pub struct Target<'a> {
    reference: Reference<'a>,
    /// What stands in for a cloud whose own neighbourhoods are no surfaces.
    thinned: Option<CloudIndex>,
    /// Of a cloud's points; zero or NaN for one that gives no pair.
    normals: Vec<Vec3>,
    /// The voxel to which a cloud of lines was thinned.
    pub cell: Option<f64>,
    /// The plane of a reference that is a flat curve.
    pub outline: Option<Spread>,
}

impl<'a> Target<'a> {
    pub fn new(reference: Reference<'a>) -> Result<Self, Error> {
        let mut target =
            Self { reference, thinned: None, normals: Vec::new(), cell: None, outline: None };
        let Reference::Cloud(cloud) = reference else { return Ok(target) };
        let points = cloud.points()?;
        let is_line = |near: &&Vec<Vec3>| {
            let is_apart = near.last() != near.first();
            near.len() == NEIGHBORS && is_apart && Spread::of(near).is_none_or(|it| !it.is_wide())
        };
        let probes = probe(cloud, points)?;
        let line_share = probes.iter().filter(is_line).count() as f64 / probes.len() as f64;
        target.outline = flat_curve(points);
        if let Some(plane) = target.outline {
            target.follow_outline(points, plane)?;
        } else if line_share > MAX_LINE_SHARE && cloud.finite() > THINNING[1] {
            target.span_lines(points)?;
        } else {
            let normals = cloud
                .normals(Queries::OWN, NormalOptions::default().orientation(Orientation::UP))?;
            target.normals = normals.into_iter().map(Vec3::from).collect();
        }
        match target.normals.iter().any(|normal| normal.length_sq() > 0.0) {
            true => Ok(target),
            false => Err(Error::Unfit("the reference's points form no surface".into())),
        }
    }

    /// Thins the points, and gives each one that is left a normal from its `k` nearest.
    fn fit_thinned(
        &mut self,
        points: &[Vec3],
        (cell, k): (f64, usize),
        normal: impl Fn(usize, &[Vec3]) -> Vec3 + Sync,
    ) -> Result<(), Error> {
        let points = self.reference.options().pool().run(|| centroids(points, cell))?;
        let options = self.reference.options();
        let index = CloudIndex::with_options(Vec3::as_rows(&points), options)?;
        let found = index.nearest(Queries::OWN, k, None)?;
        let of_row = |near: &mut Vec<Vec3>, row: usize| {
            near.clear();
            near.extend(found.index[found.row(row)].iter().map(|&at| points[at as usize]));
            normal(row, near)
        };
        let rows = (0..points.len()).into_par_iter().with_min_len(256);
        self.normals = options.pool().run(|| rows.map_init(Vec::new, of_row).collect())?;
        self.thinned = Some(index);
        Ok(())
    }

    fn span_lines(&mut self, points: &[Vec3]) -> Result<(), Error> {
        let mut cell = cell_for(points, (points.len() / THINNING[0]).max(THINNING[1]));
        let normal = |_, near: &[Vec3]| {
            let is_flat =
                |spread: &Spread| spread.is_wide() && spread.thickness < 0.5 * spread.width;
            Spread::of(near).filter(is_flat).map_or(Vec3::ZERO, |spread| spread.normal)
        };
        loop {
            self.fit_thinned(points, (cell, PLANE_POINTS), normal)?;
            let planes = self.normals.iter().filter(|&&normal| normal != Vec3::ZERO).count();
            if 4 * planes >= self.normals.len() || self.normals.len() < THINNING[1] / 8 {
                self.cell = Some(cell);
                return Ok(());
            }
            cell *= 2.0;
        }
    }

    /// A curve holds a point in two directions, which its points take in turn. Both are oblique to
    /// the plane, or else half of the residuals could be exactly zero.
    fn follow_outline(&mut self, points: &[Vec3], plane: Spread) -> Result<(), Error> {
        let mut cell = cell_for(points, 256) * 256.0 / points.len().min(OUTLINE_POINTS) as f64;
        let normal = |row: usize, near: &[Vec3]| {
            let spread = Spread::across(near, plane.normal);
            let across = plane.normal.cross(spread.major) * f64::from(!spread.is_wide());
            let up = plane.normal * across.length() * [1.0, -1.0][row % 2];
            (across + up).unit_or_zero()
        };
        loop {
            self.fit_thinned(points, (cell, TANGENT_POINTS), normal)?;
            let tangents = self.normals.iter().filter(|&&normal| normal != Vec3::ZERO).count();
            if 4 * tangents >= 3 * self.normals.len() || self.normals.len() < 64 {
                return Ok(());
            }
            cell *= 2.0;
        }
    }

    /// The reference as it was given.
    pub fn given(&self) -> Reference<'a> {
        self.reference
    }

    /// The reference as it is paired with.
    pub fn paired(&self) -> Reference<'_> {
        self.thinned.as_ref().map_or(self.reference, Reference::Cloud)
    }

    /// Runs `work`, which pairs about `count` points in all, on the better device.
    pub fn with_pairing<R>(
        &self,
        count: usize,
        work: impl FnMut(&dyn Pairing) -> Result<R, Error>,
    ) -> Result<R, Error> {
        match self.paired() {
            Reference::Mesh(mesh) => {
                mesh.surface().prepare(Need::Normals, mesh.options().pool())?;
                mesh.placed.with_pairing(mesh.surface(), count, work)
            }
            Reference::Cloud(cloud) => {
                cloud.backend().with_pairing(cloud.points()?, &self.normals, count, work)
            }
        }
    }
}

/// The plane of points that lie on a curve in it. Halving the voxels doubles the number that a
/// curve fills, and quadruples that of a surface.
pub fn flat_curve(points: &[Vec3]) -> Option<Spread> {
    let mut some = scattered(points, 2048);
    some.retain(|point| point.is_finite());
    let plane = Spread::of(&some).filter(|plane| plane.thickness < 0.03 * plane.width)?;
    let cell = cell_for(&some, 64);
    let [coarse, fine] = [cell, 0.5 * cell].map(|cell| occupied(&some, cell) as f64);
    (some.len() >= 100 && fine < 2.6 * coarse && fine < 0.9 * some.len() as f64).then_some(plane)
}
