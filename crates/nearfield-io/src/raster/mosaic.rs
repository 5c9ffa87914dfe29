//! Rasters on one lattice, as a single raster. Each keeps its own cells, so gaps cost no memory.

use std::path::Path;

use nearfield_core::runtime::cancel;

use super::{Cells, Raster, RasterLayout, read_file};
use crate::tiles::Tiles;
use crate::{Error, Fault, TextOptions};

/// How far a tile's corners may be from the lattice, in cells. Headers in text are rounded.
const LATTICE_TOLERANCE: f64 = 0.01;
/// In units of height. Two surveys differ by less over most of a seam, unless the cells are larger.
const SEAM_TOLERANCE: f64 = 1.0;
/// Where one tile lies mostly on another, all but one cell in so many must agree, ten times as well.
const LAYER_CELLS_PER_MISFIT: usize = 1000;

/// A tile, after the column and the row of its first cell.
type Placed = ([usize; 2], Raster);

#[derive(Clone, Debug)]
pub(super) struct Mosaic {
    tiles: Vec<Placed>,
    /// From each of these rows to the next, the same tiles are crossed.
    bands: Vec<(usize, Vec<usize>)>,
}

impl Mosaic {
    fn new(tiles: Vec<Placed>) -> Self {
        let rows = |(first, tile): &Placed| first[1]..first[1] + tile.layout.rows;
        let mut edges = Vec::from_iter(tiles.iter().map(rows).flat_map(|it| [it.start, it.end]));
        edges.sort_unstable();
        edges.dedup();
        let crossed =
            |row| (0..tiles.len()).filter(|&at| rows(&tiles[at]).contains(&row)).collect();
        Self { bands: edges.into_iter().map(|row| (row, crossed(row))).collect(), tiles }
    }

    pub(super) fn tiles(&self) -> impl Iterator<Item = &Raster> {
        self.tiles.iter().map(|tile| &tile.1)
    }

    /// Of the first tile that has data there.
    pub(super) fn height(&self, column: usize, row: usize) -> f64 {
        let band = &self.bands[self.bands.partition_point(|band| band.0 <= row) - 1];
        let height = |&at: &usize| {
            let (first, tile) = &self.tiles[at];
            let column = column.checked_sub(first[0]).filter(|&it| it < tile.layout.columns)?;
            Some(tile.height(column, row - first[1])).filter(|height| !height.is_nan())
        };
        band.1.iter().find_map(height).unwrap_or(f64::NAN)
    }
}

pub(super) fn read(tiles: &Tiles) -> Result<Raster, Error> {
    let crs = tiles.merged(&TextOptions::default())?.metadata.crs.clone();
    let rasters =
        tiles.paths().iter().map(|path| read_file(path)).collect::<Result<Vec<_>, _>>()?;
    let lattice = rasters[0].layout;
    let mut firsts = Vec::new();
    for (raster, path) in rasters.iter().zip(tiles.paths()) {
        let first = first_cell(&lattice, &raster.layout);
        firsts.push(first.ok_or_else(|| off_lattice(tiles, path))?);
    }
    let least = [0, 1].map(|axis| firsts.iter().map(|first| first[axis]).fold(0.0, f64::min));
    let firsts = firsts.iter().map(|first| [0, 1].map(|axis| (first[axis] - least[axis]) as usize));
    let mut placed = Vec::from_iter(firsts.zip(rasters));
    check_overlaps(&placed, tiles)?;

    let mut layout = RasterLayout { origin: lattice.place(least), columns: 0, rows: 0, ..lattice };
    let mut warnings = tiles.warnings().to_vec();
    for (first, tile) in &mut placed {
        layout.columns = layout.columns.max(first[0] + tile.layout.columns);
        layout.rows = layout.rows.max(first[1] + tile.layout.rows);
        warnings.append(&mut tile.warnings);
    }
    let cells = Cells::Mosaic(Mosaic::new(placed));
    Ok(Raster { layout, crs, warnings, cells, scale: 1.0, offset: 0.0 })
}

/// Refuses tiles that are not of one surface, such as two epochs, or a result beside the ground.
fn check_overlaps(placed: &[Placed], tiles: &Tiles) -> Result<(), Error> {
    for (second, tile) in placed.iter().enumerate() {
        cancel::poll();
        let conflict = |(first, other)| Some((first, disagreement(other, tile)?));
        if let Some((first, most)) = placed[..second].iter().enumerate().find_map(conflict) {
            let [first, second] = [first, second].map(|at| tiles.paths()[at].display());
            let cause = format!(
                "{first} and {second} overlap, and their heights differ there by up to {most:.2}, \
                 so they are not tiles of one surface; move one away, or choose by a pattern in quotes"
            );
            return Err(Fault::content(cause).in_file(tiles.name()));
        }
    }
    Ok(())
}

/// The largest difference between two tiles, if they differ by more than those of one surface do.
fn disagreement(a: &Placed, b: &Placed) -> Option<f64> {
    let end =
        |(first, tile): &Placed| [first[0] + tile.layout.columns, first[1] + tile.layout.rows];
    let [columns, rows] =
        [0, 1].map(|axis| a.0[axis].max(b.0[axis])..end(a)[axis].min(end(b)[axis]));
    if columns.is_empty() || rows.is_empty() {
        return None;
    }
    let cell = a.1.layout.cell_size()[0];
    let tolerances = [cell.max(SEAM_TOLERANCE), cell.min(SEAM_TOLERANCE) / 10.0];
    let (mut shared, mut misfits, mut most) = (0, [0; 2], 0.0_f64);
    for row in rows {
        cancel::poll();
        let height =
            |(first, tile): &Placed, column| tile.height(column - first[0], row - first[1]);
        let gaps = columns.clone().map(|column| (height(a, column) - height(b, column)).abs());
        for gap in gaps.filter(|gap| !gap.is_nan()) {
            (shared, most) = (shared + 1, most.max(gap));
            misfits = [0, 1].map(|at| misfits[at] + usize::from(gap > tolerances[at]));
        }
    }
    let is_covered = |(_, tile): &Placed| tile.points(0).nth(2 * shared).is_none();
    let are_layers =
        LAYER_CELLS_PER_MISFIT * misfits[1] > shared && (is_covered(a) || is_covered(b));
    (2 * misfits[0] > shared || are_layers).then_some(most)
}

/// The column and the row of a tile's first cell, if all its cells are those of the lattice.
fn first_cell(lattice: &RasterLayout, tile: &RasterLayout) -> Option<[f64; 2]> {
    let first = lattice.locate(tile.origin).map(f64::round);
    let fits = |corner: [f64; 2]| {
        let at = lattice.locate(tile.place(corner));
        (0..2).all(|axis| (at[axis] - first[axis] - corner[axis]).abs() <= LATTICE_TOLERANCE)
    };
    let corners = [[0.0, 0.0], [tile.columns as f64, 0.0], [0.0, tile.rows as f64]];
    let is_near = first.iter().all(|at| at.abs() < f64::from(i32::MAX));
    (is_near && corners.into_iter().all(fits)).then_some(first)
}

fn off_lattice(tiles: &Tiles, other: &Path) -> Error {
    Fault::content(format!(
        "the cells of {} and of {} differ in size or do not line up; merge the tiles first, as \
         `gdalwarp` does",
        tiles.paths()[0].display(),
        other.display()
    ))
    .in_file(tiles.name())
}
