//! The legend of a colour scale, in a strip at the right of a picture.

use crate::scale::share_of;
use crate::text::Line;
use crate::ticks::ticks;
use crate::{ColorScale, Image, Rgb};

// Places across the strip, in heights of the text.
const TITLE_BASELINE: f32 = 1.4;
const BAR: [f32; 2] = [2.1, 3.1];
const TICK_END: f32 = 3.4;
const LABELS: f32 = 3.7;
const MARGIN: f32 = 1.2;
/// The share of the picture's height that the bar takes.
const BAR_LENGTH: f32 = 0.6;

/// A bar with a title and round ticks. It grows with the picture, so that a coarse picture has the
/// layout of a fine one.
pub struct ColorBar<'a> {
    /// The colours and their range.
    pub scale: &'a ColorScale,
    /// What the values are.
    pub title: &'a str,
    /// Whether there are values below the range, and above it. Such an end is drawn pointed.
    pub exceeded: [bool; 2],
}

impl ColorBar<'_> {
    /// The columns that it takes of a picture: always fewer than half.
    pub fn strip(&self, width: u32, height: u32) -> u32 {
        (self.text_size(width, height) * self.breadth()) as u32
    }

    /// The strip's width, in heights of the text.
    fn breadth(&self) -> f32 {
        let widths = ticks(self.scale.range).into_iter().map(|tick| Line::new(&tick.1, 1.0).width);
        LABELS + widths.fold(0.0, f32::max) + MARGIN
    }

    fn text_size(&self, width: u32, height: u32) -> f32 {
        (height as f32 / 38.0).min(0.3 * width as f32 / self.breadth())
    }

    /// Draws it into its strip, in an ink that stands out from the `background`.
    pub fn draw(&self, image: &mut Image, background: [u8; 4]) {
        let [r, g, b, _] = background.map(f32::from);
        let ink: Rgb = if 0.3 * r + 0.6 * g + 0.1 * b > 128.0 { [32, 36, 42] } else { [232; 3] };
        let (size, height) = (self.text_size(image.width, image.height), image.height as f32);
        let start = (image.width - self.strip(image.width, image.height)) as f32;
        let across = |place: f32| (start + place * size).round();
        let [top, bottom] = [-0.5, 0.5].map(|end| ((0.5 + end * BAR_LENGTH) * height).round());

        let [left, right] = BAR.map(across);
        let [below, above] = self.exceeded.map(|pointed| if pointed { size } else { 0.0 });
        for y in (top - above) as i32..=(bottom + below) as i32 {
            let beyond = (top - y as f32).max(y as f32 - bottom).max(0.0);
            let inset = 0.5 * (right - left) * beyond / size;
            let color = self.scale.color_at(f64::from((bottom - y as f32) / (bottom - top)));
            image.paint_row(y, [left + inset, right - inset], color);
        }

        let thickness = (size / 16.0).round().max(1.0) as i32;
        for (value, label) in ticks(self.scale.range) {
            let y = (bottom - share_of(value, self.scale.range) as f32 * (bottom - top)).round();
            for part in 0..thickness {
                image.paint_row(y as i32 + part - thickness / 2, [right, across(TICK_END)], ink);
            }
            Line::new(&label, size).draw(image, [across(LABELS), y + 0.33 * size], ink);
        }

        let fitting = 0.94 * height / Line::new(self.title, 1.0).width;
        let title = Line::new(self.title, fitting.min(1.1 * size));
        // On its side, a z would read as an N.
        if self.title.chars().count() == 1 {
            title.draw(image, [across(TITLE_BASELINE) - title.width, 0.5 * height], ink);
        } else {
            title.draw_upwards(image, [across(TITLE_BASELINE), 0.5 * (height + title.width)], ink);
        }
    }
}
