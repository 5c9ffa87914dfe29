//! `--device vulkan`, with and without a driver.

use serde_json::Value;

use crate::Folder;

fn listed(listing: &[u8]) -> Vec<Value> {
    let all: Value = serde_json::from_slice(listing).unwrap();
    let all = all["devices"].as_array().unwrap().iter();
    all.filter(|row| row["device"] == "vulkan").cloned().collect()
}

/// Sets a variable to a file that is of no use to Vulkan. `devices` and a job must name the cause.
fn assert_named(variable: &str, words: &str) {
    let folder = Folder::new();
    let run = |arguments| folder.command(arguments).env(variable, "cube.obj").output().unwrap();
    let gpus = listed(&run("devices --json").stdout);
    assert!(gpus.iter().all(|gpu| gpu["available"] == false));
    assert!(gpus.iter().any(|gpu| gpu["description"].as_str().unwrap().contains(words)));
    for job in
        ["neighbors points.csv -k 1 -o out.csv --device vulkan", "info cube.obj --device vulkan"]
    {
        let job = run(job);
        let message = String::from_utf8(job.stderr).unwrap();
        assert!(message.contains("vulkan: ") && message.contains(words), "{message}");
        assert_eq!((job.status.code(), folder.file_count()), (Some(1), 2));
    }
    assert!(run("info points.csv").status.success());
}

#[test]
fn a_missing_loader_is_named() {
    assert_named("NEARFIELD_VULKAN_LOADER", "cube.obj, which is no Vulkan loader");
}

#[test]
#[ignore = "needs Vulkan"]
fn a_missing_driver_or_gpu_is_named() {
    assert_named("VK_DRIVER_FILES", "no driver");
    assert_named("NEARFIELD_VULKAN_CARD", "must be a number from 0 to");
}

#[test]
#[ignore = "needs Vulkan"]
fn jobs_write_the_cpus_bytes() {
    let folder = Folder::new();
    folder.write("apart.obj", "v 3 -5 0\nv 3 5 0\nv 4 0 5\nf 1 2 3\n");
    for (job, output) in [
        ("neighbors points.csv --queries cube.obj -k 2", "out.csv"),
        ("neighbors cube.obj --radius 1", "out.csv"),
        ("distance cube.obj points.csv", "out.csv"),
        ("distance points.csv cube.obj", "out.csv"),
        ("distance apart.obj cube.obj", "out.csv"),
        ("thickness cube.obj --samples 500", "out.ply"),
        ("thickness cube.obj --samples 500 --method sphere", "out.ply"),
        ("sdf cube.obj --resolution 21", "out.npy"),
        ("surface cube.obj --resolution 21", "out.ply"),
        ("render cube.obj --size 64x48", "out.png"),
    ] {
        let [found, expected] = ["vulkan", "cpu"].map(|device| {
            let report = folder.json(&format!("{job} -o {output} --force --device {device}"));
            assert_eq!(report["device"], device, "{job}");
            std::fs::read(folder.0.path().join(output)).unwrap()
        });
        assert!(found == expected, "{job}");
    }
    folder.text("distance cube.obj points.csv --report report.html --device vulkan");
    assert!(folder.read("report.html").contains("<img"));
    for job in ["clearance cube.obj cube.obj", "render points.csv -o new.png"] {
        folder.assert_fails(&format!("{job} --device vulkan"), &["vulkan: ", "is not offered"]);
    }
}
