//! Tolerances, reports, and the commands around `distance`.

use serde_json::json;

use crate::{CUBE_FACES, CUBE_VERTICES, Folder};

fn with_example() -> Folder {
    let folder = Folder::new();
    folder.copy_example("b9_cloud.ply");
    folder.copy_example("b9_mesh.ply");
    folder
}

/// A square of 21 by 21 points at a height.
fn floor(height: f64) -> String {
    (0..441).map(|n| format!("{} {} {height}\n", n / 21, n % 21)).collect()
}

#[test]
fn a_share_that_is_not_reached_gives_status_3_and_every_output() {
    let folder = Folder::new();
    let measure = "distance points.csv cube.obj";
    let found = folder.json(&format!("{measure} --tolerance -0.1,2"));
    let counts = ["below", "within", "above", "passed"].map(|key| found[key].clone());
    assert_eq!(counts, [json!(1), json!(1), json!(1), json!(null)]);
    assert_eq!(folder.json(&format!("{measure} --tolerance 5 --require 100%"))["passed"], true);

    let failed = folder.run(&format!(
        "{measure} --tolerance 5 --require 0.7 --max-distance 3 -o out.csv --report r.html --json"
    ));
    let found: serde_json::Value = serde_json::from_slice(&failed.stdout).unwrap();
    assert_eq!((failed.status.code(), &found["share_within"]), (Some(3), &json!(2.0 / 3.0)));
    assert_eq!(folder.read("out.csv").lines().count(), 5);
    assert!(folder.read("r.html").contains("Failed"));
}

#[test]
fn settings_that_make_no_sense_are_wrong_usage() {
    let folder = Folder::new();
    for (arguments, name) in [
        ("distance points.csv cube.obj --require 0.9", "--tolerance"),
        ("distance points.csv cube.obj --tolerance 1 --require 95", "require"),
        ("distance points.csv cube.obj --tolerance -1", "tolerance"),
        ("distance points.csv cube.obj --tolerance 2,1", "tolerance"),
        ("distance points.csv cube.obj --tolerance nan", "tolerance"),
        ("align points.csv cube.obj --samples 5", "'--samples'"),
        ("filter points.csv -o out.csv", "choose a test"),
        ("filter points.csv -o out.csv --within 1", "--reference"),
        ("filter points.csv -o out.csv --thin 0", "thin"),
        ("thickness cube.obj --minimum -1", "minimum"),
        ("compare cube.obj cube.obj --threshold -1", "threshold"),
        ("change points.csv points.csv --cylinder-radius 0", "'--cylinder-radius'"),
    ] {
        folder.assert_wrong_usage(arguments, name);
    }
}

#[test]
fn unfit_inputs_are_refused_and_leave_no_file() {
    let folder = Folder::new();
    folder.write("sheet.obj", format!("{CUBE_VERTICES}f 1 2 3 4\n"));
    folder.write("floor.xyz", floor(0.0));
    folder.write("roof.xyz", floor(900.0));
    folder.write("old.html", "mine");
    for (arguments, words) in [
        ("align points.csv cube.obj -o a.csv --save-transform m.txt", "at least 6"),
        ("align floor.xyz roof.xyz --no-search --save-transform m.txt", "do not overlap"),
        ("align floor.xyz cube.obj --save-transform cube.obj --force", "cube.obj"),
        ("filter points.csv --outliers -o a.csv --rejected b.csv", "3 are left"),
        ("filter roof.xyz --reference cube.obj --within 1 -o a.csv", "no point passes"),
        ("filter floor.xyz --duplicates -o a.csv --rejected a.csv", "a.csv"),
        ("thickness sheet.obj -o a.ply --report r.html", "open"),
        ("thickness floor.xyz", "floor.xyz"),
        ("change floor.xyz roof.xyz --max-distance 5 -o a.csv --report r.html", "do not overlap"),
        ("compare floor.xyz cube.obj --report old.html", "old.html"),
        ("compare floor.xyz cube.obj --report r.pdf", ".html"),
        ("distance floor.xyz roof.xyz --exclude-boundary", "boundary"),
    ] {
        folder.assert_fails(arguments, &[words]);
    }
    assert_eq!(folder.read("old.html"), "mine");
}

#[test]
fn the_saved_matrix_moves_the_cloud_as_align_does() {
    let folder = with_example();
    folder.write("turn.txt", "0.6 -0.8 0 40\n0.8 0.6 0 -7\n0 0 1 3\n");
    folder.text("convert b9_cloud.ply turned.csv --transform turn.txt");
    let found = folder.json("align turned.csv b9_mesh.ply -o a.csv --save-transform m.txt");
    assert_eq!((&found["converged"], &found["warnings"]), (&json!(true), &json!([])));
    assert!((found["transform"][0][1].as_f64().unwrap() - 0.8).abs() < 1e-3, "{found}");
    folder.text("convert turned.csv b.csv --transform m.txt");
    assert!(folder.read("a.csv") == folder.read("b.csv"));
    let rms = folder.json("distance a.csv b9_mesh.ply")["rms"].as_f64().unwrap();
    assert!((rms - 0.2788).abs() < 0.002, "{rms}");
}

