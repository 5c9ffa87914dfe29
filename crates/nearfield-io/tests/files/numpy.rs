use std::fs;
use std::io::{Cursor, Write};

use fastrand::Rng;
use nearfield_io::{Attribute, Chunk, Column, Contents, Crs, Kind, ScalarType, kind_of};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::round_trip::{
    assert_damage_is_handled, assert_round_trip, random_cloud, read_in_pieces,
};
use crate::scratch::{Cloud, Scratch, assert_fails, cloud, mesh, write};

pub fn versioned(version: u8, descr: &str, order: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    let text = format!("{{'shape': {shape}, 'descr': {descr}, 'fortran_order': {order}, }}\n");
    let length = &(text.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, text.as_bytes(), values].concat()
}

pub fn npy(descr: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    versioned(1, descr, "False", shape, values)
}

pub fn bytes(shape: &str, values: &[u8]) -> Vec<u8> {
    npy("'|u1'", shape, values)
}

pub fn zip(method: CompressionMethod, members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn npz(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    zip(CompressionMethod::Stored, members)
}

fn texts(texts: &[&str]) -> Column {
    Column::Text(texts.iter().collect())
}

#[test]
fn plain_arrays_of_any_real_type() {
    let halves = [0xc100u16, 1, 0x7c00];
    for (descr, values, expected) in [
        ("'|i1'", vec![255, 2, 3], [-1.0, 2.0, 3.0]),
        ("'>u2'", vec![1, 0, 0, 2, 0, 3], [256.0, 2.0, 3.0]),
        ("'>f8'", [0.1, 2.0, 3.0].map(f64::to_be_bytes).concat(), [0.1, 2.0, 3.0]),
        ("'<f2'", halves.map(u16::to_le_bytes).concat(), [-2.5, 1.0 / 16777216.0, f64::INFINITY]),
    ] {
        for version in 1..=3 {
            let read = cloud("a.bin", versioned(version, descr, "False", "(1L, 3L)", &values));
            assert_eq!(read.unwrap().chunk.points, [expected]);
        }
    }
    let wide = cloud("a.npy", bytes("(4, 5)", &[7; 20])).unwrap();
    assert_eq!(wide.names(), ["column 4", "column 5"]);
}

#[test]
fn fortran_order_gives_the_points_of_c_order() {
    let mut rng = Rng::with_seed(1);
    for (height, width) in [(5000, 1), (70, 90), (2, 3000), (0, 4)] {
        let values: Vec<_> = (0..height * width * 4).map(|_| rng.u8(..)).collect();
        let at = |n: usize| 4 * (n % height * width + n / height % width) + n / (height * width);
        let transposed = (0..values.len()).map(|n| values[at(n)]).collect();
        let shape = format!("({height}, {width}, 4)").replace(" 1,", "");
        let [c, fortran] = [("False", values.clone()), ("True", transposed)]
            .map(|(order, values)| versioned(1, "'|i1'", order, &shape, &values))
            .map(|content| read_in_pieces(&mut rng, &Scratch::holding("a.npy", content).path));
        assert!(c == fortran && c.points.len() == height * width);
    }
}

fn structured() -> Vec<u8> {
    let descr = "[('é', '|b1'), ('', '|V2'), (('title', 'X'), '|u1'), ('Y', '|u1'), ('Z', '>i2'), \
                 ('n', '|u1', (2,)), ('pose', [('t', '|i1')]), (\"it's\", '>U2'), ('s', '|S3'), \
                 ('c', '<c8')]";
    let record = b"\x01..\x02\x03\0\x04\x05\x06\xff\0\0\x01\0\0\0\0\0ab\0complex!";
    versioned(3, descr, "False", "(1,)", record)
}

#[test]
fn structured_arrays() {
    let read = cloud("a.npy", structured()).unwrap();
    assert_eq!(read.chunk.points, [[2.0, 3.0, 4.0]]);
    assert_eq!(read.names(), ["é", "n[0]", "n[1]", "pose.t", "it's", "s"]);
    assert_eq!(read.chunk.columns[..3], [1, 5, 6].map(|value| Column::U8(vec![value])));
    assert_eq!(read.chunk.columns[3..], [Column::I8(vec![-1]), texts(&["Ā"]), texts(&["ab"])]);
    assert_eq!(read.unread, ["the field \"c\""]);
}

#[test]
fn archives_as_users_save_them() {
    let points = bytes("(2, 3)", &[1, 2, 3, 4, 5, 6]);
    let expected = [[1., 2., 3.], [4., 5., 6.]];
    let colours = npy("'<f4'", "(2, 3)", &[0.5f32; 6].map(f32::to_le_bytes).concat());
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        for name in ["points.npy", "XYZ.npy", "vertices.npy", "arr_0.npy"] {
            let members = [
                ("normals.npy", points.clone()),
                (name, points.clone()),
                ("colors.npy", colours.clone()),
                ("uv.npy", versioned(1, "'|u1'", "True", "(2, 2)", &[1, 2, 3, 4])),
                ("faces.npy", points.clone()),
                ("pose.npy", bytes("(4,)", &[0; 4])),
                ("notes.npy", npy("'|O'", "(2,)", b"pickle")),
            ];
            let read = cloud("a.dat", zip(method, &members)).unwrap();
            assert_eq!(read.chunk.points, expected);
            assert_eq!(read.names(), ["nx", "ny", "nz", "red", "green", "blue", "uv[0]", "uv[1]"]);
            assert_eq!(*read.column("uv[1]"), Column::U8(vec![3, 4]));
            assert_eq!(read.unread, ["pose", "notes"].map(|n| format!("the array {n:?}")));
        }
        let axes = [("z.npy", [3, 6]), ("i.npy", [7, 8]), ("x.npy", [1, 4]), ("y.npy", [2, 5])];
        let read = cloud("a.npz", zip(method, &axes.map(|(n, v)| (n, bytes("(2,)", &v))))).unwrap();
        assert_eq!((&read.chunk.points[..], read.names()), (&expected[..], vec!["i"]));
    }
}

