//! What is sampled of a field.

use crate::field::SampleOptions;

/// What an [`SdfJob`](crate::SdfJob) writes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum SdfContents {
    /// [`Sampler::sample`](crate::field::Sampler::sample).
    #[default]
    Dense,
    /// [`Sampler::sample_clamped`](crate::field::Sampler::sample_clamped), with this width.
    Clamped(f64),
    /// [`Sampler::sample_band`](crate::field::Sampler::sample_band), with this width.
    Band(f64),
    /// [`Sampler::training_samples`](crate::field::Sampler::training_samples), so many.
    Training(usize, SampleOptions),
}
