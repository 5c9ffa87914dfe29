//! The entry points for reading, the same for every format.

use std::path::{Path, PathBuf};

use crate::formats::{self, OpenCloud, ReadFormat};
use crate::held::Watch;
use crate::{
    Attribute, Chunk, Error, Fault, HeldInput, Input, Mesh, Metadata, ModelOptions, NO_FACES,
    Result, TextOptions, UnnamedNormals, make_names_unique, room,
};

/// The file is checked for changes after this many points, and at its end.
const CHECK_POINTS: usize = 1 << 16;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Vertices and faces.
    Mesh,
    /// Points alone.
    Cloud,
}

/// Tells whether a file has faces, reading no further than it must. The rest is not checked.
pub fn kind_of(path: &Path) -> Result<Kind, Error> {
    let held = HeldInput::new(path)?;
    if let Some(tiles) = held.tiles() {
        return tiles.kind();
    }
    with_format(&held, &TextOptions::default(), |format, input| {
        let has_faces = format.mesh.as_ref().map_or(Ok(false), |mesh| (mesh.has_faces)(input))?;
        Ok(if has_faces { Kind::Mesh } else { Kind::Cloud })
    })
}

/// The other files that are read with this one, such as the buffers of glTF, in no order.
pub fn companions(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let held = HeldInput::new(path)?;
    with_format(&held, &TextOptions::default(), |format, input| (format.companions)(input))
}

/// Reads a whole mesh. It has at least one face, and every corner is a finite vertex.
pub fn read_mesh(path: &Path) -> Result<Mesh, Error> {
    read_mesh_with(path, &ModelOptions::default())
}

/// As [`read_mesh`], with a choice of parts and of the tessellation.
pub fn read_mesh_with(path: &Path, options: &ModelOptions) -> Result<Mesh, Error> {
    options.check().map_err(|fault| fault.in_file(path))?;
    let held = HeldInput::new(path)?;
    if let Some(tiles) = held.tiles() {
        return tiles.read_mesh(options);
    }
    let mut mesh =
        with_format(&held, &TextOptions::default(), |format, mut input| match &format.mesh {
            Some(mesh) => {
                input.model = options.clone();
                (mesh.read_mesh)(input).and_then(|mesh| options.select(mesh))
            }
            None => (format.open_cloud)(input).and(Err(Fault::content(NO_FACES))),
        })?;
    mesh.warnings = in_file(path, &mesh.warnings);
    Ok(mesh)
}

