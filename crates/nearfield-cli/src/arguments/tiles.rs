//! Lets commands take several files for one input, as a shell's `tiles/*.laz` gives them. A command
//! still sees one path, which stands for them all.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command};
use nearfield::Tiles;

use crate::Failure;

/// The hidden argument that takes the files beyond a command's own.
const MORE: &str = "more_files";
/// The first positional arguments that may be several files.
const GATHERING: [&str; 4] = ["cloud", "scan", "input", "file"];
/// The flags that may be repeated for several files.
const REPEATED: [&str; 3] = ["reference", "queries", "core"];

const HELP: &str = "An input may be a folder of tiles, or a pattern in quotes such as 'old/*.laz'.";
const HELP_ON_SEVERAL: &str = " The first may also be several files.";
const HELP_ON_OUTPUTS: &str =
    "\nAn output such as out/ gets a file for each tile, and 'out/*.ply' chooses their format.";
/// The commands whose output holds the points of their input.
const WRITING_POINTS: [&str; 7] =
    ["align", "change", "convert", "distance", "filter", "inspect", "normals"];

fn gathers(command: &Command) -> bool {
    let mut positionals = command.get_positionals();
    positionals.next().is_some_and(|first| GATHERING.contains(&first.get_id().as_str()))
        && command.get_positionals().all(|own| matches!(own.get_action(), ArgAction::Set))
}

fn is_repeated(flag: &Arg) -> bool {
    !flag.is_positional() && REPEATED.contains(&flag.get_id().as_str())
}

/// The grammar with room for the further files.
pub fn widen(grammar: Command) -> Command {
    grammar.mut_subcommands(|mut command| {
        let gathers = gathers(&command);
        let writes_points = WRITING_POINTS.contains(&command.get_name());
        if gathers || writes_points || matches!(command.get_name(), "compare" | "volume") {
            let own = command.get_after_help().map(|own| format!("\n\n{own}")).unwrap_or_default();
            let several = if gathers { HELP_ON_SEVERAL } else { "" };
            let outputs = if writes_points { HELP_ON_OUTPUTS } else { "" };
            command = command.after_help(format!("{HELP}{several}{outputs}{own}"));
        }
        if gathers {
            let more = Arg::new(MORE).value_name("FILE").action(ArgAction::Append).hide(true);
            command = command.arg(more.value_parser(PathBufValueParser::new()));
        }
        command.mut_args(|own| if is_repeated(&own) { own.action(ArgAction::Append) } else { own })
    })
}

/// The paths that a command gets in place of those that the parser gave its arguments.
#[derive(Default)]
pub struct Gathered {
    paths: Vec<(String, PathBuf)>,
    /// Their paths hold while they live.
    _lists: Vec<Tiles>,
    /// The folder of the output, if it was made here.
    folder: Option<PathBuf>,
}

impl Drop for Gathered {
    fn drop(&mut self) {
        // This fails unless the command has left it empty.
        let _ = self.folder.as_ref().map(std::fs::remove_dir);
    }
}

impl Gathered {
    /// From what the widened `command` has matched.
    pub fn new(command: &Command, matches: &ArgMatches) -> Result<Self, Failure> {
        let values = |id: &str| {
            Vec::from_iter(
                matches.try_get_raw(id).into_iter().flatten().flatten().map(PathBuf::from),
            )
        };
        let mut gathered = Self::default();
        for flag in command.get_arguments().filter(|flag| is_repeated(flag)) {
            gathered.add(flag.get_id().as_str(), values(flag.get_id().as_str()))?;
        }
        if let ([output], [report]) = (&values("output")[..], &values("report")[..]) {
            gathered.make_folder(output, report);
        }
        let ids = Vec::from_iter(command.get_positionals().map(|own| own.get_id().as_str()));
        let [first, .., MORE] = ids[..] else { return Ok(gathered) };
        let mut files = Vec::from_iter(ids.iter().flat_map(|id| values(id)));
        let is_convert = command.get_name() == "convert";
        let names_output = is_convert && matches.contains_id("named_output");
        if let [_, last, MORE] = ids[..]
            && !names_output
            && files.len() > 2
            && let Some(path) = files.pop()
        {
            if is_convert { check_output(&files, &path) } else { check_reference(&files, &path) }?;
            gathered.paths.push((last.into(), path));
        } else if ids.len() > 2 && !names_output {
            return Ok(gathered);
        }
        let places = Vec::from_iter(ids.iter().filter_map(|id| matches.indices_of(id)).flatten());
        if let Some(at) = (1..files.len()).find(|&at| places[at] != places[at - 1] + 1) {
            return Err(Failure::Usage(format!(
                "'{}' stands apart from the other input files; put those side by side, and put a \
                 pattern that follows an option in quotes",
                files[at].display()
            )));
        }
        gathered.add(first, files)?;
        Ok(gathered)
    }

