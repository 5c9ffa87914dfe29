//! `sdf`, `surface`, and `render` on fields.

use nearfield::field::Grid;
use serde_json::json;

use crate::Folder;

#[test]
fn a_grid_holds_the_distances_with_its_layout_in_every_format() {
    let folder = Folder::new();
    for name in ["grid.npy", "grid.npz", "grid.vti"] {
        let report =
            folder.json(&format!("sdf cube.obj --box -1,-1,-1,2,2,2 --spacing 0.5 -o {name}"));
        assert_eq!(
            (&report["shape"], &report["origin"]),
            (&json!([7, 7, 7]), &json!([-1.0, -1.0, -1.0]))
        );
        let grid = Grid::read(folder.0.path().join(name)).unwrap();
        assert_eq!((grid.layout().spacing, grid.layout().origin), ([0.5; 3], [-1.0; 3]));
        let info = folder.json(&format!("info {name}"));
        assert_eq!(info["kind"], "grid");
        for key in ["shape", "origin", "spacing", "count", "min", "max"] {
            assert_eq!(info[key], report[key], "{key}");
        }
        assert_eq!(grid.values()[(3 * 7 + 3) * 7..][..7], [1.0, 0.5, 0.0, -0.5, 0.0, 0.5, 1.0]);
        assert_eq!(
            folder.json(&format!("surface {name} --level -0.25 -o back.ply --force"))["triangles"],
            8
        );
    }
    assert_eq!(folder.json("sdf cube.obj -o usual.npz")["shape"], json!([128, 128, 128]));
}

#[test]
fn bands_and_training_samples() {
    let folder = Folder::new();
    let grid = "sdf cube.obj --box -1,-1,-1,2,2,2 --shape 7 --band 0.25";
    let clamped = folder.json(&format!("{grid} -o clamped.vti"));
    assert_eq!(
        (&clamped["count"], &clamped["min"], &clamped["max"]),
        (&json!(343), &json!(-0.25), &json!(0.25))
    );
    assert_eq!(folder.json(&format!("{grid} --sparse -o sparse.npz"))["count"], 26);
    let wide = folder.json("sdf cube.obj --band 3 --shape 8 --padding 0 -o wide.npy");
    assert_eq!(wide["box"], json!([[-3.0, -3.0, -3.0], [4.0, 4.0, 4.0]]));
    for (name, rest) in [("a", "--seed 1"), ("b", "--seed 1 --threads 1"), ("c", "--seed 2")] {
        assert_eq!(
            folder.json(&format!("sdf cube.obj --samples 3000 {rest} -o {name}.npz"))["count"],
            3000
        );
    }
    assert!(
        folder.read("a.npz") == folder.read("b.npz")
            && folder.read("a.npz") != folder.read("c.npz")
    );
}

#[test]
fn surfaces_of_offsets_clouds_and_expressions_are_closed() {
    let folder = Folder::new();
    let pi = std::f64::consts::PI;
    for (source, area) in [
        ("cube.obj --level 0.5", 6.0 + 4.0 * pi),
        ("cube.obj --field mls --tolerance 0.01", 6.0),
        ("points.csv --level 0.9", 3.0 * 4.0 * pi * 0.81),
        ("part-0.5 --leaf part=cube.obj", 6.0 + 4.0 * pi),
        ("length(x,y,z)-7", 4.0 * pi * 49.0),
        ("-e max(length(x,y,z)-1,-part) --leaf part=cube.obj", 4.25 * pi),
    ] {
        let report = folder.json(&format!("surface {source} --resolution 96 -o out.ply --force"));
        let info = folder.json("info out.ply");
        assert_eq!(
            (&info["closed"], &info["triangles"]),
            (&json!(true), &report["triangles"]),
            "{source}"
        );
        assert!((info["area"].as_f64().unwrap() / area - 1.0).abs() < 0.02, "{source}: {info}");
        assert_eq!(report["warnings"], json!([]), "{source}");
    }
}

#[test]
fn doubtful_results_get_a_warning() {
    let folder = Folder::new();
    folder.text("sdf cube.obj --field winding --resolution 16 -o filled.npz");
    for (command, warning) in [
        ("surface z --resolution 9 -o a.stl", "is capped"),
        ("surface filled.npz --level 0.5 -o b.ply", "0.5 - g"),
        ("render filled.npz --level 0.5 --size 9x9 -o c.png", "0.5 - g"),
        ("surface cube.obj --sign none --level 0.05 --resolution 9 -o d.ply", "fall to pieces"),
        ("sdf filled.npz --padding 1 -o e.npz", "padding is not used"),
    ] {
        assert!(folder.json(command)["warnings"].to_string().contains(warning), "{command}");
    }
    let mended = folder.json("surface 0.5-g --leaf g=filled.npz --resolution 16 -o f.ply");
    assert_eq!(mended["warnings"], json!([]));
}

#[test]
fn an_expression_of_a_grid_keeps_its_box_unless_its_solid_ends_beyond_it() {
    let folder = Folder::new();
    folder.text("sdf length(x,y,z)-70 --box -99,-99,-99,99,99,99 --shape 19 -o ball.npz");
    folder.text("sdf (1-sign(g))/2 --leaf g=ball.npz --box -99,-99,-99,99,99,99 -o filled.npz");
    let solid = folder.json("surface 0.5-g --leaf g=filled.npz -o solid.ply");
    assert_eq!((&solid["shape"], &solid["warnings"]), (&json!([19, 19, 19]), &json!([])));
    assert_eq!(folder.json("info solid.ply")["shells"], 1);

    let grown = folder.json("surface g-80 --leaf g=ball.npz --resolution 32 -o grown.ply");
    let reach = folder.json("info grown.ply")["max"][0].as_f64().unwrap();
    assert!(grown["warnings"] == json!([]) && (149.0..151.0).contains(&reach), "{grown} {reach}");
}

