//! What a scanner saw through: the free space between its station and the first surface.
//!
//! Each surfel stands for a small square of its surface, and rays from a station are cast at those
//! squares. So it does not matter which station saw a point, nor how the scan was thinned. The
//! squares overlap and reach a little past every edge, which errs towards "not seen through".

use foldhash::HashSet;

use super::Hint;
use super::surfels::Surfels;
use crate::base::{Error, Vec3, median, memory};
use crate::device::{Device, IndexOptions};
use crate::index::MeshIndex;

/// Half the side of a surfel's square, as a share of its radius: 1.3 spacings.
const HALF_SIDE: f64 = 0.55;
/// A rough surface stops rays if its surfels have at most so many times the usual radius.
const MAX_ROUGH_RADIUS: f64 = 1.5;
/// The stations that are asked about a place, nearest first.
const MAX_STATIONS: usize = 12;

/// Where a scanner stood.
pub struct Station {
    pub place: Vec3,
    /// The directions in which it has points, if it is known which points are its own.
    field: Option<HashSet<[i8; 3]>>,
}

/// A cell of about four degrees on a cube map.
fn cell(direction: Vec3) -> [i8; 3] {
    Hint::towards(direction).0.map(|part| part >> 3)
}

impl Station {
    /// One that may have looked in any direction.
    pub fn at(place: Vec3) -> Self {
        Self { place, field: None }
    }

    /// Notes one of its own points. It is then taken to have looked only towards such points.
    pub fn saw(&mut self, point: Vec3) {
        self.field.get_or_insert_default().insert(cell(point - self.place));
    }

    fn looked_at(&self, place: Vec3) -> bool {
        self.field.as_ref().is_none_or(|field| field.contains(&cell(place - self.place)))
    }
}

/// The surfels that stop a ray. A stray is far from its neighbours, and would hide all that lies
/// between, so one that is on no smooth surface must be about as dense as those that are.
fn obstacles(surfels: &Surfels) -> Vec<usize> {
    let is_smooth = |own: usize| {
        surfels.links(own).filter(|&other| surfels.is_smooth(own, other)).nth(2).is_some()
    };
    let is_smooth = Vec::from_iter((0..surfels.len()).map(is_smooth));
    let smooth = (0..surfels.len()).filter(|&own| is_smooth[own]);
    let usual = median(smooth.map(|own| surfels.radii[own])).unwrap_or(f64::INFINITY);
    let stops = |&own: &usize| {
        let is_beside =
            |other: usize| is_smooth[other] && surfels.radii[own] <= 1.2 * surfels.radii[other];
        let is_dense = surfels.radii[own] <= MAX_ROUGH_RADIUS * usual;
        is_smooth[own] || surfels.links(own).any(|other| is_dense || is_beside(other))
    };
    (0..surfels.len()).filter(stops).collect()
}

/// The surfaces of a scan, as obstacles to the rays of its stations.
pub struct Sight<'a> {
    stations: &'a [Station],
    squares: MeshIndex,
}

impl<'a> Sight<'a> {
    /// The `layers` are the surfels of one scan, or of several in one frame.
    pub fn new(
        layers: &[&Surfels],
        stations: &'a [Station],
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let count: usize = layers.iter().map(|surfels| surfels.len()).sum();
        memory::admit(count as u128 * 1024, format_args!("{count} surfels"), "thin the scan")?;
        let (mut vertices, mut faces) = (Vec::new(), Vec::new());
        for surfels in layers {
            for own in obstacles(surfels) {
                let (centre, half) = (surfels.points[own], HALF_SIDE * surfels.radii[own]);
                let plane = [surfels.normals[own]];
                for normal in if surfels.is_planar[own] { &plane[..] } else { &Vec3::AXES } {
                    let u = normal.perpendicular().unit_or_zero() * half;
                    let v = normal.cross(u);
                    let first = vertices.len() as u32;
                    vertices.extend([u + v, v - u, -u - v, u - v].map(|corner| centre + corner));
                    faces.extend([[0, 1, 2], [0, 2, 3]].map(|face| face.map(|at| first + at)));
                }
            }
        }
        let options = options.device(Device::Cpu);
        Ok(Self {
            stations,
            squares: MeshIndex::with_options(Vec3::as_rows(&vertices), &faces, options)?,
        })
    }

