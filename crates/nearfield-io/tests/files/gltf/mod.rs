mod refusals;
mod scenes;

use base64::Engine;
use nearfield_io::{Error, Mesh};
use serde_json::{Value, json};

use crate::scratch::{Cloud, cloud, mesh};

const SQUARE: [[f64; 3]; 4] = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]];

/// A document with one buffer, to be changed by each test.
#[derive(Clone)]
struct Model {
    json: Value,
    buffer: Vec<u8>,
}

fn floats(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect()
}

fn push(list: &mut Value, item: Value) -> usize {
    let list = list.as_array_mut().unwrap();
    list.push(item);
    list.len() - 1
}

impl Model {
    /// The vertices of a square, and one triangle over them.
    fn triangle() -> Self {
        let json = json!({
            "asset": { "version": "2.0" },
            "scenes": [{ "nodes": [0] }],
            "nodes": [{ "mesh": 0 }],
            "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "indices": 1 }] }],
            "accessors": [],
            "bufferViews": [],
        });
        let mut model = Self { json, buffer: Vec::new() };
        model.accessor(&floats(SQUARE.as_flattened()), 5126, "VEC3", 4);
        model.accessor(&[0, 1, 2], 5121, "SCALAR", 3);
        model
    }

    fn view(&mut self, bytes: &[u8]) -> usize {
        let view =
            json!({ "buffer": 0, "byteOffset": self.buffer.len(), "byteLength": bytes.len() });
        self.buffer.extend(bytes);
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
        self.json["buffers"] = json!([{ "byteLength": self.buffer.len() }]);
        push(&mut self.json["bufferViews"], view)
    }

    fn accessor(&mut self, bytes: &[u8], component: u32, shape: &str, count: usize) -> usize {
        let view = self.view(bytes);
        let accessor = json!({ "bufferView": view, "componentType": component, "type": shape, "count": count });
        push(&mut self.json["accessors"], accessor)
    }

    fn primitive(&mut self) -> &mut Value {
        &mut self.json["meshes"][0]["primitives"][0]
    }

    /// With the buffer in a data URI.
    fn text(&self) -> String {
        let data = base64::engine::general_purpose::STANDARD.encode(&self.buffer);
        self.text_with_uri(&format!("data:application/octet-stream;base64,{data}"))
    }

    fn text_with_uri(&self, uri: &str) -> String {
        let mut json = self.json.clone();
        json["buffers"][0]["uri"] = json!(uri);
        json.to_string()
    }

    fn mesh(&self) -> Result<Mesh, Error> {
        mesh("a.gltf", self.text())
    }

    fn cloud(&self) -> Result<Cloud, Error> {
        cloud("a.gltf", self.text())
    }
}
