//! Periodic cells, pairs, and a radius for each query, on clouds of every awkward kind.

use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use nearfield::{
    Cell, CloudDistanceOptions, CloudIndex, Device, IndexOptions, NormalOptions, Orientation,
    Queries,
};
use nearfield_core::cloud::tiling::{Extent, Tiling};
use nearfield_core::cloud::{Rows, Table, cell};
use nearfield_core::cpu::{self, CpuCloud, SimdLevel};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;

use super::backends::given;
use super::random::{clumps, copies, cube, lattice, line, plane, remote};
use crate::shapes::{Point, Pose};

const ALL: [bool; 3] = [true; 3];

/// The index under test, and its reference: the brute force for the CPU, and else the CPU.
struct Indexes(String, [CloudIndex; 2]);

impl Indexes {
    fn new(device: Device, label: String, points: &[Point], cell: Option<Cell>) -> Self {
        let reference = if device == Device::Cpu { Device::Brute } else { Device::Cpu };
        Self(label, [device, reference].map(|device| index(device, points, cell)))
    }

    #[track_caller]
    fn agree<T: PartialEq + Debug>(&self, ask: impl Fn(&CloudIndex) -> T) -> T {
        let [found, expected] = self.1.each_ref().map(ask);
        if found != expected {
            let [found, expected] = [&found, &expected].map(|all| format!("{all:?}"));
            let at = found.bytes().zip(expected.bytes()).take_while(|(a, b)| a == b).count();
            let near = |text: &str| text[at.saturating_sub(80)..text.len().min(at + 80)].to_owned();
            panic!("{}: {}\nand not {}", self.0, near(&found), near(&expected));
        }
        found
    }

    fn check(&self, queries: &[Point], rng: &mut Rng) {
        let own = if rng.bool() { Queries::OWN } else { Queries::OWN_EXCLUDING_SELF };
        for k in [1, 2 + rng.usize(..12), 150] {
            self.agree(|index| index.nearest(queries, k, None).unwrap());
        }
        // Radii that some image meets exactly, or just misses.
        let k = 1 + rng.usize(..40);
        let near = self.agree(|index| index.nearest(own, k, None).unwrap());
        let mut met: Vec<f64> = near.distance.into_iter().filter(|at| at.is_finite()).collect();
        met.sort_by(f64::total_cmp);
        met.truncate(met.len() * 3 / 4);
        met.push(0.0);
        let mut any = || met[rng.usize(..met.len())];
        let (radius, radii) = (any(), queries.iter().map(|_| any()).collect::<Vec<_>>());
        for radius in [radius, radius.next_down().max(0.0)] {
            self.agree(|index| index.within(queries, radius).unwrap());
            self.agree(|index| index.nearest(queries, k, Some(radius)).unwrap());
            let others =
                self.agree(|index| index.within(Queries::OWN_EXCLUDING_SELF, radius).unwrap());
            let [once, both] =
                [false, true].map(|full| self.agree(|index| index.pairs(radius, full).unwrap()));
            assert_eq!([2 * once.len(), both.len()], [others.index.len(); 2], "{}", self.0);
        }
        self.agree(|index| index.within(queries, &radii).unwrap());
        self.agree(|index| index.nearest_within(queries, k, &radii).unwrap());
        let radii: Vec<_> = (0..self.1[0].len()).map(|_| any()).collect();
        self.agree(|index| index.count_within(own, &radii).unwrap());
    }
}

fn index(device: Device, points: &[Point], cell: Option<Cell>) -> CloudIndex {
    let options = IndexOptions::default().device(device);
    match cell {
        Some(cell) => CloudIndex::periodic(points, cell, options).unwrap(),
        None => CloudIndex::with_options(points, options).unwrap(),
    }
}

type Kind = fn(&mut Rng, usize) -> Vec<Point>;

/// Cubic, oblong, triclinic, sheared far beyond its width, thin, and two that are mostly vacuum.
const SHAPES: [[Point; 3]; 7] = [
    [[2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 2.0]],
    [[1.3, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 9.0]],
    [[2.0, 0.1, -0.3], [0.7, 1.9, 0.2], [-0.5, 0.6, -2.2]],
    [[2.0, 0.0, 0.0], [14.1, 2.0, 0.0], [-9.0, 23.0, 2.0]],
    [[2.5, 0.0, 0.0], [1.0, 2.5, 0.0], [0.0, 0.0, 0.11]],
    [[2.0, 0.3, 0.0], [1.1, 2.2, 0.0], [17.0, -0.9, 70.0]],
    [[31.0, 0.0, 1.1], [9.0, 40.0, -0.8], [0.0, 0.0, 2.0]],
];

