//! The kinds of scans and records that are read.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_6};

use e57::{ImageFormat, Record, RecordDataType, RecordName, VisualReferenceImageProperties};
use nearfield_io::Column;

use super::{XYZ, add_rotated, add_scan, decoded_points, edited, pose, project, read_and_copy};
use crate::scratch::{Cloud, Scratch};

#[test]
fn spherical_points_are_converted_and_stay_spherical() {
    let fields = [
        Record::SPHERICAL_RANGE_F64,
        Record::SPHERICAL_AZIMUTH_F64,
        Record::SPHERICAL_ELEVATION_F64,
        Record::SPHERICAL_INVALID_STATE,
    ];
    // The `e57` crate cannot read its own scan unless the states fill a byte.
    let rows = [&[2.0, FRAC_PI_2, FRAC_PI_6, 0.0][..], &[1.0, 0.5, 0.25, 1.0]].repeat(2);
    let read = read_and_copy(&project(|writer| add_scan(writer, &fields, None, &rows)));
    let mut errors = read.chunk.points[0].into_iter().zip([0.0, 3_f64.sqrt(), 1.0]);
    assert!(errors.all(|(found, expected)| (found - expected).abs() < 1e-15));
    assert!(read.chunk.points[1][0].is_nan());
    assert_eq!(read.column("invalid_state"), &Column::U8(vec![0, 1, 0, 1]));
}

#[test]
fn scaled_integers_are_scaled_and_stay_integers() {
    let data_type =
        RecordDataType::ScaledInteger { min: -900, max: 70_000, scale: 0.25, offset: 5e6 };
    let fields = XYZ.map(|field| Record { data_type: data_type.clone(), ..field });
    let rows = [&[-900.0, 0.0, 70_000.0][..], &[1.0, 2.0, 3.0]];
    let read = read_and_copy(&project(|writer| add_scan(writer, &fields, None, &rows)));
    assert_eq!(
        read.chunk.points,
        [[4_999_775.0, 5e6, 5_017_500.0], [5e6 + 0.25, 5e6 + 0.5, 5e6 + 0.75]]
    );
}

#[test]
fn scans_with_different_fields_share_their_columns() {
    let colours = [Record::COLOR_RED_U8, Record::COLOR_GREEN_U8, Record::COLOR_BLUE_U8];
    let read = read_and_copy(&project(|writer| {
        let coloured = [&XYZ[..], &colours].concat();
        add_scan(writer, &coloured, None, &[&[1.0, 2.0, 3.0, 10.0, 20.0, 30.0]]);
        for (field, value) in [(Record::INTENSITY_UNIT_F32, 0.5), (Record::INTENSITY_U16, 900.0)] {
            add_scan(writer, &[&XYZ[..], &[field]].concat(), pose(1.0), &[&[4.0, 5.0, 6.0, value]]);
        }
    }));
    assert_eq!(read.names(), ["red", "green", "blue", "intensity", "scan"]);
    assert_eq!(read.column("green"), &Column::U8(vec![20, 0, 0]));
    assert_eq!(format!("{:?}", read.column("intensity")), "F64([NaN, 0.5, 900.0])");
    assert_eq!(read.column("scan"), &Column::U16(vec![0, 1, 2]));
}

#[test]
fn an_empty_scan_is_counted_and_left_out() {
    let file = project(|writer| {
        add_scan(writer, &XYZ, None, &[]);
        add_rotated(writer);
    });
    let read = Cloud::read(&file.path).unwrap();
    let copy = Scratch::named("b.e57");
    assert_eq!(read.column("scan"), &Column::U16(vec![1, 1, 2, 2]));
    assert!(read.write(&copy.path).unwrap().unwrap().ends_with("does not keep 1 empty scan"));
    assert_eq!(decoded_points(&copy.path), decoded_points(&file.path));
    for file in [project(|_| {}), project(|writer| add_scan(writer, &XYZ, None, &[]))] {
        assert!(Cloud::read(&file.path).unwrap().chunk.points.is_empty());
    }
}

#[test]
fn the_coordinate_system_is_read_and_written() {
    let wkt = "PROJCS[\"Grüße <&> ]]>\",\r\nAUTHORITY[\"EPSG\",\"25832\"]]";
    let spelt =
        "PROJCS[&quot;Gr&#xfc;ße <![CDATA[<&>]]> ]]&gt;\",&#13;\r\nAUTHORITY[\"EPSG\",\"25832\"]]";
    let fill = |writer: &mut e57::E57Writer<_>| {
        writer.set_coordinate_metadata(Some("@".into()));
        add_rotated(writer);
    };
    let file = edited(fill, |xml| xml.replace("<![CDATA[@]]>", spelt));
    let read = Cloud::read(&file.path).unwrap();
    let copy = Scratch::named("b.e57");
    assert_eq!(read.metadata.crs.as_ref().unwrap().text(), wkt);
    assert_eq!(read.write(&copy.path).unwrap(), None);
    assert_eq!(Cloud::read(&copy.path).unwrap().metadata.crs, read.metadata.crs);
    assert_eq!(e57::E57Reader::from_file(&copy.path).unwrap().coordinate_metadata(), Some(wkt));
}

#[test]
fn images_are_reported_and_left_out() {
    let file = project(|writer| {
        let mut image = writer.add_image("image").unwrap();
        let size = VisualReferenceImageProperties { width: 1, height: 1 };
        image.add_visual_reference(ImageFormat::Png, &mut &[7; 3000][..], size, None).unwrap();
        image.finalize().unwrap();
        add_rotated(writer);
    });
    let read = read_and_copy(&file);
    let copy = Scratch::named("b.e57");
    assert_eq!(read.unread, ["1 image"]);
    read.write(&copy.path).unwrap();
    assert!(e57::E57Reader::from_file(&copy.path).unwrap().images().is_empty());
}

#[test]
fn odd_widths_cross_many_packets() {
    let mut rng = fastrand::Rng::with_seed(4);
    let index = Record {
        name: RecordName::RowIndex,
        data_type: RecordDataType::Integer { min: 0, max: 5000 },
    };
    let rows: Vec<_> = (0..30_001).map(|_| [0; 4].map(|_| f64::from(rng.u16(..=5000)))).collect();
    let slices: Vec<_> = rows.iter().map(|row| &row[..]).collect();
    let fields = [&XYZ[..], &[index]].concat();
    let read = read_and_copy(&project(|writer| add_scan(writer, &fields, None, &slices)));
    assert!(read.chunk.points.iter().zip(&rows).all(|(point, row)| *point == row[..3]));
    assert!(
        *read.column("row_index") == Column::U16(rows.iter().map(|row| row[3] as u16).collect())
    );
}