#[test]
fn a_missing_surface_is_explained() {
    let folder = Folder::new();
    folder.assert_fails(
        "surface max(abs(x)-50,abs(y)-50,abs(z)-0.1) -o out.ply",
        &["too thin for the spacing", "finer samples"],
    );
    std::fs::write(folder.0.path().join("sheet.obj"), "v 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n")
        .unwrap();
    for command in ["surface sheet.obj -o out.ply", "render sheet.obj -o out.png"] {
        folder.assert_fails(&format!("{command} --level -9"), &["no surface", "the mesh is open"]);
    }
    folder.assert_fails("render cube.obj length(x,y,z)-1 -o out.png", &["the first source"]);
}

#[test]
fn fields_are_drawn_alone_and_with_meshes_and_clouds() {
    let folder = Folder::new();
    folder.text("sdf cube.obj --resolution 16 -o grid.vti");
    for sources in ["grid.vti", "cube.obj points.csv --level 0.1", "cube.obj --field winding"] {
        assert_eq!(
            folder.json(&format!("render {sources} --size 40x30 -o a.png --force"))["warnings"],
            json!([])
        );
    }
    let tinted = "render length(x,y,z)-3 cube.obj --leaf part=cube.obj --color-by part --size 90x60 -o b.png";
    let range = folder.json(tinted)["range"].clone();
    assert!(
        (1.26..1.4).contains(&range[0].as_f64().unwrap())
            && (range[1].as_f64().unwrap() - 3.0).abs() < 0.01
    );
}

#[test]
fn bad_input_says_what_is_wrong_and_leaves_no_file() {
    let folder = Folder::new();
    folder.assert_fails("surface x+*y -o out.ply", &["column 3", "found '*'"]);
    folder.assert_fails("surface absent.stl -o out.ply", &["absent.stl"]);
    folder.assert_fails(
        "surface cube.obj --level -9 -o out.ply",
        &["no surface at level -9", "from -0.5 to"],
    );
    folder.assert_fails("render cube.obj --level -9 -o out.png", &["no surface at level -9"]);
    folder.assert_fails("surface points.csv -o out.ply", &["no surface at level 0"]);
    folder.assert_fails(
        "surface length(x,y)-5 -o out.ply",
        &["from (-2.0, -2.0, -2.0) to (2.0, 2.0, 2.0)", "--box"],
    );
    folder.assert_fails("surface cube.obj --field winding --sign none -o out.ply", &["no sign"]);
    folder.assert_fails(
        "sdf cube.obj --shape 8 --band 1e-7 --sparse -o out.npz",
        &["no sample lies within 1e-7", "spacing of 1.7e-1"],
    );
    // The band is 0.02 thick over an area of 6, and a cell is 2e-5 wide: 1.5e13 samples.
    folder.assert_fails(
        "sdf cube.obj --spacing 2e-5 --band 0.01 --sparse -o out.npz",
        &["about 1.", "e13 samples in the band", "TB"],
    );
    folder.assert_fails("surface points.csv --field winding -o out.ply", &["only a mesh"]);
    folder.assert_fails("surface cube.obj -o cube.obj --force", &["would replace an input"]);
    folder.assert_fails("surface cube.obj -o out.png", &["out.png"]);
    folder.assert_fails(
        "sdf cube.obj --cube 100000 -o out.npy",
        &["100000 x 100000 x 100000", "8000 TB"],
    );
    folder.assert_fails("sdf cube.obj --samples 9 -o out.vti", &["must end in .npz"]);
    folder.assert_fails("sdf cube.obj --device cuda -o out.npy", &["cuda: "]);
    for (options, name) in [
        ("--resolution 1", "--resolution"),
        ("--spacing -1", "--spacing"),
        ("--resolution 9 --spacing 1", "--spacing"),
        ("--box 0,0,0,1,1,0", "--box"),
        ("--band 0", "--band"),
        ("--sparse", "--band"),
        ("--samples 9 --near 2", "--near"),
        ("--field mls --tolerance 3", "--tolerance"),
    ] {
        folder.assert_wrong_usage(&format!("sdf cube.obj -o out.npz {options}"), name);
    }
}

#[test]
fn stl_leaves_out_the_faces_that_float32_collapses() {
    let folder = Folder::new();
    // Samples lie on the level, and the vertices of their edges crowd around them.
    let command = "surface abs(x-9)+abs(y-9)+abs(z-9)-3 --box 5,5,5,13,13,13 --shape 9 -o gem.stl";
    let report = folder.json(command);
    let info = folder.json("info gem.stl");
    let dropped = report["triangles"].as_u64().unwrap() - info["triangles"].as_u64().unwrap();
    assert!(dropped > 0 && report["warnings"].to_string().contains(&format!("{dropped} faces in")));
    assert_eq!((&info["closed"], &info["degenerate_faces"]), (&json!(true), &json!(0)));
    assert_eq!(info["non_manifold_edges"], 0);
}
