//! Colouring by values, and reading them.

use nearfield::{DistanceOptions, Sign};
use nearfield_view::model::Paint;

use crate::{CUBE, MIDDLE, PROBE, Viewer, assert_near};

#[test]
fn a_click_reads_the_exact_distance_of_its_point() {
    let mut viewer = Viewer::new();
    let cloud = viewer.load_example("b9_cloud.ply");
    let mesh = viewer.load_example("b9_mesh.ply");
    assert_eq!(viewer.frame().unwrap().picture.range(), None);
    viewer.document.paint(&cloud, Paint::Distance { to: mesh.clone(), sign: Sign::Auto });
    viewer.document.show(&mesh, false);
    let mut places = (3..8).map(|tenths| [0.4, f64::from(tenths) / 10.0]);
    let roof = places.find(|&place| viewer.read(place, "point").is_some()).unwrap();
    let point = cloud.model().unwrap().points()[viewer.read(roof, "point").unwrap() as usize];
    let index = mesh.model().unwrap().mesh().unwrap();
    let wanted = index.distance(&[point], DistanceOptions::default()).unwrap()[0];
    assert_eq!(viewer.read(roof, "distance"), Some(wanted));
    assert_eq!(viewer.read(roof, "x"), Some(point[0]));
    assert!(viewer.frame().unwrap().picture.range().is_some());
    assert_eq!(viewer.read([0.01, 0.01], "x"), None);

    viewer.document.close(&mesh);
    viewer.settle();
    assert_eq!(viewer.frame().unwrap().picture.range(), None);
}

#[test]
fn each_paint_gives_its_own_value() {
    let mut viewer = Viewer::new();
    let cube = viewer.load_text("cube.obj", CUBE);
    let probe = viewer.load_text("probe.csv", PROBE);
    let other = viewer.load_text("other.xyz", "0.5 3.5 4.75\n9 9 9\n");
    viewer.document.show(&cube, false);
    viewer.document.show(&other, false);
    viewer.document.look.point_size = Some(100.0);
    for (paint, label, wanted) in [
        (Paint::Distance { to: cube.clone(), sign: Sign::Auto }, "distance", -0.25),
        (Paint::Distance { to: cube.clone(), sign: Sign::None }, "distance", 0.25),
        (Paint::Distance { to: other, sign: Sign::Auto }, "distance", 5.0),
        (Paint::Attribute("intensity".into()), "value", 7.0),
        (Paint::Plain, "intensity", 7.0),
    ] {
        viewer.document.paint(&probe, paint);
        assert_eq!(viewer.read(MIDDLE, label), Some(wanted));
    }

    viewer.document.show(&cube, true);
    viewer.document.show(&probe, false);
    viewer.document.paint(&cube, Paint::Distance { to: probe, sign: Sign::Auto });
    viewer.top();
    assert_near(viewer.read(MIDDLE, "distance").unwrap(), 0.75, 1e-12);
}

#[test]
fn faulty_colours_are_explained_and_keep_the_picture() {
    let mut viewer = Viewer::new();
    let cloud = viewer.load_text("cloud.csv", "x,y,z,gap\n0,0,0,nan\n1,1,1,nan\n");
    let plain = viewer.pixels();
    viewer.document.paint(&cloud, Paint::Attribute("gap".into()));
    assert!(viewer.pixels() == plain && viewer.paint_failure(&cloud).is_some());

    viewer.document.paint(&cloud, Paint::Attribute("z".into()));
    let colored = viewer.pixels();
    viewer.document.look.range = Some([2.0, 1.0]);
    assert!(viewer.pixels() == colored && viewer.picture_failure().unwrap().contains("range"));
    viewer.document.look.range = None;
    viewer.settle();
    assert_eq!(viewer.picture_failure(), None);
}