#[test]
fn round_trips() {
    let mut rng = Rng::with_seed(2);
    for output in ["a.npy", "a.npz"].map(Scratch::named) {
        for len in [0, 1, 100, 30_000] {
            let (mut attributes, mut chunk) = random_cloud(&mut rng, len);
            assert_round_trip(&mut rng, &output.path, &attributes, &chunk);
            let label = |_| "aß€😀".chars().take(rng.usize(..5)).collect::<String>();
            chunk.columns.push(Column::Text((0..len).map(label).collect()));
            attributes.push(Attribute::new("it's é € 😀", ScalarType::Text));
            assert_round_trip(&mut rng, &output.path, &attributes, &chunk);
            chunk.columns.clear();
            assert_round_trip(&mut rng, &output.path, &[], &chunk);
        }
    }
}

fn write_named(output: &Scratch, names: &[&str]) -> Option<String> {
    let attributes: Vec<_> = names.iter().map(|n| Attribute::new(*n, ScalarType::U8)).collect();
    let chunk = Chunk { points: vec![[0.0; 3]], columns: vec![Column::U8(vec![1]); names.len()] };
    let mut contents = Contents::new(&attributes, &[]);
    contents.metadata.crs = Crs::new("EPSG:25832");
    write(&output.path, contents, &chunk).unwrap()
}

#[test]
fn names_stay_names() {
    let names = ["../a", "points", "crs", "', 'b\\\n", "", "x"];
    let output = Scratch::named("a.npz");
    assert_eq!(write_named(&output, &names), None);
    let read = Cloud::read(&output.path).unwrap();
    assert_eq!(read.names(), ["_._a", "points_2", "crs_2", "', 'b__", "unnamed", "x_2"]);
    assert_eq!(read.metadata.crs, Crs::new("EPSG:25832"));

    let output = Scratch::named("a.npy");
    assert!(write_named(&output, &names).unwrap().ends_with("the coordinate system EPSG:25832"));
    assert_eq!(Cloud::read(&output.path).unwrap().names()[..4], names[..4]);
    write_named(&output, &[]);
    let plain = b"{'descr': '<f8', 'fortran_order': False, 'shape': (1, 3), }";
    assert!(fs::read(&output.path).unwrap()[10..].starts_with(plain));
}

