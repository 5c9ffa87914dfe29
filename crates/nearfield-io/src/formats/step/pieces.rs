//! Sorts the items of a product into pieces: the geometry of one part each.

use stepmesh::internals::Units;

use super::entity::{Decoded, Entity, Flaw};

pub(super) const SOLIDS: [&str; 3] = ["MANIFOLD_SOLID_BREP", "BREP_WITH_VOIDS", "FACETED_BREP"];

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
    pub(super) name: Option<&'a str>,
    pub(super) shape: Shape<'a>,
}

/// The items of one node, sorted by what becomes of them.
#[derive(Default)]
pub(super) struct Contents<'a> {
    solids: Vec<Piece<'a>>,
    /// How many of the solids are only shells of a surface model.
    closed_shells: usize,
    open_shells: Vec<Item<'a>>,
    /// Surfaces that no edges bound.
    bare_surfaces: Vec<Entity<'a>>,
    tessellated: Vec<Item<'a>>,
}

impl<'a> Contents<'a> {
    pub(super) fn add(&mut self, item: Entity<'a>, units: Units) -> Decoded<()> {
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
    pub(super) fn into_pieces(mut self) -> (Vec<Piece<'a>>, usize) {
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
