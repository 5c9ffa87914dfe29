//! Compiles the shaders to the SPIR-V that is embedded. It needs `glslang` on the path.
//!
//! Versions of that compiler give different bytes. So the check compiles nothing, and compares
//! digests of what went in and what came out with those that the last run left.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::{Outcome, refresh, root};

const STAGES: [&str; 4] = ["rgen", "rmiss", "rahit", "rint"];
const DIGESTS: &str = "digests.txt";

pub fn run(check: bool) -> Outcome {
    let folder = root().join("crates/nearfield-vulkan/shaders");
    let target = ["--quiet", "--target-env", "vulkan1.2"].map(String::from);
    let options = [&target[..], &nearfield_vulkan::shader_constants()].concat();
    let is_stage =
        |path: &PathBuf| STAGES.iter().any(|&stage| path.extension() == Some(stage.as_ref()));
    for source in files(&folder)?.into_iter().filter(is_stage).filter(|_| !check) {
        let mut compiler = Command::new("glslang");
        compiler.args(&options).arg(&source).arg("-o").arg(source.with_extension("spv"));
        let ran = compiler.status().map_err(|error| format!("cannot run glslang: {error}"))?;
        if !ran.success() {
            return Err(format!("cannot compile {}", source.display()).into());
        }
    }

    let mut digests = format!("glslang {}\n", options.join(" "));
    for path in files(&folder)? {
        for byte in Sha256::digest(std::fs::read(&path)?) {
            write!(digests, "{byte:02x}")?;
        }
        writeln!(digests, "  {}", path.file_name().unwrap_or_default().display())?;
    }
    refresh(&folder.join(DIGESTS), &digests, "spirv", check)
}

fn files(folder: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let entries = std::fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = entries.collect::<Result<Vec<_>, _>>()?;
    paths.retain(|path| !path.ends_with(DIGESTS));
    paths.sort();
    Ok(paths)
}
