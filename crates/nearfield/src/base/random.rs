//! Random numbers that are the same on every machine.

use std::f64::consts::TAU;

/// The random numbers of one sample, so that threads and chunks change none. SplitMix64 is written
/// out here, as a seed must give the same numbers in every release.
pub struct Rng(u64);

impl Rng {
    const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
    const MAX_PER_SAMPLE: u64 = 16;

    pub fn new(seed: u64, sample: usize) -> Self {
        let skipped = (sample as u64 * Self::MAX_PER_SAMPLE).wrapping_mul(Self::STEP);
        Self(Self(seed).bits().wrapping_add(skipped))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(Self::STEP);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    /// In [0, 1).
    pub fn uniform(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A standard normal value, by Box-Muller.
    pub fn normal(&mut self) -> f64 {
        (-2.0 * libm::log(1.0 - self.uniform())).sqrt() * libm::cos(TAU * self.uniform())
    }
}

/// A hash that is the same everywhere, and differs for every index.
#[inline]
pub fn scrambled(index: u64) -> u64 {
    let mixed = index.wrapping_mul(Rng::STEP);
    (mixed ^ mixed >> 32).wrapping_mul(Rng::STEP)
}
