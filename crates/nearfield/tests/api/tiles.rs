use std::ops::ControlFlow::Continue;

use nearfield::{DistanceJob, Tiles};

#[test]
fn a_corrupt_tile_is_an_error_unless_the_caller_takes_the_failures() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("a.xyz"), "0 0 2\n").unwrap();
    std::fs::write(path("b.xyz"), "0 0 9\n".repeat(50_000) + "0 0 nine\n").unwrap();
    std::fs::write(path("c.xyz"), "0 0 4\n").unwrap();
    std::fs::write(path("mesh.obj"), "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n").unwrap();
    let tiles = Tiles::new(["a.xyz", "b.xyz", "c.xyz"].map(path)).unwrap();
    let mut job = DistanceJob::new(&tiles, path("mesh.obj"));
    job.output = Some(path("out"));

    assert!(job.run(|_| Continue(())).unwrap_err().to_string().contains("b.xyz: line 50001"));
    assert!(!path("out").exists());

    let (done, failed) = Tiles::skipping_failed(|| job.run(|_| Continue(())));
    let statistics = done.unwrap().statistics;
    assert_eq!((statistics.count(), statistics.mean()), (2, 3.0));
    assert_eq!(Vec::from_iter(failed.into_iter().map(|tile| tile.path)), [path("b.xyz")]);
    assert_eq!(nearfield::read_cloud(path("out")).unwrap().points, [[0., 0., 2.], [0., 0., 4.]]);
}
