//! kiddo's configurations, and the timed searches.

use std::num::NonZeroUsize;
use std::time::Instant;

use kiddo::leaf_strategies::VecOfArenas;
use kiddo::{Donnelly, DonnellyCyclicSimdFull, Eytzinger, KdTree, SquaredEuclidean};
use rayon::prelude::*;

pub type Point = [f64; 3];
type Metric = SquaredEuclidean<f64>;

/// Subtrees of this size are built in parallel. kiddo's default, 262,144, leaves cores idle.
const PARALLEL_FROM: usize = 8192;
/// Room for most rows of a radius search with a mean of 30 neighbours.
const ROW_CAPACITY: usize = 48;

#[derive(Clone, Copy)]
pub enum Search {
    Nearest(NonZeroUsize),
    Within(f64),
}

pub struct Job {
    pub points: Vec<Point>,
    pub queries: Vec<Point>,
    pub search: Search,
    /// The step between the queries whose answers are kept.
    pub stride: usize,
}

pub struct Timing {
    pub build_seconds: f64,
    pub query_seconds: f64,
    pub found: Vec<f64>,
}

/// The least time of up to five runs, stopping once two seconds are spent, and the last result.
fn best<T>(run: impl Fn() -> T) -> (f64, T) {
    let mut times = Vec::new();
    loop {
        let start = Instant::now();
        let result = run();
        times.push(start.elapsed().as_secs_f64());
        if times.len() == 5 || times.iter().sum::<f64>() >= 2.0 {
            return (times.into_iter().fold(f64::INFINITY, f64::min), result);
        }
    }
}

/// An array for results, on huge pages like those of NumPy and nearfield.
fn zeros<T: Clone + Default>(len: usize) -> Vec<T> {
    let values = vec![T::default(); len];
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = values.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        if let Some(bytes) = size_of_val(values.as_slice()).checked_sub(skipped) {
            let start = values.as_ptr().wrapping_byte_add(skipped).cast_mut().cast();
            // SAFETY: the range lies in the vector, and the advice changes none of its contents.
            unsafe { libc::madvise(start, bytes, libc::MADV_HUGEPAGE) };
        }
    }
    values
}

/// Times one type of tree. A function would have to repeat kiddo's many private trait bounds.
macro_rules! time_tree {
    ($job:expr, $stems:ty, $leaf:literal, $join:expr) => {{
        type Tree = KdTree<f64, u32, $stems, VecOfArenas<f64, u32, 3, $leaf>, 3, $leaf>;
        let Job { points, queries, search, stride } = $job;
        let build = |points: &[Point]| {
            let builder = Tree::builder().with_parallel_construction_threshold(PARALLEL_FROM);
            builder.build_from_slice(points).expect("kiddo refuses the points")
        };
        let (build_seconds, tree) = best(|| build(points));

        let nearest = |k: NonZeroUsize| {
            let entries = queries.len() * k.get();
            let (mut distance_sq, mut index) = (zeros::<f64>(entries), zeros::<u32>(entries));
            // A join runs on one thread, so each thread joins a tree of its own queries.
            let join = $join && k.get() == 1;
            let rows =
                if join { queries.len().div_ceil(rayon::current_num_threads()) } else { 256 };
            let parts = (
                queries.par_chunks(rows),
                distance_sq.par_chunks_mut(rows * k.get()),
                index.par_chunks_mut(rows * k.get()),
            );
            parts.into_par_iter().for_each(|(queries, distance_sq, index)| {
                let mut put = |at: usize, distance: f64, item: u32| {
                    (distance_sq[at], index[at]) = (distance, item);
                };
                if join {
                    for pair in build(queries).query_tree(&tree).nearest_one::<Metric>().execute() {
                        put(pair.left_item as usize, pair.distance, pair.right_item);
                    }
                } else if k.get() == 1 {
                    for (row, query) in queries.iter().enumerate() {
                        let found = tree.query(query).nearest_one::<Metric>().execute();
                        put(row, found.distance, found.item);
                    }
                } else {
                    for (row, query) in queries.iter().enumerate() {
                        let found = tree.query(query).nearest_n::<Metric>(k).execute();
                        for (at, found) in (row * k.get()..).zip(found) {
                            put(at, found.distance, found.item);
                        }
                    }
                }
            });
            (distance_sq, index)
        };
        let within = |radius: f64| {
            let row = |query| {
                let search = tree.query(query).within::<Metric>(radius * radius);
                search.with_result_capacity(ROW_CAPACITY).execute()
            };
            queries.par_iter().map(row).collect::<Vec<_>>()
        };

        let (query_seconds, found) = match *search {
            Search::Nearest(k) => {
                let (seconds, (distance_sq, _)) = best(|| nearest(k));
                let kept = distance_sq.chunks(k.get()).step_by(*stride).flatten();
                (seconds, kept.map(|squared| squared.sqrt()).collect())
            }
            Search::Within(radius) => {
                let (seconds, rows) = best(|| within(radius));
                (seconds, rows.iter().step_by(*stride).map(|row| row.len() as f64).collect())
            }
        };
        Timing { build_seconds, query_seconds, found }
    }};
}

/// A configuration names the order of the stems and the size of a leaf. With `-join`, the single
/// nearest point is found tree against tree.
pub fn time(configuration: &str, job: &Job) -> Result<Timing, String> {
    let tree = configuration.strip_suffix("-join");
    let join = tree.is_some();
    Ok(match tree.unwrap_or(configuration) {
        "eytzinger-32" => time_tree!(job, Eytzinger, 32, join),
        "eytzinger-64" => time_tree!(job, Eytzinger, 64, join),
        "eytzinger-128" => time_tree!(job, Eytzinger, 128, join),
        "donnelly-32" => time_tree!(job, Donnelly<3>, 32, join),
        "cyclic-32" => time_tree!(job, DonnellyCyclicSimdFull<3>, 32, join),
        _ => return Err(format!("there is no configuration {configuration}")),
    })
}
