//! The `comment` and `obj_info` lines of a header, among which the coordinate system stands.

use crate::{Crs, Metadata, Native};

pub(super) const SIGNATURE: &str = "comment Written by nearfield";
/// Where colours of more than 8 bits go, since viewers take `red`, `green` and `blue` for bytes.
pub(super) const EXACT_CHANNELS: [&str; 3] = ["scalar_R_exact", "scalar_G_exact", "scalar_B_exact"];

const FULL_COLOUR: &str = "comment exact colours run to ";
const CRS: &str = "comment crs: ";
const MORE_CRS: &str = "comment crs+ ";
/// CloudCompare's reader refuses a line of 1,024 bytes, so a long definition takes several.
const LINE_BYTES: usize = 900;

#[derive(Debug, Default)]
pub(super) struct Remarks {
    /// The value of a full channel, if the file has the [`EXACT_CHANNELS`].
    pub(super) full_colour: Option<u16>,
    crs: String,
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
        } else {
            self.lines.push(line.trim().into());
        }
    }

    pub(super) fn crs(&self) -> Option<Crs> {
        Crs::new(&self.crs)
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

/// The lines for an output. No text from a file can end its line.
pub(super) fn lines(metadata: &Metadata, full_colour: Option<u16>) -> String {
    let one_line = |text: &str| text.replace(|c: char| c.is_control(), " ");
    let mut lines = full_colour.map(|full| format!("{FULL_COLOUR}{full}\n")).unwrap_or_default();
    if let Some(crs) = &metadata.crs {
        let text = one_line(crs.text());
        let mut prefix = CRS;
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let end = (0..=LINE_BYTES.min(rest.len())).rfind(|&end| rest.is_char_boundary(end));
            let (part, after) = rest.split_at(end.unwrap_or(rest.len()));
            lines += &format!("{prefix}{part}\n");
            (rest, prefix) = (after, MORE_CRS);
        }
    }
    let carried = metadata.native::<Remarks>().into_iter().flat_map(|remarks| &remarks.lines);
    // Texture coordinates of faces are not carried, and viewers fail on a texture without them.
    for line in carried.filter(|line| !line.starts_with("comment TextureFile")) {
        lines += &format!("{}\n", one_line(line));
    }
    lines
}
