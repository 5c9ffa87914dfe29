//! Finds the elements that describe a grid. Arrays are passed over, and only their places kept.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::str::FromStr;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{Fault, Place, Result, excerpt};

const MAX_DEPTH: usize = 64;
const MAX_ARRAYS: usize = 4096;
/// How far from the end of the file its last tag may start.
const TAIL_BYTES: u64 = 4096;

/// An array of point data.
pub(super) struct DataArray {
    pub(super) tag: Tag,
    /// The text within the element, which is empty for an appended array.
    pub(super) text: Range<u64>,
}

#[derive(Default)]
pub(super) struct Document {
    pub(super) root: Option<Tag>,
    pub(super) image: Option<Tag>,
    pub(super) piece: Option<Tag>,
    pub(super) point_data: Option<Tag>,
    pub(super) arrays: Vec<DataArray>,
    pub(super) has_cell_data: bool,
    /// With the place of its data, from whose start offsets count.
    pub(super) appended: Option<(Tag, Range<u64>)>,
}

impl Document {
    pub(super) fn read(file: &mut BufReader<File>, length: u64) -> Result<Self> {
        let mut document = Self::default();
        let mut open = Vec::<String>::new();
        let mut reader = Reader::from_reader(file);
        let mut buffer = Vec::new();
        loop {
            // The parser would hold a whole array in memory as one event.
            let text = pass_text(reader.get_mut())?;
            if open.iter().skip(3).eq(["PointData", "DataArray"])
                && let Some(array) = document.arrays.last_mut().filter(|a| a.text.is_empty())
            {
                array.text = text.clone();
            }
            let place = Place::Byte(text.end);
            buffer.clear();
            match reader.read_event_into(&mut buffer).map_err(|cause| malformed(place, cause))? {
                Event::Start(_) if open.len() == MAX_DEPTH => {
                    return Err(place.fault(format!("the XML is nested over {MAX_DEPTH} deep")));
                }
                // Raw data is not XML, so the parser must stop here.
                Event::Start(start) if start.name().as_ref() == "AppendedData" => {
                    let tag = Tag::new(&start, place)?;
                    document.appended = Some((tag, appended_data(reader.get_mut(), length)?));
                    return Ok(document);
                }
                Event::Start(start) => {
                    document.note(&open, &start, place)?;
                    open.push(start.name().as_ref().into());
                }
                Event::Empty(start) => document.note(&open, &start, place)?,
                Event::End(_) if open.len() <= 1 => return Ok(document),
                Event::End(_) => drop(open.pop()),
                Event::Eof if document.root.is_none() => return Ok(document),
                Event::Eof => return Err(cut_short(length)),
                _ => {}
            }
        }
    }

    fn note(&mut self, open: &[String], start: &BytesStart, place: Place) -> Result<()> {
        let tag = || Tag::new(start, place);
        match (open.len(), open.last().map_or("", String::as_str), start.name().as_ref()) {
            (0, _, "VTKFile") => self.root = Some(tag()?),
            (1, "VTKFile", "ImageData") => self.image = Some(tag()?),
            (2, "ImageData", "Piece") if self.piece.is_some() => {
                let cause = "a grid in several pieces is not read; save it as one piece";
                return Err(Fault::unsupported(cause).at(place));
            }
            (2, "ImageData", "Piece") => self.piece = Some(tag()?),
            (3, "Piece", "PointData") => self.point_data = Some(tag()?),
            (4, "PointData", "DataArray") if self.arrays.len() == MAX_ARRAYS => {
                return Err(place.fault(format!("there are more than {MAX_ARRAYS} arrays")));
            }
            (4, "PointData", "DataArray") => {
                self.arrays.push(DataArray { tag: tag()?, text: 0..0 })
            }
            (4, "CellData", "DataArray") => self.has_cell_data = true,
            _ => {}
        }
        Ok(())
    }
}

/// Moves to the next tag, and gives the place of the text before it, without leading blanks.
fn pass_text(file: &mut BufReader<File>) -> Result<Range<u64>> {
    let start = pass_to(file, |bytes| bytes.iter().position(|byte| !byte.is_ascii_whitespace()))?;
    Ok(start..pass_to(file, |bytes| memchr::memchr(b'<', bytes))?)
}

/// Moves to the first byte that `find` picks, or to the end, and gives its position.
fn pass_to(file: &mut BufReader<File>, find: fn(&[u8]) -> Option<usize>) -> Result<u64> {
    loop {
        let bytes = file.fill_buf()?;
        let found = find(bytes);
        let length = bytes.len();
        file.consume(found.unwrap_or(length));
        if found.is_some() || length == 0 {
            return Ok(file.stream_position()?);
        }
    }
}

/// What lies between the underscore that opens the appended data and the tag that closes it.
fn appended_data(file: &mut BufReader<File>, length: u64) -> Result<Range<u64>> {
    let mark = pass_to(file, |bytes| bytes.iter().position(|byte| !byte.is_ascii_whitespace()))?;
    let is_marked = file.fill_buf()?.starts_with(b"_");
    let mut tail = Vec::new();
    let tail_start = file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))?;
    file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    let last = |tag: &str| memchr::memmem::rfind(&tail, tag.as_bytes());
    match (last("</VTKFile>").and(last("</AppendedData")), is_marked) {
        (None, _) => Err(cut_short(length)),
        (_, false) => Err(Place::Byte(mark).fault("the appended data does not start with \"_\"")),
        (Some(end), true) => Ok(mark + 1..tail_start + end as u64),
    }
}

fn cut_short(length: u64) -> Fault {
    Place::Byte(length).fault("the file is cut short: it does not end in </VTKFile>")
}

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
            Some(value) => self.fault(format!("has the invalid {key} {}", excerpt(value))),
            None => self.fault(format!("has no {key}")),
        }
    }

    fn fault(&self, predicate: String) -> Fault {
        self.place.fault(format!("the element {} {predicate}", self.name))
    }
}

/// The cause is cut short, as the parser quotes names of any length.
fn malformed(place: Place, cause: impl Display) -> Fault {
    place.fault(format!("the XML is malformed: {:.200}", cause.to_string()))
}
