//! Opening, hiding and closing, and the file dialog.

use std::ops::ControlFlow;

use nearfield::picture::{ColorBy, RenderOptions, Scene, Side};
use nearfield_view::controller::Export;

use crate::{CUBE, PROBE, Viewer};

#[test]
fn the_picture_is_that_of_the_library() {
    let mut viewer = Viewer::new();
    let items = ["b9_cloud.ply", "b9_mesh.ply"].map(|name| viewer.load_example(name));
    assert_eq!(items.each_ref().map(|item| item.summary()), ["22,300 points", "10,174 triangles"]);
    let models = items.map(|item| item.model().unwrap().clone());
    let scene = Scene::from_models(&models, &ColorBy::Auto).unwrap();
    let options = RenderOptions::default().size(161, 121);
    let camera = scene.frame(Side::Oblique.camera([0.0, 0.0, 1.0]), &options).unwrap();
    let picture = scene.render(&camera, &options, |_| ControlFlow::Continue(())).unwrap();
    assert!(viewer.pixels() == picture.pixels());
}

#[test]
fn a_model_opens_in_the_unit_of_the_one_before_it() {
    let mut viewer = Viewer::new();
    let tops = ["walls.ifc", "pin.step"].map(|name| {
        let item = viewer.load_example(name);
        item.model().unwrap().points().iter().map(|point| point[2]).fold(0.0, f64::max)
    });
    assert!((tops[0] - 2.5).abs() < 1e-6 && (tops[1] - 0.025).abs() < 1e-12, "{tops:?}");
}

#[test]
fn a_bad_file_is_named_and_loses_nothing() {
    let mut viewer = Viewer::new();
    viewer.load_text("cube.obj", CUBE);
    let before = viewer.pixels();
    std::fs::write(viewer.path("cut.ply"), "ply\nformat ascii 1.0\n").unwrap();
    std::fs::write(viewer.path("void.xyz"), "nan nan nan\n").unwrap();
    for name in ["cut.ply", "void.xyz", "absent.las"] {
        viewer.controller.open([viewer.path(name)]);
        assert!(viewer.pixels() == before);
        assert!(viewer.last_error().contains(name), "{}", viewer.last_error());
    }
    assert_eq!(viewer.document.entries().len(), 1);
}

#[test]
fn hiding_and_closing_uncover_what_is_behind() {
    let mut viewer = Viewer::new();
    let cube = viewer.load_text("cube.obj", CUBE);
    let probe = viewer.load_text("probe.csv", PROBE);
    viewer.document.look.point_size = Some(3.0);
    crate::assert_near(viewer.top(), 1.0, 1e-12);
    viewer.document.show(&cube, false);
    assert_eq!(viewer.top(), 0.75);
    viewer.document.close(&probe);
    viewer.settle();
    assert!(viewer.frame().is_none() && viewer.pick.is_none());
    viewer.document.show(&cube, true);
    crate::assert_near(viewer.top(), 1.0, 1e-12);
}

#[test]
fn a_pick_of_a_field_goes_with_that_field() {
    let mut viewer = Viewer::new();
    viewer.express("length(x, y, z) - 1");
    assert_eq!(viewer.read(crate::MIDDLE, "level"), Some(0.0));
    viewer.express("length(x, y, z) - 2");
    viewer.settle();
    assert!(viewer.surface().is_some() && viewer.pick.is_none());
}

#[test]
fn every_file_gets_a_name_that_an_expression_accepts() {
    let mut viewer = Viewer::new();
    for name in ["my part.obj", "my-part.obj", "max.obj", "3d.obj"] {
        viewer.load_text(name, CUBE);
    }
    let names: Vec<_> = viewer.document.entries().iter().map(|entry| &*entry.name).collect();
    assert_eq!(names, ["my_part", "my_part_2", "max_2", "_3d"]);
}

#[test]
fn a_dialog_opens_and_saves_and_starts_where_the_last_one_ended() {
    let mut viewer = Viewer::new();
    let cube = viewer.path("cube.obj");
    std::fs::write(&cube, CUBE).unwrap();
    viewer.browse(None, |_| None);
    viewer.settle();
    assert!(viewer.document.entries().is_empty() && viewer.notices.is_empty());

    viewer.browse(None, |_| Some(cube));
    viewer.settle();
    assert_eq!(viewer.document.entries()[0].name, "cube");

    viewer.browse(Some(Export::Picture), |folder| Some(folder.join("picture.png")));
    viewer.settle();
    let saved = std::fs::read(viewer.path("picture.png")).unwrap();
    assert!(saved == viewer.frame().unwrap().picture.to_png());
}
