//! Chooses the viewpoints of a section's colour maps, and draws them.

use nearfield_core::geometry::{Bounds, Plane, Vec3};
use nearfield_core::picture::View;
use nearfield_render::{Image, Rgb};

use super::marks::Mark;
use super::sample::{Measurement, trimmed_bounds, worst_places};
use super::scale::Scale;
use super::{Drawing, Flag, Painted, Section, storeys};
use crate::base::{Error, progress};
use crate::device::{Device, IndexOptions};
use crate::index::MeshIndex;
use crate::scene::{Camera, Layer, Picture, RenderOptions, Scene};

/// A place counts as seen unless it lies deeper behind the surface than this share of the
/// picture's height. The balls of its neighbours may just cover a point.
const COVER: f64 = 0.02;
/// Points within this share of their diagonal from the trimmed bounds belong in the pictures.
const MARGIN: f64 = 0.25;
/// A shape is flat if it is thinner than this share of its width.
const FLAT: f64 = 0.3;
/// The cosine of 20 degrees. A flat shape that faces an axis more nearly is seen along it.
const ALIGNED_COS: f64 = 0.94;
/// The number of points that decide whether a shape is flat.
const SHAPE_PROBES: usize = 4096;
/// More defects are not listed.
const MAX_DEFECTS: usize = 30;
/// Fewer points that are not of a model are not worth a picture.
const MIN_SURROUNDINGS: usize = 20;
pub const IGNORED: Rgb = [196, 160, 122];
/// The colour of a part that is missing, which no scale has.
pub const ABSENT: Rgb = [235, 70, 220];

/// One picture, with what is drawn over it.
pub struct Map {
    pub name: String,
    pub png: Vec<u8>,
    pub view: View,
    pub marks: Vec<Mark>,
}

/// The pictures of a section, and what they show.
pub struct Maps {
    pub scale: Scale,
    pub places: Vec<Measurement>,
    pub pictures: Vec<Map>,
    /// The name and the pictures of each storey of a building, which then has no others.
    pub storeys: Vec<(String, Vec<Map>)>,
    /// The shape among the points that are not of it, if there are any.
    pub surroundings: Option<Map>,
    /// The diagonal of what is pictured.
    pub size: f64,
    /// Whether the first picture faces a flat shape.
    pub is_flat: bool,
    /// Whether anything is grey.
    pub has_gaps: bool,
    /// Whether some points lie too far off to be framed.
    pub has_outliers: bool,
}

