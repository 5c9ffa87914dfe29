//! What pictures show.

use std::ops::ControlFlow;

use nearfield::picture::{
    Camera, ColorBy, ColorMap, Element, Layer, Model, Picture, RenderOptions, Scene, Side,
};
use nearfield::{Attribute, Cloud, Column, Error, FileErrorKind, IndexOptions, MeshIndex};

use crate::samples::{MAP_ORIGIN, sphere};

const UP: [f64; 3] = [0.0, 0.0, 1.0];
const FACES: [[u32; 3]; 2] = [[0, 1, 2], [0, 2, 3]];
const RED: [u8; 3] = [200, 0, 0];
const GREEN: [u8; 3] = [0, 200, 0];

/// A level square around the z axis.
fn square(half: f64, z: f64) -> Layer {
    let corners = [[-half, -half, z], [half, -half, z], [half, half, z], [-half, half, z]];
    Layer::mesh(MeshIndex::new(&corners, &FACES).unwrap())
}

/// Looks down, with x and y from -1 to 1 across the picture.
fn overhead() -> Camera {
    let mut camera = Camera::new([0.0, 0.0, 1.0], [0.0; 3]);
    (camera.field_of_view, camera.orthographic) = (90.0, true);
    camera
}

fn small() -> RenderOptions {
    RenderOptions::default().size(100, 100).background([0; 4])
}

fn draw(scene: &Scene, camera: Camera, options: RenderOptions) -> Picture {
    scene.render(&camera, &options, |_| ControlFlow::Continue(())).unwrap()
}

fn framed(scene: &Scene, side: Side) -> Picture {
    draw(scene, scene.frame(side.camera(UP), &small()).unwrap(), small())
}

fn at(picture: &Picture, column: usize, row: usize) -> [u8; 4] {
    picture.pixels()[row * picture.width() as usize + column]
}

/// In pixels.
fn covered(picture: &Picture) -> f64 {
    picture.pixels().iter().map(|pixel| f64::from(pixel[3]) / 255.0).sum()
}

fn message<T: std::fmt::Debug>(outcome: Result<T, Error>) -> String {
    outcome.unwrap_err().to_string()
}

#[test]
fn a_square_covers_just_its_pixels_and_its_edges_are_blended() {
    let picture = draw(&Scene::new([square(0.51, 0.0)]), overhead(), small());
    let alphas = [23, 24, 25, 74, 75, 76].map(|column| at(&picture, column, 50)[3]);
    assert_eq!(alphas, [0, 128, 255, 255, 128, 0]);
    assert!((covered(&picture) - 51.0 * 51.0).abs() < 1.0);
}

#[test]
fn perspective_halves_what_is_twice_as_far() {
    let mut camera = overhead();
    camera.orthographic = false;
    let area = |z, camera| covered(&draw(&Scene::new([square(0.4, z)]), camera, small()));
    assert_eq!([area(0.0, camera), area(-1.0, camera), area(2.0, camera)], [1600.0, 400.0, 0.0]);
    assert_eq!(area(-1.0, camera.zoom(2.0)), 1600.0);
}

#[test]
fn both_sides_of_a_face_are_lit_alike() {
    let scene = Scene::new([square(1.0, 0.0)]);
    assert_eq!(at(&framed(&scene, Side::Top), 50, 40), at(&framed(&scene, Side::Bottom), 50, 40));
}

#[test]
fn meshes_and_clouds_hide_each_other_by_depth_in_any_order() {
    let points = vec![[-0.3, 0.0, 0.3], [0.3, 0.0, -0.3], [0.8, 0.0, -0.3], [0.0, 0.0, 2.0]];
    let layers = [square(0.5, 0.0).color(RED), Layer::cloud(points).unwrap().color(GREEN)];
    for scene in [Scene::new(layers.clone()), Scene::new(layers.into_iter().rev())] {
        let picture = draw(&scene, overhead(), small().point_size(8.0));
        let is_green = |column| at(&picture, column, 50)[1] > at(&picture, column, 50)[0];
        assert_eq!([35, 65, 90, 50].map(is_green), [true, false, true, false]);
    }
}

#[test]
fn a_point_has_the_size_that_is_asked_for() {
    let scene = Scene::new([Layer::cloud(vec![[0.0; 3]]).unwrap()]);
    let area = covered(&draw(&scene, overhead(), small().point_size(20.0).antialias(4)));
    assert!((area - 314.16).abs() < 2.0, "{area}");
}

