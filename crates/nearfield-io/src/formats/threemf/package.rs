//! The zip archive of a 3MF file, and the XML of its members, within limits on what is unpacked.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read};

use nearfield_core::runtime::cancel;
use percent_encoding::percent_decode;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{NamespaceResolver, QName, ResolveResult};
use quick_xml::{NsReader, XmlVersion};
use zip::ZipArchive;

use crate::formats::numpy::zip_fault;
use crate::{Fault, Input, Place, Result, excerpt};

/// The members that are read may unpack to this much, and [`MAX_RATIO`] times the file's length more.
/// Meshes shrink to a fifth or a tenth.
const FREE_BYTES: u64 = 64 << 20;
const MAX_RATIO: u64 = 100;
/// The parser holds a whole tag, comment or text in memory.
const MAX_EVENT_BYTES: u64 = 16 << 20;
const MAX_XML_DEPTH: usize = 64;

const RELATIONSHIPS: &str = "_rels/.rels";
const START_PART: &str = "http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel";

pub(super) struct Package {
    archive: ZipArchive<BufReader<File>>,
    pub(super) length: u64,
    members: HashMap<String, usize>,
    /// What may still be unpacked.
    budget: u64,
}

/// One spelling of a member's name, which is a URI and holds in any case.
pub(super) fn member_key(name: &[u8]) -> String {
    let name = percent_decode(name).decode_utf8_lossy().replace('\\', "/").to_lowercase();
    name.trim_start_matches("./").trim_start_matches('/').into()
}

impl Package {
    pub(super) fn open(input: Input) -> Result<Self> {
        let (file, length) = input.into_file()?;
        let corrupt = |error| zip_fault("the archive", Place::Byte(length), error);
        let archive = ZipArchive::new(BufReader::new(file)).map_err(corrupt)?;
        let member = |index| Ok((member_key(archive.by_index_data(index)?.name_raw()), index));
        let members = (0..archive.len()).map(member).collect::<Result<_, _>>().map_err(corrupt)?;
        Ok(Self { archive, length, members, budget: FREE_BYTES + MAX_RATIO * length })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.members.contains_key(&member_key(name.as_bytes()))
    }

    /// The name of the member that holds the build.
    pub(super) fn root_model(&mut self) -> Result<String> {
        let mut root = None;
        self.read_xml(RELATIONSHIPS, |tag| {
            if tag.name == "Relationship" && tag.text("Type")?.is_some_and(|it| it == START_PART) {
                root.get_or_insert(tag.required("Target")?.into_owned());
            }
            Ok(())
        })?;
        root.ok_or_else(|| Fault::content(format!("{RELATIONSHIPS} names no 3D model")))
    }

    /// Visits the start of each element of a member, and tests the member's checksum.
    pub(super) fn read_xml(
        &mut self,
        name: &str,
        mut visit: impl FnMut(&Tag) -> Result<()>,
    ) -> Result<()> {
        let subject = format!("the member \"{name:.200}\"");
        let index = self.members.get(&member_key(name.as_bytes()));
        let index = *index.ok_or_else(|| Fault::content(format!("the archive lacks {subject}")))?;
        let end = Place::Byte(self.length);
        let member =
            self.archive.by_index(index).map_err(|error| zip_fault(&subject, end, error))?;
        let (size, start) = (member.size(), Place::Byte(member.header_start()));
        self.budget = self.budget.checked_sub(size).ok_or_else(|| {
            Fault::unsupported(format!(
                "{subject} unpacks to {size} bytes, and the limit for all is {} MiB and {MAX_RATIO} \
                 times the length of the file",
                FREE_BYTES >> 20
            ))
        })?;

        let unpacked = BufReader::with_capacity(1 << 16, member.take(size + 1));
        let mut reader = NsReader::from_reader(unpacked.take(0));
        let (mut buffer, mut depth, mut has_root) = (Vec::new(), 0, false);
        for count in 0.. {
            cancel::poll_after(count);
            let at = Spot { subject: &subject, offset: reader.buffer_position() };
            buffer.clear();
            reader.get_mut().set_limit(MAX_EVENT_BYTES);
            let event = reader.read_event_into(&mut buffer);
            if reader.get_mut().limit() == 0 {
                return Err(
                    at.fault(format!("a tag or text is over {} MiB long", MAX_EVENT_BYTES >> 20))
                );
            }
            if reader.buffer_position() > size {
                return Err(at.fault("it is longer than the archive declares"));
            }
            let event = event.map_err(|error| match error {
                quick_xml::Error::Io(cause) => {
                    zip_fault(&subject, start, io::Error::other(cause.to_string()).into())
                }
                cause => at.malformed(cause),
            })?;
            match &event {
                Event::Start(_) if depth == MAX_XML_DEPTH => {
                    return Err(at.fault(format!("the XML is nested over {MAX_XML_DEPTH} deep")));
                }
                Event::Start(start) | Event::Empty(start) => {
                    let resolver = reader.resolver();
                    let (namespace, name) = resolver.resolve_element(start.name());
                    let (namespace, name) = (uri(namespace), name.into_inner());
                    visit(&Tag { namespace, name, depth, start, resolver, at })?;
                    depth += usize::from(matches!(event, Event::Start(_)));
                    has_root = true;
                }
                Event::End(_) => depth -= 1,
                Event::DocType(_) => return Err(at.fault("3MF allows no DTD")),
                Event::Eof if depth > 0 || !has_root => {
                    return Err(at.fault("the XML is cut short"));
                }
                Event::Eof => break,
                _ => {}
            }
        }
        Ok(())
    }
}

