use serde_json::json;

use crate::{CUBE_VERTICES, Folder};

/// `floor.xyz`, with points 8 apart after one that is not finite, and `above.xyz`.
fn floor() -> Folder {
    let folder = Folder::new();
    folder.write("floor.xyz", "nan 0 0\n0 0 0\n8 0 0\n0 8 0\n8 8 0\n");
    folder.write("above.xyz", "4 0 3\n4 8 -7.5\n");
    folder
}

#[test]
fn the_summary_says_that_the_reference_is_a_cloud() {
    let folder = floor();
    folder.write("faceless.obj", CUBE_VERTICES);
    let text = folder.text("distance points.csv faceless.obj");
    assert!(text.contains("a cloud of 8 points") && text.contains("the nearest point\n"), "{text}");
    let text = folder.text("distance --plane above.xyz floor.xyz");
    assert!(text.contains("a cloud of 4 points") && text.contains("the 12 nearest"), "{text}");
    let report = folder.json("distance above.xyz floor.xyz --sign none --plane=3");
    let keys = ["reference", "sign", "closed", "plane", "min", "max"];
    assert_eq!(json!(keys.map(|key| &report[key])), json!(["cloud", "none", null, 3, 3.0, 7.5]));
}

#[test]
fn the_fields_hold_the_nearest_point_or_the_closest_point_on_the_plane() {
    let folder = floor();
    for (options, rows) in [
        ("", "4,0,3,5,0,0,0,1,4,0,3\n4,8,-7.5,8.5,0,8,0,3,4,0,-7.5\n"),
        ("--plane", "4,0,3,3,4,0,0,1,0,0,3\n4,8,-7.5,7.5,4,8,0,3,0,0,-7.5\n"),
        (
            "--plane --max-distance 6",
            "4,0,3,3,4,0,0,1,0,0,3\n4,8,-7.5,NaN,NaN,NaN,NaN,-1,NaN,NaN,NaN\n",
        ),
    ] {
        folder.text(&format!(
            "distance above.xyz floor.xyz -o out.csv --force --with index,offset,closest {options}"
        ));
        let header = "x,y,z,C2C absolute distances,closest x,closest y,closest z,nearest index,offset x,offset y,offset z";
        assert_eq!(folder.read("out.csv"), format!("{header}\n{rows}"));
    }
}

#[test]
fn a_second_run_replaces_the_field_without_a_warning() {
    let folder = floor();
    folder.text("distance above.xyz floor.xyz -o first.ply");
    assert_eq!(folder.json("distance first.ply floor.xyz -o second.ply")["warnings"], json!([]));
    assert_eq!(
        folder.read("second.ply").matches("double scalar_C2C_absolute_distances\n").count(),
        1
    );
}

#[test]
fn a_setting_for_the_other_kind_of_reference_is_an_error() {
    let folder = floor();
    folder.write("lost.xyz", "nan nan nan\n");
    for (reference, options, cause) in [
        ("floor.xyz", "--sign winding", "`winding` needs a mesh"),
        ("floor.xyz", "--sign normal", "`normal` needs a mesh"),
        ("floor.xyz", "--flip", "`flip`"),
        ("floor.xyz", "--with face", "not `face`"),
        ("cube.obj", "--with index", "not `index`"),
        ("cube.obj", "--plane", "needs a cloud"),
        ("lost.xyz", "", "no finite point"),
    ] {
        folder.assert_fails(
            &format!("distance above.xyz {reference} -o out.ply {options}"),
            &[reference, cause],
        );
    }
    folder.assert_wrong_usage("distance above.xyz floor.xyz --plane=2", "--plane");
}
