//! Picking: what lies under a click.

use std::sync::Arc;

use nearfield::picture::{Element, Model};
use nearfield::{Attribute, Column, Error};

use super::{Frame, Item, Paint};

/// A point of a cloud, or a place on a surface.
pub struct Pick {
    /// Its file, or `None` for the field's surface.
    pub item: Option<Arc<Item>>,
    /// Where it lies.
    pub position: [f64; 3],
    /// Labels and values: its index, its coordinates, what colours it, and its attributes. Numbers
    /// have all their digits.
    pub rows: Vec<(String, String)>,
}

impl Frame {
    /// Reads what is at a place, in shares of the width and the height from the top left.
    pub fn read(&self, [right, down]: [f64; 2]) -> Result<Option<Pick>, Error> {
        let picture = &self.picture;
        let stage = &self.spec.stage;
        let pixel = |share: f64, len: u32| (share * f64::from(len)) as u32;
        let pick = picture.pick(pixel(right, picture.width()), pixel(down, picture.height()))?;
        let Some(pick) = pick else { return Ok(None) };
        let file = stage.files.get(pick.layer);
        let position = pick.position;
        let model = file.and_then(|file| file.item.model());

        let mut rows = Vec::new();
        let mut add = |label: &str, value: String| rows.push((label.to_owned(), value));
        let point = match (pick.element, model) {
            (Element::Point(index), _) => {
                add("point", index.to_string());
                Some(index)
            }
            (Element::Face(index), Some(model)) => {
                add("face", index.to_string());
                nearest_corner(model, index, position)
                    .inspect(|vertex| add("nearest vertex", vertex.to_string()))
            }
            _ => None,
        };
        for (axis, coordinate) in ["x", "y", "z"].into_iter().zip(position) {
            add(axis, format!("{coordinate:?}"));
        }
        match (file.map(|file| &file.paint), pick.value, &stage.surface) {
            (Some(Paint::Distance { .. }), Some(value), _) => add("distance", format!("{value:?}")),
            (Some(_), Some(value), _) => add("value", format!("{value:?}")),
            (None, _, Some(surface)) => add("level", format!("{:?}", surface.level)),
            _ => {}
        }
        if let Some((model, point)) = model.zip(point) {
            for Attribute { name, values, .. } in model.attributes() {
                add(name, cell(values, point).unwrap_or_default());
            }
        }
        Ok(Some(Pick { item: file.map(|file| file.item.clone()), position, rows }))
    }
}

fn nearest_corner(model: &Model, face: usize, position: [f64; 3]) -> Option<usize> {
    let distance_sq = |vertex: usize| -> f64 {
        model.points()[vertex].iter().zip(position).map(|(a, b)| (a - b) * (a - b)).sum()
    };
    let corners = model.faces()?.get(face)?.map(|vertex| vertex as usize);
    corners.into_iter().min_by(|&a, &b| distance_sq(a).total_cmp(&distance_sq(b)))
}

/// A value in its own type, where float64 would add digits or lose them.
fn cell(column: &Column, row: usize) -> Option<String> {
    match column {
        Column::Text(texts) => texts.get(row).map(str::to_owned),
        Column::F32(numbers) => numbers.get(row).map(|number| format!("{number:?}")),
        Column::F64(numbers) => numbers.get(row).map(|number| format!("{number:?}")),
        Column::I64(numbers) => numbers.get(row).map(i64::to_string),
        Column::U64(numbers) => numbers.get(row).map(u64::to_string),
        _ => column.number(row).map(|number| number.to_string()),
    }
}
