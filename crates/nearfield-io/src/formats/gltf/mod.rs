//! glTF 2.0, as JSON or GLB: the default scene, with every mesh placed where its nodes put it.
//!
//! The JSON is read here, and not by the `gltf` crate, which narrows transforms to float32.

mod accessor;
mod document;
mod json;
mod nodes;
mod part;
mod scene;
mod write;

use std::collections::BTreeMap;
use std::ops::Range;

use nearfield_core::runtime::shortage::{admit, grow};

use super::transform::Transform;
use super::{MAX_COLUMNS, MeshReader, Notes, OpenCloud, PointSource};
use crate::{Attribute, Chunk, Column, Fault, Input, Mesh, NO_FACES, Result, ScalarType};
use accessor::Accessor;
pub(super) use document::recognises;
use part::Part;
use scene::Scene;
pub(super) use write::write_mesh;

pub(super) const MESH: MeshReader = MeshReader { has_faces, read_mesh };

pub(super) fn companions(input: Input) -> Result<Vec<std::path::PathBuf>> {
    Ok(Scene::read(input)?.buffer_files)
}

fn has_faces(input: Input) -> Result<bool> {
    Ok(Scene::read(input)?.triangle_count > 0)
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let scene = Scene::read(input)?;
    if scene.triangle_count == 0 {
        return Err(Fault::content(NO_FACES));
    }
    let mut mesh = Mesh { warnings: scene.notes.warnings.clone(), ..Mesh::default() };
    let bytes = 24 * scene.vertex_count as u128 + 12 * scene.triangle_count as u128;
    admit(bytes, format_args!("{} triangles", scene.triangle_count))?;
    grow(&mut mesh.vertices, scene.vertex_count)?;
    grow(&mut mesh.faces, scene.triangle_count)?;
    let has_names = scene.has_names();
    for placement in &scene.placements {
        for transform in (0..placement.copies()).map(|copy| placement.transform(copy)) {
            let is_mirror = transform.is_mirror();
            for part in &scene.meshes[placement.mesh] {
                let first = mesh.vertices.len();
                let rows = 0..part.positions.count;
                mesh.vertices.extend(rows.map(|row| transform.point(part.positions.vector(row))));
                for triangles in &part.triangles {
                    for face in triangles.iter() {
                        let [a, b, c] = triangles.check(face, &mesh.vertices[first..])?;
                        let face = if is_mirror { [a, c, b] } else { [a, b, c] };
                        mesh.faces.push(face.map(|corner| (first + corner) as u32));
                    }
                }
            }
        }
        if has_names {
            placement.names.assign(&mut mesh.parts, mesh.faces.len())?;
        }
    }
    crate::parts::drop_empty(&mut mesh.parts);
    Ok(mesh)
}

/// Where the values of a column come from. A part that lacks them gives NaN.
enum ColumnSource {
    Colour { channel: usize },
    Normal { axis: usize },
    Custom { name: String, component: usize },
}

/// Streams the placed vertices, with every attribute that any part has.
struct Vertices {
    scene: Scene,
    sources: Vec<ColumnSource>,
    placement: usize,
    copy: usize,
    part: usize,
    row: usize,
    given: usize,
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let mut scene = Scene::read(input)?;
    let (attributes, sources) = columns(&scene)?.into_iter().unzip();
    let notes = std::mem::take(&mut scene.notes);
    let vertices = Vertices { scene, sources, placement: 0, copy: 0, part: 0, row: 0, given: 0 };
    Ok(OpenCloud { notes, ..OpenCloud::new(attributes, vertices) })
}

