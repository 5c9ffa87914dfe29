//! The engine of Python's `nearfield.spatial.KDTree`: a [`CloudIndex`] under SciPy's conventions.
//!
//! Those differ from the index's own. A radius is judged on squares, the bound of a kNN search is
//! strict, a periodic box finds only the nearest image of each point, and a missing neighbour has
//! the index `len`. The CPU searches that way directly. A device that is named lists
//! `candidates.rs`, which the host judges.

mod candidates;
mod input;

use std::sync::Arc;

use nearfield_core::cloud::links::Limits;
pub use nearfield_core::cloud::links::{Layout, Link, Links};
use nearfield_core::cloud::torus::Torus;
use nearfield_core::cloud::{NO_POINT, Queries, Rows, Table, largest_square};
use nearfield_core::cpu::CpuCloud;
use nearfield_core::runtime::memory::{large_vec, large_zeroed};
use nearfield_core::runtime::parallel::serially;

use super::CloudIndex;
use super::cloud::{check_k, check_len};
use crate::base::memory::{self, within_memory};
use crate::base::{Error, Vec3, debug_summary};
use crate::device::{Device, ENTRY_BYTES, IndexOptions};
use candidates::Balls;
use input::Space;

/// The searches that the calling thread does alone: up to so many queries, in a tree of up to so many
/// points. Even if each query measures every point, they end too soon to need a way to cancel them.
const MAX_SERIAL_SEARCHES: [(usize, usize); 3] =
    [(1 << 10, 1 << 14), (1 << 8, 1 << 20), (16, usize::MAX)];

/// Points of one to three coordinates, and the box that they are periodic in.
///
/// Lists of points are their coordinates, point after point.
pub struct KdTree {
    cloud: CloudIndex,
    space: Space,
}

/// The sums of [`KdTree::pair_histogram`].
#[derive(Clone, Debug, PartialEq)]
pub enum Histogram {
    /// With no weights.
    Counts(Vec<u64>),
    /// With the weights of either tree.
    Sums(Vec<f64>),
}

impl KdTree {
    /// `boxsize` has a length for each axis, which is zero if that is open.
    pub fn new(
        data: &[f64],
        dimensions: usize,
        boxsize: Option<&[f64]>,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let space = Space::new(dimensions, boxsize)?;
        let points = space.data(data)?;
        let cloud = CloudIndex::with_options(Vec3::as_rows(&points), options)?;
        Ok(Self { cloud, space })
    }

    /// Whether a build is too short to need other threads, or a way to cancel it.
    pub fn builds_briefly(points: usize, options: IndexOptions) -> bool {
        is_native(options) && points <= CpuCloud::MAX_SERIAL_POINTS
    }

    /// The same for a search.
    pub fn answers_briefly(&self, queries: usize) -> bool {
        let fits = |&(most, points): &(usize, usize)| queries <= most && self.len() <= points;
        self.is_native() && self.has_bvh() && MAX_SERIAL_SEARCHES.iter().any(fits)
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.cloud.len()
    }

    /// Whether there is no point.
    pub fn is_empty(&self) -> bool {
        self.cloud.is_empty()
    }

    /// The coordinates of a point.
    pub fn dimensions(&self) -> usize {
        self.space.dimensions
    }

    /// The number of nodes of the CPU's BVH.
    pub fn node_count(&self) -> Result<usize, Error> {
        Ok(self.bvh()?.node_count())
    }

    /// The indices of the points, in the order of its leaves.
    pub fn leaf_order(&self) -> Result<Vec<i64>, Error> {
        let mut order = memory::rows(self.len(), 1)?;
        order.extend(self.bvh()?.leaf_order().map(i64::from));
        Ok(order)
    }

    /// The distances and the indices of each query's `k` nearest points, of those whose squared
    /// distance is less than the square of `bound`.
    pub fn nearest(&self, x: &[f64], k: usize, bound: f64) -> Result<(Vec<f64>, Vec<i64>), Error> {
        let queries = self.space.queries(x)?;
        let (rows, k) = (queries.len(), check_k(k)?);
        let bytes = (rows as u128 * k as u128).saturating_mul(ENTRY_BYTES);
        memory::admit(
            bytes,
            format_args!("{k} neighbours for each of {rows} queries"),
            "ask in parts",
        )?;
        let (mut distance, mut index) =
            within_memory(|| Ok((large_zeroed(rows * k), large_zeroed(rows * k))))?;
        let limit_sq = (bound * bound).next_down();
        if limit_sq.is_nan() || limit_sq < 0.0 {
            distance.fill(f64::INFINITY);
            index.fill(NO_POINT);
        } else {
            self.sized(rows, || {
                self.fill_nearest(&queries, k, limit_sq, &mut distance, &mut index)
            })?;
        }
        if limit_sq != f64::MAX || k > self.len() {
            let missing = self.len() as i64;
            index.iter_mut().for_each(|at| *at = if *at == NO_POINT { missing } else { *at });
        }
        Ok((distance, index))
    }