impl Maps {
    /// `None` if nothing was measured. The PNG files take about `bytes` at most.
    pub fn draw(
        section: &Section,
        is_passed: bool,
        bytes: usize,
        mut options: IndexOptions,
    ) -> Result<Option<Self>, Error> {
        progress::report()?;
        let Section { statistics, .. } = section;
        let flagged = |flag: &Flag| Measurement { row: 0, at: flag.at, value: flag.value };
        let mut places = match &section.defects {
            Some(defects) => defects.iter().take(MAX_DEFECTS).map(flagged).collect(),
            None => worst_places(&section.sample),
        };
        if statistics.count() == 0 || places.is_empty() && section.defects.is_none() {
            return Ok(None);
        }
        if let Some(limits) = statistics.tolerance().filter(|_| is_passed) {
            places.retain(|place| !limits.contains(place.value));
        }
        // The brute force is too slow for pictures, and Vulkan cannot draw a cloud.
        if matches!(options.device, Device::Brute | Device::Vulkan) {
            options.device = Device::Cpu;
        }
        let scale = Scale::of(&section.statistics);
        let (layer, subject, has_gaps) = paint(section, scale.clone(), options)?;
        let scene = Scene::new([layer.clone()]);
        let viewpoints = subject.viewpoints();
        let pixels = |viewpoint: &Viewpoint| (viewpoint.size[0] * viewpoint.size[1]) as usize;
        let all_pixels: usize = viewpoints.iter().map(pixels).sum();
        let draw = |scene: &Scene,
                    subject: &Subject,
                    viewpoint: &Viewpoint,
                    places: &[Measurement]| {
            let camera = subject.camera(viewpoint);
            let [width, height] = viewpoint.size;
            let settings = RenderOptions::default().index_options(options);
            let render = |factor: f64| {
                let [width, height] = viewpoint.size.map(|side| (factor * f64::from(side)) as u32);
                let settings = settings.size(width, height);
                progress::uncounted(|| scene.render(&camera, &settings, progress::unobserved))
            };
            let picture = render(1.0)?;
            let view = camera.view(width, height).map_err(Error::Argument)?;
            let marks = marks(places, &picture, &view)?;
            let bytes = bytes / 1000 * pixels(viewpoint) / (all_pixels / 1000);
            let encode =
                |own: &Picture, bytes| encode(own.pixels(), [own.width(), own.height()], bytes);
            let mut png = encode(&picture, bytes);
            if png.len() > bytes {
                // Noise does not compress, so it takes fewer pixels.
                png = encode(&render((bytes as f64 / png.len() as f64).sqrt().max(0.25))?, bytes);
            }
            Ok::<_, Error>(Map { name: viewpoint.name(), png, view, marks })
        };
        let storeys = match &section.drawing {
            Drawing::Painted(painted) => storeys::draw(painted, &scale, &places, bytes, options)?,
            _ => Vec::new(),
        };
        let outside = viewpoints.iter().filter(|_| storeys.is_empty());
        let pictures = outside.map(|viewpoint| draw(&scene, &subject, viewpoint, &places));
        let pictures = pictures.collect::<Result<_, _>>()?;
        let mut surroundings = None;
        if let Drawing::Painted(Painted { ignored, .. }) = &section.drawing
            && ignored.len() >= MIN_SURROUNDINGS
            && storeys.is_empty()
        {
            let others = Layer::cloud_with(ignored.clone().into(), options)?.color(IGNORED);
            let (all, viewpoint) = subject.among(ignored);
            surroundings = Some(draw(&Scene::new([layer, others]), &all, &viewpoint, &[])?);
        }
        let size = subject.bounds.size().length();
        let is_flat = subject.facing.is_some();
        let has_outliers = subject.has_outliers;
        Ok(Some(Self {
            scale,
            places,
            pictures,
            storeys,
            surroundings,
            size,
            is_flat,
            has_gaps,
            has_outliers,
        }))
    }

    /// The marks of all the pictures.
    pub fn marks(&self) -> impl Iterator<Item = &Mark> {
        let pictures = self.pictures.iter().chain(self.storeys.iter().flat_map(|storey| &storey.1));
        pictures.flat_map(|picture| &picture.marks)
    }
}

/// The coloured shape, what to frame of it, and whether any of it has no value.
fn paint(
    section: &Section,
    scale: Scale,
    options: IndexOptions,
) -> Result<(Layer, Subject, bool), Error> {
    let (layer, subject, values, faces) = match &section.drawing {
        Drawing::Points => {
            let sample = section.sample.shown_points();
            let points: Vec<_> = sample.iter().map(|point| point.at.to_array()).collect();
            let subject =
                Subject::new(sample.iter().map(|point| point.at), section.sample.trimmed_bounds());
            let values = sample.iter().map(|point| point.value).collect();
            (Layer::cloud_with(points.into(), options)?, subject, values, None)
        }
        Drawing::Mesh { vertices, faces, values } => {
            let (layer, subject) = solid(vertices, faces, options)?;
            (layer, subject, values.clone(), Some(faces.clone()))
        }
        Drawing::Painted(Painted { vertices, faces, atlas, values, absent, .. }) => {
            let (layer, subject) = solid(vertices, faces, options)?;
            let has_gaps = values.iter().any(|value| value.is_nan());
            let mut colors: Vec<Rgb> = values.iter().map(|&value| scale.color(value)).collect();
            for (face, _) in absent.iter().enumerate().filter(|own| *own.1) {
                colors[atlas.texels_of(face)].fill(ABSENT);
            }
            return Ok((layer.textured(atlas.clone(), colors), subject, has_gaps));
        }
    };
    let has_gaps = values.iter().any(|value| !value.is_finite());
    Ok((layer.mapped(values, faces, move |value| scale.color(value))?, subject, has_gaps))
}

