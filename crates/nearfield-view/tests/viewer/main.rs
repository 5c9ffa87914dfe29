//! Drives the controller and the model as the window does, with no display.

mod camera;
mod colors;
mod fields;
mod files;
mod saving;
mod work;

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use nearfield::{Device, IndexOptions};
use nearfield_view::controller::{Controller, Notice};
use nearfield_view::model::{FieldChoice, FieldSource, Item};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data");
const CUBE: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nv 1 0 1\nv 1 1 1\nv 0 1 1\n\
                    f 1 4 3 2\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n";
/// One point, within the cube and a quarter below its lid.
const PROBE: &str = "x,y,z,intensity\n0.5,0.5,0.75,7\n";
const MIDDLE: [f64; 2] = [0.5, 0.5];

/// A controller, its wake-ups, and a folder for its files.
struct Viewer {
    controller: Controller,
    wakes: Receiver<()>,
    folder: tempfile::TempDir,
}

impl Viewer {
    fn new() -> Self {
        let (sender, wakes) = channel();
        let options = IndexOptions::default().device(Device::Cpu);
        let mut controller = Controller::new(options, move || sender.send(()).unwrap_or(()));
        // Odd, so that a ray goes through the very middle.
        controller.size = [161, 121];
        controller.document.surface.resolution = Some(64);
        Self { controller, wakes, folder: tempfile::tempdir().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Updates until no work is left, and shows `observe` each state on the way.
    fn settle_with(&mut self, mut observe: impl FnMut(&Controller)) {
        loop {
            self.update();
            observe(self);
            if self.activity().is_none() {
                return;
            }
            self.wakes.recv().unwrap();
        }
    }

    fn settle(&mut self) {
        self.settle_with(|_| ());
    }

    fn load(&mut self, path: PathBuf) -> Arc<Item> {
        self.open([&path]);
        self.settle();
        let item = self.document.entries().last().unwrap().item.clone();
        assert_eq!(item.path, path, "{:?}", self.notices);
        item
    }

    fn load_text(&mut self, name: &str, text: &str) -> Arc<Item> {
        std::fs::write(self.path(name), text).unwrap();
        self.load(self.path(name))
    }

    fn load_example(&mut self, name: &str) -> Arc<Item> {
        self.load(PathBuf::from(EXAMPLES).join(name))
    }

    fn edit_field(&mut self, edit: impl FnOnce(&mut FieldChoice)) {
        let mut field = self.document.field().clone();
        edit(&mut field);
        self.document.choose_field(field);
    }

    fn express(&mut self, text: &str) {
        self.edit_field(|field| field.source = FieldSource::Expression(text.into()));
    }

    /// The number under a label in the pick of a place.
    fn read(&mut self, place: [f64; 2], label: &str) -> Option<f64> {
        self.settle();
        self.click(place, false);
        self.settle();
        self.pick.as_ref()?.rows.iter().find(|row| row.0 == label)?.1.parse().ok()
    }

    /// The height of what lies in the middle, seen from above.
    fn top(&mut self) -> f64 {
        self.viewpoint.look_from(nearfield::picture::Side::Top, [0.0, 0.0, 1.0]);
        self.read(MIDDLE, "z").unwrap_or_else(|| panic!("{:?}", self.field_failure()))
    }

    fn pixels(&mut self) -> Vec<[u8; 4]> {
        self.settle();
        self.frame().unwrap().picture.pixels().to_vec()
    }

    fn last_error(&self) -> &str {
        let Some(Notice::Error(text)) = self.notices.last() else { panic!("{:?}", self.notices) };
        text
    }
}

impl Deref for Viewer {
    type Target = Controller;

    fn deref(&self) -> &Controller {
        &self.controller
    }
}

impl DerefMut for Viewer {
    fn deref_mut(&mut self) -> &mut Controller {
        &mut self.controller
    }
}

#[track_caller]
fn assert_near(found: f64, wanted: f64, margin: f64) {
    assert!((found - wanted).abs() <= margin, "{found} is not within {margin} of {wanted}");
}
