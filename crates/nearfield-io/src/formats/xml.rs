//! XML whose data is in the texts and the attributes of its elements, visited without a tree.

use std::borrow::Cow;

use nearfield_core::runtime::cancel;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::token::decode;
use crate::{Fault, Input, Place, Result, room};

const MAX_DEPTH: usize = 64;

/// An element that has ended.
pub(crate) struct Node<'a> {
    /// The names from the root to it, without their prefixes.
    pub(crate) path: &'a [&'a str],
    /// What it holds after its last child, trimmed.
    pub(crate) text: &'a str,
    start: &'a BytesStart<'a>,
}

impl Node<'_> {
    /// `None` if it is absent or blank.
    pub(crate) fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        let attribute = self.start.try_get_attribute(name).ok()??;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
        (!value.trim().is_empty()).then_some(value)
    }
}

/// All that is left of a file.
pub(crate) fn text_of(input: &mut Input) -> Result<String> {
    let bytes = input.peek(usize::MAX)?;
    room::admit(2 * bytes.len(), "the characters of the file")?;
    Ok(decode(bytes).into_owned())
}

/// Visits each element at its end, but for those that are `skipped` by name and all within them. A
/// fault gets the line at which it arose.
pub(crate) fn visit(
    document: &str,
    skipped: &[&str],
    mut visit: impl FnMut(&Node) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::from_str(document);
    let malformed = |cause: &dyn ToString| {
        Fault::content(format!("the XML is malformed: {:.200}", cause.to_string()))
    };
    reader.config_mut().expand_empty_elements = true;
    let (mut path, mut starts, mut text) = (Vec::new(), Vec::new(), String::new());
    let mut step = |reader: &mut Reader<&'_ [u8]>| {
        let position = reader.buffer_position() as usize;
        match reader.read_event().map_err(|cause| malformed(&cause))? {
            Event::Start(start) if skipped.contains(&start.local_name().into_inner()) => {
                reader.read_to_end(start.name()).map_err(|cause| malformed(&cause))?;
            }
            Event::Start(_) if path.len() == MAX_DEPTH => {
                return Err(Fault::content(format!("the XML is nested over {MAX_DEPTH} deep")));
            }
            Event::Start(start) => {
                // The name is taken from the document, which outlives the event.
                let end = position + 1 + start.name().into_inner().len();
                let length = start.local_name().into_inner().len();
                path.push(document.get(end - length..end).unwrap_or_default());
                starts.push(start.into_owned());
                text.clear();
            }
            Event::Text(part) => text.push_str(&part.into_inner()),
            Event::CData(part) => text.push_str(&part.into_inner()),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", name.into_inner());
                text.push_str(&unescape(&reference).unwrap_or(Cow::Borrowed(&reference)));
            }
            Event::End(_) => {
                if let Some(start) = starts.pop() {
                    visit(&Node { path: &path, text: text.trim(), start: &start })?;
                }
                path.pop();
                text.clear();
            }
            Event::Eof if path.is_empty() => return Ok(false),
            Event::Eof => return Err(Fault::content("the XML is cut short")),
            _ => {}
        }
        Ok(true)
    };
    for count in 0.. {
        cancel::poll_after(count);
        match step(&mut reader) {
            Ok(true) => {}
            Ok(false) => break,
            Err(fault) => {
                let read = document.bytes().take(reader.buffer_position() as usize);
                return Err(
                    fault.at(Place::Line(1 + read.filter(|&it| it == b'\n').count() as u64))
                );
            }
        }
    }
    Ok(())
}