fn solid(
    vertices: &[[f64; 3]],
    faces: &[[u32; 3]],
    options: IndexOptions,
) -> Result<(Layer, Subject), Error> {
    // This checks the indices too.
    let mesh = MeshIndex::with_options(vertices, faces, options)?;
    let mut is_used = vec![false; vertices.len()];
    faces.as_flattened().iter().for_each(|&vertex| is_used[vertex as usize] = true);
    let used = vertices.iter().zip(is_used).filter(|vertex| vertex.1);
    let used = used.map(|(&vertex, _)| Vec3::from(vertex));
    Ok((Layer::mesh(mesh), Subject::new(used, trimmed_mesh_bounds(vertices, faces))))
}

/// The places that lie within a picture's frame.
fn marks(places: &[Measurement], picture: &Picture, view: &View) -> Result<Vec<Mark>, Error> {
    let [width, height] = [view.width, view.height].map(f64::from);
    let mut marks = Vec::new();
    for (place, number) in places.iter().zip(1..) {
        let [column, row, depth] = view.project(place.at);
        let at @ [x, y] = [column + 0.5, row + 0.5];
        if (0.0..width).contains(&x) && (0.0..height).contains(&y) {
            let front = picture.pick(x as u32, y as u32)?;
            let cover = front.map_or(0.0, |front| depth - view.project(front.position.into())[2]);
            marks.push(Mark { number, at, is_hidden: cover > COVER * height * view.pixel });
        }
    }
    Ok(marks)
}

/// A PNG with as many levels of colour as fit in `bytes`. A palette would be smaller still, but
/// could lose the rare colour of a small defect.
pub fn encode(pixels: &[[u8; 4]], [width, height]: [u32; 2], bytes: usize) -> Vec<u8> {
    let mut png = Vec::new();
    // Each step divides 255, so white stays white.
    for step in [3, 5, 15] {
        let level = |channel: u8| ((u16::from(channel) + step / 2) / step * step) as u8;
        let pixels = pixels.iter().map(|pixel| pixel.map(level)).collect();
        let image = Image { width, height, pixels };
        png = image.to_png().expect("PNG holds a picture of this size");
        if png.len() <= bytes {
            break;
        }
    }
    png
}

/// Where a picture is taken from, and its size in pixels.
pub struct Viewpoint {
    /// From the subject towards the eye.
    from: Vec3,
    pub size: [u32; 2],
}

/// The points that the pictures must show.
pub struct Subject {
    points: Vec<Vec3>,
    bounds: Bounds,
    /// The direction that it faces, if it is flat like terrain, a wall or a plate.
    pub facing: Option<Vec3>,
    /// Whether any point was left out.
    pub has_outliers: bool,
}

impl Subject {
    /// Takes the points that lie in or near the `trimmed_bounds`.
    pub fn new(points: impl Iterator<Item = Vec3>, trimmed_bounds: Bounds) -> Self {
        let (centre, half) = (trimmed_bounds.centre(), (trimmed_bounds.size() * 0.5).to_array());
        let margin = MARGIN * trimmed_bounds.size().length();
        let is_near = |point: &Vec3| {
            let offset = (*point - centre).to_array();
            (0..3).all(|axis| offset[axis].abs() <= half[axis] + margin)
        };
        let (points, outliers): (Vec<_>, Vec<_>) = points.partition(is_near);
        let step = points.len().div_ceil(SHAPE_PROBES).max(1);
        let facing = facing(&Vec::from_iter(points.iter().copied().step_by(step)));
        let bounds = Bounds::around(points.iter().copied());
        Self { points, bounds, facing, has_outliers: !outliers.is_empty() }
    }

