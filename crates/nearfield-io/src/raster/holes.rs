//! Which values of a raster stand for no data: the declared one, and marks that were left undeclared.

use nearfield_core::runtime::cancel::polled;

use super::{Coding, RasterLayout};

/// No height is this large. Programs mark holes with the ends of float32's range, rounded in many ways.
pub(super) const MAX_HEIGHT: f64 = 1e30;
/// What marks a hole in a raster that declares no such value.
const USUAL_MARKS: [f32; 4] = [-9999.0, -32_767.0, -32_768.0, -99_999.0];
/// These, and all values beyond, mark holes only if they are detached, as ground can be that deep.
const FAR_MARKS: [f64; 2] = [-998.5, 9998.5];
const NEAR_MARKS: [f32; 4] = [-99.0, -99.9, -99.99, -888.0];
/// A value is detached if it is this many mean steps between cells away from all others.
const DETACHED_STEPS: f64 = 10.0;
/// Ground does not end in a wall of this height wherever it meets level zero.
const MAX_WALL: f64 = 50.0;
/// A mosaic of several sources can have a mark of each.
const MAX_MARKS: usize = 4;

/// The type in which a raster's values are stored.
pub(super) trait Stored: Copy + Into<f64> + From<f32> {}
impl Stored for f32 {}
impl Stored for f64 {}

/// Turns the values that mark a hole into NaN. Gives a warning for each that was not declared.
pub(super) fn open<T: Stored>(
    values: &mut [T],
    layout: &RasterLayout,
    coding: Coding,
) -> Vec<String> {
    let assumed = |mark: f32| {
        format!("cells of {mark} are taken as no data, though the raster does not declare that")
    };
    // A mark that has been through float32 differs from its declaration, so GDAL compares in that.
    let declared = coding.no_data.map(|mark| mark as f32);
    let mut usual = [false; USUAL_MARKS.len()];
    clear(values, |value| match declared {
        _ if value.abs() >= MAX_HEIGHT => true,
        Some(mark) => value as f32 == mark,
        None => {
            let at = USUAL_MARKS.iter().position(|&mark| value as f32 == mark);
            at.inspect(|&at| usual[at] = true).is_some()
        }
    });
    let usual = USUAL_MARKS.into_iter().zip(usual).filter(|&(_, is_found)| is_found);
    let mut warnings = Vec::from_iter(usual.map(|(mark, _)| assumed(mark)));

    for _ in 0..MAX_MARKS {
        let mut ends = range(values, f64::NAN);
        // A collar of zeros stands out only when the other marks are gone.
        ends.sort_by(|a, b| b.abs().total_cmp(&a.abs()));
        let judge = |end| Some((end, judge(values, layout, coding, end)?));
        match ends.into_iter().find_map(judge) {
            Some((mark, Detached::Mark)) => {
                clear(values, |value| value == mark);
                warnings.push(assumed(mark as f32));
            }
            Some((_, Detached::DoubtfulZero)) => {
                let doubt = "cells of 0 along the edge are taken as heights, though they lie far \
                             from all others; if they are no data, declare that, as \
                             `gdal_edit -a_nodata 0` does";
                warnings.push(doubt.into());
                break;
            }
            None => break,
        }
    }
    warnings
}

/// What a value is that lies far from all others.
enum Detached {
    Mark,
    DoubtfulZero,
}

/// Of the lowest or the highest value. `None` if it is a height like any other.
fn judge<T: Stored>(
    values: &[T],
    layout: &RasterLayout,
    coding: Coding,
    end: f64,
) -> Option<Detached> {
    let is_far = !(FAR_MARKS[0]..=FAR_MARKS[1]).contains(&end);
    if !(is_far || end == 0.0 || NEAR_MARKS.contains(&(end as f32))) {
        return None;
    }
    let [low, high] = range(values, end);
    let gap = (low - end).max(end - high);
    // A pit in deep or high ground is far from the rest too, but not as compared with its height.
    if low > high
        || gap < 0.25 * end.abs()
        || gap <= DETACHED_STEPS * mean_step(values, layout, end)
    {
        return None;
    }
    if end != 0.0 {
        return is_nines_or_limit(end).then_some(Detached::Mark);
    }
    let RasterLayout { columns, rows, .. } = *layout;
    let sides = (0..rows).flat_map(|row| [row * columns, (row + 1) * columns - 1]);
    let mut edge = (0..columns).flat_map(|at| [at, (rows - 1) * columns + at]).chain(sides);
    let (is_collar, has_relief) = (edge.any(|cell| values[cell].into() == 0.0), low < high);
    let wall = gap * coding.scale.unwrap_or(1.0).abs();
    match (wall >= MAX_WALL, coding.no_data.is_some()) {
        (true, false) if is_collar || has_relief => Some(Detached::Mark),
        (true, true) if is_collar => Some(Detached::DoubtfulZero),
        (false, false) if is_collar && has_relief && wall > 2.0 * layout.cell_size()[0] => {
            Some(Detached::DoubtfulZero)
        }
        _ => None,
    }
}

/// Whether a value is such as people choose for a mark: -999, -9999.9, -10000, -8888 or 65535.
fn is_nines_or_limit(value: f64) -> bool {
    let size = value.abs();
    let is_near = |round: f64| (round - 2.0..=round).contains(&size);
    let is_decimal = |power: i32| {
        let round = 10_f64.powi(power);
        is_near(round) || size == (round - 1.0) / 9.0 * 8.0
    };
    size >= 1e9
        || (2..9).any(is_decimal)
        || [15, 16].into_iter().any(|bits| is_near(2_f64.powi(bits)))
}

fn clear<T: Stored>(values: &mut [T], mut is_hole: impl FnMut(f64) -> bool) {
    let holes = polled(values.iter_mut()).filter(|value| is_hole((**value).into()));
    holes.for_each(|value| *value = f32::NAN.into());
}

/// The lowest and the highest of all values but one. They cross if there is none.
fn range<T: Stored>(values: &[T], except: f64) -> [f64; 2] {
    let others = values.iter().map(|&value| value.into()).filter(|&value| value != except);
    others.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value: f64| {
        [if value < low { value } else { low }, if value > high { value } else { high }]
    })
}

/// Between neighbours in a row, of which neither has this value. The cliffs down to other marks are
/// few, so the largest tenth of the steps is left out.
fn mean_step<T: Stored>(values: &[T], layout: &RasterLayout, except: f64) -> f64 {
    let pairs = values.chunks(layout.columns).flat_map(|row| row.windows(2));
    let pairs = pairs.step_by(values.len() >> 16 | 1).map(|pair| [pair[0].into(), pair[1].into()]);
    let steps = pairs.filter(|pair| !pair.contains(&except)).map(|[a, b]| (a - b).abs());
    let mut steps = Vec::from_iter(steps.filter(|step| !step.is_nan()));
    steps.sort_by(f64::total_cmp);
    steps.truncate(steps.len() - steps.len() / 10);
    steps.iter().sum::<f64>() / steps.len().max(1) as f64
}
