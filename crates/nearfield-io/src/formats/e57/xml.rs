//! The part of XML that E57 uses, within fixed limits. A document type is refused.

use std::fmt::{self, Debug, Write};
use std::str::FromStr;

use super::pages::{PageReader, place};
use crate::error::{Fault, Result};
use crate::token::{decode, excerpt};

const MAX_BYTES: u64 = 128 << 20;
const MAX_DEPTH: usize = 64;
/// Of elements and attributes together.
const MAX_NODES: usize = 4_000_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Element {
    pub(super) tag: String,
    pub(super) attributes: Vec<(String, String)>,
    pub(super) text: String,
    pub(super) children: Vec<Element>,
    /// The logical offset that it was read from.
    offset: u64,
}

impl Element {
    pub(super) fn read(pages: &mut PageReader) -> Result<Self> {
        let (start, length) = (pages.xml.start, pages.xml.end - pages.xml.start);
        if length > MAX_BYTES {
            return Err(place(start).fault(format!("the XML is over {} MiB", MAX_BYTES >> 20)));
        }
        let mut bytes = vec![0; length as usize];
        pages.read(start, &mut bytes)?;
        let text = decode(&bytes);
        let mut parser = Parser { rest: &text, end: start + text.len() as u64, nodes: 0 };
        let mut document = Self::default();
        while document.children.is_empty() {
            parser.item(&mut document, 0)?;
        }
        Ok(document.children.swap_remove(0))
    }

    pub(super) fn new(tag: &str, kind: &str) -> Self {
        Self { tag: tag.into(), ..Self::default() }.with("type", kind)
    }

    pub(super) fn structure(tag: &str, children: Vec<Self>) -> Self {
        Self { children, ..Self::new(tag, "Structure") }
    }

    pub(super) fn vector(tag: &str, children: Vec<Self>) -> Self {
        Self { children, ..Self::new(tag, "Vector").with("allowHeterogeneousChildren", 1) }
    }

    pub(super) fn string(tag: &str, text: &str) -> Self {
        Self { text: text.into(), ..Self::new(tag, "String") }
    }

    pub(super) fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.attributes.push((name.into(), value.to_string()));
        self
    }

    /// Numbers are printed with `Debug`, which uses an exponent where that is shorter.
    pub(super) fn holding(self, number: impl Debug) -> Self {
        Self { text: format!("{number:?}"), ..self }
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn child(&self, tag: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.tag == tag)
    }

    pub(super) fn take(&mut self, tag: &str) -> Option<Self> {
        Some(self.children.remove(self.children.iter().position(|child| child.tag == tag)?))
    }

    pub(super) fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let fault = |text: &str| self.fault(format!("has the {name} {}", excerpt(text.as_bytes())));
        self.attribute(name).map(|text| text.trim().parse().map_err(|_| fault(text))).transpose()
    }

    /// The finite value of a numeric element. An empty one is zero.
    pub(super) fn number(&self) -> Result<f64> {
        let value = if self.text.trim().is_empty() { Ok(0.0) } else { self.text.trim().parse() };
        let (scale, offset) = (self.parsed("scale")?, self.parsed("offset")?);
        let value = value.map(|value: f64| value * scale.unwrap_or(1.0) + offset.unwrap_or(0.0));
        value.ok().filter(|value| value.is_finite()).ok_or_else(|| {
            self.fault(format!("holds {}, not a finite number", excerpt(self.text.as_bytes())))
        })
    }

    pub(super) fn fault(&self, predicate: impl fmt::Display) -> Fault {
        place(self.offset)
            .fault(format!("the element {} {predicate}", excerpt(self.tag.as_bytes())))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}", self.tag)?;
        for (name, value) in &self.attributes {
            write!(f, " {name}=\"{}\"", Escaped(value))?;
        }
        match &self.children[..] {
            [] => write!(f, ">{}", Escaped(&self.text))?,
            children => {
                f.write_str(">\n")?;
                children.iter().try_for_each(|child| write!(f, "{child}"))?;
            }
        }
        writeln!(f, "</{}>", self.tag)
    }
}

