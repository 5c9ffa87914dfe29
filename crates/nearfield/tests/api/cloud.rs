//! The neighbour queries of `CloudIndex`, as a caller sees them.

use nearfield::{CloudIndex, Device, Error, IndexOptions, Points, Queries};

fn line(len: u32) -> Vec<[f64; 3]> {
    (0..len).map(|x| [f64::from(x), 0.0, 0.0]).collect()
}

#[test]
fn rows_are_counted_and_cut_on_every_device() {
    for device in [Device::Auto, Device::Cpu, Device::Brute] {
        let cloud =
            CloudIndex::with_options(&line(5000), IndexOptions::default().device(device)).unwrap();
        let nearest = cloud.nearest(Queries::OWN, 4, Some(1.0)).unwrap();
        assert_eq!((nearest.count[0], nearest.count[1], nearest.count[4999]), (2, 3, 2));
        assert_eq!(nearest.index[nearest.row(7)], [7, 6, 8]);

        let queries = [[0.5, 0.0, 0.0], [f64::NAN; 3], [0.0, 9.0, 0.0], [4999.0, 0.0, 0.0]];
        let within = cloud.within(&queries, 1.5).unwrap();
        assert_eq!(within.offsets, [0, 3, 3, 3, 5]);
        assert_eq!(within.index, [0, 1, 2, 4999, 4998]);
        assert_eq!(within.distance[within.row(3)], [0.0, 1.0]);
        assert_eq!(cloud.count_within(&queries, 1.5).unwrap(), [3, 0, 0, 2]);
        assert_eq!(cloud.within(&line(0), 1.0).unwrap().offsets, [0]);
    }
}

#[test]
fn columns_of_float32_give_the_answers_of_rows() {
    let rows: Vec<[f32; 3]> =
        (0..6000u16).map(|i| [i % 17, i % 29, i % 31].map(|c| f32::from(c) / 7.0)).collect();
    let columns: Vec<f32> = (0..3).flat_map(|axis| rows.iter().map(move |row| row[axis])).collect();
    let columns = Points::strided_f32(&columns, rows.len(), 1, rows.len()).unwrap();
    let doubles: Vec<[f64; 3]> = rows.iter().map(|row| row.map(f64::from)).collect();
    let expected = CloudIndex::new(&doubles).unwrap().nearest(Queries::OWN, 5, None).unwrap();
    assert_eq!(CloudIndex::new(columns).unwrap().nearest(columns, 5, None).unwrap(), expected);
}

#[test]
fn a_bad_argument_is_named() {
    let cloud = CloudIndex::new(&line(3)).unwrap();
    let mut refusals = vec![("k ", cloud.nearest(Queries::OWN, 0, None).err())];
    for radius in [-1.0, f64::NAN] {
        refusals.push(("radius ", cloud.nearest(Queries::OWN, 1, Some(radius)).err()));
        refusals.push(("radius ", cloud.within(Queries::OWN, radius).err()));
        refusals.push(("radius ", cloud.count_within(Queries::OWN, radius).err()));
    }
    for (name, refusal) in refusals {
        assert!(
            matches!(&refusal, Some(Error::Argument(why)) if why.starts_with(name)),
            "{refusal:?}"
        );
    }
    assert!(matches!(cloud.nearest(Queries::OWN, usize::MAX, None), Err(Error::Memory(_))));
    assert!(cloud.nearest(&line(0), usize::MAX, None).unwrap().index.is_empty());
}

#[test]
fn the_index_takes_at_most_64_bytes_a_point() {
    let mut points = line(10_000);
    points.extend([[1.0; 3]; 100]);
    let cloud = CloudIndex::new(&points).unwrap();
    cloud.normals(Queries::OWN, Default::default()).unwrap();
    assert!((48 * points.len()..=64 * points.len()).contains(&cloud.memory_bytes()));
}
