//! The attributes of an element, and the faults that concern it.

use std::fmt::Display;
use std::str::FromStr;

use quick_xml::XmlVersion;
use quick_xml::events::BytesStart;

use crate::error::{Fault, Place, Result};
use crate::token::excerpt;

const MAX_ATTRIBUTES: usize = 256;

pub(super) struct Tag {
    name: String,
    attributes: Vec<(String, String)>,
    place: Place,
}

impl Tag {
    pub(super) fn new(start: &BytesStart, place: Place) -> Result<Self> {
        let mut tag = Self { name: start.name().as_ref().into(), attributes: Vec::new(), place };
        for attribute in start.attributes() {
            if tag.attributes.len() == MAX_ATTRIBUTES {
                return Err(tag.fault(format!("has more than {MAX_ATTRIBUTES} attributes")));
            }
            let attribute = attribute.map_err(|cause| malformed(place, cause))?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let value = value.map_err(|cause| malformed(place, cause))?;
            tag.attributes.push((attribute.key.as_ref().into(), value.into()));
        }
        Ok(tag)
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(found, _)| found == key).map(|(_, value)| value.as_str())
    }

    /// An attribute that lists exactly `N` numbers, unless it is absent.
    pub(super) fn numbers<T: FromStr, const N: usize>(&self, key: &str) -> Result<Option<[T; N]>> {
        let parse = |text: &str| {
            let words = text.split_ascii_whitespace().take(N + 1);
            words.map(|word| word.parse().ok()).collect::<Option<Vec<T>>>()?.try_into().ok()
        };
        self.get(key).map(|text| parse(text).ok_or_else(|| self.bad(key))).transpose()
    }

    /// The fault of an attribute that is absent or makes no sense.
    pub(super) fn bad(&self, key: &str) -> Fault {
        match self.get(key) {
            Some(value) => {
                self.fault(format!("has the invalid {key} {}", excerpt(value.as_bytes())))
            }
            None => self.fault(format!("has no {key}")),
        }
    }

    fn fault(&self, predicate: String) -> Fault {
        self.place.fault(format!("the element {} {predicate}", self.name))
    }
}

/// The parser quotes names of any length.
pub(super) fn malformed(place: Place, cause: impl Display) -> Fault {
    place.fault(format!("the XML is malformed: {:.200}", cause.to_string()))
}
