//! The side panels: the open files with their colours, the field with its surface, and the look of
//! the picture.

use eframe::egui::text::{CCursor, CCursorRange};
use eframe::egui::{
    Align, DragValue, Key, KeyboardShortcut, Label, Layout, Modifiers, RichText, Slider,
    SliderClamping, TextEdit, Ui,
};
use nearfield::Sign;
use nearfield::field::FieldKind;
use nearfield::picture::ColorMap;

use super::widgets::{choice, error, heading, named, number, remark, row};
use crate::controller::Controller;
use crate::model::{Document, Entry, FieldChoice, FieldSource, Kind, Method, Paint, PreparedField};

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

pub fn show_files(ui: &mut Ui, controller: &mut Controller) {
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

const FIRST_POINT_SIZE: f64 = 3.0;

pub fn show_look(ui: &mut Ui, controller: &mut Controller) {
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
