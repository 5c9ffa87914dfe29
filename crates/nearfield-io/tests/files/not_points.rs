//! Rows of numbers that are not points.

use nearfield_io::{CloudReader, TextOptions};

use crate::scratch::{Scratch, assert_fails, cloud};

fn table(rows: usize, columns: usize, value: impl Fn(f64, f64) -> f64) -> String {
    let cell = |row: usize, column: usize| format!("{:.3}", value(row as f64, column as f64));
    let line = |row| Vec::from_iter((0..columns).map(|column| cell(row, column))).join(" ") + "\n";
    (0..rows).map(line).collect()
}

/// Spread evenly from 0.001 to 0.999, with no order.
fn noise(row: f64, column: f64) -> f64 {
    0.001 + 0.998 * fastrand::Rng::with_seed((row * 1000.0 + column) as u64).f64()
}

#[test]
fn rasters_and_markup_are_refused_by_name() {
    for (header, name) in [
        ("north: 2\nsouth: 0\neast: 3\nwest: 0\nrows: 2\ncols: 3\n", "a GRASS raster"),
        ("DSAA\n3 2\n0 2\n0 1\n1 6\n", "a Surfer raster"),
        ("<!DOCTYPE html><p></p>\n", "XML"),
        ("#VRML V2.0 utf8\npoint [\n", "VRML"),
        ("  0\nSECTION\n", "DXF"),
        ("# Image list with two lines of data per image:\n", "COLMAP's list of images"),
    ] {
        assert_fails(cloud("a.asc", format!("{header}1 2 3\n4 5 6\n")), &format!("{name} is not"));
    }
    assert_eq!(cloud("a.txt", "<a> 1 2 3\nnorth 4 5 6\ncols 7 8 9").unwrap().chunk.points.len(), 3);
}

#[test]
fn a_bare_matrix_is_refused_unless_its_columns_are_given() {
    for file in [
        table(3, 4, |_, column| 10.1 + column / 10.0),
        table(9, 5, |row, column| 200.0 + noise(row, column)),
        table(20, 12, |row, column| (row / 5.0).sin() * (column / 5.0).cos()),
        table(50, 40, noise),
        table(3, 8, noise),
        table(4, 20, noise),
        table(3, 5, |row, column| [5e5, 5.4e6, 9.0][row as usize] + noise(row, column)),
        format!(",0,1,2,3\n{}", "0,9.1,9.2,9.3,9.2\n".repeat(3)),
        "x,1,5,3,0\ny,7,2,9,1\nz,0,0,1,4\n".into(),
    ] {
        assert_fails(cloud("a.txt", &file), "transpose");
        let mut options = TextOptions::default();
        options.columns = Some(["2", "3", "4"].map(Into::into));
        let file = Scratch::holding("a.txt", file);
        assert!(CloudReader::with_options(&file.path, &options).unwrap().read(1).is_ok());
    }
    assert_fails(cloud("a.txt", table(3, 5000, noise)), "transpose");
}

#[test]
fn points_with_many_values_are_read() {
    for (rows, columns) in [(3, 3), (3, 4), (3, 6), (9, 6), (100, 10), (100, 20)] {
        let read = cloud("a.txt", table(rows, columns, noise)).unwrap();
        assert_eq!(read.chunk.points.len(), rows);
    }
    assert!(cloud("a.txt", table(50, 3, |row, column| 99.0 + noise(row, column))).is_ok());
}

#[test]
fn totals_are_left_out() {
    for (labels, totals) in [
        (["A", "B"], "Total,9,11,0.3"),
        (["A", "B"], ",,,\nSUM:,9,11,0.3\n,,,"),
        (["A", "B"], "Total,,,0.3"),
        (["A", "B"], "Mean,4.5,5.5,0.15\nMin,4,5,0.1\nMax,5,6,0.2\nStd dev,0.7,0.7,0.07"),
        (["A", "B"], "Total: ,2"),
        (["1", "2"], "Total,9,11,0.3"),
    ] {
        let clean = format!("name,x,y,z\n{},5,5,0.1\n{},4,6,0.2\n", labels[0], labels[1]);
        let read = cloud("a.csv", format!("{clean}{totals}\n")).unwrap();
        assert_eq!(read.chunk, cloud("a.csv", clean).unwrap().chunk, "{totals}");
        assert!(read.warnings[0].contains("sums up other rows and is left out"));
    }
    let long = format!("id,x,y,z\n{}Total,2000,4000,6000\n", "7,1,2,3\n".repeat(2000));
    assert_eq!(cloud("a.csv", long).unwrap().chunk.points, [[1.0, 2.0, 3.0]; 2000]);
    let behind = cloud("a.csv", "x,y,z,name\n5,5,1,A\n4,6,2,B\n9,11,3,Total\n").unwrap();
    assert_eq!(behind.chunk.points.len(), 2);
    for rows in [4, 2000] {
        let bare = format!("{}{rows} {} 0\n", "1 -2 0\n".repeat(rows), -2 * rows as i32);
        assert_fails(cloud("a.xyz", bare), &format!("line {}: the row is the total", rows + 1));
    }
}

#[test]
fn a_point_is_not_left_out_for_its_name() {
    for file in [
        "name,x,y,z\nMin,0,0,0\nMax,1,1,1\nTotal station,1,1,1\n",
        "x,y,z,kind\n1,1,1,mean\n1,1,1,mean\n7,1,1,total\n",
        "0 0 0\n1 1 1\n2 2 2\n3 3 3\n",
    ] {
        let read = cloud("a.csv", file).unwrap();
        assert!(read.chunk.points.len() >= 3 && read.warnings.is_empty(), "{read:?}");
    }
    let file = Scratch::holding("a.csv", "name,x,y,z\nA,1,2,3\nB,2,2,3\nTotal,7,7,7\n");
    let mut options = TextOptions::default();
    let read = |options: &TextOptions| CloudReader::with_options(&file.path, options)?.read(9);
    assert_fails(read(&options), "line 4: \"Total\" may name a point");
    options.labels = vec!["name".into()];
    assert_eq!(read(&options).unwrap().unwrap().points[2], [7.0; 3]);
}
