//! Reads a mesh with a choice of parts and of the tessellation.

use std::path::{Path, PathBuf};

use nearfield_io::raster::is_raster;
use nearfield_io::{Kind, ModelOptions};

use super::Declaration;
use crate::base::options::check_length;
use crate::base::{Error, Threads, ensure};

pub const ONLY_IN_FILES: &str = "parts can only be chosen as the file of a mesh is read";

/// Whether a format holds bodies. Its vertices have no attributes, and exist only once it is meshed.
pub fn is_model(format: &str) -> bool {
    ["STEP", "IFC", "3MF"].contains(&format)
}

pub fn has_patterns(options: &ModelOptions) -> bool {
    !options.parts.is_empty() || !options.skip_parts.is_empty()
}

/// Refuses options that make no sense, or that a cloud or a grid would ignore.
pub fn check_model_options(path: &Path, options: &ModelOptions) -> Result<(), Error> {
    check_length("tessellation", options.tessellation)?;
    match has_patterns(options) && !is_mesh(path)? {
        true => Err(Error::input(path, "it is not a mesh, so it has no parts to choose from")),
        false => Ok(()),
    }
}

fn is_mesh(path: &Path) -> Result<bool, Error> {
    Ok(!nearfield_io::is_grid(path)? && nearfield_io::kind_of(path)? == Kind::Mesh)
}

/// The vertices, the faces and the parts of a file, without its attributes.
pub fn read_shape(
    path: &Path,
    options: &ModelOptions,
    threads: Threads,
) -> Result<nearfield_io::Mesh, Error> {
    check_model_options(path, options)?;
    Ok(threads.run(|| nearfield_io::read_mesh_with(path, options))??)
}

/// For a file that no option of a job reaches, so that messages say how to choose its parts.
#[doc(hidden)]
pub fn further_model() -> ModelOptions {
    let mut options = ModelOptions::default();
    options.spelling = Some(|name| {
        format!("`nearfield convert --{}`", name.trim_end_matches('s').replace('_', "-"))
    });
    options
}

/// One of the files that share a job's options.
pub struct Candidate<'a> {
    pub path: &'a Path,
    pub format: Option<&'a str>,
    /// Whether the others are measured against it.
    pub is_reference: bool,
}

impl<'a> Candidate<'a> {
    /// Files of equal standing.
    pub fn all(paths: impl Iterator<Item = &'a PathBuf>, declared: &[Declaration]) -> Vec<Self> {
        let candidate = |(path, own): (&'a PathBuf, &Declaration)| Self {
            path,
            format: own.format,
            is_reference: false,
        };
        paths.zip(declared).map(candidate).collect()
    }
}

/// Each file's options. All get the tessellation. The patterns go to the reference if that is a
/// mesh, or else to the models, or else to the terrain designs, or else to the meshes: a scan's
/// mesh seldom has the model's parts, and a raster has none.
pub fn share_out(
    options: &ModelOptions,
    files: &[Candidate<'_>],
) -> Result<Vec<ModelOptions>, Error> {
    check_length("tessellation", options.tessellation)?;
    ensure!(!files.is_empty() || !has_patterns(options), "{ONLY_IN_FILES}");
    let rank = |file: &Candidate<'_>| {
        let is_model = file.format.is_some_and(is_model);
        let is_mesh =
            is_model || (has_patterns(options) && !is_raster(file.path) && is_mesh(file.path)?);
        Ok((
            is_mesh && file.is_reference,
            is_model,
            is_mesh && file.format == Some("LandXML"),
            is_mesh,
        ))
    };
    let ranks = files.iter().map(rank).collect::<Result<Vec<_>, Error>>()?;
    let own = |(file, rank): (&Candidate<'_>, _)| {
        if Some(rank) == ranks.iter().max() {
            return check_model_options(file.path, options).map(|()| options.clone());
        }
        let mut own = further_model();
        own.tessellation = options.tessellation;
        own.tessellation_unit = options.tessellation_unit;
        Ok(own)
    };
    files.iter().zip(&ranks).map(own).collect()
}

/// The larger of two tessellations, of which either may be absent.
pub fn coarser(first: Option<f64>, second: Option<f64>) -> Option<f64> {
    first.into_iter().chain(second).reduce(f64::max)
}
