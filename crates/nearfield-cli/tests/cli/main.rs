//! Runs the command as a user does.

mod bad_input;
mod buildings;
mod clearance;
mod cloud_reference;
mod convert;
mod distance;
#[cfg(unix)]
mod faults;
mod fields;
#[cfg(unix)]
mod guides;
mod info;
mod inspection;
#[cfg(target_os = "linux")]
mod memory;
mod neighbors;
mod normals;
mod parts;
mod render;
mod text;
#[cfg(unix)]
mod view;
mod vulkan;

use std::process::{Command, Output};

use serde_json::Value;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data");
const CUBE_VERTICES: &str =
    "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nv 1 0 1\nv 1 1 1\nv 0 1 1\n";
const CUBE_FACES: &str = "f 1 4 3 2\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n";

/// A folder with `cube.obj` and `points.csv`, in which commands run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("cube.obj", format!("{CUBE_VERTICES}{CUBE_FACES}"));
        folder.write(
            "points.csv",
            "x,y,z,intensity\n0.75,0.25,3,7\n0.75,0.5,0.125,8\nnan,0,0,9\n4,0.5,5,10\n",
        );
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.0.path().join(name)).unwrap()).into_owned()
    }

    fn copy_example(&self, name: &str) {
        self.write(name, std::fs::read(format!("{EXAMPLES}/{name}")).unwrap());
    }

    fn file_count(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nearfield"));
        // An empty list hides every GPU, so that the tests see the same devices everywhere.
        command.env("CUDA_VISIBLE_DEVICES", "").current_dir(&self.0);
        command.args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    fn text(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    /// Expects status 1, one line with each of `words`, and no new file.
    fn assert_fails(&self, arguments: &str, words: &[&str]) {
        let files = self.file_count();
        let output = self.run(arguments);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), stderr.lines().count()),
            (Some(1), 1),
            "{arguments}: {stderr}"
        );
        assert!(words.iter().all(|word| stderr.contains(word)), "{arguments}: {stderr}");
        assert_eq!((output.stdout.len(), self.file_count()), (0, files), "{arguments}");
    }

    /// Expects status 2, and `name` in the message above the usage.
    fn assert_wrong_usage(&self, arguments: &str, name: &str) {
        let output = self.run(arguments);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}: {stderr}");
        assert!(stderr.split("Usage:").next().unwrap().contains(name), "{arguments}: {stderr}");
    }
}
