//! The colours of meshes and clouds.

use std::sync::Arc;

use nearfield::field::{FieldKind, Sampler};
use nearfield::picture::{ColorBy, Layer, Model, Scene};
use nearfield::{Error, IndexOptions, Sign};

use super::{Item, Monitor};

/// What gives a mesh or a cloud its colours.
#[derive(Clone, PartialEq)]
pub enum Paint {
    /// The colours of its file, or else one colour.
    Own,
    /// One colour.
    Plain,
    /// A coordinate or an attribute.
    Attribute(String),
    /// The distance from each point or vertex.
    Distance {
        /// A mesh or a cloud.
        to: Arc<Item>,
        /// The sign rule, if `to` is a mesh.
        sign: Sign,
    },
}

/// A file in its colours. It is compared by identity.
pub struct Painted {
    /// The file.
    pub item: Arc<Item>,
    /// Why it is plain, if its paint failed.
    pub failure: Option<String>,
    pub(super) paint: Paint,
    pub(super) layer: Layer,
}

super::equal_by_identity!(Painted);

/// Colours each mesh and cloud, with the values of an `earlier` call where those still hold.
pub fn paint_all(
    wanted: &[(Arc<Item>, Paint)],
    earlier: &[Arc<Painted>],
    options: IndexOptions,
    monitor: &Monitor,
) -> Result<Vec<Arc<Painted>>, Error> {
    let drawn = || wanted.iter().filter_map(|(item, paint)| Some((item, item.model()?, paint)));
    // Made together, so that each gets another plain colour.
    let models: Vec<_> = drawn().map(|(_, model, _)| model.clone()).collect();
    let plain = Scene::from_models(&models, &ColorBy::Plain)?.layers;
    let own = Scene::from_models(&models, &ColorBy::Auto)?.layers;
    let mut painted = Vec::new();
    for (((item, model, paint), plain), own) in drawn().zip(plain).zip(own) {
        let known = earlier.iter().find(|known| known.item == *item && known.paint == *paint);
        let layer = match (paint, known.filter(|known| known.failure.is_none())) {
            (Paint::Own, _) => Ok(own),
            (Paint::Plain, _) => Ok(plain.clone()),
            (_, Some(known)) => Ok(known.layer.clone()),
            (Paint::Attribute(name), _) => model.layer(&ColorBy::Values(name.clone())),
            (Paint::Distance { to, sign }, _) => by_distance(model, to, *sign, options, monitor),
        };
        let (layer, failure) = match layer {
            Ok(layer) => (layer, None),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => (plain, Some(error.to_string())),
        };
        let item = item.clone();
        painted.push(Arc::new(Painted { item, failure, paint: paint.clone(), layer }));
    }
    Ok(painted)
}

fn by_distance(
    model: &Model,
    to: &Item,
    sign: Sign,
    options: IndexOptions,
    monitor: &Monitor,
) -> Result<Layer, Error> {
    let sampler = Sampler::shared(to.field(FieldKind::Distance, sign, None)?, options)?;
    let distances = sampler.with_progress(monitor.callback()).values(model.points())?;
    let plain = model.layer(&ColorBy::Plain)?;
    match model.faces() {
        Some(faces) => plain.vertex_values("distance", distances, faces.clone()),
        None => plain.values("distance", distances),
    }
}
