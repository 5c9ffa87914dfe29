//! The parts and the tessellation of a mesh, through every command that takes one.

use std::f64::consts::PI;

use serde_json::{Value, json};

use crate::{CUBE_FACES, CUBE_VERTICES, Folder};

/// `two.obj` has a unit cube and a triangle, whose vertices come first and are green. `pin.step`
/// has a plate of 40 x 20 x 5 mm, and on it a pin of radius 4 about (20, 10).
fn folder() -> Folder {
    let folder = Folder::new();
    let cube = CUBE_VERTICES.replace('\n', " 1 0 0\n");
    let faces = "f 4 7 6 5\nf 8 9 10 11\nf 4 5 9 8\nf 5 6 10 9\nf 6 7 11 10\nf 7 4 8 11\n";
    let flag = "v 5 0 0 0 1 0\nv 6 0 0 0 1 0\nv 5 1 0 0 1 0\n";
    folder.write("two.obj", format!("{flag}{cube}g =cube\n{faces}g flag\nf 1 2 3\n"));
    folder.copy_example("pin.step");
    folder.copy_example("walls.ifc");
    folder
}

fn names(info: &Value) -> Vec<&str> {
    info["parts"].as_array().unwrap().iter().map(|part| part["name"].as_str().unwrap()).collect()
}

fn assert_near(found: &Value, expected: f64, error: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() <= error, "{found} is not {expected}");
}

#[test]
fn info_lists_each_part() {
    let folder = folder();
    let info = folder.json("info two.obj");
    let cube = json!({
        "name": "=cube", "type": null, "guid": null, "storey": null, "triangles": 12,
        "volume": 1.0, "min": [0.0, 0.0, 0.0], "max": [1.0, 1.0, 1.0],
    });
    assert_eq!([&info["parts"][0], &info["parts"][1]["volume"]], [&cube, &Value::Null]);
    assert_eq!(info["tessellation"], Value::Null);
    assert!(folder.text("info two.obj").contains("=cube: 12 triangles, volume 1.0000\n"));
    assert_eq!(folder.json("info points.csv")["parts"], json!([]));

    let walls = folder.json("info walls.ifc --part north*");
    let labels = ["name", "type", "guid", "storey"].map(|key| &walls["parts"][0][key]);
    assert_eq!(labels, ["North wall", "IfcWall", "0000000000000000000007", "Ground floor"]);
    assert_eq!((names(&walls).len(), &walls["unit"]), (1, &json!("m")));
    assert_near(&walls["parts"][0]["volume"], 2.0, 1e-5);
}

#[test]
fn a_volume_is_exact_on_a_map_and_across_a_t_junction_but_absent_with_a_hole() {
    let folder = folder();
    folder.write("map.txt", "1 0 0 500000.5\n0 1 0 5400000.25\n0 0 1 300\n");
    folder.text("convert two.obj map.obj --transform map.txt");
    assert_eq!(folder.json("info map.obj")["parts"][0]["volume"], 1.0);

    let volume = |faces: String| {
        folder.write("own.obj", format!("{CUBE_VERTICES}v 0.5 0 1\ng box\n{faces}"));
        folder.json("info own.obj")["parts"][0]["volume"].clone()
    };
    assert_eq!(volume(CUBE_FACES.replace("f 5 6 7 8", "f 5 9 8\nf 9 6 7\nf 9 7 8")), 1.0);
    assert_eq!(volume(CUBE_FACES.replace("f 5 6 7 8", "f 8 7 6 5")), 1.0);
    assert_eq!(volume(CUBE_FACES.replace("f 5 6 7 8", "f 5 6 7")), Value::Null);
}

#[test]
fn a_long_list_is_cut_short_only_in_the_text() {
    let folder = Folder::new();
    let groups: String = (0..50).map(|at| format!("g side-{at}\nf 1 2 3\n")).collect();
    folder.write("many.obj", format!("{CUBE_VERTICES}{groups}"));
    let text = folder.text("info many.obj");
    assert!(text.contains("side-39:") && !text.contains("side-40:") && text.contains("10 more"));
    assert_eq!(names(&folder.json("info many.obj")).len(), 50);
}

