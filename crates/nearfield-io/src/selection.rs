//! The options that choose among the parts of a mesh, and say how finely it is cut.

use wildmatch::WildMatch;

use crate::{Fault, Mesh, Part, Result, Unit, parts};

/// How a mesh is read: which of its parts, and how finely their curved faces are cut.
///
/// A pattern matches a part's name, type, GUID or storey in any case, and may hold `*` and `?`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ModelOptions {
    /// The farthest that a triangle may lie from the curved face that it stands for, in the unit
    /// in which the file is read. If unset: a ten-thousandth of the model's diagonal.
    pub tessellation: Option<f64>,
    /// The unit of `tessellation`, if it has one of its own.
    pub tessellation_unit: Option<Unit>,
    /// Only the parts that match one of these patterns are read. If empty: all.
    pub parts: Vec<String>,
    /// The parts that match one of these patterns are left out.
    pub skip_parts: Vec<String>,
    /// Leaves out the faces that have a vertex that is not finite, where they would be an error.
    #[doc(hidden)]
    pub skips_missing_vertices: bool,
    /// How the caller's users spell an option, given its name here.
    #[doc(hidden)]
    pub spelling: Option<fn(&str) -> String>,
}

/// The share of a model's diagonal to which curved faces are cut, unless an option sets another.
pub(crate) const TESSELLATION_SHARE: f64 = 1e-4;

impl ModelOptions {
    /// An option's name for a message.
    #[doc(hidden)]
    pub fn spell(&self, name: &str) -> String {
        self.spelling.map_or_else(|| format!("the option `{name}`"), |spell| spell(name))
    }

    /// The tessellation in the unit in which a format is read, if that has curved faces.
    #[doc(hidden)]
    pub fn tessellation_in(&self, format: &str) -> Option<f64> {
        let unit = Unit::named(match format {
            "STEP" => "mm",
            "IFC" => "m",
            _ => return None,
        })?;
        Some(self.tessellation? * self.tessellation_unit.map_or(1.0, |own| own.per(unit)))
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.tessellation {
            Some(error) if !(error.is_finite() && error > 0.0) => {
                let option = self.spell("tessellation");
                Err(Fault::content(format!("{option} must be finite and positive, not {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Keeps the chosen parts, and the vertices that they use. Readers of bodies have chosen
    /// already, so as not to build what is left out.
    pub(crate) fn select(&self, mut mesh: Mesh) -> Result<Mesh> {
        if mesh.parts.are_bodies || (self.parts.is_empty() && self.skip_parts.is_empty()) {
            return Ok(mesh);
        }
        if mesh.parts.list.is_empty() {
            let option = self.spell(if self.parts.is_empty() { "skip_parts" } else { "parts" });
            return Err(Fault::content(format!("the file names no parts for {option} to match")));
        }
        let mut selection = Selection::new(self);
        let is_taken: Vec<_> = mesh.parts.list.iter().map(|it| selection.takes(it, &[])).collect();
        selection.finish()?;
        if !is_taken.contains(&true) {
            return Err(Fault::content("all parts are left out"));
        }
        let mut owners = mesh.parts.face_part.iter();
        mesh.faces.retain(|_| owners.next().is_some_and(|&part| is_taken[part as usize]));
        mesh.parts.face_part.retain(|&part| is_taken[part as usize]);
        parts::drop_empty(&mut mesh.parts);
        mesh.kept_vertices = parts::drop_unused(&mut mesh.vertices, &mut mesh.faces)?;
        Ok(mesh)
    }
}

struct Pattern<'a> {
    text: &'a str,
    wildcard: WildMatch,
    has_matched: bool,
}

/// Applies the patterns of [`ModelOptions`] to the parts of one file.
pub(crate) struct Selection<'a> {
    wanted: Vec<Pattern<'a>>,
    skipped: Vec<Pattern<'a>>,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(options: &'a ModelOptions) -> Self {
        let patterns = |texts: &'a [String]| {
            let pattern = |text: &'a String| Pattern {
                text,
                wildcard: WildMatch::new_case_insensitive(text),
                has_matched: false,
            };
            texts.iter().map(pattern).collect()
        };
        Self { wanted: patterns(&options.parts), skipped: patterns(&options.skip_parts) }
    }

    /// Whether a part is read. `aliases` are further words for it, such as its supertypes.
    pub(crate) fn takes(&mut self, part: &Part, aliases: &[&str]) -> bool {
        let is_wanted = any_matches(&mut self.wanted, part, aliases) || self.wanted.is_empty();
        !self.skips(part, aliases) && is_wanted
    }

    /// Whether a pattern leaves this part out.
    pub(crate) fn skips(&mut self, part: &Part, aliases: &[&str]) -> bool {
        any_matches(&mut self.skipped, part, aliases)
    }

    /// Whether a pattern spells out this part's name, type or GUID, as one must for a part that is
    /// not read by default.
    pub(crate) fn asks_for(&self, part: &Part) -> bool {
        let labels = [Some(&part.name), part.kind.as_ref(), part.guid.as_ref()];
        let is_label = |text: &str| labels.iter().flatten().any(|it| it.eq_ignore_ascii_case(text));
        self.wanted.iter().any(|pattern| is_label(pattern.text))
    }

    /// Fails if a pattern has matched no part, as it is then likely to be mistyped.
    pub(crate) fn finish(self) -> Result<()> {
        match self.wanted.iter().chain(&self.skipped).find(|pattern| !pattern.has_matched) {
            Some(Pattern { text, .. }) => Err(Fault::content(format!(
                "no part has the name, type, GUID or storey \"{text}\"; `nearfield info` lists them"
            ))),
            None => Ok(()),
        }
    }
}

fn any_matches(patterns: &mut [Pattern<'_>], part: &Part, aliases: &[&str]) -> bool {
    patterns.iter_mut().fold(false, |any, pattern| {
        let matches = labels(part, aliases).any(|label| pattern.wildcard.matches(label));
        pattern.has_matched |= matches;
        any | matches
    })
}

fn labels<'a>(part: &'a Part, aliases: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    let others = [&part.kind, &part.guid, &part.storey].into_iter().flatten();
    others.chain([&part.name]).map(String::as_str).chain(aliases.iter().copied())
}