fn with_format<T>(
    held: &HeldInput,
    options: &TextOptions,
    read: impl FnOnce(&'static ReadFormat, Input) -> Result<T>,
) -> Result<T, Error> {
    let run = || {
        let mut input = Input::open(held.path(), options)?;
        read(formats::detect(&mut input)?, input)
    };
    let outcome = room::catch(run);
    // A change explains any fault that the reader has found.
    held.check_unchanged()?;
    outcome.map_err(|fault| fault.in_file(held.path()))
}

pub(crate) fn in_file(path: &Path, warnings: &[String]) -> Vec<String> {
    warnings.iter().map(|warning| Fault::content(warning).in_file(path).to_string()).collect()
}

/// Reads a cloud, or the vertices of a mesh, a chunk at a time.
pub struct CloudReader {
    path: PathBuf,
    format: &'static str,
    cloud: OpenCloud,
    watch: Watch,
    /// The points that have been decoded since the file was last checked for changes.
    unchecked: usize,
    /// Points that were decoded beyond what was asked for, and how many of them have been given.
    surplus: (Chunk, usize),
    /// The size of the last chunk, to preallocate the next. A count in the file cannot be trusted.
    capacity: usize,
    /// How decoding ended, once it has.
    outcome: Option<Result<(), Error>>,
}

impl CloudReader {
    /// Opens a file and reads its header.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::with_options(path, &TextOptions::default())
    }

    /// As [`open`](Self::open), with settings for the case that the file is delimited text.
    pub fn with_options(path: &Path, options: &TextOptions) -> Result<Self, Error> {
        let held = HeldInput::new(path)?;
        let (format, mut cloud) = with_format(&held, options, |format, input| {
            Ok((format.name, (format.open_cloud)(input)?))
        })?;
        if options.any_is_set() && format != formats::text::NAME {
            cloud.notes.warnings.push(format!("the options for text do not apply to {format}"));
        }
        make_names_unique(&mut cloud.attributes);
        let mut first = Chunk::with_capacity(&cloud.attributes, 0);
        let mut outcome = None;
        if let Some(candidates) = UnnamedNormals::among(&cloud.attributes) {
            let OpenCloud { source, notes, .. } = &mut cloud;
            let sizes = [0, UnnamedNormals::SAMPLE];
            let filled = room::catch(|| room::fill(&mut **source, &mut first, sizes, notes));
            held.check_unchanged()?;
            filled.map_err(|fault| fault.in_file(path))?;
            outcome = (first.points.len() < UnnamedNormals::SAMPLE).then_some(Ok(()));
            candidates.mark(&mut cloud.attributes, &first);
        }
        cloud.metadata.attributes = cloud.attributes.clone();
        Ok(Self {
            path: path.to_owned(),
            format,
            cloud,
            watch: held.into_watch(),
            unchecked: 0,
            surplus: (first, 0),
            capacity: 0,
            outcome,
        })
    }

    /// The name of the file's format.
    pub fn format(&self) -> &'static str {
        self.format
    }

    /// What each point has besides its position, in the order of [`Chunk::columns`].
    pub fn attributes(&self) -> &[Attribute] {
        &self.cloud.attributes
    }

    /// What the file says about its points as a whole.
    pub fn metadata(&self) -> &Metadata {
        &self.cloud.metadata
    }

    /// About how many points, with these attributes, take this much memory.
    pub fn points_in(attributes: &[Attribute], bytes: usize) -> usize {
        let size = |a: &Attribute| if a.kind.size() == 0 { 32 } else { a.kind.size() };
        bytes.div_ceil(size_of::<[f64; 3]>() + attributes.iter().map(size).sum::<usize>())
    }

    /// Reads the next `max_points` points (at least one), or all that are left; then `None`.
    ///
    /// A file that changes meanwhile is an error. After an error, every later call returns that error again.
    pub fn read(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        if let Some(Err(error)) = &self.outcome {
            return Err(error.clone());
        }
        let chunk = room::catch(|| self.next_chunk(max_points.max(1))).map_err(|fault| {
            // A change explains any fault that the reader has found.
            let error = self.watch.check().err().unwrap_or(fault).in_file(&self.path);
            self.outcome = Some(Err(error.clone()));
            error
        })?;
        Ok((!chunk.points.is_empty()).then_some(chunk))
    }

    fn next_chunk(&mut self, wanted: usize) -> Result<Chunk> {
        let mut chunk = Chunk::with_capacity(self.attributes(), 0);
        let (surplus, given) = &mut self.surplus;
        let end = surplus.points.len().min(given.saturating_add(wanted));
        room::reserve(&mut chunk, end - *given)?;
        chunk.extend_from(surplus, std::mem::replace(given, end)..end);
        if chunk.points.len() == wanted || self.outcome.is_some() {
            return Ok(chunk);
        }

        let OpenCloud { source, notes, .. } = &mut self.cloud;
        room::fill(&mut **source, &mut chunk, [self.capacity, wanted], notes)?;
        self.unchecked += chunk.points.len();
        if chunk.points.len() < wanted || self.unchecked >= CHECK_POINTS {
            self.watch.check()?;
            self.unchecked = 0;
        }
        self.capacity = chunk.points.len();
        if self.capacity < wanted {
            self.outcome = Some(Ok(()));
        } else {
            surplus.truncate(0);
            room::reserve(surplus, self.capacity - wanted)?;
            surplus.extend_from(&chunk, wanted..self.capacity);
            chunk.truncate(wanted);
            *given = 0;
        }
        Ok(chunk)
    }

    /// The share of the file that has been read, from 0 to 1.
    pub fn progress(&self) -> f64 {
        match self.outcome {
            Some(Ok(())) => 1.0,
            _ => self.cloud.source.progress(),
        }
    }

    /// What was assumed about the points so far, a line each, starting with the name of the file.
    pub fn warnings(&self) -> Vec<String> {
        in_file(&self.path, &self.cloud.notes.warnings)
    }

    /// What the file holds that is not read, so far, as phrases such as "2 images".
    pub fn unread(&self) -> &[String] {
        &self.cloud.notes.unread
    }
}
