// Sorted queries, and where their answers go.
#pragma once

#include "bvh.cuh"

// The layout of `BatchView` in cloud/search.rs. A query's index is its row.
struct Batch {
    const Point* queries;
    // Where each row starts; null if all have `longest` entries.
    const u64* offsets;
    double* distance;
    // The indices; for `count_within`, the counts.
    long long* index;
    // How many queries are left to `search_singly`, how many it has taken, and then their slots.
    u32* pending;
    // For `search_singly`: `room` entries for each warp, unless they fit in shared memory.
    void* scratch;
    u64 longest, room;
    double radius, limit_sq;
    u32 len, finite;
    // If `excludes_self`, row 0 leaves out this point, and so on.
    u32 first_own, excludes_self;
    // For `search_packets`: the keys of a list, and the most leaves of a walk. Zero if it is not run.
    u32 list_len, most_leaves;

    __device__ u64 start(u32 row) const { return offsets ? offsets[row] - offsets[0] : row * longest; }
    __device__ u64 length(u32 row) const { return offsets ? offsets[row + 1] - offsets[row] : longest; }
    __device__ u32 excluded(u32 row) const { return excludes_self ? first_own + row : ~0u; }

    __device__ void write(u64 at, double found_distance, long long found_index) const {
        distance[at] = found_distance;
        index[at] = found_index;
    }
};

// A neighbour. Entries sort as a row does.
struct __align__(16) Entry {
    double distance;
    u32 index;

    // Distances are never negative, so their bits sort as they do, at a fraction of the cost.
    __device__ bool operator<(const Entry& other) const {
        long long own = __double_as_longlong(distance), others = __double_as_longlong(other.distance);
        return own < others || (own == others && index < other.index);
    }
};

// The twin of `cloud::distance_sq`, and its root.
__device__ inline Entry measure(Vec3 query, const Point& point) {
    return {sqrt(length_sq(point.at - query)), point.index};
}
