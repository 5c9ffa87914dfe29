//! Keeps the picture in step with the stage and the camera: coarsely first, then finer.

use std::sync::Arc;
use std::time::Instant;

use nearfield::{Error, IndexOptions};

use super::Activity;
use super::worker::{Wake, Worker};
use crate::model::{Frame, FrameSpec, Quality, Stage};

/// A first draft should take about this long.
const DRAFT_SECONDS: f64 = 0.04;
/// The coarsest steps of a draft, in pixels. Meshes and clouds have a fixed cost, which a coarser
/// step would not save.
const MAX_DRAFT_STEP: f64 = 6.0;
const MAX_TRACED_STEP: f64 = 24.0;

#[derive(Clone)]
struct Pass {
    spec: FrameSpec,
    quality: Quality,
    is_first: bool,
}

pub struct Drawing {
    options: IndexOptions,
    /// Gives a frame and the seconds that it took.
    worker: Worker<Pass, (Frame, f64)>,
    /// The step at which the latest first draft would have been on time, and whether it was traced.
    on_time_step: Option<(f64, bool)>,
    pub frame: Option<Arc<Frame>>,
    pub failure: Option<(FrameSpec, Error)>,
}

impl Drawing {
    pub fn new(options: IndexOptions, wake: &Wake) -> Self {
        Self { options, worker: Worker::new(wake), on_time_step: None, frame: None, failure: None }
    }

    /// A frame that `is_transient` gets only a draft, as a finer picture would delay the next one.
    pub fn follow(&mut self, spec: FrameSpec, is_transient: bool) {
        match self.worker.finish() {
            Some((pass, Ok((frame, seconds)))) => {
                if let (true, Quality::Draft(step)) = (pass.is_first, pass.quality) {
                    let on_time = f64::from(step) * (seconds / DRAFT_SECONDS).sqrt();
                    self.on_time_step = Some((on_time, pass.spec.stage.is_traced()));
                }
                self.frame = Some(frame.into());
            }
            Some((pass, Err(error))) => self.failure = Some((pass.spec, error)),
            None => {}
        }
        // A first draft is left to finish, or a moving camera would never show one.
        self.worker.cancel_if(|pass| {
            let is_traced_in_vain = pass.spec.stage.is_traced() && !spec.stage.is_traced();
            if pass.is_first { is_traced_in_vain } else { is_transient || pass.spec != spec }
        });
        self.failure.take_if(|failure| failure.0 != spec);
        if spec.stage.is_empty() {
            self.frame = None;
            return;
        }
        if !self.worker.is_free() || self.failure.is_some() {
            return;
        }
        let drawn =
            self.frame.as_ref().filter(|frame| frame.spec == spec).map(|frame| frame.quality);
        let quality = match drawn {
            None => Quality::Draft(self.first_step(&spec.stage)),
            Some(Quality::Final) => return,
            Some(_) if is_transient => return,
            Some(Quality::Draft(1)) => Quality::Final,
            Some(Quality::Draft(step)) => Quality::Draft((step / 3).max(1)),
        };
        let options = self.options;
        let pass = Pass { spec, quality, is_first: drawn.is_none() };
        self.worker.start(pass, move |pass, monitor| {
            let start = Instant::now();
            let frame = pass.spec.render(pass.quality, options, monitor)?;
            Ok((frame, start.elapsed().as_secs_f64()))
        });
    }

    fn first_step(&self, stage: &Stage) -> u32 {
        let coarsest = if stage.is_traced() { MAX_TRACED_STEP } else { MAX_DRAFT_STEP };
        let known = self.on_time_step.filter(|on_time_step| on_time_step.1 == stage.is_traced());
        known.map_or(coarsest, |on_time_step| on_time_step.0.clamp(1.0, coarsest)).round() as u32
    }

    pub fn activity(&self) -> Option<Activity> {
        let is_first = self.worker.request()?.is_first;
        Activity::of(&self.worker, if is_first { "Drawing" } else { "Refining" })
    }
}
