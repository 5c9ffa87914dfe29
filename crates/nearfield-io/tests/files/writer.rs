use std::fs;
use std::path::Path;

use fastrand::Rng;
use nearfield_io::{Attribute, Chunk, CloudWriter, Column, Contents, ErrorKind, ScalarType, Texts};

use crate::round_trip::{assert_round_trip, random_cloud};
use crate::scratch::{Cloud, Scratch, assert_fails, cloud};

const DISTANCE: &str = "C2M signed distances";

fn one_point(columns: Vec<Column>) -> Chunk {
    Chunk { points: vec![[1.0, 2.5, -3.0]], columns }
}

/// Writes a chunk with one distance for all points, and returns the warnings.
fn write_with_distance(
    path: &Path,
    attributes: &[Attribute],
    chunk: &Chunk,
    distance: f64,
) -> Vec<String> {
    let mut writer = CloudWriter::create(
        path,
        Contents::new(attributes, &[Attribute::new(DISTANCE, ScalarType::F64)]),
        true,
    )
    .unwrap();
    writer.write(chunk, &[Column::F64(vec![distance; chunk.points.len()])]).unwrap();
    writer.finish().unwrap().into_iter().collect()
}

#[test]
fn every_value_reads_back_unchanged() {
    const ROWS: usize = 20_000;
    let bits = || (0..ROWS as u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let special = [-0.0, f64::NAN, f64::INFINITY, f64::MAX, 5e-324, 1e16, 9_007_199_254_740_994.0];
    let chunk = Chunk {
        points: bits()
            .zip(special.iter().cycle())
            .map(|(b, &z)| [f64::from_bits(b), b as f64 / 1e12, z])
            .collect(),
        columns: vec![
            Column::I8(bits().map(|b| b as i8).collect()),
            Column::U8(bits().map(|b| b as u8).collect()),
            Column::I16(bits().map(|b| b as i16).collect()),
            Column::U16(bits().map(|b| b as u16).collect()),
            Column::I32(bits().map(|b| b as i32).collect()),
            Column::U32(bits().map(|b| b as u32).collect()),
            Column::F32(bits().map(|b| f32::from_bits(b as u32)).collect()),
            Column::F64(special.into_iter().cycle().take(ROWS).collect()),
        ],
    };
    let attributes: Vec<_> =
        chunk.columns.iter().map(|c| Attribute::new(format!("{:?}", c.kind()), c.kind())).collect();
    let row = |chunk: &Chunk, i: usize| -> Vec<_> {
        let values = chunk.points[i]
            .into_iter()
            .chain(chunk.columns.iter().map(|column| column.number(i).unwrap()));
        values.map(|value| (!value.is_nan()).then_some(value.to_bits())).collect()
    };
    for name in ["a.PLY", "a.csv", "a.xyz"] {
        let file = Scratch::named(name);
        let mut writer =
            CloudWriter::create(&file.path, Contents::new(&attributes, &[]), false).unwrap();
        writer.write(&chunk, &[]).unwrap();
        writer.write(&chunk, &[]).unwrap();
        writer.finish().unwrap();
        let read = Cloud::read(&file.path).unwrap();
        assert_eq!(read.chunk.points.len(), 2 * ROWS);
        (0..2 * ROWS)
            .for_each(|i| assert_eq!(row(&read.chunk, i), row(&chunk, i % ROWS), "{name}"));
        assert!(read.names().into_iter().eq(attributes.iter().map(|attribute| &attribute.name)));
        assert_eq!(read.attributes == attributes, name == "a.PLY", "only PLY stores types");
    }
}

#[test]
fn seeded_clouds_read_back() {
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let file = Scratch::named("a.ply");
        let (mut attributes, mut all) = random_cloud(&mut rng, 3000 * seed as usize);
        // PLY has no 64-bit integers.
        attributes.drain(6..8);
        all.columns.drain(6..8);
        assert_round_trip(&mut rng, &file.path, &attributes, &all);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_unfinished_output_has_no_name_that_a_kill_could_leave() {
    use rustix::fs::{Mode, OFlags};
    let file = Scratch::named("a.las");
    let mut writer = CloudWriter::create(&file.path, Contents::default(), false).unwrap();
    writer.write(&one_point(vec![]), &[]).unwrap();
    let is_offered =
        rustix::fs::open(file.path.parent().unwrap(), OFlags::TMPFILE | OFlags::RDWR, Mode::RUSR)
            .is_ok();
    assert_eq!(file.files_in_folder(), usize::from(!is_offered));
    writer.finish().unwrap();
    assert_eq!(file.files_in_folder(), 1);
}

#[test]
fn a_cloud_without_points_reads_back() {
    for name in ["a.ply", "a.csv", "a.xyz"] {
        let file = Scratch::named(name);
        write_with_distance(&file.path, &[], &Chunk::default(), 0.0);
        let read = Cloud::read(&file.path).unwrap();
        assert_eq!((read.chunk.points.len(), read.attributes.len()), (0, 1));
    }
}

#[test]
fn a_second_run_adds_no_second_field() {
    let spellings = [
        ("a.ply", "scalar_C2M_signed_distances"),
        ("a.csv", DISTANCE),
        ("a.txt", "C2M_signed_distances"),
    ];
    for (_, earlier) in spellings {
        for (name, expected) in spellings {
            let file = Scratch::named(name);
            let attributes = [
                Attribute::new(earlier, ScalarType::F32),
                Attribute::new("label", ScalarType::F64),
            ];
            let chunk = one_point(vec![Column::F32(vec![9.0]), Column::F64(vec![4.0])]);
            assert!(write_with_distance(&file.path, &attributes, &chunk, 0.1).is_empty());
            let read = Cloud::read(&file.path).unwrap();
            assert_eq!(read.names(), ["label", expected]);
            assert_eq!(read.chunk.columns, [Column::F64(vec![4.0]), Column::F64(vec![0.1])]);
        }
    }
}

#[test]
fn text_is_quoted_in_csv_and_reported_in_ply() {
    let mut texts = Texts::default();
    texts.push("wall, \"A\"");
    let attributes = [Attribute::new("my note", ScalarType::Text)];
    let chunk = one_point(vec![Column::Text(texts)]);
    let [csv, xyz, ply] = ["a.csv", "a.xyz", "a.ply"].map(Scratch::named);
    for file in [&csv, &xyz] {
        assert!(write_with_distance(&file.path, &attributes, &chunk, f64::NAN).is_empty());
        assert_eq!(Cloud::read(&file.path).unwrap().chunk.columns[0], chunk.columns[0]);
    }
    let expected = "x,y,z,my note,C2M signed distances\n1,2.5,-3,\"wall, \"\"A\"\"\",NaN\n";
    assert_eq!(fs::read_to_string(&csv.path).unwrap(), expected);
    assert!(
        write_with_distance(&ply.path, &attributes, &chunk, 0.5)[0]
            .contains("not keep the attribute \"my note\"")
    );
    assert_eq!(Cloud::read(&ply.path).unwrap().chunk.columns, [Column::F64(vec![0.5])]);
}

#[test]
fn ply_names_stay_one_word_and_distinct() {
    let file = Scratch::named("a.ply");
    let attributes =
        ["a\nb", "a b", "x", "measured gap"].map(|name| Attribute::new(name, ScalarType::U8));
    let warnings =
        write_with_distance(&file.path, &attributes, &one_point(vec![Column::U8(vec![1]); 4]), 0.0);
    let read = Cloud::read(&file.path).unwrap();
    assert_eq!(read.names()[..4], ["scalar_a_b", "scalar_a_b_2", "x_2", "scalar_measured_gap"]);
    assert!(warnings[0].contains("\"measured gap\" as a field for CloudCompare"));
}

#[test]
fn an_unknown_extension_lists_the_choices() {
    let file = Scratch::named("a.fbx");
    let error = CloudWriter::create(&file.path, Contents::new(&[], &[]), false).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains(".csv, .xyz, .txt"));
    assert_eq!(file.files_in_folder(), 0);
}

#[test]
fn an_existing_file_is_kept_even_if_it_appears_late() {
    let file = Scratch::named("a.csv");
    let writer = CloudWriter::create(&file.path, Contents::new(&[], &[]), false).unwrap();
    fs::write(&file.path, "precious").unwrap();
    assert_eq!(writer.finish().unwrap_err().kind(), ErrorKind::Exists);
    assert_eq!(
        CloudWriter::create(&file.path, Contents::new(&[], &[]), false).err().unwrap().kind(),
        ErrorKind::Exists
    );
    assert_eq!(
        (fs::read_to_string(&file.path).unwrap().as_str(), file.files_in_folder()),
        ("precious", 1)
    );
}

#[test]
fn a_failed_or_dropped_writer_changes_nothing() {
    let file = Scratch::holding("a.ply", "precious");
    let start = || {
        CloudWriter::create(
            &file.path,
            Contents::new(&[], &[Attribute::new("face", ScalarType::I32)]),
            true,
        )
        .unwrap()
    };
    start().write(&one_point(vec![]), &[Column::I32(vec![1])]).unwrap();
    for fields in [vec![], vec![Column::I32(vec![])], vec![Column::F64(vec![1.0])]] {
        let mut writer = start();
        assert_fails(writer.write(&one_point(vec![]), &fields), "field");
        assert_fails(writer.finish(), "field");
    }
    assert_eq!(
        (fs::read_to_string(&file.path).unwrap().as_str(), file.files_in_folder()),
        ("precious", 1)
    );
}

#[cfg(unix)]
#[test]
fn permissions_and_links_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let file = Scratch::holding("a.csv", "old");
    let [fresh, link] = ["fresh.csv", "link.csv"].map(|name| file.path.with_file_name(name));
    write_with_distance(&fresh, &[], &one_point(vec![]), 0.0);
    assert_eq!(mode(&fresh), mode(&file.path));

    fs::set_permissions(&file.path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file.path, &link).unwrap();
    write_with_distance(&link, &[], &one_point(vec![]), 0.0);
    assert!(link.is_symlink());
    assert_eq!(
        (mode(&file.path), fs::read(&file.path).unwrap()),
        (0o640, fs::read(&fresh).unwrap())
    );
}

