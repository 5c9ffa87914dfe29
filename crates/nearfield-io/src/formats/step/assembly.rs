//! The product structure: which pieces of geometry a file has, their names, and where each is placed.

use std::collections::{HashMap, HashSet};

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel;
use stepmesh::internals::Units;
use stepmesh::p21::{Exchange, Value};

use super::entity::{Decoded, Entity, Flaw, Placement};

const MAX_DEPTH: usize = 64;
const MAX_INSTANCES: u64 = 1_000_000;
const OCCURRENCE: &str = "NEXT_ASSEMBLY_USAGE_OCCURRENCE";
const TRANSFORMED: &str = "REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION";
const SOLIDS: [&str; 3] = ["MANIFOLD_SOLID_BREP", "BREP_WITH_VOIDS", "FACETED_BREP"];

/// An entity of geometry, with the units of its representation.
pub(super) type Item<'a> = (Entity<'a>, Units);

/// The geometry of one part, before it is placed.
pub(super) enum Shape<'a> {
    /// A solid, or a closed shell of a surface model.
    Solid(Item<'a>),
    /// The open shells of a product that is only surfaces.
    Sheet(Vec<Item<'a>>),
    /// AP242's tessellated geometry.
    Triangles(Vec<Item<'a>>),
    Unread(Flaw),
}

pub(super) struct Piece<'a> {
    pub(super) id: u64,
    /// Its own name, which is seldom its product's.
    name: Option<&'a str>,
    pub(super) shape: Shape<'a>,
}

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

/// Entities by the number of another.
#[derive(Default)]
struct Index<'a>(HashMap<u64, Vec<Entity<'a>>>);

impl<'a> Index<'a> {
    fn add(&mut self, key: Entity<'_>, entity: Entity<'a>) {
        self.0.entry(key.id).or_default().push(entity);
    }

    fn of(&self, key: Entity<'_>) -> &[Entity<'a>] {
        self.0.get(&key.id).map_or(&[], Vec::as_slice)
    }
}

/// The links of a file, turned to point down the assembly.
#[derive(Default)]
struct Relations<'a> {
    /// The product definitions that have a shape or a component.
    products: Vec<Entity<'a>>,
    /// The representations of a product definition, or of an occurrence.
    shapes: Index<'a>,
    /// The product definitions of a representation.
    owners: Index<'a>,
    /// The representations that share a representation's coordinates.
    twins: Index<'a>,
    /// The occurrences of other products in a product.
    occurrences: Index<'a>,
    /// The relationship that places an occurrence.
    placings: Index<'a>,
    /// The relationships that place a representation in this one, with no occurrence.
    insets: Index<'a>,
    has_external_files: bool,
}

fn is_product(entity: Entity<'_>) -> bool {
    let kinds = ["PRODUCT_DEFINITION", "PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS"];
    kinds.iter().any(|kind| entity.as_a(kind).is_some())
}