#[test]
fn distance_writes_the_name_or_the_index_of_each_part() {
    let folder = folder();
    folder.write("near.xyz", "0.5 0.5 2\n5.25 0.25 1\nnan 0 0\n");
    folder.text("distance near.xyz two.obj --with part,face -o out.csv");
    let written = folder.read("out.csv");
    let cells: Vec<_> = written.lines().map(|row| row.rsplit(',').next().unwrap()).collect();
    assert_eq!(cells, ["part", "'=cube", "flag", ""]);

    folder.text("distance near.xyz two.obj --with part -o out.ply");
    folder.text("convert out.ply again.csv");
    let written = folder.read("again.csv");
    let cells: Vec<_> = written.lines().map(|row| row.rsplit(',').next().unwrap()).collect();
    assert_eq!(cells[1..], ["0", "1", "-1"]);

    folder.text("convert cube.obj cube.off");
    folder.assert_fails("distance near.xyz cube.off --with part -o no.csv", &["names no parts"]);
    folder.assert_fails("distance near.xyz points.csv --with part -o no.csv", &["no parts"]);
}

#[test]
fn an_output_keeps_the_chosen_parts_with_their_attributes() {
    let folder = folder();
    folder.text("convert pin.step pin.glb --tessellation 0.1");
    let [model, copy] = ["pin.step --tessellation 0.1", "pin.glb"]
        .map(|arguments| folder.json(&format!("info {arguments}")));
    assert_eq!(names(&copy), ["plate", "pin"]);
    assert_eq!(copy["triangles"], model["triangles"]);
    assert_near(&copy["parts"][1]["volume"], model["parts"][1]["volume"].as_f64().unwrap(), 0.01);

    folder.text("convert two.obj cube.csv --skip-part flag");
    let written = folder.read("cube.csv");
    assert_eq!(written.lines().filter(|row| row.ends_with(",1,0,0")).count(), 8, "{written}");
    assert_eq!(written.lines().count(), 9);

    let walls = folder.json("thickness pin.step --part plate --samples 100 -o plate.ply");
    assert_near(&walls["min"], 5.0, 1e-9);
    assert_eq!(folder.json("info plate.ply")["max"], json!([40.0, 20.0, 5.0]));
}

#[test]
fn curved_faces_are_cut_to_a_tenth_of_the_tolerance_in_the_unit_of_the_job() {
    let folder = folder();
    let ring = (0..100).map(|at| (f64::from(at) * 0.02 * PI).sin_cos());
    let rows: String =
        ring.map(|(y, x)| format!("{},{},0.015\n", 0.02 + 0.004 * x, 0.01 + 0.004 * y)).collect();
    folder.write("ring.csv", format!("x [m],y [m],z [m]\n{rows}"));
    let diagonal = (40f64.powi(2) + 20f64.powi(2) + 25f64.powi(2)).sqrt();
    for (options, error) in [
        ("--tolerance 0.5mm", 5e-5),
        ("--tolerance -0.0001,0.0003", 2e-5),
        ("--tolerance 0.5mm --tessellation 0.002", 2e-6),
        ("--tolerance 0.5mm --tessellation 0.001in", 2.54e-5),
        ("", 1e-7 * diagonal),
    ] {
        let found = folder.json(&format!("distance ring.csv pin.step {options}"));
        assert_eq!(found["unit"], "m");
        assert_near(&found["tessellation"], error, 0.1 * error);
        assert_near(&found["max"], 0.55 * error, 0.5 * error);
    }
    let text = folder
        .text("distance ring.csv pin.step --tolerance 0.5mm --skip-part plate --report r.html");
    assert!(text.contains("tessellated to within 0.0000500 "), "{text}");
    let page = folder.read("r.html");
    assert!(page.contains("within 5e-5 m of the curved faces") && page.contains("Parts left out"));

    assert_near(
        &folder.json("compare pin.step pin.step --threshold 0.5 --samples 100")["tessellation"],
        0.05,
        1e-12,
    );
    assert_near(
        &folder.json("thickness pin.step --minimum 2 --samples 100")["tessellation"],
        0.02,
        1e-12,
    );
}

