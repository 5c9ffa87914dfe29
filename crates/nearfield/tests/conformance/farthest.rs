//! Farthest point sampling, and the radius graphs of batches.

use fastrand::Rng;
use nearfield::batches::{Edges, GraphBatch, SampleBatch};
use nearfield::{Cell, CloudIndex, Device, IndexOptions, Queries};
use nearfield_core::backend::farthest::FarthestBackend;
use nearfield_core::cloud::cell::Cell as CoreCell;
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;

use crate::arrays::{Array, Padded, place};
use crate::batches::clouds;
use crate::shapes::{Point, uniform};

fn on(device: Device) -> IndexOptions {
    IndexOptions::default().device(device)
}

/// The device that another is held to.
fn reference(device: Device) -> Device {
    if device == Device::Cpu { Device::Brute } else { Device::Cpu }
}

fn finite_rows(points: &[Point]) -> Vec<usize> {
    (0..points.len()).filter(|&row| Vec3::from(points[row]).is_finite()).collect()
}

fn ties_go_to_the_lowest_index_and_no_point_comes_twice(device: Device) {
    let points = [0.0, f64::NAN, 2.0, -2.0, 2.0, 1.0, 0.0, -1.0].map(|x| [x, 5.0, 0.0]);
    for device in [device, Device::Brute] {
        let cloud = CloudIndex::with_options(&points, on(device)).unwrap();
        assert_eq!(cloud.farthest(7, 0).unwrap(), [0, 2, 3, 5, 7, 4, 6]);
        assert_eq!(cloud.farthest(3, 4).unwrap(), [4, 3, 0]);
        assert!(cloud.farthest(8, 0).unwrap_err().to_string().starts_with("count must"));
        assert!(cloud.farthest(1, 1).unwrap_err().to_string().contains("such as 2"));

        let cell = Cell::orthorhombic([4.0; 3], [true; 3]).unwrap();
        let ring = CloudIndex::periodic(&points, cell, on(device)).unwrap();
        assert_eq!(ring.farthest(7, 0).unwrap(), [0, 2, 5, 7, 3, 4, 6]);
    }
}

/// On a GPU the sizes take one round, many rounds of one block, and rounds of many blocks.
fn every_kind_of_cloud_is_sampled_as_by_brute_force(device: Device) {
    let rng = &mut Rng::with_seed(1);
    let many = if device == Device::Cpu { 150 } else { 3000 };
    for (rows, wanted) in [(3, 3), (300, 300), (1500, 1500), (20_001, many)] {
        for (kind, points) in clouds(rows, rng).iter().enumerate() {
            let finite = finite_rows(points);
            let Some(start) = rng.choice(&finite).copied() else { continue };
            let count = wanted.min(finite.len());
            let [found, expected] = [device, reference(device)].map(|device| {
                CloudIndex::with_options(points, on(device))
                    .unwrap()
                    .farthest(count, start)
                    .unwrap()
            });
            assert!(found == expected, "kind {kind} of {rows} rows");
            for simd in SimdLevel::available().into_iter().filter(|_| device == Device::Cpu) {
                let cloud = CpuCloud::new(points.into(), Threads::default(), simd).unwrap();
                let mut found = vec![0; count];
                cloud.farthest(&CoreCell::OPEN, start, &mut found).unwrap();
                assert!(found == expected, "kind {kind} of {rows} rows, {}", simd.name);
            }
        }
    }
}

fn a_periodic_cloud_is_sampled_by_its_nearest_images(device: Device) {
    let rng = &mut Rng::with_seed(2);
    let cells = [
        [[1.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 0.5]],
        [[0.0, 1.0, 1.0], [1.0, 0.0, 1.0], [1.0, 1.0, 0.0]],
        [[1.0, 0.1, 0.0], [30.4, 4.1, 0.0], [-7.0, 9.3, 0.7]],
    ];
    let axes = [[true; 3], [true, false, true], [false, true, false]];
    let kinds: [fn(Vec3) -> Vec3; 3] = [
        |at| at * 5.0,
        |at| (at * 12.0).to_array().map(|along| along.round() / 4.0).into(),
        |at| if at.x > 0.9 { at * f64::NAN } else { at * 0.2 + Vec3::new(6e3, -5e4, 40.0) },
    ];
    for (vectors, periodic) in cells.into_iter().flat_map(|cell| axes.map(|axes| (cell, axes))) {
        let cell = Cell::new(vectors, periodic).unwrap();
        let rows = if device == Device::Cpu { [400, 200, 300] } else { [17_000, 1500, 300] };
        for (kind, rows) in kinds.into_iter().zip(rows) {
            let points: Vec<_> = (0..rows).map(|_| kind(uniform(rng)).to_array()).collect();
            let start = finite_rows(&points)[5];
            let [found, expected] = [device, reference(device)].map(|device| {
                CloudIndex::periodic(&points, cell, on(device))
                    .unwrap()
                    .farthest(200, start)
                    .unwrap()
            });
            assert!(found == expected, "{rows} rows in {vectors:?}, {periodic:?}");
        }
    }
}

