// One float32 traversal for the 32 nearby queries of a warp: the twin of `cpu::knn::packet`.
#pragma once

#include "bvh.cuh"

#define UNBOUNDED 0x7f7fffffu
#define NO_KEY 0xffffffffu
// The words from one key of a list to the next. Neither a list nor a rank then has a bank twice.
#define STRIDE 33

__device__ inline void exchange(u32& low, u32& high) {
    u32 least = min(low, high);
    high = max(low, high), low = least;
}

// Batcher's merge of the two sorted halves of the N keys that lie STEP apart from FIRST on.
template <int FIRST, int N, int STEP>
__device__ inline void merge_halves(u32* keys) {
    if constexpr (N == 2) {
        exchange(keys[FIRST], keys[FIRST + STEP]);
    } else {
        merge_halves<FIRST, N / 2, 2 * STEP>(keys);
        merge_halves<FIRST + STEP, N / 2, 2 * STEP>(keys);
#pragma unroll
        for (int i = 1; i < N - 1; i += 2) exchange(keys[FIRST + i * STEP], keys[FIRST + (i + 1) * STEP]);
    }
}

template <int FIRST, int N>
__device__ inline void sort_keys(u32* keys) {
    if constexpr (N > 1) {
        sort_keys<FIRST, N / 2>(keys);
        sort_keys<FIRST + N / 2, N / 2>(keys);
        merge_halves<FIRST, N, 1>(keys);
    }
}

// The largest key of a point that float64 may find as near as that of `key`.
__device__ inline u32 reach(u32 key, u32 number_mask, float slack) {
    float distance_sq = __uint_as_float(min(key | number_mask, UNBOUNDED));
    return __float_as_uint(fmaf(distance_sq, CLOUD_GROWTH, slack)) | number_mask;
}

// A sorted list of candidates for each thread.
struct Shortlist {
    // This thread's first key, and the first of its 16 places for keys that wait to be merged.
    u32 *keys, *waiting;
    u32 cutoff, number_mask;
    float slack;
    // The place of the last neighbour that is wanted, and the most keys.
    u32 last, room;
    // `len` is the same in all lanes. `waiting_end` counts words, 32 for each key.
    u32 len = 0, waiting_end = 0;

    __device__ void tighten(u32 key) { cutoff = min(cutoff, reach(key, number_mask, slack)); }

    // At most eight may come between two calls of `merge_above(8)`.
    __device__ void offer(u32 key) {
        if (key <= cutoff) waiting[waiting_end] = key, waiting_end += 32;
    }

    // If some lane has more than `count` keys waiting, every lane merges up to eight.
    __device__ void merge_above(u32 count) {
        if (!__any_sync(WARP, waiting_end > 32 * count)) return;
        u32 both[16];
#pragma unroll
        for (u32 i = 1; i <= 8; i++) both[7 + i] = waiting_end >= 32 * i ? waiting[waiting_end - 32 * i] : NO_KEY;
        waiting_end -= min(waiting_end, 32 * 8);
        sort_keys<8, 8>(both);

        for (u32 first = 0; first < room; first += 8) {
            u32* block = keys + first * STRIDE;
            bool is_new = first == len;
            if (is_new) {
                len += 8;
#pragma unroll
                for (u32 i = 0; i < 8; i++) block[i * STRIDE] = both[8 + i];
            } else if (__any_sync(WARP, both[8] < block[7 * STRIDE])) {
#pragma unroll
                for (u32 i = 0; i < 8; i++) both[i] = block[i * STRIDE];
                merge_halves<0, 16, 1>(both);
#pragma unroll
                for (u32 i = 0; i < 8; i++) block[i * STRIDE] = both[i];
            }
            if (last - first < 8) tighten(keys[last * STRIDE]);
            if (is_new || !__any_sync(WARP, both[8] <= cutoff)) break;
        }
    }

    // The number of keys up to the cut-off.
    __device__ u32 wanted() const {
        u32 count = len;
        while (count > 0 && keys[(count - 1) * STRIDE] > cutoff) count--;
        return count;
    }
};

// The last bits of a child's key give its node's place in the frontier, and its lane.
#define PLACE_MASK 1023u
#define VISITED 0xffffffffu

