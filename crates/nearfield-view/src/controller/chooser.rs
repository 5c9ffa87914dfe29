//! The state of the file chooser.

use std::path::{MAIN_SEPARATOR, Path, PathBuf, is_separator};

use super::Product;
use super::derived::Derived;
use super::lane::Wake;
use crate::model::Listing;

/// A path that is being typed, and the names in its folder.
pub struct Chooser {
    /// What is to be saved, or `None` if a file is to be opened.
    pub product: Option<Product>,
    /// The path. A `~` at its start stands for the home folder.
    pub text: String,
    listing: Derived<PathBuf, Listing>,
}

impl Chooser {
    pub(super) fn new(product: Option<Product>, folder: &Path, wake: &Wake) -> Self {
        let name = match product {
            None => "",
            Some(Product::Picture) => "picture.png",
            Some(Product::Mesh) => "surface.ply",
        };
        let text = folder.join(name).display().to_string();
        Self { product, text, listing: Derived::new(wake) }
    }

    /// The names to offer, or why the folder cannot be read. When opening, they are only those that
    /// contain what follows the last separator.
    pub fn names(&self) -> Result<Vec<&str>, String> {
        let Some(outcome) = self.listing.of(&self.folder()) else { return Ok(Vec::new()) };
        let names = outcome.as_ref().map_err(ToString::to_string)?.names.iter().map(String::as_str);
        let part = if self.product.is_none() { self.split().1.to_lowercase() } else { "".into() };
        Ok(names.filter(|name| name.to_lowercase().contains(&part)).collect())
    }

    /// Takes one of the names. A folder is entered, and the name of a file to be saved is kept.
    pub fn choose(&mut self, name: &str) {
        let kept = if name.ends_with(is_separator) { self.kept_name() } else { "" };
        self.text = format!("{}{name}{kept}", self.split().0);
    }

    /// Drops the folder before a whole path that was typed or pasted after it.
    pub fn restart_at_root(&mut self) {
        let is_root = |rest: &str| Path::new(rest).has_root() || rest.starts_with("~/");
        let starts = self.text.match_indices(is_separator).map(|(place, _)| place + 1);
        // Two separators at the very start name a network share.
        if let Some(start) = starts.rev().find(|&start| start > 1 && is_root(&self.text[start..])) {
            self.text.drain(..start);
        }
    }

    /// Goes to the folder above.
    pub fn go_up(&mut self) {
        let folder = std::path::absolute(self.folder()).unwrap_or_default();
        if let Some(parent) = folder.parent() {
            self.text = parent.join(self.kept_name()).display().to_string();
        }
    }

    /// The file that the text names, or the only one that it leaves to open. A folder is entered.
    pub(super) fn accept(&mut self) -> Option<PathBuf> {
        let is_narrowed = self.product.is_none() && !self.split().1.is_empty();
        if is_narrowed && let Ok(&[only]) = self.names().as_deref() {
            let only = only.to_owned();
            self.choose(&only);
        }
        let name = self.split().1;
        let as_folder = format!("{name}{MAIN_SEPARATOR}");
        if name == ".." || self.names().is_ok_and(|names| names.contains(&&*as_folder)) {
            self.text.push(MAIN_SEPARATOR);
            return None;
        }
        (!name.is_empty()).then(|| self.folder().join(name))
    }

    pub(super) fn follow(&mut self) {
        self.listing.follow(Some(self.folder()), |folder, _| Listing::of(&folder));
    }

    pub(super) fn is_listing(&self) -> bool {
        !self.listing.lane.is_free()
    }

    fn kept_name(&self) -> &str {
        if self.product.is_some() { self.split().1 } else { "" }
    }

    /// The text up to and with its last separator, and the rest.
    fn split(&self) -> (&str, &str) {
        self.text.split_at(self.text.rfind(is_separator).map_or(0, |place| place + 1))
    }

    fn folder(&self) -> PathBuf {
        let typed = Path::new(self.split().0);
        match (typed.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ if typed.as_os_str().is_empty() => ".".into(),
            _ => typed.into(),
        }
    }
}
