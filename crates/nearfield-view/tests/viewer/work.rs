//! Work goes from coarse to fine, and gives way to newer requests.

use std::ops::ControlFlow;

use nearfield::field::{Expression, FieldKind, Sampler, region_around};
use nearfield::picture::{Layer, RenderOptions, Scene};
use nearfield::{Error, IndexOptions};
use nearfield_view::model::{FieldSource, Method, Monitor, Quality};

use crate::{CUBE, Viewer};

#[test]
fn surfaces_and_pictures_come_coarse_first() {
    let mut viewer = Viewer::new();
    viewer.express("length(x, y, z) - 1");
    let mut triangles = Vec::new();
    let mut qualities = Vec::new();
    viewer.settle_with(|controller| {
        let digits = |summary: String| summary.replace(|letter: char| !letter.is_numeric(), "");
        triangles.extend(
            controller.surface().map(|made| digits(made.summary()).parse::<u32>().unwrap()),
        );
        qualities.extend(controller.frame().map(|frame| frame.quality));
    });
    assert!(3 * triangles[0] < *triangles.last().unwrap(), "{triangles:?}");
    assert!(matches!(qualities[..], [Quality::Draft(2..), .., Quality::Final]), "{qualities:?}");
}

#[test]
fn a_drag_gets_drafts_only() {
    let mut viewer = Viewer::new();
    viewer.load_text("cube.obj", CUBE);
    for is_moving in [true, false] {
        viewer.is_moving = is_moving;
        viewer.steer().orbit([0.1, 0.0]);
        viewer.settle();
        assert_eq!(viewer.frame().unwrap().quality == Quality::Final, !is_moving);
    }
}

#[test]
fn a_stale_surface_is_never_shown() {
    let mut viewer = Viewer::new();
    viewer.express("length(x, y, z) - 1");
    viewer.document.surface.resolution = Some(40);
    viewer.settle();
    viewer.set_level(Some(0.5));
    viewer.update();
    viewer.set_level(Some(0.25));
    viewer.settle_with(|controller| assert_ne!(controller.surface().unwrap().level, 0.5));
    assert_eq!(viewer.surface().unwrap().level, 0.25);
}

#[test]
fn meshing_and_tracing_obey_a_cancel() {
    let mut viewer = Viewer::new();
    let cube = viewer.load_text("cube.obj", CUBE);
    viewer.edit_field(|field| {
        (field.source, field.kind) = (FieldSource::File(cube), FieldKind::Distance)
    });
    viewer.document.surface.method = Method::RayTracing;
    viewer.settle();
    let cancelled = Monitor::default();
    let spec = viewer.frame().unwrap().spec.clone();
    cancelled.cancel();
    let meshed =
        viewer.field().unwrap().surface(Default::default(), IndexOptions::default(), &cancelled);
    assert!(matches!(meshed, Err(Error::Cancelled)));

    let traced = spec.render(Quality::Final, IndexOptions::default(), &cancelled);
    assert!(matches!(traced, Err(Error::Cancelled)));
}

#[test]
fn tracing_in_parts_changes_no_pixel() {
    let mut viewer = Viewer::new();
    let text = "max(length(x, y, z) - 1, 0.5 - length(x, y))";
    viewer.document.surface.method = Method::RayTracing;
    viewer.express(text);
    let pixels = viewer.pixels();
    let sampler = Sampler::new(Expression::new(text).unwrap()).unwrap();
    let region = region_around(sampler.field(), 0.0, 0.05).unwrap();
    let scene = Scene::new([Layer::field(&sampler, 0.0, region).unwrap()]);
    let camera = viewer.frame().unwrap().camera;
    let options = RenderOptions::default().size(161, 121);
    let whole = scene.render(&camera, &options, |_| ControlFlow::Continue(())).unwrap();
    assert!(pixels == whole.pixels());
}
