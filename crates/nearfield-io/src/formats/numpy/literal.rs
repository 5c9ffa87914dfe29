//! The Python literals that a header is made of.

use std::fmt::Write;

use crate::formats::MAX_COLUMNS;

const MAX_DEPTH: usize = 32;
const MAX_VALUES: usize = 16 * MAX_COLUMNS;
const MALFORMED: &str = "it is not a Python dictionary";

pub(super) enum Literal {
    Text(String),
    Integer(u64),
    Bool(bool),
    None,
    /// A tuple or a list.
    Items(Vec<Literal>),
    /// Keys and values by turns.
    Dictionary(Vec<Literal>),
}

impl Literal {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let mut parser = Parser { rest: text, values: 0 };
        let value = parser.value(0)?;
        parser.rest.trim().is_empty().then_some(value).ok_or(MALFORMED)
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Dictionary(entries) = self else { return None };
        entries.as_chunks().0.iter().find_map(|[name, value]| {
            matches!(name, Self::Text(name) if name == key).then_some(value)
        })
    }

    /// A tuple of integers, or a single one.
    pub(super) fn shape(&self) -> Option<Vec<u64>> {
        let integer = |item: &Self| if let Self::Integer(n) = item { Some(*n) } else { None };
        match self {
            Self::Items(items) => items.iter().map(integer).collect(),
            single => Some(vec![integer(single)?]),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    values: usize,
}

impl Parser<'_> {
    fn value(&mut self, depth: usize) -> Result<Literal, &'static str> {
        self.values += 1;
        if depth > MAX_DEPTH {
            return Err("it is nested too deeply");
        }
        if self.values > MAX_VALUES {
            return Err("it declares too many fields");
        }
        if self.skip('(') {
            self.items(')', depth).map(Literal::Items)
        } else if self.skip('[') {
            self.items(']', depth).map(Literal::Items)
        } else if self.skip('{') {
            self.items('}', depth).map(Literal::Dictionary)
        } else {
            self.text_or_word().ok_or(MALFORMED)
        }
    }

    fn skip(&mut self, sign: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn items(&mut self, close: char, depth: usize) -> Result<Vec<Literal>, &'static str> {
        let mut items = Vec::new();
        while !self.skip(close) {
            items.push(self.value(depth + 1)?);
            let is_key = close == '}' && items.len() % 2 == 1;
            if !self.skip(if is_key { ':' } else { ',' }) && !self.rest.starts_with(close) {
                return Err(MALFORMED);
            }
        }
        Ok(items)
    }

    /// Python 2 wrote `u'name'` and `3L`.
    fn text_or_word(&mut self) -> Option<Literal> {
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(self.rest.len());
        let word;
        (word, self.rest) = self.rest.split_at(end);
        match word {
            "" | "u" | "b" => self.text().map(Literal::Text),
            "True" | "False" => Some(Literal::Bool(word == "True")),
            "None" => Some(Literal::None),
            _ => word.trim_end_matches('L').parse().ok().map(Literal::Integer),
        }
    }

    fn text(&mut self) -> Option<String> {
        let mut chars = self.rest.chars();
        let quote = chars.next().filter(|c| matches!(c, '\'' | '"'))?;
        let mut text = String::new();
        loop {
            let c = chars.next()?;
            if c == quote {
                self.rest = chars.as_str();
                return Some(text);
            }
            text.push(if c == '\\' { unescape(&mut chars)? } else { c });
        }
    }
}

/// The escapes that Python's `repr` writes.
fn unescape(chars: &mut std::str::Chars) -> Option<char> {
    let digits = match chars.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        other => return Some(other),
    };
    let code = (0..digits).try_fold(0, |code, _| Some(code << 4 | chars.next()?.to_digit(16)?))?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// A string in ASCII, from which no text can break out.
pub(super) fn quote(text: &str) -> String {
    let mut quoted = String::from("'");
    for c in text.chars() {
        // Writing to a string cannot fail.
        let _ = match c {
            '\'' | '\\' => write!(quoted, "\\{c}"),
            ' '..='~' => write!(quoted, "{c}"),
            ..='\u{ff}' => write!(quoted, "\\x{:02x}", u32::from(c)),
            ..='\u{ffff}' => write!(quoted, "\\u{:04x}", u32::from(c)),
            _ => write!(quoted, "\\U{:08x}", u32::from(c)),
        };
    }
    quoted + "'"
}

/// A tuple of integers.
pub(crate) fn tuple(shape: &[u64]) -> String {
    let items: Vec<_> = shape.iter().map(u64::to_string).collect();
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}
