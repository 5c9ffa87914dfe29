//! `clearance`, and `distance` of a mesh.

use serde_json::json;

use super::Folder;

fn shifted(x: f64) -> String {
    format!("1 0 0 {x}\n0 1 0 0.5\n0 0 1 0.5\n0 0 0 1\n")
}

#[test]
fn a_path_is_held_to_the_minimum() {
    let folder = Folder::new();
    folder.write("one.txt", shifted(1.25));
    folder.write("path.txt", [3.0, 1.125, 0.5, 1.0, 1.25].map(shifted).join("\n"));
    let found = folder.json("clearance cube.obj cube.obj --transform one.txt");
    assert_eq!((&found["distance"], &found["passed"]), (&json!(0.25), &json!(null)));
    assert_eq!((&found["point"][0], &found["other_point"][0]), (&json!(1.0), &json!(1.25)));
    assert!(
        folder
            .text("clearance cube.obj cube.obj --transform one.txt --minimum 0.25")
            .contains("passed")
    );

    let failed = folder.run("clearance cube.obj cube.obj --transform path.txt --minimum 0.25");
    assert_eq!(failed.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&failed.stdout).contains("3 poses: 1 to 3"));
    let path = folder.json("clearance cube.obj cube.obj --transform path.txt");
    assert_eq!((&path["pose"], &path["poses"][1]["distance"]), (&json!(2), &json!(0.125)));
    assert_eq!(folder.run("clearance cube.obj cube.obj --minimum 0").status.code(), Some(3));
}

#[test]
fn a_transform_is_in_the_stored_units() {
    let folder = Folder::new();
    folder.copy_example("pin.step");
    folder.write("mm.txt", shifted(3000.0));
    folder.write("to_m.txt", "0.001 0 0 3\n0 0.001 0 0.0005\n0 0 0.001 0.0005\n");
    let left = folder.json("info pin.step")["min"][0].as_f64().unwrap();
    for transform in ["mm.txt", "to_m.txt"] {
        let command = format!("clearance cube.obj pin.step --unit m --transform {transform}");
        let found = folder.json(&format!("{command} --minimum 900mm"));
        assert!((found["distance"].as_f64().unwrap() - (2.0 + left / 1000.0)).abs() < 1e-12);
        assert_eq!((&found["unit"], &found["minimum"]), (&json!("m"), &json!(0.9)));
    }
    let found = folder.json("clearance pin.step pin.step --part plate --other-part pin");
    assert_eq!((&found["part"], &found["other_part"]), (&json!("plate"), &json!("pin")));
}

#[test]
fn bad_input_is_named() {
    let folder = Folder::new();
    folder.write("path.txt", shifted(2.0) + &shifted(3.0).replacen('1', "2", 1));
    folder.assert_fails(
        "clearance cube.obj cube.obj --transform path.txt",
        &["path.txt", "pose 1", "rigid"],
    );
    folder.assert_fails("clearance cube.obj points.csv", &["points.csv", "no face"]);
    folder.assert_fails("clearance cube.obj cube.obj --minimum 2mm", &["--unit"]);
    folder.assert_wrong_usage("clearance cube.obj cube.obj --minimum -1", "--minimum");
}

#[test]
fn distance_judges_the_faces_of_a_mesh_where_they_are_moved() {
    let folder = Folder::new();
    folder.write("bar.txt", "4 0 0 -1.5\n0 0.5 0 0.25\n0 0 0.5 0.25\n");
    let command = "distance cube.obj cube.obj --transform bar.txt --tolerance 0,2";
    let found = folder.json(command);
    assert_eq!(
        (&found["min"], &found["max"], &found["within"]),
        (&json!(-0.25), &json!(1.5), &json!(8))
    );
    assert_eq!(folder.run(&format!("{command} --require 90%")).status.code(), Some(3));
}

#[test]
fn distance_leaves_out_the_faces_of_a_vertex_that_is_not_finite() {
    let folder = Folder::new();
    folder.write(
        "scan.obj",
        "v -1 0.5 0.5\nv 2 0.5 0.5\nv 2 0.5 0.625\nv nan nan nan\nf 1 2 3\nf 1 3 4\n",
    );
    let found = folder.json("distance scan.obj cube.obj");
    assert_eq!((&found["skipped"], &found["faces"]), (&json!(1), &json!(1)));
    assert!((found["min"].as_f64().unwrap() + 0.5).abs() < 1e-6);
}
