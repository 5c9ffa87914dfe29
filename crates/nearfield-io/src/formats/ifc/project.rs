//! What a file says apart from shapes: its units, and its elements with their storeys and openings.

use std::f64::consts::TAU;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nearfield_core::runtime::shortage;

use super::file::{Entity, File, Result, members};
use super::schema::Kind;
use crate::Part;
use crate::formats::exchange::{SI_PREFIXES, number};
use crate::selection::Selection;

/// The longest chain of containers and assemblies above an element.
const MAX_ANCESTORS: usize = 64;
/// The most openings, each counted for every part that it goes through.
const MAX_CUTS: usize = 2_000_000;

/// Products that are no part of the building as it stands, and are read only if asked for.
const ON_REQUEST: [&str; 4] = [
    "IfcFeatureElementSubtraction",
    "IfcSpace",
    "IfcExternalSpatialStructureElement",
    "IfcVirtualElement",
];
const NEVER_READ: [&str; 6] = [
    "IfcAnnotation",
    "IfcGrid",
    "IfcPort",
    "IfcPositioningElement",
    "IfcStructuralItem",
    "IfcStructuralActivity",
];
/// The identifiers of representations that are not an element's body.
const NOT_BODIES: [&str; 13] = [
    "annotation",
    "axis",
    "boundary",
    "box",
    "boundingbox",
    "clearance",
    "cog",
    "footprint",
    "lighting",
    "outline",
    "plan",
    "profile",
    "reference",
];

#[derive(Clone, Copy)]
pub(super) struct Units {
    /// The file's lengths in a metre.
    pub(super) per_metre: f64,
    /// The size of the file's unit of angles.
    pub(super) radians: f64,
    pub(super) declares_length: bool,
}

impl Units {
    pub(super) fn of(file: &File) -> Result<Self> {
        let project = file.all(|kind| kind.is("IfcProject")).next().transpose()?;
        let assignment = match project.map(|project| project.optional(8)).transpose()?.flatten() {
            Some(assignment) => Some(assignment),
            None => file.all(|kind| kind.is("IfcUnitAssignment")).next().transpose()?,
        };
        let units = assignment.map(|it| it.entities(0)).transpose()?.unwrap_or_default();
        let size = |of: &str| units.iter().find(|it| it.says(1, of)).map_or(Ok(1.0), size_in_si);
        let mut radians = size("PLANEANGLEUNIT")?;
        if radians == 1.0 && has_degrees(file) {
            radians = 1f64.to_radians();
        }
        let declares_length = units.iter().any(|it| it.says(1, "LENGTHUNIT"));
        Ok(Self { per_metre: 1.0 / size("LENGTHUNIT")?, radians, declares_length })
    }
}

/// Some exporters write degrees without declaring them. As radians, most of their arcs would then end
/// after more than two turns.
fn has_degrees(file: &File) -> bool {
    let angle = |entity: Entity| match entity.is("IfcTrimmedCurve") {
        true if entity.entity(0).is_ok_and(|basis| basis.is("IfcConic")) => {
            let trims = [1, 2].map(|slot| entity.list(slot).unwrap_or_default());
            trims.into_iter().flatten().filter_map(number).map(f64::abs).reduce(f64::max)
        }
        true => None,
        false => entity.number(3).ok(),
    };
    let turning = file.all(|kind| kind.is("IfcTrimmedCurve") || kind.is("IfcRevolvedAreaSolid"));
    let angles: Vec<f64> = turning.flatten().filter_map(angle).take(1000).collect();
    2 * angles.iter().filter(|&&angle| angle > 2.01 * TAU).count() > angles.len()
}

fn size_in_si(unit: &Entity) -> Result<f64> {
    let (mut base, mut size) = (unit.clone(), 1.0);
    for _ in 0..8 {
        if !base.is("IfcConversionBasedUnit") {
            break;
        }
        let measure = base.entity(3)?;
        size *= measure.number(0)?;
        base = measure.entity(1)?;
    }
    let prefix = SI_PREFIXES.iter().find(|(prefix, _)| base.says(2, prefix));
    size *= prefix.map_or(1.0, |prefix| prefix.1);
    let is_known = base.is("IfcSIUnit") && prefix.is_some() == base.has(2);
    if !(is_known && (1e-12..1e12).contains(&size)) {
        return Err(unit.flaw("is a unit of unknown size"));
    }
    // Exporters round the degree, and a full turn would then not close.
    let degree = 1f64.to_radians();
    Ok(if (size / degree - 1.0).abs() < 5e-3 { degree } else { size })
}

