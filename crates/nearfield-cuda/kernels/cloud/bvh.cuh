// The BVH over a cloud: as on the CPU, but a block has a lane for each thread of a warp.
// The children of box `i` are entries `32 i` to `32 i + 31` of the level below.
#pragma once

#include "../vector.cuh"

// A point at its place along the Hilbert curve. One that is not finite, or only fills a leaf, is at infinity.
struct __align__(16) Point {
    Vec3 at;
    u32 index;
    // At most the number of its duplicates that have a lower index.
    u32 copies;
};

// An empty box is infinitely far.
struct __align__(16) Bounds {
    Vec3 min, max;
    u32 min_index, min_copies;
};

struct Bvh {
    const Point* points;
    // From the boxes of the leaves up to level `top`, which has 32.
    const Bounds* levels[CLOUD_LEVELS];
    // In a batch, `finite` is only an upper bound.
    u32 top, finite;
    // The points from one item's BVH to the next; zero if one serves all.
    u64 item_points;

    // The boxes of one item on a level, which are whole nodes.
    __device__ u64 item_boxes(u32 level) const { return item_points == 0 ? 0 : (((item_points - 1) >> 5 * (level + 2)) + 1) * 32; }
    __device__ const Bounds& box(u32 level, u32 at) const { return levels[level][blockIdx.y * item_boxes(level) + at]; }
    __device__ const Point& point(u32 slot) const { return points[blockIdx.y * item_points + slot]; }
};

__device__ inline bool is_finite(const Point& point) { return point.at.x < INFINITY_F64; }

__device__ inline u32 lane_index() { return threadIdx.x % 32; }

__device__ inline Bounds empty_box() { return {everywhere(INFINITY_F64), everywhere(-INFINITY_F64), ~0u, ~0u}; }

// Rounding keeps order, so this is never more than the square for a point within.
__device__ inline double distance_sq(Vec3 point, const Bounds& box) {
    return length_sq(highest(lowest(point, box.max), box.min) - point);
}

template <typename T>
__device__ inline T warp_min(T value) {
    for (int step = 16; step > 0; step /= 2) value = min(value, __shfl_xor_sync(WARP, value, step));
    return value;
}

__device__ inline u32 warp_max(u32 value) { return ~warp_min(~value); }

__device__ inline Vec3 warp_lowest(Vec3 a) { return {warp_min(a.x), warp_min(a.y), warp_min(a.z)}; }
__device__ inline Vec3 warp_highest(Vec3 a) { return warp_lowest(a * -1.0) * -1.0; }

__device__ inline Vec3 of_lane(Vec3 a, u32 lane) {
    return {__shfl_sync(WARP, a.x, lane), __shfl_sync(WARP, a.y, lane), __shfl_sync(WARP, a.z, lane)};
}

// Float32 as seen from an anchor. nearfield-core's `cloud::margin` derives the margins.
__device__ inline float3 relative(Vec3 point, Vec3 anchor) {
    Vec3 offset = point - anchor;
    return make_float3(offset.x, offset.y, offset.z);
}

__device__ inline float length_sq(float x, float y, float z) { return fmaf(z, z, fmaf(y, y, x * x)); }

__device__ inline float slack_of(float3 query) {
    return fmaf(length_sq(query.x, query.y, query.z), CLOUD_SLACK, CLOUD_FLOOR);
}

// How many of the `k` indices in a row of a result are not missing. Those come first.
__device__ inline u64 found_in(const long long* row, u64 k) {
    u64 low = k > 0 && row[k - 1] == NO_POINT ? 0 : k, high = k;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (row[middle] == NO_POINT) high = middle;
        else low = middle + 1;
    }
    return low;
}
