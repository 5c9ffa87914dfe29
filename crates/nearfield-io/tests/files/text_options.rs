//! Text whose layout needs a word from the user, PTS, and text that must stay text.

use std::fs;

use fastrand::Rng;
use nearfield_io::{
    Attribute, Chunk, CloudReader, Column, Contents, DecimalMark, Error, ScalarType, TextOptions,
};

use crate::round_trip::read_in_pieces;
use crate::scratch::{Cloud, Scratch, assert_fails, cloud, write};

fn points(content: &str, set: impl FnOnce(&mut TextOptions)) -> Result<Vec<[f64; 3]>, Error> {
    let file = Scratch::holding("a.csv", content);
    let mut options = TextOptions::default();
    set(&mut options);
    let mut reader = CloudReader::with_options(&file.path, &options)?;
    let points = reader.read(usize::MAX)?.unwrap().points;
    assert_eq!(reader.warnings(), [""; 0]);
    Ok(points)
}

#[test]
fn each_doubt_names_the_option_that_settles_it() {
    let message =
        |content| cloud("a.csv", content).map_or_else(|e| e.to_string(), |c| c.warnings.concat());
    type Settle = fn(&mut TextOptions);
    let cases: [(_, _, Settle); 8] = [
        ("n,lon,lat,up\n9,1234,2,3\n", "columns", |o| {
            o.columns = Some(["LON", "lat", "4"].map(Into::into))
        }),
        ("1 1234 2 3\n2 0 0 0\n3 0 0 0\n", "columns", |o| {
            o.columns = Some(["2", "3", "4"].map(Into::into))
        }),
        ("1,234;2;3\n", "decimal", |o| o.decimal = Some(DecimalMark::Point)),
        ("1.234,0;2,0;3\n", "decimal", |o| o.decimal = Some(DecimalMark::Comma)),
        ("x;y;z\n1'234.0;2;3\n", "decimal", |o| o.decimal = Some(DecimalMark::Point)),
        ("\"1,234.0\",2.0,3\n", "decimal", |o| o.decimal = Some(DecimalMark::Point)),
        ("Scan 2024 12 25\n1234 2 3\n", "skip-lines", |o| o.skip_lines = 1),
        ("1234:2:3\n", "separator", |o| o.separator = Some(b':')),
    ];
    for (content, option, settle) in cases {
        assert!(message(content).contains(&format!("`{option}`")), "{}", message(content));
        assert_eq!(points(content, settle).unwrap()[0], [1234.0, 2.0, 3.0], "{content}");
    }
    let wrong = points("a,b,c\n1,2,3\n", |o| o.columns = Some(["a", "b", "4"].map(Into::into)));
    assert_fails(wrong, "asks for \"4\", but the file has columns 1 to 3");
    assert_fails(points("1.5;2;3", |o| o.decimal = Some(DecimalMark::Comma)), "has a point");
}

#[test]
fn pts_has_counts_and_no_header() {
    let scans = "2\n1 2 3 -5 0 128 255\n4 5 6 -6 1 2 3\n1\n7 8 9 -7 4 5 6\n";
    for name in ["a.pts", "a.txt"] {
        let read = cloud(name, scans).unwrap();
        assert_eq!(read.names(), ["intensity", "red", "green", "blue"]);
        assert_eq!((read.chunk.points[2], read.warnings.len()), ([7.0, 8.0, 9.0], 0));
    }
    assert_fails(
        cloud("a.pts", "3\n1 2 3\n"),
        "line 1: the file is cut short: it declares 3 points",
    );
    assert!(cloud("a.xyz", "2024\n1 2 3\n").unwrap().warnings[0].contains("seems to declare"));
}

/// Long runs of plain rows take the fast path, and the odd ones between them the careful one.
#[test]
fn seeded_rows_give_their_values_whatever_lies_between() {
    for (seed, (separator, mark)) in
        [(",", "."), (";", ","), ("\t", "."), ("  ", ",")].into_iter().enumerate()
    {
        let mut rng = Rng::with_seed(seed as u64);
        let rows: Vec<[f64; 4]> =
            (0..60_000).map(|_| [(); 4].map(|()| rng.f64() * 2e6 - 1e6)).collect();
        let mut text = ["i", "z", "x", "y"].join(separator) + "\n";
        for row in &rows {
            let odd = rng.usize(..20_000);
            let cells =
                row.map(|value| if odd == 0 { format!("\"{value}\"") } else { value.to_string() });
            text += &cells.map(|cell| cell.replace('.', mark)).join(separator);
            text += ["\n\n", "\n# remark\n", "\r", "\r\n"]
                .get(odd)
                .unwrap_or(&["\n", "\r\n"][seed % 2]);
        }
        let read = read_in_pieces(&mut rng, &Scratch::holding("a.txt", &text).path);
        assert!(read.points.into_iter().eq(rows.iter().map(|&[_, z, x, y]| [x, y, z])));
        assert!(read.columns == [Column::F64(rows.iter().map(|row| row[0]).collect())]);

        let lines = text.replace("\r\n", "\n").matches(['\n', '\r']).count();
        assert_fails(cloud("a.txt", text + "oops\n"), &format!("line {}: ", lines + 1));
    }
}

#[test]
fn no_cell_becomes_a_formula() {
    let texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=x", "'=kept", "'plain", "-5", "=\"a\",b"];
    let chunk = Chunk {
        points: vec![[0.0; 3]; 9],
        columns: vec![Column::Text(texts.into_iter().collect())],
    };
    let file = Scratch::named("a.csv");
    write(&file.path, Contents::new(&[Attribute::new("=cmd", ScalarType::Text)], &[]), &chunk)
        .unwrap();
    let written = fs::read_to_string(&file.path).unwrap();
    let cells: Vec<_> = written.lines().map(|line| &line[6..]).collect();
    assert_eq!(
        cells[..7],
        ["'=cmd", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "\"'\t=x\"", "''=kept"]
    );
    let read = Cloud::read(&file.path).unwrap();
    assert_eq!((read.names(), &read.chunk), (vec!["=cmd"], &chunk));
}

#[test]
fn no_text_ends_a_line_of_a_ply_header() {
    let mut read = cloud("a.xyz", "1 2 3").unwrap();
    read.metadata.crs = nearfield_io::Crs::new("grid\nend_header\n");
    let file = Scratch::named("a.ply");
    read.write(&file.path).unwrap();
    assert_eq!(Cloud::read(&file.path).unwrap().metadata.crs.unwrap().text(), "grid end_header");
}
