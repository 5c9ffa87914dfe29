//! Cuts the queries into runs of nearby ones, and shares those among threads.

use std::ops::Range;

use rayon::prelude::*;

use super::tree::{Tree, WIDTH};
use crate::backend::DeviceError;
use crate::cloud::Queries;
use crate::geometry::Vec3;
use crate::order::Order;
use crate::threads::Threads;

/// The most queries of one task.
const RUN: usize = 1024;
/// The most queries that are sorted together, which bounds the extra memory.
const SECTION: usize = 1 << 26;

/// Usable queries that lie near each other, and the rows that their answers go to.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub points: &'a [Vec3],
    pub rows: &'a [usize],
}

/// Hands each row out once: to `work` in a run, or to `unusable` if it can find nothing.
pub fn share(
    threads: Threads,
    tree: &Tree,
    queries: Queries<'_>,
    work: impl Fn(Run<'_>) + Sync,
    unusable: impl Fn(usize) + Sync,
) -> Result<(), DeviceError> {
    let all = || match queries {
        // The leaves hold the cloud's own points, sorted already.
        Queries::Own { .. } => {
            in_runs(tree.usable, &work, |slots| {
                slots.map(|slot| tree.at(slot)).map(|(point, row)| (point, row as usize)).unzip()
            });
            tree.unusable.iter().for_each(|&row| unusable(row as usize));
        }
        Queries::Given(points) => {
            for first in (0..points.len()).step_by(SECTION) {
                let order = Order::new(points.slice(first..points.len().min(first + SECTION)));
                let row = |slot: usize| first + order.indices[slot] as usize;
                in_runs(order.usable, &work, |slots| {
                    let rows: Vec<_> = slots.map(row).collect();
                    (rows.iter().map(|&row| points.at(row)).collect(), rows)
                });
                (order.usable..order.indices.len()).map(row).for_each(&unusable);
            }
        }
    };
    if queries.len(tree.len()) <= WIDTH {
        all();
        return Ok(());
    }
    threads.run(all)
}

fn in_runs(
    len: usize,
    work: &(impl Fn(Run<'_>) + Sync),
    gather: impl Fn(Range<usize>) -> (Vec<Vec3>, Vec<usize>) + Sync,
) {
    let answer = |slots| {
        let (points, rows) = gather(slots);
        work(Run { points: &points, rows: &rows });
    };
    if len <= WIDTH {
        return answer(0..len);
    }
    let run = (len / (8 * rayon::current_num_threads())).clamp(WIDTH, RUN).next_multiple_of(WIDTH);
    (0..len)
        .into_par_iter()
        .step_by(run)
        .with_max_len(8)
        .for_each(|start| answer(start..len.min(start + run)));
}
