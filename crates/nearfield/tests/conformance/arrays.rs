//! Arrays on the device that a test runs on, as another library would hold them.

use bytemuck::Pod;
use nearfield::batches::{Clouds, Floats, Meshes, Place};
use nearfield::gpu_arrays::{DeviceMeshes, DevicePoints, DeviceStream, Strided};
use nearfield::{Device, IndexOptions, MeshIndex};
use nearfield_cuda::{Current, DeviceBuffer, Gpu};

use crate::shapes::{Point, Shape};

/// CUDA's default stream stands for a caller's own.
const STREAM: DeviceStream = DeviceStream { gpu: 0, handle: Some(0) };

fn current() -> Current {
    Gpu::open().unwrap().enter_on(STREAM.handle).unwrap()
}

pub fn place(device: Device) -> Place {
    Place { stream: (device == Device::Cuda).then_some(STREAM), options: IndexOptions::default() }
}

pub enum Array<T> {
    Host(Vec<T>, u64),
    Gpu(DeviceBuffer<T>),
}

impl<T: Pod + Send + Sync> Array<T> {
    pub fn new(device: Device, values: &[T]) -> Self {
        if device == Device::Cuda {
            return Self::Gpu(DeviceBuffer::from_slice(&current(), values).unwrap());
        }
        let mut values = values.to_vec();
        let address = values.as_mut_ptr().expose_provenance() as u64;
        Self::Host(values, address)
    }

    pub fn address(&self) -> u64 {
        match self {
            Self::Host(_, address) => *address,
            Self::Gpu(buffer) => buffer.address(),
        }
    }

    pub fn floats(&self) -> Floats {
        Floats { start: self.address(), is_single: 0 }
    }

    pub fn values(&self) -> Vec<T> {
        match self {
            Self::Host(values, _) => values.clone(),
            Self::Gpu(buffer) => buffer.to_vec(&current()).unwrap(),
        }
    }
}

/// Items of any lengths, each filled up with points that must never be found.
pub struct Padded {
    pub clouds: Clouds,
    _arrays: (Array<Point>, Array<i64>),
}

impl Padded {
    pub fn new(device: Device, items: &[Vec<Point>]) -> Self {
        let rows = items.iter().map(Vec::len).max().unwrap();
        let filled = |item: &Vec<Point>| [&item[..], &vec![[0.25; 3]; rows - item.len()]].concat();
        let points = Array::new(device, &items.iter().flat_map(filled).collect::<Vec<_>>());
        let lengths =
            Array::new(device, &items.iter().map(|item| item.len() as i64).collect::<Vec<_>>());
        let clouds = Clouds {
            points: Strided::dense(points.address(), rows),
            lengths: lengths.address(),
            items: items.len() as u32,
            rows: rows as u32,
        };
        Self { clouds, _arrays: (points, lengths) }
    }
}

/// The index of a mesh that is built on the GPU from arrays there.
pub fn index_on_gpu(shape: &Shape) -> MeshIndex {
    let (vertices, faces) =
        (Array::new(Device::Cuda, &shape.vertices), Array::new(Device::Cuda, &shape.faces));
    let layout = Meshes {
        vertices: Strided::dense(vertices.address(), 0),
        faces: Strided { is_single: 1, ..Strided::dense(faces.address(), 0) },
        items: 1,
        vertex_count: shape.vertices.len() as u32,
        face_count: shape.faces.len() as u32,
        is_padded: 0,
    };
    // SAFETY: both arrays outlive the call.
    MeshIndex::from_gpu(unsafe { DeviceMeshes::new(STREAM, layout) }, IndexOptions::default())
        .unwrap()
}

pub fn moved_on_gpu(index: &MeshIndex, vertices: &[Point]) -> MeshIndex {
    let array = Array::new(Device::Cuda, vertices);
    // SAFETY: the array outlives the call.
    let points =
        unsafe { DevicePoints::new(STREAM, vertices.len(), Strided::dense(array.address(), 0)) };
    index.moved_on_gpu(points).unwrap()
}