#[test]
fn values_take_the_colours_of_their_map() {
    // Face 0 lies at the lower right.
    let colors = |map, values: [f64; 2]| {
        let mut scene = Scene::new([square(1.0, 0.0).values("v", values.to_vec()).unwrap()]);
        (scene.color_map, scene.range, scene.color_bar) = (map, Some([-1.0, 3.0]), false);
        let picture = draw(&scene, overhead(), small());
        [at(&picture, 80, 80), at(&picture, 20, 20)]
    };
    // A matte face that looks at the eye keeps 92% of its colour.
    let is_lit = |pixel: [u8; 4], color: [u8; 3]| {
        (0..3).all(|at| (f64::from(pixel[at]) - 0.92 * f64::from(color[at])).abs() < 3.0)
    };
    let [low, high] = colors(ColorMap::Viridis, [-1.0, 99.0]);
    assert!(is_lit(low, [68, 1, 84]) && is_lit(high, [253, 231, 37]), "{low:?} {high:?}");
    let [zero, missing] = colors(ColorMap::BlueRed, [0.0, f64::NAN]);
    assert!(is_lit(zero, [242, 239, 238]) && is_lit(missing, [150; 3]), "{zero:?} {missing:?}");
    let [low, high] = colors(ColorMap::Gray, [-1.0, 3.0]);
    assert!(is_lit(low, [0; 3]) && is_lit(high, [255; 3]), "{low:?} {high:?}");
}

#[test]
fn the_default_range_leaves_out_outliers_and_is_never_empty() {
    let range = |name: &str, value: fn(u32) -> f64| {
        let values: Vec<_> = (0..101).map(value).collect();
        let layer = Layer::cloud(sphere(101, 1)).unwrap().values(name, values).unwrap();
        framed(&Scene::new([layer]), Side::Front).range().unwrap()
    };
    assert_eq!(range("v", |n| if n == 100 { 1e30 } else { n.into() }), [1.0, 99.0]);
    assert_eq!(range("v", |n| f64::from(n) - 20.0), [-79.0, 79.0]);
    assert_eq!(range("z", |n| f64::from(n) - 20.0), [-19.0, 79.0]);
    assert_eq!(range("v", |_| 4.0), [2.0, 6.0]);
}

#[test]
fn the_colour_bar_runs_upwards_beside_the_scene() {
    let scene = Scene::new([square(9.0, 0.0).values("v", vec![1.0, 2.0]).unwrap()]);
    let picture = draw(&scene, overhead(), small().size(600, 400));
    let strip = (0..600).find(|&column| at(&picture, column, 0)[3] == 0).unwrap();
    let has = |row, color| (strip..600).any(|column| at(&picture, column, row) == color);
    assert!(has(80, [253, 231, 37, 255]) && has(320, [68, 1, 84, 255]));
    assert_eq!(picture.pick(strip as u32, 200).unwrap(), None);
}

#[test]
fn a_pick_gives_the_element_its_place_and_its_value() {
    let mesh = square(0.5, 0.0).vertex_values("x", vec![-5.0, 5.0, 5.0, -5.0], FACES.to_vec());
    let points = vec![[f64::NAN; 3], [0.81, -0.41, 0.25]];
    let cloud = Layer::cloud(points).unwrap().values("x", vec![0.0, 7.0]);
    let mut scene = Scene::new([mesh.unwrap(), cloud.unwrap()]);
    scene.color_bar = false;
    let picture = draw(&scene, overhead(), small());

    let face = picture.pick(30, 35).unwrap().unwrap();
    assert_eq!((face.layer, face.element), (0, Element::Face(1)));
    let found = face.position.into_iter().chain(face.value);
    assert!(found.zip([-0.39, 0.29, 0.0, -3.9]).all(|(a, b)| (a - b).abs() < 1e-12), "{face:?}");
    let point = picture.pick(90, 70).unwrap().unwrap();
    assert_eq!((point.layer, point.element), (1, Element::Point(1)));
    assert_eq!((point.position, point.value), ([0.81, -0.41, 0.25], Some(7.0)));
    assert_eq!([(5, 5), (0, u32::MAX)].map(|(x, y)| picture.pick(x, y).unwrap()), [None; 2]);
}

#[test]
fn each_side_sees_its_own_point() {
    let sides = [Side::Right, Side::Left, Side::Back, Side::Front, Side::Top, Side::Bottom];
    let tip = |n: usize| [0, 1, 2].map(|axis| [1.0, -1.0][n % 2] * f64::from(axis == n / 2));
    let scene = Scene::new([Layer::cloud((0..6).map(tip).collect::<Vec<_>>()).unwrap()]);
    for (number, side) in sides.into_iter().enumerate() {
        let pick = framed(&scene, side).pick(50, 50).unwrap();
        assert_eq!(pick.unwrap().element, Element::Point(number), "{side}");
    }
}

#[test]
fn a_camera_orbits_and_pans() {
    let front = Camera::new([0.0, -2.0, 0.0], [0.0; 3]);
    let is_near = |a: [f64; 3], b: [f64; 3]| (0..3).all(|at| (a[at] - b[at]).abs() < 1e-2);
    assert!(is_near(front.orbit(90.0, 0.0).eye, [2.0, 0.0, 0.0]));
    assert!(is_near(front.orbit(0.0, 400.0).eye, [0.0, 0.0, 2.0]));
    assert!(is_near(front.approach(4.0).eye, [0.0, -0.5, 0.0]));
    assert!(is_near(overhead().pan(0.5, 0.25).target, [1.0, 0.5, 0.0]));
}

