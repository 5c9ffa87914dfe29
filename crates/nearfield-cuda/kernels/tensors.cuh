// Other libraries' arrays: twins of nearfield-core's `backend::arrays` and `backend::batch`.
#pragma once

#include "vector.cuh"

// The strides count numbers.
struct Strided {
    const void* start;
    long long item_stride, point_stride, axis_stride;
    u64 is_single;

    template <typename Narrow, typename Wide>
    __device__ Wide read(long long item, long long row, long long axis) const {
        const long long at = item * item_stride + row * point_stride + axis * axis_stride;
        return is_single ? static_cast<const Narrow*>(start)[at] : static_cast<const Wide*>(start)[at];
    }

    __device__ double number(u32 item, u32 row, u64 axis) const { return read<float, double>(item, row, axis); }
    __device__ long long integer(u32 item, u32 row, u32 axis) const { return read<int, long long>(item, row, axis); }
    __device__ Vec3 point(u32 item, u32 row) const { return {number(item, row, 0), number(item, row, 1), number(item, row, 2)}; }
};

struct Floats {
    void* start;
    u64 is_single;

    __device__ void set(u64 at, double value) const {
        if (is_single) static_cast<float*>(start)[at] = value;
        else static_cast<double*>(start)[at] = value;
    }

    __device__ void add(u64 row, Vec3 term) const {
        for (u32 axis = 0; axis < 3; axis++) {
            if (is_single) atomicAdd(static_cast<float*>(start) + 3 * row + axis, float(component(term, axis)));
            else atomicAdd(static_cast<double*>(start) + 3 * row + axis, component(term, axis));
        }
    }
};

struct Clouds {
    Strided points;
    const long long* lengths;
    u32 items, rows;

    // The item that serves one of the batch.
    __device__ u32 own(u32 item) const { return items == 1 ? 0 : item; }
    __device__ bool has_bad_length(u32 item) const { return lengths && u64(lengths[own(item)]) > rows; }
    __device__ u32 length(u32 item) const { return !lengths ? rows : has_bad_length(item) ? 0 : lengths[own(item)]; }

    // Padding is NaN.
    __device__ Vec3 at(u32 item, u32 row) const {
        return row < length(item) ? points.point(own(item), row) : Vec3{NAN_F64, NAN_F64, NAN_F64};
    }
};

struct NeighborBatch {
    Clouds queries, points;
    Floats distance;
    long long* index;
    const double* radii;
    double radius, padding_distance, scale;
    u64 k;
    u32 items, is_own, excludes_self, is_squared;
};

// The unit vector along one of any length, or zero.
__device__ inline Vec3 direction_of(Vec3 offset) {
    const double size = max_abs(offset);
    return size > 0.0 ? unit_or_zero(offset / size) : Vec3{};
}
