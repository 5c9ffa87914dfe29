//! A stable, parallel sort of indices by a 32-bit code.

use rayon::prelude::*;

use crate::memory::large_zeroed;

/// The leading bits of a code, by which one counting pass forms buckets that fit in a cache.
const BUCKET_BITS: u32 = 11;
/// The other bits take three passes over a bucket.
const DIGIT_BITS: u32 = 7;
/// Fewer entries than this are compared instead of counted.
const FEW: usize = 96;
/// Fewer than this are one bucket.
const ONE_BUCKET: usize = 2048;

/// Sorts `indices`, which must rise, by their codes.
///
/// `on_ties` gets each run of more than `tolerated` equal codes, with the place where it starts.
pub fn sort(
    indices: &mut [u32],
    code: impl Fn(u32) -> u32 + Sync,
    tolerated: usize,
    on_ties: &(dyn Fn(usize, &mut [u32]) + Sync),
) {
    let finish = |first: usize, entries: &[u64], indices: &mut [u32]| {
        indices.iter_mut().zip(entries).for_each(|(index, &entry)| *index = entry as u32);
        let mut start = 0;
        while let Some(later) = entries.get(tolerated.saturating_add(start)) {
            let is_tied = |entry: &&u64| *entry >> 32 == later >> 32;
            let mut end = start + 1;
            if is_tied(&&entries[start]) {
                end += entries[end..].iter().take_while(is_tied).count();
                on_ties(first + start, &mut indices[start..end]);
            }
            start = end;
        }
    };
    if indices.len() < ONE_BUCKET {
        let mut entries: Vec<_> = indices.iter().map(|&index| entry(code(index), index)).collect();
        entries.sort_unstable();
        return finish(0, &entries, indices);
    }

    let (mut entries, sizes) = into_buckets(indices, code);
    let (mut entries, mut indices, mut first) = (entries.as_mut_slice(), indices, 0);
    let buckets: Vec<_> = (sizes.into_iter().filter(|&size| size > 0))
        .filter_map(|size| {
            first += size;
            Some((first - size, entries.split_off_mut(..size)?, indices.split_off_mut(..size)?))
        })
        .collect();
    buckets.into_par_iter().with_max_len(16).for_each_init(
        Vec::new,
        |spare, (first, entries, indices)| {
            finish(first, sort_bucket(entries, spare), indices);
        },
    );
}

#[inline(always)]
fn entry(code: u32, index: u32) -> u64 {
    u64::from(code) << 32 | u64::from(index)
}

/// The entries, bucket after bucket, and the size of each bucket.
fn into_buckets(indices: &[u32], code: impl Fn(u32) -> u32 + Sync) -> (Vec<u64>, Vec<usize>) {
    let bucket = |code: u32| (code >> (32 - BUCKET_BITS)) as usize;
    let share = indices.len().div_ceil(2 * rayon::current_num_threads()).max(ONE_BUCKET);
    let mut codes = large_zeroed::<u32>(indices.len());
    let counts: Vec<_> = (codes.par_chunks_mut(share).zip(indices.par_chunks(share)))
        .map(|(codes, indices)| {
            let mut counts = vec![0; 1 << BUCKET_BITS];
            codes.iter_mut().zip(indices).for_each(|(slot, &index)| *slot = code(index));
            codes.iter().for_each(|&code| counts[bucket(code)] += 1);
            counts
        })
        .collect();

    // Each share has its own part of each bucket.
    let mut entries = large_zeroed(indices.len());
    let mut rest = entries.as_mut_slice();
    let mut parts: Vec<_> = counts.iter().map(|counts| Vec::with_capacity(counts.len())).collect();
    for bucket in 0..1 << BUCKET_BITS {
        for (parts, counts) in parts.iter_mut().zip(&counts) {
            parts.push(rest.split_off_mut(..counts[bucket]).unwrap_or_default().iter_mut());
        }
    }
    let shares = codes.par_chunks(share).zip(indices.par_chunks(share));
    shares.zip(parts).for_each(|((codes, indices), mut parts)| {
        for (&code, &index) in codes.iter().zip(indices) {
            *parts[bucket(code)].next().expect("it was counted") = entry(code, index);
        }
    });
    let size = |bucket| counts.iter().map(|counts: &Vec<usize>| counts[bucket]).sum();
    (entries, (0..1 << BUCKET_BITS).map(size).collect())
}

fn sort_bucket<'a>(entries: &'a mut [u64], spare: &'a mut Vec<u64>) -> &'a [u64] {
    if entries.len() < FEW {
        entries.sort_unstable();
        return entries;
    }
    let digit =
        |entry: u64, pass: u32| (entry >> (32 + pass * DIGIT_BITS)) as usize % (1 << DIGIT_BITS);
    let mut counts = [[0u32; 1 << DIGIT_BITS]; 3];
    for &entry in entries.iter() {
        (0..3).for_each(|pass| counts[pass as usize][digit(entry, pass)] += 1);
    }
    spare.resize(spare.len().max(entries.len()), 0);
    let (mut to, mut from) = (&mut spare[..entries.len()], entries);
    for (mut cursors, pass) in counts.into_iter().zip(0..) {
        if cursors[digit(from[0], pass)] as usize == from.len() {
            continue;
        }
        cursors.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &entry in from.iter() {
            let cursor = &mut cursors[digit(entry, pass)];
            to[*cursor as usize] = entry;
            *cursor += 1;
        }
        (from, to) = (to, from);
    }
    from
}