    /// The stations that are nearest to a place.
    pub fn stations_near(&self, place: Vec3) -> Vec<&'a Station> {
        let mut stations = Vec::from_iter(self.stations);
        let distance_sq = |station: &Station| (station.place - place).length_sq();
        stations.sort_by(|a, b| distance_sq(a).total_cmp(&distance_sq(b)));
        stations[..stations.len().min(MAX_STATIONS)].to_vec()
    }

    /// What a station saw through each place, if that is over `margin` behind it. A ray with no
    /// return shows nothing, as a dark surface gives none either.
    pub fn seen_through(
        &self,
        station: &Station,
        places: &[Vec3],
        margin: f64,
    ) -> Result<Vec<Option<Vec3>>, Error> {
        let rays: Vec<Vec3> = places.iter().map(|&place| place - station.place).collect();
        let hits = self.cast(&vec![station.place; rays.len()], &rays)?;
        let beyond = |((hit, &place), ray): ((Option<[Vec3; 2]>, &Vec3), Vec3)| {
            let [point, normal] = hit?;
            // Along the normal, since noise lets a grazing ray run far beneath a surface.
            let is_behind =
                (point - place).dot(ray) > 0.0 && (point - place).dot(normal).abs() > margin;
            (is_behind && station.looked_at(place)).then_some(point)
        };
        Ok(hits.into_iter().zip(places).zip(rays).map(beyond).collect())
    }

    /// The point and the normal of each ray's first hit. `raycast` would orient the squares first.
    fn cast(&self, origins: &[Vec3], rays: &[Vec3]) -> Result<Vec<Option<[Vec3; 2]>>, Error> {
        let found =
            self.squares.first_hits(Vec3::as_rows(origins).into(), Vec3::as_rows(rays).into())?;
        let triangles = &self.squares.surface().triangles;
        let hit = |row: usize| {
            let normal = triangles.get(found.face[row] as usize)?.normal;
            Some([origins[row] + rays[row].unit_or_zero() * found.distance[row], normal])
        };
        Ok((0..rays.len()).map(hit).collect())
    }

    /// For some planar surfels, the side on which a station has them in sight, if one does.
    pub fn sides(&self, surfels: &Surfels, rows: &[usize]) -> Result<Vec<Hint>, Error> {
        let near = |&own: &usize| self.stations_near(surfels.points[own]).into_iter();
        let mut near = Vec::from_iter(rows.iter().map(near));
        let mut hints = vec![Hint::default(); rows.len()];
        let mut open: Vec<usize> = (0..rows.len()).collect();
        for _ in 0..self.stations.len().min(MAX_STATIONS) {
            let origins: Vec<Vec3> =
                open.iter().filter_map(|&at| Some(near[at].next()?.place)).collect();
            let ray = |(&at, &origin): (&usize, &Vec3)| surfels.points[rows[at]] - origin;
            let rays: Vec<Vec3> = open.iter().zip(&origins).map(ray).collect();
            let hits = self.cast(&origins, &rays)?;
            for ((&at, ray), hit) in open.iter().zip(rays).zip(hits) {
                let Some([hit, _]) = hit else { continue };
                let own = rows[at];
                let [offset, normal] = [hit - surfels.points[own], surfels.normals[own]];
                let radius = surfels.radii[own];
                let is_itself = offset.length() <= radius
                    && offset.dot(normal).abs() <= 5.0 * surfels.noise + 0.03 * radius;
                if is_itself && ray.dot(normal).abs() > 0.1 * ray.length() {
                    hints[at] = Hint::towards(-ray);
                }
            }
            open.retain(|&at| hints[at] == Hint::default());
        }
        Ok(hints)
    }
}
