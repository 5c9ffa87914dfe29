//! Turns the items of representations into shells, in float64 and in the file's own unit.

mod brep;
mod csg;
mod curve;
mod layout;
mod patch;
mod placement;
mod profile;
mod spline;
mod surface;
mod sweep;

use std::borrow::Cow;
use std::cell::Cell;
use std::f64::consts::TAU;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use nearfield_core::geometry::Bounds;
use nearfield_core::runtime::cancel;

use super::file::{Entity, Flaw, Result};
use super::project::{Units, body_representations};
use super::solid::{self, Operator, Shell};
pub(super) use placement::Affine;

/// The most triangles and solids of one element, once its instances are placed.
const MAX_ELEMENT_TRIANGLES: usize = 20_000_000;
const MAX_ELEMENT_SOLIDS: usize = 200_000;
/// The deepest that items may lie within items.
const MAX_DEPTH: usize = 48;
/// The longest chain of Boolean operations, each on the result of the last.
const MAX_CHAIN: usize = 10_000;
/// The fewest chords of a circle, which keep its area to 0.3%.
const MIN_CHORDS: f64 = 48.0;
/// The most chords of an arc, and of one on a surface that is curved both ways.
const MAX_CHORDS: f64 = 16384.0;
const MAX_CHORDS_BOTH_WAYS: f64 = 1024.0;

fn too_large(entity: &Entity) -> Flaw {
    entity
        .flaw(&format!("has over {MAX_ELEMENT_TRIANGLES} triangles or {MAX_ELEMENT_SOLIDS} solids"))
}

fn too_deep(entity: &Entity) -> Flaw {
    entity.flaw(&format!("is part of itself, or its items nest over {MAX_DEPTH} deep"))
}

/// How finely an item's curves are cut, and the largest chord error that has come of it.
#[derive(Clone, Copy)]
struct Fineness<'a> {
    units: Units,
    tolerance: f64,
    /// By how much mapped items enlarge the item.
    scale: f64,
    /// The factor from an error of the curve at hand to one of the placed surface.
    gain: f64,
    /// How far the swept surface reaches out from the curve at hand.
    reach: f64,
    max_chords: f64,
    /// The widest angle that a chord spans.
    max_turn: f64,
    error: &'a Cell<f64>,
}

impl<'a> Fineness<'a> {
    fn new(units: Units, tolerance: f64, error: &'a Cell<f64>) -> Self {
        let (max_chords, max_turn) = (MAX_CHORDS, TAU / MIN_CHORDS);
        Self { units, tolerance, scale: 1.0, gain: 1.0, reach: 0.0, max_chords, max_turn, error }
    }

    fn magnified(self, factor: f64) -> Self {
        Self { scale: self.scale * factor, gain: self.gain * factor, ..self }
    }

    /// For a surface that is curved both ways, where two errors add up.
    fn both_ways(self) -> Self {
        Self { gain: 2.0 * self.gain, max_chords: MAX_CHORDS_BOTH_WAYS, ..self }
    }

    fn per_metre(self) -> f64 {
        self.units.per_metre / self.scale
    }

    /// The distance within which the ends of two curves are one point.
    fn gap(self) -> f64 {
        1e-5 * self.per_metre()
    }

    fn allowed(self) -> f64 {
        // The margin keeps rounding from passing the tolerance.
        self.tolerance / self.gain * (1.0 - 1e-9)
    }

    fn note(self, error: f64) {
        self.error.set(self.error.get().max(error * self.gain));
    }

    fn turn_for(self, radius: f64) -> f64 {
        (8.0 * self.allowed() / radius).sqrt().min(self.max_turn)
    }

    /// The number of chords for an arc.
    fn steps(self, radius: f64, angle: f64) -> usize {
        let radius = radius.abs() + self.reach;
        let steps =
            (angle.abs() / self.turn_for(radius) - 1e-10).ceil().max(1.0).min(self.max_chords);
        // A half or a whole circle gets points at its quarters, which bound it.
        let quarters = angle.abs() / (TAU / 4.0);
        let is_whole = quarters > 0.5 && (quarters - quarters.round()).abs() < 1e-6;
        let steps =
            if is_whole { (steps / quarters.round()).ceil() * quarters.round() } else { steps };
        self.note(radius * (angle / steps).powi(2) / 8.0);
        steps as usize
    }

    /// How often a stretch of a spline may be halved.
    fn max_halvings(self) -> u32 {
        self.max_chords.log2() as u32 - 2
    }
}

/// A shell, or placed bodies. Instances share a body, so its size is known before it takes room.
pub(super) struct Body {
    shell: Shell,
    members: Vec<(Arc<Body>, Affine)>,
    joined: OnceLock<Shell>,
    pub(super) triangles: usize,
    pub(super) solids: usize,
    depth: usize,
    pub(super) bounds: Bounds,
    /// The largest chord error, as it is once the body is placed.
    pub(super) error: f64,
}

