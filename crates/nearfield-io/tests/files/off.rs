use nearfield_io::{Column, ErrorKind, Kind, kind_of};

use crate::scratch::{Scratch, area_vectors, assert_fails, cloud, mesh};

const BODY: &str = "0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n";

#[test]
fn headers_take_every_spelling_under_any_name() {
    for header in ["OFF\n3 1 0", " OFF3 1 3 # c", "# c\r\nOFF 3 1", "OFF#\n\n#\n3 1 0", "3 1 0"] {
        for name in ["a.off", "a.xyz"] {
            let file = format!("{header}\n{BODY}");
            let read = mesh(name, &file).unwrap();
            assert_eq!(read.faces, [[0, 1, 2]]);
            assert_eq!(read.vertices, cloud(name, &file).unwrap().chunk.points);
        }
    }
}

#[test]
fn a_table_is_not_taken_for_off() {
    for file in ["3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1\n", "OFFSET Y Z\n1 2 3\n"] {
        assert_eq!(kind_of(&Scratch::holding("a.xyz", file).path).unwrap(), Kind::Cloud);
    }
}

#[test]
fn concave_faces_keep_their_area_and_lose_their_colour() {
    let file = "OFF\n6 1 0\n0 0 0\n2 0 0\n2 2 0\n1 2 0\n1 1 0\n0 1 0\n6 0 1 2 3 4 5 255 0 0\n";
    let area: f64 = area_vectors(&mesh("a.off", file).unwrap()).map(|area| area[2].abs()).sum();
    assert_eq!(area, 3.0);
    assert_eq!(cloud("a.off", file).unwrap().unread, ["the face colours"]);
}

#[test]
fn the_keyword_names_the_attributes() {
    let file = "STCNOFF\n1 0 0\n1 2 3 0 0 1 10 20 30 255 0.5 0.5\n";
    assert_eq!(kind_of(&Scratch::holding("a.off", file).path).unwrap(), Kind::Cloud);
    assert_fails(mesh("a.off", file), "no faces");
    let read = cloud("a.off", file).unwrap();
    assert_eq!(read.names(), ["red", "green", "blue", "alpha", "nx", "ny", "nz"]);
    assert_eq!(*read.column("blue"), Column::U8(vec![30]));
    assert_eq!(*read.column("nz"), Column::F64(vec![1.0]));
    assert_eq!(read.unread, ["the texture coordinates"]);

    let read = cloud("a.off", "COFF\n2 0 0\n1 2 3 1 0 0\n1 2 3 0.5 0 0\n").unwrap();
    assert_eq!(read.names(), ["red", "green", "blue"]);
    assert_eq!(*read.column("red"), Column::F64(vec![1.0, 0.5]));
    let read = cloud("a.off", "OFF\n1 0 0\n1 2 3 4 5 6\n").unwrap();
    assert_eq!(read.unread, ["vertex values that the keyword does not explain"]);
}

#[test]
fn other_variants_are_refused_by_name() {
    for (file, name) in
        [("OFF BINARY\n\0\0\0\x03", "binary OFF"), ("C4OFF\n", "4OFF"), ("nOFF\n2\n", "nOFF")]
    {
        assert_eq!(cloud("a.dat", file).unwrap_err().kind(), ErrorKind::Unsupported);
        assert_fails(cloud("a.dat", file), &format!("line 1: {name}"));
    }
}

#[test]
fn faults_name_their_line() {
    let file = format!("OFF\n3 1 0\n{BODY}");
    for (from, to, expected) in [
        ("3 1 0", "3 -1 0", "line 2: expected the numbers of vertices"),
        ("3 1 0", "18446744073709551615 1 0", "line 2: the file is cut short"),
        ("3 1 0", "3 2 0", "line 6: the file is cut short: its header declares 2 faces"),
        ("3 0 1 2", "3 0 1 2\n3 2 1 0", "line 7: the file is too long"),
        ("3 0 1 2", "4000000000 0 1 2", "line 6: a face has 3 of its 4000000000 corners"),
        ("3 0 1 2", "3 0 1 -2", "line 6: \"-2\" is not a vertex number"),
        ("1 0 0", "1 0", "line 4: a vertex has 2 of its 3 coordinates"),
        ("OFF", "NOFF", "line 3: a vertex lacks its normal"),
    ] {
        assert_fails(mesh("a.off", file.replace(from, to)), expected);
        assert_fails(cloud("a.off", file.replace(from, to)), expected);
    }
    assert_fails(mesh("a.off", file.replace("1 2\n", "1 3\n")), "line 6: a face uses vertex 3");
}