fn images_and_pairs_agree_in_cells_of_any_shape(device: Device) {
    let kinds: [Kind; 6] = [cube, lattice, copies, clumps, plane, line];
    for round in 0..12 * crate::random::rounds() as usize {
        let rng = &mut Rng::with_seed(round as u64);
        let (scale, origin) =
            [(1.0, 0.0), (1.0, 1.0), (10.0, 5.4e6), (1e-21, 0.0), (1e20, 0.0)][rng.usize(..5)];
        let turn = Pose::rotation(rng);
        let rows = SHAPES[round % 7].map(|row| if round % 5 == 0 { turn.apply(row) } else { row });
        let periodic = if rng.bool() { ALL } else { [rng.bool(), rng.bool(), rng.bool()] };
        let cell = Cell::new(rows.map(|row| row.map(|c| c * scale)), periodic).unwrap();
        // Some clouds fill their cell, and in others each point has wandered off.
        let wander = [0, 0, 1, 300][rng.usize(..4)];
        let place = |points: Vec<Point>, wander: i32, rng: &mut Rng| -> Vec<Point> {
            let mut moved = |point: Point| {
                let away = cell.translation([(); 3].map(|()| rng.i32(-wander..=wander)));
                [0, 1, 2].map(|axis| point[axis] * scale + origin + away[axis])
            };
            points.into_iter().map(&mut moved).collect()
        };
        let len = rng.usize([1..4, 4..70, 70..330][round % 3].clone());
        let mut points = place(kinds[round / 3 % 6](rng, len), wander, rng);
        points.insert(rng.usize(..=len), [0.0, f64::NAN, 0.0]);
        let mut queries = [place(cube(rng, 20), 0, rng), place(lattice(rng, 20), 40, rng)].concat();
        queries.extend(place(
            vec![[900.0, 0.0, 0.0], [3.0, -70.0, 4e3], [f64::INFINITY; 3]],
            0,
            rng,
        ));
        let anywhere =
            |_| (0..3).fold(Vec3::ZERO, |sum, n| sum + Vec3::from(rows[n]) * rng.f64()).to_array();
        let in_cell = (0..15).map(anywhere).collect();
        queries.extend(place(in_cell, 0, rng));
        queries.extend(points.iter().take(10));
        Indexes::new(device, format!("round {round}"), &points, Some(cell)).check(&queries, rng);
    }
}

fn pairs_and_radii_agree_with_no_cell(device: Device) {
    let kinds: [Kind; 7] = [cube, lattice, copies, clumps, plane, line, remote];
    for round in 0..3 * crate::random::rounds() as usize {
        let rng = &mut Rng::with_seed(round as u64);
        let (scale, origin) = [(1.0, 0.0), (1.0, 5.4e6), (1e-160, 0.0), (1e20, 0.0)][round % 4];
        let len = rng.usize([1..70, 70..600, 1100..1300][round % 3].clone());
        let mut place = |kind: Kind, len| -> Vec<Point> {
            kind(rng, len).into_iter().map(|point| point.map(|c| c * scale + origin)).collect()
        };
        let (points, queries) = (place(kinds[round % 7], len), place(remote, 50));
        let indexes = Indexes::new(device, format!("round {round}"), &points, None);
        indexes.check(&queries, rng);
        if len < 600 {
            indexes.agree(|index| index.pairs(f64::INFINITY, false).unwrap());
        }
    }
    for cell in [None, Cell::orthorhombic([1.0; 3], ALL).ok()] {
        for points in [&[][..], &[[f64::NAN; 3]]] {
            Indexes::new(device, "no points".into(), points, cell)
                .check(&[[0.0; 3]], &mut Rng::with_seed(0));
        }
    }
}

