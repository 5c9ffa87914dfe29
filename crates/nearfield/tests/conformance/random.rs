//! Seeded families of awkward meshes, each in every kind of pose.

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::backend::Search;
use nearfield_core::geometry::{Triangle, Vec3};
use nearfield_core::mesh::sign::SignMethod;

use crate::backends::{Backends, search};
use crate::insertion;
use crate::shapes::{Point, Pose, Shape, directions, power_of_ten, uniform};

pub fn rounds() -> u64 {
    std::env::var("NEARFIELD_ROUNDS").map_or(10, |text| text.parse().unwrap())
}

/// So many queries that a GPU searches for them in packets. They crowd about the given ones, and a
/// few are not finite.
fn check_crowd(backends: &Backends, points: &[Point], rng: &mut Rng) {
    let size = backends.surface.diagonal;
    let near = |row: usize| {
        let spread =
            if row.is_multiple_of(997) { f64::NAN } else { size * power_of_ten(rng, -20.0, -1.0) };
        (Vec3::from(points[row % points.len()]) + uniform(rng) * spread).to_array()
    };
    let crowd: Vec<Point> = (0..210_001).map(near).collect();
    for max_distance in [f64::INFINITY, 0.01 * size] {
        let search = Search { max_distance, ..search(SignMethod::Auto) };
        backends.check_nearest(&crowd, search, &backends.fastest_nearest(&crowd, search));
    }
}

fn check_family(device: Device, name: &str, make: impl Fn(&mut Rng) -> Shape) {
    for round in 0..rounds() {
        let mut rng = Rng::with_seed(round);
        let shape = make(&mut rng).shuffled(&mut rng);
        let pose = Pose::of_round(round, &mut rng);
        let points = pose.apply_all(&shape.queries(&mut rng, 400));
        let label = format!("{name} in round {round}");
        let shape = shape.posed(&pose);
        Backends::new(device, &label, &shape)
            .check_all(&points, &directions(&mut rng, points.len()));
        if device == Device::Cpu {
            insertion::check_any(&label, &shape, &points);
        } else if device == Device::Cuda && round % 4 == 0 {
            check_crowd(&Backends::new(device, &label, &shape), &points, &mut rng);
        }
    }
}

/// A needle or a cap, from merely thin to no width at all.
fn sliver(rng: &mut Rng) -> [Vec3; 3] {
    let start = uniform(rng);
    let base = uniform(rng) * power_of_ten(rng, -2.0, 0.0);
    let along = [0.0, 1.0, rng.f64()][rng.usize(..3)];
    [start, start + base, start + base * along + uniform(rng) * power_of_ten(rng, -20.0, -1.0)]
}

fn slivers(device: Device) {
    check_family(device, "slivers", |rng| Shape::soup((0..rng.usize(1..600)).map(|_| sliver(rng))));
}

fn soups_of_all_sizes(device: Device) {
    check_family(device, "soup", |rng| {
        Shape::soup((0..rng.usize(1..1500)).map(|_| {
            let centre = uniform(rng);
            let size = power_of_ten(rng, -6.0, 0.5);
            [(); 3].map(|()| centre + uniform(rng) * size)
        }))
    });
}

fn lattice_faces_that_tie_repeat_and_collapse(device: Device) {
    check_family(device, "lattice", |rng| {
        let count = rng.usize(1..900);
        let mut corner = || [(); 3].map(|()| f64::from(rng.u8(..3))).into();
        Shape::soup((0..count).map(|_| [corner(), corner(), corner()]))
    });
}

fn duplicated_and_turned_faces(device: Device) {
    check_family(device, "duplicates", |rng| {
        let mut shape = Shape::sphere(6);
        for _ in 0..rng.usize(..40) {
            let face = rng.usize(..shape.faces.len());
            shape.faces.extend(vec![shape.faces[face]; rng.usize(..20)]);
            shape.faces[face].reverse();
        }
        shape
    });
}

fn closed_surfaces(device: Device) {
    check_family(device, "torus", |rng| Shape::torus(rng.u32(3..70), rng.u32(3..40)));
    check_family(device, "cube", |rng| Shape::cube(rng.u32(1..12)));
}

fn open_surfaces_with_holes(device: Device) {
    check_family(device, "terrain", |rng| {
        let mut shape = Shape::terrain(rng.u32(2..45)).shuffled(rng);
        shape.faces.truncate(shape.faces.len() * 9 / 10);
        shape
    });
}

fn solids_that_overlap(device: Device) {
    check_family(device, "solids", |rng| {
        let solid = |i| {
            let shape = if i % 2 == 0 { Shape::cube(3) } else { Shape::sphere(3) };
            shape.posed(&Pose::rotation(rng)).placed(0.2 + rng.f64(), uniform(rng).to_array())
        };
        (0..9).map(solid).fold(Shape::default(), Shape::with)
    });
}

fn far_outliers(device: Device) {
    check_family(device, "outliers", |rng| {
        let outlier = |i: u32| {
            let place = uniform(rng) * power_of_ten(rng, 2.0, 30.0);
            Shape::cube(1 + i % 2).placed(1.0, place.to_array())
        };
        (0..3).map(outlier).fold(Shape::torus(40, 20), Shape::with)
    });
}

fn fans_of_long_faces(device: Device) {
    check_family(device, "fan", |rng| {
        let count = rng.u32(3..700);
        let rim = |i: u32| {
            let angle = std::f64::consts::TAU * f64::from(i % count) / f64::from(count);
            Vec3::new(angle.cos(), angle.sin(), 0.0)
        };
        Shape::soup(
            (0..count).flat_map(|i| {
                [[rim(i), rim(i + 1), Vec3::AXES[2]], [rim(i + 1), rim(i), Vec3::ZERO]]
            }),
        )
    });
}

/// The margins of the BVH rest on this bound, so it is checked against a construction.
fn the_distance_to_a_sliver_errs_by_a_few_roundings() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..200_000 {
        let width = power_of_ten(&mut rng, -20.0, 0.0);
        let apex = [0.0, 1.0, rng.f64()][rng.usize(..3)];
        let gap = power_of_ten(&mut rng, -12.0, 1.0);
        let inside = 0.5 * rng.f64();
        let (point, expected) = match rng.u8(..4) {
            0 => ([0.5 + inside * (apex - 0.5), inside * width, gap], gap),
            1 => ([-3.0 * gap, 0.0, 4.0 * gap], 5.0 * gap),
            2 => ([apex, 2.0 * inside * width, gap], gap),
            _ => ([rng.f64(), -gap, 0.0], gap),
        };
        let pose = Pose::rotation(&mut rng);
        let mut corners =
            [[0.0; 3], [1.0, 0.0, 0.0], [apex, width, 0.0]].map(|at| pose.apply(at).into());
        rng.shuffle(&mut corners);
        let found = Triangle::new(corners).closest(pose.apply(point).into()).distance;
        assert!(
            (found - expected).abs() < 1e-14 * (1.0 + expected),
            "{found:e}, not {expected:e}: {corners:?}"
        );
    }
}

tests! {
    RAYS:
        slivers,
        soups_of_all_sizes,
        lattice_faces_that_tie_repeat_and_collapse,
        duplicated_and_turned_faces,
        closed_surfaces,
        open_surfaces_with_holes,
        solids_that_overlap,
        far_outliers,
        fans_of_long_faces;
    ONCE: the_distance_to_a_sliver_errs_by_a_few_roundings;
}
