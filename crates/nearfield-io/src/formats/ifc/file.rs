//! The records of an IFC file: found and checked in one pass, and parsed on demand. Most are
//! properties that are never needed, and a parsed record takes ten times the room of its text.

use foldhash::{HashMap, HashSet};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::{cancel, shortage};
use stepmesh::p21::{self, Value};

use super::schema::Kind;
use crate::formats::exchange::number;
use crate::formats::model::guarded;
use crate::parts;

/// The deepest that brackets may nest in a record. The schemas need four levels.
const MAX_BRACKETS: usize = 16;

/// What is wrong, and the offset of the record that it is wrong with.
#[derive(Clone, Debug)]
pub(super) struct Flaw {
    pub(super) offset: usize,
    pub(super) cause: String,
}

pub(super) type Result<T, E = Flaw> = std::result::Result<T, E>;

struct Record {
    id: u32,
    kind: u32,
    is_ambiguous: bool,
    start: usize,
    end: usize,
}

pub(super) struct File<'a> {
    text: &'a [u8],
    kinds: Vec<Kind>,
    /// Sorted by id.
    records: Vec<Record>,
}

fn starts_with_word(text: &[u8], word: &[u8]) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

fn skip_blanks(text: &[u8], at: usize) -> usize {
    text.len() - text[at..].trim_ascii_start().len()
}

/// The offset after the semicolon that ends the statement at `start`.
fn statement_end(text: &[u8], start: usize) -> Result<usize, &'static str> {
    const CUT_SHORT: &str = "the file is cut short: it lacks END-ISO-10303-21";
    let (mut at, mut depth) = (start, 0);
    loop {
        match *text.get(at).ok_or(CUT_SHORT)? {
            b';' if depth == 0 => return Ok(at + 1),
            b'(' if depth == MAX_BRACKETS => return Err("brackets are nested over 16 deep"),
            b'(' => depth += 1,
            b')' if depth > 0 => depth -= 1,
            b';' | b')' => return Err("the brackets of this record do not match"),
            b'=' if depth > 0 => return Err("this record has no end"),
            b'\'' => at += 1 + memchr::memchr(b'\'', &text[at + 1..]).ok_or(CUT_SHORT)?,
            0 => return Err("this record holds bytes that are not text"),
            _ => {}
        }
        at += 1;
    }
}

/// The id and the keyword of `#id = KEYWORD(`.
fn record_head(record: &[u8]) -> Option<(u32, &[u8])> {
    let word = |at: usize| {
        let rest = &record[at..];
        &rest[..rest.iter().take_while(|&&it| it.is_ascii_alphanumeric() || it == b'_').count()]
    };
    let after = |at: usize, sign: u8| {
        let at = skip_blanks(record, at);
        (record.get(at) == Some(&sign)).then(|| skip_blanks(record, at + 1))
    };
    let digits = word(1);
    let start = after(1 + digits.len(), b'=')?;
    let keyword = word(start);
    after(start + keyword.len(), b'(')?;
    Some((str::from_utf8(digits).ok()?.parse().ok()?, keyword))
}

impl<'a> File<'a> {
    pub(super) fn index(text: &'a [u8]) -> Result<Self> {
        if !starts_with_word(text.trim_ascii_start(), b"ISO-10303-21") {
            let cause = match text.trim_ascii_start().first() {
                Some(b'<') => "ifcXML is not read; export the model as .ifc",
                _ => "an IFC file starts with ISO-10303-21;",
            };
            return Err(Flaw { offset: 0, cause: cause.into() });
        }
        let mut file = Self { text, kinds: Vec::new(), records: Vec::new() };
        let mut kind_numbers = HashMap::default();
        let mut is_in_data = false;
        let mut end = 0;
        loop {
            let start = skip_blanks(text, end);
            let flaw = |cause: &str| Flaw { offset: start, cause: cause.to_owned() };
            if starts_with_word(&text[start..], b"END-ISO-10303-21") {
                break;
            }
            end = statement_end(text, start).map_err(flaw)?;
            let statement = &text[start..end];
            if statement[0] != b'#' {
                if is_in_data && statement != b";" && !starts_with_word(statement, b"ENDSEC") {
                    return Err(flaw("a record must start with # and its number"));
                }
                is_in_data =
                    is_in_data && statement == b";" || starts_with_word(statement, b"DATA");
                continue;
            }
            let (id, keyword) = record_head(statement)
                .ok_or_else(|| flaw("a record must have the form #1=IFCNAME(...);"))?;
            let kind = *kind_numbers.entry(keyword).or_insert_with(|| {
                file.kinds.push(Kind::new(keyword));
                file.kinds.len() as u32 - 1
            });
            shortage::grow(&mut file.records, 1).unwrap_or_else(|shortage| shortage.raise());
            file.records.push(Record { id, kind, is_ambiguous: false, start, end });
            cancel::poll_after(file.records.len());
        }
        file.records.sort_unstable_by_key(|record| (record.id, record.start));
        let bytes = |record: &Record| &text[record.start..record.end];
        file.records.dedup_by(|a, b| a.id == b.id && bytes(a) == bytes(b));
        // A number that is given twice is a fault only where it is used.
        for same in file.records.chunk_by_mut(|a, b| a.id == b.id).filter(|same| same.len() > 1) {
            same.iter_mut().for_each(|record| record.is_ambiguous = true);
        }
        Ok(file)
    }

