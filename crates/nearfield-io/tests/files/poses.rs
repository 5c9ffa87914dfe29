//! Paths as people save them.

use nearfield_io::{Error, read_matrices};

use crate::scratch::Scratch;

const FIRST: &str = "0 -1 0 1250.5\n1 0 0 -2\n0 0 1 3\n0 0 0 1\n";
const SECOND: &str = "1 0 0 7\n0 1 0 8\n0 0 1 9\n0 0 0 1\n";
const LISTS: [&str; 2] = [
    "[[0, -1, 0, 1250.5], [1, 0, 0, -2], [0, 0, 1, 3], [0, 0, 0, 1]]",
    "[[1, 0, 0, 7], [0, 1, 0, 8], [0, 0, 1, 9], [0, 0, 0, 1]]",
];

fn poses(content: &str) -> Result<Vec<[[f64; 4]; 4]>, Error> {
    read_matrices(&Scratch::holding("path.txt", content).path)
}

#[test]
fn every_form_gives_the_same_path() {
    let expected = [FIRST, SECOND].map(|one| poses(one).unwrap()[0]);
    assert_eq!((expected[0][0][3], expected[1][2][3]), (1250.5, 9.0));
    let [first, second] = [FIRST, SECOND].map(|one| one.replace('\n', " "));
    let [a, b] = LISTS;
    let header = Vec::from_iter((0..16).map(|column| column.to_string())).join(",");
    let names = "a b c x d e f y g h i z j k l w";
    for file in [
        format!("{FIRST}{SECOND}"),
        format!("Pose 1\n{FIRST}\nPose 2\n{SECOND}").replace('\n', "\r\n"),
        format!("{FIRST}{SECOND}").replace("0 0 0 1\n", ""),
        format!("{FIRST}{SECOND}").replace(' ', ";").replace('.', ","),
        format!("{first}\n{second}\n"),
        format!("{first}\n{second}\n").replace("0 0 0 1 \n", "\n"),
        format!(",{header}\n0 {first}\n1 {second}\n").replace(' ', ","),
        format!("[{a}, {b}]").replace(", ", ",\n").replace(']', "\n]"),
        format!("array([{a},\n\n {b}])"),
        format!("{{\"speed\": [1, 2], \"path\": [{a}, {b}]}}"),
        format!("[{{\"t\": 0, \"pose\": {a}}}, {{\"t\": 1, \"pose\": {b}}}]"),
        format!("{{\"t\": 0, \"pose\": {a}}}\n{{\"t\": 1, \"pose\": {b}}}\n"),
        format!("{{\"note\": null, \"path\": [[0, {a}], [1, {b}]]}}"),
        format!("{a}\n{b}\n"),
        format!("Robot 7\ntool: none\nhome\n{FIRST}# slowly\npick\n{SECOND}# end"),
        format!("{FIRST}rms 0.1\n{SECOND}rms 0.2\n"),
        format!("{FIRST},,,\n{SECOND}").replace(' ', ","),
        format!("{names}\n{first}\n{names}\n{second}\n"),
    ] {
        assert_eq!(
            poses(&file).unwrap_or_else(|error| panic!("{file}: {error}")),
            expected,
            "{file}"
        );
    }
}

#[test]
fn no_pose_is_lost_in_silence() {
    let [a, b] = LISTS;
    for (file, cause) in [
        (format!("{FIRST}{SECOND}1 0 0 7\n"), "cut short"),
        (format!("{FIRST}{}", SECOND.replace("0 1 0 8", "0 1 0")), "line 6"),
        (format!("{FIRST}{}", SECOND.replace('8', "nan")), "pose 1"),
        (format!("[{a}\n\n ...\n\n {b}]"), "left poses out"),
        (format!("[{a}, {b},"), "not closed"),
        (format!("{{\"path\": [{a}, {}]}}", b.replace(", 8", "")), "entry 1"),
        (format!("{{\"start\": {a}, \"end\": {b}}}"), "start"),
    ] {
        let message = poses(&file).expect_err(&file).to_string();
        assert!(message.contains(cause), "{file}: {message}");
    }
}

#[test]
fn an_entry_that_is_no_pose_is_named_wherever_it_stands() {
    let refused = |file: String, cause: String| {
        let message = poses(&file).expect_err(&file).to_string();
        assert!(message.contains(&cause), "{file}: {message}");
    };
    let row = SECOND.trim().replace([' ', '\n'], ",");
    let object = format!("{{\"pose\": {}}}", LISTS[0]);
    for (count, at) in [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)] {
        let with = |good: &str, bad: &str, between: &str| {
            Vec::from_iter((0..count).map(|own| if own == at { bad } else { good })).join(between)
        };
        for bad in ["null", r#"{"pose": null}"#, r#"{"pose": "lost"}"#, r#"{"xyz": [1, 2, 3]}"#] {
            for good in [&object, LISTS[0]] {
                refused(format!("[{}]", with(good, bad, ",\n")), format!("entry {at}"));
            }
            assert!(poses(&with(&object, bad, "\n")).is_err(), "{bad} at {at}");
        }
        for cell in ["NA", "", "#N/A", "None", "-", "\"\""] {
            refused(with(&row, &[cell; 16].join(","), "\n"), format!("line {}", at + 1));
            let block = vec![[cell; 4].join(","); 4].join("\n") + "\n";
            refused(with(&SECOND.replace(' ', ","), &block, ""), "line".into());
        }
        refused(with(&format!("Pose 1\n{FIRST}"), "Pose 2\n", ""), "line".into());
    }
    refused(format!("{row}\ntracking lost\n{row}"), "line 2".into());
    refused(format!("{row}\n{row}\ntracking lost"), "line 3".into());
    refused(format!("{{\"f0\": {object}, \"f1\": null}}"), "f1".into());
    refused(format!("{{\"start\": {}, \"path\": [{{\"x\": 1}}]}}", LISTS[0]), "path".into());
    refused(format!("{{\"pose\": {0}, \"pose\": {0}}}", LISTS[0]), "twice".into());
}
