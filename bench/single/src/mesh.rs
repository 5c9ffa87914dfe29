//! The distance from one point to a mesh. nearfield finds the default sign, and parry none.

use nearfield::{DistanceOptions, MeshIndex};
use parry3d_f64::math::Vector;
use parry3d_f64::query::PointQuery;
use parry3d_f64::shape::TriMesh;

use crate::race::Contender;
use crate::{Fallible, Point};

pub fn contenders(vertices: &[Point], faces: Vec<[u32; 3]>) -> Fallible<Vec<Contender>> {
    let index = MeshIndex::new(vertices, &faces)?;
    let mesh = TriMesh::new(vertices.iter().copied().map(Vector::from).collect(), faces)?;
    Ok(vec![
        Contender::new("nearfield", move |&query, found| {
            let distance = index.distance(&[query], DistanceOptions::default());
            found.push(distance.expect("nearfield refuses a query")[0].abs());
        }),
        Contender::new("parry", move |&query, found| {
            found.push(mesh.distance_to_local_point(query.into(), true));
        }),
    ])
}
