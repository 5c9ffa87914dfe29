//! `nearfield render`.

use serde_json::json;

use crate::Folder;

/// The size in the header of a PNG file.
fn size_of_png(folder: &Folder, name: &str) -> [u32; 2] {
    let bytes = std::fs::read(folder.0.path().join(name)).unwrap();
    assert!(bytes.starts_with(b"\x89PNG"));
    [16, 20].map(|at| u32::from_be_bytes(bytes[at..at + 4].try_into().unwrap()))
}

#[test]
fn it_draws_the_distances_that_were_measured() {
    let folder = Folder::new();
    folder.text("distance points.csv cube.obj -o measured.ply");
    let command = "render measured.ply cube.obj -o a.png --color-by distance --size 90x60";
    let range = &folder.json(command)["range"];
    assert_eq!((range, size_of_png(&folder, "a.png")), (&json!([-5.0, 5.0]), [90, 60]));
    folder.assert_fails(command, &["a.png", "--force"]);
    assert_eq!(
        folder.json(&format!("{command} --force --range -1,2"))["range"],
        json!([-1.0, 2.0])
    );
}

#[test]
fn the_camera_follows_the_options() {
    let folder = Folder::new();
    let run =
        |options| folder.json(&format!("render cube.obj -o a.png --force --size 8x8 {options}"));
    let placed = run("--eye -3,0,0");
    assert_eq!((&placed["eye"][0], &placed["target"][0]), (&json!(-3.0), &json!(0.5)));
    assert!(run("--view top --up y --orthographic")["eye"][1].as_f64().unwrap() > 1.0);
    assert!(run("--zoom 2")["field_of_view"].as_f64().unwrap() < 16.0);
    let away = run("--eye 3,0,0 --target 9,0,0");
    assert_eq!(away["warnings"], json!(["the camera sees nothing of the scene"]));
}

#[test]
fn the_smallest_pictures_have_room_for_a_colour_bar() {
    let folder = Folder::new();
    for [width, height] in [[1, 1], [1, 300], [300, 1]] {
        folder.text(&format!(
            "render points.csv -o a.png --force --color-by z --size {width}x{height}"
        ));
        assert_eq!(size_of_png(&folder, "a.png"), [width, height]);
    }
}

#[test]
fn bad_input_is_refused() {
    let folder = Folder::new();
    folder.write("gaps.csv", "x,y,z,gap\n0,0,0,nan\n1,0,0,nan\n");
    folder.write("cube.png", folder.read("cube.obj"));
    folder.assert_fails("render points.csv -o a.png --color-by heat", &["heat", "z, intensity"]);
    folder
        .assert_fails("render gaps.csv -o a.png --color-by gap", &["gaps.csv", "no finite value"]);
    folder.assert_fails("render cube.obj -o a.jpg", &["a.jpg", ".png"]);
    folder.assert_fails("render cube.png -o cube.png --force", &["replace an input"]);
    folder.assert_fails("render points.csv -o a.png --device cuda", &["cuda"]);
    let wrong = [
        "--size 0x10",
        "--size 99999x10",
        "--size 100",
        "--antialias 0",
        "--zoom 0",
        "--point-size nan",
        "--up 0,0,0",
        "--eye inf,0,0",
        "--background pink",
        "--range 1,1 --color-by z",
    ];
    for option in wrong {
        let name = option.split(' ').next().unwrap();
        folder.assert_wrong_usage(&format!("render cube.obj -o a.png {option}"), name);
    }
}
