//! The operators of `nearfield.torch`. Its `_kernels.py` alone calls these, with the addresses of
//! tensors that it has checked and keeps alive; that is the safety of every `unsafe` here.

use std::num::NonZeroUsize;

use nearfield::IndexOptions;
use nearfield::batches::{
    self, Clouds, DistanceBatch, DistanceGradients, Edges, Floats, GraphBatch, Jacobian, Meshes,
    NeighborBatch, NeighborGradients, Place, RefitState, SampleBatch,
};
use nearfield::gpu_arrays::{ArrayError, DeviceStream, Strided};
use pyo3::prelude::*;

use crate::arrays::admit;
use crate::cloud::PyCloudIndex;
use crate::gpu::raise_for_arrays;
use crate::mesh::{PyMeshIndex, distance_options};
use crate::raise;
use crate::signals::interruptible;

/// An address, three strides, and whether the numbers have 32 bits.
type Array = (u64, i64, i64, i64, bool);
/// The points, the address of their lengths, and the items and rows.
type Batch = (Array, u64, u32, u32);
/// An address, and whether the numbers have 32 bits.
type Room = (u64, bool);
/// The host's threads, and on a GPU its number and the stream.
type Where = (NonZeroUsize, Option<(usize, usize)>);

fn strided((start, item_stride, point_stride, axis_stride, is_single): Array) -> Strided {
    Strided { start, item_stride, point_stride, axis_stride, is_single: is_single.into() }
}

fn clouds((points, lengths, items, rows): Batch) -> Clouds {
    Clouds { points: strided(points), lengths, items, rows }
}

fn floats((start, is_single): Room) -> Floats {
    Floats { start, is_single: is_single.into() }
}

fn jacobian([directions, corners, weights]: [u64; 3]) -> Jacobian {
    Jacobian { directions, corners, weights }
}

fn stream_of((gpu, handle): (usize, usize)) -> DeviceStream {
    DeviceStream { gpu, handle: Some(handle) }
}

/// Runs `work` without the GIL. Results on the host of so many bytes are yet to be written.
fn run<R: Send>(
    py: Python<'_>,
    (threads, stream): Where,
    bytes: u64,
    work: impl FnOnce(Place) -> Result<R, ArrayError> + Send,
) -> PyResult<R> {
    if stream.is_none() {
        admit(bytes as usize).map_err(raise)?;
    }
    let place =
        Place { stream: stream.map(stream_of), options: IndexOptions::default().threads(threads) };
    interruptible(py, || Ok(work(place)))?.map_err(raise_for_arrays)
}

/// What `batch_distances` leaves for its next call with the same faces.
#[pyclass(frozen, name = "RefitState", module = "nearfield._nearfield")]
pub struct PyRefitState(RefitState);

/// With no `points` the queries search themselves.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn batch_neighbors(
    py: Python<'_>,
    place: Where,
    items: u32,
    sides: (Batch, Option<Batch>),
    kept: Option<&PyCloudIndex>,
    results: (Room, u64),
    reach: (f64, u64),
    settings: (u64, bool, bool, f64, f64),
) -> PyResult<()> {
    let (queries, points) = sides;
    let (distance, index) = results;
    let (radius, radii) = reach;
    let (k, excludes_self, is_squared, padding_distance, scale) = settings;
    let batch = NeighborBatch {
        queries: clouds(queries),
        points: clouds(points.unwrap_or(queries)),
        distance: floats(distance),
        index,
        radii,
        radius,
        padding_distance,
        scale,
        k,
        items,
        is_own: points.is_none().into(),
        excludes_self: excludes_self.into(),
        is_squared: is_squared.into(),
    };
    let bytes = 16 * u64::from(items) * u64::from(batch.queries.rows) * k;
    // SAFETY: see the module.
    run(py, place, bytes, |place| unsafe { place.neighbors(&batch, kept.map(|cloud| &cloud.0)) })
}

#[pyfunction]
pub fn batch_neighbor_gradients(
    py: Python<'_>,
    place: Where,
    items: u32,
    sides: (Batch, Batch),
    given: (u64, Array),
    sums: (Room, Room),
    settings: (u64, bool, f64),
) -> PyResult<()> {
    let (queries, points) = sides;
    let (index, slope) = given;
    let (of_queries, of_points) = sums;
    let (k, is_squared, mean_share) = settings;
    let batch = NeighborGradients {
        queries: clouds(queries),
        points: clouds(points),
        index,
        slope: strided(slope),
        of_queries: floats(of_queries),
        of_points: floats(of_points),
        k,
        items,
        is_squared: is_squared.into(),
        mean_share,
    };
    // SAFETY: see the module.
    run(py, place, 0, |place| unsafe { place.neighbor_gradients(&batch) })
}

/// The settings are the addresses of the starts and of the counts, and the length of a row.
#[pyfunction]
pub fn batch_farthest(
    py: Python<'_>,
    place: Where,
    points: Batch,
    settings: (u64, u64, u32),
    samples: u64,
) -> PyResult<()> {
    let (starts, counts, count) = settings;
    let batch = SampleBatch { points: clouds(points), starts, counts, samples, count };
    let bytes = 8 * u64::from(batch.points.items) * u64::from(count);
    // SAFETY: see the module.
    run(py, place, bytes, |place| unsafe { place.farthest(&batch) })
}

