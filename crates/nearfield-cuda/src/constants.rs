//! The constants that the kernels share with the Rust code.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LOG2_E, PI, SQRT_2};

use nearfield_core::backend::NO_FACE;
use nearfield_core::backend::batch::{ON_MESH, PROBE_STEP};
use nearfield_core::backend::histogram::{FINE_BITS, HISTOGRAM_TILE, PAGE, PAGES};
use nearfield_core::backend::icp::{FIT_COLUMNS, FIT_GROUP, FIT_TILE};
use nearfield_core::bvh::mesh::local::{
    FARTHEST, GROWTH, LOCAL_SIZE_BITS, MIN_RAY_SLOPE, RAY_MARGIN, UNBOUNDED,
};
use nearfield_core::bvh::mesh::refit::MAX_DECAY;
use nearfield_core::bvh::mesh::{MAX_LEVELS, NO_LINK, WIDTH};
use nearfield_core::bvh::order::hilbert::{ENTRIES, TURNS};
use nearfield_core::bvh::order::{Grid, MAX_CELL_POINTS};
use nearfield_core::cloud::cell::{CELL_ROUNDING, NEAREST_STEPS, UNDERFLOW_LENGTH};
use nearfield_core::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, MIN_SLOPE, PROBE_MARGIN, ROUNDER};
use nearfield_core::cloud::{NO_POINT, margin};
use nearfield_core::field::expression::{MAX_DEPTH, Op, SNAP_REACH};
use nearfield_core::field::grid::SIDE;
use nearfield_core::field::marching_cubes::CLEARANCE;
use nearfield_core::field::marching_cubes::sparse::BLOCK_SIDE as SPARSE_BLOCK_SIDE;
use nearfield_core::field::mls::{EDGE_ON, LANES, PACK_LINK, SQUARE_ROUNDING, STACK_SIZE, TRIES};
use nearfield_core::field::point_mls::{CREASE_COSINE, MIN_FAR_WEIGHT, MIN_WALL, OPPOSED_COSINE};
use nearfield_core::geometry::elementary::{ARCTANGENTS, LARGEST_ANGLE, LN_2, QUARTER_TURN};
use nearfield_core::geometry::{
    FACE, FIRST_EDGE, LARGEST_COORDINATE, LARGEST_FLOAT32_BLUR, LARGEST_TILT, SHORTEST_LENGTH,
    STRETCH,
};
use nearfield_core::mesh::sign::open_shell::{CLEAR_SHARE, CLEAR_VOLUME};
use nearfield_core::mesh::sign::{
    CLOSURE_SAMPLES, CONTACT, GRAZING_REACH, Links, PROBE_TOLERANCE, ROOM_LEVEL, SLIVER,
    SignMethod, THIN, TRUSTED_SIZES, UNLIMITED_REACH, WEAK, flag,
};
use nearfield_core::mesh::surface::MAX_KEPT_DUPLICATES;
use nearfield_core::mesh::winding::curtain::{NUDGE, RESCALE_STEPS, RUNS, SNAP};
use nearfield_core::mesh::winding::patches::{
    PACK as PATCH_PACK, STACK_SIZE as MAX_WAITING_PATCHES,
};
use nearfield_core::mesh::winding::{
    FIRST_ALLOWANCE, MIN_ALLOWANCE, ROUNDING as WINDING_ROUNDING, SOLIDS,
};
use nearfield_core::picture::trace::{
    ASIDE, BEND, BISECTIONS, CLOSE_ASIDE, JUMP_REACH, OVERSHOOT, PROBES, REFINEMENTS, SLAB, TILE,
};