#[test]
fn an_aligned_cloud_is_in_the_references_coordinate_system() {
    let folder = with_example();
    let mut reference = nearfield::read_cloud(folder.0.path().join("b9_cloud.ply")).unwrap();
    reference.metadata.crs = nearfield::Crs::new("EPSG:25832");
    nearfield::write(
        folder.0.path().join("map.laz"),
        &nearfield::Geometry::Cloud(reference),
        false,
    )
    .unwrap();
    folder.text("align b9_cloud.ply map.laz --no-search -o moved.laz");
    assert!(folder.json("info moved.laz")["crs"].to_string().contains("25832"));
}

#[test]
fn align_says_that_a_plane_can_slide() {
    let folder = Folder::new();
    folder.write("floor.xyz", floor(0.0));
    folder.write("roof.xyz", floor(0.25));
    let output = folder.run("align roof.xyz floor.xyz --json");
    let found: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!((found["transform"][2][3].as_f64().unwrap() + 0.25).abs() < 1e-9, "{found}");
    assert_eq!(found["free"].as_array().unwrap().len(), 3);
    assert!(String::from_utf8_lossy(&output.stderr).contains("turning about (0, 0, 1)"));
}

#[test]
fn a_filter_splits_the_rows_with_their_attributes() {
    let folder = Folder::new();
    let intensities = |name| {
        let text = folder.read(name);
        text.lines().map(|line| line.rsplit(',').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    for (test, kept, rejected) in [
        ("--reference cube.obj --within 2", "7 8", "9 10"),
        ("--reference cube.obj --beyond 2", "10", "7 8 9"),
        ("--outliers -k 1 --sigma 1", "7 8", "9 10"),
        ("--thin 3", "7 10", "8 9"),
    ] {
        folder.text(&format!("filter points.csv {test} -o a.csv --rejected b.csv --force"));
        assert_eq!(
            ["a.csv", "b.csv"].map(intensities),
            [kept, rejected].map(|rows| format!("intensity {rows}"))
        );
    }
    assert_eq!(folder.json("filter points.csv --duplicates -o points.csv --force")["kept"], 3);
    assert_eq!(intensities("points.csv"), "intensity 7 8 10");
}

#[test]
fn thickness_is_written_onto_the_mesh_and_can_be_required() {
    let folder = Folder::new();
    folder.write("plate.obj", CUBE_VERTICES.replace(" 1\n", " 0.25\n") + CUBE_FACES);
    let found = folder.json("thickness plate.obj --minimum 0.2 --samples 500 -o walls.ply");
    assert!((found["min"].as_f64().unwrap() - 0.25).abs() < 1e-12 && found["passed"] == true);
    assert_eq!(found["area_share"], 1.0);
    let written = folder.json("info walls.ply");
    assert_eq!(
        (&written["triangles"], &written["attributes"]),
        (&json!(12), &json!(["scalar_thickness"]))
    );
    let thin = folder.run("thickness plate.obj --method sphere --samples 500 --minimum 0.3");
    assert_eq!(thin.status.code(), Some(3));
}

#[test]
fn change_writes_its_fields_at_the_core_points() {
    let folder = Folder::new();
    folder.write("floor.xyz", floor(0.0));
    folder.write("roof.xyz", floor(0.25));
    folder.write("core.csv", "x,y,z,id\n10,10,0,7\n99,0,0,8\n");
    let found =
        folder.json("change floor.xyz roof.xyz --core core.csv --cylinder-radius 1 -o a.csv");
    assert_eq!(["count", "degenerate", "significant"].map(|key| &found[key]), [1, 1, 1]);
    let text = folder.read("a.csv");
    let rows: Vec<_> = text.lines().collect();
    assert!(rows[0].starts_with("x,y,z,id,M3C2 distance,distance uncertainty,significant change,"));
    assert_eq!(rows[1], "10,10,0,7,0.25,0,1,0,0,5,5,0,0,1");
    assert!(rows[2].to_lowercase().starts_with("99,0,0,8,nan,nan,0,"), "{text}");
}

#[test]
fn change_takes_classes_and_moves_the_second_epoch() {
    let folder = Folder::new();
    let classed = |ground, trees| {
        let rows = floor(ground).replace('\n', " 2\n") + &floor(trees).replace('\n', " 5\n");
        format!("x y z classification\n{rows}")
    };
    folder.write("a.txt", classed(0.0, 1.0));
    folder.write("b.txt", classed(8.25, 11.0));
    folder.write("down.txt", "1 0 0 0\n0 1 0 0\n0 0 1 -8\n");
    let found = folder.json("change a.txt b.txt --classes ground --transform down.txt");
    assert_eq!(["count", "min", "max"].map(|key| &found[key]), [441.0, 0.25, 0.25]);
    folder.assert_fails("change a.txt b.txt --classes 9", &["chosen class"]);
}

#[test]
fn each_report_has_its_pictures_its_figure_and_its_command() {
    let folder = Folder::new();
    folder.write("floor.xyz", floor(0.0));
    folder.write("<b>.xyz", floor(0.375));
    for (command, figure) in [
        ("distance <b>.xyz floor.xyz", "0.375"),
        ("compare <b>.xyz floor.xyz", "Hausdorff"),
        ("change floor.xyz <b>.xyz", "441 of 441"),
        ("thickness cube.obj --samples 100", "Thinnest"),
    ] {
        folder.text(&format!("{command} --report r.html --force"));
        let page = folder.read("r.html");
        let name = command.split(' ').next().unwrap();
        assert!(page.contains(figure) && page.contains(&format!("nearfield {name} ")), "{command}");
        assert!(
            page.matches("data:image/png").count() >= 4 && !page.contains("<b>.xyz"),
            "{command}"
        );
    }
}
