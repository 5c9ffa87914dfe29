//! One stable counting pass, in parallel.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::runtime::cancel::checkpoint;
use crate::runtime::memory::large_zeroed;

/// The fewest entries that are worth a task.
const MIN_SHARE: usize = 1 << 14;
/// The entries between two checkpoints.
const CHECKPOINT_STRIDE: usize = 1 << 16;

/// A key and a number, which sort in that order.
#[inline(always)]
pub fn entry(key: u32, number: u32) -> u64 {
    u64::from(key) << 32 | u64::from(number)
}

/// One stable counting-sort pass: puts each key, with the `number` of its position, into bucket
/// `key >> shift`. Returns the entries, bucket after bucket, and the size of each bucket.
pub fn distribute(
    keys: &[u32],
    number: impl Fn(usize) -> u32 + Sync,
    shift: u32,
    buckets: usize,
) -> (Vec<u64>, Vec<u32>) {
    let share = keys.len().div_ceil(2 * rayon::current_num_threads()).max(MIN_SHARE);
    let count = |keys: &[u32]| {
        let mut counts = vec![0u32; buckets];
        for keys in keys.chunks(CHECKPOINT_STRIDE) {
            checkpoint();
            // Keys often come in runs, and counting in one place would be a chain of loads and stores.
            let (low, high) = keys.split_at(keys.len() / 2);
            for (&low, &high) in low.iter().zip(high) {
                counts[(low >> shift) as usize] += 1;
                counts[(high >> shift) as usize] += 1;
            }
            high[low.len()..].iter().for_each(|&key| counts[(key >> shift) as usize] += 1);
        }
        counts
    };
    let mut cursors: Vec<_> = keys.par_chunks(share).map(count).collect();

    // Each share has its own part of each bucket.
    let mut sizes = vec![0; buckets];
    for counts in &mut cursors {
        for (size, count) in sizes.iter_mut().zip(counts) {
            *size += std::mem::replace(count, *size);
        }
    }
    // A relaxed atomic store is a plain one.
    let entries = large_zeroed::<AtomicU64>(keys.len());
    keys.par_chunks(share).zip(cursors).enumerate().for_each(|(part, (keys, mut cursors))| {
        let (mut start, entries, cursors) = (0, &entries[..], &mut cursors[..]);
        for (cursor, size) in cursors.iter_mut().zip(&sizes) {
            (*cursor, start) = (*cursor + start, start + size);
        }
        for (first, keys) in
            (part * share..).step_by(CHECKPOINT_STRIDE).zip(keys.chunks(CHECKPOINT_STRIDE))
        {
            checkpoint();
            let put = |at: usize, place: u32| {
                entries[place as usize].store(entry(keys[at], number(first + at)), Relaxed);
            };
            let bucket = |at: usize| (keys[at] >> shift) as usize;
            for at in (1..keys.len()).step_by(2) {
                let (a, b) = (bucket(at - 1), bucket(at));
                let (here, there) = (cursors[a], cursors[b] + u32::from(a == b));
                (cursors[a], cursors[b]) = (here + 1, there + 1);
                put(at - 1, here);
                put(at, there);
            }
            if keys.len() % 2 == 1 {
                put(keys.len() - 1, cursors[bucket(keys.len() - 1)]);
            }
        }
    });
    // This reuses the allocation.
    (entries.into_iter().map(AtomicU64::into_inner).collect(), sizes)
}
