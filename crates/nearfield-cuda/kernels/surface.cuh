// A prepared mesh on the GPU, and the sign of a distance: twins of nearfield-core's `mesh`.
#pragma once

#include "geometry.cuh"

struct __align__(16) Links {
    u32 features[6];
    u32 boundary, turned;
};

struct __align__(8) Side {
    u32 flags;
    unsigned short solid_reach, sheet_reach;
};

struct __align__(8) Weight {
    int count;
    u32 group;
};

struct PatchNode;

// An array that the call does not need may be null.
struct Surface {
    // For each block, four rows of WIDTH: three axes with their offsets, then shape and link.
    const float4* rows;
    // For each block, its anchor and its slack.
    const float4* anchors;
    const Triangle* triangles;
    const Links* links;
    const Vec3* pseudonormals;
    const Side* sides;
    const Weight* weights;
    const double* boundary_steps;
    const unsigned char* boundary_joined;
    const u32* patch_roots;
    const PatchNode* patch_nodes;
    const double* patch_packs;
    Vec3 local_origin;
    double local_scale;
    Vec3 min, max;
    double diagonal;
    Vec3 grid_origin;
    double grid_scale;
    u32 first_leaf, face_count, boundary_length, group_count;

    __device__ Vec3 local(Vec3 point) const { return (point - local_origin) * local_scale; }
};

__device__ inline Vec3 own_normal(const Surface& surface, u32 face) {
    return surface.triangles[face].normal * (surface.links[face].turned ? -1.0 : 1.0);
}

// A vector along the pseudonormal. `is_unit` says whether it is normalised already.
__device__ inline Vec3 outward(const Surface& surface, u32 face, u32 feature, bool& is_unit) {
    u32 index = feature == FACE ? OWN_NORMAL : surface.links[face].features[feature];
    is_unit = index == OWN_NORMAL || index < NEIGHBOR;
    if (index < NEIGHBOR) return surface.pseudonormals[index];
    return is_unit ? own_normal(surface, face) : own_normal(surface, face) + own_normal(surface, index - NEIGHBOR);
}

__device__ inline Vec3 pseudonormal(const Surface& surface, u32 face, u32 feature) {
    bool is_unit;
    Vec3 along = outward(surface, face, feature, is_unit);
    return is_unit ? along : unit_or_zero(along);
}

__device__ inline bool is_behind(const Surface& surface, u32 face, Vec3 point, u32 feature) {
    bool is_unit;
    return dot(outward(surface, face, feature, is_unit), offset(surface.triangles[face], point, feature)) < 0.0;
}

__device__ inline bool is_on_boundary(const Surface& surface, u32 face, u32 feature) {
    return surface.links[face].boundary >> feature & 1;
}

// What the closest feature says of a sign, and what it leaves to winding numbers. A point in a solid
// is negative. For any other, the sheet's angle decides if it is asked for, and else IS_NEGATIVE.
enum : u32 { IS_NEGATIVE = 1, ASK_SOLIDS = 2, ASK_SHEET = 4, IN_ROOM = 8, FIRST_GROUP_BIT = 4 };

__device__ inline u32 verdict(const Surface& surface, u32 method, Vec3 point, u32 face, Closest closest) {
    if (closest.distance == 0.0 || method == SIGN_UNSIGNED) return 0;
    if (method == SIGN_WINDING) return ASK_SOLIDS;
    const Side side = method == SIGN_NORMAL ? Side{} : surface.sides[face];
    const bool behind = is_behind(surface, face, point, closest.feature);
    if (method == SIGN_NORMAL) return behind;

    const u32 reach = __float_as_uint(__double2float_rn(closest.distance * surface.local_scale)) >> 16;
    const bool doubtful = side.flags & UNRELIABLE << closest.feature || reach >= side.solid_reach;
    const bool ragged = side.flags & RAGGED << closest.feature || reach >= side.sheet_reach;
    if (!doubtful && !ragged) return (side.flags & FRONT_INSIDE << behind) != 0;
    if (!doubtful && side.flags & FRONT_INSIDE) return IS_NEGATIVE;
    if (!(side.flags & SHEET)) return ASK_SOLIDS;
    const u32 known = (doubtful ? ASK_SOLIDS : 0) | behind;
    if (!ragged) return known;
    return known | ASK_SHEET | (side.flags & ENCLOSES ? IN_ROOM : 0) | surface.weights[face].group << FIRST_GROUP_BIT;
}

// The nearest face so far; of equals, the lowest.
struct Best {
    u32 face = NO_FACE;
    Closest closest = {INFINITY_F64, 0};

    __device__ void offer(u32 other_face, Closest other) {
        if (other.distance < closest.distance || (other.distance == closest.distance && other_face < face)) {
            face = other_face;
            closest = other;
        }
    }
};
