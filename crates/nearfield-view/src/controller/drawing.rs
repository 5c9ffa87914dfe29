//! Keeps the picture in step with the stage and the camera: coarsely first, then finer.

use std::sync::Arc;
use std::time::Instant;

use nearfield::{Error, IndexOptions};

use super::Activity;
use super::lane::{Lane, Wake};
use crate::model::{Frame, Quality, Shot, Stage};

/// A first draft should take about this long.
const DRAFT_SECONDS: f64 = 0.04;
/// The coarsest steps, in pixels. Meshes and clouds have costs that no smaller picture saves.
const COARSEST: f64 = 6.0;
const COARSEST_TRACED: f64 = 24.0;

#[derive(Clone)]
struct Pass {
    shot: Shot,
    quality: Quality,
    is_first: bool,
}

pub struct Drawing {
    options: IndexOptions,
    /// Gives the seconds that a frame took, too.
    lane: Lane<Pass, (Frame, f64)>,
    /// The step at which the latest first draft would have been on time, and whether it was traced.
    pace: Option<(f64, bool)>,
    pub frame: Option<Arc<Frame>>,
    pub fault: Option<(Shot, Error)>,
}

impl Drawing {
    pub fn new(options: IndexOptions, wake: &Wake) -> Self {
        Self { options, lane: Lane::new(wake), pace: None, frame: None, fault: None }
    }

    /// A shot that `is_passing` gets only a draft, as a finer picture would delay the next one.
    pub fn follow(&mut self, shot: Shot, is_passing: bool) {
        match self.lane.finish() {
            Some((pass, Ok((frame, seconds)))) => {
                if let (true, Quality::Draft(step)) = (pass.is_first, pass.quality) {
                    let on_time = f64::from(step) * (seconds / DRAFT_SECONDS).sqrt();
                    self.pace = Some((on_time, pass.shot.stage.is_traced()));
                }
                self.frame = Some(frame.into());
            }
            Some((pass, Err(error))) => self.fault = Some((pass.shot, error)),
            None => {}
        }
        // A first draft may end, or a moving camera would never show one.
        self.lane.cancel_if(|pass| {
            let is_traced_in_vain = pass.shot.stage.is_traced() && !shot.stage.is_traced();
            if pass.is_first { is_traced_in_vain } else { is_passing || pass.shot != shot }
        });
        self.fault.take_if(|fault| fault.0 != shot);
        if shot.stage.is_empty() {
            self.frame = None;
            return;
        }
        if !self.lane.is_free() || self.fault.is_some() {
            return;
        }
        let drawn =
            self.frame.as_ref().filter(|frame| frame.shot == shot).map(|frame| frame.quality);
        let quality = match drawn {
            None => Quality::Draft(self.first_step(&shot.stage)),
            Some(Quality::Final) => return,
            Some(_) if is_passing => return,
            Some(Quality::Draft(1)) => Quality::Final,
            Some(Quality::Draft(step)) => Quality::Draft((step / 3).max(1)),
        };
        let options = self.options;
        self.lane.start(Pass { shot, quality, is_first: drawn.is_none() }, move |pass, watch| {
            let start = Instant::now();
            let frame = pass.shot.take(pass.quality, options, watch)?;
            Ok((frame, start.elapsed().as_secs_f64()))
        });
    }

    fn first_step(&self, stage: &Stage) -> u32 {
        let coarsest = if stage.is_traced() { COARSEST_TRACED } else { COARSEST };
        let known = self.pace.filter(|pace| pace.1 == stage.is_traced());
        known.map_or(coarsest, |pace| pace.0.clamp(1.0, coarsest)).round() as u32
    }

    pub fn activity(&self) -> Option<Activity> {
        let is_first = self.lane.wish()?.is_first;
        Activity::of(&self.lane, if is_first { "Drawing" } else { "Refining" })
    }
}
