// One walk in float32 for the 32 nearby queries of a warp: the twin of cpu/neighbors/walk.rs and packet.rs.
#pragma once

#include "shortlist.cuh"

// The last bits of a child's key give its node's place in the frontier, and its lane.
#define PLACE_MASK 1023u
#define VISITED 0xffffffffu

struct Packet {
    // In shared memory: a value of each lane that all lanes read, and the leaves that were visited.
    float4* shown;
    u32* leaves;
    Vec3 anchor;
    float3 query;
    // A point with this many earlier copies is never wanted.
    u32 k;

    __device__ void show(float3 position, u32 extra) const {
        __syncwarp();
        shown[lane_index()] = make_float4(position.x, position.y, position.z, __uint_as_float(extra));
        __syncwarp();
    }

    __device__ static u32 key_of_box(float x, float y, float z, float3 low, float3 high) {
        auto gap = [](float at, float low, float high) { return fmaxf(fminf(at, high), low) - at; };
        return __float_as_uint(length_sq(gap(x, low.x, high.x), gap(y, low.y, high.y), gap(z, low.z, high.z)));
    }

    // The key of this lane's box: its distance from the nearest query that wants it.
    __device__ u32 score(const Bounds& box, u32 cutoff) const {
        float3 low = relative(box.min, anchor), high = relative(box.max, anchor);
        show(query, cutoff);
        u32 least = VISITED;
#pragma unroll 8
        for (u32 lane = 0; lane < 32; lane++) {
            float4 other = shown[lane];
            u32 key = key_of_box(other.x, other.y, other.z, low, high);
            if (key <= __float_as_uint(other.w)) least = min(least, key);
        }
        return box.least_copies < k ? least : VISITED;
    }

    __device__ void visit(const Point& point, u32 place, Shortlist& list) const {
        float3 position = relative(point.at, anchor);
        if (point.copies >= k) position.x = INFINITY_F32;
        show(position, place * 32 + lane_index());
#pragma unroll 1
        for (u32 first = 0; first < 32; first += 8) {
            // All are read before any is offered, as the compiler cannot tell the arrays apart.
            u32 keys[8];
#pragma unroll
            for (u32 i = 0; i < 8; i++) {
                float4 other = shown[first + i];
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
    __device__ bool walk(const Bvh& bvh, u32 most_leaves, Shortlist& list) const {
        // Each lane has its own child of each node that was opened, and lane n has node n itself.
        u32 frontier[32], least = VISITED, own_level = 0, own_node = 0;
        u32 lane = lane_index(), nodes = 0, leaf_count = 0, level = bvh.top + 1, block = 0;
        for (;;) {
            if (level > 0) {
                u32 key = score(bvh.levels[level - 1][block * 32 + lane], list.cutoff);
                least = min(least, frontier[nodes] = (key & ~PLACE_MASK) | nodes * 32 | lane);
                if (lane == nodes++) own_level = level - 1, own_node = block;
            } else {
                if (lane == 0) leaves[leaf_count] = block;
                visit(bvh.points[block * 32 + lane], leaf_count++, list);
            }
            for (bool is_wanted = false; !is_wanted;) {
                u32 key = warp_min(least), place = (key & PLACE_MASK) / 32;
                bool wants = (key & ~PLACE_MASK) <= list.cutoff;
                if (!__any_sync(WARP, wants) || nodes == 32 || leaf_count == most_leaves) return !wants;
                level = __shfl_sync(WARP, own_level, place);
                block = __shfl_sync(WARP, own_node, place) * 32 + key % 32;
                const Bounds& box = bvh.levels[level][block];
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
