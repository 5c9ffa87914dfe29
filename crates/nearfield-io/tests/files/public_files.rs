//! Files that other programs wrote, against what established readers find in them.

use std::path::{Path, PathBuf};

use nearfield_io::{Kind, kind_of, read_mesh};
use serde_json::{Map, Value};

use crate::scratch::{Cloud, area_vectors};

#[test]
#[ignore = "needs NEARFIELD_FORMATS, a folder of sample files with an expected.json"]
fn they_match_established_readers() {
    let folder =
        PathBuf::from(std::env::var_os("NEARFIELD_FORMATS").expect("NEARFIELD_FORMATS is not set"));
    let files: Map<_, _> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(!files.is_empty(), "expected.json lists no file");
    for (name, expected) in &files {
        check(&folder.join(name), expected);
    }
}

fn check(path: &Path, expected: &Value) {
    let name = path.display();
    let mut points = Cloud::read(path).unwrap().chunk.points;
    if kind_of(path).unwrap() == Kind::Mesh {
        let mesh = read_mesh(path).unwrap();
        assert_eq!(expected["triangles"], mesh.faces.len(), "{name}");
        assert!(mesh.vertices == points, "{name}: the mesh and the cloud differ");
        let area: f64 = area_vectors(&mesh).map(|[x, y, z]| x.hypot(y).hypot(z)).sum();
        let error = (area / expected["area"].as_f64().unwrap() - 1.0).abs();
        assert!(error <= expected["area_rel_tol"].as_f64().unwrap_or(1e-9), "{name}: area {area}");
    } else {
        let stored = expected.get("records_in_file").unwrap_or(&expected["points"]);
        assert_eq!(*stored, points.len(), "{name}");
        points.retain(|point| point.iter().all(|value| value.is_finite()));
        assert_eq!(expected["points"], points.len(), "{name}");
    }
    // Poses and node transforms may be multiplied out in another order.
    let size = points.as_flattened().iter().fold(0.0, |size, value| value.abs().max(size));
    for axis in 0..3 {
        let values = || points.iter().map(|point| point[axis]);
        let min = values().fold(f64::INFINITY, f64::min);
        for (key, found) in [("min", min), ("max", values().fold(min, f64::max))] {
            let wanted = expected[key][axis].as_f64().unwrap();
            assert!((found - wanted).abs() <= 1e-14 * size, "{name}: {found} is not {wanted}");
        }
    }
}
