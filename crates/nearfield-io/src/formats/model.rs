//! What the formats of CAD and BIM share: they hold placed bodies, and no list of vertices.

use std::panic::{self, AssertUnwindSafe};

use nearfield_core::runtime::shortage::grow;

use super::{Notes, OpenCloud, PointSource};
use crate::{Chunk, Fault, Input, Mesh, Metadata, Part, Result};

/// The most triangles that a model may have once its instances are placed.
pub(super) const MAX_TRIANGLES: usize = 200_000_000;

/// Collects the bodies of a model.
#[derive(Default)]
pub(super) struct Bodies(Mesh);

impl Bodies {
    /// Adds a part that is placed already. Its faces count its own vertices from zero.
    pub(super) fn add(
        &mut self,
        part: Part,
        vertices: &[[f64; 3]],
        faces: &[[u32; 3]],
    ) -> Result<()> {
        let Self(mesh) = self;
        if faces.is_empty() {
            return Ok(());
        }
        if !vertices.as_flattened().iter().all(|coordinate| coordinate.is_finite()) {
            return Err(Fault::content(format!("a vertex of \"{}\" is not finite", part.name)));
        }
        let too_many = || Fault::content(format!("the model has over {MAX_TRIANGLES} triangles"));
        let end = u32::try_from(mesh.vertices.len() + vertices.len()).map_err(|_| too_many())?;
        if mesh.faces.len() + faces.len() > MAX_TRIANGLES {
            return Err(too_many());
        }
        grow(&mut mesh.vertices, vertices.len())?;
        grow(&mut mesh.faces, faces.len())?;
        grow(&mut mesh.parts.face_part, faces.len())?;
        let first = end - vertices.len() as u32;
        mesh.vertices.extend_from_slice(vertices);
        mesh.faces.extend(faces.iter().map(|face| face.map(|corner| first + corner)));
        mesh.parts.face_part.resize(mesh.faces.len(), mesh.parts.list.len() as u32);
        mesh.parts.list.push(part);
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Mesh> {
        let Self(mut mesh) = self;
        if mesh.faces.is_empty() {
            return Err(Fault::content("the model has no body, or all are left out"));
        }
        mesh.parts.are_bodies = true;
        Ok(mesh)
    }
}

/// Runs a library's code, and gives its panic as a message. Our own unwinding, for a cancellation
/// or a shortage of memory, goes on.
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
        text.or_else(|| payload.downcast_ref::<String>().cloned())
            .unwrap_or_else(|| panic::resume_unwind(payload))
    })
}

/// A model's vertices as a cloud. They wait until one is asked for, as callers often want only the
/// metadata.
pub(super) fn open(input: Input, metadata: Metadata, read: fn(Input) -> Result<Mesh>) -> OpenCloud {
    let source = Vertices { unread: Some(input), read, vertices: Vec::new(), given: 0 };
    OpenCloud { metadata, ..OpenCloud::new(Vec::new(), source) }
}

struct Vertices {
    unread: Option<Input>,
    read: fn(Input) -> Result<Mesh>,
    vertices: Vec<[f64; 3]>,
    given: usize,
}

impl PointSource for Vertices {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()> {
        if let Some(input) = self.unread.take() {
            let mesh = (self.read)(input)?;
            mesh.warnings.iter().for_each(|warning| notes.warn(warning));
            self.vertices = mesh.vertices;
        }
        let left = &self.vertices[self.given..];
        let count = left.len().min(wanted - chunk.points.len());
        chunk.points.extend_from_slice(&left[..count]);
        self.given += count;
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.given as f64 / self.vertices.len().max(1) as f64
    }
}
