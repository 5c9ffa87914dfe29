//! Traverses the nodes of the default scene, and counts what they place before any of it is built.

use std::array::from_fn;
use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};

use nearfield_core::runtime::shortage::grow;

use super::accessor::{Accessor, Buffers};
use super::document::{Document, INSTANCING};
use super::json::Object;
use super::nodes::Names;
use super::part::{Part, read_parts};
use crate::formats::transform::Transform;
use crate::formats::{Notes, counted};
use crate::{Fault, Input, Result};

/// The limit on the vertices, and on the triangles, of a scene with its instances. It fits a `u32`.
const MAX_ELEMENTS: usize = 1 << 30;
/// That limit for each byte of the file and its buffers, so that a small file stays a small job.
const MAX_ELEMENTS_PER_BYTE: usize = 1000;

#[derive(Default)]
pub(super) struct Scene {
    /// The meshes that a node places. Every part has a vertex, and either all have triangles or
    /// none has.
    pub(super) meshes: Vec<Vec<Part>>,
    /// Depth first. Each has at least one copy of at least one part.
    pub(super) placements: Vec<Placement>,
    pub(super) vertex_count: usize,
    pub(super) triangle_count: usize,
    pub(super) notes: Notes,
    pub(super) buffer_files: Vec<std::path::PathBuf>,
}

/// A node that has a mesh.
pub(super) struct Placement {
    /// The position in [`Scene::meshes`].
    pub(super) mesh: usize,
    pub(super) names: Names,
    to_world: Transform,
    /// The translations, rotations and scales of `EXT_mesh_gpu_instancing`, of equal counts.
    instances: [Option<Accessor>; 3],
}

impl Placement {
    pub(super) fn copies(&self) -> usize {
        self.instances.iter().flatten().next().map_or(1, |rows| rows.count)
    }

    pub(super) fn transform(&self, copy: usize) -> Transform {
        let [translation, rotation, scale] = self.instances.each_ref().map(Option::as_ref);
        self.to_world.after(&Transform::compose(
            translation.map_or([0.0; 3], |rows| rows.vector(copy)),
            rotation.map_or(NO_ROTATION, |rows| rows.vector(copy)),
            scale.map_or([1.0; 3], |rows| rows.vector(copy)),
        ))
    }
}

impl Scene {
    pub(super) fn read(input: Input) -> Result<Self> {
        let path = input.path().to_owned();
        let Document { json, binary_chunk, file_bytes } = Document::read(input)?;
        let root = Object::root(&json);
        let mut buffers = Buffers::new(&root, &path, binary_chunk, file_bytes);
        let mut scene = Self::default();
        scene.place_meshes(&mut buffers)?;
        scene.choose_triangles_or_points();
        scene.count(buffers.input_bytes)?;
        scene.buffer_files = buffers.files();
        scene.note_the_rest(&root)?;
        Ok(scene)
    }