/// Whether XML 1.0 can hold a character at all.
pub(super) fn can_hold(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

const ENTITIES: [(&str, char); 5] =
    [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];

struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match ENTITIES.iter().find(|entity| entity.1 == c) {
            Some((name, _)) => write!(f, "&{name};"),
            None if c == '\r' => f.write_str("&#13;"),
            None => f.write_char(if can_hold(c) { c } else { char::REPLACEMENT_CHARACTER }),
        })
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// The logical offset at which `rest` ends.
    end: u64,
    nodes: usize,
}

impl<'a> Parser<'a> {
    /// Adds the next text or element to `parent`, or skips a comment or an instruction.
    fn item(&mut self, parent: &mut Element, depth: usize) -> Result<()> {
        if self.eat("<![CDATA[") {
            parent.text += self.through("]]>")?;
        } else if self.eat("<!--") {
            self.through("-->")?;
        } else if self.eat("<?") {
            self.through("?>")?;
        } else if self.rest.starts_with("<!") {
            return Err(self.fault("has a document type, which E57 does not allow"));
        } else if self.eat("<") {
            parent.children.push(self.element(depth + 1)?);
        } else {
            let length = self.rest.find('<').ok_or_else(|| self.fault("ends too soon"))?;
            self.unescape(&self.rest[..length], &mut parent.text)?;
            self.rest = &self.rest[length..];
        }
        Ok(())
    }

    fn element(&mut self, depth: usize) -> Result<Element> {
        if depth > MAX_DEPTH {
            return Err(self.fault(&format!("is nested more than {MAX_DEPTH} deep")));
        }
        let offset = self.offset() - 1;
        let mut element = Element { tag: self.name()?.into(), offset, ..Element::default() };
        while !self.eat(">") {
            if self.eat("/>") {
                return Ok(element);
            }
            let (name, mut value) = (self.name()?, String::new());
            let has_sign = self.eat("=");
            self.rest = self.rest.trim_ascii_start();
            let quote = ["\"", "'"].into_iter().find(|quote| has_sign && self.eat(quote));
            let quoted = self.through(quote.ok_or_else(|| self.fault("lacks a quoted value"))?)?;
            self.unescape(quoted, &mut value)?;
            self.rest = self.rest.trim_ascii_start();
            element.attributes.push((name.into(), value));
        }
        while !self.eat("</") {
            self.item(&mut element, depth)?;
        }
        if self.through(">")?.trim_ascii_end() != element.tag {
            return Err(element.fault("is not closed"));
        }
        Ok(element)
    }

    /// Takes a name and the blanks after it.
    fn name(&mut self) -> Result<&'a str> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(self.fault(&format!("has more than {MAX_NODES} elements and attributes")));
        }
        let rest =
            self.rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_:-.".contains(c));
        let name = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest.trim_ascii_start();
        if name.is_empty() { Err(self.fault("has a malformed tag")) } else { Ok(name) }
    }

    fn unescape(&self, mut text: &str, to: &mut String) -> Result<()> {
        while let Some((plain, rest)) = text.split_once('&') {
            let (name, rest) = rest.split_once(';').unwrap_or_default();
            let code = match name.strip_prefix("#x") {
                Some(digits) => u32::from_str_radix(digits, 16).ok(),
                None => name.strip_prefix('#').and_then(|digits| digits.parse().ok()),
            };
            let named = ENTITIES.iter().find(|entity| entity.0 == name).map(|entity| entity.1);
            let found = named.or(code.and_then(char::from_u32));
            to.push_str(plain);
            to.push(found.ok_or_else(|| self.fault("has an unknown entity"))?);
            text = rest;
        }
        to.push_str(text);
        Ok(())
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Takes the text before `end`, and skips `end`.
    fn through(&mut self, end: &str) -> Result<&'a str> {
        let (text, rest) = self.rest.split_once(end).ok_or_else(|| self.fault("ends too soon"))?;
        self.rest = rest;
        Ok(text)
    }

    fn offset(&self) -> u64 {
        self.end - self.rest.len() as u64
    }

    fn fault(&self, predicate: &str) -> Fault {
        place(self.offset()).fault(format!("the XML {predicate}"))
    }
}
