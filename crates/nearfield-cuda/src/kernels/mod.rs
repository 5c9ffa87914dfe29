//! What the files of `kernels/` declare: every kernel, and every struct that they share with Rust.
//!
//! A kernel can be launched only through its function here, so the compiler checks the arguments,
//! and a test holds these declarations to the committed PTX. `modules!` explains the notation.

mod declare;

use nearfield_core::backend::arrays::Strided;
use nearfield_core::backend::batch::{
    Clouds, DistanceBatch, DistanceGradients, Floats, Jacobian, Meshes, NeighborBatch,
    NeighborGradients,
};
use nearfield_core::backend::farthest::Chart;
use nearfield_core::backend::histogram::TileSums;
use nearfield_core::cloud::cell::Cell;
use nearfield_core::cloud::probe::Probe;
use nearfield_core::cloud::tiling::Tiling;
use nearfield_core::field::grid::Lattice;
use nearfield_core::field::marching_cubes::Case;
use nearfield_core::field::mls::{Group, Pack};
use nearfield_core::field::point_mls::Splat;
use nearfield_core::field::{Interval, Region};
use nearfield_core::geometry::{Motion, Triangle, Vec3};
use nearfield_core::mesh::sign::open_shell::{FreeEdge, ShellSums};
use nearfield_core::mesh::sign::{Links, Side};
use nearfield_core::mesh::winding::Weight;
use nearfield_core::mesh::winding::patches::Node as PatchNode;
use nearfield_core::picture::View;
use nearfield_core::picture::splat::BallSize;
use nearfield_core::picture::trace::{Hit, Ray, Target};

use crate::cloud::bvh::RoundSummary;
use crate::constants::{CLOCKS, CLOUD_LEVELS, SPLIT_BINS};
use crate::driver::Tally;
pub use declare::Declarations;
use declare::modules;

/// A pointer on the GPU. Zero is null.
pub type Address = u64;

/// The buckets into which a round of sampling deals the points.
pub const BUCKETS: usize = 128;

// The host only allocates these, so they are nothing but their sizes.
pub type Bounds = [u64; 8];
pub type Buckets = [Key; BUCKETS];
pub type Centre = [f64; 4];
pub type Crowd = [u64; 7];
pub type Entry = [u64; 2];
pub type Frame = [f64; 4];
pub type Key = [u64; 2];
pub type Lean = [f32; 8];
pub type Point = [u64; 4];
pub type Split = [u32; SPLIT_BINS + 4];

