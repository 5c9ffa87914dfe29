//! Generated meshes, poses and queries.

use std::f64::consts::TAU;
use std::sync::Arc;

use fastrand::Rng;
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::surface::Surface;

pub type Point = [f64; 3];

#[derive(Clone, Default, serde::Deserialize)]
pub struct Shape {
    pub vertices: Vec<Point>,
    pub faces: Vec<[u32; 3]>,
}

/// A point of the cube from -1 to 1.
pub fn uniform(rng: &mut Rng) -> Vec3 {
    [(); 3].map(|()| 2.0 * rng.f64() - 1.0).into()
}

pub fn power_of_ten(rng: &mut Rng, low: f64, high: f64) -> f64 {
    10f64.powf(low + (high - low) * rng.f64())
}

pub fn directions(rng: &mut Rng, count: usize) -> Vec<Point> {
    let along_axes = |rng: &mut Rng| [(); 3].map(|()| f64::from(rng.i8(-1..=1)));
    (0..count).map(|i| if i % 4 == 0 { along_axes(rng) } else { uniform(rng).to_array() }).collect()
}

/// A rotation, a scale and a shift.
#[derive(Clone, Copy)]
pub struct Pose {
    axes: [Vec3; 3],
    pub scale: f64,
    shift: Vec3,
}

impl Pose {
    pub const IDENTITY: Self = Self { axes: Vec3::AXES, scale: 1.0, shift: Vec3::ZERO };

    pub fn rotation(rng: &mut Rng) -> Self {
        let x = uniform(rng).unit_or_zero();
        let y = x.cross(uniform(rng)).unit_or_zero();
        Self { axes: [x, y, x.cross(y)], ..Self::IDENTITY }
    }

    /// In turn: no change, a rotation, a rotation at any scale, and both ways into map coordinates.
    pub fn of_round(round: u64, rng: &mut Rng) -> Self {
        let map = Vec3::new(500_000.0, 5_400_000.0, 300.0);
        match round % 5 {
            0 => Self::IDENTITY,
            1 => Self::rotation(rng),
            2 => Self { scale: power_of_ten(rng, -9.0, 9.0), ..Self::rotation(rng) },
            3 => Self { shift: map, ..Self::rotation(rng) },
            _ => Self { shift: map, ..Self::IDENTITY },
        }
    }

    pub fn apply(&self, point: Point) -> Point {
        (Vec3::from(self.axes.map(|axis| axis.dot(point.into()))) * self.scale + self.shift)
            .to_array()
    }

    pub fn apply_all(&self, points: &[Point]) -> Vec<Point> {
        points.iter().map(|&point| self.apply(point)).collect()
    }
}

impl Shape {
    pub fn soup(triangles: impl IntoIterator<Item = [Vec3; 3]>) -> Self {
        let vertices: Vec<Point> = triangles.into_iter().flatten().map(Vec3::to_array).collect();
        let faces = (0..vertices.len() as u32).step_by(3).map(|i| [i, i + 1, i + 2]).collect();
        Self { vertices, faces }
    }

