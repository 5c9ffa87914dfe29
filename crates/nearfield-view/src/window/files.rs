//! The list of open files, with their colours.

use eframe::egui::{Align, Label, Layout, RichText, Ui};
use nearfield::Sign;

use super::widgets::{choice, error, heading, named, remark, row};
use crate::controller::Controller;
use crate::model::{Document, Entry, Kind, Paint};

pub fn show(ui: &mut Ui, controller: &mut Controller) {
    heading(ui, "Files");
    if controller.document.entries().is_empty() {
        remark(ui, "None is open.");
    }
    for entry in controller.document.entries().to_vec() {
        ui.push_id(&entry.name, |ui| {
            title(ui, &mut controller.document, &entry);
            if controller.document.is_shown(&entry) {
                colors(ui, &mut controller.document, &entry);
            }
            if let Some(failure) = controller.paint_failure(&entry.item) {
                error(ui, failure);
            }
        });
    }
    ui.separator();
}

fn title(ui: &mut Ui, document: &mut Document, entry: &Entry) {
    ui.horizontal(|ui| {
        let mut is_shown = document.is_shown(entry);
        if ui.checkbox(&mut is_shown, "").on_hover_text("Show or hide").changed() {
            document.show(&entry.item, is_shown);
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            if ui.button("×").on_hover_text("Close").clicked() {
                document.close(&entry.item);
            }
            remark(ui, entry.item.summary());
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                let name = Label::new(RichText::new(&entry.name).strong()).truncate();
                ui.add(name).on_hover_text(entry.item.path.display().to_string());
            });
        });
    });
}

fn colors(ui: &mut Ui, document: &mut Document, entry: &Entry) {
    let Some(model) = entry.item.model() else { return };
    let mut paint = entry.paint.clone();
    let sign = if let Paint::Distance { sign, .. } = paint { sign } else { Sign::Auto };
    let mut options = vec![(Paint::Own, "its own".into()), (Paint::Plain, "plain".into())];
    for other in document.entries() {
        if other.item != entry.item && other.item.kind() != Kind::Grid {
            let distance = Paint::Distance { to: other.item.clone(), sign };
            options.push((distance, format!("distance to {}", other.name)));
        }
    }
    options.extend(model.value_names().map(|name| (Paint::Attribute(name.into()), name.into())));
    row(ui, "Colour", |ui| choice(ui, "paint", &mut paint, options));
    if let Paint::Distance { to, sign } = &mut paint
        && to.kind() == Kind::Mesh
    {
        row(ui, "Sign", |ui| choice(ui, "sign", sign, named(Sign::NAMES)));
    }
    if paint != entry.paint {
        document.paint(&entry.item, paint);
    }
}