struct Packet {
    // In shared memory: a value of each lane that all lanes read, and the leaves that were visited.
    float4* shared_lanes;
    u32* leaves;
    Vec3 anchor;
    float3 query;
    // A point with this many earlier duplicates is never wanted.
    u32 k;

    __device__ void share(float3 position, u32 extra) const {
        __syncwarp();
        shared_lanes[lane_index()] = make_float4(position.x, position.y, position.z, __uint_as_float(extra));
        __syncwarp();
    }

    __device__ static u32 key_of_box(float x, float y, float z, float3 low, float3 high) {
        auto gap = [](float at, float low, float high) { return fmaxf(fminf(at, high), low) - at; };
        return __float_as_uint(length_sq(gap(x, low.x, high.x), gap(y, low.y, high.y), gap(z, low.z, high.z)));
    }

    // The key of this lane's box: its distance from the nearest query that wants it.
    __device__ u32 score(const Bounds& box, u32 cutoff) const {
        float3 low = relative(box.min, anchor), high = relative(box.max, anchor);
        share(query, cutoff);
        u32 least = VISITED;
#pragma unroll 8
        for (u32 lane = 0; lane < 32; lane++) {
            float4 other = shared_lanes[lane];
            u32 key = key_of_box(other.x, other.y, other.z, low, high);
            if (key <= __float_as_uint(other.w)) least = min(least, key);
        }
        return box.min_copies < k ? least : VISITED;
    }

    __device__ void visit(const Point& point, u32 place, Shortlist& list) const {
        float3 position = relative(point.at, anchor);
        if (point.copies >= k) position.x = INFINITY_F32;
        share(position, place * 32 + lane_index());
#pragma unroll 1
        for (u32 first = 0; first < 32; first += 8) {
            // All are read before any is offered, as the compiler cannot tell the arrays apart.
            u32 keys[8];
#pragma unroll
            for (u32 i = 0; i < 8; i++) {
                float4 other = shared_lanes[first + i];
                float distance_sq = length_sq(other.x - query.x, other.y - query.y, other.z - query.z);
                keys[i] = (__float_as_uint(distance_sq) & ~list.number_mask) | __float_as_uint(other.w);
            }
#pragma unroll
            for (u32 i = 0; i < 8; i++) list.offer(keys[i]);
            // A short list gains more from a fresh cut-off than a merge costs.
            list.merge_above(first == 24 && k <= 4 ? 0 : 8);
        }
    }

    // Returns whether this lane has seen every point that it may want.
    __device__ bool traverse(const Bvh& bvh, u32 max_leaves, Shortlist& list) const {
        // Each lane has its own child of each node that was opened, and lane n has node n itself.
        u32 frontier[32], least = VISITED, own_level = 0, own_node = 0;
        u32 lane = lane_index(), nodes = 0, leaf_count = 0, level = bvh.top + 1, block = 0;
        for (;;) {
            if (level > 0) {
                u32 key = score(bvh.box(level - 1, block * 32 + lane), list.cutoff);
                least = min(least, frontier[nodes] = (key & ~PLACE_MASK) | nodes * 32 | lane);
                if (lane == nodes++) own_level = level - 1, own_node = block;
            } else {
                if (lane == 0) leaves[leaf_count] = block;
                visit(bvh.point(block * 32 + lane), leaf_count++, list);
            }
            for (bool is_wanted = false; !is_wanted;) {
                u32 key = warp_min(least), place = (key & PLACE_MASK) / 32;
                bool wants = (key & ~PLACE_MASK) <= list.cutoff;
                if (!__any_sync(WARP, wants) || nodes == 32 || leaf_count == max_leaves) return !wants;
                level = __shfl_sync(WARP, own_level, place);
                block = __shfl_sync(WARP, own_node, place) * 32 + key % 32;
                const Bounds& box = bvh.box(level, block);
                float3 low = relative(box.min, anchor), high = relative(box.max, anchor);
                if (least == key) {
                    frontier[place] = least = VISITED;
                    for (u32 node = 0; node < nodes; node++) least = min(least, frontier[node]);
                }
                is_wanted = __any_sync(WARP, key_of_box(query.x, query.y, query.z, low, high) <= list.cutoff);
            }
        }
    }
};