modules! {
    /// Distances to a mesh.
    mod closest {
        use Vec3 { x, y, z }
        use Triangle { corners, normal }
        use Links { features, boundary, turned }
        use Side { flags, solid_reach, sheet_reach }
        use Weight { count, group }
        use PatchNode { min, max, area, spread, centre, dipole, quadrupole, links }
        use Tally { is_unfinished, wanted_slots, start_times }
        struct TimeSlice {
            tally, progress, saved, to_save, is_unfinished: Address;
            slots, nanoseconds, is_first, padding: u32;
        }
        struct Signs {
            links, pseudonormals, sides, weights, patch_roots, patch_nodes, patch_packs: Address;
            group_count, method: u32;
        }
        struct SurfaceView {
            rows, anchors, triangles, outline: Address;
            signs: Signs;
            item_signs, boundary_steps, boundary_joined: Address;
            first_leaf, block_count, face_count, vertex_count, boundary_length, padding: u32;
        }
        struct BatchView {
            points: Strided;
            distance, face, order, lists, pending, counters: Address;
            max_distance: f64;
            count, item_rows: u32;
            cell_shift: u64;
        }
        fn count_cells(surface: SurfaceView, batch: BatchView);
        fn place_cells(surface: SurfaceView, batch: BatchView);
        fn fill_order(surface: SurfaceView, batch: BatchView);
        fn shortlist(surface: SurfaceView, batch: BatchView);
        fn shortlist_packets(surface: SurfaceView, batch: BatchView);
        fn decide(surface: SurfaceView, batch: BatchView);
        fn settle(surface: SurfaceView, batch: BatchView, slice: TimeSlice);
    }

    /// Distances to the faces that face as a query does.
    mod facing {
        fn nearest_facing(surface: SurfaceView, fronts: Address, points: Address, normals: Address,
            count: u32, min_cosine: f64, max_distance: f64, distances: Address, faces: Address,
            slice: TimeSlice);
    }

    /// Winding numbers and ray casts.
    mod rays {
        struct Rays { origins, directions: Address; min_distance: f64; count, padding: u32; }
        struct HitList { distances, faces, rows: Address; }
        fn winding_numbers(surface: SurfaceView, points: Address, count: u32, tolerance: f64,
            numbers: Address, slice: TimeSlice);
        fn flag_inside(surface: SurfaceView, points: Address, count: u32, inside: Address,
            slice: TimeSlice);
        fn first_hits(surface: SurfaceView, rays: Rays, distances: Address, faces: Address,
            slice: TimeSlice);
        fn list_candidates(surface: SurfaceView, rays: Rays, starts: Address, list: HitList,
            slice: TimeSlice);
        fn rank_candidates(surface: SurfaceView, rays: Rays, starts: Address, list: HitList,
            count: u32, order: Address, is_kept: Address, slice: TimeSlice);
        fn keep_candidates(list: HitList, order: Address, kept: Address, count: u32, hits: HitList);
        fn end_rows(starts: Address, kept: Address, count: u32, before: u64, ends: Address);
    }

    /// The nearest two faces of two meshes.
    mod clearance {
        use Motion { rows, shift }
        struct Candidate {
            distance: f64;
            branch, other_branch, pose, padding: u32;
        }
        struct Cutoff { distance, touching: u64; }
        struct Frontier {
            poses, cutoffs, children, child_count: Address;
            touching_share, coordinate_blur: f64;
        }
        fn pair_roots(own: SurfaceView, other: SurfaceView, frontier: Frontier, poses: u32);
        fn split_pairs(own: SurfaceView, other: SurfaceView, frontier: Frontier, parents: Address,
            count: u32);
    }

    /// The triangles of a batch of meshes.
    mod triangles {
        use Meshes { vertices, faces, items, vertex_count, face_count, is_padded }
        use Centre {}
        struct Outline {
            local_origin: Vec3;
            local_scale: f64;
            min, max: Vec3;
            diagonal: f64;
            grid_origin: Vec3;
            grid_scale, bulk_size: f64;
            ends: [u64; 6];
            spread: i64;
            non_finite: u64;
            bad_index: i64;
            out_of_range, faces, degenerate, has_duplicates: u32;
        }
        struct Assembly { triangles, faces, centres, outlines: Address; }
        struct Table {
            slots: Address;
            len: u64;
        }
        fn assemble(meshes: Meshes, out: Assembly);
        fn frame(meshes: Meshes, out: Assembly);
        fn find_originals(out: Assembly, face_count: u32, table: Table);
        fn drop_duplicates(out: Assembly, face_count: u32, table: Table);
        fn scatter_vertices(surface: SurfaceView, faces: Address, vertices: Address);
    }

    /// The order of their faces.
    mod order {
        use Split {}
        struct Sorting {
            centres, outlines, earlier_order, earlier_spreads, order, spreads, bins: Address;
            face_count: u64;
        }
        fn measure_spread(sorting: Sorting, is_final: u32);
        fn bin_faces(sorting: Sorting, from: Address, splits: Address, level: u32);
        fn partition_faces(sorting: Sorting, from: Address, to: Address, splits: Address,
            level: u32);
        fn sort_chunks(sorting: Sorting, from: Address);
    }

    /// Their BVHs.
    mod bvh {
        use Lean {}
        struct Fitting {
            triangles, centres, order, outline, rows, anchors, leans: Address;
            face_count, block_count: u32;
        }
        fn fit_leaves(fitting: Fitting);
        fn fit_boxes(fitting: Fitting, level: u32);
    }

    /// Their connectivity.
    mod topology {
        use ShellSums { area, cones, flux, moment }
        use FreeEdge { triangle, corners, half_edge, padding }
        struct Census { has_changed, is_irregular, free_edges, shells: u32; }
        struct Senses { outward, inward: u32; }
        struct TopologyView {
            triangles, corners, across, shells, census: Address;
            face_count, vertex_count: u32;
        }
        fn use_vertices(mesh: TopologyView, faces: Address, uses: Address);
        fn enter_vertices(mesh: TopologyView, uses: Address, table: triangles::Table,
            slots: Address);
        fn weld_corners(mesh: TopologyView, faces: Address, table: triangles::Table,
            slots: Address, earlier: Address);
        fn enter_edges(mesh: TopologyView, table: triangles::Table);
        fn pair_edges(mesh: TopologyView, table: triangles::Table);
        fn unite_faces(mesh: TopologyView);
        fn label_faces(mesh: TopologyView);
        fn measure_shells(mesh: TopologyView, sums: Address);
        fn judge_shells(mesh: TopologyView, sums: Address, senses: Address);
        fn list_free_edges(mesh: TopologyView, edges: Address, count: Address, areas: Address);
        fn sample_faces(mesh: TopologyView, areas: Address, samples: Address);
    }

    /// Their pseudonormals.
    mod normals {
        fn key_corners(mesh: topology::TopologyView, keys: Address, half_edges: Address,
            flags: Address);
        fn link_faces(mesh: topology::TopologyView, flags: Address, links: Address);
        fn weigh_corners(mesh: topology::TopologyView, angles: Address);
        fn sum_stars(mesh: topology::TopologyView, keys: Address, half_edges: Address, len: u32,
            angles: Address, pseudonormals: Address, flags: Address);
    }

    /// Where those give the default sign.
    mod sides {
        struct Doubts { leaves, is_unsure: u64; }
        struct Marking {
            mesh: topology::TopologyView;
            flags, fronts, sides, doubts: Address;
        }
        fn find_contacts(surface: SurfaceView, marking: Marking, is_sheet: u32);
        fn place_probes(marking: Marking, probes: Address);
        fn judge_solids(surface: SurfaceView, marking: Marking, probes: Address, nearest: Address,
            numbers: Address, ends: Address, free_edges: u32);
        fn mark_solids(marking: Marking);
        fn judge_sheet(marking: Marking);
        fn mark_sheet(surface: SurfaceView, marking: Marking, way: Vec3, is_ragged: u32);
    }

    /// Neighbours in small clouds.
    mod brute {
        use Floats { start, is_single }
        use Clouds { points, lengths, items, rows }
        use NeighborBatch {
            queries, points, distance, index, radii, radius, padding_distance, scale, k, items, is_own,
            excludes_self, is_squared
        }
        fn search_all(batch: NeighborBatch);
        fn finish_items(batch: NeighborBatch);
    }

    /// The results of a batch, and their gradients.
    mod gradients {
        use Jacobian { directions, corners, weights }
        use DistanceBatch { points, distance, jacobian, items }
        use DistanceGradients {
            jacobian, slope, of_points, of_vertices, items, rows, point_step, vertex_step
        }
        use NeighborGradients {
            queries, points, index, slope, of_queries, of_points, k, items, is_squared, mean_share
        }
        struct Found {
            points, distance, face, faces, probes: Address;
            meshes, is_signed: u32;
        }
        fn gather_items(clouds: Clouds, points: Address);
        fn describe_distances(surface: SurfaceView, batch: DistanceBatch, found: Found);
        fn turn_directions(probed: Address, count: u32, directions: Address);
        fn distance_gradients(batch: DistanceGradients);
        fn neighbor_gradients(batch: NeighborGradients);
    }

    /// The order of a cloud, and its BVH.
    mod build {
        use Point {}
        use Bounds {}
        use Crowd {}
        use Frame {}
        use RoundSummary {
            members as crowds_and_members, non_finite, has_duplicates, has_spread, padding
        }
        struct Round {
            points, order, copies, keys, indices, crowds, next_crowds, summary: Address;
            crowd_count, members, axis_bits, is_first: u32;
        }
        struct Pass {
            keys, indices, sorted_keys, sorted_indices, counts: Address;
            len, tiles, shift, padding: u32;
        }
        struct Gather {
            points, order, copies, sorted: Address;
            len, finite: u32;
        }
        struct Items {
            clouds: Clouds;
            frames, keys, indices, sorted: Address;
            axis_bits, padding: u32;
        }
        struct Level {
            points, children, boxes: Address;
            count, box_count: u32;
            item_children: u64;
        }
        struct Unsort {
            sorted, points: Address;
            len, first, count, padding: u32;
        }
        fn bound_crowds(round: Round);
        fn code_members(round: Round);
        fn count_digits(pass: Pass);
        fn sum_digits(pass: Pass);
        fn move_digits(pass: Pass);
        fn place_members(round: Round);
        fn gather_points(gather: Gather);
        fn frame_items(items: Items);
        fn code_items(items: Items);
        fn gather_sorted(items: Items);
        fn bound_level(level: Level);
        fn unsort_points(unsort: Unsort);
    }

    /// Neighbours in a cloud.
    mod knn {
        use Entry {}
        struct BvhView {
            points: Address;
            levels: [Address; CLOUD_LEVELS];
            top, finite: u32;
            item_points: u64;
        }
        struct BatchView {
            queries, offsets: Address;
            distance: Floats;
            index, pending, scratch, radii: Address;
            longest, room, item_queries: u64;
            radius, limit_sq, scale: f64;
            len, is_squared, first_own, excludes_self, list_len, max_leaves: u32;
        }
        fn search_packets(bvh: BvhView, batch: BatchView, slice: TimeSlice);
        fn search_single(bvh: BvhView, batch: BatchView, packets: Address, slice: TimeSlice);
        fn count_within(bvh: BvhView, batch: BatchView, slice: TimeSlice);
    }

    /// Searches among periodic images, and pairs.
    mod images {
        use Cell { vectors, duals, dual_lengths, lengths, skew, limit, steps, axes }
        use Tiling { cell, centre, half_size, magnitude, is_wrapped as wraps }
        struct TableView {
            offsets, distance, index, shift: Address;
            longest: u64;
        }
        struct ImageSearch {
            tiling: Tiling;
            queries, given_points, given_queries, limits, counts: Address;
            table: TableView;
            radius, limit_sq: f64;
            len, stride, first_own, excludes_self: u32;
        }
        fn measure_extent(cell: Cell, points: Address, len: u32, extent: Address);
        fn wrap_points(tiling: Tiling, points: Address, len: u32, given: Address, wrapped: Address,
            copies: Address);
        fn set_copies(points: Address, len: u32, copies: Address);
        fn bound_rows(search: ImageSearch);
        fn count_images(bvh: knn::BvhView, search: ImageSearch, slice: TimeSlice);
        fn count_later(bvh: knn::BvhView, search: ImageSearch, slice: TimeSlice);
        fn list_pairs(bvh: knn::BvhView, search: ImageSearch, slice: TimeSlice);
        fn list_nearest(bvh: knn::BvhView, search: ImageSearch, slice: TimeSlice);
        fn sort_rows(table: TableView, first_row: u32, rows: u32, first: Address, limits: Address,
            slice: TimeSlice);
        fn trim_rows(table: TableView, limits_sq: Address, first: u64, count: u32);
    }

    /// Rounds that each take many samples from a short list.
    mod sampling {
        use Buckets {}
        use Chart { axes, periods, factor, margin }
        struct Standing {
            floor, best: Key;
            round, taken, listed, is_done: u32;
        }
        struct Sampling {
            standings, gaps, maxima, lists, starts, counts, samples: Address;
            start, count, leaves, blocks: u32;
        }
        struct PeriodicSpace {
            cell: Cell;
            chart: Chart;
            points: Address;
        }
        fn place_points(space: PeriodicSpace, len: u32, places: Address);
        fn sample_periodic(bvh: knn::BvhView, sampling: Sampling, space: PeriodicSpace, steps: u32,
            rounds: u32);
        fn sample_farthest(bvh: knn::BvhView, sampling: Sampling, steps: u32, rounds: u32);
    }

    /// Sums over the points near a query.
    mod sums {
        use Probe { radius, limit_sq, reach, scale }
        fn sum_balls(bvh: knn::BvhView, probe: Probe, centres: Address, count: u32, sums: Address,
            slice: TimeSlice);
        fn sum_cylinders(bvh: knn::BvhView, probe: Probe, centres: Address, axes: Address,
            count: u32, sums: Address, slice: TimeSlice);
        fn sum_rows(distances: Address, k: u64, count: u32, sums: Address, slice: TimeSlice);
    }

    /// Planes through neighbours.
    mod planes {
        struct Rows {
            cloud, queries, distances, indices, shifts: Address;
            cell: Cell;
            k, count: u64;
        }
        fn fit_normals(rows: Rows, towards: Vec3, is_viewpoint: u32, sides: Address,
            normals: Address, slice: TimeSlice);
        fn plane_distances(rows: Rows, limit: f64, distances: Address, slice: TimeSlice);
    }

    /// Other libraries' points, and the results that are left for them.
    mod arrays {
        use Strided { start, item_stride, point_stride, axis_stride, is_single }
        struct Columns { point, face, barycentric, normal: Address; }
        struct ClosestColumns { distance, feature, on_boundary, gradient, probe: Address; }
        fn gather_rows(from: Strided, count: u32, points: Address);
        fn describe_closest(surface: SurfaceView, points: Address, faces: Address, count: u32,
            columns: Columns, own: ClosestColumns);
        fn turn_gradients(probed: Address, count: u32, gradients: Address);
        fn describe_hits(surface: SurfaceView, origins: Address, directions: Address,
            rays: Address, faces: Address, count: u32, columns: Columns);
        fn drop_infinite(distances: Address, count: u32);
        fn count_entries(indices: Address, k: u64, count: u32, counts: Address);
        fn sum_counts(counts: Address, len: u64, totals: Address);
        fn accumulate_counts(counts: Address, len: u64, totals: Address);
    }

    /// Grids, expressions and stored fields.
    mod field {
        use Lattice { origin, spacing, shape as nx }
        struct BricksView {
            list: Address;
            first: u64;
            count, padding: u32;
        }
        struct Step {
            op: u64;
            number: f64;
        }
        fn brick_points(lattice: Lattice, bricks: BricksView, points: Address);
        fn place_bricks(lattice: Lattice, bricks: BricksView, values: Address, first_plane: u32,
            planes: Address);
        fn drop_non_finite(points: Address, count: u32, values: Address);
        fn run_expression(steps: Address, length: u32, leaves: Address, points: Address,
            count: u32, values: Address, slice: TimeSlice);
        fn interpolate(lattice: Lattice, samples: Address, points: Address, count: u32,
            values: Address);
    }

    /// The kernels of the public header. A launch must name the user's own module of them.
    mod user {
        use Region { min, max }
        use Interval { low as x, high as y }
        struct Array {
            data: Address;
            bytes: u64;
        }
        struct Clock {
            blocks_left: u32;
            start_times: [u32; CLOCKS];
        }
        fn nearfield_values(points: Address, values: Address, count: u32, arrays: Address,
            clock: Address, nanoseconds: u32);
        fn nearfield_bounds(boxes: Address, ranges: Address, count: u32, arrays: Address,
            clock: Address, nanoseconds: u32);
    }

    /// Integral moving least squares.
    mod mls {
        use Pack {}
        use Group {}
        fn sum_exactly(packs: Address, pack_count: u32, points: Address, count: u32,
            earlier: Address, later: Address, distances: Address, values: Address);
        fn sum_by_bvh(packs: Address, groups: Address, root: u32, tolerance: f64, points: Address,
            count: u32, distances: Address, values: Address, slice: TimeSlice);
    }

    /// The MLS field of oriented points.
    mod point_mls {
        use Splat { centre, normal, weight, per_radius_sq, per_height_sq }
        fn sample_blocks(splats: Address, blocks: Address, starts: Address, members: Address,
            min_gap: f64, count: u32, values: Address);
    }

    /// Marching cubes.
    mod marching_cubes {
        use Case { count, triangles }
        struct VolumeView {
            lattice: Lattice;
            values, words, before, blocks, cases: Address;
            level: f64;
            row_words, word_count, cap, padding: u32;
        }
        fn find_signs(volume: VolumeView);
        fn count(volume: VolumeView);
        fn write(volume: VolumeView, vertices: Address, faces: Address);
    }

    /// The rays and the splats of a picture.
    mod picture {
        use View { eye, right, down, forward, pixel, spread, left, top, width, height }
        use BallSize { radius, min_pixels, max_pixels }
        use Target { view, region as min, level, polarity }
        use Hit { depth, normal }
        use Ray {}
        struct TracePlanView {
            target: Target;
            depths, live: Address;
            depth_count, tiles_across, tile_words, padding: u32;
        }
        struct WaveView { pixels, points, count: Address; }
        fn splat(view: View, size: BallSize, points: Address, count: u32, keys: Address,
            slice: TimeSlice);
        fn start_rays(plan: TracePlanView, rays: Address, hits: Address, wave: WaveView);
        fn advance_rays(plan: TracePlanView, rays: Address, hits: Address, pixels: Address,
            values: Address, count: u32, wave: WaveView);
    }

    /// The pairs and the normal equations of an alignment.
    mod icp {
        use Motion { rows, shift }
        struct PairsView {
            points, moved, normals, residuals, magnitudes, distances: Address;
            motion: Motion;
            count: u64;
        }
        fn move_points(pairs: PairsView);
        fn pair_with_faces(pairs: PairsView, surface: SurfaceView, faces: Address);
        fn pair_with_points(pairs: PairsView, points: Address, normals: Address, indices: Address);
        fn multiply_tiles(pairs: PairsView, max_residual: f64, max_distance: f64,
            products: Address);
        fn add_products(products: Address, count: u32, sums: Address);
    }

    /// Statistics and fine bins.
    mod histogram {
        use TileSums {
            pivot, offsets, offsets_sq, positive_sum, negative_sum, min, max, count, positives,
            negatives, below, above
        }
        struct HistogramView {
            values, tiles, bins: Address;
            lower, upper: f64;
            count, slots: u32;
        }
        fn histogram_values(histogram: HistogramView);
    }
}

pub use closest::{Signs, SurfaceView, TimeSlice};