impl Body {
    fn new(shell: Shell, members: Vec<(Arc<Self>, Affine)>, error: f64) -> Self {
        let bodies = || members.iter().map(|member| &member.0);
        let boxes = members.iter().map(|(body, place)| place.around(body.bounds));
        Self {
            triangles: shell.faces.len() + bodies().map(|body| body.triangles).sum::<usize>(),
            solids: bodies().map(|body| body.solids).sum::<usize>().max(1),
            depth: bodies().map(|body| body.depth + 1).max().unwrap_or(0),
            bounds: boxes.fold(shell.bounds(), Bounds::union),
            error: bodies().map(|body| body.error).fold(error, f64::max),
            joined: OnceLock::new(),
            shell,
            members,
        }
    }

    fn group(members: impl IntoIterator<Item = Arc<Self>>) -> Self {
        Self::new(
            Shell::default(),
            members.into_iter().map(|it| (it, Affine::IDENTITY)).collect(),
            0.0,
        )
    }

    fn checked(self, entity: &Entity) -> Result<Arc<Self>> {
        if self.triangles > MAX_ELEMENT_TRIANGLES || self.solids > MAX_ELEMENT_SOLIDS {
            return Err(too_large(entity));
        }
        if self.depth > MAX_DEPTH {
            return Err(too_deep(entity));
        }
        if !self.shell.vertices.iter().all(|vertex| vertex.max_abs() < 1e100 && vertex.is_finite())
        {
            return Err(entity.flaw("has sizes that are out of range"));
        }
        Ok(Arc::new(self))
    }

    /// Each of its solids by itself.
    pub(super) fn shells(&self, place: &Affine) -> Vec<Shell> {
        let inner = self.members.iter().flat_map(|(body, own)| body.shells(&place.after(own)));
        inner.chain((!self.shell.faces.is_empty()).then(|| self.shell.placed(place))).collect()
    }

    /// All its solids as one shell.
    pub(super) fn joined(&self, per_metre: f64) -> Cow<'_, Shell> {
        let placed = |(body, place): &(Arc<Self>, Affine)| body.joined(per_metre).placed(place);
        match &self.members[..] {
            [] => Cow::Borrowed(&self.shell),
            [only] => Cow::Owned(placed(only)),
            all => Cow::Borrowed(
                self.joined
                    .get_or_init(|| solid::join(all.iter().map(placed).collect(), per_metre)),
            ),
        }
    }
}

/// Makes the bodies of one file at one fineness, each item only once.
pub(super) struct Tessellator {
    units: Units,
    /// In the file's unit.
    pub(super) tolerance: f64,
    /// By an item's id and the bits of its scale.
    bodies: Mutex<HashMap<(u32, u64), Arc<Body>>>,
}

impl Tessellator {
    pub(super) fn new(units: Units, tolerance: f64) -> Self {
        Self { units, tolerance, bodies: Mutex::default() }
    }

    /// A product's body in its own frame, without its openings.
    pub(super) fn product(&self, product: &Entity) -> Result<Arc<Body>> {
        let representations = body_representations(product)?;
        let bodies = representations.iter().map(|it| self.item(it, 1.0, 0));
        Body::group(bodies.collect::<Result<Vec<_>>>()?).checked(product)
    }

    fn item(&self, entity: &Entity, scale: f64, depth: usize) -> Result<Arc<Body>> {
        cancel::checkpoint();
        if depth > MAX_DEPTH {
            return Err(too_deep(entity));
        }
        let key = (entity.id, scale.to_bits());
        let bodies = || self.bodies.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(body) = bodies().get(&key) {
            return Ok(body.clone());
        }
        let body = self.new_item(entity, scale, depth + 1)?.checked(entity)?;
        Ok(bodies().entry(key).or_insert(body).clone())
    }

