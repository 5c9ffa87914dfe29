//! Compiles the CUDA kernels to the PTX that is embedded. It needs Linux and `pip`, but no GPU and no
//! CUDA toolkit.

use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};

use cudarc::nvrtc::{CompileError, CompileOptions, compile_ptx_with_opts};
use nearfield_cuda::{Declarations, kernel_constants, kernel_modules};

use crate::{Outcome, refresh, root};

/// A driver refuses PTX that is newer than itself, so the compiler is an old one.
const NVRTC_PACKAGE: &str = "nvidia-cuda-nvrtc-cu12==12.0.140";
/// The macros in which [`Declarations::layouts`] are written.
const LAYOUT_MACROS: &str = r#"
template <typename T> constexpr bool IS_FLOAT = false;
template <> constexpr bool IS_FLOAT<float> = true;
template <> constexpr bool IS_FLOAT<double> = true;
#define SAME(what, condition) static_assert(condition, "Rust has another " what);
#define LAYOUT(name, size, fields) \
    namespace layout_of_##name { using T = name; SAME("size of " #name, sizeof(T) == size) fields }
#define START(name, offset) SAME("offset of " #name, __INTADDR__(&((T*)0)->name) == offset)
#define FIELD(name, offset, size, is_float) START(name, offset) \
    SAME("type of " #name, sizeof(T::name) == size && IS_FLOAT<decltype(T::name)> == is_float)
"#;

pub fn run(check: bool) -> Outcome {
    let root = root();
    let packages = root.join("target/nvrtc");
    let libraries = packages.join("nvidia/cuda_nvrtc/lib");
    if std::env::var_os("LD_LIBRARY_PATH").as_deref() != Some(libraries.as_os_str()) {
        return rerun_with_nvrtc(&packages, &libraries);
    }

    let kernels = root.join("crates/nearfield-cuda/kernels");
    for Declarations { module, layouts } in kernel_modules() {
        let mut ptx = compile(&kernels, module, &layouts)?;
        // The crate's tests need no compiler: they compare Rust's layouts with these, which held.
        ptx.extend(layouts.iter().map(|layout| {
            format!(
                "// {layout}
"
            )
        }));
        refresh(&kernels.join(format!("{module}.ptx")), &ptx, "ptx", check)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn compile(kernels: &Path, module: &str, layouts: &[String]) -> Result<String, Box<dyn Error>> {
    let name = format!("{module}.cu");
    let source =
        std::fs::read_to_string(kernels.join(&name))? + LAYOUT_MACROS + &layouts.join("\n");
    let options = CompileOptions {
        // A fused multiply-add would round differently from the CPU.
        fmad: Some(false),
        arch: Some("compute_60"),
        name: Some(name),
        include_paths: vec![kernels.display().to_string()],
        options: [vec!["--std=c++17".into()], kernel_constants()].concat(),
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
