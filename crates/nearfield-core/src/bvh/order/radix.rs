//! A stable, parallel radix sort of indices by a 32-bit code.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::runtime::prelude::*;

/// The leading bits of a code, by which one counting pass forms buckets that fit in a cache.
const BUCKET_BITS: u32 = 12;
/// Two passes over a bucket then take at most this many bits each.
const DIGIT_BITS: u32 = 10;
/// Fewer entries than this are compared instead of counted.
const MIN_RADIX_SORTED: usize = 48;
/// Fewer entries than this form one bucket.
const ONE_BUCKET: usize = 4096;

/// Gives the code of each index.
type Coder<'a> = &'a (dyn Fn(&[u32], &mut [u32]) + Sync);

/// Sorts `indices`, which must rise, by as many leading bits of their codes as are worth it: at
/// least twelve.
///
/// `on_ties` gets each run of more than `tolerated` that stay tied, with the place where it starts.
pub fn sort(
    indices: &mut [u32],
    coder: Coder<'_>,
    tolerated: usize,
    on_ties: &(dyn Fn(usize, &mut [u32]) + Sync),
) {
    let finish = |first: usize, (entries, unsorted_bits): (&[u64], u32), indices: &mut [u32]| {
        checkpoint();
        indices.iter_mut().zip(entries).for_each(|(index, &entry)| *index = entry as u32);
        // Any run longer than `tolerated` holds two entries that are `step` apart.
        let step = (tolerated / 2).max(1);
        let mut at = 0;
        while let Some(later) = entries.get(step.saturating_add(at)) {
            let is_tied = |entry: &&u64| (*entry ^ later) >> unsorted_bits == 0;
            let mut end = at + step;
            if is_tied(&&entries[at]) {
                let start = at - entries[..at].iter().rev().take_while(is_tied).count();
                end += entries[end..].iter().take_while(is_tied).count();
                if end - start > tolerated {
                    on_ties(first + start, &mut indices[start..end]);
                }
            }
            at = end;
        }
    };
    if indices.len() < ONE_BUCKET {
        let mut codes = vec![0; indices.len()];
        coder(indices, &mut codes);
        let mut entries: Vec<_> =
            codes.iter().zip(&*indices).map(|(&code, &index)| entry(code, index)).collect();
        return finish(0, sort_bucket(&mut entries, &mut Vec::new(), 0), indices);
    }

    let (mut entries, sizes) = into_buckets(indices, coder);
    let mut entries = entries.as_mut_slice();
    let mut indices = indices;
    let mut first = 0;
    let buckets: Vec<_> = (sizes.into_iter().map(|size| size as usize).filter(|&size| size > 0))
        .filter_map(|size| {
            first += size;
            Some((first - size, entries.split_off_mut(..size)?, indices.split_off_mut(..size)?))
        })
        .collect();
    buckets.into_par_iter().with_max_len(16).for_each_init(
        Vec::new,
        |spare, (first, entries, indices)| {
            finish(first, sort_bucket(entries, spare, BUCKET_BITS), indices);
        },
    );
}

/// The entries, bucket after bucket, and the size of each bucket.
fn into_buckets(indices: &[u32], coder: Coder<'_>) -> (Vec<u64>, Vec<u32>) {
    let mut codes = large_zeroed::<u32>(indices.len());
    let parts = codes.par_chunks_mut(ONE_BUCKET).zip(indices.par_chunks(ONE_BUCKET));
    parts.with_checkpoints().for_each(|(codes, indices)| coder(indices, codes));
    distribute(&codes, |at| indices[at], 32 - BUCKET_BITS, 1 << BUCKET_BITS)
}

/// Sorts entries that share `known_bits`. Returns them, and how many last bits it did not look at.
fn sort_bucket<'a>(
    entries: &'a mut [u64],
    spare: &'a mut Vec<u64>,
    known_bits: u32,
) -> (&'a [u64], u32) {
    if entries.len() < MIN_RADIX_SORTED {
        entries.sort_unstable();
        return (entries, 32);
    }
    // A surface needs a bit and a half for each doubling of its points.
    let bits = (entries.len().ilog2() * 3 / 4 + 2).clamp(6, DIGIT_BITS);
    match bits {
        ..=7 => sort_by_digits::<{ 1 << 7 }>(entries, spare, known_bits, bits),
        8 => sort_by_digits::<{ 1 << 8 }>(entries, spare, known_bits, bits),
        _ => sort_by_digits::<{ 1 << DIGIT_BITS }>(entries, spare, known_bits, bits),
    }
}

/// Two counting passes of `bits` bits each, which give at most `DIGITS` values.
fn sort_by_digits<'a, const DIGITS: usize>(
    entries: &'a mut [u64],
    spare: &'a mut Vec<u64>,
    known_bits: u32,
    bits: u32,
) -> (&'a [u64], u32) {
    let unsorted_bits = 64 - known_bits - 2 * bits;
    let mask = (1 << bits) - 1;
    let digit = |entry: u64, shift: u32| ((entry >> shift) as usize & mask) % DIGITS;
    let (mut low, mut high) = ([0u32; DIGITS], [0u32; DIGITS]);
    for &entry in entries.iter() {
        low[digit(entry, unsorted_bits)] += 1;
        high[digit(entry, unsorted_bits + bits)] += 1;
    }
    let pass = |from: &[u64], to: &mut [u64], cursors: &mut [u32; DIGITS], shift| {
        cursors[..=mask].iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        // Neighbors often share a digit. Two at once halve the chain of loads and stores.
        let (pairs, last) = from.as_chunks();
        for &[a, b] in pairs {
            let (first, second) = (digit(a, shift), digit(b, shift));
            let (here, there) = (cursors[first], cursors[second] + u32::from(first == second));
            (cursors[first], cursors[second]) = (here + 1, there + 1);
            (to[here as usize], to[there as usize]) = (a, b);
        }
        last.iter().for_each(|&entry| to[cursors[digit(entry, shift)] as usize] = entry);
    };
    spare.resize(spare.len().max(entries.len()), 0);
    pass(entries, spare, &mut low, unsorted_bits);
    pass(&spare[..entries.len()], entries, &mut high, unsorted_bits + bits);
    (entries, unsorted_bits)
}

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
    let share = keys.len().div_ceil(2 * current_threads()).max(MIN_SHARE);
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
