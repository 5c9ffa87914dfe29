//! How `nearfield view` finds and starts the viewer. A shell script stands in for it.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A folder with the command, and no viewer beside it.
fn installation() -> TempDir {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::fs::hard_link(env!("CARGO_BIN_EXE_nearfield"), folder.path().join("nearfield")).unwrap();
    folder
}

/// A child process writes the script: if this one did, running it could fail with ETXTBSY.
fn add_viewer(folder: &Path, body: &str) {
    let write = r#"printf '#!/bin/sh\n%s\n' "$0" > nearfield-view && chmod +x nearfield-view"#;
    assert!(
        Command::new("sh")
            .args(["-c", write, body])
            .current_dir(folder)
            .status()
            .unwrap()
            .success()
    );
}

/// The status, and all that was printed.
fn view(folder: &Path, path: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(folder.join("nearfield"));
    let output = command.env("PATH", path).arg("view").args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_viewer_is_found_beside_the_command_or_else_on_the_path() {
    let (own, other) = (installation(), installation());
    let (own, other) = (own.path(), other.path());
    let (status, text) = view(own, other, &[]);
    assert!(
        status == Some(1) && text.contains("cargo install --locked --git URL nearfield-view"),
        "{text}"
    );

    add_viewer(other, r#"printf '%s|' "$@""#);
    let passed =
        view(own, other, &["a b.ply", "--threads", "3", "--device", "cpu", "--", "-c.las"]);
    assert_eq!(passed, (Some(0), "--device|cpu|--threads|3|--|a b.ply|-c.las|".into()));

    add_viewer(own, "echo no display >&2; exit 1");
    assert_eq!(view(own, other, &[]), (Some(1), "no display\n".into()));
}
