//! Counts the pairs of a radius search before any is listed, and cuts it into parts that fit.

use crate::index::cloud::PART_ENTRIES;

#[derive(Default)]
pub struct PairCounts {
    pub queries: u64,
    pub pairs: u128,
    /// The rows at which a part must end.
    cuts: Vec<u64>,
    pairs_since_cut: u64,
}

impl PairCounts {
    /// Takes the counts of the next queries.
    pub fn add(&mut self, counts: &[u64]) {
        for &count in counts {
            if self.pairs_since_cut > 0 && self.pairs_since_cut + count > PART_ENTRIES as u64 {
                self.cuts.push(self.queries);
                self.pairs_since_cut = 0;
            }
            self.pairs_since_cut += count;
            self.pairs += u128::from(count);
            self.queries += 1;
        }
    }

    /// The most queries of a part that starts at `row`.
    pub fn max_len_from(&self, row: u64) -> usize {
        let next = self.cuts.get(self.cuts.partition_point(|&cut| cut <= row));
        next.and_then(|cut| usize::try_from(cut - row).ok()).unwrap_or(usize::MAX)
    }

    /// The pairs of a usual query: at least one.
    pub fn mean_row(&self) -> usize {
        self.pairs.div_ceil(self.queries.max(1).into()).max(1) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_single_row_may_exceed_a_part() {
        let (mut pair_counts, half) = (PairCounts::default(), PART_ENTRIES as u64 / 2);
        pair_counts.add(&[0, half, half]);
        pair_counts.add(&[1, 5 * half, 1, 1]);
        assert_eq!(
            [0, 1, 3, 4, 5].map(|row| pair_counts.max_len_from(row)),
            [3, 2, 1, 1, usize::MAX]
        );
        assert_eq!((pair_counts.queries, pair_counts.pairs), (7, u128::from(7 * half + 3)));
    }
}
