//! The system's file dialogs, and the question before a file is replaced.

use eframe::egui::{Align, Context, Id, Layout, Modal};
use rfd::FileDialog;

use crate::controller::{Controller, Export};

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
