//! A grid of changes in plan, reduced to what a page can show.

/// The most cells along a side.
const MAX_SIDE: usize = 1000;

/// What the map of a report shows. Row 0 is the northernmost.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The name of the values.
    pub quantity: String,
    pub north_west: [f64; 2],
    pub cell: f64,
    pub columns: usize,
    /// NaN where nothing was measured.
    pub values: Vec<f32>,
    pub significant: Vec<bool>,
    /// The rings of a polygon.
    pub outline: Vec<Vec<[f64; 2]>>,
}

impl Plan {
    /// Where cells must be merged, the significant ones speak for their block, so none is lost.
    pub fn new(
        quantity: &str,
        north_west: [f64; 2],
        cell: f64,
        columns: usize,
        values: &[f32],
        significant: &[bool],
    ) -> Self {
        let rows = values.len() / columns;
        let step = columns.max(rows).div_ceil(MAX_SIDE);
        let width = columns.div_ceil(step);
        // The sum and the count of each block's other cells, and of its significant ones.
        let mut blocks = vec![[(0.0, 0.0); 2]; width * rows.div_ceil(step)];
        for (at, &value) in values.iter().enumerate().filter(|own| own.1.is_finite()) {
            let block = &mut blocks[at / columns / step * width + at % columns / step];
            let (sum, count) = &mut block[usize::from(significant[at])];
            *sum += f64::from(value);
            *count += 1.0;
        }
        let significant = Vec::from_iter(blocks.iter().map(|block| block[1].1 > 0.0));
        let shown = blocks.iter().zip(&significant).map(|(block, &is)| block[usize::from(is)]);
        Self {
            quantity: quantity.into(),
            north_west,
            cell: cell * step as f64,
            columns: width,
            values: shown.map(|(sum, count)| (sum / count) as f32).collect(),
            significant,
            outline: Vec::new(),
        }
    }

    /// Draws a polygon over the map.
    pub fn outlined(self, rings: &[Vec<[f64; 2]>]) -> Self {
        Self { outline: rings.into(), ..self }
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }
}
