//! Text that could be read in more than one way is read rightly, or says what was assumed.

use nearfield_io::{CloudReader, Column, DecimalMark, TextOptions};

use crate::scratch::{Scratch, assert_fails, cloud};

const POINT: [f64; 3] = [10.5, 20.25, 30.75];

fn open(
    content: &str,
    set: impl FnOnce(&mut TextOptions),
) -> Result<CloudReader, nearfield_io::Error> {
    let file = Scratch::holding("a.txt", content);
    let mut options = TextOptions::default();
    set(&mut options);
    CloudReader::with_options(&file.path, &options)
}

#[test]
fn the_coordinates_are_found_with_no_warning() {
    for file in [
        "GCP 7\t10.5\t20.25\t30.75\n",
        "P 1;10,5;20,25;30,75\n",
        "P 1,10.5,20.25,30.75\n",
        "10.5\t20.25\t30.75\tTree 1\n1\t2\t3\tRock\n",
        "10.5 20.25 30.75\t255\t0\t0\n",
        "10,5, 20,25, 30,75\n",
        "10.5, 20.25, 30.75, 255,0,0\n",
        "# Format: X Y Z\n10.5 20.25 30.75 200\n",
        "# Data columns: y x z\n20.25 10.5 30.75\n",
        "# FIELDS x y z\n10.5 20.25 30.75 200\n",
        "# time x y z\n99,10.5,20.25,30.75\n",
        "# all x y z are in metres\n10.5 20.25 30.75\n",
        "Points:2,Points:0,Points:1\n30.75,10.5,20.25\n",
        "Y (UTM 32N),X (UTM 32N),Z (NAVD88)\n20.25,10.5,30.75\n",
        "Z (rms),X [m],Y [m],Z [m]\n9,10.5,20.25,30.75\n",
        ",0,1,2\n0,10.5,20.25,30.75\n",
        "PosY,PosX,PosZ\n20.25,10.5,30.75\n",
        "YCoord,XCoord,ZCoord\n20.25,10.5,30.75\n",
        "NorthingUTM,EastingUTM,Z\n20.25,10.5,30.75\n",
        "UTM_N,UTM_E,Elev\n20.25,10.5,30.75\n",
        "Nord;Ost;Höhe\n20,25;10,5;30,75\n",
        "AC101,10.5,20.25,30.75\n",
        "{1b4e28ba},10.5,20.25,30.75\n",
        "OFF1 10.5 20.25 30.75\n",
    ] {
        let read = cloud("a.txt", file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        assert_eq!((read.chunk.points[0], read.warnings), (POINT, vec![]), "{file:?}");
    }
    let read = cloud("a.txt", "10,500 200,250 300,750\n").unwrap();
    assert_eq!(read.chunk.points, [[10.5, 200.25, 300.75]]);
}

#[test]
fn what_stays_in_doubt_names_its_option() {
    for (file, option) in [
        ("# y x z\n1.5 2.5 3.5 4.5\n", "columns"),
        ("# time x y z\n1.5 2.5 3.5 4.5 5.5\n", "columns"),
        ("Easting,Northing,Elevation,Z (rms)\n1,2,3,4\n", "columns"),
        ("X (nominal),Y,Z,X (actual)\n1,2,3,4\n", "columns"),
        ("1001,5.1,2.2,1.3,TREE\n1005,5.2,2.1,1.3,TREE\n1003,5.3,2.2,1.3,POLE\n", "columns"),
        ("1,5.1,2.2,1.3\nCP1,5.2,2.1,1.3\n", "columns"),
        ("CP1,5.1,2.2,1.3\n2,5.2,2.1,1.3\n", "columns"),
        ("Y1,X1,Z1\n1,2,3\n", "columns"),
        ("x,y,intensity\n1,2,3\n", "columns"),
        ("\"x\" \"y\" \"z\"\n\"1\" 1.5 2.5 3.5\n", "columns"),
        ("0,1,2\n1.5,2.5,3.5\n", "skip-lines"),
        ("10,52,20,51,30,55\n", "decimal"),
        ("500 123,45\t5 400 123,45\t12,3\n", "decimal"),
    ] {
        let message = cloud("a.txt", file).map_or_else(|e| e.to_string(), |c| c.warnings.concat());
        assert!(message.contains(&format!("`{option}`")), "{file:?}: {message}");
    }
}

#[test]
fn a_decimal_comma_is_never_taken_for_a_separator() {
    let comma = |options: &mut TextOptions| options.decimal = Some(DecimalMark::Comma);
    for header in ["", "X\tY\tZ\n"] {
        let mut reader = open(&format!("{header}500 123,45\t5 400 123,45\t12,3\n"), comma).unwrap();
        assert_eq!(reader.read(1).unwrap().unwrap().points, [[500_123.45, 5_400_123.45, 12.3]]);
    }
    assert_fails(open("10,52,20,51,30,55\n", comma).map(drop), "need quotes, or another separator");
}

#[test]
fn a_column_that_stops_being_numbers_can_be_read_as_labels() {
    for last in ["TREE", "1700000000123456789", "-1700000000123456789"] {
        let text = Column::Text([last].into_iter().collect());
        assert_eq!(cloud("a.csv", format!("1,2,3,{last}")).unwrap().chunk.columns[0], text);

        let rows = "1,2,3,7\n".repeat(3000);
        let file = format!("x,y,z,code\n{rows}1,2,3,{last}\n{rows}");
        assert_fails(cloud("a.csv", &file), "line 3002: ");
        assert_fails(cloud("a.csv", &file), "the option `labels` reads a column as text");
        let mut reader = open(&file, |options| options.labels = vec!["code".into()]).unwrap();
        reader.read(3000).unwrap();
        assert_eq!(reader.read(1).unwrap().unwrap().columns, [text]);
    }
    let exact = format!("{}1 2 3 {}\n", "1 2 3 7\n".repeat(3000), 1_u64 << 60);
    assert_eq!(cloud("a.xyz", exact).unwrap().chunk.columns[0].number(3000), Some(2_f64.powi(60)));
    let axis = open("1 2 3\n", |options| options.labels = vec!["2".into()]);
    assert_fails(axis.map(drop), "column 2, which is a coordinate");
}

#[test]
fn text_that_is_not_utf8_is_windows_1252() {
    let read = cloud("a.csv", b"x,y,z,\x80 \x93\xe4\x94\x9f\n1,2,3,4\n").unwrap();
    assert_eq!(read.names(), ["€ “ä”Ÿ"]);
}

#[test]
fn options_for_text_are_not_ignored_in_silence() {
    let reader = open("v 1 2 3\n", |options| options.skip_lines = 1).unwrap();
    assert!(reader.warnings()[0].ends_with("the options for text do not apply to OBJ"));
}
