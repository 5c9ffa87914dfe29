//! `inspect`, part by part, on simulated scans of the example's office.

use std::fmt::Write;

use serde_json::Value;

use crate::Folder;

type Point = [f64; 3];
type Block = [Point; 2];

const STATIONS: [Point; 3] = [[1.2, 2.3, 1.5], [4.1, 1.7, 1.5], [6.9, 2.2, 1.5]];
const KITCHEN: Block = [[2.6, 0.0, 0.0], [2.724, 4.0, 2.6]];
const STUDY: Block = [[5.4, 0.0, 0.0], [5.524, 4.0, 2.6]];
/// A wardrobe, a board, a radiator, a table, a rug and a person.
const FURNITURE: [Block; 6] = [
    [[0.0, 0.3, 0.0], [0.6, 2.1, 2.1]],
    [[3.2, 3.97, 0.9], [5.0, 4.0, 2.1]],
    [[7.9, 1.0, 0.15], [8.0, 2.2, 0.75]],
    [[3.3, 2.5, 0.72], [4.8, 3.3, 0.75]],
    [[6.0, 0.5, 0.0], [7.5, 1.5, 0.015]],
    [[1.8, 0.6, 0.0], [2.2, 0.9, 1.75]],
];

fn moved(block: Block, along_x: f64) -> Block {
    block.map(|[x, y, z]| [x + along_x, y, z])
}

/// Where a ray enters a block, and where it leaves it.
fn span([low, high]: Block, from: Point, way: Point) -> [f64; 2] {
    (0..3).fold([f64::NEG_INFINITY, f64::INFINITY], |[enters, leaves], axis| {
        let [a, b] = [low, high].map(|end| (end[axis] - from[axis]) / way[axis]);
        [enters.max(a.min(b)), leaves.min(a.max(b))]
    })
}

/// What the stations see of the furnished office, whose south wall is at `south`.
fn scan(south: f64, partitions: &[Block], stations: &[Point]) -> Vec<Point> {
    let mut points = Vec::new();
    for &station in stations {
        for ray in 0..240 * 100 {
            let turn = (1.5 * f64::from(ray % 240) + 0.1).to_radians();
            let up = (1.5 * f64::from(ray / 240) - 59.9).to_radians();
            let way = [turn.cos() * up.cos(), turn.sin() * up.cos(), up.sin()];
            let spans = partitions.iter().chain(&FURNITURE).map(|&own| span(own, station, way));
            let hits = spans.filter(|&[enters, leaves]| 0.0 < enters && enters < leaves);
            let wall = span([[0.0, south, 0.0], [8.0, 4.0, 2.6]], station, way)[1];
            let noise = 0.002 * f64::from(ray).powi(2).sin();
            let range = hits.fold(wall, |nearest, hit| nearest.min(hit[0])) + noise;
            points.push([0, 1, 2].map(|axis| station[axis] + range * way[axis]));
        }
    }
    points
}

fn folder(points: &[Point]) -> Folder {
    let folder = Folder::new();
    folder.copy_example("office.ifc");
    let mut text = String::new();
    points.iter().for_each(|[x, y, z]| writeln!(text, "{x:.5} {y:.5} {z:.5}").unwrap());
    folder.write("scan.xyz", text);
    folder
}

/// The model, with its study partition as another entity.
fn study_as(folder: &Folder, entity: &str) -> String {
    let changed = |line: &str| match line.contains("Study") {
        true => line.replace("IFCWALL", entity) + "\n",
        false => format!("{line}\n"),
    };
    folder.read("office.ifc").lines().map(changed).collect()
}

fn viewpoints(stations: &[Point]) -> String {
    stations.iter().map(|[x, y, z]| format!(" --viewpoint {x},{y},{z}")).collect()
}

fn inspect(folder: &Folder, arguments: &str) -> Value {
    let output = folder.run(&format!("inspect scan.xyz {arguments} --tolerance 0.02 --json"));
    let found: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    assert_eq!(output.status.code(), Some(if found["verdict"] == "passed" { 0 } else { 3 }));
    found
}

/// The parts that are not `within`.
fn notable(found: &Value) -> Vec<[&str; 2]> {
    let parts = found["parts"].as_array().unwrap().iter().filter(|own| own["status"] != "within");
    parts.map(|own| ["name", "status"].map(|key| own[key].as_str().unwrap())).collect()
}

fn assert_offset(found: &Value, name: &str, truth: Point) {
    let part = found["parts"].as_array().unwrap().iter().find(|own| own["name"] == name).unwrap();
    let error = |axis: usize| (part["offset"][axis].as_f64().unwrap() - truth[axis]).abs();
    assert!((0..3).all(|axis| error(axis) < 0.002), "{part}");
}

fn faulty() -> Vec<Point> {
    scan(0.04, &[moved(KITCHEN, 0.1)], &STATIONS)
}

const FAULTS: [[&str; 2]; 3] =
    [["South wall", "out"], ["Kitchen partition", "out"], ["Study partition", "missing"]];

