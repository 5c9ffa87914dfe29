//! Compiles the CUDA kernels to the PTX that is embedded. It needs Linux and `pip`, but no GPU and no
//! CUDA toolkit.

use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};

use cudarc::nvrtc::{CompileError, CompileOptions, compile_ptx_with_opts};

use crate::{Outcome, refresh, root};

/// A driver refuses PTX that is newer than itself, so the compiler is an old one.
const NVRTC_PACKAGE: &str = "nvidia-cuda-nvrtc-cu12==12.0.140";
const MODULES: [&str; 14] = [
    "closest",
    "bvh",
    "build",
    "knn",
    "rays",
    "field",
    "mls",
    "marching_cubes",
    "picture",
    "sums",
    "icp",
    "histogram",
    "arrays",
    "planes",
];

pub fn run(check: bool) -> Outcome {
    let root = root();
    let packages = root.join("target/nvrtc");
    let libraries = packages.join("nvidia/cuda_nvrtc/lib");
    if std::env::var_os("LD_LIBRARY_PATH").as_deref() != Some(libraries.as_os_str()) {
        return rerun_with_nvrtc(&packages, &libraries);
    }

    let kernels = root.join("crates/nearfield-cuda/kernels");
    for module in MODULES {
        refresh(&kernels.join(format!("{module}.ptx")), &compile(&kernels, module)?, "ptx", check)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn compile(kernels: &Path, module: &str) -> Result<String, Box<dyn Error>> {
    let name = format!("{module}.cu");
    let source = std::fs::read_to_string(kernels.join(&name))?;
    let options = CompileOptions {
        // A fused multiply-add would round differently from the CPU.
        fmad: Some(false),
        arch: Some("compute_60"),
        name: Some(name),
        include_paths: vec![kernels.display().to_string()],
        options: [vec!["--std=c++17".into()], nearfield_cuda::kernel_constants()].concat(),
        ..CompileOptions::default()
    };
    match compile_ptx_with_opts(source, options) {
        Ok(ptx) => Ok(ptx.to_src()),
        Err(CompileError::CompileError { log, .. }) => Err(log.to_string_lossy().into()),
        Err(error) => Err(error.into()),
    }
}

/// The loader reads its search path only when a process starts.
fn rerun_with_nvrtc(packages: &Path, libraries: &Path) -> Outcome {
    if !libraries.exists() {
        let install = ["-m", "pip", "install", "--quiet", NVRTC_PACKAGE, "--target"];
        if !Command::new("python3").args(install).arg(packages).status()?.success() {
            return Err(format!("cannot install {NVRTC_PACKAGE}").into());
        }
    }
    let mut again = Command::new(std::env::current_exe()?);
    let status =
        again.args(std::env::args_os().skip(1)).env("LD_LIBRARY_PATH", libraries).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
