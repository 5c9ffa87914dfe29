//! Writes a mesh as GLB: a node for each part, whose translation carries the digits that float32 lacks.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};

use serde_json::{Map, Value, json};

use super::accessor::{COMPONENTS, SHAPES};
use super::document::{BINARY_CHUNK, CHUNK_HEADER_BYTES, HEADER_BYTES, JSON_CHUNK, MAGIC};
use super::nodes::{self, Node};
use crate::formats::StoredMesh;
use crate::{
    Bounds, Chunk, Column, Fault, Losses, Number, Palette, Result, ScalarType, Schema, Shading,
    excerpt, note_rounding, room,
};

/// The values of a buffer view's `target`.
const VERTEX_BUFFER: u32 = 34962;
const INDEX_BUFFER: u32 = 34963;
/// About what a JSON object takes in memory.
const OBJECT_BYTES: usize = 2048;

pub(crate) fn write_mesh(file: &mut File, mesh: StoredMesh, losses: &mut Losses) -> Result<()> {
    let StoredMesh { schema, vertices, faces, parts } = mesh;
    let (origin, offsets) = localise(&vertices.points, losses)?;
    let positions = offsets.as_flattened().iter().copied();
    let mut channels = vec![Channel::new("POSITION", ScalarType::F32, 3, positions)];
    channels.extend(encode_channels(schema, vertices, losses));

    let binary_bytes = size_of_val(faces) + channels.iter().map(|it| it.bytes.len()).sum::<usize>();
    room::admit(parts.list.len() * (channels.len() + 4) * OBJECT_BYTES, "the nodes of the parts")?;
    let mut nodes = nodes::divide(parts, faces, offsets.len());
    if origin != [0.0; 3] {
        nodes.iter_mut().for_each(|node| node.members["translation"] = json!(origin));
    }
    let mut description = describe(&channels, &nodes, &offsets, faces);
    description["buffers"] = json!([{ "byteLength": binary_bytes }]);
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
    for node in nodes {
        for &corner in faces[node.faces].as_flattened() {
            buffered.write_all(&(corner - node.vertices.start as u32).to_le_bytes())?;
        }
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

/// A buffer view for each channel and one for the faces, and each node's accessors into them.
fn describe(
    channels: &[Channel],
    nodes: &[Node],
    offsets: &[[f64; 3]],
    faces: &[[u32; 3]],
) -> Value {
    let code = |kind| COMPONENTS.iter().find(|entry| entry.1 == kind).map(|entry| entry.0);
    let stride = |channel: &Channel| channel.bytes.len() / offsets.len();
    let mut views = Vec::new();
    let mut offset = 0;
    for channel in channels {
        views.push(json!({
            "buffer": 0, "byteOffset": offset, "byteLength": channel.bytes.len(),
            "byteStride": stride(channel), "target": VERTEX_BUFFER,
        }));
        offset += channel.bytes.len();
    }
    views.push(json!({
        "buffer": 0, "byteOffset": offset, "byteLength": size_of_val(faces), "target": INDEX_BUFFER,
    }));

    let (mut accessors, mut meshes, mut described) = (Vec::new(), Vec::new(), Vec::new());
    for Node { vertices, faces, mut members } in nodes.iter().cloned() {
        let positions = accessors.len();
        let mut attributes = Map::new();
        for (view, channel) in channels.iter().enumerate() {
            attributes.insert(channel.name.clone(), json!(accessors.len()));
            accessors.push(json!({
                "bufferView": view, "byteOffset": vertices.start * stride(channel),
                "count": vertices.len(), "type": SHAPES[channel.width - 1],
                "componentType": code(channel.kind), "normalized": channel.is_normalized,
            }));
        }
        let Bounds { min, max } = Bounds::of(offsets[vertices].iter().copied());
        accessors[positions]["min"] = json!(min);
        accessors[positions]["max"] = json!(max);
        members["mesh"] = json!(meshes.len());
        let mut mesh =
            json!({ "primitives": [{ "attributes": attributes, "indices": accessors.len() }] });
        if let Some(name) = members.get("name") {
            mesh["name"] = name.clone();
        }
        meshes.push(mesh);
        accessors.push(json!({
            "bufferView": channels.len(), "byteOffset": faces.start * size_of::<[u32; 3]>(),
            "count": 3 * faces.len(), "type": "SCALAR", "componentType": code(ScalarType::U32),
        }));
        described.push(members);
    }
    json!({
        "asset": { "version": "2.0", "generator": "nearfield" },
        "scene": 0,
        "scenes": [{ "nodes": Vec::from_iter(0..described.len()) }],
        "nodes": described,
        "meshes": meshes,
        "accessors": accessors,
        "bufferViews": views,
    })
}

/// How far from 1 the length of a normal may be. Khronos's validator allows a little more.
const UNIT_TOLERANCE: f64 = 5e-4;

/// An attribute with its rows, each padded to a multiple of four bytes.
struct Channel {
    name: String,
    kind: ScalarType,
    width: usize,
    is_normalized: bool,
    bytes: Vec<u8>,
}

impl Channel {
    /// `values` are the rows end to end, and fit `kind`.
    fn new(name: &str, kind: ScalarType, width: usize, values: impl Iterator<Item = f64>) -> Self {
        let mut bytes = Vec::new();
        for (at, value) in values.enumerate() {
            let mut word = [0; 4];
            match kind {
                ScalarType::F32 => (value as f32).put(&mut word),
                // In little endian, the narrower integers are the first bytes of this one.
                _ => (value as i32).put(&mut word),
            }
            bytes.extend_from_slice(&word[..kind.size()]);
            if at % width == width - 1 {
                bytes.resize(bytes.len().next_multiple_of(4), 0);
            }
        }
        Self { name: name.to_owned(), kind, width, is_normalized: false, bytes }
    }
}

/// Everything but the positions.
fn encode_channels(schema: &Schema, vertices: &Chunk, losses: &mut Losses) -> Vec<Channel> {
    let count = vertices.points.len();
    let mut shading = Shading::find(schema, vertices);
    let mut channels = Vec::from_iter(shading.palette(losses).map(|it| colour(&it, count, losses)));

    let normals = || (0..count).map_while(|row| shading.normal(row));
    let is_unit = |[x, y, z]: [f64; 3]| (x.hypot(y).hypot(z) - 1.0).abs() <= UNIT_TOLERANCE;
    if shading.has_normal() && normals().all(is_unit) {
        if !normals().flatten().all(is_float32) {
            losses.add("the digits of the normals beyond float32");
        }
        channels.push(Channel::new("NORMAL", ScalarType::F32, 3, normals().flatten()));
    } else {
        shading = shading.without_normal();
    }

    let mut names = HashSet::new();
    for (attribute, column) in shading.others() {
        match stored_kind(column) {
            Some(kind) if !attribute.name.is_empty() && names.insert(&attribute.name) => {
                let values = (0..).map_while(|row| column.number(row));
                if !values.clone().all(is_float32) {
                    let name = excerpt(&attribute.name);
                    losses.add(format!("the digits of {name} beyond float32"));
                }
                channels.push(Channel::new(&format!("_{}", attribute.name), kind, 1, values));
            }
            _ => losses.add_attribute(attribute),
        }
    }
    channels
}

fn colour(palette: &Palette, count: usize, losses: &mut Losses) -> Channel {
    let (kind, full) = if palette.fits(255) {
        (ScalarType::U8, 255.0)
    } else if palette.fits(u16::MAX) {
        (ScalarType::U16, f64::from(u16::MAX))
    } else {
        if !palette.all(is_float32) {
            losses.add("the digits of the colours beyond float32");
        }
        (ScalarType::F32, 1.0)
    };
    let width = if palette.has_alpha() { 4 } else { 3 };
    let fractions = (0..count).flat_map(|row| palette.fractions(row).into_iter().take(width));
    let values = fractions.map(|it| if kind.is_float() { it } else { (it * full).round() });
    Channel { is_normalized: !kind.is_float(), ..Channel::new("COLOR_0", kind, width, values) }
}

/// glTF has no wider integers for attributes, and forbids floats that are not finite.
fn stored_kind(column: &Column) -> Option<ScalarType> {
    let mut values = (0..).map_while(|row| column.number(row));
    match column.kind() {
        kind @ (ScalarType::I8 | ScalarType::U8 | ScalarType::I16 | ScalarType::U16) => Some(kind),
        ScalarType::Text => None,
        ScalarType::I64 | ScalarType::U64 => {
            // Beyond 2^53, the value has been rounded on its way here.
            let is_exact = |value: f64| is_float32(value) && value.abs() < (1u64 << 53) as f64;
            values.all(is_exact).then_some(ScalarType::F32)
        }
        ScalarType::F64 => {
            values.all(|value| (value as f32).is_finite()).then_some(ScalarType::F32)
        }
        _ => values.all(is_float32).then_some(ScalarType::F32),
    }
}

fn is_float32(value: f64) -> bool {
    value.is_finite() && f64::from(value as f32) == value
}
