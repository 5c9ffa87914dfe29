//! A region of the map: the outline of a site, a stockpile or a crop.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::reader::hold;
use crate::base::{Bounds, Error, Vec3, debug_summary, ensure, memory};
use crate::statistics::numbers::coordinate;

/// The index lists an edge in about so many of its bands at most, on average.
const BANDS_PER_EDGE: f64 = 8.0;

type Ring = Vec<[f64; 2]>;

/// A region in x and y: the union of one or more parts. A place is inside a part if it is inside an
/// odd number of the part's rings, so a ring within another is a hole.
#[derive(Clone)]
pub struct Polygon {
    rings: Vec<Ring>,
    /// With z zero.
    bounds: Bounds,
    /// The edges that reach into each of some equal bands of y, in the order of their parts.
    bands: Vec<Vec<Edge>>,
    /// The file that it was read from, which a job must not replace.
    source: Option<PathBuf>,
}

debug_summary!(Polygon, |own| rings: own.rings.len(), corners: own.edges().count());

impl PartialEq for Polygon {
    fn eq(&self, other: &Self) -> bool {
        self.rings == other.rings && self.bands == other.bands
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Edge {
    low: [f64; 2],
    high: [f64; 2],
    part: usize,
}

impl Edge {
    /// Whether the ray from a place towards +x crosses it.
    fn is_right_of(&self, [x, y]: [f64; 2]) -> bool {
        let Self { low, high, .. } = self;
        (low[1]..high[1]).contains(&y)
            && (x - low[0]) * (high[1] - low[1]) < (y - low[1]) * (high[0] - low[0])
    }
}

fn edges_of(ring: &Ring) -> impl Iterator<Item = [[f64; 2]; 2]> {
    (0..ring.len()).map(|corner| [ring[corner], ring[(corner + 1) % ring.len()]])
}

impl Polygon {
    /// One part, from rings of corners, which need not repeat their first.
    pub fn new(rings: Vec<Vec<[f64; 2]>>) -> Result<Self, Error> {
        Self::from_parts(vec![rings])
    }

    /// From the rings of each part. Parts may overlap.
    pub fn from_parts(mut parts: Vec<Vec<Vec<[f64; 2]>>>) -> Result<Self, Error> {
        ensure!(parts.iter().any(|rings| !rings.is_empty()), "the polygon has no corner");
        for ring in parts.iter_mut().flatten() {
            if ring.len() > 1 && ring.first() == ring.last() {
                ring.pop();
            }
            ensure!(ring.len() >= 3, "a polygon needs at least 3 corners, not {}", ring.len());
            let is_finite = ring.as_flattened().iter().all(|value| value.abs() <= 1e75);
            ensure!(is_finite, "the corners of a polygon must be finite, and at most 1e75");
        }
        let has_area = |ring: &Ring| {
            let from_first = |[x, y]: [f64; 2]| [x - ring[0][0], y - ring[0][1]];
            edges_of(ring).map(|edge| edge.map(from_first)).any(|[a, b]| a[0] * b[1] != a[1] * b[0])
        };
        ensure!(parts.iter().flatten().any(has_area), "the polygon's corners lie on one line");

        let mut edges = Vec::new();
        for (part, rings) in parts.iter().enumerate() {
            let upwards = |[a, b]: [[f64; 2]; 2]| if a[1] <= b[1] { [a, b] } else { [b, a] };
            let own = rings.iter().flat_map(edges_of).map(upwards);
            edges.extend(own.map(|[low, high]| Edge { low, high, part }));
        }
        let bytes = edges.len() * (BANDS_PER_EDGE as usize + 2) * size_of::<Edge>();
        memory::admit(bytes as u128, format_args!("the polygon's edges"), "simplify it")?;
        let rings = parts.concat();
        let bounds = Bounds::around(rings.iter().flatten().map(|&[x, y]| Vec3::new(x, y, 0.0)));
        let rise: f64 = edges.iter().map(|edge| edge.high[1] - edge.low[1]).sum();
        let bands = edges.len() as f64 * (BANDS_PER_EDGE * bounds.size().y / rise).min(1.0);
        let bands = vec![Vec::new(); (bands as usize).max(1)];
        let mut polygon = Self { rings, bounds, bands, source: None };
        for edge in edges {
            let reached = polygon.band(edge.low[1])..=polygon.band(edge.high[1]);
            polygon.bands[reached].iter_mut().for_each(|band| band.push(edge));
        }
        Ok(polygon)
    }

    /// Reads GeoJSON, WKT, or delimited text with a corner in each row. All the polygons of a file
    /// are parts. Coordinates are taken as they stand, whatever system the file names.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let _held = hold(path)?;
        let parts = nearfield_io::read_outline(path)?;
        let polygon = Self::from_parts(parts).map_err(|error| Error::input(path, error))?;
        Ok(Self { source: Some(path.into()), ..polygon })
    }

    /// The corners of each ring, of all the parts.
    pub fn rings(&self) -> &[Vec<[f64; 2]>] {
        &self.rings
    }

    /// Whether a place is inside. One on an edge that two polygons share is inside just one of them.
    pub fn contains(&self, place: [f64; 2]) -> bool {
        let Bounds { min, max } = self.bounds;
        if !((min.x..max.x).contains(&place[0]) && (min.y..max.y).contains(&place[1])) {
            return false;
        }
        let is_odd =
            |edges: &[Edge]| edges.iter().filter(|edge| edge.is_right_of(place)).count() % 2 == 1;
        self.bands[self.band(place[1])].chunk_by(|a, b| a.part == b.part).any(is_odd)
    }

    fn band(&self, y: f64) -> usize {
        let share = (y - self.bounds.min.y) / self.bounds.size().y;
        ((share * self.bands.len() as f64) as usize).min(self.bands.len() - 1)
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = [[f64; 2]; 2]> {
        self.rings.iter().flat_map(edges_of)
    }

    /// Its box, with z zero.
    pub(crate) fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// Whether its box meets another in x and y.
    pub(crate) fn may_meet(&self, bounds: Bounds) -> bool {
        meet_on_map(self.bounds, bounds)
    }

    pub(crate) fn source(&self) -> Option<&PathBuf> {
        self.source.as_ref()
    }

    /// The error for a polygon that holds none of the data within `data`, with the likely cause.
    pub(crate) fn missed(&self, data: Bounds) -> Error {
        let cause = describe_miss(self.bounds, data);
        match &self.source {
            Some(path) => Error::input(path, cause),
            None => Error::Unfit(cause),
        }
    }
}

/// GeoJSON, WKT or a table of corners, as [`Polygon::read`] takes them.
impl FromStr for Polygon {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = nearfield_io::parse_outline(text, "polygon");
        Self::from_parts(parts.map_err(|error| Error::Argument(error.to_string()))?)
    }
}

fn meet_on_map(a: Bounds, b: Bounds) -> bool {
    a.min.x <= b.max.x && b.min.x <= a.max.x && a.min.y <= b.max.y && b.min.y <= a.max.y
}

/// Says where a polygon and the data are, and why they may be apart.
fn describe_miss(region: Bounds, data: Bounds) -> String {
    let meets = |region: Bounds| meet_on_map(region, data);
    let may_be_degrees = |own: Bounds| {
        let is_small = own.size().x.max(own.size().y) < 2.0;
        is_small && [own.min, own.max].iter().all(|at| at.x.abs() <= 180.0 && at.y.abs() <= 90.0)
    };
    let is_projected = |own: Bounds| own.centre().x.abs().max(own.centre().y.abs()) > 1e3;
    let swapped = |corner: Vec3| Vec3::new(corner.y, corner.x, 0.0);
    let cause = if meets(region) {
        "it lies in a gap between them"
    } else if may_be_degrees(region) && is_projected(data) {
        "it seems to be in degrees, as GeoJSON usually is; save it in the points' coordinate system"
    } else if may_be_degrees(data) && is_projected(region) {
        "the points seem to be in degrees, and it is not"
    } else if meets(Bounds { min: swapped(region.min), max: swapped(region.max) }) {
        "its x and y may be swapped; x is the easting"
    } else {
        "it must be in the points' coordinate system and unit"
    };
    let [region, data] = [region, data].map(|own| {
        let size = own.size().x.max(own.size().y);
        let [x0, x1, y0, y1] =
            [own.min.x, own.max.x, own.min.y, own.max.y].map(|at| coordinate(at, size));
        format!("x {x0} to {x1}, y {y0} to {y1}")
    });
    format!("the polygon ({region}) holds none of the points ({data}): {cause}")
}
