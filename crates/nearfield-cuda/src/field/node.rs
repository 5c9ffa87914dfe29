//! What each kind of field keeps on the GPU, and the kernels that evaluate it.

use std::sync::Arc;

use nearfield_core::backend::{DeviceError, NeighborBackend};
use nearfield_core::field::{Descriptor, DistanceField};
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::runtime::threads::Threads;

use super::mls::DeviceMls;
use super::user::{UserField, UserProgram};
use crate::driver::{Current, DeviceBuffer, Result, launch, run};
use crate::kernels::field::Step;
use crate::mesh::ClosestTask;
use crate::mesh::rays::WindingTask;
use crate::{Cuda, CudaCloud, DeviceGrid};

pub enum FieldNode {
    User(Arc<UserProgram>),
    /// The mesh holds the arrays that the task points to.
    Distance {
        _mesh: Box<Cuda>,
        task: Box<ClosestTask>,
    },
    Winding {
        _mesh: Box<Cuda>,
        task: Box<WindingTask>,
    },
    Mls {
        sums: DeviceMls,
        sign: Option<Box<FieldNode>>,
    },
    Cloud(Box<CudaCloud>),
    Stored(DeviceGrid),
    Expression(DeviceBuffer<Step>, Vec<FieldNode>),
}

impl FieldNode {
    pub fn new(current: &Current, descriptor: Descriptor<'_>, threads: Threads) -> Result<Self> {
        let gpu = current.gpu;
        let on_host = || {
            DeviceError::unsupported("cuda: a field that is written in Rust runs only on the CPU")
        };
        let distance = |field: &DistanceField| {
            let mesh = Cuda::on(gpu, &field.surface, None, threads)?;
            mesh.task(field.search(), usize::MAX)
                .map(|task| Self::Distance { _mesh: mesh.into(), task: task.into() })
        };
        Ok(match descriptor {
            Descriptor::Host => return Err(on_host()),
            Descriptor::Device(field) => {
                let program = &field.downcast_ref::<UserField>().ok_or_else(on_host)?.program;
                if program.gpu.number != gpu.number {
                    let cause =
                        "cuda: a field that is written in CUDA C++ runs only on the first GPU";
                    return Err(DeviceError::unsupported(cause));
                }
                Self::User(program.clone())
            }
            Descriptor::Distance(field) => distance(field)?,
            Descriptor::Winding(field) => {
                let mesh = Cuda::on(gpu, &field.surface, None, threads)?;
                Self::Winding { task: mesh.numbers(0.0)?.into(), _mesh: mesh.into() }
            }
            Descriptor::Mls(field) => Self::Mls {
                sums: DeviceMls {
                    packs: DeviceBuffer::from_slice(current, &field.packs)?,
                    groups: DeviceBuffer::from_slice(current, &field.groups)?,
                    tolerance: field.tolerance,
                },
                sign: match field.distance.sign {
                    SignMethod::Unsigned => None,
                    _ => Some(distance(&field.distance)?.into()),
                },
            },
            Descriptor::Cloud(field) => Self::Cloud(
                CudaCloud::on(gpu, Vec3::as_rows(&field.cloud.points()?).into(), threads)?.into(),
            ),
            Descriptor::Stored(field) => {
                Self::Stored(DeviceGrid::on(gpu, field.lattice, &field.values, threads)?)
            }
            Descriptor::Expression(program, leaves) => {
                let steps = program.steps.iter();
                let steps: Vec<_> =
                    steps.map(|step| Step { op: step.op as u64, number: step.number }).collect();
                let leaves =
                    leaves.iter().map(|leaf| Self::new(current, leaf.descriptor(), threads));
                let steps = DeviceBuffer::copy_of(current, &steps)?;
                Self::Expression(steps, leaves.collect::<Result<_>>()?)
            }
        })
    }

    /// Queues the values at one or more points. Those that are not `scattered` lie near their
    /// neighbours in the array. The value at a point that is not finite is arbitrary.
    pub fn evaluate(
        &self,
        current: &Current,
        points: &DeviceBuffer<Vec3>,
        scattered: bool,
    ) -> Result<DeviceBuffer<f64>> {
        let at = points.address;
        let len = points.len;
        let count = len as u32;
        let fresh = || DeviceBuffer::<f64>::pooled(current, len);
        match self {
            Self::User(program) => program.values(current, points),
            Self::Distance { task, .. } => task.nearest(current, points, None, scattered),
            Self::Winding { task, .. } => task.of(current, points),
            Self::Cloud(cloud) => Ok(cloud.nearest_point(current, points, f64::INFINITY)?.distance),
            Self::Mls { sums, sign } => {
                let distances = sign.as_ref().map(|sign| sign.evaluate(current, points, scattered));
                sums.values(current, points, distances.transpose()?.as_ref())
            }
            Self::Stored(grid) => {
                let values = fresh()?;
                // SAFETY: there is a value for each point.
                unsafe {
                    launch!(current, field::interpolate, len;
                        grid.lattice, grid.values.address, at, count, values.address)
                }?;
                Ok(values)
            }
            Self::Expression(steps, leaves) => {
                let leaves = leaves.iter().map(|leaf| leaf.evaluate(current, points, scattered));
                let leaves = leaves.collect::<Result<Vec<_>>>()?;
                let values = fresh()?;
                let list =
                    DeviceBuffer::upload(current, leaves.len(), |leaf| leaves[leaf].address)?;
                // SAFETY: as above. The parser has kept the stack within the kernel's.
                unsafe {
                    run!(current, field::run_expression, len;
                        steps.address, steps.len as u32, list.address, at, count, values.address)
                }?;
                Ok(values)
            }
        }
    }
}
