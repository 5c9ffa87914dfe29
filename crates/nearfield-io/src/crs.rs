//! Coordinate reference systems, as far as files name them. Nothing is reprojected.

use std::fmt;

/// A coordinate reference system: well-known text (WKT), `EPSG:25832`, `EPSG:25832+7837` or a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crs(String);

impl Crs {
    /// `None` for a text that is blank.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
        (!matches!(text, "" | "''" | "\"\"")).then(|| Self(text.into()))
    }

    /// The text that defines it.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// The EPSG code of its horizontal part, if it names one.
    pub fn epsg(&self) -> Option<u32> {
        self.codes().0
    }

    /// Whether two systems are declared to be different. Codes decide where both have them.
    pub fn differs_from(&self, other: &Self) -> bool {
        let ((horizontal, vertical), theirs) = (self.codes(), other.codes());
        let plain = |crs: &Self| {
            let name = crs.part(HORIZONTAL).map_or(crs.name(), |part| part.name);
            name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
        };
        let on_ground = horizontal.zip(theirs.0).map(|(a, b)| a != b);
        on_ground.unwrap_or_else(|| plain(self) != plain(other))
            || vertical.zip(theirs.1).is_some_and(|(a, b)| a != b)
    }

    pub(crate) fn is_wkt(&self) -> bool {
        self.0.ends_with(']') && self.0.contains("[\"")
    }

    /// The horizontal and the vertical code.
    pub(crate) fn codes(&self) -> (Option<u32>, Option<u32>) {
        if let Some((prefix, codes)) = self.0.split_once(':')
            && prefix.eq_ignore_ascii_case("epsg")
        {
            let mut codes = codes.split('+').map(|code| code.trim().parse().ok());
            return (codes.next().flatten(), codes.next().flatten());
        }
        let code = |keywords| self.part(keywords).and_then(|part| part.code);
        (code(HORIZONTAL), code(&["VERT_CS", "VERTCS", "VERTCRS"]))
    }

    fn name(&self) -> &str {
        self.0.split('"').nth(1).filter(|_| self.is_wkt()).unwrap_or(&self.0)
    }

    /// The first node of the WKT with one of these keywords, in their order.
    fn part(&self, keywords: &[&str]) -> Option<Part<'_>> {
        let opens = |at: usize| !self.0[..at].ends_with(|c: char| c.is_ascii_alphabetic());
        let start = keywords.iter().find_map(|keyword| {
            self.0.match_indices(&format!("{keyword}[")).map(|(at, _)| at).find(|&at| opens(at))
        })?;
        let node = &self.0[start..];
        let (mut depth, mut is_quoted, mut code) = (0, false, None);
        for (at, byte) in node.bytes().enumerate() {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'[' if !is_quoted => {
                    depth += 1;
                    if depth == 2 && ["AUTHORITY", "ID"].iter().any(|id| node[..at].ends_with(id)) {
                        let cells = node[at + 1..].split([',', ']']);
                        let mut cells = cells.map(|cell| cell.trim().trim_matches('"'));
                        let is_epsg = cells.next() == Some("EPSG");
                        code = cells.next().filter(|_| is_epsg).and_then(|code| code.parse().ok());
                    }
                }
                b']' if !is_quoted && depth == 1 => break,
                b']' if !is_quoted => depth -= 1,
                _ => {}
            }
        }
        Some(Part { name: node.split('"').nth(1)?, code })
    }
}

const HORIZONTAL: &[&str] = &["PROJCS", "PROJCRS", "GEOGCS", "GEOGCRS", "GEODCRS", "GEOCCS"];

struct Part<'a> {
    name: &'a str,
    code: Option<u32>,
}

/// The name and the code, on one short line.
impl fmt::Display for Crs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name: String = self.name().chars().filter(|c| !c.is_control()).take(100).collect();
        match self.epsg() {
            Some(code) if self.is_wkt() => write!(f, "{name} (EPSG:{code})"),
            _ => f.write_str(&name),
        }
    }
}
