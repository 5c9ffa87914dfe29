//! The buttons along the top, their keys, and the dialogs that they open.

use eframe::egui::{Align, Button, ComboBox, Context, Id, Key, Layout, Modal, Modifiers, Ui};
use nearfield::picture::Side;
use rfd::FileDialog;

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
                browse(window, controller, export);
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

/// Opens the system's dialog, to save an export or else to open a file.
pub fn browse(window: &eframe::Frame, controller: &mut Controller, export: Option<Export>) {
    let dialog = FileDialog::new().set_parent(window);
    let dialog = match export {
        None => dialog.set_title("Open a mesh, a cloud or a grid"),
        Some(Export::Picture) => dialog
            .set_title("Save the picture")
            .set_file_name("picture.png")
            .add_filter("PNG", &["png"]),
        Some(Export::Mesh) => dialog
            .set_title("Save the mesh")
            .set_file_name("surface.ply")
            .add_filter("PLY, STL, OBJ, OFF or GLB", &["ply", "stl", "obj", "off", "glb"]),
    };
    controller.browse(export, move |folder| {
        let dialog = dialog.set_directory(folder);
        if export.is_some() { dialog.save_file() } else { dialog.pick_file() }
    });
}

/// Asks about a file that has appeared since its name was chosen.
pub fn confirm_replacement(context: &Context, controller: &mut Controller) {
    let Some(path) = controller.question() else { return };
    let dialog = Modal::new(Id::new("question")).show(context, |ui| {
        ui.set_width(420.0);
        ui.heading("Replace the file?");
        ui.label(format!("{} exists already.", path.display()));
        let buttons = ui.horizontal(|ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                let replace = ui.button("Replace").clicked();
                let keep = ui.button("Keep it").clicked();
                (replace || keep).then_some(replace)
            })
        });
        buttons.inner.inner
    });
    if let Some(replace) = dialog.inner.or(dialog.should_close().then_some(false)) {
        controller.answer(replace);
    }
}