    fn fill_nearest(
        &self,
        queries: &[Vec3],
        k: usize,
        limit_sq: f64,
        distance: &mut [f64],
        index: &mut [i64],
    ) -> Result<(), Error> {
        let (torus, is_bounded) = (self.space.torus, limit_sq < f64::MAX);
        let radius = if is_bounded { limit_sq.sqrt() } else { f64::INFINITY };
        let table = &mut Table::new(Rows::Even(k), distance, index);
        let given = match self.is_native() && self.has_bvh() && self.bvh()?.has_points(queries) {
            true => Queries::Own { exclude_self: false },
            false => Queries::Given(Vec3::as_rows(queries).into()),
        };
        self.cloud.backend().fill(given, radius, table)?;
        if torus == Torus::OPEN && largest_square(radius) == limit_sq {
            Ok(())
        } else if self.is_native() {
            self.on_cpu(|bvh| {
                bvh.correct_nearest(queries, torus, limit_sq, distance, index);
                Ok(())
            })
        } else {
            candidates::correct_nearest(&self.cloud, queries, torus, limit_sq, distance, index)
        }
    }

    /// The number of points within a radius of each query. `radii` has one for all, or one for each.
    pub fn ball_counts(&self, x: &[f64], radii: &[f64]) -> Result<Vec<u64>, Error> {
        self.with_balls(x, radii, |balls| balls.counts(), CpuCloud::ball_counts)
    }

    /// Those points themselves.
    pub fn balls(&self, x: &[f64], radii: &[f64], layout: Layout) -> Result<Links, Error> {
        self.with_balls(
            x,
            radii,
            |balls| balls.links(layout),
            |cloud, queries, torus, limits| cloud.balls(queries, torus, limits, layout),
        )
    }

    fn with_balls<R: Send>(
        &self,
        x: &[f64],
        radii: &[f64],
        on_device: impl FnOnce(Balls<'_>) -> Result<R, Error>,
        on_cpu: impl FnOnce(&CpuCloud, &CpuCloud, Torus, Limits<'_>) -> R + Send,
    ) -> Result<R, Error> {
        let queries = self.space.queries(x)?;
        let rows = check_len(queries.len())?;
        let each;
        let limits = match radii {
            &[radius] => Limits::Same(limit_sq(radius)),
            _ if radii.len() == rows => {
                each = squares(radii)?;
                Limits::Each(&each)
            }
            _ => return Err(wrong_length("r", "query", rows, radii.len())),
        };
        let torus = self.space.torus;
        if !self.is_native() {
            return on_device(Balls { cloud: &self.cloud, queries: &queries, torus, limits });
        }
        let search = |bvh: &CpuCloud| {
            if bvh.has_points(&queries) {
                return Ok(on_cpu(bvh, bvh, torus, limits));
            }
            let sorted = CpuCloud::new(Vec3::as_rows(&queries).into(), bvh.threads, bvh.simd)?;
            Ok(on_cpu(bvh, &sorted, torus, limits))
        };
        self.sized(rows, || self.on_cpu(search))
    }

    /// The pairs of a point of this tree and one of `other` within `radius`, in this tree's box.
    /// For [`Layout::Pairs`], `other` is this tree.
    pub fn links(&self, other: &Self, radius: f64, layout: Layout) -> Result<Links, Error> {
        let (torus, limits) = (self.space.torus, Limits::Same(limit_sq(radius)));
        self.with_other(other, |other| match self.is_native() {
            true => self.on_cpu(|own| Ok(other.bvh()?.balls(own, torus, limits, layout))),
            false => self.balls_in(other, limits)?.links(layout),
        })
    }

    /// The pairs of a point of this tree and one of `other` that are within each radius, and
    /// beyond the one before. A pair counts as the product of the `weights` of the two trees.
    pub fn pair_histogram(
        &self,
        other: &Self,
        radii: &[f64],
        weights: [Option<&[f64]>; 2],
    ) -> Result<Histogram, Error> {
        let (torus, limits_sq) = (self.space.torus, squares(radii)?);
        if !limits_sq.is_sorted() {
            return Err(Error::Argument(
                "r must be non-decreasing for non-cumulative counting".into(),
            ));
        }
        for (tree, weights) in [self, other].into_iter().zip(weights) {
            if let Some(weights) = weights.filter(|weights| weights.len() != tree.len()) {
                return Err(wrong_length("weights", "point", tree.len(), weights.len()));
            }
        }
        let parts = self.with_other(other, |other| match self.is_native() {
            true => {
                self.on_cpu(|own| Ok(other.bvh()?.pair_histogram(own, torus, &limits_sq, weights)))
            }
            false => {
                let greatest = Limits::Same(limits_sq.last().copied().unwrap_or(-1.0));
                self.balls_in(other, greatest)?.histogram(&limits_sq, weights)
            }
        })?;
        let bins = 0..radii.len();
        let column = |bin: usize| parts.iter().map(move |part| part[bin]);
        Ok(match weights {
            [None, None] => {
                Histogram::Counts(bins.map(|bin| column(bin).map(|sum| sum as u64).sum()).collect())
            }
            _ => Histogram::Sums(bins.map(|bin| column(bin).fold(0.0, |a, b| a + b)).collect()),
        })
    }

    fn balls_in<'a>(&'a self, other: &'a Self, limits: Limits<'a>) -> Result<Balls<'a>, Error> {
        Ok(Balls {
            cloud: &other.cloud,
            queries: self.cloud.points()?,
            torus: self.space.torus,
            limits,
        })
    }

