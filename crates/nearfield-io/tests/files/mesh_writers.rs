use std::fs;

use nearfield_io::{Attribute, Chunk, Column, Contents, Mesh, read_mesh};

use crate::scratch::{Cloud, Scratch, assert_fails, write};

const FORMATS: [&str; 5] = ["a.ply", "a.stl", "a.obj", "a.off", "a.glb"];
const TRIANGLE: [[f64; 3]; 3] = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.5]];

struct Output {
    file: Scratch,
    warning: String,
    mesh: Mesh,
    cloud: Cloud,
}

fn output(
    name: &str,
    points: &[[f64; 3]],
    faces: &[[u32; 3]],
    columns: &[(&str, Column)],
) -> Output {
    let file = Scratch::named(name);
    let attributes = Vec::from_iter(columns.iter().map(|it| Attribute::new(it.0, it.1.kind())));
    let contents = Contents { faces: Some(faces.to_vec()), ..Contents::new(&attributes, &[]) };
    let columns = columns.iter().map(|it| it.1.clone()).collect();
    let warning = write(&file.path, contents, &Chunk { points: points.to_vec(), columns });
    let warning = warning.unwrap().unwrap_or_default();
    let mesh = read_mesh(&file.path).unwrap();
    let cloud = Cloud::read(&file.path).unwrap();
    assert_eq!(format!("{:?}", mesh.vertices), format!("{:?}", cloud.chunk.points));
    assert_eq!(cloud.unread, [""; 0], "{name}");
    Output { file, warning, mesh, cloud }
}

fn triangle(name: &str, columns: &[(&str, Column)]) -> Output {
    output(name, &TRIANGLE, &[[0, 1, 2]], columns)
}

fn colours(column: Column) -> Vec<(&'static str, Column)> {
    ["red", "green", "blue"].map(|name| (name, column.clone())).into()
}

#[test]
fn seeded_meshes_come_back_exact_or_within_the_reported_rounding() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.u32(3..40);
        let size = 10f64.powi(random.i32(-4..4));
        let centre = if seed % 3 == 0 { [512_345.678, 5_412_345.001, 80.0] } else { [0.0; 3] };
        let is_single = seed % 3 == 1;
        let narrow = |value: f64| if is_single { f64::from(value as f32) } else { value };
        let points =
            Vec::from_iter((0..count).map(|_| centre.map(|c| narrow(c + size * random.f64()))));
        let faces = Vec::from_iter((0..count).map(|i| [i, (i + 1) % count, random.u32(..count)]));
        for name in FORMATS {
            let Output { mesh, warning, .. } = output(name, &points, &faces, &[]);
            let bound = warning.split_once("by up to ").map_or(0.0, |it| it.1.parse().unwrap());
            let may_round = matches!(name, "a.stl" | "a.glb") && !is_single;
            assert!(bound <= if may_round { 2e-6 * size } else { 0.0 }, "{seed} {warning}");
            assert!(name == "a.stl" || mesh.faces == faces, "{seed} {name}");
            assert_eq!(mesh.faces.len(), faces.len());
            for (&read, &given) in mesh.faces.as_flattened().iter().zip(faces.as_flattened()) {
                let [x, y, z] = [0, 1, 2]
                    .map(|axis| mesh.vertices[read as usize][axis] - points[given as usize][axis]);
                assert!(x.hypot(y).hypot(z) <= bound, "{seed} {name}: {warning}");
            }
        }
    }
}

#[test]
fn stl_is_ascii_only_where_float32_is_too_coarse() {
    for (shift, is_ascii, is_rounded) in
        [(0.0, false, false), (0.1, false, true), (5e6 + 0.1, true, false)]
    {
        let points = TRIANGLE.map(|point| point.map(|value| value + shift));
        let Output { file, warning, .. } = output("a.stl", &points, &[[0, 1, 2]], &[]);
        assert_eq!(fs::read(&file.path).unwrap().starts_with(b"solid"), is_ascii);
        assert_eq!(warning.contains("float32 moves vertices"), is_rounded);
    }
}

#[test]
fn colours_and_normals_are_kept() {
    let mut columns = colours(Column::U8(vec![0, 51, 255]));
    let normals = [("nx", 0.0), ("ny", -1.0), ("nz", 0.0)];
    columns.extend(normals.map(|(name, value)| (name, Column::F32(vec![value; 3]))));
    for name in ["a.ply", "a.obj", "a.off", "a.glb"] {
        let Output { cloud, warning, .. } = triangle(name, &columns);
        assert_eq!(warning, "");
        let expected = if name == "a.obj" { 0.2 } else { 51.0 };
        assert_eq!(cloud.column("green").number(1), Some(expected), "{name}");
        assert_eq!(cloud.column("ny").number(2), Some(-1.0), "{name}");
    }
    assert!(triangle("a.stl", &columns).warning.contains("the attributes \"red\""));
}

