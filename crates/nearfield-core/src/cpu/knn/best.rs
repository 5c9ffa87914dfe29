//! The best points that a single search has met so far.

/// Up to this k the entries are kept sorted. Above it, a selection cuts them to k whenever there
/// are 2k.
const MAX_INSERTION_SORTED: usize = 32;
/// Squares with the same rounded root differ by less than this factor, unless they underflow.
pub const ROOT_GROWTH: f64 = 1.0 + 4.0 * f64::EPSILON;

/// A distance's bits and then an index, so that entries sort as a row does.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(u128);

impl Entry {
    /// The distance must not have a sign.
    #[inline(always)]
    pub fn new(distance: f64, index: u32) -> Self {
        Self(u128::from(distance.to_bits()) << 64 | u128::from(index))
    }

    #[inline(always)]
    pub fn distance(self) -> f64 {
        f64::from_bits((self.0 >> 64) as u64)
    }

    #[inline(always)]
    pub fn index(self) -> u32 {
        self.0 as u32
    }
}

#[derive(Default)]
pub struct Best {
    /// No later entry can be in the row.
    pub last: Entry,
    k: usize,
    entries: Vec<Entry>,
    spare: Vec<Entry>,
    cursors: Vec<usize>,
}

impl Best {
    /// Starts a search for at least one point.
    pub fn reset(&mut self, k: usize, radius: f64) {
        (self.k, self.last) = (k, Entry::new(radius.abs(), u32::MAX));
        self.entries.clear();
    }

    /// No larger square has a root up to that of `last`.
    #[inline(always)]
    pub fn limit_sq(&self) -> f64 {
        let distance = self.last.distance();
        (distance * distance * ROOT_GROWTH + f64::MIN_POSITIVE).min(f64::MAX)
    }

    #[inline(always)]
    pub fn offer(&mut self, entry: Entry) {
        if entry > self.last {
            return;
        }
        self.entries.push(entry);
        if self.k <= MAX_INSERTION_SORTED {
            sink_last(&mut self.entries);
            self.entries.truncate(self.k);
            self.last = self.entries.get(self.k - 1).copied().unwrap_or(self.last);
        } else if self.entries.len() >= 2 * self.k {
            self.last = *self.entries.select_nth_unstable(self.k - 1).1;
            self.entries.truncate(self.k);
        }
    }

    /// The best `k`, or all if there are fewer, in order.
    pub fn finish(&mut self) -> &[Entry] {
        if self.k > MAX_INSERTION_SORTED {
            self.sort();
        }
        &self.entries[..self.k.min(self.entries.len())]
    }

    /// A bucket sort. Squared distances are spread about evenly, so with a bucket for each entry
    /// little is left for the insertion sort.
    fn sort(&mut self) {
        let Self { entries, spare, cursors, .. } = self;
        let len = entries.len();
        let farthest = entries.iter().max().map_or(0.0, |entry| entry.distance());
        let scale = (len as f64).sqrt() / farthest;
        let bucket = |entry: &Entry| {
            let root = entry.distance() * scale;
            ((root * root) as u32 as usize).min(len)
        };
        cursors.clear();
        cursors.resize(len + 1, 0);
        entries.iter().for_each(|entry| cursors[bucket(entry)] += 1);
        if cursors.iter().any(|&count| count > MAX_INSERTION_SORTED) {
            return entries.sort_unstable();
        }
        cursors.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        spare.resize(len, Entry::default());
        for entry in entries.iter() {
            let cursor = &mut cursors[bucket(entry)];
            spare[*cursor] = *entry;
            *cursor += 1;
        }
        std::mem::swap(entries, spare);
        (2..=len).for_each(|end| sink_last(&mut entries[..end]));
    }
}

/// Moves the last entry to its place among the others, which are in order.
#[inline(always)]
pub fn sink_last(entries: &mut [Entry]) {
    let mut at = entries.len() - 1;
    let entry = entries[at];
    while at > 0 && entries[at - 1] > entry {
        entries[at] = entries[at - 1];
        at -= 1;
    }
    entries[at] = entry;
}
