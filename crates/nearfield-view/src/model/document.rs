//! The open files and the user's choices.

use std::sync::Arc;

use super::field::is_leaf_name;
use super::{FieldChoice, FieldSource, Item, Kind, Look, Paint, SurfaceChoice};

/// A file in the list.
#[derive(Clone, PartialEq)]
pub struct Entry {
    /// Its contents.
    pub item: Arc<Item>,
    /// What stands for it in an expression. No other entry has the same.
    pub name: String,
    /// What gives it its colours.
    pub paint: Paint,
    is_hidden: bool,
}

/// All that the user has opened and chosen, but for the camera. Every change to it is quick.
#[derive(Default)]
pub struct Document {
    entries: Vec<Entry>,
    field: FieldChoice,
    /// How the field's surface is found.
    pub surface: SurfaceChoice,
    /// The colour scale, the size of points and the background.
    pub look: Look,
}

impl Document {
    /// The files, in the order in which they were opened.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The name of an open file.
    pub fn name_of(&self, item: &Arc<Item>) -> &str {
        self.entries.iter().find(|entry| entry.item == *item).map_or("", |entry| &entry.name)
    }

    /// Adds a file. A grid becomes the field, as there is no other way to see it.
    pub fn add(&mut self, item: Item) {
        let name = self.new_name(&item);
        let item = Arc::new(item);
        self.entries.push(Entry { item: item.clone(), name, paint: Paint::Own, is_hidden: false });
        self.show(&item, true);
    }

    /// Takes a file out, with the field and the colours that came from it.
    pub fn close(&mut self, item: &Arc<Item>) {
        if self.is_source(item) {
            self.choose_field(FieldChoice { source: FieldSource::None, ..self.field.clone() });
        }
        self.entries.retain(|entry| entry.item != *item);
        for entry in &mut self.entries {
            if matches!(&entry.paint, Paint::Distance { to, .. } if to == item) {
                entry.paint = Paint::Own;
            }
        }
    }

    /// Whether a file is drawn. A grid is while it is the field.
    pub fn is_shown(&self, entry: &Entry) -> bool {
        if entry.item.kind() == Kind::Grid { self.is_source(&entry.item) } else { !entry.is_hidden }
    }

    /// Whether the field is made from this mesh or cloud, which is then hidden at first.
    pub fn is_in_field(&self, Entry { name, item, .. }: &Entry) -> bool {
        item.kind() != Kind::Grid && self.field.source.uses(name, item)
    }

    /// Shows or hides a file.
    pub fn show(&mut self, item: &Arc<Item>, is_shown: bool) {
        if item.kind() != Kind::Grid {
            self.edit(item, |entry| entry.is_hidden = !is_shown);
        } else if is_shown != self.is_source(item) {
            let source = if is_shown { FieldSource::File(item.clone()) } else { FieldSource::None };
            self.choose_field(FieldChoice { source, ..self.field.clone() });
        }
    }

    /// Colours a file. Other values need another range, so that returns to its default.
    pub fn paint(&mut self, item: &Arc<Item>, paint: Paint) {
        self.edit(item, |entry| entry.paint = paint);
        self.look.range = None;
    }

    /// The field.
    pub fn field(&self) -> &FieldChoice {
        &self.field
    }

    /// Chooses the field. Its files are hidden meanwhile, as they would cover its surface. Another
    /// source or kind starts at its own level, while an edited expression keeps the one it had.
    pub fn choose_field(&mut self, choice: FieldChoice) {
        let earlier = std::mem::replace(&mut self.field, choice);
        let is_same_source = match (&earlier.source, &self.field.source) {
            (FieldSource::Expression(_), FieldSource::Expression(_)) => true,
            (earlier, later) => earlier == later,
        };
        if !is_same_source || earlier.kind != self.field.kind {
            self.surface.level = None;
        }
        for Entry { name, item, is_hidden, .. } in &mut self.entries {
            let is_used = self.field.source.uses(name, item);
            if is_used != earlier.source.uses(name, item) {
                *is_hidden = is_used;
            }
        }
    }

    /// The files that the field can name.
    pub fn leaves(&self) -> Vec<(String, Arc<Item>)> {
        let FieldSource::Expression(_) = self.field.source else { return Vec::new() };
        self.entries.iter().map(|entry| (entry.name.clone(), entry.item.clone())).collect()
    }

    fn is_source(&self, item: &Arc<Item>) -> bool {
        matches!(&self.field.source, FieldSource::File(source) if source == item)
    }

    fn edit(&mut self, item: &Arc<Item>, change: impl FnOnce(&mut Entry)) {
        self.entries.iter_mut().find(|entry| entry.item == *item).map(change);
    }

    fn new_name(&self, item: &Item) -> String {
        let stem = item.path.file_stem().unwrap_or_default().to_string_lossy();
        let mut word = stem.replace(|letter: char| !letter.is_alphanumeric(), "_");
        if !word.starts_with(char::is_alphabetic) {
            word.insert(0, '_');
        }
        let numbered = (2..self.entries.len() + 3).map(|number| format!("{word}_{number}"));
        let is_free = |name: &String| self.entries.iter().all(|entry| entry.name != *name);
        let mut names = std::iter::once(word.clone()).chain(numbered);
        names.find(|name| is_free(name) && is_leaf_name(name)).unwrap_or(word.clone())
    }
}
