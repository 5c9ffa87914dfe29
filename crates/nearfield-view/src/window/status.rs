//! The notices and the progress, along the bottom.

use eframe::egui::{Align, Label, Layout, ProgressBar, RichText, Ui};

use super::widgets::{error, remark};
use crate::controller::{Controller, Notice};

/// The most notices that show at once. Dismissing them brings up the earlier ones.
const MAX_SHOWN: usize = 4;
const HINT: &str = "Drag to orbit  ·  right-drag or Shift-drag to pan  ·  scroll to zoom  ·  \
                    click to read  ·  double-click to centre";

pub fn show(ui: &mut Ui, controller: &mut Controller) {
    ui.add_space(3.0);
    ui.horizontal(|ui| {
        remark(ui, HINT);
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| match controller.activity() {
            Some(activity) => {
                if controller.is_saving() && ui.button("Stop saving").clicked() {
                    controller.cancel_saving();
                }
                let bar = ProgressBar::new(activity.share as f32);
                ui.add(bar.desired_width(140.0).desired_height(8.0));
                let next = controller.waiting_save().and_then(|path| path.file_name());
                let then = next.map(|name| format!(", then saving {}", name.display()));
                ui.add(Label::new(activity.label + &then.unwrap_or_default()).truncate());
            }
            None => {
                let device = controller.frame().map(|frame| frame.picture.device());
                remark(ui, device.map_or("Ready".into(), |device| format!("Drawn on {device}")));
            }
        });
    });
}

/// Whether [`notices`] has anything to show.
pub fn has_notices(controller: &Controller) -> bool {
    !controller.notices.is_empty() || controller.picture_failure().is_some()
}

pub fn notices(ui: &mut Ui, controller: &mut Controller) {
    if let Some(failure) = controller.picture_failure() {
        error(ui, failure);
    }
    let notices = &mut controller.notices;
    let mut dismissed = None;
    for (place, notice) in notices.iter().enumerate().skip(notices.len().saturating_sub(MAX_SHOWN))
    {
        let (text, color) = match notice {
            Notice::Done(text) => (text, ui.visuals().strong_text_color()),
            Notice::Warning(text) => (text, ui.visuals().warn_fg_color),
            Notice::Error(text) => (text, ui.visuals().error_fg_color),
        };
        ui.horizontal(|ui| {
            if ui.button("×").on_hover_text("Dismiss").clicked() {
                dismissed = Some(place);
            }
            ui.add(Label::new(RichText::new(text).color(color)).wrap());
        });
    }
    dismissed.map(|place| notices.remove(place));
}
