//! What the jobs do alike with their inputs and outputs.

use std::path::{Path, PathBuf};

use nearfield_core::runtime::threads::Threads;
use same_file::is_same_file;

use super::mismatch::Frame;
use super::source::Feed;
use crate::base::Error;
use crate::device::IndexOptions;
use crate::files::{Input, TextOptions};
use crate::index::CloudIndex;

/// Opens a job's second file.
pub fn open_second(path: &Path, options: IndexOptions) -> Result<Input, Error> {
    Input::open(path, &second_text(), Threads(options.threads))
}

/// A job's text options are for its first file, so messages on another say how to use them.
pub fn second_text() -> TextOptions {
    let mut text = TextOptions::default();
    text.spelling = Some(|option| format!("`nearfield convert --{option}`"));
    text
}

/// The index over the points of a file.
pub struct IndexedCloud {
    pub index: CloudIndex,
    /// The points that can be found.
    pub finite: u64,
    pub frame: Frame,
    pub warnings: Vec<String>,
}

impl IndexedCloud {
    pub fn load(input: Input, options: IndexOptions) -> Result<Self, Error> {
        Self::of(Feed::plain(input), options)
    }

    /// Of the points as they are edited.
    pub fn of(mut feed: Feed<'_>, options: IndexOptions) -> Result<Self, Error> {
        let points = feed.points()?;
        if feed.left_out > 0 {
            feed.check_not_empty()?;
        }
        let (frame, warnings) = (feed.frame(), feed.warnings());
        drop(feed);
        let index = CloudIndex::with_options(&points, options)?;
        Ok(Self { finite: index.finite() as u64, index, frame, warnings })
    }
}

/// Refuses an output that is, under whatever name, an input whose content it does not carry on.
pub fn check_output<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let is_output = |input| is_same_file(input, output).unwrap_or(false);
    if output.is_file() && inputs.into_iter().any(is_output) {
        return Err(Error::input(output, "the output would replace an input"));
    }
    Ok(())
}

/// Refuses two outputs that are one file, whether or not it exists yet.
pub fn check_apart(first: Option<&Path>, second: Option<&Path>) -> Result<(), Error> {
    let Some((first, second)) = first.zip(second) else { return Ok(()) };
    let place = |path: &Path| {
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    let is_same_place = place(first).is_some_and(|own| Some(own) == place(second));
    if is_same_place || first.is_file() && is_same_file(first, second).unwrap_or(false) {
        return Err(Error::input(second, "two outputs cannot be the same file"));
    }
    Ok(())
}
