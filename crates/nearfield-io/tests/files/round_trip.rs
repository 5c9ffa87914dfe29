//! Checks that every format for clouds must pass.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use nearfield_io::{Attribute, Chunk, CloudReader, CloudWriter, Column, Contents};

use crate::scratch::{Cloud, Scratch};

/// Every numeric type, under the names `a0` to `a9`.
pub fn random_cloud(rng: &mut Rng, len: usize) -> (Vec<Attribute>, Chunk) {
    macro_rules! columns {
        ($($variant:ident $value:expr),+) => {
            vec![$(Column::$variant((0..len).map(|_| $value).collect())),+]
        };
    }
    let columns = columns!(
        I8 rng.i8(..), U8 rng.u8(..), I16 rng.i16(..), U16 rng.u16(..), I32 rng.i32(..),
        U32 rng.u32(..), I64 rng.i64(..), U64 rng.u64(..), F32 rng.f32(), F64 rng.f64()
    );
    let points = (0..len).map(|_| [5e5, 5e6, 0.0].map(|origin| origin + rng.f64())).collect();
    let named = |(at, column): (_, &Column)| Attribute::new(format!("a{at}"), column.kind());
    (columns.iter().enumerate().map(named).collect(), Chunk { points, columns })
}

/// Writes a cloud and reads it again, both in chunks of random sizes.
pub fn assert_round_trip(rng: &mut Rng, path: &Path, attributes: &[Attribute], all: &Chunk) {
    let mut writer = CloudWriter::create(path, Contents::new(attributes, &[]), true).unwrap();
    let mut first = 0;
    while first < all.points.len() {
        let rows = first..rng.usize(first..=all.points.len());
        first = rows.end;
        let mut chunk = Chunk::with_capacity(attributes, 0);
        chunk.extend_from(all, rows);
        writer.write(&chunk, &[]).unwrap();
    }
    assert_eq!(writer.finish().unwrap(), None);
    let names = Cloud::read(path).unwrap().attributes.into_iter().map(|a| a.name);
    assert!(names.eq(attributes.iter().map(|a| a.name.clone())));
    assert!(read_in_pieces(rng, path) == *all);
}

pub fn read_in_pieces(rng: &mut Rng, path: &Path) -> Chunk {
    let mut reader = CloudReader::open(path).unwrap();
    let mut all = Chunk::with_capacity(reader.attributes(), 0);
    while let Some(chunk) = reader.read(1 << rng.u32(..14)).unwrap() {
        all.extend_from(&chunk, 0..chunk.points.len());
    }
    all
}

/// Every cut is refused, and no changed byte gives worse than an error of one line.
pub fn assert_damage_is_handled(name: &str, content: &[u8]) {
    let file = Scratch::named(name);
    let is_read = |content: &[u8]| {
        fs::write(&file.path, content).unwrap();
        Cloud::read(&file.path).map_err(|e| assert_eq!(e.to_string().lines().count(), 1)).is_ok()
    };
    assert!(is_read(content));
    for at in 0..content.len() {
        assert!(!is_read(&content[..at]), "{name} was accepted when cut to {at} bytes");
        for byte in *b"\09\xff" {
            is_read(&[&content[..at], &[byte], &content[at + 1..]].concat());
        }
    }
}
