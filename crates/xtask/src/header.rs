//! Writes the C header from the source of `nearfield-capi`.

use cbindgen::{Builder, Config};

use crate::{Outcome, refresh, root};

pub fn run(check: bool) -> Outcome {
    let source = root().join("crates/nearfield-capi");
    let config = Config::from_file(source.join("cbindgen.toml"))?;
    let mut text = Vec::new();
    Builder::new()
        .with_config(config)
        .with_src(source.join("src/lib.rs"))
        .generate()?
        .write(&mut text);
    let header = String::from_utf8(text)?
        .replace("{version}", env!("CARGO_PKG_VERSION"))
        .replace("{major}", env!("CARGO_PKG_VERSION_MAJOR"))
        .replace("{minor}", env!("CARGO_PKG_VERSION_MINOR"))
        .replace("{patch}", env!("CARGO_PKG_VERSION_PATCH"));
    refresh(&source.join("include/nearfield.h"), &header, "header", check)
}
