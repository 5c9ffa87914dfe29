//! The fields and their surfaces.

use nearfield::Sign;
use nearfield::field::{FieldKind, Region, Resolution, Sampler};
use nearfield_view::model::{FieldSource, Method};

use crate::{CUBE, PROBE, Viewer, assert_near};

const METHODS: [Method; 2] = [Method::MarchingCubes, Method::RayTracing];

#[test]
fn each_field_of_a_mesh_has_its_surface_in_the_right_place() {
    let mut viewer = Viewer::new();
    let cube = viewer.load_text("cube.obj", CUBE);
    viewer.size = [41, 31];
    viewer.edit_field(|field| field.source = FieldSource::File(cube));
    assert!(!viewer.document.is_shown(&viewer.document.entries()[0]));
    for (kind, sign, level, top) in [
        (FieldKind::Distance, Sign::Auto, Some(-0.25), 0.75),
        (FieldKind::Distance, Sign::None, Some(0.25), 1.25),
        (FieldKind::Winding, Sign::Auto, None, 1.0),
        (FieldKind::Mls, Sign::Auto, None, 1.0),
    ] {
        viewer.edit_field(|field| (field.kind, field.sign) = (kind, sign));
        if level.is_some() {
            viewer.set_level(level);
        }
        for method in METHODS {
            viewer.document.surface.method = method;
            assert_near(viewer.top(), top, 0.02);
            assert_eq!(viewer.field_failure(), None);
            assert_eq!(
                viewer.frame().unwrap().spec.stage.is_traced(),
                method == Method::RayTracing
            );
        }
    }
    viewer.edit_field(|field| field.source = FieldSource::None);
    assert_near(viewer.top(), 1.0, 1e-12);
    assert!(viewer.surface().is_none());
}

#[test]
fn a_cloud_starts_at_a_level_that_has_a_surface() {
    let mut viewer = Viewer::new();
    let cloud = viewer.load_example("b9_cloud.ply");
    viewer.edit_field(|field| field.source = FieldSource::File(cloud));
    viewer.settle();
    assert!(viewer.field_failure().is_none() && viewer.surface().unwrap().level > 0.0);
}

#[test]
fn a_grid_becomes_the_field_until_it_is_closed() {
    let mut viewer = Viewer::new();
    let height = Sampler::new(|[_, _, z]: [f64; 3]| z + 10.0).unwrap();
    let layout = Resolution::Longest(9).over(Region { min: [0.0; 3], max: [1.0; 3] }).unwrap();
    height.sample(layout).unwrap().write(viewer.path("ramp.npz"), false).unwrap();
    let grid = viewer.load(viewer.path("ramp.npz"));
    assert_eq!(viewer.field().unwrap().levels, [10.0, 11.0]);
    viewer.document.surface.resolution = None;
    assert_near(viewer.top(), 0.5, 1e-3);
    viewer.set_level(Some(10.3));
    assert_near(viewer.top(), 0.3, 1e-3);
    viewer.document.close(&grid);
    viewer.settle();
    assert!(viewer.frame().is_none() && viewer.field().is_none());
}

#[test]
fn an_expression_names_the_open_files() {
    let mut viewer = Viewer::new();
    viewer.load_text("cube.obj", CUBE);
    viewer.load_text("probe.csv", PROBE);
    viewer.express("max(cube, 0.4 - probe)");
    for method in METHODS {
        viewer.document.surface.method = method;
        assert_near(viewer.top(), 0.35, 0.01);
    }
}

#[test]
fn a_faulty_expression_or_level_is_explained_and_keeps_the_surface() {
    for method in METHODS {
        let mut viewer = Viewer::new();
        viewer.document.surface.method = method;
        viewer.express("length(x, y, z) - 1");
        let ball = viewer.pixels();
        viewer.express("x + nope");
        assert!(viewer.pixels() == ball);
        assert!(
            viewer.field_failure().unwrap().contains("column 5"),
            "{:?}",
            viewer.field_failure()
        );

        viewer.express("length(x, y, z) - 1");
        viewer.set_level(Some(-3.0));
        assert!(viewer.pixels() == ball);
        assert!(
            viewer.field_failure().unwrap().contains("from -1.0 to"),
            "{:?}",
            viewer.field_failure()
        );
        viewer.set_level(Some(1.0));
        viewer.update();
        assert_eq!(viewer.field_failure(), None);
        assert_near(viewer.top(), 2.0, 0.01);
        assert_eq!(viewer.field_failure(), None);
    }
}

#[test]
fn a_traced_field_with_nothing_to_show_says_so() {
    let mut viewer = Viewer::new();
    viewer.document.surface.method = Method::RayTracing;
    // Its bounds cannot rule a surface out.
    viewer.express("sin(40*x) - sin(40*x) + 0.5");
    viewer.settle();
    assert!(viewer.surface().unwrap().warning.as_ref().unwrap().contains("from 0.5 to 0.5"));
}

#[test]
fn a_faulty_first_expression_leaves_its_files_in_sight() {
    let mut viewer = Viewer::new();
    viewer.load_text("cube.obj", CUBE);
    let before = viewer.pixels();
    viewer.express("max(cube - 1, z*)");
    assert!(viewer.pixels() == before && viewer.field_failure().is_some());
}
