//! What goes into an output, and what it cannot hold.

use crate::cloud::{Attribute, Role};
use crate::formats::one_word;
use crate::metadata::Metadata;
use crate::token::excerpt;

const DISTANCES: [&str; 3] =
    ["C2M_signed_distances", "C2M_absolute_distances", "C2C_absolute_distances"];

/// What a [`CloudWriter`](super::CloudWriter) will be given.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// The attributes that are carried over from the input.
    pub attributes: Vec<Attribute>,
    /// Computed values, named as CloudCompare shows them. Each replaces an attribute of its name,
    /// in either spelling.
    pub fields: Vec<Attribute>,
    /// That of the input.
    pub metadata: Metadata,
    /// Triangles over the points, which make the output a mesh.
    pub faces: Option<Vec<[u32; 3]>>,
    /// Whether every point and value is one that the file of `metadata` gave, so that it fits that
    /// file's types and scales.
    pub is_as_read: bool,
    /// Whether points of that file have been left out.
    pub is_partial: bool,
}

impl Contents {
    /// A cloud with no metadata.
    pub fn new(attributes: &[Attribute], fields: &[Attribute]) -> Self {
        Self { attributes: attributes.to_vec(), fields: fields.to_vec(), ..Self::default() }
    }
}

/// The columns of an output and its metadata.
pub(crate) struct Schema {
    /// The carried attributes, then the computed fields.
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) metadata: Metadata,
    /// As [`Contents::is_as_read`]. It does not hold for the fields.
    pub(crate) is_as_read: bool,
    /// As [`Contents::is_partial`].
    pub(crate) is_partial: bool,
    /// For each carried attribute, its position in [`Contents::attributes`].
    pub(crate) carried: Vec<usize>,
}

impl Schema {
    pub(super) fn new(contents: &Contents, losses: &mut Losses) -> Self {
        let Contents { attributes, fields, metadata, is_as_read, .. } = contents;
        let plain = |a: &Attribute| one_word(a.name.strip_prefix("scalar_").unwrap_or(&a.name));
        let has_normal = fields.iter().any(|field| field.role == Role::Normal);
        let mut schema = Self {
            attributes: Vec::new(),
            metadata: metadata.clone(),
            is_as_read: *is_as_read,
            is_partial: contents.is_partial,
            carried: Vec::new(),
        };
        for (position, attribute) in attributes.iter().enumerate() {
            // Replacing the distances or normals of an earlier run is what a second run is for.
            if has_normal && attribute.normal_axis().is_some() {
                continue;
            }
            if !fields.iter().any(|field| plain(field) == plain(attribute)) {
                let is_same = |a: &&Attribute| a.name == attribute.name && a.kind == attribute.kind;
                let as_read = metadata.attributes.iter().find(is_same);
                schema.attributes.push(as_read.unwrap_or(attribute).clone());
                schema.carried.push(position);
            } else if !DISTANCES.contains(&plain(attribute).as_str()) {
                let name = excerpt(attribute.name.as_bytes());
                losses.add(format!("the attribute {name}, which a computed field replaces"));
            }
        }
        schema.attributes.extend(fields.iter().map(|field| match field.role {
            Role::Normal => field.clone(),
            _ => Attribute { role: Role::Field, ..field.clone() },
        }));
        schema
    }
}

/// What an output does not keep. It all goes into one warning.
#[derive(Default)]
pub(crate) struct Losses {
    attributes: Vec<String>,
    others: Vec<String>,
}

impl Losses {
    /// Adds a phrase that goes on from "the output does not keep", unless it is there already.
    pub(crate) fn add(&mut self, phrase: impl Into<String>) {
        let phrase = phrase.into();
        if !self.others.contains(&phrase) {
            self.others.push(phrase);
        }
    }

    /// Notes that an attribute is left out.
    pub(crate) fn add_attribute(&mut self, attribute: &Attribute) {
        self.attributes.push(excerpt(attribute.name.as_bytes()));
    }

    pub(super) fn into_warning(mut self) -> Option<String> {
        match &self.attributes[..] {
            [] => {}
            [only] => self.others.insert(0, format!("the attribute {only}")),
            names => self.others.insert(0, format!("the attributes {}", names.join(", "))),
        }
        let list = self.others.join("; ");
        (!list.is_empty()).then(|| format!("the output does not keep {list}"))
    }
}
