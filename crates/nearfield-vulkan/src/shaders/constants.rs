//! The constants that the shaders share with the Rust code.

use std::f64::consts::{FRAC_PI_2, PI};

use nearfield_core::backend::NO_FACE;
use nearfield_core::backend::rays::DISTANCE_BLUR;
use nearfield_core::bvh::mesh::local::{self, MIN_RAY_SLOPE, UNBOUNDED};
use nearfield_core::bvh::mesh::{MAX_LEVELS, NO_LINK, WIDTH};
use nearfield_core::bvh::order::hilbert::{ENTRIES, TURNS};
use nearfield_core::cloud::margin::{
    self, FLOOR as CLOUD_FLOOR, GROWTH as CLOUD_GROWTH, SLACK as CLOUD_SLACK,
};
use nearfield_core::cloud::probe::{
    BALL_SUMS, CYLINDER_SUMS, MIN_SLOPE, PROBE_MARGIN, ROUNDER, STEP as PROBE_STEP,
};
use nearfield_core::geometry::elementary::ARCTANGENTS;
use nearfield_core::geometry::{FACE, FIRST_EDGE, LARGEST_COORDINATE, SHORTEST_LENGTH, STRETCH};
use nearfield_core::mesh::sign::flag::{ENCLOSES, FRONT_INSIDE, RAGGED, SHEET, UNRELIABLE};
use nearfield_core::mesh::sign::{GRAZING_REACH, Links, ROOM_LEVEL, UNLIMITED_REACH};
use nearfield_core::mesh::winding::curtain::{NUDGE, RESCALE_STEPS, RUNS, SNAP};
use nearfield_core::mesh::winding::patches::{PACK as PATCH_PACK, STACK_SIZE};
use nearfield_core::mesh::winding::{
    FIRST_ALLOWANCE, MIN_ALLOWANCE, ROUNDING as WINDING_ROUNDING, SOLIDS,
};

/// The threads of a workgroup whose threads have a query each.
pub const WORKGROUP: usize = 64;

/// A list of rows starts with the size of a launch that has a workgroup for each, in lines of
/// `LIST_GROUPS`. These words follow: their number, the step that left them, and the rows.
pub const LIST_COUNT: usize = 3;
pub const LIST_STEP: usize = 4;
pub const LIST_ROWS: usize = 8;
const LIST_GROUPS: usize = 64;

/// The operations that a device may do itself, as bits in the order of arithmetic.comp's results.
const NATIVE_ADD: u32 = 1;
const NATIVE_MUL: u32 = 2;
const NATIVE_DIV: u32 = 4;
const NATIVE_SQRT: u32 = 8;
const NATIVE_FMA: u32 = 16;
/// With this bit it does them only for operands that cannot give a subnormal.
pub const NATIVE_IF_MODERATE: u32 = 32;
pub const RESULTS: usize = 11;

/// The entries that the first pass of a sort ranks.
pub const SORT_TILE: usize = 64;

/// The bits on each axis of the cells that sort a mesh's queries, and the cells that one thread places.
pub const CELL_BITS: usize = 6;
pub const CUBE_CELLS: usize = 64;
/// The teams of a workgroup, where four threads share a block of a mesh's BVH.
pub const TEAMS: usize = 8;
const SHORTLIST_BYTES: usize = size_of::<super::Shortlist>();
/// The depth of the BVH over a mesh's patches.
pub const PATCH_LEVELS: usize = STACK_SIZE / (RUNS - 1);
/// Vulkan lets a float32 root err by 9u and a quotient by 5u, where [`local`] counts 1u and 4u.
const GROWTH: f32 = local::GROWTH + 8.0 * f32::EPSILON;
/// It covers the roundings of a float64 distance.
const FAR_SHRINKAGE: f64 = 1.0 - 32.0 * f64::EPSILON;
const RAY_MARGIN: f32 = 1.5 * local::RAY_MARGIN;
/// The bits of a verdict: see questions.glsl.
const IS_NEGATIVE: u32 = 1;
const ASK_SOLIDS: u32 = 2;
const ASK_SHEET: u32 = 4;
const IN_ROOM: u32 = 8;
const FIRST_GROUP_BIT: u32 = 4;

/// The index of a missing neighbor.
pub const NO_POINT: u32 = u32::MAX;
/// The bits on each axis of a Hilbert curve, and the most points of a cell that gets no curve of its own.
const CURVE_BITS: usize = 21;
const MAX_CROWD: usize = 2 * WIDTH;