#[test]
fn a_tessellation_may_have_a_unit() {
    let folder = folder();
    assert_eq!(folder.json("info pin.step --tessellation 20um")["tessellation"], 0.02);
    assert_eq!(folder.json("info walls.ifc --tessellation 2mm")["tessellation"], 0.002);
    folder.assert_wrong_usage("info pin.step --tessellation 2kg", "--tessellation");
}

#[test]
fn a_tessellation_over_half_the_tolerance_is_refused() {
    let folder = folder();
    folder.text("convert pin.step pin.xyz");
    for command in [
        "inspect pin.xyz pin.step --tolerance 0.2",
        "distance pin.xyz pin.step --tolerance 0.0002m",
        "compare pin.xyz pin.step --threshold 0.2",
        "thickness pin.step --minimum 2",
    ] {
        let words = ["0.11 mm", "at most 0.1 mm", "--tessellation"];
        folder.assert_fails(&format!("{command} --tessellation 110um"), &words);
    }
    let found = folder.json("distance pin.xyz pin.step --tolerance 0.2 --tessellation 0.1");
    assert!(!found["warnings"].to_string().contains("curved faces"), "{found}");
}

#[test]
fn gaps_over_half_the_tolerance_are_warned_of() {
    let folder = folder();
    folder.text("convert pin.step pin.xyz");
    let text = folder.read("pin.step");
    let start = text.find("CYLINDRICAL_SURFACE").unwrap();
    folder.write("gap.step", text[..start].to_owned() + &text[start..].replacen(",4.", ",4.05", 1));
    for (tolerance, warns) in [(0.04, true), (1.0, false)] {
        let found = folder.json(&format!("distance pin.xyz gap.step --tolerance {tolerance}"));
        assert_eq!(found["warnings"].to_string().contains("curved faces"), warns, "{found}");
    }
}

#[test]
fn every_command_takes_the_options() {
    let folder = folder();
    folder.text("convert pin.step pin.xyz --tessellation 0.02");
    for command in [
        "info pin.step",
        "convert pin.step out.obj --force",
        "distance pin.xyz pin.step",
        "distance pin.step pin.xyz",
        "align pin.xyz pin.step --no-search",
        "filter pin.xyz --reference pin.step --within 1 -o kept.xyz --force",
        "compare pin.xyz pin.step --samples 100",
        "thickness pin.step --samples 100",
        "sdf pin.step --resolution 8 -o grid.npy --force",
        "surface -e p-1 --leaf p=pin.step --resolution 16 -o surface.ply --force",
        "render pin.xyz pin.step --size 64x64 -o picture.png --force",
        "render pin.step --level 1 --size 32x32 -o picture.png --force",
    ] {
        assert_eq!(folder.json(&format!("{command} --tessellation 0.02"))["tessellation"], 0.02);
        folder.assert_fails(&format!("{command} --skip-part bolt"), &["pin.step", "bolt"]);
        folder.assert_wrong_usage(&format!("{command} --tessellation 0"), "--tessellation");
    }
    folder.assert_fails("info points.csv --part pin", &["points.csv", "no parts"]);
    folder.assert_fails("sdf -e x --part pin -o none.npy", &["file of a mesh"]);
}

#[test]
fn patterns_go_to_the_reference_or_else_to_the_models() {
    let folder = folder();
    // The top of the pin is 20 above the plate.
    assert_near(&folder.json("distance pin.step pin.step --part plate")["max"], 20.0, 1e-9);
    assert_near(
        &folder.json("compare pin.step pin.step --part plate --samples 100")["hausdorff"],
        0.0,
        1e-9,
    );
    folder.text("convert pin.step plate.off --part plate");
    for files in ["pin.step plate.off", "plate.off pin.step"] {
        let found = folder.json(&format!("compare {files} --part plate --samples 100"));
        assert_near(&found["hausdorff"], 0.0, 1e-9);
    }
}
