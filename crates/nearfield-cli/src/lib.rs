//! Internal to nearfield: the `nearfield` command, for its program and for the Python package.

#[cfg(target_os = "linux")]
mod allocator;
mod arguments;
mod commands;
mod panics;
mod progress;
mod report;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::sync::OnceLock;

use clap::{CommandFactory, FromArgMatches};
use nearfield::front_end::printable;
use nearfield::{Error, FileErrorKind, Tiles};

use arguments::tiles::{self, Gathered};
use commands::Arguments;

const FAILURE: u8 = 1;
const CHECK_FAILED: u8 = 3;

/// The command line. Under Python it is not that of the process.
static WORDS: OnceLock<Vec<OsString>> = OnceLock::new();

/// Why a command did not finish.
enum Failure {
    /// Its flags make no sense together.
    Usage(String),
    Failed(String),
    /// Another program has failed, and has said why.
    Explained,
}

impl From<Error> for Failure {
    /// Adds the flags that would help.
    fn from(error: Error) -> Self {
        Self::Failed(match error {
            Error::File(error) if error.kind() == FileErrorKind::Exists => {
                format!("{error}; --force replaces it")
            }
            Error::TooManyNeighbors(cause) => format!("{cause} with --radius and --count"),
            Error::NoSurface { .. } => {
                format!("{error}; try another --level or --box, or finer samples")
            }
            _ => error.to_string(),
        })
    }
}

/// Runs a command line, the program's name first, and gives the exit status. It is called once,
/// and takes over the process: its allocator, Ctrl-C, and its end on wrong usage.
pub fn run(line: Vec<OsString>) -> u8 {
    #[cfg(target_os = "linux")]
    allocator::take_over();
    survive_file_size_limit();
    let grammar = || tiles::widen(Arguments::command());
    let mut parser = grammar();
    let words = WORDS.get_or_init(|| line);
    let matches = parser.try_get_matches_from_mut(words).unwrap_or_else(|error| {
        // The parser's messages repeat words as they are, such as a file's name from a wildcard.
        let shown = words.iter().map(|word| printable(&word.to_string_lossy()));
        grammar().try_get_matches_from(shown).err().unwrap_or(error).exit()
    });
    let (name, matches) = matches.subcommand().expect("the grammar asks for a command");
    let own = parser.find_subcommand_mut(name).expect("it was matched");
    let run = || {
        let gathered = Gathered::new(own, matches)?;
        let matches = gathered.matches(grammar(), name, words);
        let Arguments { command, shared } =
            Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        Ok((command.run(&shared)?, shared.json))
    };
    let (done, failed) = Tiles::skipping_failed(|| panics::quiet_unless_fatal(run));
    let complain = |message: &str| {
        // If standard error is gone, the status still tells.
        let _ = writeln!(std::io::stderr(), "{}", printable(message));
    };
    let failed = Vec::from_iter(failed.into_iter().map(|tile| (tile.path, tile.error.to_string())));
    failed.iter().for_each(|(_, cause)| complain(&format!("error: {cause}")));
    let (status, message) = match done {
        Ok((mut report, as_json)) => {
            report.failed_tiles(&failed);
            match (report.print(as_json), report.failed_check) {
                (Err(error), _) if error.kind() != ErrorKind::BrokenPipe => {
                    (FAILURE, format!("error: cannot write to standard output: {error}"))
                }
                _ if !failed.is_empty() => {
                    let count = report::count(failed.len());
                    (
                        FAILURE,
                        format!(
                            "error: {count} of the tiles could not be read; the others are done"
                        ),
                    )
                }
                (_, Some(verdict)) => (CHECK_FAILED, verdict),
                _ => return 0,
            }
        }
        Err(Failure::Usage(cause)) => {
            own.error(clap::error::ErrorKind::ValueValidation, printable(&cause)).exit()
        }
        Err(Failure::Failed(cause)) => (FAILURE, format!("error: {cause}")),
        Err(Failure::Explained) => return FAILURE,
    };
    complain(&message);
    status
}

/// Has a write beyond `ulimit -f` fail as on a full disk, and not end the process.
fn survive_file_size_limit() {
    #[cfg(unix)]
    // SAFETY: no handler is installed; the signal is only ignored.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}
