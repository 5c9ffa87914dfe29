//! All that the files in `shaders/` share with Rust. `cargo xtask spirv` compiles them with it.

pub mod constants;
mod declare;

use bytemuck::{Pod, Zeroable};
use nearfield_core::bvh::mesh::{Block, MAX_LEVELS, WIDTH};
use nearfield_core::cloud::probe::{BALL_SUMS, Probe};
use nearfield_core::geometry::{Triangle, Vec3};
use nearfield_core::mesh::sign::{Links, Side};
use nearfield_core::mesh::winding::Weight;
use nearfield_core::mesh::winding::curtain::RUNS;
use nearfield_core::mesh::winding::patches::Node as PatchNode;

use constants::{PATCH_LEVELS, TEAMS, WORKGROUP};
use declare::{Glsl, declarations, member, pointers, shader, structure};
pub use declare::{In, Kernel, Out, Pointer, Shader, UVec2, UVec4, Vec4};

/// The bytes of push constants that every GPU has.
pub const ARGUMENT_BYTES: usize = 128;
const QUADS: usize = WIDTH / 4;

/// The shaders of a ray: generation, miss, any hit and intersection.
pub const RAY_SHADERS: [Shader; 4] =
    [shader!("trace"), shader!("end"), shader!("list"), shader!("meet")];

// Shaders read these pairs of fields as one.
const _: () = assert!(std::mem::offset_of!(Block, slack) == 12);
const _: () = assert!(std::mem::offset_of!(Side, sheet_reach) == 6);