#[test]
fn exactly_the_displaced_and_the_missing_are_reported_in_any_pose() {
    let turned = |[x, y, z]: Point| [0.6 * x - 0.8 * y + 5e5, 0.8 * x + 0.6 * y + 54e5, z + 300.0];
    let folder = folder(&Vec::from_iter(faulty().into_iter().map(turned)));
    folder.write("rough.txt", "0.6 0.8 0 -4620000.03\n-0.8 0.6 0 -2839999.995\n0 0 1 -300.01\n");
    let stations = viewpoints(&STATIONS.map(turned));
    let found = inspect(&folder, &format!("office.ifc --transform rough.txt{stations}"));
    assert_eq!((notable(&found), &found["subject"]), (FAULTS.into(), &"building".into()));
    assert_offset(&found, "South wall", [0.0, 0.04, 0.0]);
    assert_offset(&found, "Kitchen partition", [0.1, 0.0, 0.0]);
    let parts = found["defects"].as_array().unwrap().iter().map(|own| own["part"].clone());
    assert_eq!(Vec::from_iter(parts), ["Kitchen partition", "South wall"]);
}

#[test]
fn furniture_and_people_fail_no_wall() {
    let folder = folder(&scan(0.0, &[KITCHEN, STUDY], &STATIONS));
    let found = inspect(&folder, &format!("office.ifc --no-align{}", viewpoints(&STATIONS)));
    assert_eq!((notable(&found), &found["verdict"]), (vec![], &"passed".into()));
    let worst = |part: &Value| part["worst"].as_f64().unwrap().abs();
    assert!(found["parts"].as_array().unwrap().iter().all(|part| worst(part) < 0.01), "{found}");
}

#[test]
fn a_missing_part_alone_fails_but_needs_a_station_to_show() {
    let folder = folder(&scan(0.0, &[KITCHEN], &STATIONS));
    let found = inspect(&folder, &format!("office.ifc --no-align{}", viewpoints(&STATIONS)));
    assert_eq!((notable(&found), &found["verdict"]), (vec![FAULTS[2]], &"failed".into()));
    let blind = inspect(&folder, "office.ifc --no-align");
    assert_eq!(notable(&blind), [["Study partition", "unseen"]]);
    assert_eq!(blind["verdict"], "incomplete");
}

#[test]
fn the_back_of_a_board_does_not_pass_for_a_missing_wall() {
    let board = [[5.524, 1.0, 0.5], [5.554, 2.8, 2.1]];
    let folder = folder(&scan(0.0, &[KITCHEN, board], &STATIONS));
    assert_eq!(
        notable(&inspect(&folder, "office.ifc --no-align")),
        [["Study partition", "unseen"]]
    );
    let found = inspect(&folder, &format!("office.ifc --no-align{}", viewpoints(&STATIONS)));
    assert_eq!(notable(&found), [FAULTS[2]]);
}

#[test]
fn stray_points_hide_no_missing_wall() {
    let mut points = scan(0.0, &[KITCHEN], &STATIONS);
    let per_station = points.len() / STATIONS.len();
    for (row, point) in points.iter_mut().enumerate().step_by(101) {
        let (station, share) = (STATIONS[row / per_station], 0.6 + 0.4 * (row as f64).sin());
        *point = [0, 1, 2].map(|axis| station[axis] + share * (point[axis] - station[axis]));
    }
    let arguments = format!("office.ifc --no-align{}", viewpoints(&STATIONS));
    assert_eq!(notable(&inspect(&folder(&points), &arguments)), [FAULTS[2]]);
}

#[test]
fn a_door_that_stands_open_is_not_missing() {
    let leaf = [[5.524, 0.1, 0.0], [7.9, 0.14, 2.6]];
    for (blocks, status) in [(&[KITCHEN, leaf][..], "unseen"), (&[KITCHEN], "missing")] {
        // The board would pass for the leaf of so wide a door.
        let mut points = scan(0.0, blocks, &STATIONS);
        points.retain(|point| !(3.9..3.98).contains(&point[1]));
        let folder = folder(&points);
        folder.write("own.ifc", study_as(&folder, "IFCDOOR"));
        let found = inspect(&folder, &format!("own.ifc --no-align{}", viewpoints(&STATIONS)));
        assert_eq!(found["parts"][7]["status"], status);
    }
}

#[test]
fn a_part_that_is_left_out_is_no_bump_on_its_neighbour() {
    let folder = folder(&scan(0.0, &[KITCHEN, STUDY], &STATIONS));
    let arguments = "office.ifc --no-align --skip-part *partition -o out.csv";
    assert_eq!(notable(&inspect(&folder, arguments)), [[""; 2]; 0]);
    let rows = folder.read("out.csv");
    let cells =
        rows.lines().skip(1).map(|row| row.split(',').map(|own| own.parse().unwrap_or(0.0)));
    let on_partition = cells.map(Vec::<f64>::from_iter).filter(|row| {
        (row[0] - 2.6).abs() < 0.01
            && (0.01..3.99).contains(&row[1])
            && (0.01..2.59).contains(&row[2])
    });
    let set_aside = Vec::from_iter(on_partition.map(|row| row[4]));
    assert!(set_aside.len() > 1000 && set_aside.iter().all(|&own| own == 1.0));
    folder.assert_fails("inspect scan.xyz office.ifc --no-align --tolerance 15", &["15mm"]);
}

