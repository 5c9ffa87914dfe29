//! The style, and the controls that several panels use.

use std::fmt::Display;
use std::hash::Hash;
use std::str::FromStr;

use eframe::egui::style::ScrollStyle;
use eframe::egui::{Align, ComboBox, DragValue, Layout, RichText, Style, TextStyle, Ui, vec2};

const LABEL_WIDTH: f32 = 76.0;
const CHOICE_WIDTH: f32 = 212.0;

pub fn style(style: &mut Style) {
    style.spacing.item_spacing = vec2(8.0, 6.0);
    style.spacing.button_padding = vec2(7.0, 3.0);
    style.spacing.interact_size.y = 22.0;
    style.spacing.slider_width = 132.0;
    style.spacing.combo_height = 420.0;
    style.spacing.scroll = ScrollStyle::thin();
    style.text_styles.entry(TextStyle::Heading).and_modify(|font| font.size = 15.0);
    style.text_styles.entry(TextStyle::Small).and_modify(|font| font.size = 11.5);
}

pub fn heading(ui: &mut Ui, text: &str) {
    ui.add_space(8.0);
    ui.label(RichText::new(text).heading().strong());
}

/// Controls with a label at their left.
pub fn row<R>(ui: &mut Ui, label: &str, controls: impl FnOnce(&mut Ui) -> R) -> R {
    let line = ui.horizontal(|ui| {
        let size = vec2(LABEL_WIDTH, ui.spacing().interact_size.y);
        ui.allocate_ui_with_layout(size, Layout::left_to_right(Align::Center), |ui| {
            ui.set_min_size(size);
            ui.label(label);
        });
        controls(ui)
    });
    line.inner
}

/// A drop-down list of values with their labels.
pub fn choice<T: PartialEq>(ui: &mut Ui, id: impl Hash, value: &mut T, options: Vec<(T, String)>) {
    let chosen = options.iter().find(|option| option.0 == *value).map_or("", |option| &option.1);
    let list = ComboBox::from_id_salt(id).selected_text(chosen).width(CHOICE_WIDTH).truncate();
    list.show_ui(ui, |ui| {
        for (option, label) in options {
            ui.selectable_value(value, option, label);
        }
    });
}

/// The values of one of the library's enums, under the names that the command line has for them.
pub fn named<T: FromStr + Display>(names: &[&str]) -> Vec<(T, String)> {
    names.iter().filter_map(|name| Some((name.parse().ok()?, name.to_string()))).collect()
}

/// A box for a number of any scale, which a drag moves through `span` in 200 points.
pub fn number(value: &mut f64, span: f64) -> DragValue<'_> {
    let speed = span / 200.0;
    DragValue::new(value)
        .speed(speed)
        .update_while_editing(false)
        .max_decimals(15)
        .custom_formatter(move |value, _| {
            // Enough digits to tell one step from the next, as in a range of map coordinates.
            let digits = (value.abs() / speed).log10().ceil().clamp(3.0, 15.0) as usize;
            let rounded: f64 = format!("{value:.digits$e}").parse().unwrap_or(value);
            format!("{rounded:?}")
        })
}

pub fn error(ui: &mut Ui, text: impl Into<String>) {
    ui.colored_label(ui.visuals().error_fg_color, text.into());
}

pub fn remark(ui: &mut Ui, text: impl Into<String>) {
    ui.label(RichText::new(text).small());
}