    fn place_meshes(&mut self, buffers: &mut Buffers) -> Result<()> {
        let root = buffers.root;
        let mut positions = HashMap::new();
        let mut visited = HashSet::new();
        let mut pending: Vec<_> = top_nodes(root)?
            .into_iter()
            .rev()
            .map(|node| (node, Transform::IDENTITY, None))
            .collect();
        while let Some((index, parent, ancestor)) = pending.pop() {
            let node = root.item("nodes", index)?;
            // The specification allows only trees. That also bounds the traversal, at any depth.
            if !visited.insert(index) {
                return Err(node.fault("it is its own ancestor, or has two parents"));
            }
            let mut to_world = parent.after(&transform_of(&node)?);
            let children = node.indices("children")?.into_iter().rev();
            pending.extend(children.map(|child| (child, to_world, node.name().or(ancestor))));
            let Some(mesh_index) = node.size("mesh")? else { continue };
            let mesh = match positions.entry(mesh_index) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => {
                    let mesh = root.item("meshes", mesh_index)?;
                    self.note_weights(&mesh)?;
                    self.meshes.push(read_parts(buffers, &mesh, &mut self.notes)?);
                    *unknown.insert(self.meshes.len() - 1)
                }
            };
            self.note_weights(&node)?;
            if node.has("skin") {
                // Only its joints move a skinned mesh, never its node.
                to_world = Transform::IDENTITY;
                self.notes
                    .warn("skinned meshes are read as stored, without the pose of their joints");
            }
            let instances = instances(buffers, &node)?;
            let name = node.name().or(root.item("meshes", mesh_index)?.name()).or(ancestor);
            let names = Names::of_node(&node, index, name);
            grow(&mut self.placements, 1)?;
            self.placements.push(Placement { mesh, names, to_world, instances });
        }
        Ok(())
    }

    pub(super) fn has_names(&self) -> bool {
        self.placements.iter().any(|placement| placement.names.are_given)
    }

    fn note_weights(&mut self, owner: &Object) -> Result<()> {
        if owner.list("weights")?.iter().any(|weight| weight.as_f64() != Some(0.0)) {
            self.notes.warn("meshes are read in their base shape, without their morph weights");
        }
        Ok(())
    }

    fn choose_triangles_or_points(&mut self) {
        let is_surface = |part: &Part| !part.triangles.is_empty();
        let parts = || self.meshes.iter().flatten();
        if parts().any(is_surface) && !parts().all(is_surface) {
            self.notes.leave_out("the points that belong to no surface");
            self.meshes.iter_mut().for_each(|parts| parts.retain(is_surface));
        }
        self.placements.retain(|it| it.copies() > 0 && !self.meshes[it.mesh].is_empty());
    }

    fn count(&mut self, input_bytes: usize) -> Result<()> {
        let size = |parts: &Vec<Part>| {
            let vertices = parts.iter().map(|part| part.positions.count);
            let triangles = parts.iter().flat_map(|part| &part.triangles).map(|list| list.count);
            (vertices.fold(0, usize::saturating_add), triangles.fold(0, usize::saturating_add))
        };
        let sizes: Vec<_> = self.meshes.iter().map(size).collect();
        for placement in &self.placements {
            let add = |sum: usize, each: usize| {
                sum.saturating_add(each.saturating_mul(placement.copies()))
            };
            self.vertex_count = add(self.vertex_count, sizes[placement.mesh].0);
            self.triangle_count = add(self.triangle_count, sizes[placement.mesh].1);
        }
        let limit = input_bytes.saturating_mul(MAX_ELEMENTS_PER_BYTE).min(MAX_ELEMENTS);
        match (self.vertex_count, self.triangle_count) {
            (0, _) => Err(Fault::content("the scene has neither triangles nor points")),
            (vertices, triangles) if vertices.max(triangles) > limit => {
                Err(Fault::unsupported(format!(
                    "with its instances the scene has {vertices} vertices and {triangles} \
                     triangles, and the limit for a file of this size is {limit} of each; export \
                     a part of it"
                )))
            }
            _ => Ok(()),
        }
    }

    fn note_the_rest(&mut self, root: &Object) -> Result<()> {
        for noun in ["material", "texture", "animation", "skin", "camera"] {
            let count = root.list(&format!("{noun}s"))?.len();
            if count > 0 {
                self.notes.leave_out(&counted(count as u64, noun));
            }
        }
        if root.list("meshes")?.len() > self.meshes.len() {
            self.notes.leave_out("the meshes outside the default scene");
        }
        if let others @ 1.. = root.list("scenes")?.len().saturating_sub(1) {
            self.notes.leave_out(&counted(others as u64, "other scene"));
        }
        if self.placements.len() > 1 && !self.has_names() {
            self.notes.leave_out("the division into nodes");
        }
        if root.extension("KHR_lights_punctual")?.is_some() {
            self.notes.leave_out("the lights");
        }
        if root.extension("CESIUM_RTC")?.is_some() {
            self.notes.warn("the centre in the extension CESIUM_RTC is not added to the positions");
        }
        Ok(())
    }
}

/// The root nodes of the default scene, or else of the first, or else all nodes without a parent.
fn top_nodes(root: &Object) -> Result<Vec<usize>> {
    if !root.list("scenes")?.is_empty() {
        return root.item("scenes", root.size("scene")?.unwrap_or(0))?.indices("nodes");
    }
    let nodes = 0..root.list("nodes")?.len();
    let mut children = HashSet::new();
    for index in nodes.clone() {
        children.extend(root.item("nodes", index)?.indices("children")?);
    }
    Ok(nodes.filter(|index| !children.contains(index)).collect())
}

fn instances(buffers: &mut Buffers, node: &Object) -> Result<[Option<Accessor>; 3]> {
    let Some(extension) = node.extension(INSTANCING)? else { return Ok([None, None, None]) };
    let attributes = extension.required("attributes", Object::object)?;
    let mut read = |key, width| Accessor::named(buffers, &attributes, key, &[width]);
    let instances = [read("TRANSLATION", 3)?, read("ROTATION", 4)?, read("SCALE", 3)?];
    let counts = || instances.iter().flatten().map(|rows| rows.count);
    match counts().min() == counts().max() {
        true => Ok(instances),
        false => Err(attributes.fault("their counts differ")),
    }
}

const NO_ROTATION: [f64; 4] = [0.0, 0.0, 0.0, 1.0];

fn transform_of(node: &Object) -> Result<Transform> {
    if let Some(by_column) = node.numbers::<16>("matrix")? {
        let last_row = [by_column[3], by_column[7], by_column[11], by_column[15] - 1.0];
        if last_row.iter().any(|value| value.abs() > 1e-5) {
            return Err(node.fault("the last row of its matrix is not 0 0 0 1"));
        }
        return Ok(Transform(from_fn(|row| from_fn(|column| by_column[4 * column + row]))));
    }
    Ok(Transform::compose(
        node.numbers("translation")?.unwrap_or([0.0; 3]),
        node.numbers("rotation")?.unwrap_or(NO_ROTATION),
        node.numbers("scale")?.unwrap_or([1.0; 3]),
    ))
}
