// The float32 search for the faces that could be nearest: the twin of `cpu::nearest::abreast`.
//
// A team of neighbouring threads shares a query, and takes the nearest child of all its open nodes.
// Each thread keeps the least few of its own keys in registers, so there is no stack to unwind.
#pragma once

#include "traversal.cuh"

// The nodes that a query can open.
const u32 SLOTS = 32;
// A key is the bits of a squared distance, with a child's slot and lane in the last few.
const u32 PLACE_MASK = SLOTS * WIDTH - 1, NO_KEY = 0xffffffffu;

// No face is nearest that lies beyond `upper`.
struct WithinUpper {
    float upper;

    __device__ float cutoff() const { return (upper * GROWTH) * (upper * GROWTH); }

    __device__ float leaf_cutoff(float slack) const {
        float reach = fmaf(upper, GROWTH, slack);
        return reach * reach;
    }
};

struct Shortlist : WithinUpper {
    // No more than the distance to any face that is listed.
    float lower;
    // More than LIST_LENGTH if the list is not complete.
    u32 length;
    uint2* list;
    u32 stride;

    // The whole warp must call this.
    __device__ void visit(bool is_leaf, u32 block, float slack, const float (&distance_sq)[SHARE]) {
        float least = distance_sq[0];
#pragma unroll
        for (float other : distance_sq) least = fminf(least, other);
        if (!__any_sync(WARP, is_leaf && least <= leaf_cutoff(slack))) return;

        least = __uint_as_float(team_min(__float_as_uint(least)));
        bool matters = is_leaf && least <= leaf_cutoff(slack);
        asm("sqrt.approx.f32 %0, %0;" : "+f"(least));
        if (matters) {
            float leaf_upper = (least + slack) * GROWTH;
            upper = fminf(upper, leaf_upper);
            if (leaf_upper < lower) length = 0;
            lower = fminf(lower, (least - slack) * (2.0f - GROWTH));
        }
        u32 chosen = 0, member = threadIdx.x % TEAM, first = threadIdx.x % 32 - member;
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            u32 votes = __ballot_sync(WARP, distance_sq[i] <= leaf_cutoff(slack));
            chosen |= (votes >> first & ((1u << TEAM) - 1)) << (i * TEAM);
        }
        if (matters && ++length <= LIST_LENGTH && member == 0) list[length * stride] = make_uint2(block, chosen);
    }

    // The whole warp must call this.
    __device__ void search(const Surface& surface, const LocalPoint& point, bool active) {
        __shared__ u32 all_nodes[BLOCK / TEAM][SLOTS + 1];
        u32 (&nodes)[SLOTS + 1] = all_nodes[threadIdx.x / TEAM];
        const u32 member = threadIdx.x % TEAM;
        // In ascending order, and the least of those that found no room.
        u32 keys[KEPT_KEYS], lost = NO_KEY, block = 0, slot = 0;
#pragma unroll
        for (u32& key : keys) key = NO_KEY;

        while (__any_sync(WARP, active)) {
            const float4 anchor = __ldg(surface.anchors + block);
            const float3 position = point.relative_to(anchor);
            const bool is_leaf = active && block >= surface.first_leaf, is_node = active && !is_leaf;
            Lane lanes[SHARE];
#pragma unroll
            for (int i = 0; i < SHARE; i++) lanes[i] = load_lane(surface, block, i * TEAM + member, position);
            if (__any_sync(WARP, is_leaf)) {
                float scores[SHARE];
#pragma unroll
                for (int i = 0; i < SHARE; i++) scores[i] = triangle_distance_sq(lanes[i]);
                visit(is_leaf, block, anchor.w, scores);
            }
            if (is_node) {
                if (member == 0) nodes[slot] = block;
#pragma unroll
                for (int i = 0; i < SHARE; i++) {
                    u32 key = __float_as_uint(box_distance_sq(lanes[i])) & ~PLACE_MASK | slot * WIDTH + i * TEAM + member;
#pragma unroll
                    for (u32& kept : keys) {
                        u32 larger = max(kept, key);
                        kept = min(kept, key);
                        key = larger;
                    }
                    lost = min(lost, key);
                }
                slot++;
            }
            __syncwarp();

            const u32 least = team_min(keys[0]);
            active &= least <= (__float_as_uint(cutoff()) | PLACE_MASK);
            if (active && slot == SLOTS) active = false, lost = 0;
            if (active) block = link(surface, nodes[(least & PLACE_MASK) / WIDTH], least % WIDTH);
            if (keys[0] == least) {
#pragma unroll
                for (int i = 0; i < KEPT_KEYS; i++) keys[i] = i + 1 < KEPT_KEYS ? keys[i + 1] : NO_KEY;
            }
        }
        if (team_min(lost) <= (__float_as_uint(cutoff()) | PLACE_MASK)) length = LIST_LENGTH + 1;
    }
};
