use serde_json::json;

use crate::{CUBE_FACES, CUBE_VERTICES, Folder};

#[test]
fn a_cloud_counts_its_finite_points() {
    let expected = json!({
        "kind": "cloud", "points": 3, "skipped": 1, "min": [0.75, 0.25, 0.125], "max": [4.0, 0.5, 5.0],
        "attributes": ["intensity"], "format": "text", "crs": null, "warnings": [],
        "unit": null, "height_unit": null, "scanners": [], "tessellation": null, "parts": [],
    });
    assert_eq!(Folder::new().json("info points.csv"), expected);
}

#[test]
fn a_mesh_shows_its_pieces() {
    let folder = Folder::new();
    let ground = "v -9 -9 0.5\nv 9 -9 0.5\nv 0 9 0.5\nf 9 10 11\n";
    folder.write("scene.obj", format!("{CUBE_VERTICES}{CUBE_FACES}{ground}"));
    let scene = folder.json("info scene.obj");
    let found = ["solid", "solids", "sheets", "cracks", "holes", "self_intersecting"]
        .map(|key| &scene[key]);
    assert_eq!(json!(found), json!([false, 1, 1, 0, 0, false]));
    let measured = folder.json("distance points.csv scene.obj");
    assert_eq!(measured["sign"], "auto");
    assert_eq!(measured["sign_summary"], "negative inside 1 solid or behind 1 sheet");
}

#[test]
fn a_mesh_shows_its_faults() {
    let folder = Folder::new();
    let cube = folder.json("info cube.obj");
    assert_eq!(
        (&cube["kind"], &cube["closed"], &cube["area"]),
        (&json!("mesh"), &json!(true), &json!(6.0))
    );

    folder.write(
        "fin.obj",
        format!("{CUBE_VERTICES}v 0 -1 -1\n{CUBE_FACES}f 1 2 9\nf 2 9 1\nf 3 3 4\n"),
    );
    let fin = folder.json("info fin.obj");
    assert_eq!(fin["closed"], false);
    for (key, value) in [
        ("triangles", 15),
        ("shells", 2),
        ("boundary_edges", 2),
        ("non_manifold_edges", 1),
        ("degenerate_faces", 1),
        ("repeated_faces", 1),
        ("turned_faces", 0),
    ] {
        assert_eq!(fin[key], value, "{key}");
    }
    assert!(folder.text("info fin.obj").contains("2 boundary, 1 non-manifold"));
}

#[test]
fn devices_says_why_there_is_no_gpu() {
    let devices = &Folder::new().json("devices")["devices"];
    assert_eq!((&devices[0]["device"], &devices[0]["available"]), (&json!("cpu"), &json!(true)));
    assert_eq!((&devices[1]["device"], &devices[1]["available"]), (&json!("cuda"), &json!(false)));
    assert!(devices[1]["description"].as_str().unwrap().contains("driver"));
}
