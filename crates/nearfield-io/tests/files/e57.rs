use e57::{E57Reader, E57Writer, Quaternion, Record, RecordValue, Transform, Translation};
use nearfield_io::{Attribute, Chunk, Column, Contents};

use crate::scratch::{Cloud, Scratch, cloud, write};

/// Two scans of one point. A third of a turn about (1, 1, 1) takes (x, y, z) to (z, x, y).
fn rotated() -> Scratch {
    let file = Scratch::named("a.e57");
    let mut writer = E57Writer::from_file(&file.path, "file").unwrap();
    for x in [10.0, 20.0] {
        let fields =
            vec![Record::CARTESIAN_X_F32, Record::CARTESIAN_Y_F32, Record::CARTESIAN_Z_F32];
        let mut scan = writer.add_pointcloud("scan", fields).unwrap();
        let rotation = Quaternion { w: 0.5, x: 0.5, y: 0.5, z: 0.5 };
        scan.set_transform(Some(Transform {
            rotation,
            translation: Translation { x, y: 5.4e6, z: 0.0 },
        }));
        scan.add_point([1.0, 2.0, 3.0].map(RecordValue::Single).into()).unwrap();
        scan.finalize().unwrap();
    }
    writer.finalize().unwrap();
    file
}

#[test]
fn a_rotated_pose_is_applied_and_kept() {
    let (file, copy) = (rotated(), Scratch::named("b.e57"));
    let read = Cloud::read(&file.path).unwrap();
    assert_eq!(read.chunk.points, [[13.0, 5_400_001.0, 2.0], [23.0, 5_400_001.0, 2.0]]);
    assert_eq!(read.write(&copy.path).unwrap(), None);
    assert_eq!(Cloud::read(&copy.path).unwrap().chunk, read.chunk);
    assert!(E57Reader::from_file(&copy.path).unwrap().pointclouds()[1].transform.is_some());
    drop(file);
    assert!(read.write(&copy.path).unwrap().unwrap().contains("2 scan poses"));
    assert_eq!(Cloud::read(&copy.path).unwrap().chunk, read.chunk);
}

#[test]
fn seeded_round_trips() {
    for (seed, count) in [(1, 1), (2, 77), (3, 9001)] {
        let (mut random, file) = (fastrand::Rng::with_seed(seed), Scratch::named("a.e57"));
        let columns = vec![
            Column::U16((0..count).map(|_| random.u16(..5000)).collect()),
            Column::U64((0..count).map(|_| random.u64(..)).collect()),
            Column::F32((0..count).map(|_| random.f32()).collect()),
        ];
        let names = ["Intensity", "<id>", "C2M signed distances"];
        let attributes = [0, 1, 2].map(|at| Attribute::new(names[at], columns[at].kind()));
        let chunk =
            Chunk { points: (0..count).map(|_| [0; 3].map(|_| random.f64())).collect(), columns };
        assert_eq!(write(&file.path, Contents::new(&attributes, &[]), &chunk).unwrap(), None);
        let read = Cloud::read(&file.path).unwrap();
        assert!(read.names() == names && read.chunk == chunk);
    }
}

#[test]
fn damage_gives_one_line_even_with_repaired_checksums() {
    let whole = std::fs::read(&rotated().path).unwrap();
    let copy = Scratch::named("b.e57");
    for at in 0..whole.len() {
        assert!(cloud("a.e57", &whole[..at]).is_err());
        let mut bytes = whole.clone();
        bytes[at] = b"\0\xff9<"[at % 4];
        let page = &mut bytes[at / 1024 * 1024..][..1024];
        let step = |sum: u32, _| (sum >> 1) ^ ((sum & 1) * 0x82f6_3b78);
        let sum =
            !page[..1020].iter().fold(!0, |sum, &byte| (0..8).fold(sum ^ u32::from(byte), step));
        page[1020..].copy_from_slice(&sum.to_be_bytes());
        let file = Scratch::holding("a.e57", bytes);
        match Cloud::read(&file.path).and_then(|read| read.write(&copy.path)) {
            Ok(_) => drop(Cloud::read(&copy.path).unwrap()),
            Err(error) => assert_eq!(error.to_string().lines().count(), 1),
        }
    }
}
