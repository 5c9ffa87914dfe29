//! The file that a report goes to.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nearfield_io::{Staged, WholeFile};

use super::HtmlReport;
use crate::base::{Error, progress};
use crate::device::IndexOptions;
use crate::files::check_output;

/// The end of the year 9999, in seconds since 1970.
const LAST_SECOND: u64 = 253_402_300_799;

/// A page that is yet to be written. Dropping it leaves nothing behind.
pub(crate) struct ReportFile {
    file: WholeFile,
    path: PathBuf,
    date: String,
    html: String,
}

impl ReportFile {
    /// Refuses now what would otherwise fail after a job's work.
    pub fn create(path: impl AsRef<Path>, overwrite: bool) -> Result<Self, Error> {
        let path = path.as_ref();
        let ends_in = |end| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(end));
        if !(ends_in("html") || ends_in("htm")) {
            let cause = "a report is written as HTML, so its name must end in .html or .htm";
            return Err(Error::input(path, cause));
        }
        let fixed = std::env::var_os("SOURCE_DATE_EPOCH").unwrap_or_default();
        let date = date(&fixed.to_string_lossy())?;
        let file = WholeFile::create(path, overwrite)?;
        Ok(Self { file, path: path.into(), date, html: String::new() })
    }

    /// Draws the pictures and composes the page.
    pub fn draw(&mut self, report: &HtmlReport, options: IndexOptions) -> Result<(), Error> {
        check_output(&self.path, report.inputs.iter().map(|input| &input.path))?;
        self.html = compose(report, &self.date, options)?;
        Ok(progress::report()?)
    }

    /// Writes the page that was drawn, and gives the file its name.
    pub fn finish(self) -> Result<(), Error> {
        Ok(self.stage()?.commit().map(drop)?)
    }

    /// Writes the page that was drawn, without naming the file.
    pub fn stage(self) -> Result<Staged, Error> {
        Ok(self.file.stage(self.html.as_bytes())?)
    }
}

#[cfg(feature = "pictures")]
fn compose(report: &HtmlReport, date: &str, options: IndexOptions) -> Result<String, Error> {
    /// The bytes of PNG for all the sections together, which Base64 turns into 2.8 MB.
    const PICTURE_BYTES: usize = 2_100_000;
    let plan_bytes = report.plan.as_ref().map_or(0, |_| super::page::PLAN_BYTES);
    let bytes = (PICTURE_BYTES - plan_bytes) / report.sections.len().max(1);
    let is_passed = report.verdict.grade == super::Grade::Passed;
    let maps = report
        .sections
        .iter()
        .map(|section| super::maps::Maps::draw(section, is_passed, bytes, options));
    Ok(super::page::compose(report, &maps.collect::<Result<Vec<_>, _>>()?, date))
}

#[cfg(not(feature = "pictures"))]
fn compose(_: &HtmlReport, _: &str, _: IndexOptions) -> Result<String, Error> {
    Err(Error::Argument("an HTML report needs nearfield's Cargo feature `pictures`".into()))
}

/// The time in UTC: the present, unless `fixed` gives seconds since 1970.
fn date(fixed: &str) -> Result<String, Error> {
    let seconds = match fixed.parse() {
        Ok(seconds @ 0..=LAST_SECOND) => seconds,
        _ if fixed.is_empty() => UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        _ => {
            return Err(Error::Argument(format!(
                "SOURCE_DATE_EPOCH must be whole seconds from 0 to {LAST_SECOND}, not {fixed:?}"
            )));
        }
    };
    let time: SystemTime = UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_SECOND));
    Ok(humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', " UTC"))
}

#[cfg(test)]
mod tests {
    use super::date;

    #[test]
    fn the_date_can_be_fixed() {
        assert_eq!(date("1709210096").unwrap(), "2024-02-29 12:34:56 UTC");
        assert!(date("").unwrap().ends_with(" UTC"));
        assert!(["yesterday", "-1", "253402300800"].iter().all(|text| date(text).is_err()));
    }
}
