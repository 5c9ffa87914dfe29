//! The colour of a layer at each place.

use std::sync::Arc;

use nearfield_core::runtime::cancel::{poll, polled};
use nearfield_render::{ColorScale, Finish, Rgb};

use super::shape::Hit;
use crate::base::{Error, memory, range_of};
use crate::index::atlas::Atlas;

/// The share of the values that the usual range leaves out at each end.
const OUTLIERS: f64 = 0.01;

#[derive(Clone)]
pub enum Paint {
    Plain(Rgb),
    Colors(Table<Rgb>),
    Values(Scalar),
    /// Values with colours of their own, apart from the scene's scale.
    Mapped(Table<f64>, Arc<dyn Fn(f64) -> Rgb + Send + Sync>),
    /// A colour for each texel of a mesh.
    Textured(Arc<Atlas>, Arc<Vec<Rgb>>),
}

/// An entry for each point or face, or for each vertex.
#[derive(Clone)]
pub struct Table<T> {
    pub entries: Arc<Vec<T>>,
    /// The vertices of each face, if the entries belong to vertices.
    pub faces: Option<Arc<Vec<[u32; 3]>>>,
}

impl<T: Copy> Table<T> {
    /// Fails unless it fits a shape whose number of points or faces is `elements`.
    pub fn check(self, what: &str, elements: usize) -> Result<Self, Error> {
        let len = self.entries.len();
        Err(Error::Argument(match &self.faces {
            None if len != elements => {
                format!(
                    "{what} must have {elements} entries, one for each point or face, not {len}"
                )
            }
            Some(faces) if faces.len() != elements => {
                format!("faces must be the mesh's {elements}, not {}", faces.len())
            }
            Some(faces) if faces.as_flattened().iter().any(|&vertex| vertex as usize >= len) => {
                format!("{what} must have an entry for each vertex, and {len} are too few")
            }
            _ => return Ok(self),
        }))
    }

    /// One number of the entry at a hit, interpolated between vertices.
    fn at(&self, hit: &Hit, number: impl Fn(T) -> f64) -> f64 {
        let entry = |index: u32| number(self.entries[index as usize]);
        let Some(faces) = &self.faces else { return entry(hit.index) };
        blend(faces[hit.index as usize].map(entry), hit.weights)
    }
}

/// Barycentric interpolation, clamped to the corners' values so that rounding crosses no limit.
fn blend([a, b, c]: [f64; 3], [u, v, w]: [f64; 3]) -> f64 {
    let sum = a * u + b * v + c * w;
    if sum.is_nan() { sum } else { sum.clamp(a.min(b).min(c), a.max(b).max(c)) }
}

/// Values that a colour map shows.
#[derive(Clone)]
pub struct Scalar {
    pub name: String,
    /// `None` if each hit brings its own value.
    table: Option<Table<f64>>,
    /// The lowest and the highest finite value.
    pub extremes: [f64; 2],
    /// The same without outliers, unless that leaves only one value.
    pub usual: [f64; 2],
}

impl Scalar {
    pub fn new(name: String, table: Table<f64>) -> Result<Self, Error> {
        let mut finite = memory::rows(table.entries.len(), 1)?;
        finite.extend(polled(table.entries.iter().copied()).filter(|value| value.is_finite()));
        let Some(last) = finite.len().checked_sub(1) else {
            return Err(Error::Argument(format!("{name:?} has no finite value to colour by")));
        };
        let extremes = range_of(polled(finite.iter().copied())).unwrap_or_default();
        let cut = (OUTLIERS * last as f64) as usize;
        let usual = [cut, last - cut].map(|rank| {
            poll();
            *finite.select_nth_unstable_by(rank, f64::total_cmp).1
        });
        let usual = if usual[0] < usual[1] { usual } else { extremes };
        Ok(Self { name, table: Some(table), extremes, usual })
    }

    /// For values that come with the hits, and whose range `samples` estimates.
    pub fn of_hits(name: String, samples: Vec<f64>) -> Result<Self, Error> {
        Ok(Self { table: None, ..Self::new(name, Table { entries: samples.into(), faces: None })? })
    }

    pub fn at(&self, hit: &Hit) -> f64 {
        self.table.as_ref().map_or(hit.weights[0], |table| table.at(hit, |value| value))
    }
}

impl Paint {
    pub fn scalar(&self) -> Option<&Scalar> {
        if let Self::Values(scalar) = self { Some(scalar) } else { None }
    }

    /// The unlit colour at a hit. A scene that has values has a `scale`.
    pub fn at(&self, hit: &Hit, scale: Option<&ColorScale>) -> (Rgb, Finish) {
        match self {
            Self::Plain(color) => (*color, Finish::Satin),
            Self::Colors(table) => {
                let channel = |at: usize| (table.at(hit, |color| color[at].into()) + 0.5) as u8;
                ([0, 1, 2].map(channel), Finish::Matte)
            }
            Self::Mapped(table, color) => (color(table.at(hit, |value| value)), Finish::Matte),
            Self::Textured(atlas, colors) => {
                (colors[atlas.texel_at(hit.index, hit.weights)], Finish::Matte)
            }
            Self::Values(scalar) => {
                (scale.map_or([0; 3], |scale| scale.color(scalar.at(hit))), Finish::Matte)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::blend;

    #[test]
    fn a_blend_of_equal_values_is_that_value() {
        for weight in (0..100).map(|step| f64::from(step) / 150.0) {
            assert_eq!(blend([20.0; 3], [weight, 0.3, 0.7 - weight]), 20.0);
        }
        assert!(blend([1.0, f64::NAN, 1.0], [0.5, 0.0, 0.5]).is_nan());
    }
}
