// Whether a face of a regular mesh meets another: twins of nearfield-core's `mesh::contact`.
#pragma once

#include "topology.cuh"
#include "traversal.cuh"

// Two triangles relative to the first corner, and the length that rounding could hide.
struct SideBySide {
    Vec3 p[3], q[3];
    double min_gap;

    __device__ SideBySide(const Triangle& first, const Triangle& second) {
        Vec3 low = {}, high = {};
#pragma unroll
        for (u32 i = 0; i < 3; i++) {
            p[i] = first.corners[i] - first.corners[0], q[i] = second.corners[i] - first.corners[0];
            low = lowest(low, lowest(p[i], q[i])), high = highest(high, highest(p[i], q[i]));
        }
        min_gap = CONTACT * max_abs(high - low);
    }

    __device__ bool separates(Vec3 axis) const {
        const Vec3 own = {dot(p[0], axis), dot(p[1], axis), dot(p[2], axis)}, other = {dot(q[0], axis), dot(q[1], axis), dot(q[2], axis)};
        auto low = [](Vec3 a) { return fmin(fmin(a.x, a.y), a.z); };
        auto high = [](Vec3 a) { return fmax(fmax(a.x, a.y), a.z); };
        const double gap = fmax(low(own) - high(other), low(other) - high(own));
        return gap > 0.0 && gap > min_gap * sqrt(length_sq(axis));
    }
};

// The separating-axis test.
__device__ __noinline__ bool are_apart(const Triangle& first, const Triangle& second) {
    const SideBySide both(first, second);
    auto edge = [](const Vec3(&corners)[3], u32 i) { return i == 0 ? corners[1] - corners[0] : i == 1 ? corners[2] - corners[1] : corners[0] - corners[2]; };
#pragma unroll 1
    for (u32 i = 0; i < 17; i++) {
        const Vec3 axis = i < 3   ? cross(first.normal, edge(both.p, i))
                          : i < 6 ? cross(second.normal, edge(both.q, i - 3))
                          : i < 8 ? (i == 6 ? first.normal : second.normal)
                                  : cross(edge(both.p, (i - 8) / 3), edge(both.q, (i - 8) % 3));
        if (both.separates(axis)) return true;
    }
    return false;
}

__device__ inline Triangle far_edge(const Triangle& triangle, u32 shared) {
    const Vec3 a = triangle.corners[(shared + 1) % 3], b = triangle.corners[(shared + 2) % 3];
    return {{a, b, b}, triangle.normal};
}

// Whether each passes clearly through the other.
__device__ __noinline__ bool cut(const Triangle& first, const Triangle& second) {
    const SideBySide both(first, second);
    const double tolerance = both.min_gap + 8.0 * EPSILON_F64 * max_abs(first.corners[0]);
    const Vec3 line = unit_or_zero(cross(first.normal, second.normal));
    // Both passages along the line of the two planes, cut down to their overlap.
    double from = -INFINITY_F64, to = INFINITY_F64;
    auto passes = [&](const Vec3(&corners)[3], Vec3 origin, Vec3 normal) {
        const double heights[3] = {dot(corners[0] - origin, normal), dot(corners[1] - origin, normal), dot(corners[2] - origin, normal)};
        if (!(fmax(fmax(heights[0], heights[1]), heights[2]) > tolerance && fmin(fmin(heights[0], heights[1]), heights[2]) < -tolerance)) return false;
        double low = INFINITY_F64, high = -INFINITY_F64;
#pragma unroll
        for (u32 a = 0; a < 3; a++) {
            const u32 b = (a + 1) % 3;
            if ((heights[a] > 0.0) == (heights[b] > 0.0)) continue;
            const double at = dot(corners[a] + (corners[b] - corners[a]) * (heights[a] / (heights[a] - heights[b])), line);
            low = fmin(low, at), high = fmax(high, at);
        }
        from = fmax(from, low), to = fmin(to, high);
        return true;
    };
    return passes(both.p, both.q[0], second.normal) && passes(both.q, both.p[0], first.normal) && to - from > tolerance;
}

// A traversal for the faces that one face may touch, or cut if it is a sheet's. It ends with the first.
struct Contacts {
    const Topology& mesh;
    const u32* flags;
    u32 face;
    bool is_sheet;
    // From the face's first corner to the others, in local space, and a bound on their size.
    float3 edges[2];
    float size;
    u32 leaves;
    bool has_contact;

    __device__ float cutoff() const { return 0.0f; }

    __device__ float score(const Place& place, const Lane& lane) const {
        const float3 at = place.position;
        const float scale = fabsf(at.x) + fabsf(at.y) + fabsf(at.z) + size + lane.shape.x + lane.shape.y + lane.shape.z;
        const float margin = 4.0f * RAY_MARGIN * scale + place.slack;
        auto is_beside = [&](float start, float4 axis, float low, float high) {
            axis.w = start;
            const float b = along(axis, edges[0]), c = along(axis, edges[1]);
            return fminf(start, fminf(b, c)) > high + margin || fmaxf(start, fmaxf(b, c)) < low - margin;
        };
        const float3 shape = lane.shape;
        const float3 low = place.is_leaf ? make_float3(-shape.x, 0.0f, 0.0f) : make_float3(-shape.x, -shape.y, -shape.z);
        const float3 high = place.is_leaf ? make_float3(shape.y, shape.z, 0.0f) : shape;
        const bool is_apart = is_beside(lane.point.x, lane.axes[0], low.x, high.x) || is_beside(lane.point.y, lane.axes[1], low.y, high.y) ||
                              is_beside(lane.point.z, lane.axes[2], low.z, high.z);
        return is_apart || lane.link == NO_LINK || has_contact || leaves > MAX_CONTACT_LEAVES ? INFINITY_F32 : 0.0f;
    }

    // Faces that share an edge are no pair, and those that share a vertex only if its star may overlap.
    __device__ bool meets(u32 other) const {
        u32 shared = 0, own_corner = 0, other_corner = 0;
#pragma unroll
        for (u32 i = 0; i < 9; i++) {
            if (mesh.corners[3 * face + i / 3] == mesh.corners[3 * other + i % 3]) shared++, own_corner = i / 3, other_corner = i % 3;
        }
        if (shared > 1) return false;
        if (shared == 1 && !(flags[mesh.corners[3 * face + own_corner]] & (FOLDED_STAR | WEAK_STAR | ON_BORDER))) return false;
        const Triangle &own = mesh.triangles[face], &theirs = mesh.triangles[other];
        if (is_sheet) return cut(own, theirs);
        if (shared == 0) return !are_apart(own, theirs);
        return !are_apart(theirs, far_edge(own, own_corner)) || !are_apart(own, far_edge(theirs, other_corner));
    }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
#pragma unroll
        for (const Lane& lane : lanes) {
            if (place.is_leaf && score(place, lane) == 0.0f) has_contact = meets(lane.link);
        }
        has_contact = across<TEAM>(u32(has_contact), Max());
        leaves += place.is_leaf;
    }
};
