//! The XML tree of a file, and its text.

mod parse;

use std::fmt::{self, Debug};
use std::str::FromStr;

use super::pages::place;
use crate::error::{Fault, Result};
use crate::token::excerpt;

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

struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let held = self.0.replace(|c| !can_hold(c), "\u{fffd}");
        f.write_str(&quick_xml::escape::escape(held).replace('\r', "&#13;"))
    }
}
