//! Surfels: an even subset of a scan, each point with its neighbours and a normal.
//!
//! The subset is thinned until most neighbourhoods are surfaces, and no longer lines of a scanner
//! or balls of noise. Where one holds a crease or the other skin of a thin wall, the plane is
//! fitted to the point's own layer.

use nearfield_core::bvh::order::Order;
use nearfield_core::geometry::Plane;
use nearfield_core::runtime::parallel::*;

use super::{centroid, voxels};
use crate::base::{Error, Vec3, median, memory, progress};
use crate::device::{Device, IndexOptions};
use crate::index::CloudIndex;

/// The points of a neighbourhood, its centre included.
pub const NEIGHBORS: usize = 16;
/// The fewest of them that form the centre's own layer.
const MIN_LAYER: usize = 7;
/// The neighbourhoods that show whether the points are thinned enough.
const PROBES: usize = 256;
/// The share of them that must be surfaces.
const MIN_SURFACE_SHARE: f64 = 0.6;
/// Fewer surfels are not thinned further.
const MIN_SURFELS: usize = 1500;
pub const SURFEL_BYTES: u128 = 240;
/// The surfels whose neighbours are searched at once.
pub const PART: usize = 1 << 16;

/// The least-squares plane of a neighbourhood. Lengths are standard deviations.
#[derive(Clone, Copy)]
pub struct Spread {
    pub centre: Vec3,
    pub normal: Vec3,
    /// The direction in the plane along which the points spread most.
    pub major: Vec3,
    pub length: f64,
    pub width: f64,
    pub thickness: f64,
}

impl Spread {
    pub fn of(points: &[Vec3]) -> Option<Self> {
        Some(Self::across(points, Plane::fit(points)?.normal))
    }

    /// In a plane whose unit normal is known.
    pub fn across(points: &[Vec3], normal: Vec3) -> Self {
        let centre = centroid(points);
        let u = normal.perpendicular();
        let v = normal.cross(u);
        let add = |[uu, uv, vv, nn]: [f64; 4], &point: &Vec3| {
            let [a, b, c] = [u, v, normal].map(|axis| axis.dot(point - centre));
            [uu + a * a, uv + a * b, vv + b * b, nn + c * c]
        };
        let count = points.len() as f64;
        let [uu, uv, vv, nn] = points.iter().fold([0.0; 4], add).map(|sum| sum / count);
        let lead = 0.5 * (uu - vv);
        let half_gap = (lead * lead + uv * uv).sqrt();
        let major = if lead >= 0.0 {
            u * (half_gap + lead) + v * uv
        } else {
            v * (half_gap - lead) + u * uv
        };
        let [length, width] =
            [half_gap, -half_gap].map(|gap| (0.5 * (uu + vv) + gap).max(0.0).sqrt());
        // The plane takes three degrees of freedom.
        let thickness = (nn * count / (count - 3.0).max(1.0)).sqrt();
        Self { centre, normal, major: major.unit_or_zero(), length, width, thickness }
    }

    /// Whether the points are no line.
    pub fn is_wide(&self) -> bool {
        self.width > 0.3 * self.length
    }

    /// Whether they also lie close to their plane.
    fn is_surface(&self) -> bool {
        self.is_wide() && self.thickness < 0.2 * self.width
    }

    /// The fit to the points within `band` of the best plane through the first. The candidates are
    /// this plane, and those through two more of the points.
    fn of_own_layer(self, points: &[Vec3], band: f64) -> Option<Self> {
        let offset = |at: usize| points[at] - points[0];
        let pairs = (1..points.len())
            .flat_map(|a| [1, 3].map(|step| (a, 1 + (a + step - 1) % (points.len() - 1))));
        let normals = pairs.map(|(a, b)| offset(a).cross(offset(b)).unit_or_zero());
        let cost = |normal: Vec3| {
            (0..points.len()).map(|at| normal.dot(offset(at)).powi(2).min(band * band)).sum::<f64>()
        };
        let costs = normals
            .chain([self.normal])
            .filter(|&normal| normal != Vec3::ZERO)
            .map(|normal| (cost(normal), normal));
        let normal = costs.min_by(|a, b| a.0.total_cmp(&b.0))?.1;
        let mut layer = Vec::with_capacity(points.len());
        (0..2).try_fold(Self { centre: points[0], normal, ..self }, |plane, _| {
            layer.clear();
            layer.extend(
                points
                    .iter()
                    .filter(|&&point| plane.normal.dot(point - plane.centre).abs() <= band),
            );
            Self::of(&layer).filter(|_| layer.len() >= MIN_LAYER)
        })
    }
}

