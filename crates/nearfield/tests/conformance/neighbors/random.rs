//! Random clouds of every awkward kind, at every scale. `NEARFIELD_ROUNDS` asks for more.

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::geometry::Vec3;

use super::backends::{ANY, Backends, OTHERS, OWN, given};
use crate::shapes::{Point, directions};

pub fn cube(random: &mut Rng, len: usize) -> Vec<Point> {
    (0..len).map(|_| [(); 3].map(|()| 2.0 * random.f64() - 1.0)).collect()
}

fn shaped(random: &mut Rng, len: usize, shape: impl Fn(Point) -> Point) -> Vec<Point> {
    cube(random, len).into_iter().map(shape).collect()
}

/// Seen from its centre, every point is almost tied.
fn sphere(random: &mut Rng, len: usize) -> Vec<Point> {
    let mut points =
        shaped(random, len, |[x, y, z]| [x, y, z].map(|c| c / (x * x + y * y + z * z).sqrt()));
    points[0] = [0.0; 3];
    points
}

pub fn copies(random: &mut Rng, len: usize) -> Vec<Point> {
    let places = cube(random, len);
    let max_copies = [2, 12, 100, 700][random.usize(..4)];
    places
        .into_iter()
        .flat_map(|place| vec![place; random.usize(1..=max_copies)])
        .take(len)
        .collect()
}

/// Clumps within clumps, from the size of the cloud down to that of its rounding.
pub fn clumps(random: &mut Rng, len: usize) -> Vec<Point> {
    let mut points = cube(random, len);
    for i in 1..len {
        let near = points[random.usize(..i.min(6))];
        let size = 10f64.powi(-random.i32(0..18));
        points[i] = [0, 1, 2].map(|axis| near[axis] + size * points[i][axis]);
    }
    points
}

/// A cube with outliers, from far to not finite.
pub fn remote(random: &mut Rng, len: usize) -> Vec<Point> {
    let mut points = cube(random, len);
    for value in
        [1e3, -1e6, 1e9, 1e19, -1e30, 1e60, 1e300, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]
    {
        points[random.usize(..len)][random.usize(..3)] = value;
    }
    points
}

pub fn line(random: &mut Rng, len: usize) -> Vec<Point> {
    shaped(random, len, |[t, ..]| [t, 0.3 * t, -0.7 * t])
}

pub fn plane(random: &mut Rng, len: usize) -> Vec<Point> {
    shaped(random, len, |[x, y, _]| [x, y, 0.0])
}

/// Its ties are all but exact.
pub fn lattice(random: &mut Rng, len: usize) -> Vec<Point> {
    shaped(random, len, |point| point.map(|c| (6.0 * c).round() * 0.1))
}

fn grid(_: &mut Rng, len: usize) -> Vec<Point> {
    (0..len).map(|n| [(n / 50) as f64, (n % 50) as f64, 0.0]).collect()
}

macro_rules! agree_on {
    ($($kind:ident),+) => {
        pub mod agree_on {
            $(fn $kind(device: nearfield::Device) {
                super::check_kind(device, stringify!($kind), super::$kind);
            })+
            tests! { NEIGHBORS: $($kind),+; }
        }
    };
}

agree_on!(cube, sphere, copies, clumps, remote, line, plane, lattice, grid);
modules!(agree_on);

/// A scale and a shift. The last three leave the range of float32's squares, or of float64's.
const PLACES: [(f64, f64); 7] =
    [(1.0, 0.0), (1.0, 5.4e6), (1e-9, 0.0), (1e9, 0.0), (1e-21, 0.0), (1e20, 0.0), (1e-160, 0.0)];

/// Rounds take turns with these. The largest is sorted in buckets, and has three levels of nodes.
const SIZES: [std::ops::Range<usize>; 4] = [1100..1500, 1..70, 70..600, 4200..5000];

fn check_kind(device: Device, name: &str, kind: fn(&mut Rng, usize) -> Vec<Point>) {
    for round in 0..crate::random::rounds() as usize {
        let mut random = Rng::with_seed((round * 100 + name.len()) as u64);
        let len = random.usize(SIZES[round % 4].clone());
        let (scale, shift) = PLACES[round % 7];
        let place = |points: Vec<Point>| {
            points.into_iter().map(|point| point.map(|c| c * scale + shift)).collect::<Vec<_>>()
        };
        let mut points = place(kind(&mut random, len));
        random.shuffle(&mut points);
        let mut queries = place([kind(&mut random, 150), remote(&mut random, 100)].concat());
        queries.extend(points.iter().take(50));
        check(
            &Backends::new(device, format!("{name} in round {round}"), &points),
            &queries,
            len,
            &mut random,
        );
    }
}

fn check(backends: &Backends, queries: &[Point], len: usize, random: &mut Rng) {
    let ks = [
        1,
        2 + random.usize(..6),
        8,
        9 + random.usize(..40),
        50,
        51 + random.usize(..200),
        256,
        600,
    ];
    let found = backends.nearest_for_each(given(queries), &ks, ANY);
    let own = if random.bool() { OWN } else { OTHERS };
    backends.nearest_for_each(own, &ks[..if len > 600 { 5 } else { 8 }], ANY);

    // A radius that one of the points meets exactly, and one that it just misses.
    let met =
        found.distance[(250 + random.usize(..len.min(50))) * 600 + random.usize(..len.min(60))];
    for radius in [met, met.next_down().max(0.0)] {
        backends.nearest_for_each(given(queries), &ks[..5], radius);
        backends.within(given(queries), radius);
    }
    if len <= 2000 {
        backends.within(own, met);
        backends.nearest(OTHERS, ks[3], met);
    }
    backends.within(given(&queries[140..180]), ANY);

    ks.into_iter().for_each(|k| backends.distance_sums(given(queries), k));
    backends.distance_sums(OWN, ks[3]);
    if (1e-70..1e70).contains(&met) {
        let unit = |axis: Point| (Vec3::from(axis) / Vec3::from(axis).length()).to_array();
        let axes: Vec<_> = directions(random, queries.len()).into_iter().map(unit).collect();
        for (radius, reach) in [(met, met), (met.next_down(), 30.0 * met), (1e3 * met, 0.5 * met)] {
            backends.probe_sums(queries, &axes, radius, reach);
        }
    }
}