#[test]
fn a_long_header_is_written_with_a_warning() {
    let output = Scratch::named("a.npy");
    let name = "n".repeat(70_000);
    assert!(write_named(&output, &[&name]).unwrap().contains("max_header_size="));
    assert_eq!(Cloud::read(&output.path).unwrap().names(), [name]);
}

#[test]
fn faults_name_the_cause() {
    let points = bytes("(1, 3)", b"abc");
    let mut changed = npz(&[("points.npy", points.clone())]);
    let at = changed.windows(3).position(|found| found == b"abc").unwrap();
    changed[at] = b'A';
    for (content, expected) in [
        (npy("'|O'", "(1, 3)", b""), "holds Python objects"),
        (npy("'<c8'", "(0, 3)", b""), "neither integers nor floats"),
        (npy("'<f3'", "(0, 3)", b""), "\"<f3\" is not a NumPy type"),
        (npy("[('x', '<f4')]", "(0,)", b""), "no numeric fields x, y and z"),
        (npy("[('x', '|S0', (99999, 99999))]", "(0,)", b""), "4096 values or more"),
        (npy("[('s', '<U99999999999')]", "(0,)", b""), "more than 64 MiB"),
        (npy(&"[".repeat(50_000), "(0,)", b""), "nested too deeply"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".into(), "longer than 16 MiB"),
        (bytes("(3,)", b"abc"), "has the shape (3,), and points need (n, 3)"),
        (bytes("(1, 2)", b"ab"), "has the shape (1, 2)"),
        (bytes("(3, 100000)", b""), "points are rows"),
        (bytes("(18446744073709551615, 3)", b"abc"), "the file is cut short"),
        (npz(&[("a.npy", points.clone()), ("b.npy", points.clone())]), "could both be the points"),
        (npz(&[("points.npy", bytes("(9, 3)", b"abc"))]), "byte 0: the size of the array"),
        (npz(&[("a.npy", bytes("(1,)", b"a"))]), "the array \"a\" has the shape (1,)"),
        (changed, "the array \"points\" is cut short or corrupt"),
        (npz(&[("[Content_Types].xml", points)]), "or spreadsheet file is not read"),
    ] {
        assert_fails(cloud("a.npz", content), expected);
    }
}

#[test]
fn damage_is_handled() {
    assert_damage_is_handled("a.npy", &structured());
    assert_damage_is_handled("a.npy", &versioned(1, "'|i1'", "True", "(2, 2, 3)", &[1; 12]));
    let members = [("points.npy", bytes("(1, 3)", b"abc")), ("i.npy", bytes("(1,)", b"d"))];
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        assert_damage_is_handled("a.npz", &zip(method, &members));
    }
}

fn zeros(descr: &str, shape: &[usize]) -> Vec<u8> {
    let lengths: String = shape.iter().map(|length| format!("{length},")).collect();
    npy(descr, &format!("({lengths})"), &vec![0; shape.iter().product()])
}

