//! Keeps the layers in step with the document.

use std::sync::Arc;

use nearfield::{Error, IndexOptions};

use super::Activity;
use super::derived::Derived;
use super::lane::{Lane, Wake};
use crate::model::{
    Document, FieldChoice, Item, Paint, Painted, PreparedField, Stage, Surface, SurfaceChoice,
    paint_all,
};

type PaintWish = Vec<(Arc<Item>, Paint)>;
type FieldWish = (FieldChoice, Vec<(String, Arc<Item>)>);

#[derive(Clone, PartialEq)]
struct SurfaceWish {
    field: Arc<PreparedField>,
    choice: SurfaceChoice,
    /// What is made in place of the choice, to show at once.
    draft: Option<SurfaceChoice>,
}

pub struct Staging {
    options: IndexOptions,
    painting: Derived<PaintWish, Vec<Arc<Painted>>>,
    field: Derived<FieldWish, Arc<PreparedField>>,
    surfacing: Lane<SurfaceWish, Surface>,
    /// What was last worked out for the present choice, and why it gave no surface.
    tried: Option<(SurfaceWish, Option<Error>)>,
    /// The latest surface that was found. It outlives a faulty expression or level.
    surface: Option<Arc<Surface>>,
}

impl Staging {
    pub fn new(options: IndexOptions, wake: &Wake) -> Self {
        Self {
            options,
            painting: Derived::new(wake),
            field: Derived::new(wake),
            surfacing: Lane::new(wake),
            tried: None,
            surface: None,
        }
    }

    pub fn follow(&mut self, document: &Document) {
        let (options, earlier) = (self.options, self.painted().to_vec());
        let paints =
            document.entries().iter().map(|entry| (entry.item.clone(), entry.paint.clone()));
        self.painting.follow(Some(paints.collect()), move |paints, watch| {
            paint_all(&paints, &earlier, options, watch)
        });

        let has_field = !document.field().origin.is_empty();
        let wish = (document.field().clone(), document.leaves());
        self.field.follow(has_field.then(|| wish.clone()), move |(choice, leaves), _| {
            PreparedField::new(&choice, &leaves, options).map(Arc::new)
        });
        let field = self.field.of(&wish).and_then(|outcome| outcome.as_ref().ok()).cloned();
        self.follow_surface(field, document.surface);
        if !has_field {
            self.surface = None;
        }
    }

    fn follow_surface(&mut self, field: Option<Arc<PreparedField>>, choice: SurfaceChoice) {
        if let Some((wish, outcome)) = self.surfacing.finish() {
            let fault = outcome.map(|surface| self.surface = Some(surface.into())).err();
            // A draft can miss a thin surface, so only the real thing may fail.
            let fault = fault.filter(|_| wish.draft.is_none());
            self.tried = Some((wish, fault));
        }
        self.tried
            .take_if(|(tried, _)| Some(&tried.field) != field.as_ref() || tried.choice != choice);
        // A draft of another level may end, or a moving slider would never show one.
        self.surfacing.cancel_if(|running| {
            Some(&running.field) != field.as_ref()
                || (running.choice != choice && running.draft.is_none())
        });
        let Some(field) = field.filter(|_| self.surfacing.is_free()) else { return };
        let draft = match &self.tried {
            None => field.coarser(choice),
            Some((SurfaceWish { draft: Some(_), .. }, _)) => None,
            Some(_) => return,
        };
        let options = self.options;
        self.surfacing.start(SurfaceWish { field, choice, draft }, move |wish, watch| {
            wish.field.surface(wish.draft.unwrap_or(wish.choice), options, watch)
        });
    }

    pub fn stage(&self, document: &Document) -> Stage {
        // Files give way to their field, unless that has come to nothing.
        let has_failed = self.surface.is_none() && self.field_fault().is_some();
        let is_shown =
            |entry| document.is_shown(entry) || (has_failed && document.gives_way(entry));
        let shown = document.entries().iter().filter(|&entry| is_shown(entry));
        let files = shown.filter_map(|entry| self.painted_as(&entry.item).cloned()).collect();
        Stage { files, surface: self.surface.clone() }
    }

    pub fn painted_as(&self, item: &Arc<Item>) -> Option<&Arc<Painted>> {
        self.painted().iter().find(|painted| painted.item == *item)
    }

    fn painted(&self) -> &[Arc<Painted>] {
        self.painting.outcome().and_then(|outcome| outcome.as_deref().ok()).unwrap_or_default()
    }

    pub fn field(&self) -> Option<&Arc<PreparedField>> {
        self.field.outcome()?.as_ref().ok()
    }

    pub fn surface(&self) -> Option<&Arc<Surface>> {
        self.surface.as_ref()
    }

    pub fn paint_fault(&self) -> Option<&Error> {
        self.painting.outcome()?.as_ref().err()
    }

    pub fn field_fault(&self) -> Option<&Error> {
        self.field
            .outcome()?
            .as_ref()
            .err()
            .or(self.tried.as_ref().and_then(|tried| tried.1.as_ref()))
    }

    pub fn activity(&self) -> Option<Activity> {
        Activity::of(&self.painting.lane, "Colouring")
            .or_else(|| Activity::of(&self.field.lane, "Preparing the field"))
            .or_else(|| Activity::of(&self.surfacing, "Finding the surface"))
    }
}
