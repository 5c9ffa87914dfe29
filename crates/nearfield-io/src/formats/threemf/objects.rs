//! Reads one model of a package: its objects and its build, in millimetres.

use std::collections::HashMap;

use nearfield_core::runtime::shortage::grow;

use super::package::{Package, Tag};
use crate::formats::transform::Transform;
use crate::token::number;
use crate::{Fault, Result, excerpt, parts, room};

/// The core namespace, that of the drafts, and none.
const CORE: [&str; 3] = [
    "http://schemas.microsoft.com/3dmanufacturing/core/2015/02",
    "http://schemas.microsoft.com/3dmanufacturing/2013/01",
    "",
];
const PRODUCTION: &str = "http://schemas.microsoft.com/3dmanufacturing/production/2015/06";
const SLICE: &str = "http://schemas.microsoft.com/3dmanufacturing/slice/2015/07";
/// Extensions that a file may require, as they leave its meshes as they are.
const HARMLESS: [&str; 4] = [
    PRODUCTION,
    SLICE,
    "http://schemas.microsoft.com/3dmanufacturing/material/2015/02",
    "http://schemas.microsoft.com/3dmanufacturing/trianglesets/2021/07",
];
/// A word of the namespace of each extension that changes shapes, and its name.
const SHAPING: [(&str, &str); 8] = [
    ("beamlattice", "beam lattice"),
    ("boolean", "boolean operations"),
    ("securecontent", "secure content"),
    ("displacement", "displacement"),
    ("volumetric", "volumetric"),
    ("implicit", "implicit"),
    ("mirroring", "mirroring"),
    ("alternatives", "production alternatives"),
];
/// The elements with which those give an object another shape than its triangles.
const SHAPES: [&str; 5] =
    ["beamlattice", "booleanshape", "displacementmesh", "levelset", "mirrormesh"];
const SLICES: &str = "the slice extension";
const BOX_TRIANGLES: usize = 12;
const TYPES: [&str; 5] = ["model", "surface", "support", "solidsupport", "other"];
const UNITS: [(&str, f64); 6] = [
    ("micron", 1e-3),
    ("millimeter", 1.0),
    ("centimeter", 10.0),
    ("inch", 25.4),
    ("foot", 304.8),
    ("meter", 1e3),
];

#[derive(Default)]
pub(super) struct Model {
    /// The millimetres in its unit.
    pub(super) scale: f64,
    pub(super) objects: Vec<Object>,
    /// The position of each id in `objects`.
    pub(super) positions: HashMap<u32, usize>,
    pub(super) build: Vec<Reference>,
}

#[derive(Default)]
pub(super) struct Object {
    pub(super) id: u32,
    pub(super) name: Option<String>,
    /// One of [`TYPES`].
    pub(super) kind: &'static str,
    pub(super) vertices: Vec<[f64; 3]>,
    pub(super) faces: Vec<[u32; 3]>,
    pub(super) components: Vec<Reference>,
    /// The names of the volumes that a slicer would subtract from it.
    pub(super) negatives: Vec<String>,
    /// The extension that gives it another shape than its triangles.
    shaped_by: Option<String>,
    /// Whether it has slices, and does not say that its mesh is the full one.
    may_be_coarse: bool,
}

/// An item of the build, or a component.
pub(super) struct Reference {
    /// The model that has the object, unless that is the same one.
    pub(super) path: Option<String>,
    pub(super) id: u32,
    pub(super) transform: Transform,
    /// What a slicer calls it.
    pub(super) name: Option<String>,
}

/// An element of the core specification that matters here.
#[derive(Clone, Copy, PartialEq)]
enum Element {
    Model,
    Resources,
    Object,
    Mesh,
    Vertices,
    Triangles,
    Components,
    Build,
    Other,
}

impl Model {
    /// `scale` holds if the model names no unit.
    pub(super) fn read(package: &mut Package, name: &str, scale: f64) -> Result<Self> {
        let mut model = Self { scale, ..Self::default() };
        let mut open = Vec::new();
        package.read_xml(name, |tag| {
            open.truncate(tag.depth);
            let element = model.add(open.last().copied(), tag)?;
            open.push(element);
            Ok(())
        })?;
        Ok(model)
    }

    fn add(&mut self, parent: Option<Element>, tag: &Tag) -> Result<Element> {
        let name = if CORE.contains(&tag.namespace) { tag.name } else { "" };
        let scale = self.scale;
        match (parent, name) {
            (None, "model") => return self.start(tag).map(|()| Element::Model),
            (None, _) => return Err(tag.fault("the first element is not a 3MF model")),
            (Some(Element::Model), "resources") => return Ok(Element::Resources),
            (Some(Element::Model), "build") => return Ok(Element::Build),
            (Some(Element::Resources), "object") => {
                return self.add_object(tag).map(|()| Element::Object);
            }
            (Some(Element::Build), "item") => push(&mut self.build, Reference::read(tag, scale)?)?,
            (Some(parent), _) => {
                if let Some(object) = self.objects.last_mut() {
                    return object.add(parent, name, tag, scale);
                }
            }
        }
        Ok(Element::Other)
    }