fn graph(points: Batch, (radius, excludes_self): (f64, bool)) -> GraphBatch {
    GraphBatch { points: clouds(points), radius, excludes_self }
}

#[pyfunction]
pub fn batch_count_edges(
    py: Python<'_>,
    place: Where,
    points: Batch,
    settings: (f64, bool),
    counts: u64,
) -> PyResult<()> {
    let graph = graph(points, settings);
    let bytes = 8 * u64::from(graph.points.items) * u64::from(graph.points.rows);
    // SAFETY: see the module.
    run(py, place, bytes, |place| unsafe { place.count_edges(&graph, counts) })
}

/// Fails unless the host has room for a graph: its rows, their centres, and `edge_index`.
#[pyfunction]
pub fn admit_edges(edges: u128) -> PyResult<()> {
    let advice = "give each point fewer neighbours";
    nearfield::admit_memory(48 * edges, format_args!("{edges} edges"), advice).map_err(raise)
}

#[pyfunction]
pub fn batch_fill_edges(
    py: Python<'_>,
    place: Where,
    points: Batch,
    settings: (f64, bool),
    arrays: [u64; 3],
    sizes: [usize; 2],
) -> PyResult<()> {
    let ([offsets, distance, index], [len, longest]) = (arrays, sizes);
    let (graph, edges) =
        (graph(points, settings), Edges { offsets, distance, index, len, longest });
    // SAFETY: see the module.
    run(py, place, 0, |place| unsafe { place.fill_edges(&graph, &edges) })
}

/// The mesh of each item.
#[derive(FromPyObject)]
pub enum MeshesGiven<'py> {
    /// The vertices and the faces; the items, vertices and faces; the first item's number in an
    /// error; and the state from the last call.
    Tensors(Array, Array, [u32; 3], Option<usize>, Option<Bound<'py, PyRefitState>>),
    Index(Bound<'py, PyMeshIndex>),
}

/// Gives the warnings and the state of meshes that are tensors.
#[pyfunction]
pub fn batch_distances(
    py: Python<'_>,
    place: Where,
    items: u64,
    points: Batch,
    meshes: MeshesGiven<'_>,
    results: (Room, [u64; 3]),
    settings: (String, Option<f64>),
) -> PyResult<(Vec<String>, Option<PyRefitState>)> {
    let (distance, arrays) = results;
    let (sign, max_distance) = settings;
    let options = distance_options(&sign, max_distance)?;
    let batch = DistanceBatch {
        points: clouds(points),
        distance: floats(distance),
        jacobian: jacobian(arrays),
        items,
    };
    let bytes = items * u64::from(batch.points.rows) * if arrays[0] == 0 { 16 } else { 80 };
    match meshes {
        MeshesGiven::Index(mesh) => {
            let mesh = &mesh.get().0;
            // SAFETY: see the module.
            run(py, place, bytes, |place| unsafe { place.distances_to(mesh, &batch, options) })?;
            Ok((Vec::new(), None))
        }
        MeshesGiven::Tensors(
            vertices,
            faces,
            [items, vertex_count, face_count],
            first_item,
            earlier,
        ) => {
            let (vertices, faces) = (strided(vertices), strided(faces));
            let meshes = Meshes { vertices, faces, items, vertex_count, face_count, is_padded: 1 };
            let earlier = earlier.as_ref().map(|state| &state.get().0);
            // SAFETY: see the module.
            let measure = |place: Place| unsafe {
                place.distances(&meshes, &batch, options, earlier, first_item)
            };
            run(py, place, bytes, measure)
                .map(|(warnings, state)| (warnings, state.map(PyRefitState)))
        }
    }
}

#[pyfunction]
pub fn batch_distance_gradients(
    py: Python<'_>,
    place: Where,
    shape: [u32; 2],
    given: ([u64; 3], Array),
    to_points: (Room, u32),
    to_vertices: (Room, u32),
) -> PyResult<()> {
    let [items, rows] = shape;
    let (arrays, slope) = given;
    let (of_points, point_step) = to_points;
    let (of_vertices, vertex_step) = to_vertices;
    let batch = DistanceGradients {
        jacobian: jacobian(arrays),
        slope: strided(slope),
        of_points: floats(of_points),
        of_vertices: floats(of_vertices),
        items,
        rows,
        point_step,
        vertex_step,
    };
    // SAFETY: see the module.
    run(py, place, 0, |place| unsafe { place.distance_gradients(&batch) })
}

/// Has the graph that a stream is capturing keep an object alive. A reference that is dropped
/// without the GIL only counts down later, so the driver's thread calls nothing.
#[pyfunction]
pub fn keep_with_graph(stream: (usize, usize), owner: Py<PyAny>) -> PyResult<()> {
    batches::keep_with_graph(stream_of(stream), Box::new(owner))
        .map_err(|error| raise(error.into()))
}
