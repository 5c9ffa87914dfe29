//! Field evaluation on the CPU: each thread hands the field small blocks of nearby points.

use std::sync::Arc;

use rayon::prelude::*;

use super::batch;
use crate::backend::{DeviceError, FieldBackend, NO_FACE};
use crate::field::Field;
use crate::field::grid::{BRICK, Lattice};
use crate::geometry::Vec3;
use crate::geometry::points::Points;
use crate::picture::trace::{Course, Hit};
use crate::runtime::memory::large_zeroed;
use crate::runtime::threads::Threads;

/// Evaluates a field on the CPU.
#[allow(missing_docs)]
pub struct CpuField {
    pub field: Arc<dyn Field>,
    pub threads: Threads,
}

impl FieldBackend for CpuField {
    fn values(&self, points: Points<'_>) -> Result<Vec<f64>, DeviceError> {
        let found = batch::answer(self.threads, points, false, |run| {
            let mut values = vec![0.0; run.points.len()];
            self.field.evaluate(Vec3::as_rows(run.points), &mut values);
            values.into_iter().enumerate().for_each(|(at, value)| run.found(at, value, NO_FACE));
        });
        Ok(found?.distance)
    }

    fn bricks(&self, lattice: &Lattice, bricks: &[[u32; 3]]) -> Result<Vec<f64>, DeviceError> {
        let mut values = large_zeroed(bricks.len() * BRICK);
        self.threads.run(|| {
            let each = values.par_chunks_mut(BRICK).zip(bricks).with_max_len(32);
            each.for_each(|(values, &brick)| {
                self.field.evaluate(&lattice.points_of(brick), values)
            });
        })?;
        Ok(values)
    }

    fn planes(&self, lattice: &Lattice, first: u32, values: &mut [f64]) -> Result<(), DeviceError> {
        self.threads.run(|| {
            lattice.fill(first, values, |brick, values| {
                self.field.evaluate(&lattice.points_of(brick), values);
            });
        })
    }

    fn trace(&self, course: &Course) -> Result<Vec<Hit>, DeviceError> {
        self.threads.run(|| course.follow(&*self.field))
    }
}