/// Empty for no namespace. An undeclared prefix stands for a foreign one.
fn uri(resolved: ResolveResult<'_>) -> &str {
    match resolved {
        ResolveResult::Bound(namespace) => namespace.0,
        ResolveResult::Unbound => "",
        ResolveResult::Unknown(_) => "undeclared",
    }
}

/// A place in an unpacked member.
#[derive(Clone, Copy)]
struct Spot<'a> {
    subject: &'a str,
    offset: u64,
}

impl Spot<'_> {
    fn fault(self, cause: impl Display) -> Fault {
        Fault::content(format!("byte {} of {}: {cause}", self.offset, self.subject))
    }

    /// The cause is cut short, as the parser quotes names of any length.
    fn malformed(self, cause: impl Display) -> Fault {
        self.fault(format!("the XML is malformed: {:.200}", cause.to_string()))
    }
}

/// The start of an element.
pub(super) struct Tag<'a> {
    pub(super) namespace: &'a str,
    /// Without its prefix.
    pub(super) name: &'a str,
    /// The number of elements around it.
    pub(super) depth: usize,
    start: &'a BytesStart<'a>,
    resolver: &'a NamespaceResolver,
    at: Spot<'a>,
}

impl<'a> Tag<'a> {
    pub(super) fn fault(&self, cause: impl Display) -> Fault {
        self.at.fault(cause)
    }

    /// The values of the attributes that `slot` gives a position, found in one pass.
    fn find<const N: usize>(
        &self,
        slot: impl Fn(QName) -> Option<usize>,
    ) -> Result<[Option<Cow<'a, str>>; N]> {
        let mut values = [const { None }; N];
        for attribute in self.start.attributes().with_checks(false) {
            let attribute = attribute.map_err(|cause| self.at.malformed(cause))?;
            if let Some(slot) = slot(attribute.key) {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0);
                if values[slot].replace(value.map_err(|cause| self.at.malformed(cause))?).is_some()
                {
                    return Err(self.at.malformed(format!("{} is given twice", attribute.key.0)));
                }
            }
        }
        Ok(values)
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<Cow<'a, str>>> {
        self.find(|name| (name.0 == key).then_some(0)).map(|[value]| value)
    }

    /// An attribute of an extension, whatever its prefix.
    pub(super) fn text_in(&self, namespace: &str, key: &str) -> Result<Option<Cow<'a, str>>> {
        let is_wanted = |name: QName| {
            let (own, name) = self.resolver.resolve_attribute(name);
            name.into_inner() == key && uri(own) == namespace
        };
        self.find(|name| is_wanted(name).then_some(0)).map(|[value]| value)
    }

    pub(super) fn required(&self, key: &str) -> Result<Cow<'a, str>> {
        self.text(key)?.ok_or_else(|| self.bad(key, None))
    }

    /// Attributes that must be there, and that `parse` must accept.
    pub(super) fn values<T: Copy + Default, const N: usize>(
        &self,
        keys: [&str; N],
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<[T; N]> {
        let texts = self.find::<N>(|name| keys.iter().position(|&key| key == name.0))?;
        let mut values = [T::default(); N];
        for ((value, text), key) in values.iter_mut().zip(&texts).zip(keys) {
            let text = text.as_deref();
            *value =
                text.and_then(|it| parse(it.trim_ascii())).ok_or_else(|| self.bad(key, text))?;
        }
        Ok(values)
    }

    pub(super) fn indices<const N: usize>(&self, keys: [&str; N]) -> Result<[u32; N]> {
        self.values(keys, |text| text.parse().ok())
    }

    /// The fault of an attribute that is absent or makes no sense.
    pub(super) fn bad(&self, key: &str, value: Option<&str>) -> Fault {
        let name = self.name;
        self.fault(match value {
            Some(value) => format!("the element {name} has the invalid {key} {}", excerpt(value)),
            None => format!("the element {name} has no {key}"),
        })
    }

    /// The namespace that a prefix stands for here.
    pub(super) fn namespace_of(&self, prefix: &str) -> &str {
        uri(self.resolver.resolve_attribute(QName(&format!("{prefix}:_"))).0)
    }
}
