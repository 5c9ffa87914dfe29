//! The file chooser, and the question before a file is replaced.

use std::path::is_separator;

use eframe::egui::text::{CCursor, CCursorRange};
use eframe::egui::{Align, Context, Id, Key, Layout, Modal, ScrollArea, TextEdit, Ui};

use super::widgets::{error, remark};
use crate::controller::{Chooser, Controller, Product};

const LIST_HEIGHT: f32 = 280.0;

#[derive(Default)]
pub struct Dialogs {
    /// The chooser's text as the path box last had it. Any other needs the cursor placed anew.
    typed: Option<String>,
}

impl Dialogs {
    pub fn show(&mut self, context: &Context, controller: &mut Controller) {
        if let Some(chooser) = &mut controller.chooser {
            let dialog =
                Modal::new(Id::new("chooser")).show(context, |ui| self.chooser(ui, chooser));
            match dialog.inner.or(dialog.should_close().then_some(false)) {
                Some(true) => controller.accept_choice(),
                Some(false) => controller.chooser = None,
                None => {}
            }
        } else if let Some(path) = controller.question() {
            let dialog = Modal::new(Id::new("question")).show(context, |ui| {
                ui.set_width(420.0);
                ui.heading("Replace the file?");
                ui.label(format!("{} exists already.", path.display()));
                buttons(ui, "Replace", "Keep it")
            });
            if let Some(replace) = dialog.inner.or(dialog.should_close().then_some(false)) {
                controller.answer(replace);
            }
        }
        if controller.chooser.is_none() {
            self.typed = None;
        }
    }

    /// Whether the user has accepted or cancelled, if either.
    fn chooser(&mut self, ui: &mut Ui, chooser: &mut Chooser) -> Option<bool> {
        let (title, verb, formats) = match chooser.product {
            None => ("Open a file", "Open", "A mesh, a cloud or a grid. Typing narrows the list."),
            Some(Product::Picture) => ("Save the picture", "Save", "The name ends in .png."),
            Some(Product::Mesh) => {
                ("Save the mesh", "Save", "The name ends in .ply, .stl, .obj, .off or .glb.")
            }
        };
        ui.set_width(560.0);
        ui.heading(title);
        ui.horizontal(|ui| {
            if ui.button("Up").on_hover_text("The folder above").clicked() {
                chooser.go_up();
            }
            self.path_box(ui, chooser);
        });
        let is_entered = ui.input(|input| input.key_pressed(Key::Enter));
        let is_picked = list(ui, chooser);
        remark(ui, formats);
        buttons(ui, verb, "Cancel").or((is_entered || is_picked).then_some(true))
    }

    /// It keeps the focus, with the file's name selected whenever that was not typed.
    fn path_box(&mut self, ui: &mut Ui, chooser: &mut Chooser) {
        let (id, text) = (Id::new("path"), &mut chooser.text);
        if self.typed.as_ref() != Some(text) {
            let end = text.chars().count();
            let name = text.chars().rev().take_while(|&letter| !is_separator(letter)).count();
            let mut state = TextEdit::load_state(ui.ctx(), id).unwrap_or_default();
            let range = CCursorRange::two(CCursor::new(end - name), CCursor::new(end));
            state.cursor.set_char_range(Some(range));
            state.store(ui.ctx(), id);
        }
        ui.memory_mut(|memory| {
            if memory.focused().is_none() || self.typed.is_none() {
                memory.request_focus(id);
            }
        });
        ui.add(TextEdit::singleline(text).id(id).desired_width(f32::INFINITY));
        chooser.restart_at_root();
        self.typed = Some(chooser.text.clone());
    }
}

/// Whether a click has picked a file to open.
fn list(ui: &mut Ui, chooser: &mut Chooser) -> bool {
    let mut clicked = None;
    ui.group(|ui| {
        ui.set_min_size([ui.available_width(), LIST_HEIGHT].into());
        let names = match chooser.names() {
            Ok(names) => names,
            Err(fault) => return error(ui, fault),
        };
        ui.spacing_mut().item_spacing.y = 0.0;
        let area = ScrollArea::vertical().max_height(LIST_HEIGHT).auto_shrink(false);
        area.show_rows(ui, ui.spacing().interact_size.y, names.len(), |ui, rows| {
            ui.with_layout(Layout::top_down_justified(Align::Min), |ui| {
                for &name in &names[rows] {
                    if ui.selectable_label(false, name).clicked() {
                        clicked = Some(name.to_owned());
                    }
                }
            });
        });
    });
    let Some(name) = clicked else { return false };
    chooser.choose(&name);
    chooser.product.is_none() && !name.ends_with(is_separator)
}

fn buttons(ui: &mut Ui, yes: &str, no: &str) -> Option<bool> {
    let row = ui.horizontal(|ui| {
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let (yes, no) = (ui.button(yes).clicked(), ui.button(no).clicked());
            (yes || no).then_some(yes)
        })
    });
    row.inner.inner
}
