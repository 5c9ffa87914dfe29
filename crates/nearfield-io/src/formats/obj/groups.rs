//! The `g` and `o` statements, which name the faces that follow.

use std::collections::{HashMap, HashSet};

use crate::formats::counted;
use crate::{Losses, MeshBuilder, Part, Result, parts, room};

/// The specification's name for the faces outside any group.
const DEFAULT: &str = "default";

/// A face belongs to its group, or else to its object. A name that recurs is one part.
#[derive(Default)]
pub(super) struct Groups {
    object: Option<String>,
    numbers: HashMap<String, u32>,
}

impl Groups {
    /// Takes a `g` or an `o` statement, with its comment.
    pub(super) fn enter(&mut self, statement: &[u8], mesh: &mut MeshBuilder) -> Result<()> {
        let (keyword, rest) = statement.trim_ascii_start().split_at(1);
        let own = Some(parts::name(without_comment(rest).trim_ascii())).filter(|it| !it.is_empty());
        let name = match keyword {
            b"o" => {
                self.object = own;
                self.object.as_deref()
            }
            _ => own.as_deref().filter(|&name| name != DEFAULT).or(self.object.as_deref()),
        };
        if self.numbers.is_empty() {
            if name.is_none() {
                return Ok(());
            }
            self.numbers.insert(DEFAULT.into(), mesh.add_part(Part::named(DEFAULT))?);
        }
        let name = name.unwrap_or(DEFAULT);
        let number = match self.numbers.get(name) {
            Some(&number) => number,
            None => {
                self.numbers.try_reserve(1).map_err(|_| room::too_large("groups"))?;
                *self.numbers.entry(name.into()).or_insert(mesh.add_part(Part::named(name))?)
            }
        };
        mesh.enter_part(number);
        Ok(())
    }
}

/// Programs write names such as `Wall #12` as they are, so only a `#` that stands alone starts a comment.
fn without_comment(text: &[u8]) -> &[u8] {
    let is_blank = |at: usize| text.get(at).is_none_or(u8::is_ascii_whitespace);
    let stands_alone = |&at: &usize| (at == 0 || is_blank(at - 1)) && is_blank(at + 1);
    &text[..memchr::memchr_iter(b'#', text).find(stands_alone).unwrap_or(text.len())]
}

/// A name for each part that fits a line and reads back as a part of its own.
pub(super) fn names(list: &[Part], losses: &mut Losses) -> Vec<String> {
    let safe = |part: &Part| {
        let mut name =
            parts::name(part.name.as_bytes()).replace(is_line_break, " ").trim().to_owned();
        while let Some(sign) =
            Some(without_comment(name.as_bytes()).len()).filter(|&at| at < name.len())
        {
            name.replace_range(sign..=sign, "_");
        }
        // Other readers join the next line to one that ends in a backslash.
        if name.is_empty() || name.ends_with('\\') {
            name.push('_');
        }
        name
    };
    let mut names: Vec<_> = list.iter().map(safe).collect();
    let given: HashSet<_> = names.iter().cloned().collect();
    let mut copies = HashMap::<String, usize>::new();
    for name in &mut names {
        let copy = copies.entry(name.clone()).or_default();
        *copy += 1;
        if *copy > 1 {
            // The number must survive where a reader cuts a long name.
            let stem: String = name.chars().take(parts::MAX_NAME_CHARS - 16).collect();
            while given.contains(&format!("{stem}_{copy}")) {
                *copy += 1;
            }
            *name = format!("{stem}_{copy}");
        }
    }
    let changed = names.iter().zip(list).filter(|(name, part)| **name != part.name).count();
    if changed > 0 {
        let parts = counted(changed as u64, "part");
        losses.add(format!("the exact names of {parts}, which recur or do not fit a line"));
    }
    if list.iter().any(|part| !parts::labels_to_json(part).is_empty()) {
        losses.add("the types, GUIDs and storeys of the parts");
    }
    names
}

fn is_line_break(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}
