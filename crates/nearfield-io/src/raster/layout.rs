//! Where the cells of a raster lie.

/// The size of a raster and its affine placement. Cells are stored row by row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RasterLayout {
    /// The cells in a row.
    pub columns: usize,
    /// The number of rows.
    pub rows: usize,
    /// The centre of the first cell.
    pub origin: [f64; 2],
    /// From a cell to the next in its row.
    pub column_step: [f64; 2],
    /// From a row to the next. It points south if north is up.
    pub row_step: [f64; 2],
}

impl RasterLayout {
    /// Square cells, whose first row is the northernmost.
    pub fn north_up(north_west_corner: [f64; 2], cell: f64, columns: usize, rows: usize) -> Self {
        let origin = [north_west_corner[0] + cell / 2.0, north_west_corner[1] - cell / 2.0];
        Self { columns, rows, origin, column_step: [cell, 0.0], row_step: [0.0, -cell] }
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        self.columns.saturating_mul(self.rows)
    }

    /// The centre of a cell.
    pub fn centre(&self, column: usize, row: usize) -> [f64; 2] {
        self.place([column as f64, row as f64])
    }

    /// The place of a fractional column and row.
    pub(crate) fn place(&self, [column, row]: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|at| self.origin[at] + (column * self.column_step[at] + row * self.row_step[at]))
    }

    /// The fractional column and row of a place, which are whole at the centres of cells.
    #[inline]
    pub fn locate(&self, place: [f64; 2]) -> [f64; 2] {
        let [x, y] = [place[0] - self.origin[0], place[1] - self.origin[1]];
        let (column, row, area) = (self.column_step, self.row_step, self.signed_cell_area());
        [(x * row[1] - y * row[0]) / area, (y * column[0] - x * column[1]) / area]
    }

    /// The lengths of the step to the next column, and of that to the next row.
    pub fn cell_size(&self) -> [f64; 2] {
        [self.column_step, self.row_step].map(|[x, y]| (x * x + y * y).sqrt())
    }

    /// The area of a cell.
    pub fn cell_area(&self) -> f64 {
        self.signed_cell_area().abs()
    }

    /// Negative if north is up.
    pub(crate) fn signed_cell_area(&self) -> f64 {
        self.column_step[0] * self.row_step[1] - self.column_step[1] * self.row_step[0]
    }

    /// The lowest and the highest coordinates of the outer edges.
    pub fn bounds(&self) -> [[f64; 2]; 2] {
        let [right, bottom] = [self.columns, self.rows].map(|count| count as f64 - 0.5);
        let corners = [[-0.5, -0.5], [right, -0.5], [-0.5, bottom], [right, bottom]];
        let corners = corners.map(|corner| self.place(corner));
        [f64::min, f64::max].map(|pick| {
            [0, 1].map(|axis| {
                corners.iter().fold(corners[0][axis], |so_far, it| pick(so_far, it[axis]))
            })
        })
    }

    /// Whether it has cells, and they have an area and a finite place.
    pub(crate) fn is_sound(&self) -> bool {
        let is_finite = self.bounds().as_flattened().iter().all(|value| value.is_finite());
        self.cells() > 0 && is_finite && self.cell_area().is_normal()
    }
}
