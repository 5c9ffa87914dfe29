//! Typed access to the entities of a file: attributes, units and placements.

use nearfield_core::geometry::{Motion, Vec3};
use stepmesh::internals::{Frame, Units};
use stepmesh::p21::{Exchange, Record, Value};

use crate::formats::exchange::{SI_PREFIXES, number};

/// The longest chain of entities that only wrap or convert the next. A longer one is a cycle.
pub(super) const MAX_WRAPPERS: usize = 16;

/// What is wrong with an entity.
#[derive(Clone, Debug)]
pub(super) struct Flaw {
    pub(super) id: u64,
    /// A predicate, such as "is not defined".
    pub(super) cause: String,
}

pub(super) type Decoded<T> = Result<T, Flaw>;

impl Flaw {
    pub(super) fn new(id: u64, cause: impl Into<String>) -> Self {
        Self { id, cause: cause.into() }
    }

    pub(super) fn and(self, consequence: &str) -> Self {
        Self::new(self.id, format!("{}; {consequence}", self.cause))
    }

    /// An error of `stepmesh`, which is put down to the entity `id` unless it names another.
    pub(super) fn of(error: stepmesh::Error, id: u64) -> Self {
        use stepmesh::Error::{Invalid, Unsupported};
        match error {
            Unsupported { entity, id } => {
                Self::new(id, format!("is {}, which is not read", one(&entity)))
            }
            Invalid { id, msg } if id != 0 => Self::new(id, format!("is malformed: {msg}")),
            other => Self::new(id, format!("is malformed: {other}")),
        }
    }
}

/// An entity, seen as one of its records. A simple instance has one, with all the attributes, and
/// a complex instance has one for each of its types.
#[derive(Clone, Copy)]
pub(super) struct Entity<'a> {
    pub(super) file: &'a Exchange,
    pub(super) id: u64,
    records: &'a [Record],
    record: &'a Record,
}

impl<'a> Entity<'a> {
    pub(super) fn get(file: &'a Exchange, id: u64) -> Decoded<Self> {
        let records = file.entities.get(&id).map_or(&[][..], |entity| &entity.records);
        let record = records.first().ok_or_else(|| Flaw::new(id, "is used, but not defined"))?;
        Ok(Self { file, id, records, record })
    }

    /// Those that have a type that `is_wanted`, in the order of their numbers.
    pub(super) fn all(file: &'a Exchange, is_wanted: impl Fn(&str) -> bool) -> Vec<Self> {
        let entities = file.entities.iter().filter_map(|(&id, entity)| {
            let record = entity.records.iter().find(|record| is_wanted(&record.name))?;
            Some(Self { file, id, records: &entity.records, record })
        });
        let mut found: Vec<_> = entities.collect();
        found.sort_unstable_by_key(|entity| entity.id);
        found
    }