/// The CPU's cell list takes coordinates modulo 2^31 of its bins.
fn pairs_are_found_however_far_they_are_from_the_others(device: Device) {
    let rng = &mut Rng::with_seed(6);
    let period = 2f64.powi(47) / 65533.0;
    let mut points = Vec::new();
    for centre in [[0.0; 3], [period; 3], [-period, 5.0 * period, 0.0], [0.0, 0.0, -3.4e38]] {
        let near = |point: Point| [0, 1, 2].map(|axis| centre[axis] + 2.0 * point[axis]);
        points.extend(cube(rng, 150).into_iter().map(near));
    }
    Indexes::new(device, "far apart".into(), &points, None)
        .agree(|index| index.pairs(1.0, true).unwrap());
}

/// Some of these are wrapped to the very same place, but their distances are rounded differently.
fn duplicates_are_those_that_were_given(device: Device) {
    let rng = &mut Rng::with_seed(7);
    let mut points = cube(rng, 100);
    points.extend((0..900).map(|_| [0.25 + 2.0 * f64::from(rng.i32(0..3).pow(5)), 0.5, 0.5]));
    let indexes = Indexes::new(device, "copies".into(), &points, Cell::new(SHAPES[0], ALL).ok());
    let queries: Vec<_> = cube(rng, 60)
        .into_iter()
        .map(|[x, y, z]| [x / 3.0, 0.5 + y / 9.0, 0.5 + z / 9.0])
        .collect();
    indexes.agree(|index| index.nearest(&queries, 5, None).unwrap());
    indexes.agree(|index| index.nearest(Queries::OWN_EXCLUDING_SELF, 5, None).unwrap());
}

fn a_crystal_has_its_known_shells(device: Device) {
    let cell = Cell::new([[0.0, 1.0, 1.0], [1.0, 0.0, 1.0], [1.0, 1.0, 0.0]], ALL).unwrap();
    let face_centred = index(device, &[[0.25, -7.5, 100.0]], Some(cell));
    for (distance_sq, images) in
        [(2.0, 12), (4.0, 18), (6.0, 42), (8.0, 54), (10.0, 78), (12.0, 86)]
    {
        let radius = f64::sqrt(distance_sq);
        assert_eq!(
            face_centred.count_within(Queries::OWN_EXCLUDING_SELF, radius).unwrap(),
            [images]
        );
        assert_eq!(face_centred.pairs(radius, false).unwrap().len() as u64, images / 2);
    }
    let nearest = face_centred.nearest(Queries::OWN_EXCLUDING_SELF, 2, None).unwrap();
    assert_eq!(nearest.shift, [[-1, 0, 0], [-1, 0, 1]]);

    // A wave's normals and distances do not know where the cell ends.
    let wave = |x: f64, y: f64| [x, y, 0.05 * (x * std::f64::consts::TAU).sin()];
    let points: Vec<_> =
        (0..1600).map(|n| wave(f64::from(n / 40) / 40.0, f64::from(n % 40) / 40.0)).collect();
    let slab = index(device, &points, Cell::orthorhombic([1.0; 3], [true, true, false]).ok());
    let options = NormalOptions::default().k(9).orientation(Orientation::Axis([0.0, 0.0, 1.0]));
    let normals = slab.normals(&[[0.0; 3], [0.5, 0.5, 0.0]], options).unwrap();
    assert!((normals[0][0] + normals[1][0]).abs() < 1e-12 && normals[0][0] < -0.29);
    let far =
        slab.distance(&[[-3.0, 17.5, 0.0]], CloudDistanceOptions::default().plane(9)).unwrap();
    assert!(far[0] < 1e-15);
}

/// Long enough for several tasks, samples of the count, and a result that leaves the cache.
fn a_large_cloud_has_the_pairs_of_its_radius_search(device: Device) {
    let rng = &mut Rng::with_seed(5);
    let mut points = cube(rng, 20_000);
    points.extend(cube(rng, 400).into_iter().map(|point| point.map(|c| 0.999 + 0.01 * c)));
    for (cell, outlier) in [(Cell::new(SHAPES[2], ALL).ok(), 0.0), (None, 0.0), (None, 1e30)] {
        points[7][1] = outlier;
        let (tested, on_cpu) = (index(device, &points, cell), index(Device::Cpu, &points, cell));
        let within = on_cpu.within(Queries::OWN_EXCLUDING_SELF, 0.1).unwrap();
        assert!(tested.within(Queries::OWN_EXCLUDING_SELF, 0.1).unwrap() == within);
        let entry = |row: usize, at: usize| {
            let shift = within.shift.get(at).copied().unwrap_or_default();
            (row as i64, within.index[at], shift, within.distance[at].to_bits())
        };
        let rows = (0..points.len()).flat_map(|row| within.row(row).map(move |at| (row, at)));
        let mut expected: Vec<_> =
            rows.map(|(row, at)| entry(row, at)).filter(|pair| pair.0 < pair.1).collect();
        expected.sort_unstable();
        let found = tested.pairs(0.1, false).unwrap();
        let pair = |at: usize| {
            (found.first[at], found.second[at], found.shift[at], found.distance[at].to_bits())
        };
        assert!((0..found.len()).map(pair).eq(expected));
    }
}

