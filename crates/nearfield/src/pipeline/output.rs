//! The file that takes the points of a source and what a task has computed for them, or a folder
//! with such a file for each tile.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nearfield_io::{Attribute, CloudWriter, Column, Contents, Mesh, Staged};

use super::folder::{NewFolders, OutputNames};
use super::source::Batch;
use super::stream::complete;
use super::{Edits, Pipeline, PointSource};
use crate::base::{Error, Threads};
use crate::files::{Crs, Declared, FileHeader, TileWarnings, Transform, Unit, Units};

/// Takes the points of a source with their attributes, and a task's fields.
pub struct Output {
    pub(super) writer: Writer,
    /// The output for the points that a filter drops.
    pub rejected: Option<Box<Output>>,
    /// The triangles, if it is one mesh.
    pub triangles: Option<u64>,
    /// If it is a folder: its files, and what was made for them. This outlives the writer's files.
    folder: Option<(Vec<PathBuf>, NewFolders)>,
}

pub(super) enum Writer {
    File(Box<FileWriter>),
    Tiles(Box<TileWriter>),
}

pub(super) struct FileWriter {
    writer: CloudWriter,
    triangles: Option<u64>,
    /// What the edits cost it, as phrases for its warning.
    lost: Vec<String>,
    warnings: Vec<String>,
}

/// Finishes each tile's file as the next begins, so that one is open at a time.
pub(super) struct TileWriter {
    settings: Settings,
    names: OutputNames,
    open: Option<(Arc<FileHeader>, FileWriter)>,
    finished: Staged,
    warnings: TileWarnings,
}

/// What a task does to the points of a file on their way to an output.
struct Settings {
    fields: Vec<Attribute>,
    scale: Option<f64>,
    transform: Option<Transform>,
    is_partial: bool,
    given_unit: Option<Unit>,
    moved_into: Option<Crs>,
    overwrite: bool,
}

impl Pipeline {
    /// Starts the output for the points of `source`, if there is a path. It may replace their file.
    pub(crate) fn output(
        &mut self,
        path: Option<&Path>,
        source: &PointSource<'_>,
        fields: &[Attribute],
    ) -> Result<Option<Output>, Error> {
        let create = |path: &Path, overwrite| Output::create(path, source, fields, overwrite);
        path.map(|path| self.start(path, Some(source.input.role), create)).transpose()
    }

    /// Stages an output that has all the points of its source.
    pub(super) fn stage_points(
        &mut self,
        mut output: Output,
        source: &PointSource<'_>,
    ) -> Result<(), Error> {
        if let Some(rejected) = output.rejected.take() {
            self.stage_points(*rejected, source)?;
        }
        if let Some((files, new)) = output.folder.take() {
            self.claim_in_folder(&files, new)?;
            let tiles = source.file()?.reader.tiles().map_or(&[][..], |tiles| tiles.paths());
            for (tile, file) in tiles.iter().zip(&files) {
                let is_stale = self.tile_checks.has_failed(tile) && file.exists();
                self.warn(is_stale.then(|| {
                    format!(
                        "{} is that of an earlier run, as its tile cannot be read",
                        file.display()
                    )
                }));
            }
        }
        let threads = self.threads();
        match output.writer {
            Writer::File(file) => {
                let FileWriter { writer, lost, warnings, .. } = *file;
                self.warn(warnings);
                self.warn(source.file()?.reader.merge_warnings().iter().cloned());
                let lost = [source.unread(), &lost].concat();
                self.stage(move || complete(writer, &lost, threads));
            }
            Writer::Tiles(mut tiles) => self.stage(move || {
                tiles.finish_open(threads)?;
                tiles.finished.warnings = tiles.warnings.lines().collect();
                Ok::<_, Error>(tiles.finished)
            }),
        }
        Ok(())
    }
}

