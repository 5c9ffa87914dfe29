//! The named parts of a mesh.

/// A named set of a mesh's faces: a solid, an element of a building, an object, a group or a node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// As its file has it. Several parts may share one.
    pub name: String,
    /// The type of an IFC element, such as `IfcWall`.
    pub kind: Option<String>,
    /// The GUID of an IFC element.
    pub guid: Option<String>,
    /// The name of the storey that an IFC element belongs to.
    pub storey: Option<String>,
}

impl Part {
    /// A part that has only a name.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// The parts of a mesh. A mesh that names none has an empty list, and no `face_part`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parts {
    /// In the order of the file. Each has a face.
    pub list: Vec<Part>,
    /// Each face's index into `list`.
    pub face_part: Vec<u32>,
    /// Whether each is a body, as in STEP, IFC and 3MF. The groups of other formats are only names.
    pub are_bodies: bool,
}

impl Parts {
    /// Parts that are only names.
    pub fn new(list: Vec<Part>, face_part: Vec<u32>) -> Self {
        Self { list, face_part, are_bodies: false }
    }
}
