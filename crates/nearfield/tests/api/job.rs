use std::ops::ControlFlow;

use nearfield::{CloudIndex, DistanceJob, Error};

#[test]
fn a_job_streams_in_chunks_and_a_cancelled_one_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("cloud.xyz"), "0 0 2\n0 0 -4\n".repeat(600_000)).unwrap();
    std::fs::write(path("mesh.obj"), "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n").unwrap();
    let mut job = DistanceJob::new(path("cloud.xyz"), path("mesh.obj"));
    job.output = Some(path("out.ply"));

    let cancelled =
        job.run(
            |done| if done.points > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
        );
    assert!(matches!(cancelled, Err(Error::Cancelled)));
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);

    let mut shares = Vec::new();
    let report = job.run(|done| {
        shares.push(done.share);
        ControlFlow::Continue(())
    });
    assert!(shares.len() > 2 && shares.is_sorted() && shares.ends_with(&[1.0]), "{shares:?}");
    assert!((report.unwrap().statistics.std() - 3.0).abs() < 1e-10);
    assert_eq!(nearfield::info(path("out.ply"), Default::default()).unwrap().points, 1_200_000);
}

#[test]
fn jobs_share_an_index_and_write_what_they_would_from_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("cloud.xyz"), "0 0 2\n3 0 4\n").unwrap();
    std::fs::write(path("reference.xyz"), "0 0 0\n0 9 0\n").unwrap();
    let mut job = DistanceJob::new(path("cloud.xyz"), path("reference.xyz"));
    job.output = Some(path("from_file.ply"));
    job.run(|_| ControlFlow::Continue(())).unwrap();

    let points = [[0.0; 3], [0.0, 9.0, 0.0]];
    let cloud = CloudIndex::new(&points).unwrap();
    assert_eq!(cloud.to_points().unwrap(), points);
    (job.reference, job.output) = ("no file".into(), Some(path("from_index.ply")));
    let report = job.run_against(&cloud, None, |_| ControlFlow::Continue(())).unwrap();
    assert_eq!((report.statistics.min(), report.statistics.max()), (2.0, 5.0));
    let [first, second] = ["from_file.ply", "from_index.ply"].map(|name| std::fs::read(path(name)));
    assert_eq!(first.unwrap(), second.unwrap());
}