    /// The sizes suit the grid layouts of `style.css`.
    pub fn viewpoints(&self) -> Vec<Viewpoint> {
        let [x, y, z] = Vec3::AXES;
        let view = |size| move |from| Viewpoint { from, size };
        let Some(normal) = self.facing else {
            // Two opposite corners see every side between them.
            let corner = Vec3::new(0.5, -0.72, 0.48);
            let size = self.bounds.size();
            let broadside = if size.x >= size.y { -y } else { x };
            let large = [corner, -corner].map(view([680, 560]));
            let small = [z, -z, broadside, -broadside].map(view([360, 330]));
            return large.into_iter().chain(small).collect();
        };
        let slanted = match normal.z > ALIGNED_COS {
            true => [1.0, -1.0].map(|way| z * 0.62 + (x * 0.4 - y * 0.68) * way),
            false => [1.0, -1.0].map(|way| normal + z.cross(normal) * way + z * 0.5),
        };
        let small = [slanted[0], slanted[1], -normal].map(view([480, 290]));
        [view([960, 880])(normal)].into_iter().chain(small).collect()
    }

    /// It together with other points, and a viewpoint on its side of them if they form a table.
    fn among(&self, others: &[[f64; 3]]) -> (Self, Viewpoint) {
        let others: Vec<Vec3> = others.iter().map(|&point| point.into()).collect();
        let away = self.bounds.centre() - Bounds::trimmed(&others, 0.25).centre();
        let up = Plane::fit(&others)
            .map_or(Vec3::AXES[2], |plane| plane.normal * 1f64.copysign(plane.normal.dot(away)));
        let corner = Vec3::new(-0.5, -0.72, 0.0);
        let aside = Some((corner - up * up.dot(corner)).unit_or_zero())
            .filter(|aside| *aside != Vec3::ZERO);
        let from = up * 0.7 + aside.unwrap_or(up.perpendicular());
        let points = [&self.points[..], &others].concat();
        let bounds = Bounds::around(points.iter().copied());
        (Self { points, bounds, ..*self }, Viewpoint { from, size: [760, 400] })
    }

    /// The camera is orthographic, so that lengths compare across a picture.
    pub fn camera(&self, viewpoint: &Viewpoint) -> Camera {
        let mut camera = Camera::new(viewpoint.from.to_array(), [0.0; 3]);
        camera.orthographic = true;
        let [width, height] = viewpoint.size.map(f64::from);
        camera.framing(self.bounds, self.points.iter().copied(), width / height)
    }
}

impl Viewpoint {
    /// Such as "From +x −y +z".
    pub fn name(&self) -> String {
        let parts = self.from.unit_or_zero().to_array().into_iter().zip(['x', 'y', 'z']);
        parts.filter(|(part, _)| part.abs() > 0.25).fold("From".into(), |name, (part, axis)| {
            format!("{name} {}{axis}", if part > 0.0 { '+' } else { '\u{2212}' })
        })
    }
}

/// The PCA normal of a flat shape, snapped to an axis if it is near one.
fn facing(points: &[Vec3]) -> Option<Vec3> {
    let normal = Plane::fit(points)?.normal;
    let axis = Vec3::AXES[normal.major_axis()];
    let normal = match normal.dot(axis) {
        along if along.abs() > ALIGNED_COS => axis,
        _ => normal * 1f64.copysign(normal.z),
    };
    let across = normal.perpendicular().unit_or_zero();
    let local = |&point: &Vec3| {
        Vec3::from([across, normal.cross(across), normal].map(|way| way.dot(point - points[0])))
    };
    let size = Bounds::trimmed(&Vec::from_iter(points.iter().map(local)), 0.02).size();
    (size.z < FLAT * size.x.min(size.y)).then_some(normal)
}

/// Weighs faces by area, as the vertices of a machined part crowd into its details.
fn trimmed_mesh_bounds(vertices: &[[f64; 3]], faces: &[[u32; 3]]) -> Bounds {
    trimmed_bounds(faces.iter().map(|face| {
        let corners @ [a, b, c] = face.map(|vertex| Vec3::from(vertices[vertex as usize]));
        (corners, (b - a).cross(c - a).length())
    }))
}
