//! The lines of a PTS file that say how many points follow.

use crate::error::{Place, Result};
use crate::formats::{Notes, counted};

/// The count of the current scan.
pub(super) struct Count {
    pub(super) place: Place,
    pub(super) declared: u64,
    /// The points of the file before it.
    pub(super) start: u64,
}

impl Count {
    /// Ends the scan after `end` points of the file. Outside PTS the number may be a title.
    pub(super) fn check(&self, end: u64, is_pts: bool, notes: &mut Notes) -> Result<()> {
        let (declared, held) = (counted(self.declared, "point"), end - self.start);
        if held < self.declared && is_pts {
            let cause = format!("the file is cut short: it declares {declared}, and {held} follow");
            return Err(self.place.fault(cause));
        }
        if held != self.declared && notes.warnings.len() < 10 {
            notes.warn(&format!("{} seems to declare {declared}, but {held} follow", self.place));
        }
        Ok(())
    }
}
