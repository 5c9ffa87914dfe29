//! The product structure: which pieces of geometry a file has, their names, and where each is placed.

use std::collections::{HashMap, HashSet};

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel;
use stepmesh::internals::Units;
use stepmesh::p21::Exchange;

use super::entity::{Decoded, Entity, Flaw, Placement};
use super::pieces::{Contents, Piece, SOLIDS, Shape};
use super::relations::{Relations, is_product, occurrence_name, related, transformation};

const MAX_DEPTH: usize = 64;
const MAX_INSTANCES: u64 = 1_000_000;

/// A node at one of its places in another.
struct Child<'a> {
    node: usize,
    placement: Placement,
    /// That of its occurrence.
    name: Option<&'a str>,
}

/// A product, or a representation that is placed in another.
#[derive(Default)]
struct Node<'a> {
    name: Option<&'a str>,
    pieces: Vec<usize>,
    children: Vec<Child<'a>>,
    /// The placed pieces in it and below it. `None` while it is being read.
    instances: Option<u64>,
    /// The levels below it.
    height: usize,
}

/// A piece at one of its places.
pub(super) struct Instance<'a> {
    pub(super) piece: usize,
    pub(super) name: &'a str,
    /// The name of its occurrence, if it is all that this places.
    pub(super) occurrence: Option<&'a str>,
    pub(super) placement: Placement,
}

#[derive(Default)]
pub(super) struct Assembly<'a> {
    pub(super) pieces: Vec<Piece<'a>>,
    /// The open surfaces that are left out, as their product has a solid.
    pub(super) loose_surfaces: usize,
    /// The surface models and tessellated solids that no product holds.
    pub(super) unplaced: Vec<Entity<'a>>,
    nodes: Vec<Node<'a>>,
    roots: Vec<usize>,
}

impl<'a> Assembly<'a> {
    pub(super) fn of(file: &'a Exchange) -> Decoded<Self> {
        let relations = Relations::of(file)?;
        let mut reader = Reader {
            relations: &relations,
            assembly: Self::default(),
            node_of: HashMap::new(),
            placed: HashSet::new(),
            met: HashSet::new(),
            steps_left: 16 * file.entities.len() + (1 << 20),
        };
        let products = relations.products.iter().map(|&product| reader.node(product, 0));
        let mut tops = products.collect::<Decoded<Vec<_>>>()?;
        reader.add_strays(file, &mut tops)?;
        reader.note_unplaced(file);
        let Reader { mut assembly, placed, .. } = reader;
        let mut listed = HashSet::new();
        tops.retain(|top| !placed.contains(top) && listed.insert(*top));
        let instances: u64 = tops.iter().filter_map(|&top| assembly.nodes[top].instances).sum();
        match assembly.pieces.first() {
            Some(piece) if instances > MAX_INSTANCES => return Err(too_many(piece.id)),
            _ => assembly.roots = tops,
        }
        Ok(assembly)
    }

    /// Visits each instance, with the names of its assemblies, their occurrences, its product and itself.
    pub(super) fn walk(&self, visit: &mut dyn FnMut(Instance<'a>, &[&'a str])) {
        for &root in &self.roots {
            let top = Child { node: root, placement: Placement::IDENTITY, name: None };
            self.descend(&top, None, &mut Vec::new(), visit);
        }
    }

    fn descend(
        &self,
        &Child { node, placement, name: occurrence }: &Child<'a>,
        outer_product: Option<&'a str>,
        path: &mut Vec<&'a str>,
        visit: &mut dyn FnMut(Instance<'a>, &[&'a str]),
    ) {
        let Node { name, pieces, children, .. } = &self.nodes[node];
        let above = path.len();
        path.extend(occurrence.iter().chain(name));
        let product = name.or(outer_product);
        let occurrence = occurrence.filter(|_| self.nodes[node].instances == Some(1));
        for &piece in pieces {
            // A product's only solid is often called after the last feature, as "Fillet3".
            let own = self.pieces[piece].name;
            let name = if pieces.len() == 1 { product.or(own) } else { own.or(product) };
            path.extend(own);
            visit(Instance { piece, name: name.unwrap_or("solid"), occurrence, placement }, path);
            path.truncate(path.len() - usize::from(own.is_some()));
        }
        for child in children {
            let placement = placement.after(&child.placement);
            let placed = Child { node: child.node, placement, name: child.name.or(occurrence) };
            self.descend(&placed, product, path, visit);
        }
        path.truncate(above);
    }
}

