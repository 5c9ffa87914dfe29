//! The controls of the colour scale, the points and the background.

use eframe::egui::{Slider, Ui};
use nearfield::picture::ColorMap;

use super::widgets::{choice, heading, named, number, row};
use crate::controller::Controller;
use crate::model::Kind;

const FIRST_POINT_SIZE: f64 = 3.0;

pub fn show(ui: &mut Ui, controller: &mut Controller) {
    heading(ui, "Picture");
    let drawn_range = controller.frame().and_then(|frame| frame.picture.range());
    let entries = controller.document.entries();
    let has_cloud = entries.iter().any(|entry| entry.item.kind() == Kind::Cloud);
    let look = &mut controller.document.look;
    if let Some(drawn) = drawn_range {
        row(ui, "Colour map", |ui| choice(ui, "map", &mut look.color_map, named(ColorMap::NAMES)));
        row(ui, "Range", |ui| range(ui, &mut look.range, drawn));
    }
    if has_cloud {
        row(ui, "Point size", |ui| {
            let mut is_auto = look.point_size.is_none();
            let mut size = look.point_size.unwrap_or(FIRST_POINT_SIZE);
            ui.checkbox(&mut is_auto, "auto");
            if !is_auto {
                ui.spacing_mut().slider_width = 96.0;
                ui.add(Slider::new(&mut size, 1.0..=30.0).logarithmic(true).fixed_decimals(1));
            }
            look.point_size = (!is_auto).then_some(size);
        });
    }
    row(ui, "Background", |ui| {
        ui.selectable_value(&mut look.is_dark, false, "light");
        ui.selectable_value(&mut look.is_dark, true, "dark");
    });
}

fn range(ui: &mut Ui, chosen: &mut Option<[f64; 2]>, drawn: [f64; 2]) {
    let shown = chosen.unwrap_or(drawn);
    let mut is_auto = chosen.is_none();
    let mut ends = shown;
    if ui.checkbox(&mut is_auto, "auto").changed() {
        *chosen = (!is_auto).then_some(shown);
    }
    for end in &mut ends {
        ui.add(number(end, shown[1] - shown[0]));
    }
    if ends != shown && ends.iter().all(|end| end.is_finite()) {
        *chosen = Some(ends);
    }
}
