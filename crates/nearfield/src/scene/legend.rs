//! The one colour scale that the layers of a scene share.

use nearfield_render::{ColorBar, ColorScale, gradients};

use super::Scene;
use crate::base::{Error, ensure, named};

named! {
    /// The colours that values take, from low to high.
    pub enum ColorMap as "color map" {
        /// `Spectral` for a range with both signs, unless the values are named x, y or z; else
        /// `Viridis`.
        #[default]
        Auto = "auto",
        /// Violet, green and yellow, rising evenly in lightness.
        Viridis = "viridis",
        /// Black, red and yellow, rising evenly in lightness.
        Inferno = "inferno",
        /// A rainbow from blue to red.
        Turbo = "turbo",
        /// Black to white.
        Gray = "gray",
        /// Blue, white at zero, and red.
        BlueRed = "blue-red",
        /// Blue and green, pale yellow at zero, then orange and red.
        Spectral = "spectral",
    }
}

pub struct Legend {
    pub scale: ColorScale,
    title: String,
    exceeded: [bool; 2],
}

impl Legend {
    /// `None` if no layer has values.
    pub fn of(scene: &Scene) -> Result<Option<Self>, Error> {
        let chosen = scene.range.map(check_range).transpose()?;
        let scalars = || scene.layers.iter().filter_map(|layer| layer.paint.scalar());
        let union = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        let Some(usual) = scalars().map(|scalar| scalar.usual).reduce(union) else {
            return Ok(None);
        };
        let [lowest, highest] = scalars().map(|scalar| scalar.extremes).fold(usual, union);
        let mut names = Vec::new();
        for scalar in scalars() {
            if !names.contains(&scalar.name.as_str()) {
                names.push(&scalar.name);
            }
        }

        let [low, high] = chosen.unwrap_or_else(|| widened(usual));
        let is_signed = low < 0.0 && high > 0.0;
        let is_coordinate = names.iter().all(|name| ["x", "y", "z"].contains(name));
        let sequential = |gradient| ColorScale::sequential(gradient, [low, high]);
        let diverging = |gradient| {
            let reach = high.max(-low);
            let range = if is_signed && chosen.is_none() { [-reach, reach] } else { [low, high] };
            ColorScale::diverging(gradient, range)
        };
        let scale = match scene.color_map {
            ColorMap::Auto if is_signed && !is_coordinate => diverging(gradients::SPECTRAL),
            ColorMap::Auto | ColorMap::Viridis => sequential(gradients::VIRIDIS),
            ColorMap::Inferno => sequential(gradients::INFERNO),
            ColorMap::Turbo => sequential(gradients::TURBO),
            ColorMap::Gray => sequential(gradients::GREYS).reversed(),
            ColorMap::BlueRed => diverging(gradients::RED_BLUE),
            ColorMap::Spectral => diverging(gradients::SPECTRAL),
        };
        let exceeded = [lowest < scale.range[0], highest > scale.range[1]];
        Ok(Some(Self { scale, title: names.join(", "), exceeded }))
    }

    pub fn bar(&self) -> ColorBar<'_> {
        ColorBar { scale: &self.scale, title: &self.title, exceeded: self.exceeded }
    }
}

/// Puts a range around a single value.
fn widened([low, high]: [f64; 2]) -> [f64; 2] {
    if low < high {
        return [low, high];
    }
    let margin = if low.is_normal() { 0.5 * low.abs() } else { 1.0 };
    [(low - margin).max(f64::MIN), (high + margin).min(f64::MAX)]
}

pub fn check_range([low, high]: [f64; 2]) -> Result<[f64; 2], Error> {
    let rises = low.is_finite() && high.is_finite() && low < high;
    ensure!(rises, "range must be finite and rising, not {low},{high}");
    Ok([low, high])
}
