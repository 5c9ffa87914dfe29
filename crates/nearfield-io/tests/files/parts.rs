//! The parts of the mesh formats: reading, choosing and writing them.

use nearfield_io::{
    Attribute, Chunk, Column, Contents, Error, Mesh, ModelOptions, Part, Parts, ScalarType,
    read_mesh, read_mesh_with,
};

use crate::scratch::{Cloud, Scratch, area_vectors, assert_fails, cloud, mesh, write};
use crate::stl;

const CORNERS: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\n";

pub fn names(mesh: &Mesh) -> Vec<&str> {
    mesh.parts.list.iter().map(|part| part.name.as_str()).collect()
}

/// The box and the signed volume of a part.
#[derive(Clone, Debug)]
pub struct Extent {
    pub corners: [[f64; 3]; 2],
    pub volume: f64,
}

impl Extent {
    /// The farthest that a side of its box is from that of another.
    pub fn misses(&self, other: [[f64; 3]; 2]) -> f64 {
        let pairs = self.corners.as_flattened().iter().zip(other.as_flattened());
        pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
    }

    pub fn diagonal(&self) -> f64 {
        let [low, high] = self.corners;
        (high[0] - low[0]).hypot(high[1] - low[1]).hypot(high[2] - low[2])
    }
}

pub fn extents(mesh: &Mesh) -> Vec<Extent> {
    let empty = Extent { corners: [[f64::MAX; 3], [f64::MIN; 3]], volume: 0.0 };
    let mut extents = vec![empty; mesh.parts.list.len()];
    for ((face, area), &part) in
        mesh.faces.iter().zip(area_vectors(mesh)).zip(&mesh.parts.face_part)
    {
        let Extent { corners: [low, high], volume } = &mut extents[part as usize];
        for axis in 0..3 {
            let values = face.map(|corner| mesh.vertices[corner as usize][axis]);
            low[axis] = values.into_iter().fold(low[axis], f64::min);
            high[axis] = values.into_iter().fold(high[axis], f64::max);
            *volume += area[axis] * values[0] / 3.0;
        }
    }
    extents
}

pub fn chosen(file: &Scratch, parts: &[&str], skipped: &[&str]) -> Result<Mesh, Error> {
    let mut options = ModelOptions::default();
    options.parts = parts.iter().map(|&text| text.into()).collect();
    options.skip_parts = skipped.iter().map(|&text| text.into()).collect();
    read_mesh_with(&file.path, &options)
}

#[test]
fn obj_groups_and_objects_are_parts() {
    let body = "f 1 2 3\ng Wall #1 # north\nf 1 2 3 4\ng empty\no door\nf 1 2 5\ng knob\nf 2 3 5\ng\n\
                f 3 4 5\ng Wall #1\nf 4 1 5\n";
    let read = mesh("a.obj", format!("{CORNERS}{body}")).unwrap();
    assert_eq!(names(&read), ["default", "Wall #1", "door", "knob"]);
    assert_eq!(read.parts.face_part, [0, 1, 1, 2, 3, 2, 1]);
    assert!(!read.parts.are_bodies);

    let faces: Vec<_> = body.lines().filter(|line| line.starts_with('f')).collect();
    let plain = mesh("a.obj", format!("g\n{CORNERS}g default\n{}\n", faces.join("\n"))).unwrap();
    assert_eq!(plain.parts, Parts::default());
    assert_eq!((plain.vertices, plain.faces), (read.vertices, read.faces));
    assert_eq!(cloud("a.obj", format!("g points\n{CORNERS}")).unwrap().unread, ["the groups"]);
}

#[test]
fn stl_solids_are_parts() {
    let facet = "facet\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendfacet\n";
    let solids = |names: &[&str]| {
        String::from_iter(
            names.iter().map(|name| format!("solid {name}\n{facet}{facet}endsolid\n")),
        )
    };
    let read = mesh("a.stl", solids(&["left arm", "", "left arm"])).unwrap();
    assert_eq!(names(&read), ["left arm", "solid 2", "left arm"]);
    assert_eq!(read.parts.face_part, [0, 0, 1, 1, 2, 2]);
    assert_eq!(mesh("a.stl", solids(&["", ""])).unwrap().parts, Parts::default());
    assert_eq!(cloud("a.stl", solids(&["", ""])).unwrap().unread, ["the division into solids"]);
    assert_eq!(mesh("a.stl", stl::binary(b"solid part", 2)).unwrap().parts, Parts::default());
}

