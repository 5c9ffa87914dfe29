//! The nearest points of one query, with kiddo in each configuration of `bench/kiddo`.

use std::num::NonZeroUsize;

use kiddo::leaf_strategies::VecOfArenas;
use kiddo::{Donnelly, DonnellyCyclicSimdFull, Eytzinger, KdTree, SquaredEuclidean};
use nearfield::CloudIndex;

use crate::race::Contender;
use crate::{Fallible, Point};

type Metric = SquaredEuclidean<f64>;

/// A function would have to repeat kiddo's many private trait bounds.
macro_rules! kiddo {
    ($name:literal, $stems:ty, $leaf:literal, $points:expr, $k:expr) => {{
        type Tree = KdTree<f64, u32, $stems, VecOfArenas<f64, u32, 3, $leaf>, 3, $leaf>;
        let tree = Tree::builder().build_from_slice($points)?;
        match $k {
            NonZeroUsize::MIN => Contender::new($name, move |query, found| {
                found.push(tree.query(query).nearest_one::<Metric>().execute().distance.sqrt());
            }),
            k => Contender::new($name, move |query, found| {
                let row = tree.query(query).nearest_n::<Metric>(k).execute();
                found.extend(row.iter().map(|neighbor| neighbor.distance.sqrt()));
            }),
        }
    }};
}

pub fn contenders(points: &[Point], k: NonZeroUsize) -> Fallible<Vec<Contender>> {
    let index = CloudIndex::new(points)?;
    Ok(vec![
        Contender::new("nearfield", move |&query, found| {
            let nearest =
                index.nearest(&[query], k.get(), None).expect("nearfield refuses a query");
            found.extend(&nearest.distance[nearest.row(0)]);
        }),
        kiddo!("kiddo eytzinger-32", Eytzinger, 32, points, k),
        kiddo!("kiddo eytzinger-64", Eytzinger, 64, points, k),
        kiddo!("kiddo eytzinger-128", Eytzinger, 128, points, k),
        kiddo!("kiddo donnelly-32", Donnelly<3>, 32, points, k),
        kiddo!("kiddo cyclic-32", DonnellyCyclicSimdFull<3>, 32, points, k),
    ])
}
