//! The points that a task works on. Those of a file are read, chosen by class, scaled and moved.
//! An output gets them so, and the task gets them in the unit of measuring.

use std::path::PathBuf;
use std::sync::Arc;

use nearfield_core::runtime::shortage::Shortage;
use nearfield_io::tiles::Tiles;
use nearfield_io::{Attribute, Chunk, Crs, ScalarType};

use super::input::Data;
use super::{Frame, Input, Pipeline, Scanners};
use crate::base::{Error, Points, Vec3, bounds_of, progress};
use crate::files::model::check_model_options;
use crate::files::{Extent, FileHeader, OpenFile, Stretch, TileChecks, Unit, withheld};
use crate::scan::Hint;
use crate::scan::sample::PlaceSample;

/// Consecutive points of a file.
#[derive(Clone)]
pub struct Batch {
    /// As an output gets them.
    pub(super) chunk: Chunk,
    /// As they are measured, if that differs.
    measured: Option<Vec<[f64; 3]>>,
    /// If each tile has an output: the tile of these points, and they with its own attributes.
    pub(super) own: Option<(Arc<FileHeader>, Chunk)>,
}

impl Batch {
    /// In the unit of measuring, with NaN for those that are withheld.
    pub fn points(&self) -> &[[f64; 3]] {
        self.measured.as_ref().unwrap_or(&self.chunk.points)
    }

    /// Keeps the marked rows for an output.
    pub(super) fn retain(&mut self, keep: &[bool]) {
        self.chunk.retain(keep);
        self.own.iter_mut().for_each(|(_, chunk)| chunk.retain(keep));
        self.measured = None;
    }
}

/// One pass over the points of an input.
pub struct PointSource<'a> {
    pub(super) input: Input<'a>,
    /// `None` for points in memory.
    pub(super) file: Option<Box<OpenFile>>,
    class_column: Option<usize>,
    withheld_column: Option<usize>,
    normal_columns: Option<[usize; 3]>,
    /// That of the scans' numbers, if there are several scanners.
    scan_column: Option<usize>,
    /// Its values so far, if they are kept.
    scans: Option<Vec<u32>>,
    scanners: Scanners,
    /// Of the points of a file that have been read, if it is kept.
    sample: Option<PlaceSample>,
    /// Of the points of a file that have been read, as they are measured.
    pub extent: Extent,
    /// The points that were left out for their class.
    pub other_classes: u64,
    /// Whether a file with no point is acceptable.
    pub may_be_empty: bool,
    /// Whether the task leaves further points out of the output.
    pub is_filtered: bool,
    /// The coordinate system of an output, if the edits move the points into one.
    pub moved_into: Option<Crs>,
    /// The unit that the user gives it, if it declares none.
    pub(super) given_unit: Option<Unit>,
    /// All the files that the task reads, which no output in a folder may replace.
    pub(super) protected: Vec<PathBuf>,
    /// `None` if no tile may be left out.
    tile_checks: Option<TileChecks>,
}

