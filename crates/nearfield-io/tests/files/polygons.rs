use std::collections::HashMap;

use crate::scratch::{area_vectors, mesh};

/// Checks an anticlockwise outline from every first corner, in both directions and in three planes.
fn assert_triangulates(outline: &[[i32; 2]], area: f64) {
    let count = outline.len();
    for (first, reversed) in (0..count).flat_map(|first| [(first, false), (first, true)]) {
        let normal_axis = first % 3;
        let mut corners: Vec<_> = (0..count).map(|i| (first + i) % count).collect();
        if reversed {
            corners.reverse();
        }
        let mut file = String::new();
        for &[u, v] in outline {
            let mut vertex = [5_400_000, u + 600_000, v];
            vertex.rotate_right(normal_axis);
            file += &format!("v {} {} {}\n", vertex[0], vertex[1], vertex[2]);
        }
        file +=
            &corners.iter().fold("f".to_owned(), |face, corner| format!("{face} {}", corner + 1));
        let read = mesh("polygon.obj", &file).unwrap();

        let sign = if reversed { -1.0 } else { 1.0 };
        let areas: Vec<_> = area_vectors(&read).map(|normal| sign * normal[normal_axis]).collect();
        assert!(areas.iter().all(|&area| area >= 0.0), "a face is turned in\n{file}");
        assert_eq!(areas.iter().sum::<f64>(), area, "{file}");

        let mut balance = HashMap::new();
        let inner = read.faces.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]);
        let outer = (0..count).map(|i| (corners[(i + 1) % count] as u32, corners[i] as u32));
        for (from, to) in inner.chain(outer) {
            *balance.entry((from.min(to), from.max(to))).or_insert(0) +=
                if from < to { 1 } else { -1 };
        }
        assert!(balance.values().all(|&walks| walks == 0), "an edge is unmatched in\n{file}");
    }
}

#[test]
fn a_dart() {
    assert_triangulates(&[[0, 0], [2, 1], [4, 0], [2, 4]], 6.0);
}

#[test]
fn a_comb() {
    let teeth = [
        [0, 0],
        [5, 0],
        [5, 3],
        [4, 3],
        [4, 1],
        [3, 1],
        [3, 3],
        [2, 3],
        [2, 1],
        [1, 1],
        [1, 3],
        [0, 3],
    ];
    assert_triangulates(&teeth, 11.0);
}

#[test]
fn collinear_and_repeated_corners() {
    assert_triangulates(
        &[[0, 0], [1, 0], [2, 0], [2, 1], [2, 1], [1, 1], [1, 2], [0, 2], [0, 1]],
        3.0,
    );
    assert_triangulates(&[[0, 0], [1, 1], [3, 3], [2, 2]], 0.0);
}

#[test]
fn a_hole_behind_a_bridge() {
    let ring = [[0, 0], [3, 0], [3, 3], [0, 3], [0, 0], [1, 1], [1, 2], [2, 2], [2, 1], [1, 1]];
    assert_triangulates(&ring, 8.0);
}