#[test]
fn patterns_choose_parts_and_their_vertices() {
    let file =
        Scratch::holding("a.obj", format!("{CORNERS}g a1\nf 1 2 3\ng b\nf 1 2 4\ng A2\nf 3 2 5\n"));
    let read = chosen(&file, &["a*"], &["a1"]).unwrap();
    assert_eq!((names(&read), &read.parts.face_part[..]), (vec!["A2"], &[0][..]));
    assert_eq!(read.faces, [[1, 0, 2]]);
    assert_eq!(read.vertices, [[1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    assert_eq!(read.kept_vertices, Some(vec![1, 2, 4]));
    assert_eq!(chosen(&file, &[], &["a1"]).unwrap().kept_vertices, None);

    assert_fails(chosen(&file, &["c"], &[]), "no part has the name, type, GUID or storey \"c\"");
    assert_fails(chosen(&file, &[], &["*"]), "all parts are left out");
    let plain = Scratch::holding("a.obj", format!("{CORNERS}f 1 2 3\n"));
    assert_fails(chosen(&plain, &[], &["a"]), "names no parts for the option `skip_parts`");
    for error in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let mut options = ModelOptions::default();
        options.tessellation = Some(error);
        assert_fails(read_mesh_with(&plain.path, &options), "must be finite and positive");
    }
}

const APART: [[u32; 3]; 3] = [[1, 2, 3], [4, 6, 5], [8, 9, 10]];
const SHARING: [[u32; 3]; 3] = [[1, 2, 3], [3, 2, 5], [0, 9, 10]];

/// Writes 12 vertices with an attribute, checks that all is in its place, and gives the parts and the warning.
fn written(name: &str, faces: [[u32; 3]; 3], parts: &Parts) -> (Parts, String) {
    let points = Vec::from_iter((0..12).map(|at| [5e6 + f64::from(at), f64::from(at * at), 0.0]));
    let chunk = Chunk { points, columns: vec![Column::U8((0..12).collect())] };
    let contents = Contents {
        faces: Some(faces.into()),
        parts: parts.clone(),
        ..Contents::new(&[Attribute::new("row", ScalarType::U8)], &[])
    };
    let file = Scratch::named(name);
    let warning = write(&file.path, contents, &chunk).unwrap().unwrap_or_default();
    let (mesh, cloud) = (read_mesh(&file.path).unwrap(), Cloud::read(&file.path).unwrap());
    if !name.ends_with("stl") {
        assert_eq!((&mesh.vertices, &mesh.faces[..]), (&chunk.points, &faces[..]), "{name}");
    }
    assert!(warning.contains("\"row\"") || cloud.chunk == chunk, "{name}");
    assert_eq!(cloud.unread, [""; 0], "{name}");
    (mesh.parts, warning)
}

#[test]
fn ply_and_glb_keep_parts_whole() {
    let mut wall = Part::named(" \"Wand\" \\ ü 壁 🧱\r\nend_header # ");
    wall.kind = Some("IfcWall".into());
    wall.guid = Some("2O2Fr$t4X7Zf8NOew3FLOH".into());
    wall.storey = Some("long name ".repeat(300));
    let list = vec![wall.clone(), Part::named("a"), Part::named("a")];
    for name in ["a.ply", "a.glb"] {
        for faces in [APART, SHARING] {
            for parts in [
                Parts::new(list.clone(), vec![0, 1, 2]),
                Parts::new(list.clone(), vec![2, 0, 1]),
                Parts::new(list[..2].into(), vec![0, 1, 0]),
                Parts::new(vec![Part::named(""), wall.clone()], vec![0, 1, 1]),
                Parts::new(vec![wall.clone()], vec![0; 3]),
                Parts::default(),
            ] {
                assert_eq!(written(name, faces, &parts), (parts, String::new()), "{name}");
            }
        }
    }
}

#[test]
fn obj_keeps_parts_apart_under_safe_names() {
    let through_obj = |names: [&str; 3]| {
        let parts = Parts::new(names.map(Part::named).into(), vec![0, 1, 2]);
        let (read, warning) = written("a.obj", SHARING, &parts);
        assert_eq!(read.face_part, [0, 1, 2]);
        (Vec::from_iter(read.list.into_iter().map(|part| part.name)), warning)
    };
    let kept = ["north wall", "\"Tür\" #2", "壁"];
    let (read, warning) = through_obj(kept);
    assert!(read == kept && !warning.contains("names"), "{read:?} {warning}");
    assert_eq!(through_obj(["a", "a", "a_2"]).0, ["a", "a_3", "a_2"]);
    let (read, warning) = through_obj(["a\nv 1 2 3", "# b\\", ""]);
    assert_eq!(read, ["a v 1 2 3", "_ b\\_", "_"]);
    assert!(warning.contains("the exact names of 3 parts"), "{warning}");
}

#[test]
fn other_outputs_report_the_loss_of_parts() {
    let parts = Parts::new(["a", "b"].map(Part::named).into(), vec![0, 1, 1]);
    for name in ["a.stl", "a.off"] {
        assert!(written(name, APART, &parts).1.contains("the division into 2 parts"));
    }
    for (face_part, expected) in [(vec![0, 1], "2 rows for 3 faces"), (vec![0, 1, 2], "of part 2")]
    {
        let parts = Parts::new(parts.list.clone(), face_part);
        let contents = Contents { faces: Some(APART.into()), parts, ..Contents::default() };
        assert_fails(write(&Scratch::named("a.ply").path, contents, &Chunk::default()), expected);
    }
}
