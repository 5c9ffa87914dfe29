use std::fmt::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield::{CloudIndex, Error, NeighborSearch, NeighborsJob, NormalsJob, Progress, Queries};
use tempfile::TempDir;

use crate::samples::sphere;

fn go_on(_: Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

fn stop_at_first_points(done: Progress) -> ControlFlow<()> {
    if done.points > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn save(points: &[[f64; 3]]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut text) = (folder.path().join("cloud.xyz"), String::new());
    points.iter().for_each(|[x, y, z]| writeln!(text, "{x:e} {y:e} {z:e}").unwrap());
    std::fs::write(&path, text).unwrap();
    (folder, path)
}

fn rows(path: &PathBuf) -> Vec<Vec<f64>> {
    let cells = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect();
    std::fs::read_to_string(path).unwrap().lines().skip(1).map(cells).collect()
}

#[test]
fn a_search_in_chunks_writes_the_answers_of_the_index() {
    let mut points = sphere(1500, 5);
    points.extend([[f64::NAN; 3], points[0], points[0]]);
    let ((folder, cloud), index) = (save(&points), CloudIndex::new(&points).unwrap());
    for (queries, file, exclude_self) in [
        (Queries::OWN, None, false),
        (Queries::OWN, Some(cloud.clone()), false),
        (Queries::OWN_EXCLUDING_SELF, None, true),
    ] {
        let all = index.within(queries, 0.15).unwrap();
        // So large a k leaves room for few queries in a chunk, even if the cloud searches itself.
        let nearest = |k| (NeighborSearch::Nearest { k, radius: Some(0.15) }, k);
        for (search, most) in
            [nearest(4), nearest(1 << 16), (NeighborSearch::Within(0.15), usize::MAX)]
        {
            let mut job = NeighborsJob::new(&cloud, search, folder.path().join("out.csv"));
            (job.queries, job.exclude_self, job.overwrite) = (file.clone(), exclude_self, true);
            let mut shares = Vec::new();
            let report = job.run(|done| {
                shares.push(done.share);
                go_on(done)
            });
            let mut expected = Vec::new();
            for query in 0..points.len() {
                for (rank, at) in all.row(query).take(most).enumerate() {
                    expected.push(vec![
                        query as f64,
                        rank as f64,
                        all.index[at] as f64,
                        all.distance[at],
                    ]);
                }
            }
            let report = report.unwrap();
            assert!(rows(&job.output) == expected, "{job:?}");
            assert_eq!(
                (report.points, report.queries, report.pairs),
                (1502, 1503, expected.len() as u64)
            );
            assert!(shares.is_sorted() && shares.ends_with(&[1.0]), "{shares:?}");
        }
    }
}

#[test]
fn written_normals_are_those_of_the_index() {
    // The second has too many neighbours for one chunk.
    for (count, k) in [(500, 16), (4200, 5000)] {
        let points = sphere(count, 6);
        let (folder, cloud) = save(&points);
        assert_eq!(nearfield::read_cloud(&cloud).unwrap().points, points);
        let mut job = NormalsJob::new(cloud, folder.path().join("out.csv"));
        job.options = job.options.k(k).radius(0.5);
        assert_eq!(job.run(go_on).unwrap().count, count as u64);
        let normals = CloudIndex::new(&points).unwrap().normals(Queries::OWN, job.options);
        let expected = points.iter().zip(normals.unwrap()).map(|(&p, normal)| [p, normal].concat());
        assert!(rows(&job.output).into_iter().eq(expected));
    }
}

#[test]
fn a_count_can_be_cancelled_before_its_end() {
    let (folder, cloud) = save(&sphere(5000, 8));
    let (output, mut done) = (folder.path().join("a.npz"), 0);
    let stopped = NeighborsJob::new(cloud, NeighborSearch::CountWithin(1.0), output).run(|now| {
        done = now.points;
        stop_at_first_points(now)
    });
    assert!(matches!(stopped, Err(Error::Cancelled)) && done < 5000, "{done}");
}

#[test]
fn a_cancelled_or_senseless_job_leaves_no_file() {
    let (folder, cloud) = save(&sphere(300, 7));
    let mut search =
        NeighborsJob::new(&cloud, NeighborSearch::Within(0.1), folder.path().join("a.npz"));
    assert!(matches!(search.run(stop_at_first_points), Err(Error::Cancelled)));
    let normals = NormalsJob::new(&cloud, folder.path().join("a.ply"));
    assert!(matches!(normals.run(stop_at_first_points), Err(Error::Cancelled)));
    (search.queries, search.exclude_self) = (Some(cloud), true);
    assert!(
        matches!(search.run(go_on), Err(Error::Argument(text)) if text.contains("exclude_self"))
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