fn each_item_of_a_batch_gets_its_own_samples(device: Device) {
    let rng = &mut Rng::with_seed(3);
    for (rows, count) in [(5, 5), (1100, 600), (17_000, 200)] {
        let items = clouds(rows, rng);
        let padded = Padded::new(device, &items);
        let starts: Vec<_> = items.iter().map(|_| rng.usize(..rows)).collect();
        let counts: Vec<_> = (0..items.len()).map(|item| count - item % 3).collect();
        let arrays = [&starts, &counts].map(|values| Array::new(device, values));
        let samples = Array::new(device, &vec![-9i64; items.len() * count]);
        let batch = SampleBatch {
            points: padded.clouds,
            starts: arrays[0].address(),
            counts: arrays[1].address(),
            samples: samples.address(),
            count: count as u32,
        };
        // SAFETY: the arrays live until their values have been read.
        unsafe { place(device).farthest(&batch) }.unwrap();
        for (item, found) in samples.values().chunks(count).enumerate() {
            let finite = finite_rows(&items[item]);
            let start = finite.iter().find(|&&row| row >= starts[item]).or(finite.first());
            let cloud = CloudIndex::with_options(&items[item], on(Device::Cpu)).unwrap();
            let mut expected =
                cloud.farthest(counts[item].min(finite.len()), *start.unwrap_or(&0)).unwrap();
            expected.resize(count, -1);
            assert!(found == expected, "item {item} of {rows} rows");
        }
    }
}

fn each_item_of_a_batch_gets_its_own_edges(device: Device) {
    let rng = &mut Rng::with_seed(4);
    for (rows, radius) in [(5, 1.0), (400, f64::INFINITY), (1300, 0.25)] {
        let items = clouds(rows, rng);
        let padded = Padded::new(device, &items);
        let graph = GraphBatch { points: padded.clouds, radius, excludes_self: true };
        let (mut counts, mut distances, mut indices) = (Vec::new(), Vec::new(), Vec::new());
        for (item, points) in items.iter().enumerate() {
            let cloud = CloudIndex::with_options(points, on(Device::Cpu)).unwrap();
            let within = cloud.within(Queries::OWN_EXCLUDING_SELF, radius).unwrap();
            counts.extend((0..points.len()).map(|row| within.row(row).len()));
            counts.resize((item + 1) * rows, 0);
            distances.extend(within.distance);
            indices.extend(within.index);
        }
        let ends =
            counts.iter().scan(0, |end, count| Some(*end + count).inspect(|&sum| *end = sum));
        let offsets = Array::new(device, &[0].into_iter().chain(ends).collect::<Vec<_>>());
        let counted = Array::new(device, &vec![9; counts.len()]);
        let distance = Array::new(device, &vec![-1.0; indices.len()]);
        let index = Array::new(device, &vec![-9; indices.len()]);
        let edges = Edges {
            offsets: offsets.address(),
            distance: distance.address(),
            index: index.address(),
            len: indices.len(),
            longest: counts.iter().copied().max().unwrap(),
        };
        // SAFETY: the arrays live until their values have been read.
        unsafe {
            place(device).count_edges(&graph, counted.address()).unwrap();
            place(device).fill_edges(&graph, &edges).unwrap();
        }
        assert!(counts == counted.values(), "the counts of {rows} rows");
        assert!(distances == distance.values() && indices == index.values(), "{rows} rows");
    }
}

tests! {
    WHOLE:
        ties_go_to_the_lowest_index_and_no_point_comes_twice,
        every_kind_of_cloud_is_sampled_as_by_brute_force,
        a_periodic_cloud_is_sampled_by_its_nearest_images,
        each_item_of_a_batch_gets_its_own_samples,
        each_item_of_a_batch_gets_its_own_edges;
}
