//! Turns the declarations of kernels into functions, and holds them to the PTX.

use std::any::type_name;

/// Declares what each `kernels/NAME.cu` shares with Rust, in this order:
///
/// - `use`: a type of another module, with those of its fields that are visible. `a as b` says that
///   field `a` starts where the kernels' `b` does.
/// - `struct`: a struct for the kernels alone. They name it without a trailing `View`.
/// - `fn`: a kernel. It becomes an unsafe function that takes a `Launch` first; see `Launch::queue`.
macro_rules! modules {
    ($($(#[$attribute:meta])* mod $module:ident {
        $(use $used:ident { $($used_field:ident $(as $start:ident)?),* })*
        $(struct $own:ident { $($($field:ident),+: $field_type:ty;)+ })*
        $(fn $kernel:ident($($parameter:ident: $parameter_type:ty),+);)*
    })+) => {
        $($(#[$attribute])* pub mod $module {
            use super::*;
            use crate::driver::{Launch, Module, Result};

            static MODULE: Module = Module::new(
                concat!(include_str!(concat!("../../kernels/", stringify!($module), ".ptx")), "\0"),
            );

            $(#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
            #[repr(C)]
            #[allow(missing_docs)]
            pub struct $own { $($(pub $field: $field_type,)+)+ })*

            $(#[allow(clippy::too_many_arguments)]
            pub unsafe fn $kernel(launch: Launch<'_>, $($parameter: $parameter_type),+) -> Result<()> {
                let arguments = &mut [$((&raw const $parameter).cast_mut().cast()),+];
                // SAFETY: a test holds these types to the kernel's. The caller answers for the rest.
                unsafe { launch.queue(&MODULE, stringify!($kernel), arguments) }
            })*

            pub(super) fn declarations() -> Declarations {
                Declarations {
                    module: stringify!($module),
                    layouts: vec![
                        $(modules!(@layout $used $($used_field [$($start)?])*),)*
                        $(modules!(@layout $own $($($field [])+)+),)*
                    ],
                    #[cfg(test)]
                    ptx: MODULE.ptx,
                    #[cfg(test)]
                    kernels: vec![$(
                        (stringify!($kernel), vec![$(declare::parameter::<$parameter_type>()),+])
                    ),*],
                }
            }
        })+

        /// What `cargo xtask ptx` compiles and checks.
        pub fn kernel_modules() -> Vec<Declarations> {
            vec![$($module::declarations()),+]
        }
    };
    (@layout $type:ident $($field:ident [$($start:ident)?])*) => {
        declare::layout::<$type>(stringify!($type), &[$(declare::field(
            stringify!($field),
            stringify!($($start)?),
            std::mem::offset_of!($type, $field),
            |value: &$type| &value.$field,
        )),*])
    };
}
pub(super) use modules;

/// What Rust expects of one file of kernels.
pub struct Declarations {
    /// The file's name, without its extension.
    pub module: &'static str,
    /// A line of C++ for each shared struct, which asserts Rust's layout of it. `cargo xtask ptx`
    /// compiles these lines with the kernels, and then appends them to the PTX as comments.
    pub layouts: Vec<String>,
    #[cfg(test)]
    pub(super) ptx: &'static str,
    #[cfg(test)]
    pub(super) kernels: Vec<(&'static str, Vec<String>)>,
}

pub(super) fn layout<T>(name: &str, fields: &[String]) -> String {
    let name = name.strip_suffix("View").filter(|rest| !rest.is_empty()).unwrap_or(name);
    format!("LAYOUT({name}, {}, {})", size_of::<T>(), fields.join(" "))
}

pub(super) fn field<T, F>(name: &str, start: &str, offset: usize, _: fn(&T) -> &F) -> String {
    let is_float = matches!(type_name::<F>(), "f32" | "f64");
    match start {
        "" => format!("FIELD({name}, {offset}, {}, {is_float})", size_of::<F>()),
        _ => format!("START({start}, {offset})"),
    }
}

/// A parameter as PTX declares it, without its name.
#[cfg(test)]
pub(super) fn parameter<T>() -> String {
    match type_name::<T>() {
        scalar @ ("u32" | "u64" | "f32" | "f64") => format!(".param .{scalar} "),
        _ => format!(".param .align {} .b8 [{}]", align_of::<T>(), size_of::<T>()),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::Declarations;
    use crate::kernels::kernel_modules;

    /// The name and the parameters of each kernel.
    fn entries(ptx: &str) -> BTreeMap<&str, Vec<String>> {
        let entries = ptx.split(".entry ").skip(1).map(|entry| {
            let (name, list) = entry[..entry.find(')').unwrap()].split_once('(').unwrap();
            let parameters = list.split(',').enumerate();
            let unnamed =
                parameters.map(|(n, text)| text.trim().replace(&format!("{name}_param_{n}"), ""));
            (name, unnamed.collect())
        });
        entries.collect()
    }

    #[test]
    fn every_kernel_is_declared_with_the_parameters_of_its_ptx() {
        for Declarations { module, ptx, kernels, .. } in kernel_modules() {
            assert_eq!(BTreeMap::from_iter(kernels), entries(ptx), "in {module}.ptx");
        }
    }

    #[test]
    fn every_shared_struct_has_the_layout_that_the_ptx_was_compiled_for() {
        for Declarations { module, ptx, layouts, .. } in kernel_modules() {
            let comments = ptx.lines().filter_map(|line| line.strip_prefix("// "));
            let compiled: Vec<_> = comments.filter(|line| line.starts_with("LAYOUT(")).collect();
            assert_eq!(layouts, compiled, "{module}.ptx is stale: run `cargo xtask ptx`");
        }
    }
}