fn too_many(id: u64) -> Flaw {
    Flaw::new(id, format!("is in an assembly of over {MAX_INSTANCES} placed solids"))
}

struct Reader<'a, 'r> {
    relations: &'r Relations<'a>,
    assembly: Assembly<'a>,
    node_of: HashMap<u64, usize>,
    /// The nodes that are a child of another.
    placed: HashSet<usize>,
    /// The items that some node holds.
    met: HashSet<u64>,
    /// Bounds the work where many products share long lists.
    steps_left: usize,
}

impl<'a> Reader<'a, '_> {
    /// The node of a product definition or a representation.
    fn node(&mut self, entity: Entity<'a>, depth: usize) -> Decoded<usize> {
        let entity = *self.relations.owners.of(entity).first().unwrap_or(&entity);
        let too_deep = || entity.flaw(format!("is in assemblies that nest over {MAX_DEPTH} deep"));
        if let Some(&at) = self.node_of.get(&entity.id) {
            let is_read = self.assembly.nodes[at].instances.is_some();
            return is_read
                .then_some(at)
                .ok_or_else(|| entity.flaw("is an assembly that holds itself"));
        } else if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let at = self.assembly.nodes.len();
        self.assembly.nodes.push(Node::default());
        self.node_of.insert(entity.id, at);

        let mut node = self.read(entity, depth)?;
        let nodes = &mut self.assembly.nodes;
        self.placed.extend(node.children.iter().map(|child| child.node));
        node.children.retain(|child| nodes[child.node].instances != Some(0));
        let children = || node.children.iter().map(|child| &nodes[child.node]);
        let instances =
            node.pieces.len() as u64 + children().filter_map(|it| it.instances).sum::<u64>();
        let height = children().map(|child| child.height + 1).max().unwrap_or(0);
        if instances > MAX_INSTANCES {
            return Err(too_many(entity.id));
        } else if height > MAX_DEPTH {
            return Err(too_deep());
        }
        nodes[at] = Node { instances: Some(instances), height, ..node };
        Ok(at)
    }

    fn step(&mut self, entity: Entity<'_>, steps: usize) -> Decoded<()> {
        cancel::checkpoint();
        let left = self.steps_left.checked_sub(steps);
        self.steps_left = left.ok_or_else(|| entity.flaw("is shared by too many products"))?;
        Ok(())
    }

    /// The representations of a node: its own, and their twins that are no other product's.
    fn representations(&mut self, entity: Entity<'a>) -> Decoded<Vec<Entity<'a>>> {
        let Relations { shapes, twins, owners, .. } = self.relations;
        let mut found = if is_product(entity) { shapes.of(entity).to_vec() } else { vec![entity] };
        let mut seen: HashSet<_> = found.iter().map(|it| it.id).collect();
        let mut next = 0;
        while let Some(&shape) = found.get(next) {
            self.step(shape, 1 + twins.of(shape).len())?;
            let is_new = |twin: &&Entity| owners.of(**twin).is_empty() && seen.insert(twin.id);
            found.extend(twins.of(shape).iter().filter(is_new));
            next += 1;
        }
        Ok(found)
    }

    fn read(&mut self, entity: Entity<'a>, depth: usize) -> Decoded<Node<'a>> {
        let relations = self.relations;
        let mut node = Node::default();
        let mut contents = Contents::default();
        let mut seen = HashSet::new();
        for shape in self.representations(entity)? {
            let items = shape.base("REPRESENTATION").links(1)?;
            let units = shape.units()?;
            self.step(shape, items.len() + relations.insets.of(shape).len())?;
            for item in items.into_iter().filter(|item| seen.insert(item.id)) {
                match item.as_a("MAPPED_ITEM") {
                    Some(item) => node.children.push(self.mapped(item, units, depth)?),
                    None => contents.add(item, units)?,
                }
            }
            for &relationship in relations.insets.of(shape) {
                let child = self.node(related(relationship)?[0], depth + 1)?;
                let placement = transformation(relationship)?;
                node.children.push(Child { node: child, placement, name: None });
            }
        }
        self.add_occurrences(entity, &mut node, depth)?;

        let (mut pieces, loose_surfaces) = contents.into_pieces();
        if is_product(entity) {
            let formation = entity.base("PRODUCT_DEFINITION").link(2)?;
            let product = formation.base("PRODUCT_DEFINITION_FORMATION").link(2)?;
            node.name = product.name(1).or(product.name(0));
            if relations.has_external_files && pieces.is_empty() && node.children.is_empty() {
                let flaw = entity.flaw("is in another file; export the assembly as one file");
                pieces.push(Piece { id: entity.id, name: None, shape: Shape::Unread(flaw) });
            }
        }
        self.met.extend(seen);
        self.assembly.loose_surfaces += loose_surfaces;
        node.pieces.extend((self.assembly.pieces.len()..).take(pieces.len()));
        self.assembly.pieces.extend(pieces);
        Ok(node)
    }

    fn mapped(&mut self, item: Entity<'a>, units: Units, depth: usize) -> Decoded<Child<'a>> {
        let first = usize::from(!item.is_complex());
        let map = item.link(first)?;
        let shape = map.link(1)?;
        let origin = map.link(0)?.placement(shape.units()?)?;
        let target = item.link(first + 1)?.placement(units)?;
        let placement = target.after(&origin.inverse());
        Ok(Child { node: self.node(shape, depth + 1)?, placement, name: None })
    }

    /// Adds the components of a product, but for those that its mapped items have placed already.
    fn add_occurrences(
        &mut self,
        product: Entity<'a>,
        node: &mut Node<'a>,
        depth: usize,
    ) -> Decoded<()> {
        let relations = self.relations;
        let mut mapped: HashMap<usize, Vec<usize>> = HashMap::new();
        for (at, child) in node.children.iter().enumerate() {
            mapped.entry(child.node).or_default().push(at);
        }
        for &occurrence in relations.occurrences.of(product) {
            let component = occurrence.link(4)?;
            let child = self.node(component, depth + 1)?;
            let placement = self.placement(occurrence, component, depth)?;
            let candidates = mapped.entry(child).or_default();
            let name = occurrence_name(occurrence);
            let is_same = |&at: &usize| {
                placement.is_none_or(|it| coincide(&it, &node.children[at].placement))
            };
            if let Some(at) = candidates.iter().position(is_same) {
                // Without a placement, it is not known which of several it stands for.
                let is_known = placement.is_some();
                node.children[candidates.swap_remove(at)].name = name.filter(|_| is_known);
            } else if placement.is_none()
                && !relations.placings.is_empty()
                && self.assembly.nodes[child].instances != Some(0)
            {
                return Err(
                    occurrence.flaw("is a component that has no placement, as the others do")
                );
            } else {
                let placement = placement.unwrap_or(Placement::IDENTITY);
                node.children.push(Child { node: child, placement, name });
            }
        }
        Ok(())
    }

    /// Where an occurrence puts its component, if it says so.
    fn placement(
        &mut self,
        occurrence: Entity<'a>,
        component: Entity<'a>,
        depth: usize,
    ) -> Decoded<Option<Placement>> {
        if let Some(&relationship) = self.relations.placings.of(occurrence).first() {
            // The component belongs first, and some exporters put it second.
            let own = self.representations(component)?;
            let is_own = related(relationship)?.map(|shape| own.iter().any(|it| it.id == shape.id));
            let placement = transformation(relationship)?;
            return Ok(Some(if is_own == [false, true] { placement.inverse() } else { placement }));
        }
        for &shape in self.relations.shapes.of(occurrence) {
            let items = shape.base("REPRESENTATION").links(1)?;
            self.step(shape, items.len())?;
            if let [item] =
                items.iter().filter_map(|it| it.as_a("MAPPED_ITEM")).collect::<Vec<_>>()[..]
            {
                return Ok(Some(self.mapped(item, shape.units()?, depth)?.placement));
            }
        }
        Ok(None)
    }

    /// Sound files also keep such shapes apart. Those that they declare as construction geometry, or
    /// as an aspect of a product such as a datum, are no loss.
    fn note_unplaced(&mut self, file: &'a Exchange) {
        let is_surface = |kind: &str| {
            kind.ends_with("_SURFACE_MODEL")
                || kind == "TESSELLATED_SOLID"
                || kind == "TESSELLATED_SHELL"
        };
        let mut unplaced = Entity::all(file, is_surface);
        unplaced.retain(|item| !self.met.contains(&item.id));
        if unplaced.is_empty() {
            return;
        }
        let definitions = Entity::all(file, |kind| kind == "SHAPE_DEFINITION_REPRESENTATION");
        let of_aspect = |it: &Entity| {
            let subject = it.link(0).and_then(|it| it.base("PROPERTY_DEFINITION").link(2));
            subject.is_ok_and(|it| it.as_a("SHAPE_ASPECT").is_some())
        };
        let shapes = definitions.into_iter().filter(of_aspect).filter_map(|it| it.link(1).ok());
        let aids = Entity::all(file, |kind| kind == "CONSTRUCTIVE_GEOMETRY_REPRESENTATION");
        let mut seen = HashSet::new();
        let items = shapes
            .chain(aids)
            .filter(|it| seen.insert(it.id))
            .filter_map(|it| it.base("REPRESENTATION").links(1).ok());
        let aspects: HashSet<_> = items.flatten().map(|item| item.id).collect();
        unplaced.retain(|item| !aspects.contains(&item.id));
        self.assembly.unplaced = unplaced;
    }

    /// Accounts for the solids that no product holds. Outside an assembly they are where they are
    /// drawn. In one, their place is unknown.
    fn add_strays(&mut self, file: &'a Exchange, tops: &mut Vec<usize>) -> Decoded<()> {
        let has_products = !tops.is_empty();
        let solids = Entity::all(file, |kind| SOLIDS.contains(&kind));
        if has_products && solids.iter().all(|solid| self.met.contains(&solid.id)) {
            return Ok(());
        }
        if self.relations.occurrences.is_empty() {
            let mut shapes = Entity::all(file, |kind| kind.ends_with("SHAPE_REPRESENTATION"));
            shapes.retain(|shape| shape.base("REPRESENTATION").list(1).is_ok());
            for shape in shapes {
                let is_stray = |item: &Entity| {
                    !self.met.contains(&item.id) && (!has_products || SOLIDS.contains(&item.kind()))
                };
                if shape.base("REPRESENTATION").links(1)?.iter().any(is_stray) {
                    tops.push(self.node(shape, 0)?);
                }
            }
        }
        for solid in solids.into_iter().filter(|solid| !self.met.contains(&solid.id)) {
            let shape = Shape::Unread(solid.flaw("is a solid that nothing places"));
            let Assembly { nodes, pieces, .. } = &mut self.assembly;
            tops.push(nodes.len());
            nodes.push(Node { pieces: vec![pieces.len()], instances: Some(1), ..Node::default() });
            pieces.push(Piece { id: solid.id, name: solid.name(0), shape });
        }
        Ok(())
    }
}

fn coincide(a: &Placement, b: &Placement) -> bool {
    let mut probes = Vec3::AXES.into_iter().chain([Vec3::ZERO]);
    probes.all(|probe| (a.apply(probe) - b.apply(probe)).max_abs() < 1e-6)
}