    /// The entities of the kinds that are `wanted`, by rising id.
    pub(super) fn all(
        &self,
        wanted: impl Fn(&Kind) -> bool,
    ) -> impl Iterator<Item = Result<Entity<'_>>> {
        let is_wanted: Vec<bool> = self.kinds.iter().map(wanted).collect();
        let records = self.records.iter().filter(move |record| is_wanted[record.kind as usize]);
        cancel::polled(records).map(|record| self.parse(record))
    }

    fn record(&self, id: u32) -> Option<&Record> {
        Some(&self.records[self.records.binary_search_by_key(&id, |record| record.id).ok()?])
    }

    fn parse(&self, record: &Record) -> Result<Entity<'_>> {
        let Record { id, kind, is_ambiguous, start: offset, end } = *record;
        if is_ambiguous {
            return Err(Flaw { offset, cause: format!("#{id} is defined twice") });
        }
        // A value of two bytes takes 32, and a short list has room to spare.
        shortage::require(32 * (end - offset), format_args!("the values of #{id}"));
        // The parser takes only whole files.
        let alone = [b"ISO-10303-21;DATA;", &self.text[offset..end], b"ENDSEC;"].concat();
        let parse = || {
            p21::parse(&alone).map_err(|error| match error {
                stepmesh::Error::Syntax { msg, .. } => msg,
                other => other.to_string(),
            })
        };
        let parsed = guarded(parse).flatten().map_err(|cause| Flaw {
            offset,
            cause: format!(
                "#{id} cannot be parsed: {:.60}",
                cause.escape_debug().to_string().replace("\\'", "'")
            ),
        })?;
        let record = parsed.entities.into_values().find_map(|mut entity| entity.records.pop());
        let values = record.map(|record| record.params).unwrap_or_default();
        Ok(Entity { file: self, id, offset, kind: &self.kinds[kind as usize], values })
    }
}

/// A parsed record. Its attributes are counted from zero, in the order of the schema.
#[derive(Clone)]
pub(super) struct Entity<'a> {
    file: &'a File<'a>,
    pub(super) id: u32,
    pub(super) offset: usize,
    pub(super) kind: &'a Kind,
    values: Vec<Value>,
}

/// The members of a list, which may be wrapped in the name of its type.
pub(super) fn members(value: &Value) -> Option<&[Value]> {
    match value {
        Value::List(members) => Some(members),
        Value::Typed(_, value) => members(value),
        _ => None,
    }
}

impl<'a> Entity<'a> {
    pub(super) fn file(&self) -> &'a File<'a> {
        self.file
    }

