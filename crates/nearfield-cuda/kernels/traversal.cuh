// The depth-first traversal of a mesh's BVH. A team of neighbouring threads shares a query, and splits each block's lanes.
//
// A warp's teams stay in step, so every thread of a warp must call these functions together.
#pragma once

#include "block.cuh"
#include "resumable.cuh"
#include "surface.cuh"

// The lanes of a block that each thread takes.
const int SHARE = WIDTH / TEAM;

// The twin of `LocalSpace::bound`.
__device__ inline float local_bound(const Surface& surface, double distance) {
    return fminf(float(distance * surface.outline->local_scale) * GROWTH, UNBOUNDED);
}

__device__ inline u32 team_min(u32 value) { return across<TEAM>(value, Min()); }

__device__ inline Best best_of_team(Best best) {
    for (int step = TEAM / 2; step > 0; step /= 2) {
        u32 face = __shfl_xor_sync(WARP, best.face, step);
        best.offer(face, {__shfl_xor_sync(WARP, best.closest.distance, step),
                          __shfl_xor_sync(WARP, best.closest.feature, step)});
    }
    return best;
}

// A position in local space, as a float32 and what that rounded away.
struct LocalPoint {
    float3 high, low;
    bool in_range;

    LocalPoint() = default;
    __device__ LocalPoint(const Surface& surface, Vec3 point) : LocalPoint(surface.outline->local(point)) {}

    __device__ explicit LocalPoint(Vec3 position) {
        high = make_float3(position.x, position.y, position.z);
        low = make_float3(position.x - high.x, position.y - high.y, position.z - high.z);
        in_range = is_within(position, FARTHEST);
    }

    __device__ float3 relative_to(float4 anchor) const {
        return make_float3((high.x - anchor.x) + low.x, (high.y - anchor.y) + low.y, (high.z - anchor.z) + low.z);
    }
};

// One lane of a block, with the query in its frame.
struct Lane {
    float3 point;
    float4 axes[3];
    float3 shape;
    u32 link;
};

__device__ inline float along(float4 axis, float3 position) {
    return fmaf(axis.z, position.z, fmaf(axis.y, position.y, fmaf(axis.x, position.x, axis.w)));
}

// `position` is the query as seen from the block's anchor.
__device__ inline Lane lane_of(float4 u, float4 v, float4 w, float4 rest, float3 position) {
    return {make_float3(along(u, position), along(v, position), along(w, position)),
            {u, v, w}, make_float3(rest.x, rest.y, rest.z), __float_as_uint(rest.w)};
}

__device__ inline Lane load_lane(const Surface& surface, u32 block, u32 lane, float3 position) {
    const float4* rows = surface.rows + (size_t)block * (4 * WIDTH) + lane;
    return lane_of(__ldg(rows), __ldg(rows + WIDTH), __ldg(rows + 2 * WIDTH), __ldg(rows + 3 * WIDTH), position);
}

__device__ inline u32 link(const Surface& surface, u32 block, u32 lane) {
    return __float_as_uint(__ldg(&surface.rows[(size_t)block * (4 * WIDTH) + 3 * WIDTH + lane].w));
}

__device__ inline float box_distance_sq(const Lane& lane) {
    float x = fmaxf(fabsf(lane.point.x) - lane.shape.x, 0.0f);
    float y = fmaxf(fabsf(lane.point.y) - lane.shape.y, 0.0f);
    float z = fmaxf(fabsf(lane.point.z) - lane.shape.z, 0.0f);
    return fmaf(z, z, fmaf(y, y, x * x));
}

// Good to two roundings, for a value that is normal and below 2^126.
__device__ inline float reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

__device__ inline float triangle_distance_sq(const Lane& lane) {
    const float MIN_POSITIVE = 1.17549435e-38f;
    float3 point = lane.point;
    float width = point.x < 0.0f ? lane.shape.x : lane.shape.y, height = lane.shape.z;
    float beside = fabsf(point.x), down = height - fmaxf(point.y, 0.0f), below = fminf(point.y, 0.0f);
    float slant_sq = fmaf(width, width, fmaf(height, height, MIN_POSITIVE));
    float share = __saturatef(fmaf(beside, width, down * height) * reciprocal(slant_sq));
    float out = fmaxf(fmaf(-share, width, beside), 0.0f), up = fmaxf(fmaf(share, height, -down), 0.0f);
    return fmaf(up, up, fmaf(out, out, fmaf(below, below, point.z * point.z)));
}

