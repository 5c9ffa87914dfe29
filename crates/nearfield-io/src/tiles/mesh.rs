//! Makes one mesh of tiles that have faces.

use nearfield_core::runtime::shortage::grow;

use super::{Tiles, unpacked_name};
use crate::{Error, Fault, Mesh, ModelOptions, Part, raster, read_mesh_with};

impl Tiles {
    /// The vertices and the faces of all the tiles, in their order. A tile with no parts is one part.
    /// Rasters become one mosaic, which has faces between the tiles too.
    pub(crate) fn read_mesh(&self, options: &ModelOptions) -> Result<Mesh, Error> {
        if let [only] = self.paths() {
            return read_mesh_with(only, options);
        }
        if let Some(mut mosaic) = raster::mosaic_mesh(self.name())? {
            mosaic.warnings.extend_from_slice(self.warnings());
            return options.select(mosaic).map_err(|fault| fault.in_file(self.name()));
        }
        let crs = self.merged(&Default::default())?.metadata.crs.clone();
        let mut all = Mesh { crs, warnings: self.warnings().into(), ..Mesh::default() };
        // A pattern need not match in every tile.
        let mut unchosen = options.clone();
        (unchosen.parts, unchosen.skip_parts) = Default::default();
        let mut are_bodies = true;
        for tile in self.paths() {
            let mut own = read_mesh_with(tile, &unchosen)?;
            are_bodies &= own.parts.are_bodies;
            if own.parts.list.is_empty() {
                let stem = unpacked_name(tile).file_stem().unwrap_or_default();
                own.parts.list.push(Part::named(stem.to_string_lossy()));
            }
            append(&mut all, own).map_err(|fault| fault.in_file(self.name()))?;
        }
        let mut all = options.select(all).map_err(|fault| fault.in_file(self.name()))?;
        all.parts.are_bodies = are_bodies;
        Ok(all)
    }
}

fn append(all: &mut Mesh, own: Mesh) -> Result<(), Fault> {
    if u32::try_from(all.vertices.len() + own.vertices.len()).is_err() {
        return Err(Fault::unsupported("the tiles have more vertices than a mesh can number"));
    }
    let [first_vertex, first_part] = [all.vertices.len(), all.parts.list.len()].map(|n| n as u32);
    grow(&mut all.vertices, own.vertices.len())?;
    grow(&mut all.faces, own.faces.len())?;
    grow(&mut all.parts.face_part, own.faces.len())?;
    all.vertices.extend(own.vertices);
    all.faces.extend(own.faces.iter().map(|face| face.map(|corner| first_vertex + corner)));
    all.parts.face_part.extend(own.parts.face_part.iter().map(|part| first_part + part));
    all.parts.face_part.resize(all.faces.len(), first_part);
    all.parts.list.extend(own.parts.list);
    all.tessellation = all.tessellation.into_iter().chain(own.tessellation).reduce(f64::max);
    all.warnings.extend(own.warnings);
    Ok(())
}
