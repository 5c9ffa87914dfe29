//! Keeps a spreadsheet from running a user's text as a formula, by a mark that reading removes.

use super::numbers;

const FORMULA_ESCAPE: char = '\'';

/// Text that has been marked needs another mark, or reading would change it.
fn needs_escape(text: &str) -> bool {
    let bare = text.trim_start_matches(FORMULA_ESCAPE).trim_start();
    bare.starts_with(['=', '+', '-', '@']) && !numbers::is_ungrouped_number(bare.as_bytes())
}

pub(super) fn formula_escape(text: &str) -> Option<char> {
    needs_escape(text).then_some(FORMULA_ESCAPE)
}

pub(super) fn unescape_formula(text: &str) -> &str {
    text.strip_prefix(FORMULA_ESCAPE).filter(|rest| needs_escape(rest)).unwrap_or(text)
}
