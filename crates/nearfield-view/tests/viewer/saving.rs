//! Saving pictures and meshes.

use nearfield_view::controller::Export;
use nearfield_view::model::Method;

use crate::{CUBE, Viewer, assert_near};

#[test]
fn a_file_is_replaced_only_after_a_yes() {
    for (export, name) in [(Export::Picture, "old.png"), (Export::Mesh, "old.stl")] {
        let mut viewer = Viewer::new();
        let path = viewer.path(name);
        std::fs::write(&path, "precious").unwrap();
        viewer.express("length(x, y, z) - 1");
        for replace in [false, true] {
            viewer.save(export, &path);
            viewer.settle();
            assert_eq!(viewer.question(), Some(&*path));
            assert_eq!(std::fs::read(&path).unwrap(), b"precious");
            viewer.answer(replace);
            viewer.settle();
            assert_eq!(viewer.question(), None);
            assert_eq!(std::fs::read(&path).unwrap() != b"precious", replace);
        }
    }
}

#[test]
fn a_file_that_the_dialog_has_confirmed_is_replaced_without_a_second_question() {
    let mut viewer = Viewer::new();
    viewer.load_text("cube.obj", CUBE);
    let path = viewer.path("old.png");
    std::fs::write(&path, "precious").unwrap();
    let chosen = path.clone();
    viewer.browse(Some(Export::Picture), |_| Some(chosen));
    viewer.settle();
    assert_eq!(viewer.question(), None);
    assert!(std::fs::read(&path).unwrap() == viewer.frame().unwrap().picture.to_png());
}

#[test]
fn an_early_save_gets_the_finished_work() {
    let mut viewer = Viewer::new();
    let paths = ["ball.png", "meshed.ply", "traced.ply"].map(|name| viewer.path(name));
    viewer.express("length(x, y, z) - 1");
    viewer.save(Export::Picture, &paths[0]);
    viewer.save(Export::Mesh, &paths[1]);
    viewer.settle();
    assert!(std::fs::read(&paths[0]).unwrap() == viewer.frame().unwrap().picture.to_png());
    viewer.document.surface.method = Method::RayTracing;
    viewer.save(Export::Mesh, &paths[2]);
    viewer.settle();

    let [meshed, traced] = [1, 2].map(|place| nearfield::read_mesh(&paths[place]).unwrap());
    assert!(meshed.vertices == traced.vertices && meshed.faces == traced.faces);
    assert_eq!(2 * meshed.vertices.len(), meshed.faces.len() + 4);
    for [x, y, z] in meshed.vertices {
        assert_near(x.hypot(y).hypot(z), 1.0, 3e-4);
    }
}

#[test]
fn a_save_that_cannot_be_done_says_why_and_leaves_no_file() {
    let mut viewer = Viewer::new();
    viewer.load_text("cube.obj", CUBE);
    let mut assert_refused = |expression: Option<&str>, export, name: &str, cause: &str| {
        expression.inspect(|text| viewer.express(text));
        let path = viewer.path(name);
        viewer.save(export, &path);
        viewer.settle();
        assert!(viewer.last_error().contains(cause) && !path.exists(), "{}", viewer.last_error());
    };
    assert_refused(None, Export::Picture, "cube.jpg", ".png");
    assert_refused(None, Export::Picture, "absent/cube.png", "absent");
    assert_refused(None, Export::Mesh, "none.ply", "no field");
    assert_refused(Some("cube - 0.1"), Export::Mesh, "cube.abc", "cube.abc");
    assert_refused(Some("cube + 9"), Export::Mesh, "stale.ply", "no surface");
}

#[test]
fn saves_can_be_cancelled() {
    let mut viewer = Viewer::new();
    let paths = ["running.ply", "waiting.ply", "later.png"].map(|name| viewer.path(name));
    viewer.document.surface.method = Method::RayTracing;
    viewer.document.surface.resolution = Some(1000);
    viewer.express("length(x, y, z) - 1");
    viewer.settle();
    viewer.save(Export::Mesh, &paths[0]);
    viewer.save(Export::Mesh, &paths[1]);
    viewer.update();
    assert!(viewer.is_saving());
    viewer.cancel_saving();
    viewer.save(Export::Picture, &paths[2]);
    viewer.settle();
    assert_eq!(paths.map(|path| path.exists()), [false, false, true]);
}
