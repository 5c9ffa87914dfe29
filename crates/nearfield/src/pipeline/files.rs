//! What the jobs do alike with their inputs and outputs.

use std::path::Path;

use nearfield_core::runtime::threads::Threads;
use same_file::is_same_file;

use super::mismatch::Frame;
use super::source::PointSource;
use crate::base::Error;
use crate::device::IndexOptions;
use crate::files::OpenFile;
pub(crate) use crate::files::{check_output, second_text};
use crate::index::CloudIndex;

/// Opens a job's second file.
pub fn open_second(path: &Path, options: IndexOptions) -> Result<OpenFile, Error> {
    OpenFile::open(path, &second_text(), Threads(options.threads))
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
    pub fn load(input: OpenFile, options: IndexOptions) -> Result<Self, Error> {
        Self::of(PointSource::plain(input), options)
    }

    /// Of the points as they are edited.
    pub fn of(mut feed: PointSource<'_>, options: IndexOptions) -> Result<Self, Error> {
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
