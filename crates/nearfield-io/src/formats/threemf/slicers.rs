//! The settings in which slicers name their volumes, and mark those that are no material.
//!
//! PrusaSlicer's volumes are ranges of an object's triangles. Those of Bambu Studio and OrcaSlicer
//! are an object's components.

use std::collections::HashMap;
use std::ops::Range;

use super::objects::{Model, Object, name_of, push};
use super::package::{Package, Tag};
use crate::{Fault, Result, parts};

const SETTINGS: [&str; 2] = ["Metadata/Slic3r_PE_model.config", "Metadata/model_settings.config"];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Material,
    Negative,
    /// It changes settings or supports within it.
    Modifier,
}

impl Role {
    fn named(name: &str) -> Self {
        match name {
            "NegativeVolume" | "negative_part" => Self::Negative,
            "ParameterModifier" | "SupportBlocker" | "SupportEnforcer" | "modifier_part"
            | "support_blocker" | "support_enforcer" => Self::Modifier,
            _ => Self::Material,
        }
    }
}

enum Extent {
    Triangles(Range<usize>),
    Component(u32),
}

struct Volume {
    extent: Extent,
    role: Role,
    name: Option<String>,
}

/// What the settings say of one object.
struct Entry {
    id: u32,
    name: Option<String>,
    volumes: Vec<Volume>,
}

/// Names the objects of the root model, and takes out of them what is no material.
pub(super) fn apply(package: &mut Package, root: &mut Model) -> Result<()> {
    for member in SETTINGS {
        if !package.has(member) {
            continue;
        }
        let mut entries = HashMap::new();
        for entry in read(package, member)? {
            entries.entry(entry.id).or_insert(entry);
        }
        for object in &mut root.objects {
            if let Some(entry) = entries.remove(&object.id) {
                entry.apply(object, member)?;
            }
        }
    }
    Ok(())
}

fn read(package: &mut Package, member: &str) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    // Whether an object is open, and one of its volumes.
    let (mut in_object, mut in_volume) = (false, false);
    package.read_xml(member, |tag| {
        if tag.depth == 1 {
            in_object = tag.name == "object";
            if in_object {
                push(
                    &mut entries,
                    Entry { id: tag.indices(["id"])?[0], name: None, volumes: Vec::new() },
                )?;
            }
        }
        let Some(entry) = entries.last_mut().filter(|_| in_object) else { return Ok(()) };
        in_volume &= tag.depth > 2;
        match (tag.depth, tag.name, entry.volumes.last_mut()) {
            (2, "volume" | "part", _) => {
                push(&mut entry.volumes, Volume::read(tag)?)?;
                in_volume = true;
            }
            (2, "metadata", _) if tag.text("key")?.is_some_and(|key| key == "name") => {
                entry.name = tag.text("value")?.and_then(|name| name_of(&name));
            }
            (3, "metadata", Some(volume)) if in_volume => volume.note(tag)?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(entries)
}

impl Volume {
    fn read(tag: &Tag) -> Result<Self> {
        let extent = match tag.text("firstid")? {
            Some(_) => {
                let [first, last] = tag.indices(["firstid", "lastid"])?;
                Extent::Triangles(first as usize..last as usize + 1)
            }
            None => Extent::Component(tag.indices(["id"])?[0]),
        };
        Ok(Self {
            extent,
            role: Role::named(&tag.text("subtype")?.unwrap_or_default()),
            name: None,
        })
    }

    fn note(&mut self, tag: &Tag) -> Result<()> {
        let value = tag.text("value")?.unwrap_or_default();
        match &*tag.text("key")?.unwrap_or_default() {
            "name" => self.name = name_of(&value),
            "volume_type" => self.role = Role::named(&value),
            "modifier" if value == "1" && self.role == Role::Material => self.role = Role::Modifier,
            _ => {}
        }
        Ok(())
    }
}

impl Entry {
    fn apply(self, object: &mut Object, member: &str) -> Result<()> {
        object.name = object.name.take().or(self.name);
        let mut is_face_kept = vec![true; object.faces.len()];
        let mut is_component_kept = vec![true; object.components.len()];
        // Components may share a mesh, and are then listed in their order.
        let mut unlisted = HashMap::<u32, Vec<usize>>::new();
        for (position, component) in object.components.iter().enumerate().rev() {
            unlisted.entry(component.id).or_default().push(position);
        }
        let mut unmarked = object.faces.len();
        for Volume { extent, role, name } in self.volumes {
            match extent {
                Extent::Triangles(range) if role != Role::Material => {
                    let left = unmarked.checked_sub(range.len());
                    let Some((marks, left)) = is_face_kept.get_mut(range).zip(left) else {
                        let id = object.id;
                        return Err(Fault::content(format!(
                            "the volumes that {member} lists do not fit the triangles of object {id}"
                        )));
                    };
                    marks.fill(false);
                    unmarked = left;
                }
                Extent::Triangles(_) => {}
                Extent::Component(id) => {
                    let Some(position) = unlisted.get_mut(&id).and_then(Vec::pop) else { continue };
                    is_component_kept[position] = role == Role::Material;
                    object.components[position].name = name.clone();
                }
            }
            if role == Role::Negative {
                push(&mut object.negatives, name.unwrap_or_else(|| super::NEGATIVE.into()))?;
            }
        }
        parts::retain(&mut object.faces, &is_face_kept);
        parts::retain(&mut object.components, &is_component_kept);
        Ok(())
    }
}
