//! AP242's tessellated geometry: triangles, strips and fans that index lists of coordinates.

use stepmesh::internals::Units;
use stepmesh::p21::Value;

use super::body::{Body, Welder};
use super::brep::Budget;
use super::entity::{Decoded, Entity, triple};
use super::pieces::Item;

pub(super) fn read(items: &[Item<'_>], budget: &Budget) -> Decoded<Body> {
    let (mut body, mut welder) = (Body::default(), Welder::default());
    for &(item, units) in items {
        let faces =
            if item.kind().starts_with("TESSELLATED_S") { item.links(1)? } else { vec![item] };
        for face in faces {
            if !face.kind().ends_with("_EDGE") && !face.kind().ends_with("_VERTEX") {
                let before = body.triangles.len();
                add_face(face, units, &mut body, &mut welder)?;
                budget.spend(face, 1 + (body.triangles.len() - before) / 64)?;
            }
        }
    }
    if body.triangles.is_empty() {
        return Err(items[0].0.flaw("has no triangles"));
    }
    Ok(body)
}

fn add_face(face: Entity<'_>, units: Units, body: &mut Body, welder: &mut Welder) -> Decoded<()> {
    let (has_strips, numbers_at) = match face.kind() {
        "TRIANGULATED_FACE" => (false, 5),
        "TRIANGULATED_SURFACE_SET" => (false, 4),
        "COMPLEX_TRIANGULATED_FACE" => (true, 5),
        "COMPLEX_TRIANGULATED_SURFACE_SET" => (true, 4),
        _ => return Err(face.unread()),
    };
    let points = face.link(1)?.expect("COORDINATES_LIST")?.list(2)?;
    // Where a face lists numbers of points, its corners count in that list.
    let numbers = face.list(numbers_at)?;
    let position = |corner: &Value| {
        let number = if numbers.is_empty() { corner } else { nth(numbers, corner)? };
        let Value::List(coordinates) = nth(points, number)? else { return None };
        Some(triple(coordinates)? * units.length_mm)
    };
    for at in numbers_at + 1..=numbers_at + 1 + usize::from(has_strips) {
        for run in face.list(at)? {
            let corners = match run {
                Value::List(corners) if corners.len() >= 3 => {
                    corners.iter().map(|it| Some(welder.vertex(position(it)?, body))).collect()
                }
                _ => None,
            };
            let corners: Vec<u32> =
                corners.ok_or_else(|| face.lacks("triangles of its points", at))?;
            for last in 2..corners.len() {
                let order = match (at == numbers_at + 2, last % 2) {
                    (true, _) => [0, last - 1, last],
                    (false, 0) => [last - 2, last - 1, last],
                    (false, _) => [last - 1, last - 2, last],
                };
                body.add_triangle(order.map(|at| corners[at]));
            }
        }
    }
    Ok(())
}

/// The value with this number, which counts from one.
fn nth<'a>(values: &'a [Value], number: &Value) -> Option<&'a Value> {
    let &Value::Int(number @ 1..) = number else { return None };
    values.get(usize::try_from(number - 1).ok()?)
}
