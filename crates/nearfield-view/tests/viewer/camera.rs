//! Moving the camera.

use nearfield::picture::Side;

use crate::{CUBE, MIDDLE, Viewer, assert_near};

fn cube_from(side: Side, up: [f64; 3]) -> Viewer {
    let mut viewer = Viewer::new();
    viewer.load_text("cube.obj", CUBE);
    viewer.viewpoint.look_from(side, up);
    viewer.settle();
    viewer
}

#[test]
fn the_front_depends_on_what_is_up() {
    assert_near(cube_from(Side::Front, [0.0, 0.0, 1.0]).read(MIDDLE, "y").unwrap(), 0.0, 1e-12);
    assert_near(cube_from(Side::Front, [0.0, 1.0, 0.0]).read(MIDDLE, "z").unwrap(), 1.0, 1e-12);
}

#[test]
fn the_scene_follows_a_drag_and_reframing_brings_it_back() {
    let mut viewer = cube_from(Side::Front, [0.0, 0.0, 1.0]);
    viewer.viewpoint.set_orthographic(true);
    let framed = viewer.pixels();
    viewer.steer().pan([0.0, 30.0 / 121.0]);
    assert_near(viewer.read([0.5, 0.5 + 30.0 / 121.0], "z").unwrap(), 0.5, 1e-9);
    viewer.viewpoint.reframe();
    assert!(viewer.pixels() == framed);

    // A quarter turn to the right brings the left face round.
    viewer.steer().orbit([0.45, 0.0]);
    assert_near(viewer.read(MIDDLE, "x").unwrap(), 0.0, 1e-12);
}

#[test]
fn zooming_magnifies_and_never_breaks_the_camera() {
    let mut viewer = cube_from(Side::Front, [0.0, 0.0, 1.0]);
    viewer.viewpoint.set_orthographic(true);
    let wide = viewer.read([0.6, 0.5], "x").unwrap() - 0.5;
    viewer.steer().zoom(2.0);
    assert_near(viewer.read([0.6, 0.5], "x").unwrap() - 0.5, wide / 2.0, 1e-9);
    for factor in [1e300, 1e-300] {
        viewer.steer().zoom(factor);
        viewer.settle();
        assert_eq!(viewer.picture_failure(), None);
    }
}

#[test]
fn a_double_click_centres_the_place() {
    let mut viewer = cube_from(Side::Front, [0.0, 0.0, 1.0]);
    let x = viewer.read([0.65, 0.4], "x").unwrap();
    viewer.click([0.65, 0.4], true);
    assert_near(viewer.read(MIDDLE, "x").unwrap(), x, 1e-9);
}

#[test]
fn a_new_level_leaves_the_camera_where_it_is() {
    let mut viewer = Viewer::new();
    viewer.express("length(x, y, z) - 1");
    viewer.settle();
    let camera = viewer.frame().unwrap().camera;
    viewer.set_level(Some(-0.5));
    viewer.settle();
    assert_eq!(viewer.frame().unwrap().camera, camera);
}