    pub(super) fn kind(self) -> &'a str {
        &self.record.name
    }

    pub(super) fn is_complex(self) -> bool {
        self.records.len() > 1
    }

    /// The entity as each of its types.
    pub(super) fn views(self) -> impl Iterator<Item = Self> {
        self.records.iter().map(move |record| Self { record, ..self })
    }

    /// The entity as this type, if it has it.
    pub(super) fn as_a(self, kind: &str) -> Option<Self> {
        let record = self.records.iter().find(|record| record.name == kind)?;
        Some(Self { record, ..self })
    }

    pub(super) fn expect(self, kind: &str) -> Decoded<Self> {
        self.as_a(kind)
            .ok_or_else(|| self.flaw(format!("is {}, not {}", one(self.kind()), one(kind))))
    }

    /// The record that starts with the attributes of this supertype.
    pub(super) fn base(self, kind: &str) -> Self {
        self.as_a(kind).unwrap_or(self)
    }

    pub(super) fn flaw(self, cause: impl Into<String>) -> Flaw {
        Flaw::new(self.id, cause)
    }

    pub(super) fn unread(self) -> Flaw {
        self.flaw(format!("is {}, which is not read", one(self.kind())))
    }

    pub(super) fn lacks(self, what: &str, at: usize) -> Flaw {
        self.flaw(format!("is {} whose attribute {} is not {what}", one(self.kind()), at + 1))
    }

    pub(super) fn attributes(self) -> &'a [Value] {
        &self.record.params
    }

    /// Whether an optional attribute has a value.
    pub(super) fn has(self, at: usize) -> bool {
        !matches!(self.attributes().get(at), None | Some(Value::Unset | Value::Derived))
    }

    fn follow(self, value: Option<&Value>, at: usize) -> Decoded<Self> {
        match value {
            Some(&Value::Ref(id)) => Self::get(self.file, id),
            _ => Err(self.lacks("a reference", at)),
        }
    }

    pub(super) fn link(self, at: usize) -> Decoded<Self> {
        self.follow(self.attributes().get(at), at)
    }

    pub(super) fn list(self, at: usize) -> Decoded<&'a [Value]> {
        match self.attributes().get(at) {
            Some(Value::List(values)) => Ok(values),
            _ => Err(self.lacks("a list", at)),
        }
    }

    pub(super) fn links(self, at: usize) -> Decoded<Vec<Self>> {
        self.list(at)?.iter().map(|value| self.follow(Some(value), at)).collect()
    }

    pub(super) fn number(self, at: usize) -> Decoded<f64> {
        self.attributes().get(at).and_then(number).ok_or_else(|| self.lacks("a number", at))
    }

    fn word(self, at: usize) -> Option<&'a str> {
        match self.attributes().get(at)? {
            Value::Enum(word) => Some(word),
            _ => None,
        }
    }

    pub(super) fn flag(self, at: usize) -> Decoded<bool> {
        match self.word(at) {
            Some("T") => Ok(true),
            Some("F") => Ok(false),
            _ => Err(self.lacks(".T. or .F.", at)),
        }
    }

    /// A name, unless it is blank or one of the words that exporters write for none.
    pub(super) fn name(self, at: usize) -> Option<&'a str> {
        let Value::Str(text) = self.attributes().get(at)? else { return None };
        let is_filler = |word: &&str| text.trim().eq_ignore_ascii_case(word);
        (!["", "none", "unknown", "solid", "compound"].iter().any(is_filler)).then(|| text.trim())
    }

    fn coordinates(self, kind: &str) -> Decoded<Vec3> {
        let entity = self.expect(kind)?;
        let at = usize::from(!self.is_complex());
        triple(entity.list(at)?).ok_or_else(|| entity.lacks("three numbers", at))
    }

    /// A point in millimetres.
    pub(super) fn point(self, units: Units) -> Decoded<Vec3> {
        let point = self.coordinates("CARTESIAN_POINT")? * units.length_mm;
        if point.max_abs() < 1e15 { Ok(point) } else { Err(self.flaw("is out of range")) }
    }

    /// The unit vector in an optional attribute.
    fn direction(self, at: usize) -> Decoded<Option<Vec3>> {
        if !self.has(at) {
            return Ok(None);
        }
        let entity = self.link(at)?;
        let direction = entity.coordinates("DIRECTION")?.unit_or_zero();
        if direction.length_sq() > 0.5 {
            Ok(Some(direction))
        } else {
            Err(entity.flaw("has no length"))
        }
    }

    /// The axes that the directions in these two attributes span.
    fn axes(self, z_at: usize, x_at: usize) -> Decoded<[Vec3; 3]> {
        let z = self.direction(z_at)?.unwrap_or(Vec3::AXES[2]);
        let x = self.direction(x_at)?.unwrap_or(Vec3::AXES[0]);
        let frame = Frame::new([0.0; 3], z.to_array(), x.to_array());
        frame.map(|it| [it.x, it.y, it.z].map(Vec3::from)).ok_or_else(|| self.flaw("has no axes"))
    }

    pub(super) fn frame(self, units: Units) -> Decoded<Frame> {
        let placement = self.expect("AXIS2_PLACEMENT_3D")?;
        let [x, y, z] = placement.axes(2, 3)?.map(Vec3::to_array);
        Ok(Frame { origin: placement.link(1)?.point(units)?.to_array(), x, y, z })
    }

    /// A placement, or an operator, which may also mirror and scale.
    pub(super) fn placement(self, units: Units) -> Decoded<Placement> {
        let Some(operator) = self.as_a("CARTESIAN_TRANSFORMATION_OPERATOR_3D") else {
            let Frame { origin, x, y, z } = self.frame(units)?;
            return Ok(Placement::new([x, y, z].map(Vec3::from), origin.into(), 1.0));
        };
        // Exporters differ in how many names come before the five attributes.
        let base = operator.base("CARTESIAN_TRANSFORMATION_OPERATOR");
        let first = base.attributes().len().saturating_sub(5);
        let z = operator.direction(operator.attributes().len().saturating_sub(1))?;
        let z = z.unwrap_or(Vec3::AXES[2]);
        let x = base.direction(first)?.unwrap_or(Vec3::AXES[usize::from(z.x.abs() == 1.0)]);
        let x = (x - z * x.dot(z)).unit_or_zero();
        let is_mirror = base.direction(first + 1)?.is_some_and(|y| y.dot(z.cross(x)) < 0.0);
        let y = if is_mirror { x.cross(z) } else { z.cross(x) };
        let scale = if base.has(first + 3) { base.number(first + 3)? } else { 1.0 };
        if scale <= 0.0 || x == Vec3::ZERO {
            return Err(self.flaw("is a transformation that flattens its shape"));
        }
        Ok(Placement::new([x, y, z], base.link(first + 2)?.point(units)?, scale))
    }

    /// The units of a representation. Where it declares none, they are millimetres and radians.
    pub(super) fn units(self) -> Decoded<Units> {
        let mut units = Units { length_mm: 1.0, angle_rad: 1.0 };
        let context = self.base("REPRESENTATION").link(2)?;
        let Some(assigned) = context.as_a("GLOBAL_UNIT_ASSIGNED_CONTEXT") else {
            let lists_units = |view: &Self| {
                let listed = view.links(view.attributes().len().saturating_sub(1));
                listed.is_ok_and(|all| all.iter().any(|it| it.as_a("LENGTH_UNIT").is_some()))
            };
            let is_unknown = |view: &Self| !view.kind().ends_with("CONTEXT") || lists_units(view);
            return context.views().find(is_unknown).map_or(Ok(units), |view| Err(view.unread()));
        };
        for unit in assigned.links(assigned.attributes().len().saturating_sub(1))? {
            match unit.size_in_si()? {
                ("METRE", size) => units.length_mm = 1000.0 * size,
                ("RADIAN", size) => units.angle_rad = size,
                _ if unit.as_a("LENGTH_UNIT").is_some() => {
                    return Err(unit.flaw("is a unit of length of unknown size"));
                }
                _ => (),
            }
        }
        Ok(units)
    }

    /// The SI unit that this unit is a multiple of, if any, and that multiple.
    fn size_in_si(self) -> Decoded<(&'a str, f64)> {
        let (mut unit, mut size) = (self, 1.0);
        for _ in 0..MAX_WRAPPERS {
            if let Some(si) = unit.as_a("SI_UNIT") {
                let at = si.attributes().len().saturating_sub(2);
                let known = |word| SI_PREFIXES.iter().find(|it| it.0 == word).map(|it| it.1);
                let prefix = si.word(at).map_or(Some(1.0), known);
                return Ok(si.word(at + 1).zip(prefix.map(|it| it * size)).unwrap_or(("", 1.0)));
            }
            let Some(converted) = unit.as_a("CONVERSION_BASED_UNIT") else { return Ok(("", 1.0)) };
            let measure = converted.link(converted.attributes().len().saturating_sub(1))?;
            let measure = measure.base("MEASURE_WITH_UNIT");
            size *= measure.number(0)?;
            if size <= 0.0 {
                return Err(measure.lacks("a positive number", 0));
            }
            unit = measure.link(1)?;
        }
        Err(self.flaw("is a unit that is defined by itself"))
    }
}

