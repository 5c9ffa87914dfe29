//! Pictures of a building from inside: each storey cut open, seen from above and from below.
//!
//! The rays start on the plane of the cut, so the mesh and its texture stay as they are.

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::picture::View;
use nearfield_render::Rgb;

use super::maps::{ABSENT, IGNORED, Map, encode};
use super::marks::Mark;
use super::sample::Measurement;
use super::scale::Scale;
use super::{Painted, Storey};
use crate::base::{Error, progress};
use crate::device::IndexOptions;
use crate::index::MeshIndex;

const SIZE: [u32; 2] = [680, 460];
/// The rays along each side of a pixel.
const SAMPLES: u32 = 2;
const PAPER: Rgb = [255; 3];
/// The colour of a solid where it is cut, unless its side next to the cut is out of the tolerance.
const CUT: Rgb = [70, 76, 86];
/// A storey's pictures reach this share of its height beyond its floor and its top.
const DEPTH: f64 = 0.25;
/// An attic is cut at this share of its height.
const LOW_CUT: f64 = 0.3;

struct Painter<'a> {
    mesh: MeshIndex,
    painted: &'a Painted,
    scale: &'a Scale,
}

/// The name and the pictures of each storey. The PNG files take about `bytes`.
pub fn draw(
    painted: &Painted,
    scale: &Scale,
    places: &[Measurement],
    bytes: usize,
    options: IndexOptions,
) -> Result<Vec<(String, Vec<Map>)>, Error> {
    if painted.storeys.is_empty() {
        return Ok(Vec::new());
    }
    let mesh = MeshIndex::with_options(&painted.vertices, &painted.faces, options)?;
    let painter = Painter { mesh, painted, scale };
    let storey = |storey: &Storey| {
        let storey = &painter.opened(storey)?;
        let up = Vec3::AXES[storey.up];
        let (east, north) = (Vec3::AXES[0], up.cross(Vec3::AXES[0]));
        let corner = east * 0.42 - north * 0.6;
        let views = [
            ("From one corner", corner + up, up),
            ("From the opposite corner", up - corner, up),
            ("Plan, with what was set aside", up, north),
            ("Ceiling, from below", -up, north),
        ];
        let bytes = bytes / (views.len() * painted.storeys.len());
        let map = |(name, from, top): (&str, Vec3, Vec3)| {
            let view = painter.view(storey, from.unit_or_zero(), top);
            let mut pixels = painter.pixels(storey, &view)?;
            if from == up {
                painter.add_ignored(storey, &view, &mut pixels);
            }
            let marks = if from == -up { Vec::new() } else { marks(places, storey, &view) };
            let pixels = Vec::from_iter(pixels.into_iter().map(|[r, g, b]| [r, g, b, 255]));
            Ok(Map { name: name.into(), png: encode(&pixels, SIZE, bytes), view, marks })
        };
        Ok((storey.name.clone(), views.into_iter().map(map).collect::<Result<_, Error>>()?))
    };
    painted.storeys.iter().map(storey).collect()
}

impl Storey {
    fn height_of(&self, point: Vec3) -> f64 {
        point.to_array()[self.up]
    }

    /// The heights that its pictures show.
    fn span(&self) -> std::ops::RangeInclusive<f64> {
        let depth = DEPTH * (self.top - self.floor);
        self.floor - depth..=self.top + depth
    }
}

fn marks(places: &[Measurement], storey: &Storey, view: &View) -> Vec<Mark> {
    let slack = 0.02 * (storey.top - storey.floor);
    let heights = storey.floor - slack..=storey.top + slack;
    let own = places.iter().zip(1..).filter(|own| heights.contains(&storey.height_of(own.0.at)));
    let mark = |(place, number): (&Measurement, usize)| {
        let [column, row, _] = view.project(place.at);
        Mark { number, at: [column + 0.5, row + 0.5], is_hidden: false }
    };
    own.map(mark).collect()
}

