//! The buttons along the top, and their keys.

use eframe::egui::{Button, ComboBox, Key, Modifiers, Ui};
use nearfield::picture::Side;

use super::dialogs;
use super::widgets::named;
use crate::controller::{Controller, Export};

const UPS: [(&str, [f64; 3]); 6] = [
    ("z", [0.0, 0.0, 1.0]),
    ("y", [0.0, 1.0, 0.0]),
    ("x", [1.0, 0.0, 0.0]),
    ("-z", [0.0, 0.0, -1.0]),
    ("-y", [0.0, -1.0, 0.0]),
    ("-x", [-1.0, 0.0, 0.0]),
];
const SIDE_KEYS: [Key; 7] =
    [Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5, Key::Num6, Key::Num7];

pub fn show(ui: &mut Ui, window: &eframe::Frame, controller: &mut Controller) {
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        let has_picture = controller.frame().is_some();
        let has_surface = controller.surface().is_some();
        for (label, key, export, is_enabled) in [
            ("Open…", Key::O, None, true),
            ("Save picture…", Key::S, Some(Export::Picture), has_picture),
            ("Save mesh…", Key::M, Some(Export::Mesh), has_surface),
        ] {
            let button = ui.add_enabled(is_enabled, Button::new(label));
            let is_typed = ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, key));
            if button.on_hover_text(format!("Ctrl+{}", key.name())).clicked() || is_typed {
                dialogs::browse(window, controller, export);
            }
        }
        ui.separator();
        views(ui, controller);
    });
    ui.add_space(2.0);
}

fn views(ui: &mut Ui, controller: &mut Controller) {
    let is_typing = ui.ctx().wants_keyboard_input();
    let viewpoint = &mut controller.viewpoint;
    let mut button = |label: &str, key: Key| {
        let is_typed = !is_typing && ui.input_mut(|input| input.consume_key(Modifiers::NONE, key));
        ui.button(label).on_hover_text(format!("Key {}", key.name())).clicked() || is_typed
    };
    if button("Reframe", Key::F) {
        viewpoint.reframe();
    }
    for ((side, name), key) in named::<Side>(Side::NAMES).into_iter().zip(SIDE_KEYS) {
        if button(&(name[..1].to_uppercase() + &name[1..]), key) {
            viewpoint.look_from(side, viewpoint.up());
        }
    }
    ui.separator();
    let up = UPS.into_iter().find(|up| up.1 == viewpoint.up()).map_or("", |up| up.0);
    ComboBox::from_id_salt("up").width(64.0).selected_text(format!("{up} up")).show_ui(ui, |ui| {
        for (name, axis) in UPS {
            if ui.selectable_label(name == up, format!("{name} up")).clicked() {
                viewpoint.look_from(Side::Oblique, axis);
            }
        }
    });
    let mut is_orthographic = viewpoint.is_orthographic();
    ui.checkbox(&mut is_orthographic, "Orthographic");
    viewpoint.set_orthographic(is_orthographic);
}
