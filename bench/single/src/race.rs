//! Contenders take turns at the same queries.

use std::time::Instant;

use crate::Point;

const TURNS: usize = 5;

/// Appends the distances that it finds for each query.
type Pass = dyn Fn(&[Point], &mut Vec<f64>);

pub struct Contender {
    name: &'static str,
    pass: Box<Pass>,
}

impl Contender {
    /// `ask` appends the distances of one query. It is inlined into the loop, as in a user's code.
    pub fn new(name: &'static str, ask: impl Fn(&Point, &mut Vec<f64>) + 'static) -> Self {
        let pass = move |queries: &[Point], found: &mut Vec<f64>| {
            queries.iter().for_each(|query| ask(query, found));
        };
        Self { name, pass: Box::new(pass) }
    }
}

pub struct Outcome {
    pub name: &'static str,
    /// The mean over the queries, in the best turn.
    pub query_ns: f64,
    /// The largest difference from the first contender's distances; NaN if some have no match.
    pub difference: f64,
}

pub fn run(contenders: &[Contender], queries: &[Point]) -> Vec<Outcome> {
    let mut records = vec![(f64::INFINITY, Vec::new()); contenders.len()];
    for _ in 0..TURNS {
        for (contender, (best_seconds, found)) in contenders.iter().zip(&mut records) {
            found.clear();
            let start = Instant::now();
            (contender.pass)(queries, found);
            *best_seconds = best_seconds.min(start.elapsed().as_secs_f64());
        }
    }
    let outcome = |(contender, (seconds, found)): (&Contender, &(f64, Vec<f64>))| Outcome {
        name: contender.name,
        query_ns: seconds * 1e9 / queries.len() as f64,
        difference: difference(&records[0].1, found),
    };
    contenders.iter().zip(&records).map(outcome).collect()
}

fn difference(expected: &[f64], found: &[f64]) -> f64 {
    let gaps = expected.iter().zip(found).map(|(expected, found)| (expected - found).abs());
    // Unlike `f64::max`, this order keeps a NaN.
    gaps.max_by(f64::total_cmp).filter(|_| expected.len() == found.len()).unwrap_or(f64::NAN)
}
