//! A cut or corrupt file gives an error of one line, or a result that is safe to use.

use nearfield_io::{Error, kind_of, read_mesh};

use crate::scratch::{Cloud, Scratch};
use crate::{obj, ply, stl};

fn samples() -> [(&'static str, Vec<u8>); 8] {
    let table = "Title\nx;y;z;name\n1,5;2;3;\"a;b\"\n4;5;6;c\n";
    [
        ("little.ply", ply::binary_square("little", "\n")),
        ("big.ply", ply::binary_square("big", "\r\n")),
        ("binary.stl", stl::binary(b"solid part", 2)),
        ("ascii.ply", ply::ascii_square("4 0 1 2 3").into()),
        ("ascii.stl", stl::ASCII.into()),
        ("a.obj", format!("{}v .2 .2 0\nf 1/1 2 \\\n-1 3\n", obj::TRIANGLE).into()),
        ("utf8.csv", table.into()),
        (
            "utf16.csv",
            format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
    ]
}

/// Reads a file in every way, and tells whether it gave a mesh.
fn check(file: &Scratch, content: &[u8]) -> bool {
    std::fs::write(&file.path, content).unwrap();
    let one_line = |error: Error| assert_eq!(error.to_string().lines().count(), 1, "{error}");
    kind_of(&file.path).map_or_else(one_line, drop);
    Cloud::read(&file.path).map_or_else(one_line, |Cloud { chunk, .. }| {
        assert!(chunk.columns.iter().all(|column| column.len() == chunk.points.len()));
    });
    read_mesh(&file.path).map_err(one_line).is_ok_and(|mesh| {
        let corners =
            mesh.faces.as_flattened().iter().flat_map(|&corner| mesh.vertices[corner as usize]);
        assert!(!mesh.faces.is_empty() && corners.into_iter().all(f64::is_finite));
        true
    })
}

#[test]
fn every_prefix() {
    for (index, (name, content)) in samples().into_iter().enumerate() {
        let file = Scratch::named(name);
        let is_binary = index < 3;
        for length in 0..content.len() {
            let gave_mesh = check(&file, &content[..length]);
            assert!(!(is_binary && gave_mesh), "{name} was accepted when cut to {length} bytes");
        }
    }
}

#[test]
fn every_byte_replaced() {
    for (name, content) in samples() {
        let file = Scratch::named(name);
        for position in 0..content.len() {
            for byte in *b"\0\n\"9-\xff" {
                let mut damaged = content.clone();
                damaged[position] = byte;
                check(&file, &damaged);
            }
        }
    }
}
