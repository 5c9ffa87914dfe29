//! Parts as nodes.
//!
//! A node has vertices and faces of its own. Where parts share vertices or take turns, a node for each
//! would renumber them, so one node lists the parts and their runs of faces in its `extras`.

use std::ops::Range;

use serde_json::{Value, json};

use super::json::Object;
use crate::{Fault, Part, Parts, Result, parts};

const PARTS: &str = "nearfield_parts";
const RUNS: &str = "nearfield_runs";

/// What a node that is read calls its faces.
pub(super) struct Names {
    /// Whether the file gives a name. If not, the node's number stands in.
    pub(super) are_given: bool,
    list: Vec<Part>,
    /// Each run's part and its number of faces.
    runs: Vec<[u32; 2]>,
}

impl Names {
    pub(super) fn of_node(node: &Object, index: usize, name: Option<&str>) -> Self {
        let extras = node.members.get("extras").unwrap_or(&Value::Null);
        let own = name.map_or_else(|| format!("node {index}"), |name| parts::name(name.as_bytes()));
        let mut list = vec![parts::with_labels(own, extras)];
        let (listed, runs) = Self::listed(extras).unwrap_or_default();
        list.extend(listed);
        Self { are_given: name.is_some() || !runs.is_empty(), list, runs }
    }

    fn listed(extras: &Value) -> Option<(Vec<Part>, Vec<[u32; 2]>)> {
        let list: Vec<_> =
            extras[PARTS].as_array()?.iter().map(parts::from_json).collect::<Option<_>>()?;
        let runs: Vec<[u32; 2]> = serde_json::from_value(extras[RUNS].clone()).ok()?;
        runs.iter().all(|run| (run[0] as usize) < list.len()).then_some((list, runs))
    }

    /// Names the node's faces, which are the last of the first `faces`.
    pub(super) fn assign(&self, all: &mut Parts, faces: usize) -> Result<()> {
        let end = u32::try_from(all.list.len() + self.list.len());
        let own = end.map_err(|_| Fault::unsupported("there are too many parts"))?
            - self.list.len() as u32;
        all.list.extend_from_slice(&self.list);
        // Another program may have kept the extras, and changed the faces.
        if self.runs.iter().map(|run| run[1] as usize).sum::<usize>() == faces - all.face_part.len()
        {
            for &[part, count] in &self.runs {
                parts::assign(all, all.face_part.len() + count as usize, own + 1 + part)?;
            }
        }
        parts::assign(all, faces, own)
    }
}

/// A node that is written.
#[derive(Clone)]
pub(super) struct Node {
    pub(super) vertices: Range<usize>,
    pub(super) faces: Range<usize>,
    pub(super) members: Value,
}

/// Nodes that hold all vertices and faces, in their order.
pub(super) fn divide(parts: &Parts, faces: &[[u32; 3]], vertex_count: usize) -> Vec<Node> {
    let whole = |members| vec![Node { vertices: 0..vertex_count, faces: 0..faces.len(), members }];
    if parts.list.is_empty() {
        return whole(json!({}));
    }
    one_for_each(parts, faces, vertex_count).unwrap_or_else(|| {
        let list = Vec::from_iter(parts.list.iter().map(parts::to_json));
        let runs = Vec::from_iter(parts::runs(parts).map(|(part, faces)| [part, faces.len()]));
        whole(json!({ "extras": { PARTS: list, RUNS: runs } }))
    })
}

fn one_for_each(parts: &Parts, faces: &[[u32; 3]], vertex_count: usize) -> Option<Vec<Node>> {
    let mut nodes: Vec<Node> = Vec::new();
    for (index, run) in parts::runs(parts) {
        let corners = || faces[run.clone()].as_flattened().iter().map(|&corner| corner as usize);
        let start = nodes.last().map_or(0, |node| node.vertices.end);
        let part = &parts.list[index];
        if index != nodes.len() || corners().min()? < start || part.name.is_empty() {
            return None;
        }
        let mut members = json!({ "name": part.name });
        if let Some(labels) = Some(parts::labels_to_json(part)).filter(|it| !it.is_empty()) {
            members["extras"] = labels.into();
        }
        nodes.push(Node { vertices: start..corners().max()? + 1, faces: run, members });
    }
    nodes.last_mut()?.vertices.end = vertex_count;
    Some(nodes)
}