impl Pipeline {
    pub(crate) fn source<'a>(&self, input: &Input<'a>) -> Result<PointSource<'a>, Error> {
        let mut input = input.clone();
        input.edits.scale.map(check_scale).transpose()?;
        let tile_checks = (!input.is_reference()).then(|| self.tile_checks.clone());
        let mut file = None;
        if let Data::File(path) = input.data {
            check_model_options(path, &input.model)?;
            let skipping = tile_checks.as_ref().and_then(TileChecks::skipping);
            let mut opened = OpenFile::open_with(path, &input.text, self.threads(), skipping)?;
            if opened.reader.tiles().is_none() {
                input.give_shape(&mut opened)?;
            }
            input.declaration = opened.reader.metadata().into();
            file = Some(Box::new(opened));
        } else {
            input.points_in_memory()?;
        }
        let attributes = file.as_ref().map_or(&[][..], |file| file.reader.attributes());
        let find = |key| attributes.iter().position(|a| a.key() == key);
        let class_column = find("classification").or_else(|| find("class"));
        if input.edits.classes.is_some() && class_column.is_none() {
            let cause = "classes were chosen, but the points have no attribute `classification`";
            return Err(input.refuse(cause.into()));
        }
        let flags = attributes.iter().position(|a| withheld::marks_withheld(&a.name));
        Ok(PointSource {
            withheld_column: flags.filter(|_| input.stretch.is_some()),
            normal_columns: Attribute::find_normal(attributes),
            scan_column: find("scan").filter(|_| input.declaration.scanners.len() > 1),
            scanners: input.scanners(),
            sample: None,
            input,
            file,
            class_column,
            scans: None,
            extent: Extent::EMPTY,
            other_classes: 0,
            may_be_empty: self.keeps_rows,
            is_filtered: false,
            moved_into: None,
            given_unit: self.units.unit,
            protected: self.inputs.iter().flat_map(|input| input.files()).cloned().collect(),
            tile_checks,
        })
    }

    /// Hands all the points to `take` on this thread, and closes the source.
    pub(crate) fn drain(
        &mut self,
        source: &mut PointSource<'_>,
        mut take: impl FnMut(Points<'_>) -> Result<(), Shortage>,
    ) -> Result<(), Error> {
        self.drain_hinted(source, |points, _| take(points))
    }

    /// As [`drain`](Self::drain), with a function that gives the side from which a row was seen.
    pub(crate) fn drain_hinted(
        &mut self,
        source: &mut PointSource<'_>,
        mut take: impl FnMut(Points<'_>, &dyn Fn(usize) -> Hint) -> Result<(), Shortage>,
    ) -> Result<(), Error> {
        let name = source.input.name().to_owned();
        let too_large = |_| OpenFile::too_large(&name);
        if let Some(points) = source.in_memory() {
            take(points, &|row| source.hint_in_memory(row, points.at(row))).map_err(too_large)?;
        }
        while let Some(batch) = source.next()? {
            progress::report()?;
            take(batch.points().into(), &|row| source.hint(&batch, row)).map_err(too_large)?;
        }
        self.close(source)
    }

    /// Ends a pass, with the reader's warnings. It refuses a file that has given no point.
    pub(crate) fn close(&mut self, source: &PointSource<'_>) -> Result<(), Error> {
        let Some(file) = &source.file else { return Ok(()) };
        self.warn_of_reading(file.reader.warnings());
        if let Some(model) = &file.shape {
            self.warn_of_reading(model.warnings.clone());
            self.note_tessellation(source.input.magnified(model.tessellation));
        }
        let has_only_failed =
            |tiles: &Tiles| tiles.paths().iter().all(|tile| self.tile_checks.has_failed(tile));
        let cause = match source.other_classes {
            _ if source.extent.finite + source.extent.skipped > 0 => return Ok(()),
            0 if file.reader.tiles().is_some_and(has_only_failed) => "no tile can be read".into(),
            0 if source.may_be_empty => return Ok(()),
            0 => "the cloud has no point".into(),
            count => format!("none of its {count} points is of a chosen class"),
        };
        Err(Error::input(&file.path, cause))
    }
}

/// The places of a normal's three parts among the names of some attributes that are floats.
pub fn find_normal(names: &[String]) -> Option<[usize; 3]> {
    let attributes = names.iter().map(|name| Attribute::new(name, ScalarType::F64));
    Attribute::find_normal(&Vec::from_iter(attributes))
}

/// Whether a factor can change the unit of a cloud.
fn check_scale(factor: f64) -> Result<f64, Error> {
    match factor > 0.0 && factor.is_normal() {
        true => Ok(factor),
        false => Err(Error::Argument(format!("the scale must be a positive number, not {factor}"))),
    }
}

impl PointSource<'_> {
    /// Where the points are that have been read.
    pub fn frame(&self) -> Frame {
        let mut frame = self.input.frame(self.in_memory().map_or(self.extent.bounds, bounds_of));
        if let Some(scans) = &self.scans {
            frame.scanners.scans.clone_from(scans);
        }
        frame
    }

    /// Has the frame tell each point's scanner, if the file has several.
    pub(crate) fn keep_scans(&mut self) {
        self.scans = self.scan_column.map(|_| Vec::new());
    }

    /// Those that it declares.
    pub fn scanners(&self) -> &Scanners {
        &self.scanners
    }

    /// Has this pass take a sample of its points.
    pub fn keep_sample(&mut self) {
        self.sample = Some(PlaceSample::default());
    }

    /// The sample, if one was kept, once the pass is over.
    pub fn take_sample(&mut self) -> Option<PlaceSample> {
        let mut sample = self.sample.take()?;
        if let Some(points) = self.in_memory() {
            sample.add(points, |row| self.hint_in_memory(row, points.at(row)));
        }
        Some(sample)
    }

    /// A scanner is believed before a normal, which a program may have turned either way.
    fn towards(&self, point: Vec3, scan: Option<usize>, normal: Option<Vec3>) -> Hint {
        let to_scanner = self.scanners.sure_of(scan).map(|place| place - point);
        to_scanner.or(normal).map(Hint::towards).unwrap_or_default()
    }

    fn hint_in_memory(&self, row: usize, point: Vec3) -> Hint {
        let normals = self.input.normals.filter(|normals| row < normals.len());
        let scan = self.input.scans.get(row).map(|&scan| scan as usize);
        self.towards(point, scan, normals.map(|normals| normals.at(row)))
    }

    fn hint(&self, batch: &Batch, row: usize) -> Hint {
        let number = |column: usize| batch.chunk.columns[column].number(row);
        let normal = self.normal_columns.map(|all| all.map(|at| number(at).unwrap_or(0.0)).into());
        let scan = self.scan_column.and_then(number).map(|scan| scan as usize);
        self.towards(batch.points()[row].into(), scan, normal)
    }

    /// All the points, unless they are those of a file.
    pub(super) fn in_memory(&self) -> Option<Points<'_>> {
        self.input.points_in_memory().ok().filter(|_| self.file.is_none())
    }

    /// The number of points, if they are in memory.
    pub fn known_len(&self) -> Option<usize> {
        self.in_memory().map(|points| points.len())
    }

    pub(super) fn file(&self) -> Result<&OpenFile, Error> {
        let cause = "only the points of a file go to an output";
        self.file.as_deref().ok_or_else(|| Error::Argument(cause.into()))
    }

    /// Readies tiles for a pass. If they are `apart`, each batch is of one tile and has that tile's
    /// own attributes. Only otherwise are models meshed as one.
    pub(super) fn start_tiles(&mut self, apart: bool) -> Result<(), Error> {
        let Some(file) = &mut self.file else { return Ok(()) };
        match file.tile_reader() {
            Some(reader) if reader.apart.is_some() => {}
            Some(reader) if apart => {
                reader.apart = Some(self.input.model.clone());
                reader.skipping = self.tile_checks.as_ref().and_then(TileChecks::skipping);
            }
            _ => self.input.give_shape(file)?,
        }
        Ok(())
    }

    /// The parts of a file that were not read, and that no output has.
    pub(super) fn unread(&self) -> &[String] {
        self.file().map_or(&[], |file| file.reader.unread())
    }

    /// The share of a file that has been read.
    pub fn progress(&self) -> f64 {
        self.file().map_or(1.0, OpenFile::progress)
    }

    /// Up to `count` finite points, spread over those in memory or over a file's first chunk.
    pub(super) fn first_points(mut self, count: usize) -> Result<Vec<[f64; 3]>, Error> {
        let batch = self.next()?;
        let first = batch.as_ref().map_or(&[][..], Batch::points).into();
        let points = self.in_memory().unwrap_or(first);
        let spread = (0..points.len()).step_by(points.len().div_ceil(count).max(1));
        let finite = spread.map(|row| points.at(row)).filter(|point| point.is_finite());
        Ok(finite.map(|point| point.to_array()).collect())
    }

    /// The next chunk of a file, of a modest size.
    pub(super) fn next(&mut self) -> Result<Option<Batch>, Error> {
        self.read(self.file().map_or(0, OpenFile::chunk_len))
    }

    /// The next chunk of a file. It is empty if none of its points is of a chosen class.
    pub fn read(&mut self, max_points: usize) -> Result<Option<Batch>, Error> {
        self.start_tiles(false)?;
        let Some(file) = &mut self.file else { return Ok(None) };
        let Some(mut chunk) = file.read(max_points)? else { return Ok(None) };
        let mut own = file.tile_reader().and_then(|reader| reader.own.take());
        let edits = self.input.edits;
        if let Some((classes, column)) = edits.classes.zip(self.class_column) {
            let is_chosen = |class: f64| classes.iter().any(|&chosen| f64::from(chosen) == class);
            let rows = 0..chunk.points.len();
            let keep: Vec<_> =
                rows.map(|row| chunk.columns[column].number(row).is_some_and(is_chosen)).collect();
            chunk.retain(&keep);
            own.iter_mut().for_each(|(_, chunk)| chunk.retain(&keep));
            self.other_classes += (keep.len() - chunk.points.len()) as u64;
        }
        edits.apply_to_chunk(&mut chunk, file.reader.attributes());
        own.iter_mut().for_each(|(tile, chunk)| edits.apply_to_chunk(chunk, &tile.attributes));
        if let Some((column, scans)) = self.scan_column.zip(self.scans.as_mut()) {
            let scan = |row| chunk.columns[column].number(row).map_or(u32::MAX, |scan| scan as u32);
            scans.extend((0..chunk.points.len()).map(scan));
        }
        let stretch = self.input.stretch();
        let flags = self.withheld_column.map(|column| &chunk.columns[column]);
        let flags = flags.filter(|flags| withheld::rows(flags).next().is_some());
        let measured = (stretch != Stretch::NONE || flags.is_some()).then(|| {
            let mut points: Vec<_> = chunk.points.iter().map(|&at| stretch.apply(at)).collect();
            flags.into_iter().for_each(|flags| withheld::blank(&mut points, flags));
            points
        });
        let batch = Batch { chunk, measured, own };
        self.extent.add(batch.points());
        if let Some(mut sample) = self.sample.take() {
            sample.add(batch.points().into(), |row| self.hint(&batch, row));
            self.sample = Some(sample);
        }
        Ok(Some(batch))
    }
}