    /// The surface `position(i, j)` for `i` and `j` up to `steps`, facing along i x j.
    pub fn patch(steps: [u32; 2], position: impl Fn(u32, u32) -> Vec3) -> Self {
        let cells = (0..steps[0]).flat_map(|i| (0..steps[1]).map(move |j| (i, j)));
        Self::soup(cells.flat_map(|(i, j)| {
            let [a, b, c, d] =
                [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)].map(|(i, j)| position(i, j));
            [[a, b, c], [a, c, d]]
        }))
    }

    /// The unit cube, with each side cut into `steps` by `steps` squares.
    pub fn cube(steps: u32) -> Self {
        let sides = (0..6).map(|side| {
            let [u, v, w] = [0, 1, 2].map(|i| Vec3::AXES[(side + i) % 3]);
            let (u, v, base) = if side < 3 { (u, v, w) } else { (v, u, Vec3::ZERO) };
            let share = |i| f64::from(i) / f64::from(steps);
            Self::patch([steps; 2], |i, j| base + u * share(i) + v * share(j))
        });
        sides.fold(Self::default(), Self::with)
    }

    /// The unit sphere, of `12 * steps^2` faces.
    pub fn sphere(steps: u32) -> Self {
        Self::cube(steps).map(|point| (point - Vec3::new(0.5, 0.5, 0.5)).unit_or_zero())
    }

    /// A closed ring whose tube has ridges.
    pub fn torus(around: u32, tube: u32) -> Self {
        Self::patch([around, tube], |i, j| {
            let turn = |i: u32, steps: u32| TAU * f64::from(i % steps) / f64::from(steps);
            let (u, v) = (turn(i, around), turn(j, tube));
            let radius = 0.3 + 0.05 * (5.0 * u).sin() * (3.0 * v).cos();
            let reach = 1.0 + radius * v.cos();
            Vec3::new(reach * u.cos(), reach * u.sin(), radius * v.sin())
        })
    }

    /// An open height field.
    pub fn terrain(steps: u32) -> Self {
        Self::patch([steps; 2], |i, j| {
            let (x, y) = (f64::from(i) / f64::from(steps), f64::from(j) / f64::from(steps));
            Vec3::new(x, y, 0.1 * (9.0 * x).sin() * (7.0 * y).cos())
        })
    }

    pub fn with(mut self, other: Self) -> Self {
        let first = self.vertices.len() as u32;
        self.vertices.extend(other.vertices);
        self.faces.extend(other.faces.iter().map(|face| face.map(|index| first + index)));
        self
    }

    pub fn map(mut self, mut change: impl FnMut(Vec3) -> Vec3) -> Self {
        self.vertices.iter_mut().for_each(|point| *point = change((*point).into()).to_array());
        self
    }

    pub fn placed(self, scale: f64, shift: Point) -> Self {
        self.map(|point| point * scale + shift.into())
    }

    pub fn posed(self, pose: &Pose) -> Self {
        Self { vertices: pose.apply_all(&self.vertices), ..self }
    }

    pub fn reversed(mut self) -> Self {
        self.faces.iter_mut().for_each(|face| face.reverse());
        self
    }

    /// The same surface, with its faces and their corners in another order.
    pub fn shuffled(mut self, rng: &mut Rng) -> Self {
        rng.shuffle(&mut self.faces);
        self.faces.iter_mut().for_each(|face| face.rotate_left(rng.usize(..3)));
        self
    }

    pub fn surface(&self) -> Arc<Surface> {
        Arc::new(Surface::new((&self.vertices).into(), &self.faces).unwrap())
    }

    pub fn corners(&self, face: usize) -> [Vec3; 3] {
        self.faces[face].map(|index| self.vertices[index as usize].into())
    }

    /// A corner, the middle of an edge, or a point within a face.
    pub fn point_on(&self, rng: &mut Rng) -> Vec3 {
        let [a, b, c] = self.corners(rng.usize(..self.faces.len()));
        match rng.u8(..3) {
            0 => a,
            1 => (a + b) * 0.5,
            _ => a + (b - a) * (0.5 * rng.f64()) + (c - a) * (0.5 * rng.f64()),
        }
    }

    /// Points on the surface, straight under it, and from very near to very far.
    pub fn queries(&self, rng: &mut Rng, count: usize) -> Vec<Point> {
        let query = |i| {
            let offset = match i % 8 {
                0 => Vec3::ZERO,
                1 => Vec3::AXES[2] * (rng.f64() - 0.7),
                2 => uniform(rng) * power_of_ten(rng, -16.0, -3.0),
                3 => uniform(rng) * power_of_ten(rng, 0.0, 12.0),
                _ => uniform(rng) * power_of_ten(rng, -3.0, 0.3),
            };
            (self.point_on(rng) + offset).to_array()
        };
        (0..count).map(query).collect()
    }
}
