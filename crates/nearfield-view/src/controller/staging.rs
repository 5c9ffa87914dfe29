//! Keeps the layers in step with the document.

use std::sync::Arc;

use nearfield::{Error, IndexOptions};

use super::Activity;
use super::worker::{Derived, Wake, Worker};
use crate::model::{
    Document, FieldChoice, Item, Paint, Painted, PreparedField, Stage, Surface, SurfaceChoice,
    paint_all,
};

type PaintRequest = Vec<(Arc<Item>, Paint)>;
type FieldRequest = (FieldChoice, Vec<(String, Arc<Item>)>);

#[derive(Clone, PartialEq)]
struct SurfaceRequest {
    field: Arc<PreparedField>,
    choice: SurfaceChoice,
    /// A coarser choice that is made first, to show at once.
    draft: Option<SurfaceChoice>,
}

pub struct Staging {
    options: IndexOptions,
    painting: Derived<PaintRequest, Vec<Arc<Painted>>>,
    field: Derived<FieldRequest, Arc<PreparedField>>,
    surfacing: Worker<SurfaceRequest, Surface>,
    /// The latest request for the present choice that has ended, and its error if it gave no
    /// surface.
    tried: Option<(SurfaceRequest, Option<Error>)>,
    /// The latest surface that was found. It outlives a faulty expression or level.
    surface: Option<Arc<Surface>>,
}

impl Staging {
    pub fn new(options: IndexOptions, wake: &Wake) -> Self {
        Self {
            options,
            painting: Derived::new(wake),
            field: Derived::new(wake),
            surfacing: Worker::new(wake),
            tried: None,
            surface: None,
        }
    }

    pub fn follow(&mut self, document: &Document) {
        let options = self.options;
        let earlier = self.painted().to_vec();
        let paints =
            document.entries().iter().map(|entry| (entry.item.clone(), entry.paint.clone()));
        self.painting.follow(Some(paints.collect()), move |paints, monitor| {
            paint_all(&paints, &earlier, options, monitor)
        });

        let has_field = !document.field().source.is_empty();
        let request = (document.field().clone(), document.leaves());
        self.field.follow(has_field.then(|| request.clone()), move |(choice, leaves), _| {
            PreparedField::new(&choice, &leaves, options).map(Arc::new)
        });
        let field = self.field.of(&request).and_then(|outcome| outcome.as_ref().ok()).cloned();
        self.follow_surface(field, document.surface);
        if !has_field {
            self.surface = None;
        }
    }

    fn follow_surface(&mut self, field: Option<Arc<PreparedField>>, choice: SurfaceChoice) {
        if let Some((request, outcome)) = self.surfacing.finish() {
            let failure = outcome.map(|surface| self.surface = Some(surface.into())).err();
            // A draft can miss a thin surface, so only the final surface may fail.
            let failure = failure.filter(|_| request.draft.is_none());
            self.tried = Some((request, failure));
        }
        self.tried
            .take_if(|(tried, _)| Some(&tried.field) != field.as_ref() || tried.choice != choice);
        // A draft of another level is left to finish, or a moving slider would never show one.
        self.surfacing.cancel_if(|running| {
            Some(&running.field) != field.as_ref()
                || (running.choice != choice && running.draft.is_none())
        });
        let Some(field) = field.filter(|_| self.surfacing.is_free()) else { return };
        let draft = match &self.tried {
            None => field.coarser(choice),
            Some((SurfaceRequest { draft: Some(_), .. }, _)) => None,
            Some(_) => return,
        };
        let options = self.options;
        self.surfacing.start(SurfaceRequest { field, choice, draft }, move |request, monitor| {
            request.field.surface(request.draft.unwrap_or(request.choice), options, monitor)
        });
    }

    pub fn stage(&self, document: &Document) -> Stage {
        // The files of a field are hidden, unless the field has no surface.
        let has_failed = self.surface.is_none() && self.field_failure().is_some();
        let is_shown =
            |entry| document.is_shown(entry) || (has_failed && document.is_in_field(entry));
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

    pub fn paint_failure(&self) -> Option<&Error> {
        self.painting.outcome()?.as_ref().err()
    }

    pub fn field_failure(&self) -> Option<&Error> {
        let of_surface = self.tried.as_ref().and_then(|tried| tried.1.as_ref());
        self.field.outcome()?.as_ref().err().or(of_surface)
    }

    pub fn activity(&self) -> Option<Activity> {
        Activity::of(&self.painting.worker, "Colouring")
            .or_else(|| Activity::of(&self.field.worker, "Preparing the field"))
            .or_else(|| Activity::of(&self.surfacing, "Finding the surface"))
    }
}