impl Painter<'_> {
    /// The storey, cut lower if a pitched roof would hide its floor.
    fn opened(&self, storey: &Storey) -> Result<Storey, Error> {
        let up = Vec3::AXES[storey.up];
        let plan = self.view(storey, up, up.cross(Vec3::AXES[0]));
        let floor_seen = |cut: f64| {
            let origin = |pixel: usize| {
                let width = plan.width as usize;
                let start = plan.ray((pixel % width) as f64, (pixel / width) as f64).0;
                start + up * (cut - storey.height_of(start))
            };
            let origins = Vec::from_iter((0..plan.pixels()).step_by(61).map(origin));
            let hits = self.mesh.raycast(Vec3::as_rows(&origins), &[(-up).to_array()])?;
            let is_floor = |point: &&[f64; 3]| {
                (point[storey.up] - storey.floor).abs() < 0.05 * (storey.top - storey.floor)
            };
            Ok::<_, Error>(hits.point.iter().filter(is_floor).count())
        };
        let low = storey.floor + LOW_CUT * (storey.top - storey.floor);
        let is_hidden = 3 * floor_seen(storey.cut)? < 2 * floor_seen(low)?;
        Ok(Storey { cut: if is_hidden { low } else { storey.cut }, ..storey.clone() })
    }

    /// An orthographic view of the faces that the cut crosses.
    fn view(&self, storey: &Storey, from: Vec3, top: Vec3) -> View {
        let forward = -from;
        let right = forward.cross(top).unit_or_zero();
        let down = forward.cross(right);
        let at_height = |corner: Vec3, height: f64| {
            corner + Vec3::AXES[storey.up] * (height - storey.height_of(corner))
        };
        let faces = self.mesh.surface().triangles.iter().map(|face| face.corners);
        let crossed = faces.filter(|corners| {
            let above = corners.iter().filter(|&&corner| storey.height_of(corner) > storey.cut);
            above.count() % 3 != 0
        });
        let ends = crossed
            .flatten()
            .flat_map(|at| [storey.floor, storey.cut].map(|own| at_height(at, own)));
        let local = Bounds::around(
            ends.map(|at| Vec3::from([right, down, forward].map(|way| way.dot(at)))),
        );
        let (centre, size) = (local.centre(), local.size());
        let [width, height] = SIZE;
        let pixel = 1.16 * (size.x / f64::from(width)).max(size.y / f64::from(height));
        let eye = right * centre.x + down * centre.y + forward * (local.min.z - size.length());
        let [left, top] = SIZE.map(|side| 0.5 - 0.5 * f64::from(side));
        View { eye, right, down, forward, pixel, spread: 0.0, left, top, width, height }
    }

    fn pixels(&self, storey: &Storey, view: &View) -> Result<Vec<Rgb>, Error> {
        progress::report()?;
        let origin = |(pixel, sample): (usize, u32)| {
            let within = |step: u32| (f64::from(step) + 0.5) / f64::from(SAMPLES) - 0.5;
            let (column, row) = (pixel % view.width as usize, pixel / view.width as usize);
            let (start, way) = view.ray(
                column as f64 + within(sample % SAMPLES),
                row as f64 + within(sample / SAMPLES),
            );
            start + way * ((storey.cut - storey.height_of(start)) / storey.height_of(way))
        };
        let samples =
            (0..view.pixels()).flat_map(|pixel| (0..SAMPLES * SAMPLES).map(move |at| (pixel, at)));
        let origins: Vec<Vec3> = samples.map(origin).collect();
        let origins = Vec3::as_rows(&origins);
        let hits = self.mesh.raycast(origins, &[view.forward.to_array()])?;
        let mut colors: Vec<Rgb> = (0..origins.len())
            .map(|ray| match storey.span().contains(&storey.height_of(hits.point[ray].into())) {
                true => {
                    let color = self.color(hits.face[ray], hits.barycentric[ray]).0;
                    let light =
                        (view.right * -0.35 - view.down * 0.45 - view.forward).unit_or_zero();
                    let shade = 0.62 + 0.38 * light.dot(hits.normal[ray].into()).abs();
                    color.map(|channel| (f64::from(channel) * shade) as u8)
                }
                false => PAPER,
            })
            .collect();

        let is_cut = self.mesh.contains(origins)?;
        let cut: Vec<usize> = (0..origins.len()).filter(|&ray| is_cut[ray]).collect();
        let places: Vec<[f64; 3]> = cut.iter().map(|&ray| origins[ray]).collect();
        let sides = self.mesh.closest(&places, Default::default())?;
        for (at, ray) in cut.into_iter().enumerate() {
            let (color, is_fault) = self.color(sides.face[at], sides.barycentric[at]);
            colors[ray] = if is_fault { color } else { CUT };
        }
        let mean = |samples: &[Rgb]| {
            let sum =
                |channel: usize| samples.iter().map(|own| u32::from(own[channel])).sum::<u32>();
            [0, 1, 2].map(|channel| (sum(channel) / (SAMPLES * SAMPLES)) as u8)
        };
        Ok(colors.chunks((SAMPLES * SAMPLES) as usize).map(mean).collect())
    }

    /// The colour at a place on a face, and whether that is missing or out of the tolerance.
    fn color(&self, face: i64, weights: [f64; 3]) -> (Rgb, bool) {
        let Painted { atlas, values, absent, .. } = self.painted;
        if absent.get(face as usize) == Some(&true) {
            return (ABSENT, true);
        }
        let value = values[atlas.texel_at(face as u32, weights)];
        let is_out = self.scale.tolerance.is_some_and(|limits| limits.excess(value) > 0.0);
        (self.scale.color(value), is_out)
    }

    fn add_ignored(&self, storey: &Storey, view: &View, pixels: &mut [Rgb]) {
        let points = self.painted.ignored.iter().map(|&point| Vec3::from(point));
        for point in points.filter(|&at| (storey.floor..storey.cut).contains(&storey.height_of(at)))
        {
            let [column, row, _] = view.project(point).map(f64::round);
            if (0.0..view.width.into()).contains(&column)
                && (0.0..view.height.into()).contains(&row)
            {
                pixels[row as usize * view.width as usize + column as usize] = IGNORED;
            }
        }
    }
}
