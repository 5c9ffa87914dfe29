//! A colour looks the same in every format, whatever its type and range.

use std::fs;

use nearfield_io::{Attribute, Chunk, Column, Contents, Metadata};

use crate::scratch::{Cloud, Scratch, cloud, write};

const NAMES: [&str; 3] = ["red", "green", "blue"];

/// Grey points, written as a program does that holds plain arrays.
fn written(name: &str, levels: &Column, metadata: &Metadata) -> Scratch {
    let attributes = NAMES.map(|name| Attribute::new(name, levels.kind()));
    let chunk = Chunk { points: vec![[1.0; 3]; levels.len()], columns: vec![levels.clone(); 3] };
    let contents = Contents { metadata: metadata.clone(), ..Contents::new(&attributes, &[]) };
    let file = Scratch::named(name);
    write(&file.path, contents, &chunk).unwrap();
    file
}

/// The byte that a viewer shows for the red of the last point, in a PLY file with no other
/// attribute.
fn shown(file: &Scratch) -> u8 {
    let bytes = fs::read(&file.path).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    let header = &text[..text.find("end_header\n").unwrap()];
    let size = |kind| match kind {
        "uchar" => 1,
        "ushort" | "short" => 2,
        "double" => 8,
        _ => 4,
    };
    let later = header.lines().skip_while(|line| *line != "property uchar red");
    bytes[bytes.len() - later.map(|line| size(line.split(' ').nth(1).unwrap())).sum::<usize>()]
}

fn as_ply(file: &Scratch) -> Scratch {
    let output = Scratch::named("b.ply");
    Cloud::read(&file.path).unwrap().write(&output.path).unwrap();
    output
}

#[test]
fn the_values_tell_the_range_whatever_the_input_had() {
    let levels = [
        Column::F64(vec![0.0, 0.8]),
        Column::F64(vec![0.0, 204.0]),
        Column::I64(vec![0, 204]),
        Column::U16(vec![0, 204]),
        Column::U16(vec![0, 204 * 257]),
    ];
    let narrow = written("a.las", &Column::U16(vec![9]), &Metadata::default());
    let inputs =
        [Cloud::read(&narrow.path), cloud("a.obj", "v 1 2 3 9 9 9"), cloud("a.xyz", "1 2 3")];
    for metadata in inputs.map(|read| read.unwrap().metadata) {
        for levels in &levels {
            assert_eq!(shown(&written("a.ply", levels, &metadata)), 204, "{levels:?}");
            for name in ["a.las", "a.e57", "a.pcd"] {
                let file = as_ply(&written(name, levels, &metadata));
                assert_eq!(shown(&file), 204, "{name} {levels:?}");
            }
        }
    }
}

#[test]
fn float_colours_of_ply_may_run_to_255() {
    let properties =
        ["x", "y", "z", "red", "green", "blue"].map(|n| format!("property float {n}\n"));
    let header = format!("ply\nformat ascii 1.0\nelement vertex 1\n{}", properties.concat());
    let read = cloud("a.ply", header + "end_header\n1 2 3 200 9 9\n").unwrap();
    for name in ["a.las", "a.e57", "a.pcd"] {
        let file = Scratch::named(name);
        read.write(&file.path).unwrap();
        assert_eq!(shown(&as_ply(&file)), 200, "{name}");
    }
}

#[test]
fn the_depth_of_las_colours_is_judged_all_through_the_file() {
    for (first, last) in [(0, 204), (150, 204 * 256)] {
        let levels = Column::U16([vec![first; 110_000], vec![last; 50_000]].concat());
        for name in ["a.las", "a.laz"] {
            assert_eq!(shown(&as_ply(&written(name, &levels, &Metadata::default()))), 204);
        }
    }
}

#[test]
fn a_depth_that_was_misjudged_is_corrected_or_reported() {
    let mut levels = vec![9; 40_000];
    levels[1500] = 60_000;
    let read =
        Cloud::read(&written("a.las", &Column::U16(levels), &Metadata::default()).path).unwrap();
    let ply = Scratch::named("a.ply");
    let e57 = Scratch::named("a.e57");
    assert!(read.write(&ply.path).unwrap().unwrap().contains("out of range"));
    read.write(&e57.path).unwrap();
    assert!(e57::E57Reader::from_file(&e57.path).unwrap().pointclouds()[0].has_color());
}

#[test]
fn a_byte_that_another_program_changed_outweighs_the_exact_colour() {
    let file = written("a.ply", &Column::U16(vec![1000, 2000]), &Metadata::default());
    let mut bytes = fs::read(&file.path).unwrap();
    let red = bytes.len() - 9;
    bytes[red] = 255;
    let read = cloud("a.ply", bytes).unwrap();
    assert_eq!(read.names(), NAMES);
    assert_eq!(
        read.chunk.columns[..2],
        [[1000, 65_535], [1000, 2000]].map(|levels| Column::U16(levels.into()))
    );
}
