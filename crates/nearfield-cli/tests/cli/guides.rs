//! Runs the guides as they are written.

use crate::{EXAMPLES, Folder};

/// Each command must end in success, and print the lines under it in their order.
fn follow(guide: &str) {
    let folder = Folder::new();
    let mut commands = 0;
    std::os::unix::fs::symlink(format!("{EXAMPLES}/.."), folder.0.path().join("examples")).unwrap();
    let blocks = guide.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    for step in blocks.flat_map(|block| block.strip_prefix("$ ").unwrap().split("\n$ ")) {
        let step = step.replace("\\\n", "");
        let (command, shown) = step.split_once('\n').unwrap_or((&step, ""));
        let script = format!("exec 2>&1; nearfield() {{ \"$0\" \"$@\"; }}; {command}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_nearfield")]);
        let output = shell.env("CUDA_VISIBLE_DEVICES", "").current_dir(&folder.0).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{command}\n{text}");
        let mut printed = text.lines();
        for line in shown.lines().filter(|&line| line != "...") {
            assert!(printed.any(|other| other == line), "{command} lacks `{line}`:\n{text}");
        }
        commands += 1;
    }
    assert!(commands >= 3);
}

#[test]
fn scan_against_cad() {
    follow(include_str!("../../../../docs/guides/scan-against-cad.md"));
}

#[test]
fn scan_against_bim() {
    follow(include_str!("../../../../docs/guides/scan-against-bim.md"));
}

#[test]
fn cleaning_a_scan() {
    follow(include_str!("../../../../docs/guides/cleaning.md"));
}

#[test]
fn change_between_epochs() {
    follow(include_str!("../../../../docs/guides/change.md"));
}

#[test]
fn wall_thickness() {
    follow(include_str!("../../../../docs/guides/wall-thickness.md"));
}
