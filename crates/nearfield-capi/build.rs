//! Names the shared library, so that programs find it wherever it is installed.

fn main() {
    let flag = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // Its threads outlive a call, so it must never be unmapped.
        Ok("linux") => "-Wl,-soname,libnearfield.so.0,-z,nodelete",
        Ok("macos") => "-Wl,-install_name,@rpath/libnearfield.0.dylib",
        _ => return,
    };
    println!("cargo::rustc-link-arg-cdylib={flag}");
    println!("cargo::rerun-if-changed=build.rs");
}
