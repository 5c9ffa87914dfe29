//! The links between a file's products and representations, and the placements that they give.

use std::collections::{HashMap, HashSet};

use stepmesh::p21::{Exchange, Value};

use super::entity::{Decoded, Entity, Placement};

const OCCURRENCE: &str = "NEXT_ASSEMBLY_USAGE_OCCURRENCE";
const TRANSFORMED: &str = "REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION";

/// Entities by the number of another.
#[derive(Default)]
pub(super) struct Index<'a>(HashMap<u64, Vec<Entity<'a>>>);

impl<'a> Index<'a> {
    fn add(&mut self, key: Entity<'_>, entity: Entity<'a>) {
        self.0.entry(key.id).or_default().push(entity);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn of(&self, key: Entity<'_>) -> &[Entity<'a>] {
        self.0.get(&key.id).map_or(&[], Vec::as_slice)
    }
}

/// The links of a file, turned to point down the assembly.
#[derive(Default)]
pub(super) struct Relations<'a> {
    /// The product definitions that have a shape or a component.
    pub(super) products: Vec<Entity<'a>>,
    /// The representations of a product definition, or of an occurrence.
    pub(super) shapes: Index<'a>,
    /// The product definitions of a representation.
    pub(super) owners: Index<'a>,
    /// The representations that share a representation's coordinates.
    pub(super) twins: Index<'a>,
    /// The occurrences of other products in a product.
    pub(super) occurrences: Index<'a>,
    /// The relationship that places an occurrence.
    pub(super) placings: Index<'a>,
    /// The relationships that place a representation in this one, with no occurrence.
    pub(super) insets: Index<'a>,
    pub(super) has_external_files: bool,
}

pub(super) fn is_product(entity: Entity<'_>) -> bool {
    let kinds = ["PRODUCT_DEFINITION", "PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS"];
    kinds.iter().any(|kind| entity.as_a(kind).is_some())
}

/// Its name, designator or id, unless those are only what an exporter counts or always writes.
pub(super) fn occurrence_name(occurrence: Entity<'_>) -> Option<&str> {
    let is_telling = |name: &&str| {
        let name = name.to_lowercase();
        let fillers = ["nauo", "=>", "next assembly", "instance id"];
        name.contains(char::is_alphabetic) && !fillers.iter().any(|it| name.starts_with(it))
    };
    [1, 5, 0].into_iter().filter_map(|at| occurrence.name(at)).find(is_telling)
}

/// Refuses what places a component and is no occurrence that is read, as the component would be lost.
fn check_occurrence(subject: Entity<'_>) -> Decoded<()> {
    let relates_products = [3, 4]
        .into_iter()
        .all(|at| subject.base("PRODUCT_DEFINITION_RELATIONSHIP").link(at).is_ok_and(is_product));
    match relates_products && subject.as_a(OCCURRENCE).is_none() {
        true => Err(subject.unread().and("the component that it places would be missing")),
        false => Ok(()),
    }
}

pub(super) fn related(relationship: Entity<'_>) -> Decoded<[Entity<'_>; 2]> {
    let base = relationship.base("REPRESENTATION_RELATIONSHIP");
    Ok([base.link(2)?, base.link(3)?])
}

impl<'a> Relations<'a> {
    pub(super) fn of(file: &'a Exchange) -> Decoded<Self> {
        const KINDS: [&str; 7] = [
            "SHAPE_DEFINITION_REPRESENTATION",
            OCCURRENCE,
            "CONTEXT_DEPENDENT_SHAPE_REPRESENTATION",
            "DOCUMENT_FILE",
            "REPRESENTATION_RELATIONSHIP",
            "SHAPE_REPRESENTATION_RELATIONSHIP",
            TRANSFORMED,
        ];
        let mut it = Self::default();
        let mut transformed = Vec::new();
        let mut claimed = HashSet::new();
        for entity in Entity::all(file, |kind| KINDS.contains(&kind)) {
            match entity.kind() {
                "SHAPE_DEFINITION_REPRESENTATION" => {
                    let property = entity.link(0)?.base("PROPERTY_DEFINITION");
                    // Other properties hold datum targets, centroids and the like.
                    if property.as_a("PRODUCT_DEFINITION_SHAPE").is_none() || !entity.has(1) {
                        continue;
                    }
                    let (subject, shape) = (property.link(2)?, entity.link(1)?);
                    check_occurrence(subject)?;
                    it.shapes.add(subject, shape);
                    if is_product(subject) {
                        it.owners.add(shape, subject);
                        it.products.push(subject);
                    }
                }
                OCCURRENCE => {
                    let occurrence = entity.base("PRODUCT_DEFINITION_RELATIONSHIP");
                    it.occurrences.add(occurrence.link(3)?, occurrence);
                    it.products.push(occurrence.link(3)?);
                }
                "CONTEXT_DEPENDENT_SHAPE_REPRESENTATION" => {
                    let subject = entity.link(1)?.link(2)?;
                    check_occurrence(subject)?;
                    it.placings.add(subject, entity.link(0)?);
                    claimed.insert(entity.link(0)?.id);
                }
                "DOCUMENT_FILE" => it.has_external_files = true,
                _ if entity.as_a(TRANSFORMED).is_some() => transformed.push(entity),
                _ if entity.as_a("SHAPE_REPRESENTATION_RELATIONSHIP").is_some() => {
                    check_untransformed(entity)?;
                    let [first, second] = related(entity)?;
                    it.twins.add(first, second);
                    it.twins.add(second, first);
                }
                _ => (),
            }
        }
        for relationship in transformed.into_iter().filter(|it| !claimed.contains(&it.id)) {
            it.insets.add(related(relationship)?[1], relationship);
        }
        Ok(it)
    }
}

/// Refuses a relationship that holds a transformation under a type that is not known.
fn check_untransformed(relationship: Entity<'_>) -> Decoded<()> {
    let has_operator = |view: &Entity| {
        let last = view.link(view.attributes().len().saturating_sub(1));
        last.is_ok_and(|it| it.kind().contains("TRANSFORMATION"))
    };
    relationship.views().find(has_operator).map_or(Ok(()), |view| Err(view.unread()))
}

/// What takes the first representation of a relationship into the second.
pub(super) fn transformation(relationship: Entity<'_>) -> Decoded<Placement> {
    let Some(with) = relationship.as_a(TRANSFORMED) else {
        return check_untransformed(relationship).map(|()| Placement::IDENTITY);
    };
    let [from, to] = related(relationship)?;
    let operator = with.link(with.attributes().len().saturating_sub(1))?;
    let Some(pair) = operator.as_a("ITEM_DEFINED_TRANSFORMATION") else {
        return operator.placement(to.units()?);
    };
    let (mut source, mut target) = (pair.link(2)?, pair.link(3)?);
    let lists = |shape: Entity<'_>, item: Entity<'_>| {
        shape.list(1).is_ok_and(|items| items.contains(&Value::Ref(item.id)))
    };
    // Each item belongs to the representation in its own position, but some exporters swap them.
    if lists(from, target) && !lists(from, source) && lists(to, source) && !lists(to, target) {
        (source, target) = (target, source);
    }
    Ok(target.placement(to.units()?)?.after(&source.placement(from.units()?)?.inverse()))
}
