//! Clouds that do not come from E57, as another reader finds them.

use e57::{E57Reader, RecordName};
use fastrand::Rng;
use nearfield_io::{Attribute, Chunk, CloudWriter, Column, Contents};

use super::{decoded_field, decoded_points, extension};
use crate::round_trip::{assert_round_trip, random_cloud};
use crate::scratch::{Cloud, Scratch, write};

fn written(names: &[&str], chunk: &Chunk) -> Scratch {
    let named = |(name, column): (&&str, &Column)| Attribute::new(*name, column.kind());
    let attributes: Vec<_> = names.iter().zip(&chunk.columns).map(named).collect();
    let file = Scratch::named("a.e57");
    assert_eq!(write(&file.path, Contents::new(&attributes, &[]), chunk).unwrap(), None);
    assert_eq!(Cloud::read(&file.path).unwrap().names(), names);
    file
}

fn numbers(column: &Column) -> Vec<f64> {
    (0..column.len()).filter_map(|row| column.number(row)).collect()
}

#[test]
fn seeded_round_trips() {
    for (seed, count) in [(0, 0), (1, 1), (2, 77), (3, 9001)] {
        let mut rng = Rng::with_seed(seed);
        let file = Scratch::named("a.e57");
        let (attributes, chunk) = random_cloud(&mut rng, count);
        assert_round_trip(&mut rng, &file.path, &attributes, &chunk);
        assert!(decoded_points(&file.path).into_iter().eq(chunk.points.into_iter().map(Some)));
    }
}

#[test]
fn points_intensities_and_distances_are_decoded() {
    let mut rng = Rng::with_seed(5);
    let rows = 0..20_000;
    let columns = vec![
        Column::U16(rows.clone().map(|_| rng.u16(9..5000)).collect()),
        Column::F64(rows.clone().map(|_| rng.f64() - 0.5).collect()),
    ];
    let point = |row| [5e5 + rng.f64(), if row % 7 == 0 { f64::NAN } else { 5e6 }, rng.f64()];
    let chunk = Chunk { points: rows.map(point).collect(), columns };
    let file = written(&["Intensity", "C2M signed distances"], &chunk);
    let valid = chunk.points.iter().map(|point| point[1].is_finite().then_some(*point));
    assert!(decoded_points(&file.path).into_iter().eq(valid));
    let fields = [RecordName::Intensity, extension("nearfield", "C2M_signed_distances")];
    for (field, column) in fields.into_iter().zip(&chunk.columns) {
        assert!(decoded_field(&file.path, field) == numbers(column));
    }
}

#[test]
fn small_chunks_share_a_packet() {
    let file = Scratch::named("a.e57");
    let flag = Column::U8(vec![1]);
    let contents = Contents::new(&[Attribute::new("flag", flag.kind())], &[]);
    let mut writer = CloudWriter::create(&file.path, contents, false).unwrap();
    (0..20).for_each(|_| writer.write_columns(&[[1.0; 3]], [&flag]).unwrap());
    writer.finish().unwrap();
    assert_eq!(decoded_points(&file.path), [Some([1.0; 3]); 20]);
}

#[test]
fn colours_have_the_range_of_their_type() {
    let depths = [
        [255, 51, 0].map(|value| Column::U8(vec![value])),
        [65_535, 13_107, 0].map(|value| Column::U16(vec![value])),
        [1.0, 0.2, 0.0].map(|value| Column::F32(vec![value])),
    ];
    for columns in depths {
        let chunk = Chunk { points: vec![[1.0; 3]], columns: columns.into() };
        let file = written(&["red", "green", "blue"], &chunk);
        assert_eq!(Cloud::read(&file.path).unwrap().chunk, chunk);
        let mut reader = E57Reader::from_file(&file.path).unwrap();
        let scan = reader.pointclouds().remove(0);
        let point = reader.pointcloud_simple(&scan).unwrap().next().unwrap().unwrap();
        assert_eq!(point.color, Some(e57::Color { red: 1.0, green: 0.2, blue: 0.0 }));
    }
}

#[test]
fn no_name_is_taken_for_markup_or_a_standard_field() {
    let names = ["<id> & \"co\"", "7", "a b", "a_b", "rowIndex", "cartesianInvalidState"];
    let chunk = Chunk { points: vec![[1.0, 2.0, 3.0]], columns: vec![Column::F64(vec![2.5]); 6] };
    let file = written(&names, &chunk);
    assert_eq!(decoded_points(&file.path), [Some([1.0, 2.0, 3.0])]);
    assert_eq!(decoded_field(&file.path, extension("nearfield", "_rowIndex")), [2.5]);
}
