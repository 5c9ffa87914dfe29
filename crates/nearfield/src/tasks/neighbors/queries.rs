//! Goes over the queries of a search, as often as it needs them.

use std::path::Path;

use crate::base::{Error, progress};
use crate::device::{Chunks, IndexOptions};
use crate::index::cloud::Part;
use crate::index::{CloudIndex, Queries};
use crate::pipeline::files::open_second;

#[derive(Clone, Copy)]
pub enum QuerySource<'a> {
    /// The cloud searches itself.
    Own(Queries<'static>),
    File(&'a Path, IndexOptions),
}

impl QuerySource<'_> {
    /// The number of queries. A file is read to its end, so a fault in it shows before the work.
    pub fn len(self, index: &CloudIndex) -> Result<u64, Error> {
        let Self::File(path, options) = self else { return Ok(index.len() as u64) };
        let (mut input, mut len) = (open_second(path, options)?, 0);
        while let Some(chunk) = input.next()? {
            progress::report()?;
            len += chunk.points.len() as u64;
        }
        Ok(len)
    }

    /// Hands every query to `work`, a part at a time, and gives the warnings of their file.
    ///
    /// `max_len_from` gives the most queries of a part that starts at a row.
    pub fn pass(
        self,
        index: &CloudIndex,
        mut chunks: Chunks,
        max_len_from: impl Fn(u64) -> usize,
        mut work: impl FnMut(Part<'_>) -> Result<(), Error>,
    ) -> Result<Vec<String>, Error> {
        let mut first = 0;
        match self {
            Self::Own(queries) => {
                while first < index.len() {
                    let len =
                        chunks.next_len()?.min(max_len_from(first as u64)).min(index.len() - first);
                    work(index.part(queries, first..first + len))?;
                    first += len;
                    chunks.record(len, first as f64 / index.len() as f64, index.device());
                }
                progress::report()?;
                Ok(Vec::new())
            }
            Self::File(path, options) => {
                let mut input = open_second(path, options)?;
                while let Some(chunk) =
                    input.read(chunks.next_len()?.min(max_len_from(first as u64)))?
                {
                    let len = chunk.points.len();
                    work(index.part((&chunk.points).into(), 0..len))?;
                    first += len;
                    chunks.record(len, input.reader.progress(), index.device());
                }
                Ok(input.reader.warnings())
            }
        }
    }
}