#[test]
fn deep_colours_keep_their_depth() {
    let deep = Column::U16(vec![1, 40_000, 65_535]);
    assert_eq!(*triangle("a.glb", &colours(deep.clone())).cloud.column("red"), deep);
    let read = triangle("a.off", &colours(deep)).cloud;
    assert_eq!(*read.column("red"), Column::F64(vec![1.0 / 65_535.0, 40_000.0 / 65_535.0, 1.0]));
    for name in ["a.obj", "a.off", "a.glb"] {
        let warning = triangle(name, &colours(Column::F32(vec![0.5, 1.5, f32::NAN]))).warning;
        assert!(warning.contains("out of range"), "{name}");
    }
}

#[test]
fn glb_keeps_other_attributes_as_far_as_float32_can() {
    let columns = [
        ("class", Column::I8(vec![-128, 0, 127])),
        ("a \"name\"", Column::U16(vec![0, 1, 65_535])),
        ("id", Column::U32(vec![1, 2, 1 << 24])),
        ("time", Column::F64(vec![0.1; 3])),
        ("gap", Column::F32(vec![f32::NAN; 3])),
        ("nx", Column::F32(vec![0.0; 3])),
        ("ny", Column::F32(vec![0.0; 3])),
        ("nz", Column::F32(vec![2.0; 3])),
    ];
    let Output { cloud, warning, .. } = triangle("a.glb", &columns);
    assert!(warning.ends_with("\"gap\"; the digits of \"time\" beyond float32"), "{warning}");
    for (name, column) in [&columns[0], &columns[1], &columns[7]] {
        assert_eq!(cloud.column(name), column);
    }
    assert_eq!(*cloud.column("id"), Column::F32(vec![1.0, 2.0, 16_777_216.0]));
    for name in ["a.obj", "a.off"] {
        assert!(triangle(name, &columns[..1]).warning.ends_with("the attribute \"class\""));
    }
}

#[test]
fn an_unused_vertex_need_not_be_finite() {
    let points = [&TRIANGLE[..], &[[f64::NAN, f64::INFINITY, 0.0]]].concat();
    for name in FORMATS {
        let Output { mesh, warning, .. } = output(name, &points, &[[0, 1, 2]], &[]);
        assert_eq!(mesh.vertices[..3], TRIANGLE);
        assert_eq!(warning.is_empty(), !matches!(name, "a.stl" | "a.glb"), "{name}");
    }
}

#[test]
fn coordinates_beyond_float32_are_kept_or_refused() {
    let points = TRIANGLE.map(|point| point.map(|value| (2.0 * value - 1.0) * f64::MAX));
    assert_eq!(output("a.stl", &points, &[[0, 1, 2]], &[]).mesh.vertices, points);
    let contents = Contents { faces: Some(vec![[0, 1, 2]]), ..Contents::default() };
    let file = Scratch::named("a.glb");
    let chunk = Chunk { points: points.into(), columns: vec![] };
    assert_fails(write(&file.path, contents, &chunk), "too wide");
    assert_eq!(file.files_in_folder(), 0);
}

#[test]
fn cut_or_corrupt_outputs_give_one_line_or_a_usable_mesh() {
    for name in ["a.off", "a.glb"] {
        let file = triangle(name, &colours(Column::U8(vec![0, 51, 255]))).file;
        let content = fs::read(&file.path).unwrap();
        let gives_mesh = |bytes: &[u8]| {
            fs::write(&file.path, bytes).unwrap();
            let mesh = read_mesh(&file.path);
            let cloud = Cloud::read(&file.path);
            for error in mesh.as_ref().err().into_iter().chain(cloud.as_ref().err()) {
                assert_eq!(error.to_string().lines().count(), 1, "{error}");
            }
            mesh.is_ok_and(|Mesh { vertices, faces, .. }| {
                let mut corners = faces.as_flattened().iter().flat_map(|&at| vertices[at as usize]);
                assert!(corners.all(f64::is_finite));
                true
            })
        };
        // The last byte of a text file is only a line end.
        for position in 0..content.len() - 1 {
            assert!(!gives_mesh(&content[..position]), "{name} cut to {position} bytes");
            for byte in *b"\0\n9-\xff" {
                let mut damaged = content.clone();
                damaged[position] = byte;
                gives_mesh(&damaged);
            }
        }
    }
}
