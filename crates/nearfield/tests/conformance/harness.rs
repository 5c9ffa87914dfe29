//! Stamps each test out for the back ends that offer its queries, and ignores it for an absent
//! GPU.

use std::sync::{Arc, OnceLock, RwLock};

use libtest_mimic::{Completion, Failed, Trial};
use nearfield::Device::{self, Auto, Cpu, Cuda, Vulkan};

/// The back ends that offer every query.
pub const WHOLE: Group = Group(&[Cpu, Cuda], Needs::Device);
/// Those with distances to a mesh.
pub const DISTANCES: Group = Group(&[Vulkan, Cpu, Cuda], Needs::Device);
/// Those with ray casts and winding numbers.
pub const RAYS: Group = Group(&[Vulkan, Cpu, Cuda], Needs::Device);
pub const NEIGHBORS: Group = Group(&[Vulkan, Cpu, Cuda], Needs::Device);
/// For a test that chooses no device.
pub const ONCE: Group = Group(&[Auto], Needs::Device);
pub const CUDA: Group = Group(&[Cuda], Needs::Device);
pub const VULKAN: Group = Group(&[Vulkan], Needs::Device);
pub const NO_CUDA: Group = Group(&[Cuda], Needs::Absence);
pub const NO_VULKAN: Group = Group(&[Vulkan], Needs::Absence);
pub const FULL_CUDA: Group = Group(&[Cuda], Needs::AllGpuMemory);
pub const FULL_GPU: Group = Group(&[Cuda, Vulkan], Needs::AllGpuMemory);
pub const HUGE: Group = Group(&[Cpu, Cuda], Needs::IgnoredFlag);

/// Fails with the reason if a device cannot be used.
pub fn open(device: Device) -> Result<(), String> {
    static VULKAN: OnceLock<Result<(), String>> = OnceLock::new();
    let vulkan = || nearfield_vulkan::Gpu::shared().map(drop).map_err(|error| error.message);
    match device {
        Cuda => nearfield_cuda::Gpu::open().map(drop).map_err(|error| error.message),
        Vulkan => VULKAN.get_or_init(vulkan).clone(),
        _ => Ok(()),
    }
}

/// Lists a module's tests under their groups.
macro_rules! tests {
    ($($group:ident: $($test:ident),+;)+) => {
        // This harness would never run a `#[test]`, so that is made an error.
        #[allow(unused_imports)]
        use std::prelude::v1::derive as test;

        pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
            let mut trials = Vec::new();
            $($(trials.extend(crate::harness::$group.trials(
                concat!(module_path!(), "::", stringify!($test)),
                crate::harness::Body::boxed($test),
            ));)+)+
            trials
        }
    };
}

/// Gathers the tests of some child modules.
macro_rules! modules {
    ($($module:ident),+) => {
        pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
            [$($module::trials()),+].into_iter().flatten().collect()
        }
    };
}

type Test = Arc<dyn Fn(Device) + Send + Sync>;

/// A test's function, which may take the device.
pub trait Body<Argument> {
    fn boxed(self) -> Test;
}

impl<F: Fn() + Send + Sync + 'static> Body<()> for F {
    fn boxed(self) -> Test {
        Arc::new(move |_| self())
    }
}

impl<F: Fn(Device) + Send + Sync + 'static> Body<Device> for F {
    fn boxed(self) -> Test {
        Arc::new(self)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Device,
    /// That the device cannot be used.
    Absence,
    /// CUDA too, with which the test takes all of the GPU's memory. It runs alone.
    AllGpuMemory,
    /// `--ignored` too, as the test takes 35 GB.
    IgnoredFlag,
}

/// The devices that a test runs on, and what it needs there.
pub struct Group(&'static [Device], Needs);

impl Group {
    pub fn trials(&self, path: &str, test: Test) -> Vec<Trial> {
        let Self(devices, needs) = *self;
        let path = path.trim_start_matches("conformance::");
        let trial = |&device: &Device| {
            let local = path.trim_start_matches(&format!("{device}::"));
            let name = match (device, needs) {
                (Auto, _) => path.into(),
                (_, Needs::Absence) => format!("no_{device}::{local}"),
                _ => format!("{device}::{local}"),
            };
            let test = test.clone();
            Trial::ignorable_test(name, move || run(&test, device, needs))
                .with_ignored_flag(needs == Needs::IgnoredFlag)
        };
        devices.iter().map(trial).collect()
    }
}

fn run(test: &Test, device: Device, needs: Needs) -> Result<Completion, Failed> {
    static GPU_MEMORY: RwLock<()> = RwLock::new(());
    let is_alone = needs == Needs::AllGpuMemory;
    let mut needed = [device].into_iter().chain(is_alone.then_some(Cuda));
    let missing = {
        let _shared = GPU_MEMORY.read();
        needed.find_map(|device| Some((device, open(device).err()?)))
    };
    match (missing, needs) {
        (None, Needs::Absence) => return Ok(Completion::ignored_with(format!("{device} works"))),
        (None, _) | (_, Needs::Absence) => (),
        (Some((device, reason)), _) => {
            let variable = format!("NEARFIELD_REQUIRE_{device}").to_uppercase();
            return match std::env::var_os(&variable) {
                Some(_) => Err(format!("{variable} is set, but {reason}").into()),
                None => Ok(Completion::ignored_with(format!("needs {device}"))),
            };
        }
    }
    let _alone = is_alone.then(|| GPU_MEMORY.write());
    let _shared = (!is_alone).then(|| GPU_MEMORY.read());
    test(device);
    Ok(Completion::Completed)
}