    pub(super) fn name(&self) -> &'a str {
        &self.kind.lineage()[0]
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.kind.is(name)
    }

    /// `predicate` goes on a sentence whose subject is this entity.
    pub(super) fn flaw(&self, predicate: &str) -> Flaw {
        let name: String = self.name().chars().take(60).collect();
        Flaw { offset: self.offset, cause: format!("#{} ({name}) {predicate}", self.id) }
    }

    pub(super) fn unsupported(&self) -> Flaw {
        self.flaw("is of a type that is not read in this place")
    }

    fn lacks(&self, what: &str, slot: usize) -> Flaw {
        self.flaw(&format!("needs {what} as attribute {}", slot + 1))
    }

    pub(super) fn value(&self, slot: usize) -> &Value {
        self.values.get(slot).unwrap_or(&Value::Unset)
    }

    pub(super) fn attribute_count(&self) -> usize {
        self.values.len()
    }

    pub(super) fn has(&self, slot: usize) -> bool {
        !matches!(self.value(slot), Value::Unset | Value::Derived)
    }

    fn target(&self, value: &Value) -> Result<&'a Record> {
        let Value::Ref(id) = value else {
            return Err(self.flaw("has a value where a reference belongs"));
        };
        let dangling = || self.flaw(&format!("refers to #{id}, which is not in the file"));
        u32::try_from(*id).ok().and_then(|id| self.file.record(id)).ok_or_else(dangling)
    }

    /// The id that one of this entity's values refers to, which is in the file.
    pub(super) fn id_of(&self, value: &Value) -> Result<u32> {
        Ok(self.target(value)?.id)
    }

    /// The type of what a value refers to, without parsing that.
    pub(super) fn kind_of(&self, value: &Value) -> Option<&'a Kind> {
        Some(&self.file.kinds[self.target(value).ok()?.kind as usize])
    }

    pub(super) fn follow(&self, value: &Value) -> Result<Self> {
        self.file.parse(self.target(value)?)
    }

    pub(super) fn entity(&self, slot: usize) -> Result<Self> {
        self.optional(slot)?.ok_or_else(|| self.lacks("a reference", slot))
    }

    pub(super) fn optional(&self, slot: usize) -> Result<Option<Self>> {
        self.has(slot).then(|| self.follow(self.value(slot))).transpose()
    }

    /// A list that is not given is empty.
    pub(super) fn list(&self, slot: usize) -> Result<&[Value]> {
        if self.has(slot) { self.members(self.value(slot)) } else { Ok(&[]) }
    }

    pub(super) fn members<'t>(&self, value: &'t Value) -> Result<&'t [Value]> {
        members(value).ok_or_else(|| self.flaw("has a single value where a list belongs"))
    }

    pub(super) fn entities(&self, slot: usize) -> Result<Vec<Self>> {
        self.list(slot)?.iter().map(|value| self.follow(value)).collect()
    }

    /// The members of a set, each once.
    pub(super) fn set(&self, slot: usize) -> Result<impl Iterator<Item = Result<Self>>> {
        let mut seen = HashSet::default();
        let is_new =
            move |value: &&Value| if let Value::Ref(id) = value { seen.insert(*id) } else { true };
        Ok(self.list(slot)?.iter().filter(is_new).map(|value| self.follow(value)))
    }

    pub(super) fn number(&self, slot: usize) -> Result<f64> {
        number(self.value(slot)).ok_or_else(|| self.lacks("a finite number", slot))
    }

    pub(super) fn number_or(&self, slot: usize, default: f64) -> Result<f64> {
        if self.has(slot) { self.number(slot) } else { Ok(default) }
    }

    pub(super) fn numbers(&self, list: &Value) -> Result<Vec<f64>> {
        let numbers = self.members(list)?.iter().map(number).collect::<Option<_>>();
        numbers.ok_or_else(|| self.flaw("lists a value that is not a finite number"))
    }

    /// A list of two or three coordinates.
    pub(super) fn vector(&self, list: &Value) -> Result<Vec3> {
        let vector = match members(list) {
            Some([x, y]) => [number(x), number(y), Some(0.0)],
            Some([x, y, z]) => [x, y, z].map(number),
            _ => [None; 3],
        };
        match vector {
            [Some(x), Some(y), Some(z)] => Ok(Vec3::new(x, y, z)),
            _ => Err(self.flaw("needs two or three finite coordinates")),
        }
    }

    /// The coordinates of a point or a direction.
    pub(super) fn coordinates(&self) -> Result<Vec3> {
        match self.name() {
            "IfcCartesianPoint" | "IfcDirection" => self.vector(self.value(0)),
            _ => Err(self.unsupported()),
        }
    }

    pub(super) fn point(&self, slot: usize) -> Result<Vec3> {
        self.entity(slot)?.coordinates()
    }

    pub(super) fn points(&self, list: &Value) -> Result<Vec<Vec3>> {
        self.members(list)?.iter().map(|value| self.follow(value)?.coordinates()).collect()
    }

    /// The unit vector of a direction, if one is given.
    pub(super) fn direction(&self, slot: usize) -> Result<Option<Vec3>> {
        let unit = |direction: Self| match direction.coordinates()?.unit_or_zero() {
            Vec3::ZERO => Err(direction.flaw("has no length")),
            unit => Ok(unit),
        };
        self.optional(slot)?.map(unit).transpose()
    }

    /// The points of an `IfcCartesianPointList`.
    pub(super) fn point_list(&self, slot: usize) -> Result<Vec<Vec3>> {
        let list = self.entity(slot)?;
        list.list(0)?.iter().map(|row| list.vector(row)).collect()
    }

    /// The members of `from` that a list of indices, which count from one, picks.
    pub(super) fn pick<T: Copy>(&self, indices: &Value, from: &[T]) -> Result<Vec<T>> {
        let pick = |index: &Value| from.get((number(index)? as usize).checked_sub(1)?).copied();
        let picked = self.members(indices)?.iter().map(pick).collect::<Option<_>>();
        picked.ok_or_else(|| self.flaw("has an index that is out of range"))
    }

    /// Whether the attribute is this value of an enumeration.
    pub(super) fn says(&self, slot: usize, word: &str) -> bool {
        matches!(self.value(slot), Value::Enum(own) if own == word)
    }

    /// A text that is given and not empty, with its escapes decoded.
    pub(super) fn text(&self, slot: usize) -> Option<String> {
        let Value::Str(text) = self.value(slot) else { return None };
        (!text.is_empty()).then(|| parts::name(text.as_bytes()))
    }
}
