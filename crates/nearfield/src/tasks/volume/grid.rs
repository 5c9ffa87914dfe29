//! Rectangles of the map, and north-up grids over them.

/// A rectangle in x and y, which is empty unless each `min` is below its `max`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub min: [f64; 2],
    pub max: [f64; 2],
}

impl Rect {
    pub const EMPTY: Self = Self { min: [f64::INFINITY; 2], max: [f64::NEG_INFINITY; 2] };

    pub fn around(places: impl IntoIterator<Item = [f64; 2]>) -> Self {
        places.into_iter().fold(Self::EMPTY, |Self { min, max }, [x, y]| Self {
            min: [min[0].min(x), min[1].min(y)],
            max: [max[0].max(x), max[1].max(y)],
        })
    }

    pub fn intersection(self, other: Self) -> Self {
        Self {
            min: [0, 1].map(|axis| self.min[axis].max(other.min[axis])),
            max: [0, 1].map(|axis| self.max[axis].min(other.max[axis])),
        }
    }

    pub fn grown(self, margin: f64) -> Self {
        Self { min: self.min.map(|low| low - margin), max: self.max.map(|high| high + margin) }
    }

    pub fn contains(self, place: [f64; 2]) -> bool {
        (0..2).all(|axis| (self.min[axis]..=self.max[axis]).contains(&place[axis]))
    }

    /// As [`contains`](Self::contains), but without its north and east edge.
    pub fn holds(self, place: [f64; 2]) -> bool {
        (0..2).all(|axis| (self.min[axis]..self.max[axis]).contains(&place[axis]))
    }

    pub fn size(self) -> [f64; 2] {
        [0, 1].map(|axis| (self.max[axis] - self.min[axis]).max(0.0))
    }

    pub fn longer_side(self) -> f64 {
        self.size()[0].max(self.size()[1])
    }

    pub fn area(self) -> f64 {
        self.size()[0] * self.size()[1]
    }

    pub fn is_empty(self) -> bool {
        self.area() == 0.0
    }

    /// The side of the squares of which about `count` cover it, however narrow it is.
    pub fn side_for(self, count: usize) -> f64 {
        (self.area() / count as f64).sqrt().max(self.longer_side() / count as f64)
    }
}

/// Square cells, row by row from the north-west.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub north_west: [f64; 2],
    pub cell: f64,
    pub columns: usize,
    pub rows: usize,
}

impl Grid {
    /// Covers a rectangle with cells whose edges would run through `anchor`.
    pub fn over(rect: Rect, cell: f64, anchor: [f64; 2]) -> Self {
        /// The share of a cell by which rounding may take a rectangle past an edge.
        const SLACK: f64 = 1e-6;
        let [[west, east], [south, north]] = [0, 1].map(|axis| {
            let [low, high] = [rect.min, rect.max].map(|own| (own[axis] - anchor[axis]) / cell);
            let first = (low + SLACK).floor();
            [first, (high - SLACK).ceil().max(first + 1.0)]
        });
        Self {
            north_west: [anchor[0] + west * cell, anchor[1] + north * cell],
            cell,
            columns: ((east - west) as usize).max(1),
            rows: ((north - south) as usize).max(1),
        }
    }

    pub fn cells(&self) -> usize {
        self.columns.saturating_mul(self.rows)
    }

    /// The cell of a place, or the nearest one.
    pub fn cell_at(&self, [x, y]: [f64; 2]) -> usize {
        let column = ((x - self.north_west[0]) / self.cell) as usize;
        let row = ((self.north_west[1] - y) / self.cell) as usize;
        row.min(self.rows - 1) * self.columns + column.min(self.columns - 1)
    }

    pub fn rect_of(&self, cell: usize) -> Rect {
        let corner = |column: usize, row: usize| {
            let [west, north] = self.north_west;
            [west + column as f64 * self.cell, north - row as f64 * self.cell]
        };
        let [column, row] = [cell % self.columns, cell / self.columns];
        Rect { min: corner(column, row + 1), max: corner(column + 1, row) }
    }

    /// The grid whose cells are blocks of 2^`level` a side.
    pub fn coarsened(&self, level: u32) -> Self {
        let side = 1usize << level;
        let [columns, rows] = [self.columns, self.rows].map(|count| count.div_ceil(side));
        Self { cell: self.cell * side as f64, columns, rows, ..*self }
    }

    /// For each cell in turn, its block in the [`coarsened`](Self::coarsened) grid.
    pub fn blocks(&self, level: u32) -> impl Iterator<Item = usize> + use<> {
        let (columns, width) = (self.columns, self.coarsened(level).columns);
        let row =
            move |row: usize| (0..columns).map(move |at| (row >> level) * width + (at >> level));
        (0..self.rows).flat_map(row)
    }

    /// The cells up to `reach` rows and columns from one, which is among them.
    pub fn around(&self, cell: usize, reach: usize) -> impl Iterator<Item = usize> + use<> {
        let columns = self.columns;
        let span = |at: usize, count: usize| at.saturating_sub(reach)..count.min(at + reach + 1);
        let across = span(cell % columns, columns);
        let row = move |row: usize| row * columns + across.start..row * columns + across.end;
        span(cell / columns, self.rows).flat_map(row)
    }
}

/// The least of 1, 2 and 5 times a power of ten that is not below a length.
pub fn round_up(length: f64) -> f64 {
    let power = libm::floor(libm::log10(length));
    let round = |factor| format!("{factor}e{power}").parse().unwrap_or(length);
    [1, 2, 5, 10].into_iter().map(round).find(|&own| own >= 0.999 * length).unwrap_or(length)
}
