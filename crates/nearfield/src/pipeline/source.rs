//! The points that a task works on. Those of a file are read, chosen by class, scaled and moved.

use std::collections::TryReserveError;

use nearfield_io::{Chunk, Crs};

use super::input::Data;
use super::{Frame, Input, Pipeline};
use crate::base::{Error, Points, bounds_of, progress};
use crate::files::{Extent, OpenFile};

pub(super) enum Rows<'a> {
    File(Box<OpenFile>),
    Memory(Points<'a>),
}

/// One pass over the points of an input.
pub struct PointSource<'a> {
    pub(super) input: Input<'a>,
    pub(super) rows: Rows<'a>,
    class_column: Option<usize>,
    /// Of the points of a file that have been read.
    pub extent: Extent,
    /// The points that were left out for their class.
    pub other_classes: u64,
    /// Whether a file with no point is acceptable.
    pub may_be_empty: bool,
    /// Whether the task leaves further points out of the output.
    pub is_filtered: bool,
    /// The coordinate system of an output, if the edits move the points into one.
    pub moved_into: Option<Crs>,
}

impl Pipeline {
    pub(crate) fn source<'a>(&self, input: &Input<'a>) -> Result<PointSource<'a>, Error> {
        let mut input = input.clone();
        let scale = input.edits.scale.map(check_scale).transpose()?;
        input.edits.scale = scale.filter(|&factor| factor != 1.0);
        let mut class_column = None;
        let rows = if let Data::File(path) = input.data {
            let file = OpenFile::open(path, &input.text, self.threads())?;
            let find = |key| file.reader.attributes().iter().position(|a| a.key() == key);
            class_column = find("classification").or_else(|| find("class"));
            Rows::File(file.into())
        } else {
            Rows::Memory(input.points_in_memory()?)
        };
        if input.edits.classes.is_some() && class_column.is_none() {
            let cause = "classes were chosen, but the points have no attribute `classification`";
            return Err(input.refuse(cause.into()));
        }
        Ok(PointSource {
            input,
            rows,
            class_column,
            extent: Extent::EMPTY,
            other_classes: 0,
            may_be_empty: self.keeps_rows,
            is_filtered: false,
            moved_into: None,
        })
    }

    /// Hands all the points to `take` on this thread, and closes the source.
    pub(crate) fn drain(
        &mut self,
        source: &mut PointSource<'_>,
        mut take: impl FnMut(Points<'_>) -> Result<(), TryReserveError>,
    ) -> Result<(), Error> {
        let name = source.input.name().to_owned();
        let mut take = |points: Points<'_>| take(points).map_err(|_| OpenFile::too_large(&name));
        if let Rows::Memory(points) = source.rows {
            take(points)?;
        }
        while let Some(chunk) = source.next()? {
            progress::report()?;
            take((&chunk.points).into())?;
        }
        self.close(source)
    }

    /// Ends a pass, with the reader's warnings. It refuses a file that has given no point.
    pub(crate) fn close(&mut self, source: &PointSource<'_>) -> Result<(), Error> {
        let Rows::File(file) = &source.rows else { return Ok(()) };
        self.warn_of_reading(file.reader.warnings());
        let cause = match source.other_classes {
            _ if source.extent.finite + source.extent.skipped > 0 => return Ok(()),
            0 if source.may_be_empty => return Ok(()),
            0 => "the cloud has no point".into(),
            count => format!("none of its {count} points is of a chosen class"),
        };
        Err(Error::input(&file.path, cause))
    }
}

/// Whether a factor can change the unit of a cloud.
fn check_scale(factor: f64) -> Result<f64, Error> {
    match factor > 0.0 && factor.is_normal() {
        true => Ok(factor),
        false => Err(Error::Argument(format!("the scale must be a positive number, not {factor}"))),
    }
}

impl PointSource<'_> {
    /// Where the points are that have been read. A change of unit ends their coordinate system.
    pub fn frame(&self) -> Frame {
        match &self.rows {
            Rows::Memory(points) => self.input.frame(bounds_of(*points)),
            Rows::File(file) => Frame {
                crs: file
                    .reader
                    .metadata()
                    .crs
                    .clone()
                    .filter(|_| self.input.edits.scale.is_none()),
                ..self.input.frame(self.extent.bounds)
            },
        }
    }

    /// The number of points, if they are in memory.
    pub fn known_len(&self) -> Option<usize> {
        if let Rows::Memory(points) = self.rows { Some(points.len()) } else { None }
    }

    pub(super) fn file(&self) -> Result<&OpenFile, Error> {
        let Rows::File(file) = &self.rows else {
            return Err(Error::Argument("only the points of a file go to an output".into()));
        };
        Ok(file)
    }

    /// The parts of a file that were not read, and that no output has.
    pub(super) fn unread(&self) -> &[String] {
        self.file().map_or(&[], |file| file.reader.unread())
    }

    /// The share of a file that has been read.
    pub fn progress(&self) -> f64 {
        self.file().map_or(1.0, |file| file.reader.progress())
    }

    /// The next chunk of a file, of a modest size.
    pub(super) fn next(&mut self) -> Result<Option<Chunk>, Error> {
        self.read(self.file().map_or(0, OpenFile::chunk_len))
    }

    /// The next chunk of a file. It is empty if none of its points is of a chosen class.
    pub fn read(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        let Rows::File(file) = &mut self.rows else { return Ok(None) };
        let Some(mut chunk) = file.read(max_points)? else { return Ok(None) };
        let edits = self.input.edits;
        if let Some((classes, column)) = edits.classes.zip(self.class_column) {
            let is_chosen = |class: f64| classes.iter().any(|&chosen| f64::from(chosen) == class);
            let rows = 0..chunk.points.len();
            let keep: Vec<_> =
                rows.map(|row| chunk.columns[column].number(row).is_some_and(is_chosen)).collect();
            chunk.retain(&keep);
            self.other_classes += (keep.len() - chunk.points.len()) as u64;
        }
        if let Some(factor) = edits.scale {
            chunk.points.as_flattened_mut().iter_mut().for_each(|value| *value *= factor);
        }
        if let Some(transform) = edits.transform {
            transform.apply_to_chunk(&mut chunk, file.reader.attributes());
        }
        self.extent.add(&chunk.points);
        Ok(Some(chunk))
    }
}