#[test]
fn what_is_behind_a_wall_is_unseen() {
    let folder = folder(&scan(0.0, &[KITCHEN], &STATIONS[..1]));
    let found = inspect(&folder, &format!("office.ifc --no-align{}", viewpoints(&STATIONS[..1])));
    assert_eq!(notable(&found), [["East wall", "unseen"], ["Study partition", "unseen"]]);
    assert_eq!(found["verdict"], "incomplete");
}

#[test]
fn an_offset_may_equal_or_exceed_the_thickness() {
    let folder = folder(&scan(0.0, &[moved(KITCHEN, 0.124), moved(STUDY, -0.3)], &STATIONS));
    for stations in [viewpoints(&STATIONS), String::new()] {
        let found = inspect(&folder, &format!("office.ifc --no-align{stations}"));
        assert_eq!(notable(&found), [["Kitchen partition", "out"], ["Study partition", "out"]]);
        assert_offset(&found, "Kitchen partition", [0.124, 0.0, 0.0]);
        assert_offset(&found, "Study partition", [-0.3, 0.0, 0.0]);
    }
}

#[test]
fn a_bulge_and_a_wall_too_thick_are_defects_with_no_offset() {
    let bulged = |[x, y, z]: Point| {
        let height = 0.045 * (-((x - 4.0).powi(2) + (z - 1.5).powi(2)) / 0.3).exp();
        [x, if y < 0.01 { y + height } else { y }, z]
    };
    let thick = [STUDY[0], moved(STUDY, 0.05)[1]];
    let points = scan(0.0, &[KITCHEN, thick], &STATIONS).into_iter().map(bulged);
    let found = inspect(&folder(&Vec::from_iter(points)), "office.ifc --no-align");
    assert_eq!(notable(&found), [["South wall", "out"], ["Study partition", "out"]]);
    assert!(found["parts"].as_array().unwrap().iter().all(|part| part["offset"].is_null()));
    let worst = [0, 1].map(|at| found["defects"][at]["worst"].as_f64().unwrap());
    assert!((worst[0] - 0.05).abs() < 0.004 && (worst[1] - 0.045).abs() < 0.004, "{worst:?}");
}

#[test]
fn the_groups_of_a_mesh_and_the_stations_of_a_scan_serve_as_well() {
    let folder = folder(&[]);
    folder.text("convert office.ifc office.obj");
    let mut text = String::new();
    for at @ [x, y, z] in STATIONS {
        let axes = "1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0";
        writeln!(text, "100\n240\n{x} {y} {z}\n{axes}\n{x} {y} {z} 1").unwrap();
        for point in scan(0.04, &[moved(KITCHEN, 0.1)], &[at]) {
            writeln!(text, "{} {} {} 0.5", point[0] - x, point[1] - y, point[2] - z).unwrap();
        }
    }
    folder.write("scan.xyz", text);
    assert_eq!(notable(&inspect(&folder, "office.obj --no-align")), FAULTS);
}

#[test]
fn a_zone_is_air() {
    let folder = folder(&scan(0.0, &[KITCHEN], &STATIONS));
    folder.write("own.ifc", study_as(&folder, "IFCSPATIALZONE"));
    let found = inspect(&folder, &format!("own.ifc --no-align{}", viewpoints(&STATIONS)));
    assert_eq!(
        (found["parts"].as_array().unwrap().len(), &found["verdict"]),
        (7, &"passed".into())
    );
}

#[test]
fn names_stay_text_in_the_table_and_the_report() {
    let folder = folder(&faulty());
    folder.write("own.ifc", folder.read("office.ifc").replace("Study partition", "=1+<b>,\"A\""));
    let outputs = "--table parts.csv --report page.html";
    inspect(&folder, &format!("own.ifc --no-align {outputs}{}", viewpoints(&STATIONS)));
    let table = folder.read("parts.csv");
    assert!(table.starts_with("name,type,guid,storey,status,points,coverage,median,worst,offset,"));
    let last = table.lines().nth(8).unwrap();
    assert!(last.starts_with("\"'=1+<b>,\"\"A\"\"\",IfcWall,"), "{last}");
    assert!(last.ends_with(",Ground floor,missing,0,0,,,,,,"), "{last}");
    let page = folder.read("page.html");
    assert!(page.contains("=1+&lt;b&gt;") && !page.contains("1+<b>"));
    assert!(page.contains("Ground floor") && page.contains("Ceiling, from below"));

    let again = "inspect scan.xyz own.ifc --tolerance 0.02 --table";
    folder.assert_fails(&format!("{again} parts.csv"), &["parts.csv", "--force"]);
    folder.assert_fails(&format!("{again} parts.xlsx"), &["parts.xlsx", "CSV"]);
}