#[test]
fn what_only_looks_like_points_is_refused() {
    for (descr, shape, cause) in [
        ("'|i1'", &[3, 5][..], "transpose"),
        ("'|i1'", &[4, 100], "transpose"),
        ("'|i1'", &[6, 20], "transpose"),
        ("'|i1'", &[6, 5000], "transpose"),
        ("'|i1'", &[12, 12], "a raster"),
        ("'|i1'", &[120, 40], "a raster"),
        ("'|u1'", &[6, 8, 3], "an image"),
        ("'|i1'", &[5, 5, 5], "a grid"),
        ("'|i1'", &[3, 8, 20], "a grid"),
    ] {
        let array = zeros(descr, shape);
        assert_fails(cloud("a.npy", &array), cause);
        let camera = ("camera.npy", zeros(descr, &[3, 3]));
        assert_fails(cloud("a.npz", npz(&[("a.npy", array.clone()), camera])), cause);
        let named = cloud("a.npz", npz(&[("points.npy", array)]));
        assert_eq!(named.is_err(), cause == "transpose", "{shape:?}");
    }
    let axes = [("x.npy", &[4][..]), ("y.npy", &[6]), ("z.npy", &[6, 4])];
    assert_fails(
        cloud("a.npz", npz(&axes.map(|(n, shape)| (n, zeros("'|i1'", shape))))),
        "a raster",
    );
    for shape in [&[3, 3][..], &[4, 6], &[20, 14], &[700, 62], &[6, 8, 3], &[4, 9, 5]] {
        assert!(cloud("a.npy", zeros("'|i1'", shape)).unwrap().warnings.is_empty());
    }
}

fn square(name: &'static str) -> (&'static str, Vec<u8>) {
    (name, bytes("(4, 3)", &[0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0]))
}

#[test]
fn vertices_with_faces_are_a_mesh() {
    let signed = |shape, values: &[i8]| {
        npy("'|i1'", shape, &values.iter().map(|&v| v as u8).collect::<Vec<_>>())
    };
    let triangles = bytes("(2, 3)", &[0, 1, 2, 0, 2, 3]);
    for (vertices, name, faces) in [
        ("vertices.npy", "faces.npy", triangles.clone()),
        ("V.npy", "F.npy", versioned(1, "'|u1'", "True", "(2, 3)", &[0, 0, 1, 2, 2, 3])),
        ("points.npy", "simplices.npy", triangles.clone()),
        ("nodes.npy", "triangles.npy", bytes("(6,)", &[0, 1, 2, 0, 2, 3])),
        ("verts.npy", "quads.npy", bytes("(1, 4)", &[0, 1, 2, 3])),
        ("points.npy", "faces.npy", bytes("(5,)", &[4, 0, 1, 2, 3])),
        ("points.npy", "faces.npy", bytes("(2, 4)", &[3, 0, 1, 2, 3, 0, 2, 3])),
        ("points.npy", "faces.npy", signed("(2, 4)", &[0, 1, 2, -1, 0, 2, 3, -1])),
    ] {
        let file = npz(&[(name, faces), square(vertices)]);
        assert_eq!(kind_of(&Scratch::holding("a.npz", &file).path).unwrap(), Kind::Mesh);
        let read = mesh("a.npz", &file).unwrap();
        assert_eq!(read.faces, [[0, 1, 2], [0, 2, 3]], "{vertices} {name}");
        assert_eq!(read.vertices, cloud("a.npz", &file).unwrap().chunk.points);
    }
    let samples = ("points.npy", bytes("(1, 3)", b"abc"));
    let file = npz(&[samples, square("vertices.npy"), ("faces.npy", triangles)]);
    assert_eq!(mesh("a.npz", file).unwrap().vertices.len(), 4);

    for (faces, cause) in [
        (bytes("(1, 3)", &[1, 2, 4]), "a face uses vertex 4, but the file has 4 vertices"),
        (signed("(1, 3)", &[0, 1, -1]), "a face uses vertex -1"),
        (bytes("(3, 5)", &[0; 15]), "transpose"),
        (npy("'|O'", "(2,)", b"pickle"), "faces need indices"),
    ] {
        assert_fails(mesh("a.npz", npz(&[square("points.npy"), ("faces.npy", faces)])), cause);
    }
}

#[test]
fn a_face_for_each_point_is_an_attribute() {
    let file = npz(&[square("points.npy"), ("faces.npy", bytes("(4,)", &[3, 0, 1, 2]))]);
    assert_eq!(kind_of(&Scratch::holding("a.npz", &file).path).unwrap(), Kind::Cloud);
    assert_eq!(cloud("a.npz", file).unwrap().names(), ["faces"]);
}
