//! The picture, the mouse on it, and the panels that lie over it.

use std::sync::Arc;

use eframe::egui::{
    self, Align2, Area, Color32, ColorImage, FontId, Grid, PointerButton, Pos2, Rect, Response,
    RichText, ScrollArea, Sense, TextureHandle, TextureOptions, Ui, Vec2, pos2, vec2,
};

use super::status;
use crate::controller::Controller;
use crate::model::{Frame, FrameSpec};

/// The scrolling, in points, that magnifies by a factor of e.
const SCROLL_PER_E_FOLD: f32 = 300.0;
/// The radius of the ring around a click, in points.
const MARK_RADIUS: f32 = 7.0;
const MARGIN: f32 = 12.0;

#[derive(Default)]
pub struct Canvas {
    shown: Option<(Arc<Frame>, TextureHandle)>,
    /// The latest click, which marks the pick until the picture changes.
    mark: Option<(Pos2, FrameSpec)>,
}

impl Canvas {
    pub fn show(&mut self, ui: &mut Ui, controller: &mut Controller) {
        let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        let pixels = area.size() * ui.pixels_per_point();
        let max_side = ui.input(|i| i.max_texture_side);
        controller.size =
            [pixels.x, pixels.y].map(|len| (len.round() as u32).clamp(1, max_side as u32));
        self.listen(ui, &response, controller);
        self.paint(ui, area, controller);

        if controller.pick.is_some() {
            overlay(ui, "pick", Align2::LEFT_TOP, area, |ui| pick(ui, controller, area));
        }
        if status::has_notices(controller) {
            overlay(ui, "notices", Align2::LEFT_BOTTOM, area, |ui| {
                ui.set_max_width(0.75 * area.width());
                status::notices(ui, controller);
            });
        }
    }

    fn listen(&mut self, ui: &Ui, response: &Response, controller: &mut Controller) {
        let area = response.rect;
        let drag = response.drag_delta();
        controller.is_moving = response.dragged();
        if drag != Vec2::ZERO {
            let drag = [drag.x, drag.y].map(|len| f64::from(len / area.height()));
            if response.dragged_by(PointerButton::Primary)
                && !ui.input(|input| input.modifiers.shift)
            {
                controller.steer().orbit(drag);
            } else {
                controller.steer().pan(drag);
            }
        }
        let zoom = ui.input(|input| {
            input.zoom_delta() * (input.smooth_scroll_delta.y / SCROLL_PER_E_FOLD).exp()
        });
        if response.hovered() && zoom != 1.0 {
            controller.steer().zoom(zoom.into());
        }
        // Dragging or zooming takes the keyboard focus from a text box.
        if response.dragged() || (response.hovered() && zoom != 1.0) {
            ui.memory_mut(|memory| memory.stop_text_input());
        }
        if let Some(pointer) = response.interact_pointer_pos().filter(|_| response.clicked()) {
            let place = (pointer - area.min) / area.size();
            let is_same_place =
                self.mark.as_ref().is_some_and(|mark| mark.0.distance(pointer) < MARK_RADIUS);
            let centers = is_same_place && (response.double_clicked() || response.triple_clicked());
            controller.click([place.x.into(), place.y.into()], centers);
            self.mark = controller.frame().map(|frame| (pointer, frame.spec.clone()));
        }
    }

    fn paint(&mut self, ui: &Ui, area: Rect, controller: &Controller) {
        let painter = ui.painter_at(area);
        let [red, green, blue, _] = controller.document.look.background();
        painter.rect_filled(area, 0.0, Color32::from_rgb(red, green, blue));
        let is_current = |shown: &(Arc<Frame>, _)| {
            controller.frame().is_some_and(|frame| Arc::ptr_eq(frame, &shown.0))
        };
        self.shown = self.shown.take().filter(is_current).or_else(|| {
            let picture = &controller.frame()?.picture;
            let size = [picture.width() as usize, picture.height() as usize];
            let image = ColorImage::from_rgba_premultiplied(size, picture.pixels().as_flattened());
            let texture = ui.ctx().load_texture("picture", image, TextureOptions::LINEAR);
            Some((controller.frame()?.clone(), texture))
        });
        if let Some((_, texture)) = &self.shown {
            let whole = Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0));
            painter.image(texture.id(), area, whole, Color32::WHITE);
        }

        self.mark.take_if(|mark| controller.frame().is_none_or(|frame| frame.spec != mark.1));
        if let Some((pointer, _)) = self.mark
            && controller.pick.is_some()
        {
            painter.circle_stroke(pointer, MARK_RADIUS, (3.5, Color32::WHITE));
            painter.circle_stroke(pointer, MARK_RADIUS, (1.5, Color32::BLACK));
        }
        let message = if ui.input(|input| !input.raw.hovered_files.is_empty()) {
            painter.rect_filled(area, 0.0, ui.visuals().panel_fill.gamma_multiply(0.85));
            "Drop to open".into()
        } else if self.shown.is_some() {
            return;
        } else if let Some(activity) = controller.activity() {
            activity.label + "…"
        } else if controller.document.entries().is_empty() {
            "Drop meshes, clouds or grids here, or press Ctrl+O.\nCtrl+E starts an expression."
                .into()
        } else {
            "Nothing is shown.".into()
        };
        let font = FontId::proportional(17.0);
        let color = ui.visuals().weak_text_color();
        painter.text(area.center(), Align2::CENTER_CENTER, message, font, color);
    }
}

/// A panel over a corner of the picture, so that the picture keeps its size.
fn overlay(ui: &Ui, id: &str, corner: Align2, area: Rect, contents: impl FnOnce(&mut Ui)) {
    let place = corner.pos_in_rect(&area.shrink(MARGIN));
    Area::new(egui::Id::new(id)).pivot(corner).fixed_pos(place).show(ui.ctx(), |ui| {
        egui::Frame::popup(ui.style()).show(ui, contents);
    });
}

fn pick(ui: &mut Ui, controller: &mut Controller, area: Rect) {
    let Some(pick) = &controller.pick else { return };
    let name = pick.item.as_ref().map_or("the field", |item| controller.document.name_of(item));
    let header = ui.horizontal(|ui| {
        let is_closed = ui.button("×").on_hover_text("Close").clicked();
        if ui.button("Copy").clicked() {
            let lines = pick.rows.iter().map(|(label, value)| format!("{label}\t{value}\n"));
            ui.ctx().copy_text(lines.collect());
        }
        ui.strong(name);
        is_closed
    });
    let height = 0.6 * area.height();
    ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| {
        Grid::new("rows").min_row_height(16.0).spacing(vec2(14.0, 2.0)).show(ui, |ui| {
            for (label, value) in &pick.rows {
                ui.label(label);
                ui.label(RichText::new(value).monospace().strong());
                ui.end_row();
            }
        });
    });
    if header.inner {
        controller.pick = None;
    }
}
