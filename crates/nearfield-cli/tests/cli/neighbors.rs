use serde_json::json;

use crate::Folder;

/// `line.xyz`, with a repeated point and one that is not finite.
fn line() -> Folder {
    let folder = Folder::new();
    folder.write("line.xyz", "0 0 0\nnan 0 0\n3 4 0\n0 0 0\n");
    folder.write("query.xyz", "6 8 0\n");
    folder
}

#[test]
fn each_search_writes_its_lines() {
    let folder = line();
    for (options, lines) in [
        ("-k 1", "0,0,0,0.0 2,0,2,0.0 3,0,0,0.0"),
        ("-k 1 --exclude-self", "0,0,3,0.0 2,0,0,5.0 3,0,0,0.0"),
        ("-k 1000000000000 --queries query.xyz", "0,0,2,5.0 0,1,0,10.0 0,2,3,10.0"),
        ("-k 2 --radius 5 --queries query.xyz", "0,0,2,5.0"),
        ("--radius 0 --exclude-self", "0,0,3,0.0 3,0,0,0.0"),
        ("--radius 5 --count", "0,3 1,0 2,3 3,3"),
    ] {
        folder.text(&format!("neighbors line.xyz -o out.csv --force {options}"));
        assert!(folder.read("out.csv").lines().skip(1).eq(lines.split(' ')), "{options}");
    }
}

#[test]
fn the_report_counts_points_queries_and_pairs() {
    let folder = line();
    let report = folder.json("neighbors line.xyz -k 5 -o out.npz");
    let keys = ["points", "skipped", "queries", "empty", "pairs"];
    assert_eq!(json!(keys.map(|key| &report[key])), json!([3, 1, 4, 1, 9]));
    assert!(report["device"].is_string() && folder.read("out.npz").contains("'shape': (4, 5)"));
}

#[test]
fn an_empty_cloud_gives_missing_entries_and_no_queries_give_no_rows() {
    let folder = line();
    folder.write("header.csv", "x,y,z\n");
    let report = folder.json("neighbors header.csv --queries query.xyz -k 2 -o a.npz");
    assert!(report["empty"] == 1 && report["warnings"].to_string().contains("header.csv"));
    assert_eq!(
        folder.json("neighbors line.xyz --queries header.csv --radius 1 -o b.npz")["queries"],
        0
    );
    assert!(folder.read("a.npz").contains("(1, 2)") && folder.read("b.npz").contains("(0,)"));
}

#[test]
fn a_bad_file_or_an_impossible_result_is_refused() {
    let folder = line();
    folder.write("late.xyz", "1 2 3\n".repeat(5000) + "1 two 3\n");
    for (arguments, words) in [
        ("line.xyz -k 1 -o out.ply", ["out.ply", ".npz or .csv"]),
        ("line.xyz -k 1 -o points.csv", ["points.csv", "--force"]),
        ("points.csv -k 1 -o points.csv --force", ["points.csv", "an input"]),
        ("line.xyz -k 1 --queries points.csv -o points.csv --force", ["points.csv", "an input"]),
        ("line.xyz -k 1 --queries absent.xyz -o out.npz", ["absent.xyz", ""]),
        ("line.xyz -k 1 --queries late.xyz -o out.npz", ["late.xyz", "line 5001"]),
        ("line.xyz -k 1000000000000000 -o out.npz", ["96000 TB", "--count"]),
    ] {
        folder.assert_fails(&format!("neighbors {arguments}"), &words);
    }
}

#[test]
fn wrong_usage_names_the_argument() {
    let folder = line();
    for (options, name) in [
        ("", "--radius"),
        ("--count", "--radius"),
        ("-k 0", "-k"),
        ("-k -3", "-k"),
        ("-k 1.5", "-k"),
        ("--radius -1", "--radius"),
        ("--radius nan", "--radius"),
        ("-k 1 --radius 1 --count", "--count"),
        ("-k 1 --queries query.xyz --exclude-self", "--exclude-self"),
    ] {
        folder.assert_wrong_usage(&format!("neighbors line.xyz -o out.npz {options}"), name);
    }
}

#[test]
fn pairs_that_no_machine_can_hold_are_refused_and_can_be_counted() {
    let folder = Folder::new();
    folder.write("heap.xyz", "1 1 1\n".repeat(1_000_000));
    folder.assert_fails("neighbors heap.xyz --radius 1 -o out.npz", &["16 TB", "--count"]);
    assert_eq!(
        folder.json("neighbors heap.xyz --radius 1 --count -o out.npz")["pairs"],
        1e12 as u64
    );
}
