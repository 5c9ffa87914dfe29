use serde_json::json;

use crate::Folder;

/// `floor.csv`: a triangle, an outlier and a point that is not finite, with wrong normals.
fn floor(normal: &str) -> Folder {
    let folder = Folder::new();
    let rows =
        ["0,0,0", "1,0,0", "0,1,0", "9,9,9", "nan,0,0"].map(|point| format!("{point},1,0,0,7\n"));
    folder.write("floor.csv", format!("x,y,z,{normal},intensity\n{}", rows.concat()));
    folder
}

#[test]
fn normals_replace_the_old_ones_and_nan_is_counted() {
    for normal in ["nx,ny,nz", "Nx,Ny,Nz", "normal_x,normal_y,normal_z"] {
        let folder = floor(normal);
        let report = folder.json("normals floor.csv --radius 2 -o out.csv");
        let keys = ["count", "degenerate", "skipped", "warnings"];
        assert_eq!(json!(keys.map(|key| &report[key])), json!([3, 1, 1, []]));
        assert_eq!(
            folder.read("out.csv"),
            "x,y,z,intensity,nx,ny,nz\n0,0,0,7,0,0,1\n1,0,0,7,0,0,1\n0,1,0,7,0,0,1\n\
             9,9,9,7,NaN,NaN,NaN\nNaN,0,0,7,NaN,NaN,NaN\n"
        );
    }
}

#[test]
fn ply_has_the_bare_names_once() {
    let folder = floor("a,b,c");
    folder.text("normals floor.csv -o first.ply");
    folder.text("normals first.ply -o second.ply");
    let end =
        "scalar_intensity\nproperty double nx\nproperty double ny\nproperty double nz\nend_header";
    assert!(folder.read("first.ply").contains(end));
    assert_eq!(folder.read("second.ply"), folder.read("first.ply"));
}

#[test]
fn a_viewpoint_or_an_axis_turns_them() {
    let folder = floor("nx,ny,nz");
    for option in ["--viewpoint -5,2,-0.5", "--axis -1,0,-1"] {
        folder.text(&format!("normals {option} floor.csv -k 3 -o out.csv --force"));
        assert_eq!(folder.read("out.csv").lines().nth(1), Some("0,0,0,7,0,0,-1"));
    }
}

#[test]
fn bad_input_is_named() {
    let folder = floor("nx,ny,nz");
    folder.write("header.csv", "x,y,z\n");
    folder.assert_fails("normals floor.csv -o floor.csv", &["--force"]);
    folder.assert_fails("normals header.csv -o out.ply", &["header.csv", "no point"]);
    for options in
        ["-k 2", "--radius -1", "--axis 0,0,0", "--viewpoint 1,2", "--axis 0,0,1 --viewpoint 0,0,0"]
    {
        let name = options.split(' ').next().unwrap();
        folder.assert_wrong_usage(&format!("normals floor.csv -o out.ply {options}"), name);
    }
}