declarations! {
    use Vec3 { x: f64, y: f64, z: f64 }
    use Triangle { corners: [Vec3; 3], normal: Vec3 }
    use Block { anchor: Vec4, frame: [[[Vec4; QUADS]; 4]; 3], shape: [[Vec4; QUADS]; 3], links: [UVec4; QUADS] }
    use Links { features: [u32; 6], turned: u32 }
    use Side { flags: u32, solid_reach as reaches: u32 }
    use Weight { count: i32, group: u32 }
    use PatchNode {
        min: [[f64; RUNS]; 3], max: [[f64; RUNS]; 3], area: [f64; RUNS], spread: [f64; RUNS],
        centre: [[f64; RUNS]; 3], dipole: [[f64; RUNS]; 3], quadrupole: [[f64; RUNS]; 6], links: [u32; RUNS]
    }
    use Probe { radius: f64, limit_sq: f64, reach: f64, scale: f64 }

    /// What a job adds to a shader's arguments.
    struct Launch {
        /// The list of the rows to do, or null for the first `count`.
        todo: In<u32>;
        /// The list of the rows that run out of fuel.
        left: Out<u32>;
        /// Their states, in the order of each list, or null.
        saved, to_save: u64;
        count, step: u32;
        /// For all the queries together, and for one.
        fuel, fuel_per_query: f32;
    }
    /// It sorts by its group, its key and its index. In a row the key is a distance's bits.
    struct Entry { key: u64; index, group: u32; }
    struct RowLayout { offsets: In<u32>; count, longest: u32; }
    struct Path { open_nodes: [UVec2; MAX_LEVELS]; depth, next_node: u32; }
    struct Arithmetic { operands: In<Vec3>; results: Out<f64>; }
    struct Sort {
        rows: RowLayout;
        from: In<Entry>;
        /// Any of these may be null.
        to: Out<Entry>;
        distances: Out<f64>;
        indices: Out<u32>;
        /// The length of the runs that are sorted, or zero.
        run, padding: u32;
    }

    struct Surface {
        blocks: In<Block>;
        triangles: In<Triangle>;
        origin, low, high: Vec3;
        scale, diagonal: f64;
        first_leaf, padding: u32;
    }
    /// A mesh with what one rule for signs or winding numbers reads. The other arrays are null.
    struct Signs {
        mesh: Surface;
        links: In<Links>;
        pseudonormals, fronts: In<Vec3>;
        sides: In<Side>;
        weights: In<Weight>;
        patch_roots, boundary_joined: In<u32>;
        patch_nodes: In<PatchNode>;
        patch_packs, boundary_steps: In<f64>;
        group_count, boundary_length: u32;
    }
    struct MeshState { path: Path; best: Entry; upper: f32; count: u32; }
    struct CrossingState { path: Path; sums: UVec2; }
    struct Angle { re, im: f64; half_turns: i64; }
    struct Estimate { near: Angle; far, error: f64; }
    struct WindingState {
        open_nodes: [UVec2; PATCH_LEVELS];
        sums: Estimate;
        allowance: f64;
        depth, next, verdict, has_near: u32;
    }
    struct CountCells { points: In<Vec3>; cells: Out<u32>; ranks: Out<UVec2>; origin: Vec3; scale: f64; }
    struct PlaceCells { cells: Out<UVec4>; order: Out<u32>; }
    struct FillOrder { cells: In<u32>; ranks: In<UVec2>; order: Out<u32>; }
    /// A point's place among the candidates, and the bound on its distance. Its verdict comes later.
    struct Shortlist { verdict, first, count: u32; upper: f32; }
    struct Shortlisting {
        rule: In<Signs>;
        points: In<Vec3>;
        shortlists: Out<Shortlist>;
        /// The list of each candidate's row. Both have this `room`.
        owners: Out<u32>;
        candidates: Out<Entry>;
        /// The list of the rows whose shortlists are not complete.
        long_rows: Out<u32>;
        max_distance: f64;
        room, padding: u32;
    }
    struct Measure { rule: In<Signs>; points: In<Vec3>; candidates: Out<Entry>; }
    struct Search {
        rule: In<Signs>;
        points, normals: In<Vec3>;
        shortlists: Out<Shortlist>;
        long_rows: In<u32>;
        candidates: Out<Entry>;
        max_distance, min_cosine: f64;
        /// Each of the launch's tasks has a candidate, from the first on.
        first_candidate, tasks: u32;
    }
    struct Closest {
        rule: In<Signs>;
        points: In<Vec3>;
        shortlists: Out<Shortlist>;
        candidates: In<Entry>;
        distances: Out<f64>;
        /// `pending` lists the rows whose verdicts ask for winding numbers.
        faces, pending: Out<u32>;
        max_distance: f64;
    }
    struct Winding {
        rule: In<Signs>;
        points: In<Vec3>;
        verdicts: In<Shortlist>;
        crossings: Out<UVec2>;
        /// The lists of the rows whose crossings take long, and of those that they do not settle.
        long_rows, open: Out<u32>;
        /// With verdicts, these are distances that get their signs.
        answers: Out<f64>;
        /// NaN if only the side of a level is wanted.
        tolerance: f64;
    }
    struct Cast {
        rule: In<Signs>;
        origins, directions: In<Vec3>;
        /// Null unless the first hit is wanted. Then `faces` gets the number of hits.
        distances: Out<f64>;
        faces: Out<u32>;
        offsets: In<u32>;
        entries: Out<Entry>;
        min_distance: f64;
    }
    struct KeepHits {
        rule: In<Signs>;
        origins, directions: In<Vec3>;
        rows: RowLayout;
        distances: In<f64>;
        faces: In<u32>;
        kept: Out<u32>;
    }

    /// What a block of a cloud's BVH holds. The nodes come first, from the root down.
    struct Extent {
        low, high, anchor: Vec3;
        min_index, points, first_child, children: u32;
        diagonal: f32;
        padding: u32;
    }
    /// These two are relative to their anchors.
    struct CloudNode { low, high: [[Vec4; QUADS]; 3]; }
    struct CloudLeaf { at: [[Vec4; QUADS]; 3]; indices: [UVec4; QUADS]; }
    struct CloudBvh {
        points: In<Vec3>;
        extents: In<Extent>;
        nodes: In<CloudNode>;
        leaves: In<CloudLeaf>;
        /// The middle of the bulk, and the largest coordinate of a ray or a box as seen from there.
        centre: Vec3;
        ray_range: f32;
        /// Zero if no point is finite.
        first_leaf, leaf_count, padding: u32;
    }
    struct RoundSummary { non_finite, has_crowds: u32; }
    struct Crowds {
        points: In<Vec3>;
        /// The order so far, or null in the first round, whose grid is about `anchor`.
        sorted: In<Entry>;
        entries: Out<Entry>;
        exponents: Out<u32>;
        summary: Out<RoundSummary>;
        anchor: Vec3;
    }
    struct Fit {
        bvh: In<CloudBvh>;
        /// Null unless the level is that of the leaves.
        order: In<Entry>;
        extents: Out<Extent>;
        nodes: Out<CloudNode>;
        leaves: Out<CloudLeaf>;
        first_block, first_child, children, padding: u32;
    }
    struct CloudQueries {
        points: In<Vec3>;
        /// If null, `radius` serves all.
        radii: In<f64>;
        /// The leaves that each query's ray has listed, or null.
        lists: Out<u32>;
        radius: f64;
        /// If `excludes_self`, row 0 leaves out this point, and so on.
        first_row, excludes_self: u32;
    }
    struct Walk { path: Path; seen: u64; listed, list_end: u32; }
    struct NearestState { walk: Walk; last: Entry; found, leaves: u32; }
    struct SumState { walk: Walk; high_sums, low_sums: [i64; BALL_SUMS]; }
    struct Nearest { bvh: In<CloudBvh>; queries: CloudQueries; rows: RowLayout; entries: Out<Entry>; bounds: Out<f64>; }
    struct Gather {
        bvh: In<CloudBvh>;
        queries: CloudQueries;
        rows: RowLayout;
        entries: Out<Entry>;
        /// A count for each row, and then the list of the rows that have no room.
        counts: Out<u32>;
    }
    struct Count { bvh: In<CloudBvh>; queries: CloudQueries; counts: Out<u32>; }
    struct Sums { bvh: In<CloudBvh>; queries: CloudQueries; shape: In<Probe>; axes: In<Vec3>; sums: Out<f64>; }
    struct SumRows { distances: In<f64>; sums: Out<f64>; k: u64; }
    /// The layout of `VkAabbPositionsKHR`.
    struct Aabb { low, high: [f32; 3]; }
    struct Classify { queries: CloudQueries; counts: Out<u32>; }
    struct Widen { bvh: In<CloudBvh>; boxes: Out<Aabb>; width: f32; padding: u32; }
    struct Trace {
        bvh: In<CloudBvh>;
        queries: CloudQueries;
        /// For each class of radius, the address of its acceleration structure, or zero.
        structures: In<u64>;
        boxes: In<Aabb>;
    }

    kernel Arithmetic = "arithmetic";
    kernel Sort = "sort";
    kernel CountCells = "count_cells";
    kernel PlaceCells = "place_cells";
    kernel FillOrder = "fill_order";
    kernel Shortlisting = "shortlist" / TEAMS;
    kernel Measure = "measure";
    kernel Search = "search", saves MeshState;
    kernel Closest = "closest";
    kernel Crossings(Winding) = "crossings" / TEAMS;
    kernel LongCrossings(Winding) = "long_crossings", saves CrossingState;
    kernel Winding = "winding", saves [WindingState; RUNS];
    kernel Cast = "cast", saves MeshState;
    kernel KeepHits = "keep_hits", saves u32;
    kernel MeasureCrowds(Crowds) = "measure_crowds";
    kernel CodePoints(Crowds) = "code_points";
    kernel Fit = "fit";
    kernel Nearest = "nearest", saves NearestState;
    kernel Gather = "gather", saves Walk;
    kernel Count = "count", saves NearestState;
    kernel Sums = "sums", saves SumState;
    kernel SumRows = "sum_rows", saves Entry;
    kernel Classify = "classify";
    kernel Widen = "widen";
}

/// The text of `declarations.glsl`: the constants and the structs of the shaders.
pub fn shader_declarations() -> String {
    let basics =
        [pointers::<u32>, pointers::<u64>, pointers::<f64>, pointers::<UVec2>, pointers::<UVec4>];
    let real = vec!["struct Real { uint64_t bits; };\n".into()];
    [real, constants::defined(), basics.map(|declare| declare()).into(), structures()]
        .concat()
        .concat()
}
