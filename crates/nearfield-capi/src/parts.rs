//! The named parts of a mesh that has been read, and the options that choose among them.

use std::ffi::{CString, c_char};

use nearfield::{Mesh, ModelOptions, Part};

use crate::status::{Outcome, bad_argument, c_text, text_list};

/// Chooses the parts of a mesh, and how finely its curved faces are cut. All zeros is the default.
///
/// A pattern matches a part's name, type, GUID or storey in any case, and may hold `*` and `?`.
#[repr(C)]
pub struct nearfield_model_options {
    /// Only the parts that match one of these patterns are read. NULL ends the list.
    parts: *const *const c_char,
    /// The parts that match one of these are left out. NULL ends the list.
    skip_parts: *const *const c_char,
    /// The farthest that a triangle may lie from its curved face, in millimetres for STEP and in
    /// metres for IFC. Zero stands for a ten-thousandth of the model's diagonal.
    tessellation: f64,
}

impl nearfield_model_options {
    pub(crate) fn convert(&self) -> ModelOptions {
        let mut options = ModelOptions::default();
        // SAFETY: only C makes these options, and vouches for each list as far as its first NULL.
        [options.parts, options.skip_parts] =
            [self.parts, self.skip_parts].map(|list| unsafe { text_list(list) });
        options.tessellation = Some(self.tessellation).filter(|&error| error != 0.0);
        options
    }
}

/// The parts of a file. `face_part` lasts as long as its handle.
#[repr(C)]
pub struct nearfield_parts_description {
    /// The number of named parts. A cloud has none.
    parts: usize,
    /// The number of each face's part, from 0; NULL if there are no parts.
    face_part: *const u32,
    /// The farthest that a face lies from the curved surface that it was cut from, in the unit of
    /// the vertices; NaN if the file holds only triangles.
    tessellation: f64,
}

/// A solid, an element of a building, an object or a group. The texts last as long as its file.
#[repr(C)]
pub struct nearfield_part {
    /// Its name. Several parts may share one.
    name: *const c_char,
    /// The type of an IFC element, such as "IfcWall", or an empty text.
    r#type: *const c_char,
    /// The GUID of an IFC element, or an empty text.
    guid: *const c_char,
    /// The storey of an IFC element, or an empty text.
    storey: *const c_char,
}

/// Owns what the two descriptions point to.
#[derive(Default)]
pub(crate) struct Division {
    labels: Vec<[CString; 4]>,
    pub(crate) parts: nearfield::Parts,
    pub(crate) tessellation: Option<f64>,
}

impl Division {
    pub(crate) fn take_from(mesh: &mut Mesh) -> Self {
        let labels = |Part { name, kind, guid, storey, .. }: &Part| {
            [Some(name), kind.as_ref(), guid.as_ref(), storey.as_ref()]
                .map(|label| c_text(label.map_or("", String::as_str)))
        };
        Self {
            labels: mesh.parts.list.iter().map(labels).collect(),
            parts: std::mem::take(&mut mesh.parts),
            tessellation: mesh.tessellation,
        }
    }

    pub(crate) fn describe(&self) -> nearfield_parts_description {
        let parts = self.labels.len();
        nearfield_parts_description {
            parts,
            face_part: if parts == 0 { std::ptr::null() } else { self.parts.face_part.as_ptr() },
            tessellation: self.tessellation.unwrap_or(f64::NAN),
        }
    }

    pub(crate) fn part(&self, number: usize) -> Outcome<nearfield_part> {
        let count = self.labels.len();
        let absent = || bad_argument(format!("number must be below {count}, not {number}"));
        let labels = self.labels.get(number).ok_or_else(absent)?;
        let [name, r#type, guid, storey] = labels.each_ref().map(|label| label.as_ptr());
        Ok(nearfield_part { name, r#type, guid, storey })
    }
}
