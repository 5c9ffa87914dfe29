//! Runs a neighbour query on the back ends of one device, and checks them against the reference.

use std::num::NonZeroUsize;

use nearfield::Device;
use nearfield_core::backend::brute::BruteCloud;
use nearfield_core::backend::{DeviceError, NeighborBackend};
use nearfield_core::cloud::probe::Probe;
use nearfield_core::cloud::{Queries, Rows, Table};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::CudaCloud;
use nearfield_vulkan::{Gpu, Traversal, VulkanCloud};

use crate::shapes::Point;

pub const ANY: f64 = f64::INFINITY;
pub const OWN: Queries = Queries::Own { exclude_self: false };
pub const OTHERS: Queries = Queries::Own { exclude_self: true };

pub fn given(points: &[Point]) -> Queries<'_> {
    Queries::Given(points.into())
}

#[derive(PartialEq)]
pub struct Answer {
    pub distance: Vec<f64>,
    pub index: Vec<i64>,
}

fn fill(
    backend: &dyn NeighborBackend,
    queries: Queries,
    radius: f64,
    rows: Rows,
    len: usize,
) -> Answer {
    // An entry that is never written keeps values that no answer has.
    let mut answer =
        Answer { distance: vec![f64::NAN; rows.start(len)], index: vec![-7; rows.start(len)] };
    backend
        .fill(queries, radius, &mut Table::new(rows, &mut answer.distance, &mut answer.index))
        .unwrap();
    answer
}

