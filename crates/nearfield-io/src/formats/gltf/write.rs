//! Writes a mesh as GLB: one node, whose translation carries the digits that float32 lacks.

use std::fs::File;
use std::io::{BufWriter, Write};

use serde_json::{Map, Value, json};

use super::accessor::{COMPONENTS, SHAPES};
use super::channels::{self, Channel};
use super::document::{BINARY_CHUNK, CHUNK_HEADER_BYTES, HEADER_BYTES, JSON_CHUNK, MAGIC};
use crate::cloud::{Chunk, ScalarType};
use crate::error::{Fault, Result};
use crate::mesh::{Bounds, note_rounding};
use crate::writer::{Losses, Schema};

/// The values of a buffer view's `target`.
const VERTEX_BUFFER: u32 = 34962;
const INDEX_BUFFER: u32 = 34963;

pub(super) fn mesh(
    file: &mut File,
    schema: &Schema,
    vertices: &Chunk,
    faces: &[[u32; 3]],
    losses: &mut Losses,
) -> Result<()> {
    let (origin, offsets) = localise(&vertices.points, losses)?;
    let positions = offsets.as_flattened().iter().copied();
    let mut channels = vec![Channel::new("POSITION", ScalarType::F32, 3, positions)];
    channels.extend(channels::encode(schema, vertices, losses));

    let binary_bytes = size_of_val(faces) + channels.iter().map(|it| it.bytes.len()).sum::<usize>();
    let mut description = describe(&channels, offsets.len(), faces);
    let Bounds { min, max } = Bounds::of(offsets.into_iter());
    description["accessors"][0]["min"] = json!(min);
    description["accessors"][0]["max"] = json!(max);
    description["buffers"] = json!([{ "byteLength": binary_bytes }]);
    if origin != [0.0; 3] {
        description["nodes"][0]["translation"] = json!(origin);
    }
    let mut text = description.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(4), b' ');
    let total = u32::try_from(HEADER_BYTES + 2 * CHUNK_HEADER_BYTES + text.len() + binary_bytes)
        .map_err(|_| Fault::unsupported("a GLB file holds at most 4 GiB; write PLY"))?;

    let mut buffered = BufWriter::with_capacity(1 << 18, file);
    buffered.write_all([*MAGIC, 2u32.to_le_bytes(), total.to_le_bytes()].as_flattened())?;
    buffered.write_all([(text.len() as u32).to_le_bytes(), *JSON_CHUNK].as_flattened())?;
    buffered.write_all(&text)?;
    buffered.write_all([(binary_bytes as u32).to_le_bytes(), *BINARY_CHUNK].as_flattened())?;
    channels.iter().try_for_each(|channel| buffered.write_all(&channel.bytes))?;
    for face in faces {
        buffered.write_all(face.map(u32::to_le_bytes).as_flattened())?;
    }
    Ok(buffered.flush()?)
}

/// An origin, and the offsets of the points from it, rounded to float32.
fn localise(points: &[[f64; 3]], losses: &mut Losses) -> Result<([f64; 3], Vec<[f64; 3]>)> {
    let is_finite = |point: &[f64; 3]| point.iter().all(|value| value.is_finite());
    let finite = || points.iter().copied().filter(is_finite);
    let offset = |value: f64, origin: f64| f64::from((value - origin) as f32);
    let shift = |value: f64, origin: f64| (offset(value, origin) + origin - value).abs();
    let bounds = Bounds::of(finite());
    let origin = [0, 1, 2].map(|axis| {
        let centre = round_centre(bounds.min[axis], bounds.max[axis]);
        let worst = |origin| finite().map(|point| shift(point[axis], origin)).fold(0.0, f64::max);
        if worst(centre) < worst(0.0) { centre } else { 0.0 }
    });
    let shifts = finite().map(|point| [0, 1, 2].map(|axis| shift(point[axis], origin[axis])));
    let largest_shift = shifts.map(|[x, y, z]| x.hypot(y).hypot(z)).fold(0.0, f64::max);
    if !largest_shift.is_finite() {
        return Err(Fault::unsupported("the mesh is too wide for the float32 of GLB; write PLY"));
    }
    note_rounding(largest_shift, losses);
    if !points.iter().all(is_finite) {
        losses.add("vertices that are not finite, which move to the origin of the node");
    }
    let offsets = points.iter().map(|point| match is_finite(point) {
        true => [0, 1, 2].map(|axis| offset(point[axis], origin[axis])),
        false => [0.0; 3],
    });
    Ok((origin, offsets.collect()))
}

/// The middle of a range, with few digits, so that it is easy to read and parses exactly.
fn round_centre(low: f64, high: f64) -> f64 {
    let centre = low.midpoint(high);
    let scale = 10f64.powi((1.0 - (high - low).log10().floor()).max(0.0) as i32);
    Some((centre * scale).round() / scale).filter(|it| it.is_finite()).unwrap_or(centre)
}

/// A buffer view and an accessor for each channel, and then for the faces.
fn describe(channels: &[Channel], vertex_count: usize, faces: &[[u32; 3]]) -> Value {
    let code = |kind| COMPONENTS.iter().find(|entry| entry.1 == kind).map(|entry| entry.0);
    let (mut views, mut accessors, mut attributes) = (Vec::new(), Vec::new(), Map::new());
    let mut offset = 0;
    for (index, channel) in channels.iter().enumerate() {
        attributes.insert(channel.name.clone(), json!(index));
        views.push(json!({
            "buffer": 0, "byteOffset": offset, "byteLength": channel.bytes.len(),
            "byteStride": channel.bytes.len() / vertex_count, "target": VERTEX_BUFFER,
        }));
        accessors.push(json!({
            "bufferView": index, "count": vertex_count, "type": SHAPES[channel.width - 1],
            "componentType": code(channel.kind), "normalized": channel.is_normalized,
        }));
        offset += channel.bytes.len();
    }
    views.push(json!({
        "buffer": 0, "byteOffset": offset, "byteLength": size_of_val(faces), "target": INDEX_BUFFER,
    }));
    accessors.push(json!({
        "bufferView": channels.len(), "count": 3 * faces.len(), "type": "SCALAR",
        "componentType": code(ScalarType::U32),
    }));
    json!({
        "asset": { "version": "2.0", "generator": "nearfield" },
        "scene": 0,
        "scenes": [{ "nodes": [0] }],
        "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": [{ "attributes": attributes, "indices": channels.len() }] }],
        "accessors": accessors,
        "bufferViews": views,
    })
}