/// A type with its article.
fn one(kind: &str) -> String {
    format!("{} {kind}", if kind.starts_with(['A', 'E', 'I', 'O']) { "an" } else { "a" })
}

pub(super) fn triple(values: &[Value]) -> Option<Vec3> {
    let [x, y, z] = values else { return None };
    Some(Vec3::new(number(x)?, number(y)?, number(z)?))
}

/// A uniform scale about the origin, and then a motion, which may mirror.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Placement {
    motion: Motion,
    pub(super) scale: f64,
}

impl Placement {
    pub(super) const IDENTITY: Self = Self { motion: Motion::IDENTITY, scale: 1.0 };

    fn new(axes: [Vec3; 3], shift: Vec3, scale: f64) -> Self {
        let rows = Motion { rows: axes, shift: Vec3::ZERO }.inverse().rows;
        Self { motion: Motion { rows, shift }, scale }
    }

    pub(super) fn apply(&self, point: Vec3) -> Vec3 {
        self.motion.apply(point * self.scale)
    }

    pub(super) fn after(&self, first: &Self) -> Self {
        let scaled = Motion { shift: first.motion.shift * self.scale, ..first.motion };
        Self { motion: self.motion.after(&scaled), scale: self.scale * first.scale }
    }

    pub(super) fn inverse(&self) -> Self {
        let back = self.motion.inverse();
        Self { motion: Motion { shift: back.shift / self.scale, ..back }, scale: 1.0 / self.scale }
    }

    pub(super) fn mirrors(&self) -> bool {
        let [x, y, z] = self.motion.rows;
        x.cross(y).dot(z) < 0.0
    }
}