/// The neighbourhoods of some points of a cloud, each starting with its centre.
pub fn probe(index: &CloudIndex, points: &[Vec3]) -> Result<Vec<Vec<Vec3>>, Error> {
    let mut probes = voxels::scattered(points, PROBES);
    probes.retain(|point| point.is_finite());
    let found = index.nearest(Vec3::as_rows(&probes), NEIGHBORS, None)?;
    let row = |row| found.index[found.row(row)].iter().map(|&at| points[at as usize]).collect();
    Ok((0..probes.len()).map(row).collect())
}

/// The scanner's noise, and the share of the neighbourhoods that are surfaces.
fn quality(neighborhoods: &[Vec<Vec3>]) -> (f64, f64) {
    let fit = |points: &Vec<Vec3>| {
        let whole = Spread::of(points)?;
        // A layer of its own leaves most of its band empty.
        let band = 0.2 * whole.width;
        let own = whole.of_own_layer(points, band).filter(|own| own.thickness < 0.3 * band);
        Some(
            own.filter(|own| own.is_wide() && own.thickness < 0.4 * whole.thickness)
                .unwrap_or(whole),
        )
    };
    let fits: Vec<Spread> = neighborhoods.iter().filter_map(fit).collect();
    let surfaces = || fits.iter().filter(|fit| fit.is_surface());
    let noise = median(surfaces().map(|fit| fit.thickness))
        .or(median(fits.iter().map(|fit| fit.thickness)));
    (noise.unwrap_or(0.0), surfaces().count() as f64 / neighborhoods.len().max(1) as f64)
}

/// A unit normal or zero, and whether the centre lies in a plane with that normal.
fn fit(points: &[Vec3], noise: f64) -> (Vec3, bool) {
    let whole = Spread::of(points).filter(Spread::is_wide);
    whole.map_or((Vec3::ZERO, false), |whole| fit_within(whole, points, noise))
}

/// The same, given the plane of all the points.
pub fn fit_within(whole: Spread, points: &[Vec3], noise: f64) -> (Vec3, bool) {
    let holds_centre = |spread: &Spread, scatter: f64| {
        spread.thickness <= scatter
            && spread.normal.dot(points[0] - spread.centre).abs() <= 2.5 * scatter
    };
    if holds_centre(&whole, (2.0 * noise).max(0.1 * whole.width)) {
        return (whole.normal, true);
    }
    let scatter = (1.5 * noise).max(0.02 * whole.width);
    let own = whole
        .of_own_layer(points, 2.5 * scatter)
        .filter(|own| own.is_wide() && holds_centre(own, scatter));
    own.map_or((whole.normal, false), |own| (own.normal, true))
}

pub struct Surfels {
    /// The row of each in the scan.
    pub rows: Vec<u32>,
    pub points: Vec<Vec3>,
    pub index: CloudIndex,
    /// Unit vectors to either side; zero where the neighbours form no surface.
    pub normals: Vec<Vec3>,
    /// Whether each lies in a plane with its neighbours, so that its normal is sure.
    pub is_planar: Vec<bool>,
    /// The distance of the farthest neighbour: about 2.3 spacings.
    pub radii: Vec<f64>,
    /// Nearest first, and filled up with the surfel itself.
    pub neighbors: Vec<[u32; NEIGHBORS]>,
    /// The standard deviation of the points about their surface.
    pub noise: f64,
    /// A link that leaves a surfel's plane by more may end on the other side of a thin wall.
    pub max_step: f64,
}

impl Surfels {
    /// Of up to about `max_len` of some finite points, and at least one.
    pub fn new(scan: &[Vec3], max_len: usize, options: IndexOptions) -> Result<Self, Error> {
        // The searches are few and small, and starting a GPU would cost more.
        let options = options.device(Device::Cpu);
        let len = scan.len().min(2 * max_len);
        memory::admit(len as u128 * SURFEL_BYTES, format_args!("{len} normals"), "thin the scan")?;
        let mut cell = voxels::cell_for(scan, max_len.min(3 * scan.len()));
        let mut rows = voxels::thin(scan, 0..scan.len() as u32, cell);
        while rows.len() > max_len + max_len / 2 {
            cell *= (rows.len() as f64 / max_len as f64).sqrt();
            rows = voxels::thin(scan, rows.into_iter(), cell);
        }
        let (mut best, mut best_share) = Self::unfitted(scan, &rows, options)?;
        while best_share < MIN_SURFACE_SHARE && rows.len() > MIN_SURFELS {
            cell *= 1.5;
            rows = voxels::thin(scan, rows.into_iter(), cell);
            let (coarser, share) = Self::unfitted(scan, &rows, options)?;
            if share > best_share + 0.1 || share >= MIN_SURFACE_SHARE {
                (best, best_share) = (coarser, share);
            }
        }
        best.fit_all(options)?;
        Ok(best)
    }

