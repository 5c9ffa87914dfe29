//! The back end behind each device.

use std::sync::Arc;

use nearfield_core::backend::{DeviceError, FieldBackend};
use nearfield_core::cpu::CpuField;
use nearfield_core::field::Descriptor;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{CudaField, Gpu};

use super::auto::{Auto, Chosen, Costs};
use super::{Device, not_on_vulkan};
use crate::base::Error;
use crate::field::Field;

const COSTS: Costs = Costs { one_core_point: 250e-9, cuda_point: 4e-9, upload: 30e-3 };

pub enum Engine {
    Auto(Auto<CpuField, CudaField>),
    Cpu(CpuField),
    Cuda(CudaField),
    Brute(CpuField),
}

impl Engine {
    pub fn new(field: &Arc<dyn Field>, device: Device, threads: Threads) -> Result<Self, Error> {
        let needs_cpu = field.descriptor().any(&|part| matches!(part, Descriptor::Host));
        let needs_gpu = field.descriptor().any(&|part| matches!(part, Descriptor::Device(_)));
        let cpu = CpuField { field: field.clone(), threads };
        Ok(match device {
            Device::Cpu | Device::Brute if needs_gpu => {
                let cause = "a field that is written in CUDA C++ runs only on cuda";
                return Err(Error::Device(format!("{device}: {cause}")));
            }
            Device::Vulkan => return Err(not_on_vulkan("a field")),
            Device::Cuda => Self::Cuda(CudaField::new(&**field, threads)?),
            Device::Auto if needs_gpu => Self::Cuda(CudaField::new(&**field, threads)?),
            Device::Auto if !needs_cpu => Self::Auto(Auto::new(cpu, threads, COSTS)),
            Device::Auto | Device::Cpu => Self::Cpu(cpu),
            Device::Brute => Self::Brute(cpu),
        })
    }

    /// Starts a call whose arrays are on a GPU. Gives this back end if it is on that GPU too.
    pub fn arrays_on(&self, gpu: &Gpu) -> Option<&CudaField> {
        match self {
            Self::Auto(auto) => auto.arrays_on(gpu),
            Self::Cuda(cuda) => Some(cuda).filter(|cuda| cuda.gpu.number == gpu.number),
            Self::Cpu(_) | Self::Brute(_) => None,
        }
    }

    pub fn device(&self) -> Device {
        match self {
            Self::Auto(auto) => auto.latest_device(),
            Self::Cpu(_) => Device::Cpu,
            Self::Cuda(_) => Device::Cuda,
            Self::Brute(_) => Device::Brute,
        }
    }

    /// Has `ask` do work that takes about `values` values of the field.
    pub fn ask<R>(
        &self,
        values: usize,
        mut ask: impl FnMut(&dyn FieldBackend) -> Result<R, DeviceError>,
    ) -> Result<R, DeviceError> {
        match self {
            Self::Cpu(cpu) | Self::Brute(cpu) => ask(cpu),
            Self::Cuda(cuda) => ask(cuda),
            Self::Auto(auto) => {
                let count = (values as f64 * auto.cpu.field.descriptor().cost()) as usize;
                let upload = |cpu: &CpuField| CudaField::new(&*cpu.field, cpu.threads);
                auto.answer(count.into(), upload, |chosen| match chosen {
                    Chosen::Cpu(cpu) => ask(cpu),
                    Chosen::Cuda(cuda) => ask(cuda),
                })
            }
        }
    }
}