fn every_instruction_set_finds_the_same_images() {
    let rng = &mut Rng::with_seed(3);
    let (points, queries) = ([lattice(rng, 500), cube(rng, 500)].concat(), cube(rng, 200));
    let brute = index(Device::Brute, &points, Cell::new(SHAPES[0], ALL).ok());
    let (radius, k) = (0.3, 11);
    let (pairs, nearest) =
        (brute.pairs(radius, true).unwrap(), brute.nearest(&queries, k, None).unwrap());
    let counts = brute.count_within(&queries, radius).unwrap();

    let cloud: Vec<Vec3> = points.iter().map(|&point| point.into()).collect();
    let cell = cell::Cell::new(SHAPES[0].map(Vec3::from), ALL).unwrap();
    let tiling = Tiling::new(cell, Extent::of(&cell, &cloud));
    for (simd, count) in SimdLevel::available().into_iter().zip(1..) {
        let threads = Threads(NonZeroUsize::new(count));
        assert!(
            cpu::pairs(&cloud, &tiling, (radius, true), threads, simd).unwrap() == pairs,
            "{}",
            simd.name
        );
        let tile = CpuCloud::new((&points).into(), threads, simd).unwrap();
        let images = tile.images(&cloud, &tiling);
        assert_eq!(images.count(given(&queries), radius.into()).unwrap(), counts);
        let mut found = nearest.clone();
        found.shift.fill([0; 3]);
        let table = Table::new(Rows::Even(k), &mut found.distance, &mut found.index);
        images.fill(given(&queries), f64::INFINITY, &table.with_shifts(&mut found.shift)).unwrap();
        assert!(found == nearest, "{}", simd.name);
    }
}

fn searches_of_images_go_on_where_they_stopped(device: Device) {
    let rng = &mut Rng::with_seed(4);
    let points = cube(rng, 1500);
    let indexes = Indexes::new(device, "no time".into(), &points, Cell::new(SHAPES[2], ALL).ok());
    let gpu = nearfield_cuda::Gpu::open().unwrap();
    let before = gpu.resumed_launches.load(Relaxed);
    let usual = gpu.time_slice_micros.swap(0, Relaxed);
    indexes.agree(|index| index.pairs(0.9, false).unwrap());
    indexes.agree(|index| index.within(&points[..70], 2.5).unwrap());
    indexes.agree(|index| index.nearest(&points[..70], 300, None).unwrap());
    gpu.time_slice_micros.store(usual, Relaxed);
    assert!(gpu.resumed_launches.load(Relaxed) > before);
}

fn vulkan_refuses_what_it_lacks(device: Device) {
    let (options, points) = (IndexOptions::default().device(device), [[0.0; 3]]);
    let cloud = index(device, &points, None);
    let cell = Cell::orthorhombic([1.0; 3], ALL).unwrap();
    for error in [
        CloudIndex::periodic(&points, cell, options).unwrap_err(),
        cloud.pairs(1.0, false).unwrap_err(),
    ] {
        assert!(error.to_string().contains("is not offered on this device"), "{error}");
    }
}

tests! {
    WHOLE: images_and_pairs_agree_in_cells_of_any_shape, pairs_and_radii_agree_with_no_cell,
        pairs_are_found_however_far_they_are_from_the_others, duplicates_are_those_that_were_given,
        a_crystal_has_its_known_shells, a_large_cloud_has_the_pairs_of_its_radius_search;
    ONCE: every_instruction_set_finds_the_same_images;
    FULL_CUDA: searches_of_images_go_on_where_they_stopped;
    VULKAN: vulkan_refuses_what_it_lacks;
}