// What a visitor is told of the block that its team is at.
struct Place {
    u32 block;
    bool is_leaf;
    // The query as seen from the anchor.
    float3 position;
    float slack;
};

// Calls `visitor` at every leaf that it cannot rule out: depth first, and lowest score first.
//
//   float score(Place, Lane)      a lower bound for a box: not negative, infinite for an unused lane
//   float cutoff()                the finite score above which a box cannot matter; it may only fall
//   void visit(Place, Lane[])     called by the whole warp when any team is at a leaf
//
// Each thread keeps its own share of the open children. A key sorts them by level, deepest first,
// and then by the leading bits of the score; its last bits name the thread. The caller saves the visitor.
template <typename Visitor>
__device__ inline void traverse(Coroutine& self, const Surface& surface, const LocalPoint& point, bool active,
                                Visitor& visitor) {
    const u32 STEP = 1u << 28, NOTHING = 0xffffffffu;
    static_assert(MAX_LEVELS < 15, "a key has four bits for the level");
    const u32 member = threadIdx.x % TEAM;
    auto key_bits = [](float score) { return __float_as_uint(score) >> 7 << 4; };

    uint2 stack[SHARE * MAX_LEVELS + 1];
    uint2 top = make_uint2(NOTHING, 0);
    int depth = 0;
    u32 block = 0, level = 14 * STEP;
    if (self.restore(top, depth, block, level, active)) self.restore_array(stack, depth);
    for (u32 step = 1; __any_sync(WARP, active); step++) {
        if (self.is_due(step)) {
            self.save_array(stack, depth);
            return self.save(top, depth, block, level, active);
        }
        float4 anchor = __ldg(surface.anchors + block);
        Place place = {block, active && block >= surface.first_leaf, point.relative_to(anchor), anchor.w};
        Lane lanes[SHARE];
#pragma unroll
        for (int i = 0; i < SHARE; i++) lanes[i] = load_lane(surface, block, i * TEAM + member, place.position);
        if (__any_sync(WARP, place.is_leaf)) visitor.visit(place, lanes);

        u32 limit = key_bits(visitor.cutoff()) | 15;
        if (active && !place.is_leaf) {
            uint2 children[SHARE];
#pragma unroll
            for (int i = 0; i < SHARE; i++) {
                children[i] = make_uint2(key_bits(visitor.score(place, lanes[i])), lanes[i].link);
#pragma unroll
                for (int j = i; j > 0; j--) {
                    uint2 a = children[j - 1], b = children[j];
                    children[j - 1] = a.x < b.x ? b : a;
                    children[j] = a.x < b.x ? a : b;
                }
            }
#pragma unroll
            for (int i = 0; i < SHARE; i++) {
                if (children[i].x <= limit) {
                    if (top.x != NOTHING) stack[depth++] = top;
                    top = make_uint2(level | children[i].x | member, children[i].y);
                }
            }
        }

        auto pop = [&] { top = depth > 0 ? stack[--depth] : make_uint2(NOTHING, 0); };
        while (top.x != NOTHING && top.x % STEP > limit) pop();
        u32 least = team_min(top.x);
        block = __shfl_sync(WARP, top.y, least % TEAM, TEAM);
        active = least != NOTHING;
        level = least / STEP * STEP - STEP;
        if (active && top.x == least) pop();
    }
}

// The best face of a visitor that has `offer(face)`, `best`, and the `upper` bound behind its cut-off.
// A query that is not `in_range` of float32 is offered every face.
template <typename Visitor>
__device__ inline Best find_best(Coroutine& self, const Surface& surface, const LocalPoint& point, bool active,
                                 bool in_range, Visitor& visitor) {
    u32 offered = 0;
    self.restore(offered, visitor.upper, visitor.best);
    offered = uniform(offered);
    if (offered == 0) traverse(self, surface, point, active && in_range, visitor);
    if (!self.is_suspended && __any_sync(WARP, active && !in_range)) {
        while (offered < surface.face_count) {
            const u32 face = offered + threadIdx.x % TEAM;
            if (active && !in_range && face < surface.face_count) visitor.offer(face);
            if (self.is_due((offered += TEAM) / TEAM)) break;
        }
    }
    return self.unwinds(offered, visitor.upper, visitor.best) ? Best() : best_of_team(visitor.best);
}
