//! What goes into an output, and what it cannot hold.

use super::Span;
use crate::formats::one_word;
use crate::{Attribute, Colours, Metadata, Parts, Role, ScalarType, excerpt};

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
    /// The metadata of the input.
    pub metadata: Metadata,
    /// Triangles over the points, which make the output a mesh.
    pub faces: Option<Vec<[u32; 3]>>,
    /// The named parts of those triangles.
    pub parts: Parts,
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
    /// As [`Contents::is_as_read`]. It does not cover the computed fields.
    pub(crate) is_as_read: bool,
    /// As [`Contents::is_partial`].
    pub(crate) is_partial: bool,
    /// For each carried attribute, its position in [`Contents::attributes`].
    pub(crate) carried: Vec<usize>,
    /// For an output that has seen all its points, their range has been checked against the values.
    pub(crate) colours: Option<Colours>,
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
            colours: None,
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
                let name = excerpt(&attribute.name);
                losses.add(format!("the attribute {name}, which a computed field replaces"));
            }
        }
        schema.attributes.extend(fields.iter().map(|field| match field.role {
            Role::Normal => field.clone(),
            _ => Attribute { role: Role::Field, ..field.clone() },
        }));
        schema.colours = Colours::find(&schema.attributes);
        let is_new = |&at: &usize| {
            let attribute = &schema.attributes[at];
            attribute.role == Role::Declared && !metadata.attributes.contains(attribute)
        };
        // Colours that a program has made are colours, and not properties that must keep their type.
        if let Some(Colours { columns, full }) = schema.colours
            && !schema.has_values_as_read()
            && columns.iter().all(is_new)
        {
            for (channel, column) in columns.into_iter().enumerate() {
                schema.attributes[column].role = Role::Colour { channel, full };
            }
        }
        schema
    }

    /// Whether the attributes are known to be unchanged, as they are in a job that moves the points.
    fn has_values_as_read(&self) -> bool {
        self.is_as_read || self.metadata.is_moved
    }

    /// Whether only the values can tell the range of the colours.
    pub(crate) fn has_unknown_colour_range(&self) -> bool {
        self.colours.is_some_and(|colours| {
            let red = &self.attributes[colours.columns[0]];
            let is_known = self.has_values_as_read() && matches!(red.role, Role::Colour { .. });
            !is_known && red.kind != ScalarType::U8
        })
    }

    /// Sets the range of the colours by their values. One that a reader has found can only grow.
    pub(super) fn infer_colour_range(&mut self, span_of: impl Fn(usize) -> Span) {
        let is_unknown = self.has_unknown_colour_range();
        let Some(colours) = &mut self.colours else { return };
        let highest = colours.columns.into_iter().map(|at| span_of(at).max).fold(0.0, f64::max);
        let is_float = self.attributes[colours.columns[0]].kind.is_float();
        if let Some(full) = Colours::full_for(highest, is_float).filter(|_| highest > 0.0) {
            colours.full = if is_unknown { full } else { full.max(colours.full) };
        }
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
        self.attributes.push(excerpt(&attribute.name));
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
