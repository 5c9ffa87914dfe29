//! What the formats of CAD and BIM share: they hold placed bodies, and no list of vertices.

use std::panic::{self, AssertUnwindSafe};

use nearfield_core::runtime::shortage::grow;
use nearfield_core::runtime::threads::Threads;

use super::{Notes, OpenCloud, PointSource, outward};
use crate::{Chunk, Fault, Input, Mesh, Metadata, Part, Result, parts, room};

/// The most triangles that a model may have once its instances are placed.
pub(super) const MAX_TRIANGLES: usize = 200_000_000;

/// Collects the bodies of a model.
#[derive(Default)]
pub(super) struct Bodies {
    /// Until the end, each body's faces count its own vertices.
    mesh: Mesh,
    /// The vertices and the faces of each.
    counts: Vec<[usize; 2]>,
}

impl Bodies {
    /// Adds a part that is placed already. Its faces count its own vertices from zero.
    pub(super) fn add(
        &mut self,
        part: Part,
        vertices: &[[f64; 3]],
        faces: &[[u32; 3]],
    ) -> Result<()> {
        let Self { mesh, counts } = self;
        if faces.is_empty() {
            return Ok(());
        }
        if !vertices.as_flattened().iter().all(|coordinate| coordinate.is_finite()) {
            return Err(Fault::content(format!("a vertex of \"{}\" is not finite", part.name)));
        }
        if faces.as_flattened().iter().any(|&corner| corner as usize >= vertices.len()) {
            return Err(Fault::content(format!("a face of \"{}\" lacks a vertex", part.name)));
        }
        if mesh.faces.len() + faces.len() > MAX_TRIANGLES
            || u32::try_from(mesh.vertices.len() + vertices.len()).is_err()
        {
            return Err(Fault::content(format!("the model has over {MAX_TRIANGLES} triangles")));
        }
        grow(&mut mesh.vertices, vertices.len())?;
        grow(&mut mesh.faces, faces.len())?;
        grow(&mut mesh.parts.list, 1)?;
        grow(counts, 1)?;
        room::admit(part.name.len(), "names").map_err(|_| room::too_large("parts"))?;
        mesh.vertices.extend_from_slice(vertices);
        mesh.faces.extend_from_slice(faces);
        parts::assign(&mut mesh.parts, mesh.faces.len(), counts.len() as u32)?;
        mesh.parts.list.push(part);
        counts.push([vertices.len(), faces.len()]);
        Ok(())
    }

    fn each(&mut self) -> impl Iterator<Item = outward::Body<'_>> {
        let (mut vertices, mut faces) = (&self.mesh.vertices[..], &mut self.mesh.faces[..]);
        self.counts.iter().map_while(move |count| {
            vertices.split_off(..count[0]).zip(faces.split_off_mut(..count[1]))
        })
    }

    /// Turns each body outwards, and joins them.
    pub(super) fn finish(mut self) -> Result<Mesh> {
        outward::turn(self.each().collect())?;
        self.finish_as_oriented()
    }

    /// For a reader that has turned each shape once, before placing its instances.
    pub(super) fn finish_as_oriented(mut self) -> Result<Mesh> {
        if self.counts.is_empty() {
            return Err(Fault::content("the model has no body, or all are left out"));
        }
        let mut first = 0;
        for (vertices, faces) in self.each() {
            faces.as_flattened_mut().iter_mut().for_each(|corner| *corner += first);
            first += vertices.len() as u32;
        }
        self.mesh.parts.are_bodies = true;
        Ok(self.mesh)
    }
}

/// Reads on one of our pools, as only their workers can be cancelled.
pub(super) fn on_pool<T: Send>(read: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    match rayon::current_thread_index() {
        Some(_) => read(),
        None => Threads::default().run(read).map_err(|error| Fault::content(error.to_string()))?,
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

#[cfg(test)]
mod tests {
    use nearfield_core::runtime::shortage::{self, Shortage};

    use super::*;

    #[test]
    fn a_panic_becomes_a_message_but_a_shortage_goes_on() {
        assert_eq!(guarded(|| 7), Ok(7));
        assert_eq!(guarded(|| panic!("no knots")), Err::<(), _>("no knots".to_owned()));
        let (knots, span) = (Vec::from([0.0; 2]), std::hint::black_box(5));
        assert!(guarded(|| knots[span]).unwrap_err().starts_with("index out of bounds"));

        let shortage = Shortage("the knots".to_owned());
        let outcome = shortage::catch(|| guarded(|| -> u8 { shortage.clone().raise() }));
        assert_eq!(outcome, Err(shortage));
    }
}
