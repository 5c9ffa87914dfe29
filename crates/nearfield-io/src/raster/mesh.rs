//! A raster as a mesh, and as the cloud of that mesh's vertices.

use nearfield_core::runtime::cancel;
use nearfield_core::runtime::shortage::grow;

use super::{Raster, RasterLayout};
use crate::formats::{Notes, OpenCloud, PointSource};
use crate::{Chunk, Crs, Fault, Input, Mesh, Metadata, Result, room};

const NO_VERTEX: u32 = u32::MAX;

/// Four neighbouring cells with data give two triangles, and three give one. All face up.
pub(crate) fn triangulate(raster: Raster) -> Result<Mesh> {
    let RasterLayout { columns, rows, .. } = raster.layout;
    let count = raster.points(0).count();
    let too_large = || {
        let advice = "crop it, or use `distance --vertical` or `volume`, which need no triangles";
        room::too_large(&format!("{count} cells, as triangles,")).and(advice.into())
    };
    let (mut vertices, mut faces) = (Vec::new(), Vec::new());
    if count >= NO_VERTEX as usize || room::admit(48 * count, "triangles").is_err() {
        return Err(too_large());
    }
    grow(&mut vertices, count)
        .and_then(|()| grow(&mut faces, 2 * count))
        .map_err(|_| too_large())?;

    let is_mirrored = raster.layout.signed_cell_area() < 0.0;
    let (mut previous, mut current) = (vec![NO_VERTEX; columns], vec![NO_VERTEX; columns]);
    for row in 0..rows {
        cancel::poll();
        for (column, number) in current.iter_mut().enumerate() {
            let ([x, y], z) = (raster.layout.centre(column, row), raster.height(column, row));
            *number = if z.is_nan() { NO_VERTEX } else { vertices.len() as u32 };
            vertices.extend((!z.is_nan()).then_some([x, y, z]));
        }
        for (low, high) in previous.windows(2).zip(current.windows(2)) {
            let mut ring = [low[0], low[1], high[1], high[0]];
            if is_mirrored {
                ring.reverse();
            }
            cut_square(ring, &vertices, &mut faces);
        }
        std::mem::swap(&mut previous, &mut current);
    }
    if faces.is_empty() {
        return Err(Fault::content("no three neighbouring cells of the raster have data"));
    }
    Ok(Mesh { vertices, faces, crs: raster.crs, warnings: raster.warnings, ..Mesh::default() })
}

/// The diagonal is the more level one, which follows a ridge or a bank and does not cross it.
fn cut_square(ring: [u32; 4], vertices: &[[f64; 3]], faces: &mut Vec<[u32; 3]>) {
    let [a, b, c, d] = ring;
    let rise = |from: u32, to: u32| (vertices[from as usize][2] - vertices[to as usize][2]).abs();
    match ring.map(|corner| corner != NO_VERTEX) {
        [true, true, true, true] if rise(a, c) <= rise(b, d) => {
            faces.extend([[a, b, c], [a, c, d]])
        }
        [true, true, true, true] => faces.extend([[a, b, d], [b, c, d]]),
        [false, true, true, true] => faces.push([b, c, d]),
        [true, false, true, true] => faces.push([a, c, d]),
        [true, true, false, true] => faces.push([a, b, d]),
        [true, true, true, false] => faces.push([a, b, c]),
        _ => {}
    }
}

/// The cells wait until one is asked for, as callers often want only the coordinate system.
pub(crate) fn open(input: Input, crs: Option<Crs>, read: fn(Input) -> Result<Raster>) -> OpenCloud {
    let source = Centres { unread: Some(input), read, raster: None, next_cell: 0 };
    let metadata = Metadata { crs, ..Metadata::default() };
    OpenCloud { metadata, ..OpenCloud::new(Vec::new(), source) }
}

struct Centres {
    unread: Option<Input>,
    read: fn(Input) -> Result<Raster>,
    raster: Option<Raster>,
    next_cell: usize,
}

impl PointSource for Centres {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()> {
        if let Some(input) = self.unread.take() {
            let raster = self.raster.insert((self.read)(input)?);
            raster.warnings.iter().for_each(|warning| notes.warn(warning));
        }
        let (first, more) = (self.next_cell, wanted - chunk.points.len());
        for (cell, point) in self.raster.iter().flat_map(|raster| raster.points(first)).take(more) {
            chunk.points.push(point);
            self.next_cell = cell + 1;
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.raster.as_ref().map_or(0.0, |it| self.next_cell as f64 / it.layout.cells() as f64)
    }
}
