use std::fs;
use std::io::Read;
use std::path::Path;

use nearfield_io::{ErrorKind, NeighborLayout, NeighborWriter};

use crate::scratch::{Scratch, assert_fails};

const ROWS: [(&[f64], &[i64]); 3] =
    [(&[0.0, 0.1 + 0.2], &[7, 1 << 33]), (&[], &[]), (&[2.5], &[0])];

fn write(name: &str, layout: NeighborLayout) -> Scratch {
    let scratch = Scratch::named(name);
    let mut writer = NeighborWriter::create(&scratch.path, layout, false).unwrap();
    for row in ROWS {
        match layout {
            NeighborLayout::Counts => writer.write_counts(&[row.1.len() as u64]).unwrap(),
            _ => writer.write_rows([row]).unwrap(),
        }
    }
    writer.finish().unwrap();
    assert_eq!(scratch.files_in_folder(), 1);
    scratch
}

/// Each array's name, shape and values.
fn arrays(path: &Path) -> Vec<String> {
    let mut archive = zip::ZipArchive::new(fs::File::open(path).unwrap()).unwrap();
    let numbers = 0..archive.len();
    let describe = |number| {
        let mut entry = archive.by_index(number).unwrap();
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        let (header, data) =
            bytes.split_at(10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
        assert!(header.starts_with(b"\x93NUMPY\x01\x00") && header.ends_with(b"\n"));
        assert_eq!((header.len() % 64, data.len() % 8), (0, 0));
        let text = str::from_utf8(&header[10..]).unwrap().trim_end();
        let (dtype, shape) = text.split_once(", 'fortran_order': False, 'shape': ").unwrap();
        let words = data.as_chunks().0.iter().copied();
        let values = match dtype {
            "{'descr': '<f8'" => format!("{:?}", words.map(f64::from_le_bytes).collect::<Vec<_>>()),
            "{'descr': '<i8'" => format!("{:?}", words.map(i64::from_le_bytes).collect::<Vec<_>>()),
            _ => panic!("{text}"),
        };
        let name = str::from_utf8(entry.name_raw()).unwrap();
        format!("{name} {} {values}", shape.strip_suffix(", }").unwrap())
    };
    numbers.map(describe).collect()
}

#[test]
fn npz_has_the_arrays_of_each_layout() {
    assert_eq!(
        arrays(&write("a.npz", NeighborLayout::Nearest(2)).path),
        [
            "distance.npy (3, 2) [0.0, 0.30000000000000004, inf, inf, 2.5, inf]",
            "index.npy (3, 2) [7, 8589934592, -1, -1, 0, -1]",
            "count.npy (3,) [2, 0, 1]",
        ]
    );
    assert_eq!(
        arrays(&write("a.NPZ", NeighborLayout::Within).path),
        [
            "distance.npy (3,) [0.0, 0.30000000000000004, 2.5]",
            "index.npy (3,) [7, 8589934592, 0]",
            "offsets.npy (4,) [0, 2, 2, 3]",
        ]
    );
    assert_eq!(arrays(&write("a.npz", NeighborLayout::Counts).path), ["count.npy (3,) [2, 0, 1]"]);
}

#[test]
fn csv_has_a_line_for_each_pair_or_count() {
    let text = |layout| fs::read_to_string(&write("a.csv", layout).path).unwrap();
    let pairs =
        "query,rank,index,distance\n0,0,7,0.0\n0,1,8589934592,0.30000000000000004\n2,0,0,2.5\n";
    assert_eq!([NeighborLayout::Nearest(5), NeighborLayout::Within].map(text), [pairs; 2]);
    assert_eq!(text(NeighborLayout::Counts), "query,count\n0,2\n1,0\n2,1\n");
}

#[test]
fn a_failed_writer_stays_failed_and_leaves_the_old_file() {
    for name in ["a.npz", "a.csv"] {
        let old = Scratch::holding(name, "kept");
        let layout = NeighborLayout::Nearest(1);
        let refused = NeighborWriter::create(&old.path, layout, false).map(drop);
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Exists);
        let mut writer = NeighborWriter::create(&old.path, layout, true).unwrap();
        assert_fails(writer.write_rows(ROWS), "does not fit");
        assert_fails(writer.write_rows([ROWS[2]]), "does not fit");
        assert_fails(writer.finish(), "does not fit");
        assert_eq!((fs::read(&old.path).unwrap(), old.files_in_folder()), (b"kept".into(), 1));
    }
}

#[test]
fn the_format_and_the_room_are_known_before_any_row() {
    let create =
        |scratch: &Scratch| NeighborWriter::create(&scratch.path, NeighborLayout::Within, false);
    assert_fails(create(&Scratch::named("a.ply")).map(drop), ".npz or .csv");
    for scratch in ["a.npz", "a.csv"].map(Scratch::named) {
        let writer = create(&scratch).unwrap();
        assert_eq!(writer.lacks_room(10, 100), None);
        assert!(writer.lacks_room(10, 1 << 60).is_some_and(|bytes| bytes >= 16 << 60));
    }
}
