//! Keeps a spreadsheet from running a user's text as a formula, by a mark that reading removes.

use super::numbers;

const MARK: char = '\'';

/// Text that has been marked needs another mark, or reading would change it.
fn needs_mark(text: &str) -> bool {
    let bare = text.trim_start_matches(MARK).trim_start();
    bare.starts_with(['=', '+', '-', '@']) && !numbers::is_ungrouped_number(bare.as_bytes())
}

pub(super) fn mark_for(text: &str) -> Option<char> {
    needs_mark(text).then_some(MARK)
}

pub(super) fn unmarked(text: &str) -> &str {
    text.strip_prefix(MARK).filter(|rest| needs_mark(rest)).unwrap_or(text)
}