type Named = (&'static str, Box<dyn NeighborBackend>);

pub struct Backends {
    label: String,
    device: Device,
    points: Vec<Point>,
    /// The brute force if the CPU is tested, and else the CPU.
    reference: Box<dyn NeighborBackend>,
    tested: Vec<Named>,
}

impl Backends {
    pub fn new(device: Device, label: impl ToString, points: &[Point]) -> Self {
        let threads = Threads::default();
        let cpu = |simd, threads| Box::new(CpuCloud::new(points.into(), threads, simd).unwrap());
        let mut tested: Vec<Named> = Vec::new();
        match device {
            Device::Cuda => {
                let cuda = || Box::new(CudaCloud::new(points.into(), threads).unwrap());
                let mut in_chunks = cuda();
                in_chunks.chunk_bytes = 300_000 + 100 * points.len();
                tested.push(("cuda", cuda()));
                tested.push(("cuda in chunks", in_chunks));
            }
            Device::Vulkan => {
                let gpu = Gpu::shared().unwrap();
                let ways = [("vulkan", Traversal::Bvh), ("vulkan by rays", Traversal::Rays)];
                for (name, traversal) in
                    ways.into_iter().take(1 + usize::from(gpu.info.traces_rays))
                {
                    let mut cloud = VulkanCloud::new(gpu.clone(), points.into(), threads).unwrap();
                    cloud.settings.traversal = Some(traversal);
                    tested.push((name, Box::new(cloud)));
                }
            }
            // Each level gets another number of threads, and so other runs of queries.
            _ => {
                for (simd, count) in SimdLevel::available().into_iter().zip(0..) {
                    tested.push((simd.name, cpu(simd, Threads(NonZeroUsize::new(count)))));
                }
            }
        }
        let finite = |point: Vec3| point.is_finite().then_some(point);
        for (name, backend) in &tested {
            let found = backend.points().unwrap().into_iter().map(finite);
            assert!(found.eq(points.iter().map(|&point| finite(point.into()))), "{name}");
        }
        let reference: Box<dyn NeighborBackend> = match device {
            Device::Cpu => Box::new(BruteCloud::new(points.into(), threads)),
            _ => cpu(SimdLevel::available()[0], threads),
        };
        Self { label: label.to_string(), device, points: points.into(), reference, tested }
    }

    /// Holds a Vulkan cloud with settings of its own to the brute force.
    pub fn of(points: &[Point], cloud: VulkanCloud) -> Self {
        Self {
            label: format!("{} points", points.len()),
            device: Device::Vulkan,
            points: points.into(),
            reference: Box::new(BruteCloud::new(points.into(), Threads::default())),
            tested: vec![("vulkan", Box::new(cloud))],
        }
    }

    fn len(&self, queries: Queries) -> usize {
        queries.len(self.points.len())
    }

    fn check(&self, queries: Queries, radius: f64, rows: Rows, expected: &Answer) {
        self.check_batch(queries, radius, rows, expected);
        // On the CPU, a call with few queries takes another path.
        let (Queries::Given(points), Device::Cpu) = (queries, self.device) else { return };
        for row in (0..points.len()).step_by(points.len() / 100 + 1) {
            let query = Queries::Given(points.slice(row..row + 1));
            let entries = rows.entries(row);
            let expected = Answer {
                distance: expected.distance[entries.clone()].to_vec(),
                index: expected.index[entries.clone()].to_vec(),
            };
            let rows = Rows::Ragged(&[0, entries.len() as u64]);
            self.check_batch(query, radius, rows, &expected);
        }
    }

    fn check_batch(&self, queries: Queries, radius: f64, rows: Rows, expected: &Answer) {
        for (name, backend) in &self.tested {
            let found = fill(&**backend, queries, radius, rows, self.len(queries));
            let entry =
                |answer: &Answer, at: usize| (answer.distance[at].to_bits(), answer.index[at]);
            for row in 0..self.len(queries) {
                for (rank, at) in rows.entries(row).enumerate() {
                    assert!(
                        entry(&found, at) == entry(expected, at),
                        "{} on {name}, radius {radius:e}, row {row}, {rank} of {}: {} at {:e}, where the reference has {} at {:e}",
                        self.label,
                        rows.entries(row).len(),
                        found.index[at],
                        found.distance[at],
                        expected.index[at],
                        expected.distance[at],
                    );
                }
            }
        }
    }

    pub fn nearest(&self, queries: Queries, k: usize, radius: f64) -> Answer {
        let expected = fill(&*self.reference, queries, radius, Rows::Even(k), self.len(queries));
        self.check(queries, radius, Rows::Even(k), &expected);
        expected
    }

    /// The reference answers only for the largest k: the others are the starts of its rows.
    pub fn nearest_for_each(&self, queries: Queries, rising: &[usize], radius: f64) -> Answer {
        let (&max_k, fewer) = rising.split_last().unwrap();
        let all = self.nearest(queries, max_k, radius);
        for &k in fewer {
            let distance = all.distance.chunks(max_k).flat_map(|row| &row[..k]).copied().collect();
            let index = all.index.chunks(max_k).flat_map(|row| &row[..k]).copied().collect();
            self.check(queries, radius, Rows::Even(k), &Answer { distance, index });
        }
        all
    }

    /// For a cloud that is too large for the brute force, which then answers only some of the rows.
    pub fn own_nearest(&self, k: usize) -> Answer {
        let points = &self.points[..];
        let fastest = if self.device == Device::Cpu { &self.tested[0].1 } else { &self.reference };
        let first = fill(&**fastest, OWN, ANY, Rows::Even(k), points.len());
        for queries in [OWN, given(points)] {
            self.check(queries, ANY, Rows::Even(k), &first);
        }
        for row in (0..points.len()).step_by(points.len() / 60 + 1) {
            let Answer { distance, index } =
                fill(&*self.reference, given(&points[row..=row]), ANY, Rows::Even(k), 1);
            assert_eq!(
                (&first.distance[row * k..][..k], &first.index[row * k..][..k]),
                (&*distance, &*index)
            );
        }
        first
    }

    pub fn check_counts(&self, queries: Queries, radius: f64, expected: &[u64]) {
        for (name, backend) in &self.tested {
            let counts = backend.count(queries, radius).unwrap();
            let wrong = (0..expected.len()).find(|&row| counts[row] != expected[row]);
            let wrong = wrong.map(|row| (row, counts[row], expected[row]));
            assert_eq!(
                (counts.len(), wrong),
                (expected.len(), None),
                "{} on {name}, radius {radius:e}",
                self.label
            );
        }
    }

    fn same_sums(
        &self,
        what: &str,
        query: impl Fn(&dyn NeighborBackend) -> Result<Vec<f64>, DeviceError>,
    ) {
        let expected = query(&*self.reference).unwrap();
        for (name, backend) in &self.tested {
            let found = query(&**backend).unwrap();
            let differs = |&at: &usize| found[at].to_bits() != expected[at].to_bits();
            let wrong = (0..expected.len()).find(differs).map(|at| (at, found[at], expected[at]));
            assert_eq!(
                (found.len(), wrong),
                (expected.len(), None),
                "{} on {name}, {what}",
                self.label
            );
        }
    }

    pub fn distance_sums(&self, queries: Queries, k: usize) {
        let k = k.min(self.points.iter().filter(|&&point| Vec3::from(point).is_finite()).count());
        if k > 0 {
            self.same_sums(&format!("{k} distances"), |backend| backend.distance_sums(queries, k));
        }
    }

    pub fn probe_sums(&self, centres: &[Point], axes: &[Point], radius: f64, reach: f64) {
        let (ball, cylinder) = (Probe::ball(radius), Probe::cylinder(radius, reach));
        self.same_sums(&format!("ball {ball:?}"), |backend| {
            backend.ball_sums(centres.into(), ball).map(Vec::into_flattened)
        });
        self.same_sums(&format!("cylinder {cylinder:?}"), |backend| {
            backend.cylinder_sums(centres.into(), axes.into(), cylinder).map(Vec::into_flattened)
        });
    }

    /// Checks the counts and the rows, and returns the counts.
    pub fn within(&self, queries: Queries, radius: f64) -> Vec<u64> {
        let counts = self.reference.count(queries, radius).unwrap();
        self.check_counts(queries, radius, &counts);
        let mut offsets = vec![0];
        counts.iter().for_each(|count| offsets.push(offsets[offsets.len() - 1] + count));
        let expected =
            fill(&*self.reference, queries, radius, Rows::Ragged(&offsets), counts.len());
        self.check(queries, radius, Rows::Ragged(&offsets), &expected);
        counts
    }
}