/// Its name, designator or id, unless those are only what an exporter counts or always writes.
fn occurrence_name(occurrence: Entity<'_>) -> Option<&str> {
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

fn related(relationship: Entity<'_>) -> Decoded<[Entity<'_>; 2]> {
    let base = relationship.base("REPRESENTATION_RELATIONSHIP");
    Ok([base.link(2)?, base.link(3)?])
}

impl<'a> Relations<'a> {
    fn of(file: &'a Exchange) -> Decoded<Self> {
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

/// The items of one node, sorted by what becomes of them.
#[derive(Default)]
struct Contents<'a> {
    solids: Vec<Piece<'a>>,
    /// How many of the solids are only shells of a surface model.
    closed_shells: usize,
    open_shells: Vec<Item<'a>>,
    /// Surfaces that no edges bound.
    bare_surfaces: Vec<Entity<'a>>,
    tessellated: Vec<Item<'a>>,
}

impl<'a> Contents<'a> {
    fn add(&mut self, item: Entity<'a>, units: Units) -> Decoded<()> {
        let name = item.base("REPRESENTATION_ITEM").name(0);
        let mut add_solid = |id, shape| self.solids.push(Piece { id, name, shape });
        match item.kind() {
            _ if SOLIDS.iter().any(|kind| item.as_a(kind).is_some()) => {
                add_solid(item.id, Shape::Solid((item, units)));
            }
            "SHELL_BASED_SURFACE_MODEL" | "FACE_BASED_SURFACE_MODEL" => {
                for shell in item.links(1)? {
                    match shell.kind().ends_with("CLOSED_SHELL") {
                        true => {
                            add_solid(shell.id, Shape::Solid((shell, units)));
                            self.closed_shells += 1;
                        }
                        false => self.open_shells.push((shell, units)),
                    }
                }
            }
            "GEOMETRIC_SET" => {
                let is_surface = |it: &Entity| {
                    it.kind().ends_with("SURFACE")
                        || it.kind().starts_with("SURFACE_OF")
                        || it.kind().ends_with("SURFACE_WITH_KNOTS")
                };
                self.bare_surfaces.extend(item.links(1)?.into_iter().filter(is_surface));
            }
            "TESSELLATED_SOLID" | "TESSELLATED_SHELL" => self.tessellated.push((item, units)),
            kind if kind.contains("TRIANGULATED") => self.tessellated.push((item, units)),
            kind => {
                let words = ["SOLID", "BREP", "BOOLEAN", "BLOCK", "SPHERE", "TORUS", "RIGHT_"];
                let is_shape = |it: Entity| {
                    let kind = it.kind();
                    kind.ends_with("SHELL")
                        || kind == "REPRESENTATION_MAP"
                        || kind.contains("TRIANGULATED_FACE")
                };
                let has_shape = item.link(1).is_ok_and(is_shape)
                    || item.links(1).is_ok_and(|all| all.into_iter().any(is_shape));
                // The rest are axes, curves and annotations.
                if has_shape || words.iter().any(|word| kind.contains(word)) {
                    add_solid(item.id, Shape::Unread(item.unread()));
                }
            }
        }
        Ok(())
    }

    /// The pieces, and how many surfaces are left out. Beside a solid, triangles are a second form
    /// of it, and open surfaces are aids to its design.
    fn into_pieces(mut self) -> (Vec<Piece<'a>>, usize) {
        if self.solids.len() > self.closed_shells {
            return (self.solids, self.open_shells.len() + self.bare_surfaces.len());
        }
        let piece = |first: Entity<'a>, shape| Piece { id: first.id, name: None, shape };
        let mut pieces = self.solids;
        if !pieces.is_empty() {
            self.tessellated.clear();
        }
        let (solids, rest): (Vec<_>, Vec<_>) =
            self.tessellated.into_iter().partition(|it| it.0.kind() == "TESSELLATED_SOLID");
        for item in solids {
            pieces.push(Piece {
                name: item.0.name(0),
                ..piece(item.0, Shape::Triangles(vec![item]))
            });
        }
        if let Some(&(first, _)) = self.open_shells.first() {
            pieces.push(piece(first, Shape::Sheet(self.open_shells)));
        } else if let Some(&(first, _)) = rest.first() {
            pieces.push(piece(first, Shape::Triangles(rest)));
        }
        if let Some(&first) = self.bare_surfaces.first().filter(|_| self.closed_shells == 0) {
            let flaw = first.flaw("is a surface without edges, which is not read");
            pieces.push(piece(first, Shape::Unread(flaw)));
        }
        (pieces, if self.closed_shells > 0 { self.bare_surfaces.len() } else { 0 })
    }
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
                && !relations.placings.0.is_empty()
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
        if self.relations.occurrences.0.is_empty() {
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

/// Refuses a relationship that holds a transformation under a type that is not known.
fn check_untransformed(relationship: Entity<'_>) -> Decoded<()> {
    let has_operator = |view: &Entity| {
        let last = view.link(view.attributes().len().saturating_sub(1));
        last.is_ok_and(|it| it.kind().contains("TRANSFORMATION"))
    };
    relationship.views().find(has_operator).map_or(Ok(()), |view| Err(view.unread()))
}

/// What takes the first representation of a relationship into the second.
fn transformation(relationship: Entity<'_>) -> Decoded<Placement> {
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
