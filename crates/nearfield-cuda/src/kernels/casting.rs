//! Rays, and queries on device arrays.

use super::*;

modules! {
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

}
