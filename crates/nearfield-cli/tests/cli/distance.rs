use serde_json::json;

use crate::{CUBE_FACES, CUBE_VERTICES, Folder};

#[test]
fn the_readme_shows_what_its_example_prints() {
    let folder = Folder::new();
    folder.copy_example("b9_cloud.ply");
    folder.copy_example("b9_mesh.ply");
    let text = folder.text("distance b9_cloud.ply b9_mesh.ply");
    assert!(text.contains("22,300") && text.contains("0.27884"), "{text}");
    let readme = include_str!("../../../../README.md");
    assert!(
        text.lines().take_while(|line| !line.contains(" to ")).all(|line| readme.contains(line)),
        "{text}"
    );
}

#[test]
fn devices_and_threads_change_no_byte() {
    let folder = Folder::new();
    folder.copy_example("b9_cloud.ply");
    folder.copy_example("b9_mesh.ply");
    let outputs = ["--threads 1", "--threads 3 --device cpu", "--device brute"].map(|options| {
        folder.text(&format!(
            "distance b9_cloud.ply b9_mesh.ply -o out.csv --force --with face {options}"
        ));
        folder.read("out.csv")
    });
    assert!(outputs[0] == outputs[1] && outputs[0] == outputs[2]);
}

#[test]
fn every_row_is_kept_and_counted_once() {
    let folder = Folder::new();
    let report = folder.json(
        "distance points.csv cube.obj -o out.csv --max-distance 2 --with offset,face,closest",
    );
    for (key, value) in [
        ("count", 2.0),
        ("skipped", 1.0),
        ("beyond", 1.0),
        ("min", -0.125),
        ("max", 2.0),
        ("mean", 0.9375),
        ("std", 1.0625),
    ] {
        assert_eq!(report[key], value, "{key}");
    }
    assert_eq!((&report["sign"], &report["device"]), (&json!("winding"), &json!("cpu")));
    let rows: Vec<Vec<f64>> = (folder.read("out.csv").lines().skip(1))
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect();
    assert!(folder.read("out.csv").starts_with(
        "x,y,z,intensity,C2M signed distances,closest x,closest y,closest z,face,offset x,offset y,offset z\n"
    ));
    assert_eq!(rows[0], [0.75, 0.25, 3.0, 7.0, 2.0, 0.75, 0.25, 1.0, 2.0, 0.0, 0.0, 2.0]);
    assert_eq!(rows[1][4], -0.125);
    assert!(rows[2..].iter().all(|row| row[4].is_nan() && row[8] == -1.0));
    assert_eq!((rows.len(), rows[3][3]), (4, 10.0));
}

#[test]
fn ply_fields_have_cloudcompares_names_and_are_not_added_twice() {
    let folder = Folder::new();
    folder.text("distance points.csv cube.obj -o first.ply");
    folder.text("distance first.ply cube.obj -o second.ply");
    folder.text("distance points.csv cube.obj -o unsigned.ply --sign none");
    assert_eq!(
        folder.read("second.ply").matches("property double scalar_C2M_signed_distances\n").count(),
        1
    );
    assert!(
        folder.read("unsigned.ply").contains("property double scalar_C2M_absolute_distances\n")
    );
}

#[test]
fn flip_swaps_signs_but_leaves_unsigned_distances() {
    let folder = Folder::new();
    assert_eq!(folder.json("distance points.csv cube.obj --flip")["min"], -5.0);
    assert_eq!(folder.json("distance points.csv cube.obj --flip --sign none")["min"], 0.125);
}

#[test]
fn nothing_within_reach_gives_no_figures() {
    let report = Folder::new().json("distance points.csv cube.obj --max-distance 0");
    assert_eq!(
        (&report["count"], &report["beyond"], &report["rms"]),
        (&json!(0), &json!(3), &json!(null))
    );
}

#[test]
fn a_transform_moves_points_and_turns_normals() {
    let folder = Folder::new();
    let headers = ["nx,ny,nz", "normal_x,normal_y,normal_z", "Nx,Ny,Nz"];
    for (header, matrix) in headers.iter().zip([
        "0 -1 0 0.5\n1 0 0 -0.5\n0 0 1 3\n0 0 0 1\n",
        "# three rows\r\n0,-1,0,0.5\r\n1,0,0,-0.5\r\n0,0,1,3\r\n",
        "0 -1 0 5.000000000000000001e-01\n1 0 0 -0.50000000000000000001\n0 0 1 3\n0 0 0 1",
    ]) {
        folder.write("normals.csv", format!("x,y,z,{header}\n1,0,0,1,0,0\n"));
        folder.write("matrix.txt", matrix);
        folder.text("distance normals.csv cube.obj --transform matrix.txt -o out.csv --force");
        let row = folder.read("out.csv").lines().nth(1).unwrap().to_owned();
        let row: Vec<f64> = row.split(',').map(|cell| cell.parse().unwrap()).collect();
        assert_eq!(row, [0.5, 0.5, 3.0, 0.0, 1.0, 0.0, 2.0]);
    }
}

#[test]
fn turned_and_inverted_meshes_get_a_warning() {
    let folder = Folder::new();
    folder.write(
        "turned.obj",
        CUBE_VERTICES.to_owned() + &CUBE_FACES.replace("f 1 4 3 2", "f 2 3 4 1"),
    );
    folder.write("inverted.obj", CUBE_VERTICES.replace("v 1", "v -1") + CUBE_FACES);
    folder.write("centre.xyz", "-0.5 0.5 0.5\n0.75 0.5 0.125\n");
    for (mesh, warning, least) in
        [("turned.obj", "2 of 12", -0.125), ("inverted.obj", "`normal`", -0.5)]
    {
        let stderr =
            String::from_utf8(folder.run(&format!("distance centre.xyz {mesh}")).stderr).unwrap();
        assert!(
            stderr.starts_with(&format!("warning: {mesh}: ")) && stderr.contains(warning),
            "{stderr}"
        );
        assert_eq!(folder.json(&format!("distance centre.xyz {mesh}"))["min"], least);
    }
}

#[test]
fn extremes_are_printed_if_only_the_faces_have_values() {
    let folder = Folder::new();
    folder.write("bar.txt", "4 0 0 -1.5\n0 0.5 0 0.25\n0 0 0.5 0.25\n");
    let text = folder.text("distance cube.obj cube.obj --transform bar.txt --max-distance 1");
    assert!(text.contains("min         -0.25") && !text.contains("mean"), "{text}");
}
