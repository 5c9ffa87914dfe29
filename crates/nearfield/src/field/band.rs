//! Narrow bands: only the samples near a field's zero are evaluated.

use std::path::Path;

use nearfield_core::field::grid::{Block, Lattice, indices};
use nearfield_core::runtime::parallel::*;
use nearfield_io::{GridContents, GridWriter};

use super::sampler::Visited;
use super::{Grid, GridLayout, Interval, Sampler, lattice_of};
use crate::base::random::Rng;
use crate::base::{Error, ensure, memory, progress};

/// The least memory that a sample of a band takes while it is collected.
const SAMPLE_BYTES: u128 = 44;
/// How many blocks of each octree level are sampled to estimate the length of a band.
const SAMPLED_BLOCKS: usize = 512;
const MEMORY_ADVICE: &str = "choose a narrower band or a coarser grid";

/// The samples of a grid whose values lie within a width of zero.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Band {
    /// The whole grid.
    pub layout: GridLayout,
    /// The largest magnitude that is kept.
    pub width: f64,
    /// The indices of those samples, in rising order.
    pub index: Vec<[u32; 3]>,
    /// Their values.
    pub values: Vec<f64>,
}

impl Band {
    /// Writes a `.npz` file. It appears whole or not at all, and replaces one only with `overwrite`.
    pub fn write(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<(), Error> {
        let writer = GridWriter::create(path.as_ref(), GridContents::Sparse, overwrite)?;
        Ok(writer.sparse(self.layout, &self.index, &self.values, self.width)?)
    }

    /// Whether a width makes sense.
    #[doc(hidden)]
    pub fn check_width(width: f64) -> Result<f64, Error> {
        ensure!(width > 0.0 && width.is_finite(), "band must be finite and positive, not {width}");
        Ok(width)
    }
}

fn lies_beyond(width: f64) -> impl Fn(Interval) -> bool {
    move |range| range.low > width || range.high < -width
}

impl Sampler {
    /// As [`Sampler::sample`], with every value clamped to at most `width` from zero. Blocks that
    /// lie beyond that are not evaluated.
    pub fn sample_clamped(&self, layout: GridLayout, width: f64) -> Result<Grid, Error> {
        let width = Band::check_width(width)?;
        let (lattice, mut values) = Self::dense(layout)?;
        let store = |visited: Visited<'_>| {
            match visited {
                Visited::Culled([first, end], range) => {
                    let len = (end[2] - first[2]) as usize;
                    indices(first, [end[0], end[1], first[2] + 1]).for_each(|row| {
                        values[lattice.offset(row)..][..len].fill(width.copysign(range.low));
                    });
                }
                Visited::Sampled(bricks, found) => {
                    lattice.within(bricks, found).for_each(|(sample, value)| {
                        values[lattice.offset(sample)] = value.clamp(-width, width);
                    });
                }
            }
            Ok(())
        };
        self.observed(|| self.traverse(&lattice, lies_beyond(width), store))?;
        Grid::new(layout, values)
    }

    /// Only the samples within `width` of zero, so the whole grid need not fit in memory.
    pub fn sample_band(&self, layout: GridLayout, width: f64) -> Result<Band, Error> {
        let width = Band::check_width(width)?;
        let lattice = lattice_of(layout)?;
        let mut kept = self.observed(|| self.collect_band(&lattice, width))?;
        self.threads().run(|| kept.par_sort_unstable_by_key(|&(sample, _)| sample))?;
        let (index, values) = kept.into_iter().unzip();
        Ok(Band { layout, width, index, values })
    }

    /// The index and the value of each sample of a band, in no particular order.
    fn collect_band(&self, lattice: &Lattice, width: f64) -> Result<Vec<([u32; 3], f64)>, Error> {
        let admit = |len: u128| {
            let about = len as f64;
            let what = format_args!("about {about:.1e} samples in the band");
            memory::admit(len * SAMPLE_BYTES, what, MEMORY_ADVICE)
        };
        if admit(lattice.len() as u128).is_err() {
            admit(self.estimate_band_len(lattice, width)? as u128)?;
        }
        let mut kept = Vec::new();
        self.traverse(lattice, lies_beyond(width), |visited| {
            let Visited::Sampled(bricks, found) = visited else { return Ok(()) };
            let len = kept.len() + found.len();
            if len > kept.capacity() {
                // The vector doubles as it grows, and unzipping it takes a copy.
                let so_far = kept.len();
                let what = format_args!("more than {so_far} samples in the band");
                memory::admit(len as u128 * 64, what, MEMORY_ADVICE)?;
            }
            kept.extend(lattice.within(bricks, found).filter(|(_, value)| value.abs() <= width));
            Ok(())
        })?;
        Ok(kept)
    }

    /// A Monte Carlo estimate, which follows only a random sample of each octree level's blocks.
    fn estimate_band_len(&self, lattice: &Lattice, width: f64) -> Result<f64, Error> {
        let mut draws = Rng::new(0, 0);
        let mut weight = 1.0;
        let mut blocks = vec![Block { first: [0; 3], end: lattice.bricks() }];
        while !blocks.iter().all(|block| block.is_cell()) {
            progress::report()?;
            let parts: Vec<_> = blocks.into_iter().flat_map(Block::parts).collect();
            let is_near = |&part: &Block| {
                !lies_beyond(width)(self.field().bound(lattice.region_of(part)).into())
            };
            blocks = self.threads().run(|| parts.into_par_iter().filter(is_near).collect())?;
            let share = (SAMPLED_BLOCKS as f64 / blocks.len() as f64).min(1.0);
            blocks.retain(|_| draws.uniform() < share);
            weight /= share;
        }
        let (mut points, mut lens) = (Vec::new(), Vec::new());
        for [first, end] in blocks.into_iter().map(|brick| lattice.samples_of(brick)) {
            let samples: Vec<_> = indices(first, end).collect();
            let chosen = samples[(draws.uniform() * samples.len() as f64) as usize];
            points.push(lattice.position(chosen).to_array());
            lens.push(samples.len() as f64);
        }
        let each = self.evaluate((&points).into())?.into_iter().zip(lens);
        Ok(weight
            * each.filter(|(value, _)| value.abs() <= width).map(|found| found.1).sum::<f64>())
    }
}
