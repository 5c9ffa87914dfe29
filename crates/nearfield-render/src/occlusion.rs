//! Darkens hollows and creases, judged from the depths in the picture alone.
//!
//! A sample looks both ways along a few lines. On a plane the two horizons cancel at any tilt, and
//! in a hollow both are raised.

const DIRECTIONS: u32 = 16;
const GOLDEN_ANGLE: f32 = 2.399_963;
/// The longest look, as a share of the picture's height.
const MAX_RADIUS: f32 = 0.035;
const STRENGTH: f32 = 1.5;

/// The level of a sample that meets nothing. Products of two stay finite.
pub const FAR: f32 = 1e15;

/// The share of its light that each sample of a row keeps. `levels` are depths in sample widths.
///
/// The `phase`, from 0 to 1, shifts the lines, so that the rows of one pixel look along different ones.
pub fn ambient_light(levels: &[f32], width: usize, row: usize, phase: f32) -> Vec<f32> {
    let height = levels.len() / width;
    let (reach, mut sums) = (MAX_RADIUS * height as f32, vec![0.0f32; width]);
    for line in 0..DIRECTIONS {
        let turn = line as f32 + phase;
        let length = 1.0 + reach * (turn / DIRECTIONS as f32).powi(2);
        let (sin, cos) = (turn * GOLDEN_ANGLE).sin_cos();
        let (dx, dy) = ((length * cos).round() as isize, (length * sin.abs()).round() as usize);
        let margin = dx.unsigned_abs();
        if row < dy || row + dy >= height || 2 * margin >= width {
            continue;
        }
        let run = |row: usize, dx: isize| {
            &levels[(row * width + margin).wrapping_add_signed(dx)..][..width - 2 * margin]
        };
        // What stands far in front hides little of the sky.
        let horizon =
            |rise: f32| rise / ((rise.abs() + length) * (1.0 + rise.max(0.0) / (4.0 * reach)));
        let ends = run(row - dy, -dx).iter().zip(run(row + dy, dx));
        for ((sum, own), (one, other)) in sums[margin..].iter_mut().zip(run(row, 0)).zip(ends) {
            *sum += (horizon(own - one) + horizon(own - other)).max(0.0);
        }
    }
    sums.iter().map(|sum| 1.0 / (1.0 + STRENGTH / DIRECTIONS as f32 * sum)).collect()
}