impl Output {
    /// The source must be a file. The faces of a mesh go with its vertices.
    pub fn create(
        path: &Path,
        source: &PointSource<'_>,
        fields: &[Attribute],
        overwrite: bool,
    ) -> Result<Self, Error> {
        let file = source.file()?;
        let Edits { classes, scale, transform } = source.input.edits;
        let settings = Settings {
            fields: fields.into(),
            scale: scale.filter(|&factor| factor != 1.0),
            transform: transform.cloned(),
            is_partial: classes.is_some() || source.is_filtered,
            given_unit: source.given_unit,
            moved_into: source.moved_into.clone(),
            overwrite,
        };
        let is_mesh = source.input.is_mesh()?;
        let tiles = file.reader.tiles().map(|tiles| tiles.paths());
        let mut path = path.to_owned();
        let mut folder = None;
        if let Some(names) =
            OutputNames::of(&path, tiles.is_some(), is_mesh && !settings.is_partial)
        {
            let inputs = tiles.unwrap_or(std::slice::from_ref(&file.path));
            let new = NewFolders::create(&names.folder)?;
            names.check(inputs, &source.protected)?;
            let files = Vec::from_iter(inputs.iter().map(|tile| names.of_tile(tile)));
            if tiles.is_some() {
                let writer = Writer::Tiles(TileWriter::new(settings, names, &files)?.into());
                return Ok(Self {
                    writer,
                    rejected: None,
                    triangles: None,
                    folder: Some((files, new)),
                });
            }
            path.clone_from(&files[0]);
            folder = Some((files, new));
        }
        if file.needs_shape(&source.input.model) {
            source.input.shared_mesh(file.threads)?;
        }
        let mesh = is_mesh.then_some(|| source.input.stored_mesh(file.threads));
        let is_merged = tiles.is_some_and(|tiles| tiles.len() > 1);
        let writer = settings.start(&path, &file.header(), mesh, is_merged)?;
        let triangles = writer.triangles;
        Ok(Self { writer: Writer::File(writer.into()), rejected: None, triangles, folder })
    }

    /// Whether it has a file for each tile.
    pub(super) fn has_tiles(&self) -> bool {
        let own = |output: &Self| matches!(output.writer, Writer::Tiles(_));
        own(self) || self.rejected.as_deref().is_some_and(own)
    }
}

impl Writer {
    pub fn write(
        &mut self,
        batch: &Batch,
        fields: &[Column],
        threads: Threads,
    ) -> Result<(), Error> {
        let (file, chunk) = match self {
            Self::File(file) => (&mut **file, &batch.chunk),
            Self::Tiles(tiles) => {
                let (tile, chunk) = batch.own.as_ref().expect("the stream keeps the tiles apart");
                (tiles.file_of(tile, threads)?, chunk)
            }
        };
        if !chunk.points.is_empty() {
            threads.run(|| file.writer.write(chunk, fields))??;
        }
        Ok(())
    }
}

impl TileWriter {
    /// Refuses now what would otherwise fail after the work on other tiles.
    fn new(settings: Settings, names: OutputNames, files: &[PathBuf]) -> Result<Self, Error> {
        let taken = files.iter().filter(|path| path.symlink_metadata().is_ok());
        for path in taken.chain(&files[..1]) {
            let faces = names.has_faces.then(Vec::new);
            CloudWriter::create(
                path,
                Contents { faces, ..Contents::default() },
                settings.overwrite,
            )?;
        }
        let (finished, warnings) = Default::default();
        Ok(Self { settings, names, open: None, finished, warnings })
    }

    fn file_of(
        &mut self,
        tile: &Arc<FileHeader>,
        threads: Threads,
    ) -> Result<&mut FileWriter, Error> {
        let open = match self.open.take_if(|open| Arc::ptr_eq(&open.0, tile)) {
            Some(open) => open,
            None => {
                self.finish_open(threads)?;
                let mesh = tile.shape.as_deref().map(|mesh| || Ok(mesh.clone()));
                let path = self.names.of_tile(&tile.path);
                (tile.clone(), self.settings.start(&path, tile, mesh, false)?)
            }
        };
        Ok(&mut self.open.insert(open).1)
    }

    fn finish_open(&mut self, threads: Threads) -> Result<(), Error> {
        let Some((tile, file)) = self.open.take() else { return Ok(()) };
        let mut staged = complete(file.writer, &[&tile.unread[..], &file.lost].concat(), threads)?;
        staged.close()?;
        let warnings = file.warnings.into_iter().chain(std::mem::take(&mut staged.warnings));
        self.warnings.add(&self.names.of_tile(&tile.path), warnings);
        self.finished.append(staged);
        Ok(())
    }
}