    fn unfitted(scan: &[Vec3], rows: &[u32], options: IndexOptions) -> Result<(Self, f64), Error> {
        let points: Vec<Vec3> = rows.iter().map(|&row| scan[row as usize]).collect();
        let order = options.pool().run(|| Order::new(Vec3::as_rows(&points).into(), None))?;
        let (rows, points): (Vec<u32>, Vec<Vec3>) =
            order.indices.iter().map(|&at| (rows[at as usize], points[at as usize])).unzip();
        let index = CloudIndex::with_options(Vec3::as_rows(&points), options)?;
        let (noise, share) = quality(&probe(&index, &points)?);
        let (normals, is_planar, radii, neighbors) = Default::default();
        let max_step = f64::INFINITY;
        Ok((
            Self { rows, points, index, normals, is_planar, radii, neighbors, noise, max_step },
            share,
        ))
    }

    fn fit_all(&mut self, options: IndexOptions) -> Result<(), Error> {
        let (points, noise) = (&self.points, self.noise);
        let mut columns = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
        for (part, first) in points.chunks(PART).zip((0..).step_by(PART)) {
            progress::report()?;
            let found = self.index.nearest(Vec3::as_rows(part), NEIGHBORS, None)?;
            let surfel = |row: usize| {
                let entries = found.row(row);
                let mut neighbors = [(first + row) as u32; NEIGHBORS];
                let listed = neighbors.iter_mut().zip(&found.index[entries.clone()]);
                listed.for_each(|(slot, &index)| *slot = index as u32);
                let near = neighbors.map(|at| points[at as usize]);
                (fit(&near[..entries.len()], noise), (found.distance[entries.end - 1], neighbors))
            };
            let rows = (0..part.len()).into_par_iter().with_min_len(128);
            options.pool().run(|| columns.par_extend(rows.map(surfel)))?;
        }
        ((self.normals, self.is_planar), (self.radii, self.neighbors)) = columns;
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// About the area that a surfel stands for.
    pub fn area(&self, own: usize) -> f64 {
        std::f64::consts::PI * self.radii[own].powi(2) / NEIGHBORS as f64
    }

    /// The neighbours that join a surfel, nearest first. A stray has none, as it is far from its
    /// neighbours by their measure.
    pub fn links(&self, own: usize) -> impl Iterator<Item = usize> {
        let neighbors = self.neighbors[own].iter().map(|&other| other as usize);
        neighbors.filter(move |&other| self.is_linked(own, other))
    }

    #[inline]
    pub fn is_linked(&self, own: usize, other: usize) -> bool {
        let reach = 1.5 * self.radii[other];
        other != own && (self.points[other] - self.points[own]).length_sq() <= reach * reach
    }

    /// Whether two surfels lie on one smooth surface, and not across a crease, a step or a wall.
    #[inline]
    pub fn is_smooth(&self, a: usize, b: usize) -> bool {
        let cosine = self.normals[a].dot(self.normals[b]);
        let chord = self.points[b] - self.points[a];
        // On a circle, the chord is at a right angle to the mean normal.
        let height = 0.5 * chord.dot(self.normals[a] + self.normals[b] * cosine.signum());
        self.is_planar[a]
            && self.is_planar[b]
            && cosine.abs() > 0.92
            && height.abs() <= 4.0 * self.noise + 0.1 * chord.length()
            && [a, b].iter().all(|&end| chord.dot(self.normals[end]).abs() <= self.max_step)
    }

    /// Whether a point near a surfel lies in its plane.
    pub fn holds(&self, own: usize, point: Vec3) -> bool {
        let offset = point - self.points[own];
        self.is_planar[own]
            && offset.length() <= self.radii[own]
            && offset.dot(self.normals[own]).abs() <= 6.0 * self.noise + 0.2 * offset.length()
    }

    /// The surfel that is nearest to each point, or -1.
    pub fn nearest(&self, points: &[Vec3]) -> Result<Vec<i64>, Error> {
        Ok(self.index.nearest(Vec3::as_rows(points), 1, None)?.index)
    }
}
