use nearfield_io::{Column, Kind, kind_of};

use crate::scratch::{Scratch, assert_fails, cloud, mesh};

pub const TRIANGLE: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\n";

#[test]
fn negative_indices_use_the_vertices_so_far() {
    let group = format!("g part\n{TRIANGLE}f -3 -2 -1\n");
    assert_eq!(mesh("a.obj", group.repeat(2)).unwrap().faces, [[0, 1, 2], [3, 4, 5]]);
}

#[test]
fn faces_take_every_spelling() {
    let file = format!(
        "mtllib C:\\parts\\\nf 3 2 1\n{TRIANGLE}vn 0 0 1\nl 1 2\nf 1/1 2//1 \\\n 3/1/1 # top"
    );
    assert_eq!(mesh("a.obj", file).unwrap().faces, [[2, 1, 0], [0, 1, 2]]);
}

#[test]
fn faults_name_their_line() {
    for (last_line, expected) in [
        ("f 1 2 4", "line 4: a face uses vertex 4, but the file has 3 vertices"),
        ("f 0 1 2", "line 4: a face uses vertex 0"),
        ("f -1 -2 -4", "line 4: a face uses vertex -4"),
        ("f 1 2 4294967297", "line 4: \"4294967297\" is not a vertex number"),
        ("f 1 2", "line 4: the file is cut short within a face"),
        ("v 1 2", "line 4: a vertex has 2 of its 3 coordinates"),
        ("v 1 2 1.#INF\nf 1 2 4", "line 4: vertex 4 is not finite"),
        ("", "no faces"),
    ] {
        assert_fails(mesh("a.obj", format!("{TRIANGLE}{last_line}")), expected);
    }
}

#[test]
fn vertex_colours_become_attributes() {
    let read = cloud("a.obj", "vt 0 1\nv 1 2 3 0.25 0.5 1\np 1\n").unwrap();
    assert_eq!(read.names(), ["red", "green", "blue"]);
    assert_eq!(read.chunk.points, [[1.0, 2.0, 3.0]]);
    assert_eq!(read.chunk.columns, [0.25, 0.5, 1.0].map(|channel| Column::F64(vec![channel])));
    assert_eq!(read.unread, ["the texture coordinates"]);
}

#[test]
fn damaged_lines_are_errors() {
    for line in [
        "v1 0 0",
        "f1 2 4",
        "V 1 0 0",
        "F 1 2 3",
        "v-1 0 0",
        "vv 1 0 0",
        "1 0 0",
        "v 0 0 0 v 1 0 0",
        "\0\0\0",
        "# end\0\0",
    ] {
        let file = format!("{TRIANGLE}f 1 2 3\n{line}");
        assert_fails(mesh("a.obj", &file), "line 5: ");
        assert_fails(cloud("a.obj", &file), "line 5: ");
    }
}

#[test]
fn only_unknown_keywords_are_reported() {
    let file = format!("o a\ns off\n\u{feff}{TRIANGLE}l 1 \\\n2 3\nf 1 2 3\n");
    assert!(mesh("a.obj", format!("{file}\x1a")).unwrap().warnings.is_empty());
    let file = file + "hello world\nagain\n";
    let expected = "lines with unknown keywords are left out, from line 9: \"hello world\"";
    assert!(mesh("a.obj", &file).unwrap().warnings[0].ends_with(&format!("a.obj: {expected}")));
    assert_eq!(cloud("a.obj", &file).unwrap().warnings, [expected]);
}

#[test]
fn normals_are_read_where_they_pair_with_vertices() {
    let normals = "vn 1 0 0\nvn 0 1 0\nvn 0 0 1\n";
    for faces in ["", "f 1 2 3", "f 1//1 2/7/2 -1//3"] {
        let read = cloud("a.obj", format!("{TRIANGLE}{normals}{faces}")).unwrap();
        assert_eq!(read.names(), ["nx", "ny", "nz"]);
        assert_eq!(*read.column("ny"), Column::F64(vec![0.0, 1.0, 0.0]));
        assert!(read.unread.is_empty());
    }
    for rest in ["f 1//1 2//3 3//2", "vn 0 0 1\nf 1 2 3"] {
        let read = cloud("a.obj", format!("{TRIANGLE}{normals}{rest}")).unwrap();
        assert!(read.attributes.is_empty());
        assert_eq!(read.unread, ["the normals, which do not pair with the vertices"]);
    }
}

#[test]
fn what_no_output_gets_is_listed() {
    let read = cloud("a.obj", format!("mtllib a\ng b\n{TRIANGLE}usemtl c\nl 1 2\nf 1 2 3"));
    assert_eq!(read.unwrap().unread, ["the materials", "the lines"]);
}

#[test]
fn an_alpha_is_reported() {
    let read = cloud("a.obj", "v 1 2 3 0.1 0.2 0.3 0.5\n").unwrap();
    assert_eq!(read.unread, ["the values after each vertex's colour"]);
}

#[test]
fn old_faces_are_read_and_slivers_left_out() {
    for line_end in ["\n", "\r\n", "\r"] {
        let file = format!("{TRIANGLE}fo 1 2 3\nf 1 2\n").replace('\n', line_end);
        let read = mesh("a.obj", &file).unwrap();
        assert_eq!(read.faces, [[0, 1, 2]]);
        assert!(read.warnings[0].ends_with("line 5: a face with fewer than 3 corners is left out"));
        assert_fails(mesh("a.obj", file.trim_end()), "line 5: the file is cut short");
    }
}

#[test]
fn control_points_and_the_remains_of_a_mesh_are_no_cloud() {
    for (before, after, cause) in [
        ("", "cstype bezier\ndeg 1 1\nsurf 0 1 0 1 1 2 3 3\nend\n", "line 6: free-form surfaces"),
        ("", "cstype bezier\ndeg 2\ncurv 0 1 1 2 3\nend\n", "free-form curves"),
        ("# Vertices: 3\n# Faces: 1\n", "", "a comment counts 1"),
        ("# 3 vertices, 12 triangles\n", "", "a comment counts 12"),
        ("", "vt 0 0\n", "cut short before its faces: it has texture coordinates"),
        ("", "usemtl steel\n", "a material"),
        ("", "s off\n", "a smoothing group"),
        ("", "vn 0 0 1\n", "1 normals for 3 vertices"),
        ("mtllib a.mtl\n", "v 1 1 0.2", "ends within a line"),
    ] {
        let file = format!("{before}{TRIANGLE}{after}");
        assert_fails(kind_of(&Scratch::holding("a.obj", &file).path), cause);
        assert_fails(cloud("a.obj", &file), cause);
    }
    assert_fails(cloud("a.obj", format!("{TRIANGLE}f 1 2 3\nsurf 0 1 0 1 1 2 3 3\n")), "free-form");
}

#[test]
fn clouds_as_programs_export_them() {
    for (before, after) in [
        ("mtllib a.mtl\no scan\n", ""),
        ("# Vertices: 3\n# Faces: 0\n", "vt 0 0\n# 3 vertices, 0 vertices normals\n"),
        ("# sampled from 5000 faces\n", "vn 0 0 1\nvn 0 0 1\nvn 0 0 1"),
        ("usemtl dots\n", "p 1 2 3\n"),
    ] {
        let file = format!("{before}{TRIANGLE}{after}");
        assert_eq!(kind_of(&Scratch::holding("a.obj", &file).path).unwrap(), Kind::Cloud);
        assert_eq!(cloud("a.obj", &file).unwrap().chunk.points.len(), 3);
    }
}
