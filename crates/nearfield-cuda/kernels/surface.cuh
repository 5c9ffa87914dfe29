// A prepared mesh on the card, and the sign of a distance: twins of nearfield-core's `surface`.
#pragma once

#include "geometry.cuh"

struct __align__(16) Face {
    Triangle triangle;
    u32 pseudonormals[6];
    int weight;
    u32 flags;
};

// The layout of `SurfaceView` in upload.rs.
struct Surface {
    // For each block, four rows of WIDTH: three axes with their offsets, then shape and link.
    const float4* rows;
    // For each block, its anchor and its slack.
    const float4* anchors;
    const Face* faces;
    const Vec3* pseudonormals;
    const double* rim_steps;
    const unsigned char* rim_joined;
    Vec3 local_origin;
    double local_scale;
    Vec3 min, max;
    double diagonal;
    Vec3 grid_origin;
    double grid_scale;
    u32 first_leaf, face_count, rim_length, padding;

    __device__ Vec3 local(Vec3 point) const { return (point - local_origin) * local_scale; }
};

enum Side { POSITIVE, NEGATIVE, ASK_WINDING };

__device__ inline Vec3 own_normal(const Face& face) { return face.triangle.normal * (face.flags & TURNED ? -1.0 : 1.0); }

// A vector along the pseudonormal, which `is_unit` if it is that itself.
__device__ inline Vec3 outward(const Surface& surface, const Face& face, u32 feature, bool& is_unit) {
    u32 index = feature == FACE ? OWN_NORMAL : face.pseudonormals[feature];
    is_unit = index == OWN_NORMAL || index < NEIGHBOUR;
    if (index < NEIGHBOUR) return surface.pseudonormals[index];
    return is_unit ? own_normal(face) : own_normal(face) + own_normal(surface.faces[index - NEIGHBOUR]);
}

__device__ inline Vec3 pseudonormal(const Surface& surface, const Face& face, u32 feature) {
    bool is_unit;
    Vec3 along = outward(surface, face, feature, is_unit);
    return is_unit ? along : unit_or_zero(along);
}

__device__ inline bool is_behind(const Surface& surface, const Face& face, Vec3 point, u32 feature) {
    bool is_unit;
    return dot(outward(surface, face, feature, is_unit), offset(face.triangle, point, feature)) < 0.0;
}

__device__ inline Side side(const Surface& surface, u32 method, Vec3 point, u32 id, Foot foot) {
    if (foot.distance == 0.0 || method == SIGN_UNSIGNED) return POSITIVE;
    if (method == SIGN_WINDING) return ASK_WINDING;
    const Face& face = surface.faces[id];
    bool behind = is_behind(surface, face, point, foot.feature);
    if (method == SIGN_NORMAL) return behind ? NEGATIVE : POSITIVE;
    if (foot.distance > surface.diagonal) return POSITIVE;
    if (face.flags & (DOUBTFUL << foot.feature)) return ASK_WINDING;
    return face.flags & (behind ? BACK_INSIDE : FRONT_INSIDE) ? NEGATIVE : POSITIVE;
}

// The nearest face so far; of equals, the lowest.
struct Best {
    u32 face = NO_FACE;
    Foot foot = {INFINITY_F64, 0};

    __device__ void offer(u32 other_face, Foot other) {
        if (other.distance < foot.distance || (other.distance == foot.distance && other_face < face)) {
            face = other_face;
            foot = other;
        }
    }
};
