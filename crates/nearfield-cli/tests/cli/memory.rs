//! A cloud streams through in the same memory, whatever its size and the number of threads.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use crate::Folder;

/// Points at the origin, in a sparse file that takes no room.
fn write_zeros(folder: &Folder, name: &str, points: u64) {
    let axes = "property double x\nproperty double y\nproperty double z";
    let header = format!(
        "ply\nformat binary_little_endian 1.0\nelement vertex {points}\n{axes}\nend_header\n"
    );
    let mut file = std::fs::File::create(folder.0.path().join(name)).unwrap();
    file.write_all(header.as_bytes()).unwrap();
    file.set_len(header.len() as u64 + 24 * points).unwrap();
}

fn peak_megabytes(folder: &Folder, arguments: &str) -> u64 {
    let mut child = folder.command(arguments).stdout(Stdio::null()).spawn().unwrap();
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()));
        let kilobytes = status.ok().and_then(|status| {
            status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()
        });
        peak = peak.max(kilobytes);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success());
    peak.unwrap() / 1000
}

#[test]
fn a_cloud_of_720_megabytes_takes_little_memory_on_many_threads() {
    let folder = Folder::new();
    write_zeros(&folder, "large.ply", 30_000_000);
    let peak = peak_megabytes(&folder, "distance large.ply cube.obj --sign none --threads 16");
    assert!(peak < 120, "{peak} MB");
}
