//! Compiles the shaders to the SPIR-V that is embedded. It needs `glslang` on the path.
//!
//! Each is compiled twice, as a device with no float64 refuses a module that names it. Versions of
//! the compiler give different bytes. So the check compiles nothing, and compares digests of what
//! went in and what came out with those that the last run left.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::{Outcome, refresh, root};

const STAGES: [&str; 5] = ["comp", "rgen", "rmiss", "rahit", "rint"];
const OPTIONS: [&str; 4] = ["--quiet", "-g0", "--target-env", "vulkan1.2"];
const VARIANTS: [(&str, &[&str]); 2] = [("spv", &[]), ("float64.spv", &["-DHAS_FLOAT64"])];
const DIGESTS: &str = "digests.txt";

pub fn run(check: bool) -> Outcome {
    let folder = root().join("crates/nearfield-vulkan/shaders");
    let declarations = nearfield_vulkan::shader_declarations();
    if !check {
        compile(&folder, &declarations)?;
    }
    let mut digests = format!("glslang {}\n", OPTIONS.join(" "));
    let mut add = |bytes: &[u8], name: &str| {
        Sha256::digest(bytes).iter().try_for_each(|byte| write!(digests, "{byte:02x}"))?;
        writeln!(digests, "  {name}")
    };
    add(declarations.as_bytes(), "the declarations from Rust")?;
    for path in files(&folder)? {
        add(&std::fs::read(&path)?, &path.file_name().unwrap_or_default().to_string_lossy())?;
    }
    refresh(&folder.join(DIGESTS), &digests, "spirv", check)
}

fn compile(folder: &Path, declarations: &str) -> Result<(), Box<dyn Error>> {
    let generated = root().join("target/shaders");
    std::fs::create_dir_all(&generated)?;
    std::fs::write(generated.join("declarations.glsl"), declarations)?;
    let includes = [folder, &generated].map(|path| format!("-I{}", path.display()));
    let is_stage =
        |path: &PathBuf| STAGES.iter().any(|&stage| path.extension() == Some(stage.as_ref()));
    for source in files(folder)?.into_iter().filter(is_stage) {
        for (extension, defines) in VARIANTS {
            let output = folder.join("spirv").join(source.file_name().unwrap_or_default());
            let mut compiler = Command::new("glslang");
            compiler.args(OPTIONS).args(defines).args(&includes).arg(&source);
            compiler.arg("-o").arg(output.with_extension(extension));
            let ran = compiler.status().map_err(|error| format!("cannot run glslang: {error}"))?;
            if !ran.success() {
                return Err(format!("cannot compile {}", source.display()).into());
            }
        }
    }
    Ok(())
}

fn files(folder: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => paths.extend(files(&path)?),
            path if path.ends_with(DIGESTS) => (),
            path => paths.push(path),
        }
    }
    paths.sort();
    Ok(paths)
}
