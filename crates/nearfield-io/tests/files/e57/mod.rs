//! The `e57` crate writes the inputs and decodes the outputs.

mod output;
mod poses;
mod refusals;
mod scans;

use std::fs::File;
use std::path::Path;

use e57::{
    CartesianCoordinate, E57Reader, E57Writer, Extension, Quaternion, Record, RecordDataType,
    RecordName, RecordValue, Transform, Translation,
};

use crate::scratch::{Cloud, Scratch};

const XYZ: [Record; 3] =
    [Record::CARTESIAN_X_F32, Record::CARTESIAN_Y_F32, Record::CARTESIAN_Z_F32];

/// A third of a turn about (1, 1, 1), which takes (x, y, z) to (z, x, y), and then a shift.
fn pose(x: f64) -> Option<Transform> {
    let rotation = Quaternion { w: 0.5, x: 0.5, y: 0.5, z: 0.5 };
    Some(Transform { rotation, translation: Translation { x, y: 5.4e6, z: 0.0 } })
}

/// A file with what `fill` adds, and its XML passed through `edit`.
fn edited(fill: impl FnOnce(&mut E57Writer<File>), edit: impl Fn(String) -> String) -> Scratch {
    let file = Scratch::named("a.e57");
    let mut writer = E57Writer::from_file(&file.path, "file").unwrap();
    let normals = Extension::new("nor", "http://www.libe57.org/E57_NOR_surface_normals.txt");
    writer.register_extension(normals).unwrap();
    fill(&mut writer);
    writer.finalize_customized_xml(|xml| Ok(edit(xml))).unwrap();
    file
}

fn project(fill: impl FnOnce(&mut E57Writer<File>)) -> Scratch {
    edited(fill, |xml| xml)
}

/// A row has the stored number of each field.
fn add_scan(
    writer: &mut E57Writer<File>,
    fields: &[Record],
    pose: Option<Transform>,
    rows: &[&[f64]],
) {
    let mut scan = writer.add_pointcloud("scan", fields.to_vec()).unwrap();
    scan.set_transform(pose);
    let value = |(field, &number): (&Record, &f64)| match field.data_type {
        RecordDataType::Single { .. } => RecordValue::Single(number as f32),
        RecordDataType::Double { .. } => RecordValue::Double(number),
        RecordDataType::ScaledInteger { .. } => RecordValue::ScaledInteger(number as i64),
        RecordDataType::Integer { .. } => RecordValue::Integer(number as i64),
    };
    for row in rows {
        scan.add_point(fields.iter().zip(*row).map(value).collect()).unwrap();
    }
    scan.finalize().unwrap();
}

/// Two scans of two points, with intensities.
fn add_rotated(writer: &mut E57Writer<File>) {
    let fields = [&XYZ[..], &[Record::INTENSITY_U16]].concat();
    add_scan(writer, &fields, pose(10.0), &[&[1.0, 2.0, 3.0, 7.0], &[4.0, 5.0, 6.0, 8.0]]);
    add_scan(writer, &fields, pose(20.0), &[&[1.0, 2.0, 3.0, 9.0], &[4.0, 5.0, 6.0, 10.0]]);
}

fn extension(namespace: &str, name: &str) -> RecordName {
    RecordName::Unknown { namespace: namespace.into(), name: name.into() }
}

/// The points of all scans with their poses applied, and `None` for those that are invalid.
fn decoded_points(path: &Path) -> Vec<Option<[f64; 3]>> {
    let mut reader = E57Reader::from_file(path).unwrap();
    let mut points = Vec::new();
    for scan in reader.pointclouds() {
        for point in reader.pointcloud_simple(&scan).unwrap() {
            points.push(match point.unwrap().cartesian {
                CartesianCoordinate::Valid { x, y, z } => Some([x, y, z]),
                _ => None,
            });
        }
    }
    points
}

/// The values of a field in the scans that have it.
fn decoded_field(path: &Path, name: RecordName) -> Vec<f64> {
    let mut reader = E57Reader::from_file(path).unwrap();
    let mut values = Vec::new();
    for scan in reader.pointclouds() {
        let Some(at) = scan.prototype.iter().position(|field| field.name == name) else { continue };
        let records = reader.pointcloud_raw(&scan).unwrap();
        values.extend(
            records.map(|row| row.unwrap()[at].to_f64(&scan.prototype[at].data_type).unwrap()),
        );
    }
    values
}

/// The names, types and values of the fields of each scan, as text.
fn stored(path: &Path) -> Vec<String> {
    let mut reader = E57Reader::from_file(path).unwrap();
    let describe = |scan: e57::PointCloud| {
        let names: Vec<_> = scan.prototype.iter().map(|field| &field.name).collect();
        let rows: Vec<_> = reader.pointcloud_raw(&scan).unwrap().map(Result::unwrap).collect();
        format!("{:?} {names:?} {rows:?}", scan.transform)
    };
    E57Reader::from_file(path).unwrap().pointclouds().into_iter().map(describe).collect()
}

/// Reads a file, and checks that a copy has the same poses and records.
#[track_caller]
fn read_and_copy(file: &Scratch) -> Cloud {
    let read = Cloud::read(&file.path).unwrap();
    let copy = Scratch::named("b.e57");
    assert_eq!(read.write(&copy.path).unwrap(), None);
    assert_eq!(stored(&copy.path), stored(&file.path));
    assert_eq!(decoded_points(&copy.path), decoded_points(&file.path));
    read
}