    fn new_item(&self, entity: &Entity, scale: f64, depth: usize) -> Result<Body> {
        let error = Cell::new(0.0);
        let fineness = Fineness::new(self.units, self.tolerance, &error).magnified(scale);
        let group = |slot: usize| {
            let (mut members, mut triangles, mut solids) = (Vec::new(), 0, 0);
            for member in entity.list(slot)? {
                let body = self.item(&entity.follow(member)?, scale, depth)?;
                (triangles, solids) = (triangles + body.triangles, solids + body.solids);
                if triangles > MAX_ELEMENT_TRIANGLES || solids > MAX_ELEMENT_SOLIDS {
                    return Err(too_large(entity));
                }
                members.push(body);
            }
            Ok(Body::group(members))
        };
        let is_any = |names: &[&str]| names.iter().any(|name| entity.is(name));
        let shell = match entity.name() {
            "IfcShapeRepresentation" => return group(3),
            "IfcFaceBasedSurfaceModel" | "IfcShellBasedSurfaceModel" | "IfcGeometricSet" => {
                return group(0);
            }
            "IfcMappedItem" => {
                let source = entity.entity(0)?;
                let place = placement::operator(&entity.entity(1)?)?
                    .after(&placement::position(&source, 0)?);
                // Rounded up to a power of two, so that instances of like sizes share a body.
                let scale = (scale * place.stretch()).log2().ceil().exp2();
                let body = self.item(&source.entity(1)?, scale, depth)?;
                return Ok(Body::new(Shell::default(), vec![(body, place)], 0.0));
            }
            "IfcCsgSolid" => {
                return Ok(Body::group([self.item(&entity.entity(0)?, scale, depth)?]));
            }
            "IfcBooleanResult" | "IfcBooleanClippingResult" => {
                return self.boolean(entity, fineness, depth);
            }
            _ if entity.is("IfcSweptAreaSolid") => {
                let shells = fineness.swept(entity)?.into_iter();
                let bodies =
                    shells.map(|it| Body::new(it, Vec::new(), error.get()).checked(entity));
                return Ok(Body::group(bodies.collect::<Result<Vec<_>>>()?));
            }
            _ if entity.is("IfcSweptDiskSolid") => fineness.pipe(entity)?,
            _ if entity.is("IfcManifoldSolidBrep") => fineness.brep(entity)?,
            _ if entity.is("IfcConnectedFaceSet") => fineness.face_set(entity)?,
            _ if entity.is("IfcTessellatedFaceSet") => fineness.tessellated(entity)?,
            _ if is_any(&["IfcCsgPrimitive3D", "IfcBoundingBox"]) => fineness.primitive(entity)?,
            _ if is_any(&["IfcSurface", "IfcFace"]) => fineness.sheet(entity)?,
            _ if is_any(&WITHOUT_SURFACE) => Shell::default(),
            _ => return Err(entity.unsupported()),
        };
        Ok(Body::new(shell, Vec::new(), error.get()))
    }

    fn boolean(&self, entity: &Entity, fineness: Fineness, depth: usize) -> Result<Body> {
        let operators = [
            ("DIFFERENCE", Operator::Difference),
            ("UNION", Operator::Union),
            ("INTERSECTION", Operator::Intersection),
        ];
        let known = operators.into_iter().find(|(word, _)| entity.says(0, word));
        let (word, operator) = known.ok_or_else(|| entity.flaw("has no operator"))?;
        // A chain of one operator is a single operation on many operands.
        let mut first = entity.clone();
        let mut operands = Vec::new();
        while first.is("IfcBooleanResult") && first.says(0, word) {
            if operands.len() == MAX_CHAIN {
                return Err(entity
                    .flaw(&format!("is part of itself, or chains over {MAX_CHAIN} operations")));
            }
            operands.push(first.entity(2)?);
            first = first.entity(1)?;
        }
        let first = self.item(&first, fineness.scale, depth)?;
        if first.triangles == 0 && operator != Operator::Union {
            return Ok(Body::group([first]));
        }
        let (mut error, mut deepest, mut triangles) = (first.error, first.depth, first.triangles);
        let mut others = Vec::new();
        for operand in operands.iter().rev() {
            if operand.is("IfcHalfSpaceSolid") && operator != Operator::Union {
                others.push(fineness.half_space(operand, first.bounds)?);
                continue;
            }
            let body = self.item(operand, fineness.scale, depth)?;
            (error, deepest) = (error.max(body.error), deepest.max(body.depth));
            triangles += body.triangles;
            if triangles > MAX_ELEMENT_TRIANGLES {
                return Err(too_large(entity));
            }
            others.push(body.joined(fineness.per_metre()).into_owned());
        }
        let first = first.joined(fineness.per_metre()).into_owned();
        let shell = solid::combine(operator, first, &others, fineness.per_metre());
        let body = Body::new(
            shell.map_err(|it| entity.flaw(it))?,
            Vec::new(),
            error.max(fineness.error.get()),
        );
        Ok(Body { depth: deepest + 1, ..body })
    }
}

/// Items that a body may list, and that have no surface.
const WITHOUT_SURFACE: [&str; 9] = [
    "IfcCurve",
    "IfcPoint",
    "IfcGeometricCurveSet",
    "IfcPlacement",
    "IfcTextLiteral",
    "IfcAnnotationFillArea",
    "IfcLightSource",
    "IfcStyledItem",
    "IfcEdge",
];
