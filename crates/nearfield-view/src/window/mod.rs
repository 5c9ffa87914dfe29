//! The window: it shows the controller's state, and hands it the user's input.

mod canvas;
mod panels;
mod status;
mod toolbar;
mod widgets;

use std::path::PathBuf;
use std::time::Duration;

use eframe::egui::{self, CentralPanel, Context, ScrollArea, SidePanel, TopBottomPanel};
use nearfield::IndexOptions;

use crate::controller::Controller;

const TITLE: &str = "nearfield";
/// How often progress is redrawn.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(150);

/// Shows the window until it is closed. An error says why there can be none.
pub fn run(files: Vec<PathBuf>, options: IndexOptions) -> Result<(), String> {
    let needs_x11 = cfg!(all(unix, not(target_os = "macos")));
    if needs_x11 && std::env::var_os("DISPLAY").is_none_or(|name| name.is_empty()) {
        return Err("there is no display, as DISPLAY is not set".into());
    }
    let viewport = egui::ViewportBuilder::default()
        .with_inner_size([1280.0, 800.0])
        .with_min_inner_size([820.0, 420.0])
        .with_drag_and_drop(true);
    let native = eframe::NativeOptions { viewport, ..Default::default() };
    let create = move |creation: &eframe::CreationContext<'_>| {
        let context = creation.egui_ctx.clone();
        context.all_styles_mut(widgets::style);
        context.options_mut(|options| options.input_options.max_double_click_delay = 0.5);
        let mut controller = Controller::new(options, move || context.request_repaint());
        controller.open(files);
        let window = Window {
            controller,
            canvas: Default::default(),
            field: Default::default(),
            title: String::new(),
        };
        Ok(Box::new(window) as Box<dyn eframe::App>)
    };
    eframe::run_native(TITLE, native, Box::new(create)).map_err(|error| match error {
        // Its text starts with a place in a library's source.
        eframe::Error::WinitEventLoop(cause) => {
            cause.to_string().rsplit(": ").next().unwrap_or_default().into()
        }
        other => other.to_string(),
    })
}

struct Window {
    controller: Controller,
    canvas: canvas::Canvas,
    field: panels::FieldPanel,
    title: String,
}

impl eframe::App for Window {
    fn update(&mut self, context: &Context, window: &mut eframe::Frame) {
        let Self { controller, canvas, field, .. } = self;
        let dropped = context.input(|input| input.raw.dropped_files.clone());
        controller.open(dropped.into_iter().filter_map(|file| file.path));
        controller.update();

        let is_dark = controller.document.look.is_dark;
        context.set_theme(if is_dark { egui::Theme::Dark } else { egui::Theme::Light });
        TopBottomPanel::top("toolbar").show(context, |ui| toolbar::show(ui, window, controller));
        TopBottomPanel::bottom("status").show(context, |ui| status::show(ui, controller));
        SidePanel::left("choices").exact_width(320.0).resizable(false).show(context, |ui| {
            ScrollArea::vertical().show(ui, |ui| {
                panels::show_files(ui, controller);
                field.show(ui, controller);
                panels::show_look(ui, controller);
            });
        });
        CentralPanel::default()
            .frame(egui::Frame::NONE)
            .show(context, |ui| canvas.show(ui, controller));
        toolbar::confirm_replacement(context, controller);

        controller.update();
        if controller.activity().is_some() {
            context.request_repaint_after(PROGRESS_INTERVAL);
        }
        self.name_window(context);
    }
}

impl Window {
    fn name_window(&mut self, context: &Context) {
        let entries = self.controller.document.entries().iter();
        let names = entries.map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(", ");
        let title = if names.is_empty() { TITLE.into() } else { format!("{names} - {TITLE}") };
        if title != self.title {
            context.send_viewport_cmd(egui::ViewportCommand::Title(title.clone()));
            self.title = title;
        }
    }
}
