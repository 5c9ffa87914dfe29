//! The legend of a colour scale, in a strip at the right of a picture.

use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};

use crate::scale::{share_of, ticks};
use crate::{ColorScale, Image, Rgb};

// Horizontal positions in the strip, in text heights.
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
    /// The width of its strip in pixels: always less than half the picture's.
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
        let size = self.text_size(image.width, image.height);
        let height = image.height as f32;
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

/// A line of text in the built-in font, laid out to be measured and drawn.
struct Line {
    font: FontRef<'static>,
    glyphs: Vec<Glyph>,
    /// In pixels.
    width: f32,
}

impl Line {
    /// Lays out a text `size` pixels high.
    fn new(text: &str, size: f32) -> Self {
        let font = FontRef::try_from_slice(epaint_default_fonts::UBUNTU_LIGHT)
            .expect("the built-in font is valid");
        let scaled = font.as_scaled(size);
        let mut width = 0.0;
        let set = |letter| {
            let glyph = font.glyph_id(letter).with_scale_and_position(size, point(width, 0.0));
            width += scaled.h_advance(glyph.id);
            glyph
        };
        let glyphs = text.chars().map(set).collect();
        Self { font, glyphs, width }
    }

    /// Draws it to the right from the start of its baseline.
    fn draw(&self, image: &mut Image, [x, y]: [f32; 2], ink: Rgb) {
        self.rasterize(|along, down, share| {
            image.paint(x as i32 + along, y as i32 + down, ink, share);
        });
    }

    /// Draws it upwards from the start of its baseline.
    fn draw_upwards(&self, image: &mut Image, [x, y]: [f32; 2], ink: Rgb) {
        self.rasterize(|along, down, share| {
            image.paint(x as i32 + down, y as i32 - along, ink, share);
        });
    }

    fn rasterize(&self, mut paint: impl FnMut(i32, i32, f32)) {
        for outline in self.glyphs.iter().filter_map(|glyph| self.font.outline_glyph(glyph.clone()))
        {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, share| {
                // The font is light, so its edges are given more weight.
                let share = share.min(1.0);
                let weight = share * (2.0 - share);
                paint(corner.x as i32 + x as i32, corner.y as i32 + y as i32, weight);
            });
        }
    }
}
