//! One line of text, in the font that is built in.

use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};

use crate::{Image, Rgb};

/// A line that is set, and can be measured and drawn.
pub struct Line {
    font: FontRef<'static>,
    glyphs: Vec<Glyph>,
    /// In pixels.
    pub width: f32,
}

impl Line {
    /// Sets a text `size` pixels high.
    pub fn new(text: &str, size: f32) -> Self {
        let font = FontRef::try_from_slice(epaint_default_fonts::UBUNTU_LIGHT)
            .expect("the built-in font is valid");
        let (scaled, mut width) = (font.as_scaled(size), 0.0);
        let set = |letter| {
            let glyph = font.glyph_id(letter).with_scale_and_position(size, point(width, 0.0));
            width += scaled.h_advance(glyph.id);
            glyph
        };
        let glyphs = text.chars().map(set).collect();
        Self { font, glyphs, width }
    }

    /// Draws it to the right from the start of its baseline.
    pub fn draw(&self, image: &mut Image, [x, y]: [f32; 2], ink: Rgb) {
        self.rasterize(|along, down, share| {
            image.paint(x as i32 + along, y as i32 + down, ink, share);
        });
    }

    /// Draws it upwards from the start of its baseline.
    pub fn draw_upwards(&self, image: &mut Image, [x, y]: [f32; 2], ink: Rgb) {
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
                paint(
                    corner.x as i32 + x as i32,
                    corner.y as i32 + y as i32,
                    share * (2.0 - share),
                );
            });
        }
    }
}
