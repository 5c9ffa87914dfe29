//! Turns declarations of structs into Rust and into GLSL, so that each layout is written once.

use std::fmt::Write;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

/// A type that shaders know. Under GLSL's `std430` rules it has the same layout.
pub trait Glsl {
    fn name() -> String;

    /// What follows the name of a member.
    fn dimensions() -> String {
        String::new()
    }
}

impl<T: Glsl, const N: usize> Glsl for [T; N] {
    fn name() -> String {
        T::name()
    }

    fn dimensions() -> String {
        format!("[{N}]{}", T::dimensions())
    }
}

macro_rules! basic_types {
    ($($type:ty = $name:literal),+) => {
        $(impl Glsl for $type {
            fn name() -> String {
                $name.into()
            }
        })+
    };
}

macro_rules! vectors {
    ($($name:ident: $lanes:ty, $alignment:literal;)+) => {
        $(#[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C, align($alignment))]
        pub struct $name($lanes);)+
    };
}

vectors! {
    Vec4: [f32; 4], 16;
    UVec4: [u32; 4], 16;
    UVec2: [u32; 2], 8;
}

basic_types!(u32 = "uint", i32 = "int", f32 = "float", u64 = "uint64_t", i64 = "int64_t");
basic_types!(f64 = "Real", Vec4 = "vec4", UVec4 = "uvec4", UVec2 = "uvec2");

/// The address of an array on the GPU, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pointer<T, const IS_WRITTEN: bool>(pub u64, pub PhantomData<T>);

/// An array that a shader only reads.
pub type In<T> = Pointer<T, false>;
pub type Out<T> = Pointer<T, true>;

// SAFETY: it is a `u64`.
unsafe impl<T, const IS_WRITTEN: bool> Zeroable for Pointer<T, IS_WRITTEN> {}
// SAFETY: as above.
unsafe impl<T: Copy + 'static, const IS_WRITTEN: bool> Pod for Pointer<T, IS_WRITTEN> {}

impl<T, const IS_WRITTEN: bool> Pointer<T, IS_WRITTEN> {
    pub const NULL: Self = Self(0, PhantomData);
}

impl<T: Glsl, const IS_WRITTEN: bool> Glsl for Pointer<T, IS_WRITTEN> {
    fn name() -> String {
        T::name() + if IS_WRITTEN { "Out" } else { "In" }
    }
}

/// Declares the two pointers to an array of `T`.
pub fn pointers<T: Glsl>() -> String {
    let (name, alignment) = (T::name(), 1 << size_of::<T>().trailing_zeros().min(4));
    let layout = format!("layout(buffer_reference, std430, buffer_reference_align = {alignment})");
    format!(
        "{layout} readonly buffer {name}In {{ {name} at[]; }};\n\
         {layout} buffer {name}Out {{ {name} at[]; }};\n"
    )
}

/// A member's offset, its size and its declaration.
pub fn member<T: Glsl>(name: &str, offset: usize) -> (usize, usize, String) {
    assert!(offset.is_multiple_of(align_of::<T>()), "{name} is not aligned");
    (offset, size_of::<T>(), format!("{} {name}{};", T::name(), T::dimensions()))
}

/// Declares a struct, with padding for the bytes that its `members` leave out.
pub fn structure<T: Glsl>(members: &[(usize, usize, String)]) -> String {
    let mut text = format!("struct {} {{", T::name());
    let mut end = 0;
    for (offset, size, member) in members.iter().chain([&(size_of::<T>(), 0, "};\n".into())]) {
        assert!(*offset >= end, "{member} overlaps another member");
        if *offset > end {
            _ = write!(text, " uint padding_{end}[{}];", (offset - end) / 4);
        }
        _ = write!(text, " {member}");
        end = offset + size;
    }
    text + &pointers::<T>()
}

/// A compute shader, as its arguments.
pub trait Kernel: Pod {
    const SHADER: Shader;
    /// The bytes that a query saves when it runs out of fuel. Zero if its work is bounded.
    const STATE_BYTES: usize;
    /// The rows of a workgroup.
    const GROUP_ROWS: usize;
}

/// A compiled shader.
#[derive(Clone, Copy)]
pub struct Shader {
    pub name: &'static str,
    /// Its SPIR-V with integers alone, and that which may use the device's float64.
    pub code: [&'static [u8]; 2],
}

macro_rules! shader {
    ($name:expr) => {
        Shader {
            name: $name,
            code: [
                include_bytes!(concat!("../../shaders/spirv/", $name, ".spv")),
                include_bytes!(concat!("../../shaders/spirv/", $name, ".float64.spv")),
            ],
        }
    };
}
pub(super) use shader;

/// Declares what the shaders share with Rust, each type before its users:
///
/// - `use`: a struct of nearfield-core. A field may be seen as another type of its size, and
///   `a as b` calls it `b`.
/// - `struct`: a struct for the shaders alone.
/// - `kernel`: a compute shader's arguments and file, the rows of a workgroup after a slash unless
///   it has a thread for each, and any state that it saves.
macro_rules! declarations {
    (
        $(use $used:ident { $($used_field:ident $(as $alias:ident)?: $seen:ty),+ })*
        $($(#[$doc:meta])* struct $own:ident { $($(#[$field_doc:meta])* $($field:ident),+: $type:ty;)+ })*
        $(kernel $kernel:ident $(($inner:ident))? = $file:literal $(/ $rows:ident)? $(, saves $state:ty)?;)*
    ) => {
        $(declarations!(@named $used);)*
        $($(#[$doc])*
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub struct $own { $($(pub $field: $type,)+)+ }
        declarations!(@named $own);)*

        $($(#[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $kernel(pub $inner);)?
        impl Kernel for $kernel {
            const SHADER: Shader = shader!($file);
            const STATE_BYTES: usize = 0 $(+ size_of::<$state>())?;
            const GROUP_ROWS: usize = [$($rows,)? WORKGROUP][0];
        }
        const _: () = assert!(size_of::<Launch>() + size_of::<$kernel>() <= ARGUMENT_BYTES);)*

        fn structures() -> Vec<String> {
            use std::mem::offset_of;
            vec![
                $(structure::<$used>(&[$(member::<$seen>(
                    [$(stringify!($alias),)? stringify!($used_field)][0],
                    offset_of!($used, $used_field),
                )),+]),)*
                $(structure::<$own>(&[
                    $($(member::<$type>(stringify!($field), offset_of!($own, $field)),)+)+
                ]),)*
            ]
        }
    };
    (@named $type:ident) => {
        impl Glsl for $type {
            fn name() -> String {
                stringify!($type).into()
            }
        }
    };
}
pub(super) use declarations;