/// The warning for a file whose map coordinates are not those that are read.
pub(super) fn map_conversion(file: &File) -> Result<Option<String>> {
    let Some(map) = file.all(|kind| kind.is("IfcMapConversion")).next().transpose()? else {
        return Ok(None);
    };
    let [east, north, height] =
        [map.number_or(2, 0.0)?, map.number_or(3, 0.0)?, map.number_or(4, 0.0)?];
    let turn = map.number_or(6, 0.0)?.atan2(map.number_or(5, 1.0)?).to_degrees();
    Ok(([east, north, height, turn] != [0.0; 4]).then(|| {
        format!(
            "the model is read in its project's coordinates; its IfcMapConversion (origin at \
             {east:.3}, {north:.3}, {height:.3}, turned by {turn:.4} degrees) is not applied"
        )
    }))
}

/// The warning for a storey, or another container, of no known type.
pub(super) fn unknown_container(file: &File) -> Option<String> {
    let mut relations = file.all(|kind| kind.is("IfcRelContainedInSpatialStructure")).flatten();
    let relation =
        relations.find(|it| it.kind_of(it.value(5)).is_some_and(|kind| !kind.is_known))?;
    Some(
        relation
            .entity(5)
            .ok()?
            .flaw("holds elements, but is of no known type, so it is no storey")
            .cause,
    )
}

/// A product that may have a body.
pub(super) struct Element<'a> {
    pub(super) entity: Entity<'a>,
    pub(super) part: Part,
    pub(super) openings: Vec<Arc<Entity<'a>>>,
    /// Whether it is an opening that is cut from nothing.
    pub(super) lacks_host: bool,
}

impl Element<'_> {
    pub(super) fn is_chosen(&self, selection: &mut Selection) -> bool {
        let lineage: Vec<&str> = self.entity.kind.lineage().iter().map(String::as_str).collect();
        let is_taken = selection.takes(&self.part, &lineage);
        let Some(family) = lineage.iter().position(|kind| ON_REQUEST.contains(kind)) else {
            return is_taken;
        };
        // `IfcOpeningElement` asks for its subtypes too, and `IfcElement` does not.
        let is_asked = |kind: &&str| selection.asks_for(&Part::named(*kind));
        is_taken && (selection.asks_for(&self.part) || lineage[..=family].iter().any(is_asked))
    }

    /// How a message names it.
    pub(super) fn label(&self) -> String {
        let short = |text: &str| text.chars().take(80).collect::<String>();
        let guid = short(self.part.guid.as_deref().unwrap_or("none"));
        format!("{} \"{}\" (GUID {guid})", short(self.entity.name()), short(&self.part.name))
    }
}

/// Whether this may be a product of a draft or a later version. The bulk of a file is told by its
/// names, and not parsed.
fn may_be_product(kind: &Kind) -> bool {
    let bulk = ["IFCPROPERTY", "IFCQUANTITY", "IFCELEMENTQUANTITY", "IFCREL", "IFCMATERIAL"];
    !kind.is_known && !bulk.iter().any(|start| kind.lineage()[0].starts_with(start))
}

/// Refuses a record of no known type that relates products as those do that cut openings and fill
/// storeys. Passing over it would change the model.
fn check_relations(file: &File) -> Result<()> {
    let harmless = ["IFCRELDEFINES", "IFCRELASS", "IFCRELCONNECTS", "IFCRELSPACEBOUNDARY"];
    let is_suspect = |kind: &Kind| {
        let starts = |start: &&str| kind.lineage()[0].starts_with(start);
        may_be_product(kind) || !kind.is_known && starts(&"IFCREL") && !harmless.iter().any(starts)
    };
    for entity in file.all(is_suspect).flatten().filter(|it| it.attribute_count() == 6) {
        let has_product = |slot: usize| {
            let value = entity.value(slot);
            let listed = members(value).unwrap_or(std::slice::from_ref(value));
            listed.iter().any(|it| entity.kind_of(it).is_some_and(|kind| kind.is("IfcProduct")))
        };
        if has_product(4) && has_product(5) {
            return Err(entity.flaw("relates elements, but is of no known type"));
        }
    }
    Ok(())
}

