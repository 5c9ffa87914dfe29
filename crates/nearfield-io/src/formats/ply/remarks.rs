//! The `comment` and `obj_info` lines of a header, among which the coordinate system and the
//! parts stand.

use crate::formats::one_word;
use crate::{Crs, Fault, GpsTime, Losses, Metadata, Native, Part, Parts, Result, excerpt, parts};

pub(super) const SIGNATURE: &str = "comment Written by nearfield";
/// Where colours of more than 8 bits go, since viewers take `red`, `green` and `blue` for bytes.
pub(super) const EXACT_CHANNELS: [&str; 3] = ["scalar_R_exact", "scalar_G_exact", "scalar_B_exact"];

const FULL_COLOUR: &str = "comment exact colours run to ";
const GPS_TIME: &str = "comment gps time: ";
const CRS: &str = "comment crs: ";
const MORE_CRS: &str = "comment crs+ ";
/// Each starts a part, as a JSON object. The face property [`PART_PROPERTY`] counts them from 0.
const PART: &str = "comment nearfield part: ";
const MORE_PART: &str = "comment nearfield part+ ";
pub(super) const PART_PROPERTY: &str = "part";
/// CloudCompare's reader refuses a line of 1,024 bytes, so a long definition takes several.
const LINE_BYTES: usize = 900;
/// RPly, with which Open3D and CloudCompare read, refuses a word of 256 bytes.
const NAME_BYTES: usize = 240;
/// Many readers end the header at these letters, wherever they stand.
const END: &str = "end_header";

#[derive(Debug, Default)]
pub(super) struct Remarks {
    /// The value of a full channel, if the file has the [`EXACT_CHANNELS`].
    pub(super) full_colour: Option<u16>,
    crs: String,
    gps_time: Option<GpsTime>,
    parts: Vec<String>,
    lines: Vec<String>,
}

impl Remarks {
    /// The most bytes of remarks in a header.
    pub(super) const MAX_BYTES: u64 = 64 << 20;

    pub(super) fn add(&mut self, line: &str) {
        if line.trim_end() == SIGNATURE {
            return;
        }
        if let Some(full) = line.strip_prefix(FULL_COLOUR) {
            self.full_colour = full.parse().ok().filter(|&full| full > 0);
        } else if let Some(part) = line.strip_prefix(CRS).or_else(|| line.strip_prefix(MORE_CRS)) {
            self.crs += part;
        } else if let Some(start) = line.strip_prefix(PART) {
            self.parts.push(start.into());
        } else if let Some((more, part)) = line.strip_prefix(MORE_PART).zip(self.parts.last_mut()) {
            *part += more;
        } else if let Some(kind) = line.strip_prefix(GPS_TIME).and_then(GpsTime::parse) {
            self.gps_time = Some(kind);
        } else {
            self.lines.push(line.trim().into());
        }
    }

    pub(super) fn crs(&self) -> Option<Crs> {
        Crs::new(&self.crs)
    }

    pub(super) fn has_parts(&self) -> bool {
        !self.parts.is_empty()
    }

    pub(super) fn parts(&self) -> Result<Vec<Part>> {
        let parse = |text: &String| {
            let part = serde_json::from_str(text).ok().and_then(|json| parts::from_json(&json));
            part.ok_or_else(|| {
                Fault::content(format!("the header's part {} is damaged", excerpt(text)))
            })
        };
        self.parts.iter().map(parse).collect()
    }

    pub(super) fn into_metadata(self) -> Metadata {
        Metadata { gps_time: self.gps_time, ..Metadata::new(self.crs(), self) }
    }
}

impl Native for Remarks {
    fn format(&self) -> &'static str {
        super::NAME
    }

    /// Nearly every file names the program that wrote it, which is not worth a warning.
    fn contents(&self) -> Vec<String> {
        let count = self.lines.len();
        (count > 1).then(|| format!("{count} comments of the header")).into_iter().collect()
    }
}

/// Spells a name so that it can neither end nor break the header.
pub(super) fn property_name(name: &str) -> String {
    start(&one_word(name).replace(END, "end-header"), NAME_BYTES).into()
}

/// The lines for an output. No text from a file can end its line, or the header.
pub(super) fn lines(metadata: &Metadata, full_colour: Option<u16>) -> String {
    let mut lines = full_colour.map(|full| format!("{FULL_COLOUR}{full}\n")).unwrap_or_default();
    if let Some(crs) = &metadata.crs {
        wrap(crs.text(), CRS, MORE_CRS, &mut lines);
    }
    lines.extend(metadata.gps_time.map(|kind| format!("{GPS_TIME}{kind}\n")));
    let carried = metadata.native::<Remarks>().into_iter().flat_map(|remarks| &remarks.lines);
    // Texture coordinates of faces are not carried, and viewers fail on a texture without them.
    for line in carried.filter(|line| !line.starts_with("comment TextureFile")) {
        let prefix = if line.starts_with("obj_info") { "obj_info " } else { "comment " };
        let text = line.get(prefix.len()..).unwrap_or_default();
        wrap(&text.replace(END, "end-header"), prefix, prefix, &mut lines);
    }
    lines
}

/// The lines that list the parts, in ASCII, as some readers take nothing else. None if the header
/// would grow too long to be read.
pub(super) fn part_lines(parts: &Parts, losses: &mut Losses) -> String {
    let mut lines = String::new();
    for part in &parts.list {
        let mut text = String::new();
        for unit in parts::to_json(part).to_string().encode_utf16() {
            match unit {
                0x20..0x7f => text.push(char::from(unit as u8)),
                _ => text += &format!("\\u{unit:04x}"),
            }
        }
        wrap(&text, PART, MORE_PART, &mut lines);
        if lines.len() as u64 > Remarks::MAX_BYTES / 2 {
            parts::note_loss(parts, losses);
            return String::new();
        }
    }
    lines
}

/// Appends a text as lines, of which the first starts with `prefix` and the others with `more`.
fn wrap<'a>(text: &str, mut prefix: &'a str, more: &'a str, lines: &mut String) {
    let text = text.replace(|c: char| c.is_control(), " ");
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let part = start(rest, LINE_BYTES);
        let (part, after) = rest.split_at(part.find(END).map_or(part.len(), |at| at + 1));
        *lines += &format!("{prefix}{part}\n");
        (rest, prefix) = (after, more);
    }
}

/// The whole characters within the first `bytes`.
fn start(text: &str, bytes: usize) -> &str {
    (0..=bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}
