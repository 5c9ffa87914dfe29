//! Writes the result of a search for neighbours, a few queries at a time.

mod csv;
mod npz;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Fault, Result};
use crate::formats::extension_of;
use crate::writer::AtomicFile;

/// What is written for each query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NeighborLayout {
    /// Up to this many neighbours.
    Nearest(usize),
    /// Any number of neighbours.
    Within,
    /// Only their number.
    Counts,
}

trait NeighborSink: Send {
    /// About the most bytes that such a result takes on the disk at any time.
    fn bytes_for(&self, queries: u64, pairs: u128) -> u128;

    fn write_row(&mut self, distance: &[f64], index: &[i64]) -> io::Result<()>;

    fn write_count(&mut self, count: u64) -> io::Result<()>;

    fn finish(self: Box<Self>, file: &mut File) -> io::Result<()>;
}

/// Writes neighbours as NPZ or CSV. The file appears at [`finish`](Self::finish), and dropping the
/// writer before that leaves nothing behind.
pub struct NeighborWriter {
    path: PathBuf,
    layout: NeighborLayout,
    /// After an error, that error.
    sink: Result<Box<dyn NeighborSink>>,
    output: AtomicFile,
}

impl NeighborWriter {
    /// Starts a file in the format that the extension of `path` names.
    pub fn create(path: &Path, layout: NeighborLayout, overwrite: bool) -> Result<Self, Error> {
        let start = || -> Result<_> {
            let create = match extension_of(path).as_str() {
                "npz" => npz::create,
                "csv" => csv::create,
                _ => {
                    return Err(Fault::unsupported(
                        "the name of this output must end in .npz or .csv",
                    ));
                }
            };
            let mut output = AtomicFile::create(path, overwrite)?;
            let sink = Ok(create(&mut output, layout)?);
            Ok(Self { path: path.to_owned(), layout, sink, output })
        };
        start().map_err(|fault| fault.in_file(path))
    }

    /// About the bytes that a result needs on the disk, if they are more than is free there.
    pub fn lacks_room(&self, queries: u64, pairs: u128) -> Option<u128> {
        let needed = self.sink.as_ref().ok()?.bytes_for(queries, pairs);
        (needed > self.output.free_bytes()?.into()).then_some(needed)
    }

    /// Appends queries: for each, the distances and the indices of the points that it found.
    ///
    /// After an error, every later call returns that error again.
    pub fn write_rows<'a>(
        &mut self,
        rows: impl IntoIterator<Item = (&'a [f64], &'a [i64])>,
    ) -> Result<(), Error> {
        let layout = self.layout;
        self.append(rows, |sink, (distance, index)| {
            let has_room = match layout {
                NeighborLayout::Nearest(k) => index.len() <= k,
                other => other == NeighborLayout::Within,
            };
            if !has_room || distance.len() != index.len() {
                return Err(misfit("a row", layout));
            }
            Ok(sink.write_row(distance, index)?)
        })
    }

    /// As [`write_rows`](Self::write_rows), for [`NeighborLayout::Counts`].
    pub fn write_counts(&mut self, counts: &[u64]) -> Result<(), Error> {
        let layout = self.layout;
        self.append(counts, |sink, &count| match layout {
            NeighborLayout::Counts => Ok(sink.write_count(count)?),
            _ => Err(misfit("a count", layout)),
        })
    }

    fn append<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut dyn NeighborSink, T) -> Result<()>,
    ) -> Result<(), Error> {
        let written = match &mut self.sink {
            Ok(sink) => items.into_iter().try_for_each(|item| write(sink.as_mut(), item)),
            Err(fault) => Err(fault.clone()),
        };
        written.map_err(|fault| {
            self.sink = Err(fault.clone());
            fault.in_file(&self.path)
        })
    }

    /// Completes the file and gives it its name.
    pub fn finish(self) -> Result<(), Error> {
        let Self { path, sink, mut output, .. } = self;
        let completed = sink.and_then(|sink| Ok(sink.finish(output.file())?));
        completed.and_then(|()| output.commit()).map_err(|fault| fault.in_file(&path))
    }
}

fn misfit(what: &str, layout: NeighborLayout) -> Fault {
    Fault::content(format!("{what} does not fit the layout {layout:?}"))
}
