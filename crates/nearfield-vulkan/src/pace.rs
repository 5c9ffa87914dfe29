//! Sizes launches for a desktop's watchdog, which resets a GPU that is busy for two seconds.

use std::ops::Range;
use std::time::Duration;

/// The time that a launch should take.
const AIM: Duration = Duration::from_millis(200);
/// Rays that follow may be harder than their estimates say, so a launch grows by no more.
const MAX_GROWTH: f64 = 4.0;

/// Cuts `len` places into stretches, and gives them in an order of which any part is spread over
/// the whole. Rays in this order make each launch a fair sample, whose time foretells the next.
pub fn spread(len: usize, stretch: usize) -> impl Iterator<Item = Range<usize>> {
    let slots = len.div_ceil(stretch).next_power_of_two();
    let start = move |slot: usize| slot.reverse_bits().rotate_left(slots.ilog2()) * stretch;
    (0..slots)
        .map(start)
        .filter(move |&start| start < len)
        .map(move |start| start..len.min(start + stretch))
}

/// The work that the next launch may have, in boxes met.
pub struct Pace {
    /// What is safe on a slow GPU. A launch of no more that takes long has a long ray, which a
    /// smaller launch would have too.
    least: u64,
    allowed: u64,
}

impl Pace {
    pub fn new(least: u64) -> Self {
        Self { least, allowed: least }
    }

    /// The number of rays for the next launch, at least one, and their work.
    pub fn take(&self, mut works: impl Iterator<Item = u64>) -> (usize, u64) {
        let (mut rays, mut total) = (1, works.next().unwrap_or(0));
        while let Some(work) = works.next().filter(|work| total + work <= self.allowed) {
            (rays, total) = (rays + 1, total + work);
        }
        (rays, total)
    }

    pub fn record(&mut self, work: u64, time: Duration) {
        let fits = (work as f64 * AIM.div_duration_f64(time).min(MAX_GROWTH)) as u64;
        // A launch that was short for lack of rays says nothing against a larger one.
        self.allowed = fits.max(if time < AIM / 2 { self.allowed } else { self.least });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_are_spread_and_cover_all() {
        assert_eq!(Vec::from_iter(spread(45, 10)), [0..10, 40..45, 20..30, 10..20, 30..40]);
        assert_eq!([0, 1].map(|len| spread(len, 10).count()), [0, 1]);
    }

    #[test]
    fn launches_follow_the_time_within_their_bounds() {
        let mut pace = Pace::new(1000);
        assert_eq!(pace.take([5000, 1].into_iter()), (1, 5000));
        assert_eq!(pace.take([400; 9].into_iter()), (2, 800));
        let mut after = |work, time| {
            pace.record(work, time);
            pace.allowed
        };
        assert_eq!(after(1000, Duration::ZERO), 4000);
        assert_eq!(after(10, AIM / 100), 4000);
        assert_eq!(after(4000, 2 * AIM), 2000);
        assert_eq!(after(2000, 99 * AIM), 1000);
    }
}
