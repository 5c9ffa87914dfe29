//! Deals items out among structures, when they are too many for the GPU or for one launch.

use std::sync::{Arc, OnceLock};

use crate::context::Context;
use crate::failure::Failure;
use crate::gpu::Call;
use crate::structure::{Corners, Item, Structure};

/// Each piece has every so-manieth item, and so an even share of the boxes that any ray meets.
pub struct Pieces {
    context: Arc<Context>,
    len: usize,
    /// The limit that they were cut for. If they exceed it together, none stays on the GPU.
    most_boxes: usize,
    kept: Vec<OnceLock<Arc<Structure>>>,
}

impl Pieces {
    /// For `len` items, of which a ray meets at most `hits`. None is built before it is needed.
    pub fn new(call: Call<'_>, len: usize, hits: usize) -> Self {
        let limits = call.settings.limits;
        let count = len.div_ceil(limits.boxes).max(hits.min(len).div_ceil(limits.hits_a_ray));
        let kept = (0..count).map(|_| OnceLock::new()).collect();
        Self { context: call.context.clone(), len, most_boxes: limits.boxes, kept }
    }

    /// Whether they can serve a later call.
    pub fn suit(&self, call: Call<'_>) -> bool {
        let boxes = call.settings.limits.boxes;
        Arc::ptr_eq(&self.context, call.context)
            && (self.most_boxes == boxes || self.len <= self.most_boxes.min(boxes))
    }

    pub fn are_lost(&self) -> bool {
        self.context.is_lost()
    }

    pub fn count(&self) -> usize {
        self.kept.len()
    }

    pub fn get<const N: usize>(
        &self,
        call: Call<'_>,
        number: usize,
        item: impl Fn(usize) -> (Corners, [Item; N]) + Sync,
    ) -> Result<Arc<Structure>, Failure> {
        if let Some(kept) = self.kept[number].get() {
            return Ok(kept.clone());
        }
        let len = (self.len - number).div_ceil(self.count());
        let new = Arc::new(Structure::new(call, len, |at| item(number + at * self.count()))?);
        if self.len <= self.most_boxes {
            // If another thread was first, its copy serves as well.
            let _ = self.kept[number].set(new.clone());
        }
        Ok(new)
    }
}