fn columns(scene: &Scene) -> Result<Vec<(Attribute, ColumnSource)>> {
    let parts = || scene.meshes.iter().flatten();
    let part_count = parts().count();
    // The stored type, where all parts have the attribute and agree on it.
    let common_kind = |accessors: &[&Accessor]| {
        let kind = accessors.first()?.kind;
        (accessors.len() == part_count && accessors.iter().all(|it| it.kind == kind))
            .then_some(kind)
    };
    let mut columns = Vec::new();

    let colours: Vec<_> = parts().filter_map(|part| part.colours.as_ref()).collect();
    let (kind, full) = match common_kind(&colours) {
        Some(ScalarType::U8) => (ScalarType::U8, 255),
        Some(ScalarType::U16) => (ScalarType::U16, u16::MAX),
        _ => (ScalarType::F32, 1),
    };
    for channel in 0..colours.iter().map(|it| it.width).max().unwrap_or(0) {
        let attribute = match channel {
            3 => Attribute::field("alpha", kind),
            _ => Attribute::colour(channel, kind, full),
        };
        columns.push((attribute, ColumnSource::Colour { channel }));
    }

    if parts().any(|part| part.normals.is_some()) {
        for (axis, name) in ["nx", "ny", "nz"].into_iter().enumerate() {
            columns.push((Attribute::field(name, ScalarType::F32), ColumnSource::Normal { axis }));
        }
    }

    let mut custom = BTreeMap::<_, Vec<_>>::new();
    for (name, accessor) in parts().flat_map(|part| &part.custom) {
        custom.entry(name).or_default().push(accessor);
    }
    for (name, accessors) in custom {
        let width = accessors.iter().map(|it| it.width).max().unwrap_or(0);
        let is_plain = accessors.iter().all(|it| it.width == width && !it.is_normalized);
        let kind = common_kind(&accessors).filter(|_| is_plain).unwrap_or(ScalarType::F64);
        for component in 0..width {
            let label = if width == 1 { name.clone() } else { format!("{name}_{component}") };
            let source = ColumnSource::Custom { name: name.clone(), component };
            columns.push((Attribute::field(label, kind), source));
        }
    }
    match columns.len() <= MAX_COLUMNS {
        true => Ok(columns),
        false => Err(Fault::unsupported(format!("there are more than {MAX_COLUMNS} attributes"))),
    }
}

impl ColumnSource {
    fn append(&self, part: &Part, transform: &Transform, rows: Range<usize>, column: &mut Column) {
        let accessor = match self {
            Self::Colour { .. } => part.colours.as_ref(),
            Self::Normal { .. } => part.normals.as_ref(),
            Self::Custom { name, component } => {
                part.custom.get(name).filter(|accessor| *component < accessor.width)
            }
        };
        let Some(accessor) = accessor else {
            return column.extend_numbers(std::iter::repeat_n(f64::NAN, rows.len()));
        };
        let full = accessor.full();
        let divisor = if column.kind().is_float() { full } else { 1.0 };
        column.extend_numbers(rows.map(|row| match *self {
            Self::Colour { channel } if channel == accessor.width => full / divisor,
            Self::Colour { channel } => accessor.raw(row, channel) / divisor,
            Self::Normal { axis } => transform.normal(accessor.vector(row))[axis],
            Self::Custom { component, .. } => accessor.value(row, component),
        }));
    }
}

impl PointSource for Vertices {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, _: &mut Notes) -> Result<()> {
        while chunk.points.len() < wanted
            && let Some(placement) = self.scene.placements.get(self.placement)
        {
            let parts = &self.scene.meshes[placement.mesh];
            let part = &parts[self.part];
            let transform = placement.transform(self.copy);
            let count = (part.positions.count - self.row).min(wanted - chunk.points.len());
            let rows = self.row..self.row + count;
            let point = |row| transform.point(part.positions.vector(row));
            chunk.points.extend(rows.clone().map(point));
            for (source, column) in self.sources.iter().zip(&mut chunk.columns) {
                source.append(part, &transform, rows.clone(), column);
            }
            self.given += count;
            self.row = rows.end;
            if self.row == part.positions.count {
                (self.row, self.part) = (0, self.part + 1);
            }
            if self.part == parts.len() {
                (self.part, self.copy) = (0, self.copy + 1);
            }
            if self.copy == placement.copies() {
                (self.copy, self.placement) = (0, self.placement + 1);
            }
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.given as f64 / self.scene.vertex_count as f64
    }
}
