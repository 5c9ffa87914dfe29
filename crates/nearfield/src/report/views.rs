//! Chooses the sides that a section is seen from, and what its pictures take in.

use nearfield_core::geometry::{Bounds, Plane, Vec3};

use crate::scene::Camera;

/// Points within this share of the bulk's diagonal from it belong in the pictures.
const MARGIN: f64 = 0.25;
/// A shape is flat if it is thinner than this share of its width.
const FLAT: f64 = 0.3;
/// The cosine of 20 degrees. A flat shape that faces an axis more nearly is seen along it.
const SQUARE: f64 = 0.94;
/// The points that judge the shape.
const PROBES: usize = 4096;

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
    pub has_strays: bool,
}

impl Subject {
    /// Takes the points that lie in or near the `bulk`.
    pub fn new(points: impl Iterator<Item = Vec3>, bulk: Bounds) -> Self {
        let (centre, half) = (bulk.centre(), (bulk.size() * 0.5).to_array());
        let margin = MARGIN * bulk.size().length();
        let is_near = |point: &Vec3| {
            let offset = (*point - centre).to_array();
            (0..3).all(|axis| offset[axis].abs() <= half[axis] + margin)
        };
        let (points, strays): (Vec<_>, Vec<_>) = points.partition(is_near);
        let step = points.len().div_ceil(PROBES).max(1);
        let facing = facing(&Vec::from_iter(points.iter().copied().step_by(step)));
        let bounds = Bounds::around(points.iter().copied());
        Self { points, bounds, facing, has_strays: !strays.is_empty() }
    }

    /// The sizes suit the grids of the style sheet.
    pub fn viewpoints(&self) -> Vec<Viewpoint> {
        let [x, y, z] = Vec3::AXES;
        let view = |size| move |from| Viewpoint { from, size };
        let Some(normal) = self.facing else {
            // Two opposite corners see every side between them.
            let (corner, size) = (Vec3::new(0.5, -0.72, 0.48), self.bounds.size());
            let broadside = if size.x >= size.y { -y } else { x };
            let large = [corner, -corner].map(view([680, 560]));
            let small = [z, -z, broadside, -broadside].map(view([360, 330]));
            return large.into_iter().chain(small).collect();
        };
        let slanted = match normal.z > SQUARE {
            true => [1.0, -1.0].map(|way| z * 0.62 + (x * 0.4 - y * 0.68) * way),
            false => [1.0, -1.0].map(|way| normal + z.cross(normal) * way + z * 0.5),
        };
        let small = [slanted[0], slanted[1], -normal].map(view([480, 290]));
        [view([960, 880])(normal)].into_iter().chain(small).collect()
    }

    /// Rays are parallel, so that lengths compare across a picture.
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

fn facing(points: &[Vec3]) -> Option<Vec3> {
    let normal = Plane::fit(points)?.normal;
    let axis = Vec3::AXES[normal.major_axis()];
    let normal = match normal.dot(axis) {
        along if along.abs() > SQUARE => axis,
        _ => normal * 1f64.copysign(normal.z),
    };
    let across = normal.perpendicular().unit_or_zero();
    let local = |&point: &Vec3| {
        Vec3::from([across, normal.cross(across), normal].map(|way| way.dot(point - points[0])))
    };
    let size = Bounds::trimmed(&Vec::from_iter(points.iter().map(local)), 0.02).size();
    (size.z < FLAT * size.x.min(size.y)).then_some(normal)
}