/// The threads of a block, unless a launch says otherwise.
pub const BLOCK: usize = 128;
/// The threads that share a query. Of 2, 4, 8 and 16, this is fastest on large batches.
pub const TEAM: usize = 8;
/// The children that each thread of a team can keep waiting. Of 3, 4 and 6, this is fastest.
pub const KEPT_KEYS: usize = 4;
/// The leaves that a query may list before it is searched again by the slower kernel.
pub const LIST_LENGTH: usize = 7;
/// The listed faces that a block tests in one round.
const DECIDED_FACES: usize = 512;
/// Queries share a search only within so many sizes of a face, and for so many leaves. A launch
/// takes as long as its slowest packet.
const MAX_PACKET_RADIUS: usize = 12;
const MAX_PACKET_LEAVES: usize = 22;
/// The cells that one thread places.
pub const CELLS_PER_THREAD: usize = 16;
/// The size of a sample, which has a thread for each.
pub const SAMPLES: usize = 256;
/// The faces that one block moves in a split, and the most that one block sorts into leaves.
pub const TILE_FACES: usize = 1024;
pub const CHUNK_FACES: usize = WIDTH * WIDTH * WIDTH;
/// The bins of the histogram that finds a median.
pub const SPLIT_BINS: usize = 1024;
/// Spreads are summed as integers, with this for 1.
const SPREAD_UNIT: usize = 256;
/// The faces whose integrals one thread sums.
pub const SUMMED_FACES: usize = 8;
/// The search for a face's contacts gives up after so many leaves.
const MAX_CONTACT_LEAVES: usize = 1024;
/// The threads of a block of the brute force, and the queries of each of its warps.
pub const BRUTE_BLOCK: usize = 256;
pub const BRUTE_QUERIES: usize = 8;
/// The keys that one block sorts.
pub const SORT_TILE: usize = 2048;
/// The points that one thread bounds.
pub const MEMBERS_PER_THREAD: usize = 8;
/// The levels of boxes above 2^32 points.
pub const CLOUD_LEVELS: usize = 6;
/// The candidates of a single search that fit in a warp's shared memory.
pub const SHARED_ENTRIES: usize = 256;
/// The threads of a block of the histogram's kernel. A multiprocessor gets one block.
pub const HISTOGRAM_BLOCK: usize = 1024;
/// The most pages of fine bins that such a block keeps in shared memory.
pub const MAX_SLOTS: usize = 32;
/// The counts that one warp adds up into offsets.
pub const SCAN_TILE: usize = 2048;
/// The start times of a launch. Multiprocessors beyond this number share theirs.
pub const CLOCKS: usize = 256;
/// The room for the variables of a suspended thread. The most are those of `sum_by_bvh`.
pub const SAVED_WORDS: usize = STACK_SIZE + 24;