/// The PLY output of a file, and the warnings of writing it.
fn as_ply(name: &str, content: &str) -> (Cloud, Vec<String>) {
    let input = cloud(name, content).unwrap();
    let file = Scratch::named("a.ply");
    let warnings = write_with_distance(&file.path, &input.attributes, &input.chunk, 0.0);
    (Cloud::read(&file.path).unwrap(), warnings)
}

#[test]
fn colours_go_to_ply_as_bytes() {
    for (name, content) in [
        ("a.obj", "v 1 2 3 0 0.5 1"),
        ("a.obj", "v 1 2 3 0 128 255"),
        ("a.csv", "x,y,z,Red,Green,Blue\n1,2,3,0,0.5,1"),
        ("a.xyz", "//X Y Z R G B\n1 2 3 0 128 255"),
    ] {
        let (read, warnings) = as_ply(name, content);
        assert_eq!(read.names()[..3], ["red", "green", "blue"]);
        // Fractions come back from their exact copies.
        let expected = match content.contains("0.5") {
            true => [0.0, 0.5, 1.0].map(|level| Column::F64(vec![level])),
            false => [0, 128, 255].map(|level| Column::U8(vec![level])),
        };
        assert_eq!(read.chunk.columns[..3], expected);
        assert!(warnings.is_empty());
    }
    let late = cloud("a.obj", "v 1 2 3 0 0 9\n".repeat(1000) + "v 1 2 3 999 9 9").unwrap();
    assert!(late.write(&Scratch::named("a.ply").path).unwrap().unwrap().contains("out of range"));
}

#[test]
fn text_columns_go_to_ply_as_fields() {
    let (read, _) = as_ply("a.csv", "x,y,z,intensity,nx,scalar_a\n1,2,3,4,5,6");
    assert_eq!(read.names()[..3], ["scalar_intensity", "nx", "scalar_a"]);
}

#[test]
fn a_replaced_attribute_is_reported() {
    let face = [Attribute::new("face", ScalarType::I32)];
    let file = Scratch::named("a.csv");
    let writer = CloudWriter::create(&file.path, Contents::new(&face, &face), false).unwrap();
    assert!(
        writer.finish().unwrap().unwrap().contains("\"face\", which a computed field replaces")
    );
}
