//! What each device is expected to cost.
//!
//! The faster device takes over once the time that it would have saved, over this call and the
//! earlier ones, exceeds the cost of getting it ready. So one small job never pays to start CUDA,
//! and a stream of chunks loses at most that cost.

// Rough costs in seconds. Those that go by the point are replaced by what is measured.
const CUDA_CALL: f64 = 100e-6;
const CUDA_BYTE: f64 = 0.1e-9;
/// Fewer points say little of the cost of many.
const TELLING: usize = 1 << 16;
/// The share of a measured cost above the first guess that each call on the other device forgets.
const FADING: f64 = 1.0 / 32.0;

/// One value for each device.
#[derive(Clone, Copy, Default)]
pub struct Both {
    pub cpu: f64,
    pub cuda: f64,
}

/// The size of a call.
#[derive(Clone, Copy)]
pub struct Load {
    /// The plain queries that cost as much.
    pub points: usize,
    /// The bytes of long rows, which a GPU must copy back.
    pub bytes: usize,
    /// The seconds that one core would first spend on a BVH.
    pub unbuilt: f64,
}

impl From<usize> for Load {
    fn from(points: usize) -> Self {
        Self { points, bytes: 0, unbuilt: 0.0 }
    }
}

#[derive(Clone, Copy)]
pub struct Ledger {
    point: Both,
    first_guess: Both,
    /// The time that each would have saved so far.
    forgone: Both,
}

impl Ledger {
    /// Starts from the seconds that a point costs.
    pub fn new(point: Both) -> Self {
        Self { point, first_guess: point, forgone: Both::default() }
    }

    /// Whether CUDA should take a call, given the seconds that each device needs to get ready.
    pub fn favours_cuda(&mut self, load: Load, setup: Both) -> bool {
        let saving = load.points as f64 * (self.point.cpu - self.point.cuda) - overhead(load);
        if saving > 0.0 {
            self.forgone.cuda += saving;
            self.forgone.cuda + setup.cpu > setup.cuda
        } else {
            self.forgone.cpu -= saving;
            self.forgone.cpu + setup.cuda < setup.cpu
        }
    }

    /// Learns from a call on a device that was ready. What was learnt of the other device fades, so
    /// that one slow call does not bar it for good.
    pub fn record(&mut self, load: Load, on_cuda: bool, seconds: f64) {
        if load.points < TELLING {
            return;
        }
        let (Both { cpu, cuda }, guess) = (self.point, self.first_guess);
        let faded = |cost: f64, guess: f64| cost - FADING * (cost - guess).max(0.0);
        let each = |seconds: f64| seconds.max(0.0) / load.points as f64;
        self.point = match on_cuda {
            true => Both { cpu: faded(cpu, guess.cpu), cuda: each(seconds - overhead(load)) },
            false => Both { cpu: each(seconds), cuda: faded(cuda, guess.cuda) },
        };
    }
}

fn overhead(load: Load) -> f64 {
    CUDA_CALL + load.bytes as f64 * CUDA_BYTE
}

#[cfg(test)]
mod tests {
    use super::*;

    const POINT: Both = Both { cpu: 100e-9, cuda: 4e-9 };
    const COLD: Both = Both { cpu: 0.0, cuda: 0.5 };
    const READY: Both = Both { cpu: 0.0, cuda: 0.0 };

    #[test]
    fn one_call_starts_cuda_only_if_it_repays_the_start() {
        assert!(!Ledger::new(POINT).favours_cuda(1_000_000.into(), COLD));
        assert!(Ledger::new(POINT).favours_cuda(10_000_000.into(), COLD));
    }

    #[test]
    fn a_stream_of_chunks_moves_to_cuda_and_small_calls_never_do() {
        let mut ledger = Ledger::new(POINT);
        let first_on_cuda = (0..100).position(|_| ledger.favours_cuda(1_000_000.into(), COLD));
        assert_eq!(first_on_cuda, Some(5));
        assert!(!ledger.favours_cuda(100.into(), READY));
    }

    #[test]
    fn small_calls_stay_on_the_gpu_until_they_have_repaid_the_hosts_bvh() {
        let (mut ledger, setup) = (Ledger::new(POINT), Both { cpu: 10.5 * CUDA_CALL, cuda: 0.0 });
        assert_eq!((0..100).position(|_| !ledger.favours_cuda(1.into(), setup)), Some(10));
    }

    #[test]
    fn a_gpu_that_proves_slow_or_has_much_to_copy_loses_calls_for_a_while() {
        let (mut ledger, load) = (Ledger::new(POINT), Load::from(1_000_000));
        assert!(!ledger.favours_cuda(Load { bytes: 2_000_000_000, ..load }, READY));
        assert!(ledger.favours_cuda(load, READY));
        ledger.record(load, true, 0.2);
        let mut stays_on_cpu = || {
            ledger.record(load, false, 0.1);
            !ledger.favours_cuda(load, READY)
        };
        assert_eq!((0..100).position(|_| !stays_on_cpu()), Some(22));
    }
}
