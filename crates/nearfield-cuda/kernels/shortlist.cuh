// The float32 searches for the faces that could be nearest: one for any query, and a faster one for
// queries that lie close together.
#pragma once

#include "traversal.cuh"

// The nodes that a query can open.
const u32 SLOTS = 32;
// A key is the bits of a squared distance, with a child's slot and lane in the last few.
const u32 PLACE_MASK = SLOTS * WIDTH - 1, NO_KEY = 0xffffffffu;

// `upper` bounds the distance to the nearest face, so all that lies beyond it is culled.
struct WithinUpper {
    float upper;

    __device__ float cutoff() const { return (upper * GROWTH) * (upper * GROWTH); }

    __device__ float leaf_cutoff(float slack) const {
        float reach = fmaf(upper, GROWTH, slack);
        return reach * reach;
    }
};

// The leaves with faces that could be nearest to a query, each with a bit for those faces.
struct Shortlist : WithinUpper {
    // No more than the distance to any face that is listed.
    float lower;
    // More than LIST_LENGTH if the list is not complete.
    u32 length;
    uint2* list;
    u32 stride;

    // Takes the squared distance to the nearest face of a leaf.
    __device__ void tighten(float least, float slack) {
        asm("sqrt.approx.f32 %0, %0;" : "+f"(least));
        const float leaf_upper = (least + slack) * GROWTH;
        upper = fminf(upper, leaf_upper);
        if (leaf_upper < lower) length = 0;
        lower = fminf(lower, (least - slack) * (2.0f - GROWTH));
    }
};

// The twin of `cpu::closest::interleaved`. A team of neighbouring threads shares a query, and takes the
// nearest child of all its open nodes. Each thread keeps the smallest few of its own keys in registers,
// so there is no stack to unwind.
struct TeamSearch : Shortlist {
    // The whole warp must call this.
    __device__ void visit(bool is_leaf, u32 block, float slack, const float (&distance_sq)[SHARE]) {
        float least = distance_sq[0];
#pragma unroll
        for (float other : distance_sq) least = fminf(least, other);
        if (!__any_sync(WARP, is_leaf && least <= leaf_cutoff(slack))) return;

        least = __uint_as_float(team_min(__float_as_uint(least)));
        bool matters = is_leaf && least <= leaf_cutoff(slack);
        if (matters) tighten(least, slack);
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
        // `keys` ascend, and `lost` is the smallest key that found no room among them.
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
        __syncwarp();
        if (team_min(lost) <= (__float_as_uint(cutoff()) | PLACE_MASK)) length = LIST_LENGTH + 1;
    }
};

// A warp shares a depth-first traversal, with a query in each thread. Each half of it has a ball about its
// queries, and tests a block's lanes against that, one to a thread. Only a lane that passes is tested
// against every query.
struct PacketSearch : Shortlist {
    static_assert(2 * WIDTH == 32, "half a warp has a thread for each lane");

    // Tests the `near` lanes of a leaf. The whole warp must call this.
    __device__ void visit(u32 block, const Lane& own, u32 near, float3 position, float slack, bool active) {
        __shared__ float4 all_rows[BLOCK / 32][4 * WIDTH];
        float4(&rows)[4 * WIDTH] = all_rows[threadIdx.x / 32];
        const u32 thread = threadIdx.x % 32;
        __syncwarp();
        rows[thread] = thread < WIDTH ? own.axes[0] : own.axes[1];
        rows[32 + thread] = thread < WIDTH ? own.axes[2] : make_float4(own.shape.x, own.shape.y, own.shape.z, 0.0f);
        __syncwarp();
        float distance_sq[WIDTH], least = INFINITY_F32;
#pragma unroll
        for (u32 i = 0; i < WIDTH; i++) {
            distance_sq[i] = INFINITY_F32;
            if (!(near >> i & 1)) continue;
            distance_sq[i] = triangle_distance_sq(lane_of(rows[i], rows[WIDTH + i], rows[2 * WIDTH + i], rows[3 * WIDTH + i], position));
            least = fminf(least, distance_sq[i]);
        }
        if (!(active && least <= leaf_cutoff(slack))) return;
        tighten(least, slack);
        u32 chosen = 0;
#pragma unroll
        for (u32 i = 0; i < WIDTH; i++) chosen |= distance_sq[i] <= leaf_cutoff(slack) ? 1u << i : 0;
        if (++length <= LIST_LENGTH) list[length * stride] = make_uint2(block, chosen);
    }

    // Gives up, and says so, on queries that share too little: if a ball is wider than `max_radius`, or after
    // too many leaves. `upper` holds all the same. The whole warp must call this.
    __device__ bool search(const Surface& surface, const LocalPoint& point, bool active, float max_radius) {
        __shared__ u32 all_keys[BLOCK / 32][MAX_LEVELS][32];
        // For each open node, the keys of this thread's lane.
        u32(&keys)[MAX_LEVELS][32] = all_keys[threadIdx.x / 32];
        const u32 thread = threadIdx.x % 32, lane = thread % WIDTH;

        auto amid = [&](float value) {
            const float own = active ? value : float(NAN_F64), middle = 0.5f * (across<WIDTH>(own, Min()) + across<WIDTH>(own, Max()));
            return isnan(middle) ? 0.0f : middle;
        };
        const float4 middle = make_float4(amid(point.high.x), amid(point.high.y), amid(point.high.z), 0.0f);
        const float3 offset = point.relative_to(middle);
        const float away = sqrtf(fmaf(offset.z, offset.z, fmaf(offset.y, offset.y, offset.x * offset.x))) * GROWTH + 1.0f / float(FARTHEST);
        if (__any_sync(WARP, active && away > max_radius)) return false;
        // A face that matters to a query is within this of the middle.
        auto reach = [&] { return WithinUpper{across<WIDTH>(active ? (upper + away) * GROWTH : 0.0f, Max())}; };
        WithinUpper ball = reach();

        // Thread `i` holds the open node at depth `i`.
        u32 open_node = 0, depth = 0, block = 0;
        for (u32 leaves = 0; leaves < MAX_PACKET_LEAVES;) {
            const float4 anchor = __ldg(surface.anchors + block);
            const Lane seen = load_lane(surface, block, lane, make_float3(middle.x - anchor.x, middle.y - anchor.y, middle.z - anchor.z));
            if (block >= surface.first_leaf) {
                const u32 near = __ballot_sync(WARP, seen.link != NO_LINK && triangle_distance_sq(seen) <= ball.leaf_cutoff(anchor.w));
                visit(block, seen, near | near >> WIDTH, point.relative_to(anchor), anchor.w, active);
                ball = reach(), leaves++;
            } else {
                open_node = thread == depth ? block : open_node;
                keys[depth++][thread] = seen.link == NO_LINK ? NO_KEY : __float_as_uint(box_distance_sq(seen)) / WIDTH * WIDTH + lane;
            }

            for (bool is_needed = false; !is_needed;) {
                if (depth == 0) return true;
                u32& key = keys[depth - 1][thread];
                const u32 least = across<32>(key <= (__float_as_uint(ball.cutoff()) | WIDTH - 1) ? key : NO_KEY, Min());
                if (least == NO_KEY) {
                    depth--;
                    continue;
                }
                if (lane == least % WIDTH) key = NO_KEY;
                const u32 node = __shfl_sync(WARP, open_node, depth - 1);
                const Lane child = load_lane(surface, node, least % WIDTH, point.relative_to(__ldg(surface.anchors + node)));
                is_needed = __any_sync(WARP, active && box_distance_sq(child) <= cutoff());
                block = child.link;
            }
        }
        return false;
    }
};
