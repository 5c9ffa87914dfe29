//! Runs a neighbour query on every back end, and checks that all agree.

use std::num::NonZeroUsize;
use std::sync::RwLockReadGuard;

use nearfield_core::backend::brute::BruteCloud;
use nearfield_core::backend::{DeviceError, NeighborBackend};
use nearfield_core::cloud::probe::Probe;
use nearfield_core::cloud::{Queries, Rows, Table};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::CudaCloud;
use nearfield_vulkan::VulkanCloud;

use crate::backends::{GPU_MEMORY, gpu};
use crate::shapes::Point;
use crate::vulkan;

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
    brute: BruteCloud,
    others: Vec<Named>,
    /// How many of those, from the first, are on the CPU.
    cpus: usize,
    _gpu: RwLockReadGuard<'static, ()>,
}

impl Backends {
    pub fn new(label: impl ToString, points: &[Point]) -> Self {
        let _gpu = GPU_MEMORY.read().unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut others: Vec<Named> = Vec::new();
        // Each level gets another number of threads, and so other runs of queries.
        for (simd, count) in SimdLevel::available().into_iter().zip(0..) {
            let cpu = CpuCloud::new(points.into(), Threads(NonZeroUsize::new(count)), simd);
            others.push((simd.name, Box::new(cpu.unwrap())));
        }
        let cpus = others.len();
        if gpu().is_some() {
            let cuda = || CudaCloud::new(points.into(), Threads::default()).unwrap();
            let mut in_chunks = cuda();
            in_chunks.chunk_bytes = 300_000 + 100 * points.len();
            others.push(("cuda", Box::new(cuda())));
            others.push(("cuda in chunks", Box::new(in_chunks)));
        }
        if let Some(gpu) = vulkan::gpu() {
            let cloud = VulkanCloud::new(gpu, points.into(), Threads::default()).unwrap();
            others.push(("vulkan", Box::new(cloud)));
        }
        let brute = BruteCloud::new(points.into(), Threads::default());
        let finite = |points: &[Vec3]| {
            points.iter().map(|&point| point.is_finite().then_some(point)).collect::<Vec<_>>()
        };
        for (name, backend) in &others {
            assert!(finite(&backend.points().unwrap()) == finite(&brute.points), "{name}");
        }
        Self { label: label.to_string(), brute, others, cpus, _gpu }
    }

    /// The same with only these back ends.
    pub fn of(points: &[Point], others: Vec<Named>) -> Self {
        let _gpu = GPU_MEMORY.read().unwrap_or_else(|poisoned| poisoned.into_inner());
        let brute = BruteCloud::new(points.into(), Threads::default());
        Self { label: format!("{} points", points.len()), brute, others, cpus: 0, _gpu }
    }

    fn len(&self, queries: Queries) -> usize {
        queries.len(self.brute.points.len())
    }

    fn check(&self, queries: Queries, radius: f64, rows: Rows, expected: &Answer) {
        self.check_on(&self.others, queries, radius, rows, expected);
        // On the CPU, a call with few queries takes another path.
        let Queries::Given(points) = queries else { return };
        for row in (0..points.len()).step_by(points.len() / 100 + 1) {
            let (query, entries) = (Queries::Given(points.slice(row..row + 1)), rows.entries(row));
            let expected = Answer {
                distance: expected.distance[entries.clone()].to_vec(),
                index: expected.index[entries.clone()].to_vec(),
            };
            let rows = Rows::Ragged(&[0, entries.len() as u64]);
            self.check_on(&self.others[..self.cpus], query, radius, rows, &expected);
        }
    }

    fn check_on(
        &self,
        backends: &[Named],
        queries: Queries,
        radius: f64,
        rows: Rows,
        expected: &Answer,
    ) {
        for (name, backend) in backends {
            let found = fill(&**backend, queries, radius, rows, self.len(queries));
            let entry =
                |answer: &Answer, at: usize| (answer.distance[at].to_bits(), answer.index[at]);
            for row in 0..self.len(queries) {
                for (rank, at) in rows.entries(row).enumerate() {
                    assert!(
                        entry(&found, at) == entry(expected, at),
                        "{} on {name}, radius {radius:e}, row {row}, {rank} of {}: {} at {:e}, where brute force has {} at {:e}",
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
        let expected = fill(&self.brute, queries, radius, Rows::Even(k), self.len(queries));
        self.check(queries, radius, Rows::Even(k), &expected);
        expected
    }

    /// The brute force answers only for the largest k: the others are the starts of its rows.
    pub fn nearest_for_each(&self, queries: Queries, rising: &[usize], radius: f64) -> Answer {
        let (&most, fewer) = rising.split_last().unwrap();
        let all = self.nearest(queries, most, radius);
        for &k in fewer {
            let distance = all.distance.chunks(most).flat_map(|row| &row[..k]).copied().collect();
            let index = all.index.chunks(most).flat_map(|row| &row[..k]).copied().collect();
            self.check(queries, radius, Rows::Even(k), &Answer { distance, index });
        }
        all
    }

    /// For a cloud that is too large for the brute force, which then answers only some of the rows.
    pub fn own_nearest(&self, k: usize) -> Answer {
        let points = Vec3::as_rows(&self.brute.points);
        let first = fill(&*self.others[0].1, OWN, ANY, Rows::Even(k), points.len());
        for queries in [OWN, given(points)] {
            self.check(queries, ANY, Rows::Even(k), &first);
        }
        for row in (0..points.len()).step_by(points.len() / 60 + 1) {
            let Answer { distance, index } =
                fill(&self.brute, given(&points[row..=row]), ANY, Rows::Even(k), 1);
            assert_eq!(
                (&first.distance[row * k..][..k], &first.index[row * k..][..k]),
                (&*distance, &*index)
            );
        }
        first
    }

    pub fn check_counts(&self, queries: Queries, radius: f64, expected: &[u64]) {
        for (name, backend) in &self.others {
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
        let expected = query(&self.brute).unwrap();
        for (name, backend) in &self.others {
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
        let k = k.min(self.brute.points.iter().filter(|point| point.is_finite()).count());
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
        let counts = self.brute.count(queries, radius).unwrap();
        self.check_counts(queries, radius, &counts);
        let mut offsets = vec![0];
        counts.iter().for_each(|count| offsets.push(offsets[offsets.len() - 1] + count));
        let expected = fill(&self.brute, queries, radius, Rows::Ragged(&offsets), counts.len());
        self.check(queries, radius, Rows::Ragged(&offsets), &expected);
        counts
    }
}