#[test]
fn a_framed_picture_is_the_same_at_any_scale_and_place() {
    let picture = |scale: f64, origin: [f64; 3]| {
        let moved = |point: [f64; 3]| [0, 1, 2].map(|at| origin[at] + scale * point[at]);
        let corners = [[-2.0, -2.0, 0.0], [2.0, -2.0, 0.0], [2.0, 2.0, 0.0], [-2.0, 2.0, 0.0]];
        let mesh = Layer::mesh(MeshIndex::new(&corners.map(moved), &FACES).unwrap());
        let cloud = Layer::cloud(sphere(5000, 2).into_iter().map(moved).collect::<Vec<_>>());
        framed(&Scene::new([mesh, cloud.unwrap()]), Side::Oblique)
    };
    let plain = picture(1.0, [0.0; 3]);
    let is_used = |column| (0..100).any(|row| at(&plain, column, row)[3] > 0);
    assert_eq!([3, 6, 93, 96].map(is_used), [false, true, true, false]);
    for other in [picture(1e-9, [0.0; 3]), picture(1e9, [0.0; 3]), picture(0.1, MAP_ORIGIN)] {
        let pairs = plain.pixels().as_flattened().iter().zip(other.pixels().as_flattened());
        assert!(pairs.filter(|(a, b)| a.abs_diff(**b) > 2).count() < 10);
    }
}

#[test]
fn a_worker_thread_sees_progress_and_can_cancel() {
    let (scene, options) = (Scene::new([square(1.0, 0.0)]), small().size(400, 400));
    let work = || {
        let mut shares = Vec::new();
        let note = |done: nearfield::Progress| {
            shares.push(done.share);
            ControlFlow::Continue(())
        };
        (scene.render(&overhead(), &options, note).unwrap(), shares)
    };
    let (_, shares) = std::thread::scope(|scope| scope.spawn(work).join().unwrap());
    assert!(shares.len() > 4 && shares.is_sorted() && shares.last() == Some(&1.0));
    let stopped = scene.render(&overhead(), &options, |_| ControlFlow::Break(()));
    assert!(matches!(stopped, Err(Error::Cancelled)));
}

#[test]
fn a_model_shows_its_own_colours_at_any_depth_and_finds_names() {
    let model = |green: Column, other: Column| {
        let mut cloud = Cloud::new(vec![[0.0; 3]]);
        let named =
            [("red", &other), ("green", &green), ("blue", &other), ("scalar_Gap_mm", &other)];
        cloud.attributes = named.map(|(name, values)| Attribute::new(name, values.clone())).into();
        Model::new(cloud, IndexOptions::default()).unwrap()
    };
    let middle = |model: &Model, color_by| {
        at(&framed(&Scene::new([model.layer(&color_by).unwrap()]), Side::Top), 50, 50)
    };
    let bytes = model(Column::U8(vec![255]), Column::U8(vec![0]));
    let green = middle(&bytes, ColorBy::Auto);
    assert!(green[0] == 0 && green[1] > 150);
    assert_eq!(
        middle(&model(Column::U16(vec![65_535]), Column::U16(vec![0])), ColorBy::Auto),
        green
    );
    assert_eq!(
        middle(&model(Column::F32(vec![1.0]), Column::F32(vec![0.0])), ColorBy::Auto),
        green
    );
    let black = model(Column::U8(vec![0]), Column::U8(vec![0]));
    assert_eq!(middle(&black, ColorBy::Auto), middle(&bytes, ColorBy::Plain));

    let named = |name: &str| bytes.layer(&ColorBy::Values(name.into()));
    assert!(named("gapmm").is_ok() && named("gap").is_ok());
    assert!(message(named("re")).ends_with("x, y, z, red, green, blue, scalar_Gap_mm"));
}

#[test]
fn saving_replaces_a_file_only_when_asked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.png");
    let picture = framed(&Scene::new([square(1.0, 0.0)]), Side::Top);
    std::fs::write(&path, "kept").unwrap();
    let refused = picture.save(&path, false);
    assert!(matches!(refused, Err(Error::File(error)) if error.kind() == FileErrorKind::Exists));
    picture.save(&path, true).unwrap();
    assert_eq!(std::fs::read(&path).unwrap(), picture.to_png());
}

#[test]
fn bad_input_is_named() {
    let mesh = || square(1.0, 0.0);
    assert!(message(Scene::new([]).frame(overhead(), &small())).contains("no layer"));
    assert!(message(Layer::cloud(vec![[f64::NAN; 3]])).contains("no finite point"));
    assert!(message(mesh().values("v", vec![f64::NAN; 2])).contains("no finite value"));
    assert!(message(mesh().values("v", vec![0.0; 3])).contains("2 entries"));
    assert!(message(mesh().vertex_values("v", vec![0.0; 3], FACES.to_vec())).contains("too few"));
    let scene = Scene::new([mesh()]);
    assert!(message(scene.frame(overhead(), &small().size(0, 9))).contains("0x9"));
    assert!(message(scene.frame(Camera::new(UP, UP), &small())).contains("must differ"));
}
