//! Meshes as exporters and scanners spoil them.

use fastrand::Rng;
use nearfield_core::geometry::Vec3;

use crate::shapes::{Shape, uniform};

impl Shape {
    /// The box between two corners.
    pub fn block(low: [f64; 3], high: [f64; 3]) -> Self {
        let along = |at: f64, axis: usize| low[axis] + at * (high[axis] - low[axis]);
        Self::cube(1).map(|at| Vec3::new(along(at.x, 0), along(at.y, 1), along(at.z, 2)))
    }

    pub fn triangles(&self) -> impl Iterator<Item = [Vec3; 3]> {
        (0..self.faces.len()).map(|face| self.corners(face))
    }

    /// Each face shrunk towards its middle, so that no two share a vertex.
    pub fn shrunk(&self, share: f64) -> Self {
        Self::soup(
            self.triangles().map(|[a, b, c]| {
                [a, b, c].map(|corner| corner + ((a + b + c) / 3.0 - corner) * share)
            }),
        )
    }

    /// Without the faces for which `is_lost` holds.
    pub fn without(&self, mut is_lost: impl FnMut([Vec3; 3]) -> bool) -> Self {
        Self::soup(self.triangles().filter(|&corners| !is_lost(corners)))
    }

    /// A tube that runs on for a tenth of a turn through its own start.
    pub fn tube_through_itself() -> Self {
        let at = |i: u32, j: u32| {
            let along = 2.2 * std::f64::consts::PI * f64::from(i) / 40.0;
            let around = std::f64::consts::TAU * f64::from(j % 12) / 12.0;
            let radius = 0.6 + 0.02 * along + 0.2 * around.cos();
            Vec3::new(radius * along.cos(), radius * along.sin(), 0.2 * around.sin())
        };
        let ends = (1..11).flat_map(|j| {
            [[at(0, 0), at(0, j), at(0, j + 1)], [at(40, 0), at(40, j + 1), at(40, j)]]
        });
        Self::patch([40, 12], at).with(Self::soup(ends))
    }

    /// A closed cone whose side and base are fans.
    pub fn cone(steps: u32) -> Self {
        let rim = |i: u32| {
            let turn = std::f64::consts::TAU * f64::from(i % steps) / f64::from(steps);
            Vec3::new(turn.cos(), turn.sin(), -0.3)
        };
        let (apex, hub) = (Vec3::new(0.0, 0.0, 0.7), Vec3::new(0.0, 0.0, -0.3));
        Self::soup((0..steps).flat_map(|i| [[rim(i), rim(i + 1), apex], [rim(i + 1), rim(i), hub]]))
    }

    pub fn moebius_strip() -> Self {
        Self::patch([40, 1], |i, j| {
            let (i, j) = if i == 40 { (0, 1 - j) } else { (i, j) };
            let turn = std::f64::consts::TAU * f64::from(i) / 40.0;
            let across = f64::from(j) - 0.5;
            let reach = 2.0 + across * (turn / 2.0).cos();
            Vec3::new(reach * turn.cos(), reach * turn.sin(), across * (turn / 2.0).sin())
        })
    }
}

/// A damaged solid, and the balls beyond which no sign may have changed.
pub struct Damaged {
    pub shape: Shape,
    pub damaged_balls: Vec<(Vec3, f64)>,
}

pub type Damage = fn(&Shape, &mut Rng) -> Damaged;

fn harmless(shape: Shape) -> Damaged {
    Damaged { shape, damaged_balls: Vec::new() }
}

/// Twice the ball about a face.
fn ball_around([a, b, c]: [Vec3; 3]) -> (Vec3, f64) {
    let middle = (a + b + c) / 3.0;
    (
        middle,
        2.0 * [a, b, c].map(|corner| (corner - middle).length()).into_iter().fold(0.0, f64::max),
    )
}

/// With some faces lost: no more than this share of the area.
fn holed(shape: &Shape, share: f64, rng: &mut Rng) -> Damaged {
    let area = |[a, b, c]: [Vec3; 3]| (b - a).cross(c - a).length();
    let mut left = share * shape.triangles().map(area).sum::<f64>();
    let mut damaged_balls = Vec::new();
    let shape = shape.without(|corners| {
        let is_lost = rng.f64() < share && area(corners) < left;
        left -= if is_lost { area(corners) } else { 0.0 };
        damaged_balls.extend(is_lost.then(|| ball_around(corners)));
        is_lost
    });
    Damaged { shape, damaged_balls }
}

/// With some faces cut in two across an edge, whose other face stays whole.
pub fn with_t_junctions(shape: &Shape, rng: &mut Rng) -> Shape {
    Shape::soup(shape.triangles().flat_map(|[a, b, c]| {
        let middle = a + (b - a) * (0.2 + 0.6 * rng.f64());
        if rng.f64() < 0.1 { vec![[a, middle, c], [middle, b, c]] } else { vec![[a, b, c]] }
    }))
}

fn with_strays(shape: &Shape, rng: &mut Rng) -> Damaged {
    let loose = |rng: &mut Rng| {
        let middle = uniform(rng) * 2.5;
        [(); 3].map(|()| middle + uniform(rng) * 0.04)
    };
    let mut strays: Vec<[Vec3; 3]> = (0..4).map(|_| loose(rng)).collect();
    for _ in 0..3 {
        let [a, b, _] = shape.corners(rng.usize(..shape.faces.len()));
        strays.push([a, b, (a + b) * 0.5 + uniform(rng) * 0.04]);
    }
    let damaged_balls = strays.iter().copied().map(ball_around).collect();
    Damaged { shape: shape.clone().with(Shape::soup(strays)), damaged_balls }
}

fn with_some_turned(mut shape: Shape, rng: &mut Rng) -> Shape {
    shape.faces.iter_mut().filter(|_| rng.f64() < 0.2).for_each(|face| face.reverse());
    shape
}

/// Every kind of damage. Gaps are at most 0.002 wide on faces of up to 0.2.
pub const DAMAGES: [(&str, Damage); 14] = [
    ("hairline cracks", |shape, _| harmless(shape.shrunk(1e-7))),
    ("cracks of 1%", |shape, _| harmless(shape.shrunk(0.01))),
    ("jittered corners", |shape, rng| {
        harmless(shape.shrunk(0.0).map(|at| at + uniform(rng) * 2e-4))
    }),
    ("a few jittered corners", |shape, rng| {
        harmless(
            shape
                .shrunk(0.0)
                .map(|at| at + uniform(rng) * if rng.f64() < 0.004 { 2e-4 } else { 0.0 }),
        )
    }),
    ("T-junctions", |shape, rng| harmless(with_t_junctions(shape, rng))),
    ("cracked T-junctions", |shape, rng| harmless(with_t_junctions(shape, rng).shrunk(1e-4))),
    ("cracked and turned", |shape, rng| harmless(with_some_turned(shape.shrunk(1e-5), rng))),
    ("a few holes", |shape, rng| holed(shape, 0.005, rng)),
    ("many holes", |shape, rng| holed(shape, 0.1, rng)),
    ("holes, inside out", |shape, rng| holed(&shape.clone().reversed(), 0.005, rng)),
    ("stray faces", with_strays),
    ("repeated faces", |shape, rng| {
        harmless(shape.clone().with(shape.without(|_| rng.f64() < 0.95)))
    }),
    ("double-sided", |shape, _| harmless(shape.clone().with(shape.clone().reversed()))),
    ("cracked and double-sided", |shape, _| {
        harmless(shape.shrunk(1e-4).with(shape.shrunk(1e-4).reversed()))
    }),
];
