//! Failures that lose nothing, and names that stay text.

use std::process::Command;

use crate::Folder;

#[test]
fn a_report_that_does_not_fit_leaves_every_file_as_it_was() {
    let folder = Folder::new();
    let before = folder.read("points.csv");
    let line = "distance points.csv cube.obj --scale 2 -o points.csv --force --report r.html";
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -f 4; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_nearfield")]);
    let output = limited.args(line.split(' ')).current_dir(&folder.0).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains("r.html"), "{message}");
    assert_eq!((folder.read("points.csv"), folder.file_count()), (before, 2));
}

#[test]
fn no_output_replaces_a_pipe() {
    let folder = Folder::new();
    for (line, pipe) in [
        ("convert points.csv out.csv", "out.csv"),
        ("distance points.csv cube.obj -o a.csv --report r.html", "r.html"),
        ("filter points.csv --thin 1 -o a.csv --rejected rest.csv", "rest.csv"),
        ("align points.csv cube.obj --save-transform m.txt", "m.txt"),
        ("neighbors points.csv -k 1 -o near.npz", "near.npz"),
        ("sdf cube.obj -o grid.npy", "grid.npy.json"),
        ("surface cube.obj -o mesh.stl", "mesh.stl"),
        ("render cube.obj -o picture.png", "picture.png"),
    ] {
        let path = folder.0.path().join(pipe);
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        folder.assert_fails(&format!("{line} --force"), &[pipe, "regular file"]);
        assert!(path.exists() && !path.is_file());
    }
}

#[test]
fn names_put_no_control_character_on_a_terminal() {
    const ODD: &str = "\x1b[31m\x07\u{9b}\x7f";
    let folder = Folder::new();
    folder.write(&format!("far{ODD}.csv"), "x,y,z\n0,0,0\n1000,1000,1000\n");
    folder.write(&format!("none{ODD}.csv"), "x,y,z\n");
    let properties = ["x", "y", "z", "a\u{9b}\x7f"].map(|name| format!("property float {name}\n"));
    let header = format!("ply\nformat ascii 1.0\nelement vertex 1\n{}", properties.concat());
    folder.write("column.ply", header + "end_header\n1 2 3 4\n");
    for line in [
        format!("distance far{ODD}.csv cube.obj"),
        format!("distance far{ODD}.csv cube.obj --json"),
        format!("distance none{ODD}.csv cube.obj"),
        format!("convert points.csv out{ODD}.csv"),
        format!("info absent{ODD}.csv"),
        format!("devices far{ODD}.csv"),
        "info column.ply".into(),
        "info column.ply --json".into(),
    ] {
        let output = folder.run(&line);
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{line:?}: {shown:?}");
        assert!(shown.contains("u{9b}") || shown.contains("u009b"), "{line:?}: {shown:?}");
    }
    assert_eq!(folder.json("info column.ply")["attributes"][0], "a\u{9b}\x7f");
}