impl Settings {
    /// Starts the file for the points of `input`. The points of tiles that are merged need not fit
    /// the scale and the types of its header.
    fn start(
        &self,
        path: &Path,
        input: &FileHeader,
        mesh: Option<impl FnOnce() -> Result<Mesh, Error>>,
        is_merged: bool,
    ) -> Result<FileWriter, Error> {
        let (scale, transform) = (self.scale, self.transform.as_ref());
        let edits = Edits { classes: None, scale, transform };
        let mut contents = Contents::new(&input.attributes, &self.fields);
        contents.metadata = input.metadata.clone();
        contents.is_partial = self.is_partial;
        if scale.is_none() && transform.is_none() {
            contents.is_as_read = !is_merged;
            contents.metadata.assume_unit(self.given_unit);
        } else {
            contents.metadata.mark_moved();
            contents.metadata.scanners.iter_mut().for_each(|place| *place = edits.apply(*place));
        }
        let mut lost = Vec::new();
        let says = &(&input.metadata).into();
        let declared = Declared { name: &input.path, says, is_scaled: scale.is_some(), transform };
        if self.moved_into.is_some() {
            contents.metadata.crs.clone_from(&self.moved_into);
        } else if let Some(crs) = contents.metadata.crs.take_if(|_| !declared.keeps_units()) {
            contents.metadata.crs =
                scale.filter(|_| transform.is_none()).and_then(|by| scaled(&crs, by));
            if contents.metadata.crs.is_none() {
                lost.push(format!("the coordinate system {crs}, whose unit no longer holds"));
            }
        }
        let mut warnings = Vec::new();
        if let Some(read) = mesh {
            if contents.is_partial {
                lost.push("the faces, since only some of the vertices are kept".into());
            } else {
                let mut mesh = read()?;
                // In a mirror the corners run the other way, and the outside must stay outside.
                if transform.is_some_and(Transform::mirrors) {
                    mesh.faces.iter_mut().for_each(|face| face.swap(1, 2));
                }
                contents.faces = Some(mesh.faces);
                contents.parts = mesh.parts;
                warnings = mesh.warnings;
            }
        }
        warnings.extend(stale_warning(path, &contents.attributes, &self.fields, edits));
        let triangles = contents.faces.as_ref().map(|faces| faces.len() as u64);
        let writer = CloudWriter::create(path, contents, self.overwrite)?;
        let triangles = triangles.filter(|_| writer.has_faces());
        Ok(FileWriter { writer, triangles, lost, warnings })
    }
}

/// A system that is only a unit, after a scale that makes another usual unit of it.
fn scaled(crs: &Crs, factor: f64) -> Option<Crs> {
    let Units { horizontal, vertical } = crs.units().filter(|_| crs.is_local())?;
    let scaled = |unit: Unit| Unit::from_metres(unit.metres() / factor)?.to_string().parse().ok();
    Some(Crs::local(Units { horizontal: scaled(horizontal)?, vertical: scaled(vertical)? }))
}

fn is_distance(attribute: &Attribute) -> bool {
    let key = attribute.key();
    key.starts_with("c2") && key.ends_with("distances")
}

/// Warns of attributes that are carried over although they may not hold any more. `fields` are
/// computed anew, and replace their namesakes.
fn stale_warning(
    path: &Path,
    attributes: &[Attribute],
    fields: &[Attribute],
    edits: Edits<'_>,
) -> Option<String> {
    let is_scaled = edits.scale.is_some();
    let is_turned = edits.transform.is_some();
    let was_measured = attributes.iter().any(is_distance);
    let is_measured = fields.iter().any(is_distance);
    let has_new_normal =
        Attribute::find_normal(attributes).or(Attribute::find_normal(fields)).is_some();
    let is_stale = |attribute: &&Attribute| {
        let key = attribute.key();
        match key.as_str() {
            _ if fields.iter().any(|field| field.key() == key) => false,
            "closestx" | "closesty" | "closestz" | "offsetx" | "offsety" | "offsetz" => {
                was_measured && (is_scaled || is_turned || is_measured)
            }
            "face" | "nearestindex" => was_measured && is_measured,
            // The direction of a LAS waveform.
            "xt" | "yt" | "zt" => is_scaled || is_turned,
            _ if attribute.normal_axis().is_some() => is_turned && !has_new_normal,
            _ => is_distance(attribute) && is_scaled,
        }
    };
    let names: Vec<_> =
        attributes.iter().filter(is_stale).map(|a| format!("{:?}", a.name)).collect();
    (!names.is_empty()).then(|| {
        format!(
            "{}: the old values of {} are kept, and may no longer hold",
            path.display(),
            names.join(", ")
        )
    })
}
