//! Rays, and queries on device arrays.

use super::*;

modules! {
    /// Winding numbers and ray casts.
    mod rays {
        fn winding_numbers(surface: SurfaceView, points: Address, count: u32, tolerance: f64,
            numbers: Address, slice: TimeSlice);
        fn flag_inside(surface: SurfaceView, points: Address, count: u32, inside: Address,
            slice: TimeSlice);
        fn first_hits(surface: SurfaceView, origins: Address, directions: Address, count: u32,
            distances: Address, faces: Address, slice: TimeSlice);
    }

    /// Other libraries' points, and the results that are left for them.
    mod arrays {
        use Strided { start, item_stride, point_stride, axis_stride, is_single }
        struct Columns { point, face, barycentric, normal: Address; }
        fn gather_rows(from: Strided, count: u32, points: Address);
        fn describe_closest(surface: SurfaceView, points: Address, faces: Address, count: u32,
            columns: Columns, kinds: Address, on_boundary: Address);
        fn describe_hits(surface: SurfaceView, origins: Address, directions: Address,
            faces: Address, count: u32, columns: Columns);
        fn drop_infinite(distances: Address, count: u32);
        fn count_entries(indices: Address, k: u64, count: u32, counts: Address);
        fn sum_counts(counts: Address, len: u64, totals: Address);
        fn accumulate_counts(counts: Address, len: u64, totals: Address);
    }

}