    /// A report is started before the output, so a folder that is to hold both must be there.
    fn make_folder(&mut self, output: &Path, report: &Path) {
        let is_pattern =
            output.file_name().is_some_and(|name| name.to_string_lossy().contains('*'));
        let folder = if is_pattern { output.parent() } else { Some(output) };
        let is_new = |folder: &&Path| std::fs::create_dir(folder).is_ok();
        self.folder = folder.filter(|_| folder == report.parent()).filter(is_new).map(Into::into);
    }

    fn add(&mut self, id: &str, files: Vec<PathBuf>) -> Result<(), Failure> {
        if files.len() > 1 {
            let list = Tiles::new(files)?;
            self.paths.push((id.into(), PathBuf::from(&list)));
            self._lists.push(list);
        }
        Ok(())
    }

    /// Parses the words again, with these paths for the arguments of the command `name`.
    pub fn matches(&self, grammar: Command, name: &str, words: &[OsString]) -> ArgMatches {
        let replace = |own: Arg| match self.paths.iter().find(|(id, _)| own.get_id() == id) {
            Some((_, path)) => {
                let path = path.clone();
                own.value_parser(PathBufValueParser::new().map(move |_| path.clone()))
            }
            None => own,
        };
        grammar.mut_subcommand(name, |command| command.mut_args(replace)).get_matches_from(words)
    }
}

/// Whether a shell may have put `last` after the `previous` file for one pattern.
fn may_follow(previous: &Path, last: &Path) -> bool {
    // Shells sort by bytes, or by the locale, which passes over case and punctuation.
    let letters = |path: &Path| {
        path.to_string_lossy().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
    };
    last.is_file()
        && previous.extension() == last.extension()
        && (previous.as_os_str() < last.as_os_str() || letters(previous) <= letters(last))
}

/// Refuses `convert *.laz`, which would write over the last tile.
fn check_output(inputs: &[PathBuf], output: &Path) -> Result<(), Failure> {
    let folder = inputs[0].parent();
    let is_elsewhere = output.parent() != folder && inputs.iter().all(|own| own.parent() == folder);
    match !is_elsewhere && may_follow(&inputs[inputs.len() - 1], output) {
        true => Err(Failure::Usage(format!(
            "the last file, '{}', exists and may be one of the tiles; name the output with -o",
            output.display()
        ))),
        false => Ok(()),
    }
}

/// Refuses `distance scan.laz old/*.laz`, which would take only the last tile for the reference.
fn check_reference(clouds: &[PathBuf], reference: &Path) -> Result<(), Failure> {
    let (first, previous) = (&clouds[0], &clouds[clouds.len() - 1]);
    let is_alike =
        |own: &Path| own.parent() == reference.parent() && own.extension() == reference.extension();
    let series = |own: &Path| own.to_string_lossy().replace(|c: char| c.is_ascii_digit(), "");
    let is_tile = series(previous) == series(reference) || (is_alike(previous) && !is_alike(first));
    match is_tile && may_follow(previous, reference) {
        true => Err(Failure::Usage(format!(
            "only the last file, '{}', would be the reference, though '{}' looks like another tile \
             of it; give the reference as a folder, or as a pattern in quotes",
            reference.display(),
            previous.display()
        ))),
        false => Ok(()),
    }
}
