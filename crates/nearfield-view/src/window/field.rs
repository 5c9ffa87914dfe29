//! The controls of the field and its surface.

use eframe::egui::text::{CCursor, CCursorRange};
use eframe::egui::{
    DragValue, Key, KeyboardShortcut, Modifiers, Slider, SliderClamping, TextEdit, Ui,
};
use nearfield::Sign;
use nearfield::field::FieldKind;

use super::widgets::{choice, error, heading, named, number, remark, row};
use crate::controller::Controller;
use crate::model::{Document, FieldChoice, FieldSource, Kind, Method, PreparedField};

const EXAMPLE: &str = "length(x, y, z) - 1";

#[derive(Default)]
pub struct FieldPanel {
    /// The expression as it is typed. Enter makes it the field.
    draft: String,
}

impl FieldPanel {
    pub fn show(&mut self, ui: &mut Ui, controller: &mut Controller) {
        heading(ui, "Field");
        let document = &controller.document;
        let mut field = controller.document.field().clone();
        let was_expression = matches!(field.source, FieldSource::Expression(_));
        let expression = if was_expression {
            field.source.clone()
        } else {
            FieldSource::Expression(self.draft.clone())
        };
        let mut options = vec![(FieldSource::None, "none".into())];
        let files = document.entries().iter();
        options
            .extend(files.map(|entry| (FieldSource::File(entry.item.clone()), entry.name.clone())));
        options.push((expression.clone(), "an expression".into()));
        row(ui, "Source", |ui| choice(ui, "source", &mut field.source, options));
        let is_called = ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::E));
        if is_called {
            field.source = expression;
        }
        if let FieldSource::Expression(text) = &mut field.source {
            self.editor(ui, document, text, is_called || !was_expression);
        }
        if takes_a_mesh(document, &field.source) {
            mesh_controls(ui, &mut field);
        }
        if field != *document.field() {
            if field.source != document.field().source {
                controller.viewpoint.reframe();
            }
            controller.document.choose_field(field);
        }

        if controller.document.field().source != FieldSource::None {
            if let Some(prepared) = controller.field().cloned() {
                surface_controls(ui, controller, &prepared);
            }
            outcome(ui, controller);
        }
        ui.separator();
    }

    fn editor(&mut self, ui: &mut Ui, document: &Document, text: &mut String, takes_focus: bool) {
        let editor = TextEdit::multiline(&mut self.draft)
            .id_salt("expression")
            .hint_text(EXAMPLE)
            .code_editor()
            .lock_focus(false)
            .desired_rows(2)
            .desired_width(f32::INFINITY)
            .return_key(None::<KeyboardShortcut>);
        let mut output = editor.show(ui);
        if takes_focus {
            let all = CCursorRange::two(CCursor::new(0), CCursor::new(self.draft.chars().count()));
            output.state.cursor.set_char_range(Some(all));
            output.state.store(ui.ctx(), output.response.id);
            output.response.request_focus();
        }
        if output.response.has_focus() && ui.input(|input| input.key_pressed(Key::Enter)) {
            text.clone_from(&self.draft);
        }
        let files = document.entries().iter().map(|entry| entry.name.as_str());
        let names: Vec<_> = ["x", "y", "z"].into_iter().chain(files).collect();
        let action =
            if *text == self.draft && !text.is_empty() { "" } else { "Enter applies it. " };
        remark(ui, format!("{action}Names: {}", names.join(", ")));
    }
}

fn takes_a_mesh(document: &Document, source: &FieldSource) -> bool {
    let mut meshes = document.entries().iter().filter(|entry| entry.item.kind() == Kind::Mesh);
    meshes.any(|mesh| source.uses(&mesh.name, &mesh.item))
}

fn mesh_controls(ui: &mut Ui, field: &mut FieldChoice) {
    row(ui, "Mesh as", |ui| choice(ui, "kind", &mut field.kind, named(FieldKind::NAMES)));
    if field.kind != FieldKind::Winding {
        row(ui, "Sign", |ui| choice(ui, "sign", &mut field.sign, named(Sign::NAMES)));
    }
    if field.kind == FieldKind::Mls {
        row(ui, "Tolerance", |ui| {
            let mut is_exact = field.tolerance.is_none();
            let mut tolerance = field.tolerance.unwrap_or(FieldChoice::DEFAULT_TOLERANCE);
            let span = 4.0 * tolerance;
            ui.add_enabled(!is_exact, number(&mut tolerance, span).range(1e-9..=0.5));
            ui.checkbox(&mut is_exact, "exact sum");
            field.tolerance = (!is_exact).then_some(tolerance);
        });
    }
}

fn surface_controls(ui: &mut Ui, controller: &mut Controller, field: &PreparedField) {
    let shown = controller.document.surface.level.unwrap_or(field.default_level);
    let mut level = shown;
    let [low, high] = field.levels;
    row(ui, "Level", |ui| {
        let slider = Slider::new(&mut level, low..=high).clamping(SliderClamping::Never);
        ui.add(slider.show_value(false));
        ui.add(number(&mut level, high - low));
    });
    if level != shown && level.is_finite() {
        controller.set_level(Some(level));
    }

    let surface = &mut controller.document.surface;
    row(ui, "Method", |ui| {
        ui.selectable_value(&mut surface.method, Method::MarchingCubes, "marching cubes");
        ui.selectable_value(&mut surface.method, Method::RayTracing, "ray tracing");
    });
    let shown = surface.resolution.unwrap_or(field.default_resolution());
    let mut count = shown;
    row(ui, "Resolution", |ui| {
        let slider = Slider::new(&mut count, 16..=1024).clamping(SliderClamping::Never);
        ui.add(slider.logarithmic(true).show_value(false));
        let typed = DragValue::new(&mut count).range(2..=8192).clamp_existing_to_range(false);
        ui.add(typed.update_while_editing(false))
            .on_hover_text("Samples along the longest side, for marching cubes and saving");
    });
    if count != shown {
        surface.resolution = Some(count);
    }
}

fn outcome(ui: &mut Ui, controller: &Controller) {
    let failure = controller.field_failure();
    if let Some(failure) = &failure {
        error(ui, failure);
    }
    if let Some(surface) = controller.surface() {
        let which = if failure.is_some() { "The last surface stays" } else { "Surface" };
        remark(ui, format!("{which}: {}", surface.summary()));
    }
    let warning = controller.surface().and_then(|surface| surface.warning.as_ref());
    let warnings = controller.field().into_iter().flat_map(|field| &field.warnings);
    for warning in warning.into_iter().chain(warnings) {
        remark(ui, format!("Note: {warning}"));
    }
}
