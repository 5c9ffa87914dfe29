use nearfield_io::CloudReader;

use crate::scratch::{Scratch, assert_fails, cloud, mesh};

const CORNERS: [[f64; 3]; 3] = [[0.0, 0.0, 1.0], [2.0, 0.0, 1.0], [0.0, 3.5, 1.0]];

pub const ASCII: &str = "solid part\nfacet normal 0 0 1\nouter loop\nvertex 0 0 1\nvertex 2 0 1\n\
                         vertex 0 3.5 1\nendloop\nendfacet\nendsolid part\n";

pub fn binary(title: &[u8], facets: u32) -> Vec<u8> {
    let mut file = title.to_vec();
    file.resize(80, b' ');
    file.extend(facets.to_le_bytes());
    for _ in 0..facets {
        file.extend([0; 12]);
        file.extend(CORNERS.as_flattened().iter().flat_map(|&value| (value as f32).to_le_bytes()));
        file.extend([0; 2]);
    }
    file
}

#[test]
fn ascii_may_hold_several_solids_in_any_case() {
    let read = mesh("a.stl", ASCII.to_owned() + &ASCII.to_uppercase()).unwrap();
    assert_eq!(read.vertices, CORNERS.repeat(2));
    assert_eq!(read.faces, [[0, 1, 2], [3, 4, 5]]);
}

#[test]
fn a_binary_title_may_look_like_text() {
    let utf16: Vec<u8> =
        "\u{feff}".encode_utf16().chain([65; 39]).flat_map(u16::to_le_bytes).collect();
    for title in [b"solid part\nfacet".as_slice(), b"ply made this", b"\xef\xbb\xbfpart", &utf16] {
        assert_eq!(mesh("a.stl", binary(title, 2)).unwrap().vertices, CORNERS.repeat(2));
    }
}

#[test]
fn the_count_must_match_the_length() {
    let file = binary(b"solid part", 2);
    assert_fails(
        mesh("a.stl", &file[..150]),
        "byte 134: the file is cut short: its header declares 2 triangles",
    );
    assert_fails(mesh("a.stl", [&file, &file[84..]].concat()), "too long");
    assert_fails(mesh("a.stl", binary(b"", 0)), "no faces");
}

#[test]
fn a_count_that_was_never_filled_in_comes_from_the_length() {
    let mut file = binary(b"", 2);
    file[80] = 0;
    for name in ["a.stl", "a"] {
        assert_eq!(mesh(name, &file).unwrap().vertices, CORNERS.repeat(2));
    }
    assert_fails(mesh("a.stl", &file[..150]), "its header declares 0 triangles");
}

#[test]
fn ascii_faults_name_their_line() {
    assert_fails(
        mesh("a.stl", ASCII.replace("vertex 2 0 1\n", "")),
        "line 7: the facet has 2 of its 3 vertices",
    );
    assert_fails(
        mesh("a.stl", ASCII.replace("endsolid part\n", "")),
        "line 8: the file is cut short",
    );
}

#[test]
fn a_chunk_may_end_within_a_facet() {
    let file = Scratch::holding("a.stl", binary(b"", 2));
    let mut reader = CloudReader::open(&file.path).unwrap();
    let chunks: Vec<_> =
        std::iter::from_fn(|| reader.read(4).unwrap()).map(|chunk| chunk.points).collect();
    assert_eq!(chunks, CORNERS.repeat(2).chunks(4).collect::<Vec<_>>());
}

#[test]
fn what_no_output_gets_is_listed() {
    let mut file = binary(b"", 1);
    assert!(cloud("a.stl", &file).unwrap().unread.is_empty());
    file[133] = 0x80;
    assert_eq!(cloud("a.stl", &file).unwrap().unread, ["the face colours"]);
}
