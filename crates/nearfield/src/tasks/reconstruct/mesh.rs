//! Meshes the moving-least-squares field of a scan's surfels.

use nearfield_core::field::marching_cubes::Contour;
use nearfield_core::field::marching_cubes::sparse::{BLOCK_LEN, SparseCountPass};
use nearfield_core::field::point_mls::{PointMls, Splat};

use crate::base::{Bounds, Error, Vec3, memory, progress};
use crate::device::{IndexOptions, admit_contour};
use crate::scan::oriented::OrientedScan;
use crate::scan::resolution::voxel_count;
use crate::statistics::numbers::rounded;

/// A surfel reaches at least this many cells, so that all corners of a cell on the surface have values.
const MIN_REACH: f64 = 2.4;
/// And along its plane this many times as far as its farthest neighbour.
const NEIGHBOR_REACH: f64 = 1.15;
/// The most cells on the surface, for each voxel that so many points would get if they were even.
const MAX_CELLS_PER_VOXEL: f64 = 4.0;
/// The most cells along the box.
const MAX_CELLS_ACROSS: f64 = (1u32 << 31) as f64;
/// What a cell on the surface takes: its block's values, its vertices and faces, and their links.
const CELL_BYTES: f64 = 400.0;

/// The side of a cell: that of a voxel, unless sparse ground would then need too many.
pub fn cell_for(oriented: &OrientedScan, points: usize, given: Option<f64>) -> Result<f64, Error> {
    let surfels = &oriented.scan.surfels;
    let area: f64 = oriented.surface().map(|own| surfels.area(own)).sum();
    let finest = (area / (MAX_CELLS_PER_VOXEL * voxel_count(points))).sqrt();
    let usual = oriented.resolution.plain_voxel.max(finest);
    let cell = given.unwrap_or_else(|| rounded(usual, 2));
    let cells = area / (cell * cell);
    let advice = format!("choose a larger spacing, such as {}", rounded(finest.max(2.0 * cell), 1));
    let what = format_args!("the {cells:.1e} cells of a spacing of {cell:e}");
    memory::admit((cells * CELL_BYTES) as u128, what, &advice)?;
    Ok(cell)
}

/// The field's surface, as far as its surfels reach.
pub fn contour(
    oriented: &OrientedScan,
    cell: f64,
    options: IndexOptions,
) -> Result<Contour, Error> {
    let scan = &oriented.scan;
    let surfels = &scan.surfels;
    let radius = |own: usize| (NEIGHBOR_REACH * surfels.radii[own] / cell).max(MIN_REACH);
    let margin = oriented.surface().map(radius).fold(0.0, f64::max) + 2.0;
    let bounds = Bounds::around(oriented.surface().map(|own| surfels.points[own]));
    if bounds.size().max_abs() / cell + 2.0 * margin > MAX_CELLS_ACROSS {
        let size = rounded(bounds.size().max_abs(), 2);
        return Err(Error::Unfit(format!(
            "surfaces that lie {size:e} apart do not fit in one grid with a spacing of {cell:e}; \
             crop the cloud, or choose a larger spacing"
        )));
    }
    // The grid is offset, so that no level floor lies just on its samples.
    let origin = bounds.min - Vec3::new(1.0, 1.0, 1.0) * (cell * (margin.ceil() + 0.37));
    let splat = |own: usize| {
        let radius = radius(own);
        let height = (MIN_REACH + 1.5 * scan.reliefs[own] / cell).min(radius);
        // Where dense and sparse surfels overlap, the dense ones decide.
        let weight = scan.weights[own] / (radius * radius);
        Splat::new(
            (surfels.points[own] - origin) / cell,
            surfels.normals[own],
            weight,
            radius,
            height,
        )
    };
    let pool = options.pool();
    let min_gap = (3.0 * surfels.noise / cell).max(0.02);
    let field = pool.run(|| PointMls::new(oriented.surface().map(splat).collect(), min_gap))?;
    let samples = field.blocks.len() * BLOCK_LEN;
    memory::admit(
        8 * samples as u128,
        format_args!("{samples} samples"),
        "choose a larger spacing",
    )?;
    progress::report()?;
    let blocks = options.device.backend()?.point_mls()?(&field, pool)?;
    drop(field);
    progress::report()?;
    let mut contour = pool.run(|| {
        let count_pass = SparseCountPass::new(&blocks);
        admit_contour(count_pass.counts()).map(|()| count_pass.write())
    })??;
    contour.vertices.iter_mut().for_each(|at| *at = (origin + Vec3::from(*at) * cell).to_array());
    Ok(contour)
}
