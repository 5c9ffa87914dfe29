//! What a file declares about its coordinates, without reading them.

use std::path::Path;

use crate::{CloudReader, Error, Input, Metadata, TextOptions, formats};

/// The name of a file's format, and metadata that has its coordinate system and its units.
pub fn declaration_of(path: &Path, text: &TextOptions) -> Result<(&'static str, Metadata), Error> {
    if let Some(tiles) = crate::tiles::Tiles::of(path)? {
        return tiles.merged(text).map(|merged| (merged.format, merged.metadata.clone()));
    }
    let detect = || formats::detect(&mut Input::open(path, text)?);
    let format = detect().map_err(|fault| fault.in_file(path))?;
    if !format.declares {
        return Ok((format.name, Metadata::default()));
    }
    Ok((format.name, CloudReader::with_options(path, text)?.metadata().clone()))
}
