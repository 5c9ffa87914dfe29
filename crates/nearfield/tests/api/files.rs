use std::ops::ControlFlow;

use nearfield::{
    Attribute, Cloud, CloudReader, Column, ConvertJob, DistanceJob, Error, Geometry, Mesh, read,
    read_cloud, write,
};

/// More points than one chunk of a job holds, each with its row as its height.
fn tall_cloud() -> Cloud {
    const ROWS: u32 = 1_000_000;
    let mut cloud = Cloud::new((0..ROWS).map(|row| [0.25, 0.25, row.into()]).collect());
    cloud.attributes.push(Attribute::new("row", Column::U32((0..ROWS).collect())));
    cloud
}

#[test]
fn rows_stay_together_through_the_stages_of_a_job() {
    let folder = tempfile::tempdir().unwrap();
    let [cloud, mesh, output] = ["a.las", "b.glb", "c.laz"].map(|name| folder.path().join(name));
    assert_eq!(write(&cloud, &tall_cloud().into(), false).unwrap(), None);
    let triangle = Mesh::new(vec![[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], vec![[0, 1, 2]]);
    write(&mesh, &triangle.into(), false).unwrap();
    assert!(matches!(read(&mesh).unwrap(), Geometry::Mesh(mesh) if mesh.faces == [[0, 1, 2]]));

    let mut job = DistanceJob::new(cloud, mesh);
    job.output = Some(output.clone());
    let mut shares = Vec::new();
    let report = job.run(|progress| {
        shares.push(progress.share);
        ControlFlow::Continue(())
    });
    assert_eq!(report.unwrap().statistics.count(), 1_000_000);
    assert!(shares.is_sorted() && shares.last() == Some(&1.0));

    let (mut reader, mut first) = (CloudReader::open(&output).unwrap(), 0);
    while let Some(chunk) = reader.read(300_001).unwrap() {
        let rows = first..first + chunk.points.len() as u32;
        first = rows.end;
        let heights: Vec<_> = rows.clone().map(f64::from).collect();
        assert!(chunk.points.iter().map(|point| point[2]).eq(heights.iter().copied()));
        assert!(chunk.attribute("row") == Some(&Column::U32(rows.collect())));
        assert!(chunk.attribute("C2M signed distances") == Some(&Column::F64(heights)));
    }
    assert_eq!(first, 1_000_000);
}

#[test]
fn a_cancelled_conversion_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.ply");
    write(&path, &tall_cloud().into(), false).unwrap();
    let mut job = ConvertJob::new(&path, &path);
    (job.overwrite, job.scale) = (true, Some(2.0));
    let stop_late = |progress: nearfield::Progress| match progress.share {
        ..0.9 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    };
    assert!(matches!(job.run(stop_late), Err(Error::Cancelled)));
    assert!(read_cloud(&path).unwrap().points == tall_cloud().points);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