    /// Gives `search` the points of `other` in this tree's box, and on its device.
    fn with_other<R>(
        &self,
        other: &Self,
        search: impl FnOnce(&Self) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (own, theirs) = (self.dimensions(), other.dimensions());
        if own != theirs {
            return Err(Error::Argument(format!(
                "the trees have different dimensionality: this one {own}, and other {theirs}"
            )));
        }
        let options = self.cloud.options();
        let is_in_box = [Torus::OPEN, other.space.torus].contains(&self.space.torus);
        let is_alike = options.device == other.cloud.options().device;
        let is_ready = is_in_box && (is_alike || self.is_native() && other.is_native());
        let run = || {
            if is_ready {
                return search(other);
            }
            let points = self.space.wrapped(other.cloud.points()?.iter().copied())?;
            let cloud = CloudIndex::with_options(Vec3::as_rows(&points), options)?;
            search(&Self { cloud, space: self.space })
        };
        if self.pairs_briefly(other) { serially(run) } else { run() }
    }

    /// As [`KdTree::answers_briefly`], for a search between two trees.
    pub fn pairs_briefly(&self, other: &Self) -> bool {
        self.is_native() && self.has_bvh() && other.answers_briefly(self.len())
    }

    fn is_native(&self) -> bool {
        is_native(self.cloud.options())
    }

    /// Where a GPU may answer every call, the CPU's BVH waits until one needs it.
    fn has_bvh(&self) -> bool {
        self.cloud.backend().placement.primary.pending_build() == 0.0
    }

    fn bvh(&self) -> Result<Arc<CpuCloud>, Error> {
        Ok(self.cloud.backend().host_bvh()?)
    }

    fn on_cpu<R: Send>(
        &self,
        work: impl FnOnce(&CpuCloud) -> Result<R, Error> + Send,
    ) -> Result<R, Error> {
        let bvh = self.bvh()?;
        bvh.threads.run(|| work(&bvh))?
    }

    /// Runs a search of so many queries, on the calling thread if that is faster.
    fn sized<R>(&self, queries: usize, search: impl FnOnce() -> R) -> R {
        if self.answers_briefly(queries) { serially(search) } else { search() }
    }
}

/// Whether the CPU's own searches answer.
fn is_native(options: IndexOptions) -> bool {
    matches!(options.device, Device::Auto | Device::Cpu)
}

/// As in SciPy, the sign of a radius is lost in its square, and NaN finds nothing.
fn limit_sq(radius: f64) -> f64 {
    if radius.is_nan() || radius == f64::NEG_INFINITY {
        -1.0
    } else {
        (radius * radius).min(f64::MAX)
    }
}

fn squares(radii: &[f64]) -> Result<Vec<f64>, Error> {
    let mut squares = within_memory(|| Ok(large_vec(radii.len())))?;
    squares.extend(radii.iter().copied().map(limit_sq));
    Ok(squares)
}

fn wrong_length(name: &str, each: &str, wanted: usize, given: usize) -> Error {
    Error::Argument(format!("{name} must have {wanted} values, one for each {each}, not {given}"))
}

debug_summary!(KdTree, |tree| len: tree.len(), dimensions: tree.dimensions());
