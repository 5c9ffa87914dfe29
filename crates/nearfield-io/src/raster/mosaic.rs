//! Rasters on one lattice, as a single raster. Each keeps its own cells, so gaps cost no memory.

use std::path::Path;

use super::{Cells, Raster, RasterLayout, read_file};
use crate::tiles::Tiles;
use crate::{Error, Fault, TextOptions};

/// How far a tile's corners may be from the lattice, in cells. Headers in text are rounded.
const LATTICE_TOLERANCE: f64 = 0.01;

#[derive(Clone, Debug)]
pub(super) struct Mosaic {
    /// Each with the column and the row of its first cell.
    tiles: Vec<([usize; 2], Raster)>,
    /// From each of these rows to the next, the same tiles are crossed.
    bands: Vec<(usize, Vec<usize>)>,
}

impl Mosaic {
    fn new(tiles: Vec<([usize; 2], Raster)>) -> Self {
        let rows = |(first, tile): &([usize; 2], Raster)| first[1]..first[1] + tile.layout.rows;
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