    fn start(&mut self, tag: &Tag) -> Result<()> {
        if let Some(unit) = tag.text("unit")? {
            let known = UNITS.iter().find(|known| known.0 == unit.trim_ascii());
            self.scale = known.ok_or_else(|| tag.bad("unit", Some(&unit)))?.1;
        }
        for prefix in tag.text("requiredextensions")?.unwrap_or_default().split_ascii_whitespace() {
            let namespace = tag.namespace_of(prefix);
            if !HARMLESS.contains(&namespace) && !CORE.contains(&namespace) {
                return Err(Fault::unsupported(format!(
                    "the file requires {}, which is not read; export plain meshes",
                    extension(if namespace.contains(':') { namespace } else { prefix })
                )));
            }
        }
        Ok(())
    }

    fn add_object(&mut self, tag: &Tag) -> Result<()> {
        let [id] = tag.indices(["id"])?;
        self.positions.try_reserve(1).map_err(|_| room::too_large("objects"))?;
        if self.positions.insert(id, self.objects.len()).is_some() {
            return Err(tag.fault(format!("two objects have the id {id}")));
        }
        let kind = tag.text("type")?.unwrap_or(TYPES[0].into());
        let known = TYPES.into_iter().find(|&known| known == kind.trim_ascii());
        let resolution = tag.text_in(SLICE, "meshresolution")?;
        let object = Object {
            id,
            name: tag.text("name")?.and_then(|name| name_of(&name)),
            kind: known.ok_or_else(|| tag.bad("type", Some(&kind)))?,
            may_be_coarse: resolution.is_none() && tag.text_in(SLICE, "slicestackid")?.is_some(),
            shaped_by: resolution.filter(|it| it == "lowres").map(|_| SLICES.into()),
            ..Object::default()
        };
        push(&mut self.objects, object)
    }
}

impl Object {
    /// Why its triangles are not its shape, if they are not. Some programs store just the box of
    /// a sliced object, and do not say so.
    pub(super) fn obstacle(&self) -> Option<&str> {
        let is_box = self.may_be_coarse && self.faces.len() <= BOX_TRIANGLES;
        self.shaped_by.as_deref().or(is_box.then_some(SLICES))
    }

    fn add(&mut self, parent: Element, name: &str, tag: &Tag, scale: f64) -> Result<Element> {
        match (parent, name) {
            (Element::Vertices, "vertex") => {
                let vertex = tag.values(["x", "y", "z"], finite)?;
                push(&mut self.vertices, vertex.map(|value| value * scale))?;
            }
            (Element::Triangles, "triangle") => {
                let (face, count) = (tag.indices(["v1", "v2", "v3"])?, self.vertices.len());
                if let Some(corner) = face.iter().find(|&&corner| corner as usize >= count) {
                    let cause = format!("a triangle uses vertex {corner}, but there are {count}");
                    return Err(tag.fault(cause));
                }
                push(&mut self.faces, face)?;
            }
            (Element::Components, "component") => {
                push(&mut self.components, Reference::read(tag, scale)?)?
            }
            (Element::Object, "mesh") if !self.vertices.is_empty() => {
                return Err(tag.fault("the object has a second mesh"));
            }
            (Element::Object, "mesh") => return Ok(Element::Mesh),
            (Element::Object, "components") => return Ok(Element::Components),
            (Element::Mesh, "vertices") => return Ok(Element::Vertices),
            (Element::Mesh, "triangles") => return Ok(Element::Triangles),
            (Element::Object | Element::Mesh, "") if SHAPES.contains(&tag.name) => {
                self.shaped_by = Some(extension(tag.namespace));
            }
            // To pass over it would lose a piece, or renumber the vertices.
            (Element::Vertices | Element::Triangles | Element::Components, _)
                if !name.is_empty() =>
            {
                return Err(tag.fault(format!("the element {} is out of place", excerpt(name))));
            }
            _ => {}
        }
        Ok(Element::Other)
    }
}

impl Reference {
    fn read(tag: &Tag, scale: f64) -> Result<Self> {
        let parse = |text: &str| {
            let numbers = text.split_ascii_whitespace().take(13).map(finite);
            let mut rows: [f64; 12] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            rows[9..].iter_mut().for_each(|shift| *shift *= scale);
            // 3MF multiplies a row vector by the matrix.
            Some(Transform([0, 1, 2].map(|axis| [0, 3, 6, 9].map(|row| rows[row + axis]))))
        };
        let transform = match tag.text("transform")? {
            Some(text) => parse(&text).ok_or_else(|| tag.bad("transform", Some(&text)))?,
            None => Transform::IDENTITY,
        };
        let path = tag.text_in(PRODUCTION, "path")?.map(Into::into);
        Ok(Self { path, id: tag.indices(["objectid"])?[0], transform, name: None })
    }
}

fn finite(text: &str) -> Option<f64> {
    number(text.as_bytes()).filter(|value| value.is_finite())
}

pub(super) fn name_of(text: &str) -> Option<String> {
    (!text.trim().is_empty()).then(|| parts::name(text.as_bytes()))
}

fn extension(namespace: &str) -> String {
    match SHAPING.iter().find(|known| namespace.contains(known.0)) {
        Some((_, name)) => format!("the {name} extension"),
        None => format!("the extension \"{namespace:.200}\""),
    }
}

pub(super) fn push<T>(all: &mut Vec<T>, value: T) -> Result<()> {
    grow(all, 1)?;
    all.push(value);
    Ok(())
}