pub(super) fn elements<'a>(file: &'a File<'a>) -> Result<Vec<Element<'a>>> {
    check_relations(file)?;
    // For each product: the id of the one that it lies in, and whether it is a component of that.
    let mut parents: HashMap<u32, (u32, bool)> = HashMap::default();
    let mut openings: HashMap<u32, Vec<Arc<Entity>>> = HashMap::default();
    let mut containers = HashMap::default();
    for relation in file.all(|kind| kind.is("IfcRelContainedInSpatialStructure")) {
        let relation = relation?;
        for member in relation.list(4)?.iter().filter(|_| relation.has(5)) {
            containers.insert(relation.id_of(member)?, relation.id_of(relation.value(5))?);
        }
    }
    for relation in file.all(|kind| kind.is("IfcRelAggregates") || kind.is("IfcRelNests")) {
        let relation = relation?;
        let is_component = relation.is("IfcRelAggregates");
        for member in relation.list(5)?.iter().filter(|_| relation.has(4)) {
            let parent = (relation.id_of(relation.value(4))?, is_component);
            parents.entry(relation.id_of(member)?).or_insert(parent);
        }
    }
    let mut cutters = HashSet::default();
    let attachments = ["IfcRelVoidsElement", "IfcRelFillsElement", "IfcRelProjectsElement"];
    for relation in file.all(|kind| attachments.iter().any(|name| kind.is(name))) {
        let relation = relation?;
        let (host, attached) = (relation.id_of(relation.value(4))?, relation.entity(5)?);
        parents.entry(attached.id).or_insert((host, false));
        if relation.is("IfcRelVoidsElement") {
            // It would be read as an element too, and fill its own hole.
            if !attached.kind.is_known {
                return Err(attached.flaw("is used as an opening, but is of no known type"));
            }
            cutters.insert(attached.id);
            openings.entry(host).or_default().push(Arc::new(attached));
        }
    }
    let mut storeys = HashMap::default();
    for storey in file.all(|kind| kind.is("IfcBuildingStorey")) {
        let storey = storey?;
        storeys.insert(storey.id, storey.text(2).or(storey.text(7)).or(storey.text(0)));
    }

    let mut elements = Vec::new();
    let mut cuts = 0;
    let is_read =
        |kind: &Kind| kind.is("IfcProduct") && !NEVER_READ.iter().any(|never| kind.is(never));
    for entity in file.all(|kind| is_read(kind) || may_be_product(kind)) {
        let entity = entity?;
        let has_shape = || entity.entity(6).is_ok_and(|it| it.is("IfcProductRepresentation"));
        if !entity.has(6) || !entity.kind.is_known && !has_shape() {
            continue;
        }
        let above = |id: &u32| containers.get(id).or(parents.get(id).map(|it| &it.0)).copied();
        let ancestors = std::iter::successors(Some(entity.id), above).take(MAX_ANCESTORS);
        let storey = ancestors.filter_map(|id| storeys.get(&id)).next().cloned().flatten();
        // The openings of a wall also go through the layers that it is made of.
        let whole = |id: &u32| parents.get(id).filter(|parent| parent.1).map(|parent| parent.0);
        let hosts: Vec<u32> =
            std::iter::successors(Some(entity.id), whole).take(MAX_ANCESTORS).collect();
        if hosts.len() == MAX_ANCESTORS {
            return Err(entity.flaw("is a part of itself, or lies over 63 assemblies deep"));
        }
        let mut part = Part::named(entity.text(2).unwrap_or_else(|| entity.name().to_owned()));
        part.kind = Some(entity.name().to_owned());
        part.guid = entity.text(0);
        part.storey = storey;
        let openings = hosts.iter().filter_map(|id| openings.get(id)).flatten().cloned();
        let openings: Vec<_> = openings.collect();
        cuts += openings.len();
        if cuts > MAX_CUTS {
            return Err(entity.flaw(&format!("brings the model to over {MAX_CUTS} openings")));
        }
        shortage::grow(&mut elements, 1).unwrap_or_else(|shortage| shortage.raise());
        let lacks_host = entity.is("IfcFeatureElementSubtraction") && !cutters.contains(&entity.id);
        elements.push(Element { entity, part, openings, lacks_host });
    }
    Ok(elements)
}

/// The representations that make up a product's body: those of one context, and of the surest
/// identifier that it has.
pub(super) fn body_representations<'a>(product: &Entity<'a>) -> Result<Vec<Entity<'a>>> {
    let Some(shape) = product.optional(6)? else { return Ok(Vec::new()) };
    if !shape.is("IfcProductRepresentation") {
        return Err(shape.unsupported());
    }
    let mut ranked = Vec::new();
    for representation in shape.entities(2)? {
        if !representation.is("IfcRepresentation") {
            return Err(representation.unsupported());
        }
        let identifier = representation.text(1).unwrap_or_default().to_lowercase();
        let context = representation.optional(0)?;
        let is_drawing = context.as_ref().is_some_and(|context| {
            ["PLAN_VIEW", "REFLECTED_PLAN_VIEW", "SECTION_VIEW", "ELEVATION_VIEW"]
                .iter()
                .any(|view| context.says(8, view))
        });
        let rank = match identifier.as_str() {
            _ if !representation.is("IfcShapeRepresentation") => continue,
            _ if representation.text(2).is_some_and(|form| form == "BoundingBox") => continue,
            "body" => u8::from(is_drawing) * 3,
            "body-fallback" | "facetation" => 1,
            other if is_drawing || NOT_BODIES.contains(&other) => continue,
            _ => 2,
        };
        ranked.push(((rank, context.map(|context| context.id)), representation));
    }
    let best = ranked.iter().map(|(key, _)| *key).min_by_key(|key| key.0);
    Ok(ranked.into_iter().filter(|(key, _)| Some(*key) == best).map(|it| it.1).collect())
}