/// The threads that share a long row of a radius search.
pub const ROW_PARTS: usize = 64;
/// The words of a ray's list.
pub const RAY_LIST: usize = 128;
/// A class of radius is the leading bits of a float32. They span 2^-40 to 2^40.
pub const CLASS_SHIFT: u32 = 22;
pub const FIRST_CLASS: u32 = 2 * (127 - 40);
pub const CLASSES: usize = 160;
/// These cover the rounding of a ray's origin and of a box, by 16 units in the last place.
const RAY_GROWTH: f32 = 1.0 + 1.0 / 1024.0;
const RAY_BLUR: f32 = 1.0 / (1 << 20) as f32;

/// A line of GLSL for each constant.
#[allow(non_snake_case)]
pub fn defined() -> Vec<String> {
    macro_rules! defined {
        ($text:expr; $($name:ident),*) => {
            vec![$(format!("#define {} {}\n", stringify!($name), $text($name))),*]
        };
    }
    fn word(value: impl std::fmt::Display) -> String {
        format!("{value}u")
    }
    let single = |value: f32| format!("{:e}", f64::from(value));
    let real = |value: f64| format!("Real({:#x}ul)", value.to_bits());
    let table = |name, values: &[f64]| {
        let values: Vec<_> = values.iter().copied().map(real).collect();
        format!("const Real {name}[] = {{{}}};\n", values.join(", "))
    };
    const { assert!(local::FARTHEST == margin::FARTHEST) };
    let FARTHEST = local::FARTHEST as f32;
    let SHORTEST_SQUARE = SHORTEST_LENGTH * SHORTEST_LENGTH;
    let [OWN_NORMAL, NEIGHBOR] = [Links::OWN_NORMAL, Links::NEIGHBOR];
    let by_odd: [f64; 8] = std::array::from_fn(|n| 1.0 / (2 * n + 3) as f64);
    [
        defined!(word; WORKGROUP, LIST_COUNT, LIST_STEP, LIST_ROWS, LIST_GROUPS, SORT_TILE),
        defined!(word; NATIVE_ADD, NATIVE_MUL, NATIVE_DIV, NATIVE_SQRT, NATIVE_FMA),
        defined!(word; NATIVE_IF_MODERATE, RESULTS),
        defined!(word; WIDTH, MAX_LEVELS, NO_LINK, NO_FACE, FACE, FIRST_EDGE, CELL_BITS, CUBE_CELLS),
        defined!(single; GROWTH, RAY_MARGIN, MIN_RAY_SLOPE, FARTHEST, UNBOUNDED),
        defined!(real; LARGEST_COORDINATE, SHORTEST_SQUARE, STRETCH, DISTANCE_BLUR, FAR_SHRINKAGE),
        defined!(word; OWN_NORMAL, NEIGHBOR, UNRELIABLE, RAGGED, FRONT_INSIDE, SHEET, ENCLOSES),
        defined!(word; GRAZING_REACH, UNLIMITED_REACH, TEAMS, SHORTLIST_BYTES),
        defined!(word; IS_NEGATIVE, ASK_SOLIDS, ASK_SHEET, IN_ROOM, FIRST_GROUP_BIT),
        defined!(word; SOLIDS, RUNS, RESCALE_STEPS, PATCH_PACK, PATCH_LEVELS),
        defined!(real; FIRST_ALLOWANCE, MIN_ALLOWANCE, WINDING_ROUNDING, ROOM_LEVEL),
        defined!(real; SNAP, NUDGE, PI, FRAC_PI_2),
        vec![table("ARCTANGENTS", &ARCTANGENTS), table("BY_ODD", &by_odd)],
        defined!(word; NO_POINT, ENTRIES, TURNS, CURVE_BITS, MAX_CROWD, BALL_SUMS, CYLINDER_SUMS),
        defined!(single; CLOUD_GROWTH, CLOUD_SLACK, CLOUD_FLOOR),
        defined!(real; ROUNDER, PROBE_STEP, PROBE_MARGIN, MIN_SLOPE),
        defined!(word; ROW_PARTS, RAY_LIST, CLASS_SHIFT, FIRST_CLASS, CLASSES),
        defined!(single; RAY_GROWTH, RAY_BLUR),
    ]
    .concat()
}