/// The compiler options that define each constant.
#[allow(non_snake_case)]
pub fn kernel_constants() -> Vec<String> {
    macro_rules! defined {
        ($format:literal: $($name:ident),*) => {
            [$(format!(concat!("-D{}=(", $format, ")"), stringify!($name), $name)),*]
        };
    }
    use flag::{ALL_FEATURES, BACK_NEGATIVE, ENCLOSES, FRONT_INSIDE, RAGGED, SHEET, UNRELIABLE};
    const OWN_NORMAL: u32 = Links::OWN_NORMAL;
    const NEIGHBOR: u32 = Links::NEIGHBOR;
    const SIGN_UNSIGNED: u32 = SignMethod::Unsigned as u32;
    const SIGN_NORMAL: u32 = SignMethod::Normal as u32;
    const SIGN_WINDING: u32 = SignMethod::Winding as u32;
    const AXIS_BITS: u32 = Grid::AXIS_BITS;
    use margin::{
        FARTHEST as CLOUD_FARTHEST, FLOOR as CLOUD_FLOOR, GROWTH as CLOUD_GROWTH,
        SLACK as CLOUD_SLACK,
    };
    let [QUARTER_TURN_0, QUARTER_TURN_1, QUARTER_TURN_2] = QUARTER_TURN;
    let [LN_2_HIGH, LN_2_LOW] = LN_2;
    let [ATAN_1, ATAN_2, ATAN_3, ATAN_4] = ARCTANGENTS;
    [
        &defined!("{}": WIDTH, MAX_LEVELS, RUNS, RESCALE_STEPS, AXIS_BITS)[..],
        &defined!("{}": TEAM, KEPT_KEYS, LIST_LENGTH, CELLS_PER_THREAD),
        &defined!("{}u": DECIDED_FACES, MAX_PACKET_RADIUS, MAX_PACKET_LEAVES),
        &defined!("{}u": FACE, FIRST_EDGE, NO_FACE, NO_LINK, OWN_NORMAL),
        &defined!("{}u": UNRELIABLE, RAGGED, FRONT_INSIDE, SHEET, ENCLOSES),
        &defined!("{}u": SOLIDS, PATCH_PACK, MAX_WAITING_PATCHES),
        &defined!("{:e}": FIRST_ALLOWANCE, MIN_ALLOWANCE, WINDING_ROUNDING, ROOM_LEVEL),
        &defined!("{}u": SIGN_UNSIGNED, SIGN_NORMAL, SIGN_WINDING),
        &defined!("{:e}": LARGEST_COORDINATE, SHORTEST_LENGTH, STRETCH, FARTHEST, SNAP, NUDGE),
        &defined!("{:e}f": GROWTH, MIN_RAY_SLOPE, RAY_MARGIN),
        &defined!("{}": MAX_CELL_POINTS, SORT_TILE, MEMBERS_PER_THREAD, CLOUD_LEVELS, SHARED_ENTRIES),
        &defined!("{}ll": NO_POINT),
        &defined!("{}u": ENTRIES, TURNS),
        &defined!("{:e}": CLOUD_FARTHEST, CELL_ROUNDING, UNDERFLOW_LENGTH),
        &defined!("{:e}f": CLOUD_GROWTH, CLOUD_SLACK, CLOUD_FLOOR),
        &defined!("{:e}": PI, FRAC_PI_2, FRAC_2_PI, LOG2_E, SQRT_2, LARGEST_ANGLE, LN_2_HIGH, LN_2_LOW),
        &defined!("{:e}": QUARTER_TURN_0, QUARTER_TURN_1, QUARTER_TURN_2, ATAN_1, ATAN_2, ATAN_3, ATAN_4),
        &defined!("{}u": MAX_DEPTH, LANES, STACK_SIZE, PACK_LINK, TRIES, SIDE, TILE, SLAB, REFINEMENTS),
        &defined!("{:e}": CLEARANCE, OVERSHOOT, EDGE_ON, SQUARE_ROUNDING),
        &defined!("{:e}": ASIDE, CLOSE_ASIDE, BEND, JUMP_REACH, SNAP_REACH),
        &defined!("{:e}f": UNBOUNDED),
        &defined!("{}u": BLOCK, BISECTIONS, PROBES),
        &defined!("{}u": FIT_COLUMNS, FIT_GROUP, FIT_TILE, BALL_SUMS, CYLINDER_SUMS),
        &defined!("{}u": FINE_BITS, PAGE, PAGES, HISTOGRAM_TILE, HISTOGRAM_BLOCK, MAX_SLOTS),
        &defined!("{:e}": ROUNDER, PROBE_MARGIN, MIN_SLOPE),
        &defined!("{:e}": LARGEST_TILT, LARGEST_FLOAT32_BLUR),
        &defined!("{}u": SCAN_TILE, NEIGHBOR, CLOCKS, SAVED_WORDS),
        &defined!("{}": LOCAL_SIZE_BITS, SPREAD_UNIT, NEAREST_STEPS),
        &defined!("{}u": SAMPLES, TILE_FACES, CHUNK_FACES, SPLIT_BINS, SUMMED_FACES),
        &defined!("{}u": MAX_CONTACT_LEAVES, MAX_KEPT_DUPLICATES, CLOSURE_SAMPLES, BRUTE_BLOCK, BRUTE_QUERIES),
        &defined!("{}u": ALL_FEATURES, BACK_NEGATIVE, GRAZING_REACH, UNLIMITED_REACH),
        &defined!("{:e}": MAX_DECAY, CLEAR_SHARE, CLEAR_VOLUME, CONTACT, WEAK, SLIVER, THIN),
        &defined!("{:e}": PROBE_TOLERANCE, TRUSTED_SIZES, PROBE_STEP, ON_MESH),
        &defined!("{:e}": CREASE_COSINE, MIN_FAR_WEIGHT, MIN_WALL, OPPOSED_COSINE),
        &defined!("{}u": SPARSE_BLOCK_SIDE),
        &Op::ALL.map(|op| format!("-DOP_{op:?}={}", op as u64)),
    ]
    .concat()
}
