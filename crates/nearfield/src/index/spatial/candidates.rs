//! To come.
use super::*;
pub fn nearest(
    _: &KdTree,
    _: &[Vec3],
    _: usize,
    _: f64,
    _: &mut [f64],
    _: &mut [i64],
) -> Result<(), Error> {
    todo!()
}
pub fn counts(_: &KdTree, _: &[Vec3], _: Torus, _: Limits<'_>) -> Result<Vec<u64>, Error> {
    todo!()
}
pub fn links(_: &KdTree, _: &[Vec3], _: Torus, _: Limits<'_>, _: Layout) -> Result<Links, Error> {
    todo!()
}
pub fn histogram(
    _: &KdTree,
    _: &[Vec3],
    _: Torus,
    _: &[f64],
    _: [Option<&[f64]>; 2],
) -> Result<Vec<Vec<f64>>, Error> {
    todo!()
}
