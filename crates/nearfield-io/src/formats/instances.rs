//! Names that tell apart the parts of a model that would otherwise share one.

use std::fmt;

use foldhash::HashMap;

/// A part's name, and its number if others have that name too.
#[derive(Clone, Copy)]
pub(super) struct Label<'a> {
    pub(super) name: &'a str,
    number: Option<usize>,
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        self.number.map_or(Ok(()), |number| write!(f, ":{number}"))
    }
}

/// All the parts of a file are counted, and then all are labelled in the same order. A label so
/// does not depend on which parts are chosen.
#[derive(Default)]
pub(super) struct Names {
    /// How many parts have each name.
    names: HashMap<String, usize>,
    /// How many have each name of an instance.
    instances: HashMap<String, usize>,
    last_numbers: HashMap<String, usize>,
}

fn increment(counts: &mut HashMap<String, usize>, key: &str) -> usize {
    let count = counts.entry(key.to_owned()).or_default();
    *count += 1;
    *count
}

impl Names {
    pub(super) fn count(&mut self, name: &str, instance: Option<&str>) {
        increment(&mut self.names, name);
        if let Some(instance) = instance {
            increment(&mut self.instances, instance);
        }
    }

    fn is_shared(&self, name: &str) -> bool {
        self.names.get(name).is_some_and(|&count| count > 1)
    }

    fn is_one_instance(&self, text: &str) -> bool {
        self.instances.get(text) == Some(&1)
    }

    pub(super) fn label<'a>(&mut self, name: &'a str, instance: Option<&'a str>) -> Label<'a> {
        if !self.is_shared(name) {
            return Label { name, number: None };
        }
        let is_telling = |own: &&str| self.is_one_instance(own) && !self.names.contains_key(*own);
        if let Some(name) = instance.filter(is_telling) {
            return Label { name, number: None };
        }
        loop {
            let label = Label { name, number: Some(increment(&mut self.last_numbers, name)) };
            let text = label.to_string();
            if !self.names.contains_key(&text) && !self.is_one_instance(&text) {
                return label;
            }
        }
    }

    /// Whether a word of the file may also be a numbered label, and so must pick no other part.
    pub(super) fn may_give(&self, word: &str) -> bool {
        word.rsplit_once(':').is_some_and(|(name, number)| {
            number.parse::<usize>().is_ok() && self.is_shared(name) && !self.is_one_instance(word)
        })
    }
}
