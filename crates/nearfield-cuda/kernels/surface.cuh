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

const u32 NO_VERTEX = ~0u;

// The middle of a face's box, and that box's longest side. A face whose centre is NaN is not in the BVH.
struct __align__(16) Centre {
    Vec3 at;
    double size;
};

__device__ inline bool is_present(const Centre& centre) { return !isnan(centre.at.x); }

// What the build finds out about a mesh. It stays on the GPU, so that a query need not wait for it.
struct Outline {
    Vec3 local_origin;
    double local_scale;
    Vec3 min, max;
    double diagonal;
    Vec3 grid_origin;
    double grid_scale;
    // The longest side of the box less its outliers, in local space.
    double bulk_size;
    // The highest coordinates, and then the highest negated ones, as `sortable` gives them.
    u64 ends[6];
    // Of the faces in the order that they had before they moved: see order.cu.
    long long spread;
    // The first fault of each kind, with its bits flipped, or zero: a vertex and its corner, and a corner.
    u64 non_finite;
    long long bad_index;
    u32 out_of_range;
    // The faces that are no padding, those that have no area, and whether one has many duplicates.
    u32 faces, degenerate, has_duplicates;

    __device__ Vec3 local(Vec3 point) const { return (point - local_origin) * local_scale; }
    __device__ bool is_valid() const { return faces > 0 && !non_finite && !out_of_range; }
};

// What signs distances. An array that the method does not read may be null.
struct Signs {
    const Links* links;
    const Vec3* pseudonormals;
    const Side* sides;
    // Null if every face counts once, in group 0.
    const Weight* weights;
    const u32* patch_roots;
    const PatchNode* patch_nodes;
    const double* patch_packs;
    u32 group_count, method;

    __device__ Weight weight(u32 face) const { return weights ? weights[face] : Weight{1, 0}; }
};

// A mesh, or the first of a batch.
struct Surface {
    // For each block, four rows of WIDTH: three axes with their offsets, then shape and link.
    const float4* rows;
    // For each block, its anchor and its slack.
    const float4* anchors;
    const Triangle* triangles;
    const Outline* outline;
    Signs signs;
    // Those of each item, if they are not the first one's at a regular stride.
    const Signs* item_signs;
    const double* boundary_steps;
    const unsigned char* boundary_joined;
    u32 first_leaf, block_count, face_count, vertex_count, boundary_length, padding;

    __device__ Surface of_item(size_t item) const {
        Surface own = *this;
        own.rows += item * block_count * (4 * WIDTH), own.anchors += item * block_count;
        own.triangles += item * face_count, own.outline += item;
        own.signs.links += item * face_count, own.signs.pseudonormals += item * vertex_count;
        if (item_signs) own.signs = item_signs[item];
        return own;
    }
};

// The twin of `Side::reach`, for a length of the input.
__device__ inline u32 reach_of(const Surface& surface, double length) {
    return __float_as_uint(__double2float_rn(length * surface.outline->local_scale)) >> 16;
}

__device__ inline Vec3 own_normal(const Surface& surface, u32 face) {
    return surface.triangles[face].normal * (surface.signs.links[face].turned ? -1.0 : 1.0);
}

// A vector along the pseudonormal. `is_unit` says whether it is normalised already.
__device__ inline Vec3 outward(const Surface& surface, u32 face, u32 feature, bool& is_unit) {
    u32 index = feature == FACE ? OWN_NORMAL : surface.signs.links[face].features[feature];
    is_unit = index == OWN_NORMAL || index < NEIGHBOR;
    if (index < NEIGHBOR) return surface.signs.pseudonormals[index];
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
    return surface.signs.links[face].boundary >> feature & 1;
}

// What the closest feature says of a sign, and what it leaves to winding numbers. A point in a solid
// is negative. For any other, the sheet's angle decides if it is asked for, and else IS_NEGATIVE.
enum : u32 { IS_NEGATIVE = 1, ASK_SOLIDS = 2, ASK_SHEET = 4, IN_ROOM = 8, FIRST_GROUP_BIT = 4 };

__device__ inline u32 verdict(const Surface& surface, Vec3 point, u32 face, Closest closest) {
    const u32 method = surface.signs.method;
    if (closest.distance == 0.0 || method == SIGN_UNSIGNED) return 0;
    if (method == SIGN_WINDING) return ASK_SOLIDS;
    const Side side = method == SIGN_NORMAL ? Side{} : surface.signs.sides[face];
    const bool behind = is_behind(surface, face, point, closest.feature);
    if (method == SIGN_NORMAL) return behind;

    const u32 reach = reach_of(surface, closest.distance);
    const bool grazes = reach < GRAZING_REACH && side.solid_reach != UNLIMITED_REACH;
    const bool doubtful = side.flags & UNRELIABLE << closest.feature || reach >= side.solid_reach || grazes;
    const bool ragged = side.flags & RAGGED << closest.feature || reach >= side.sheet_reach;
    if (!doubtful && !ragged) return (side.flags & FRONT_INSIDE << behind) != 0;
    if (!doubtful && side.flags & FRONT_INSIDE) return IS_NEGATIVE;
    if (!(side.flags & SHEET)) return ASK_SOLIDS;
    const u32 known = (doubtful ? ASK_SOLIDS : 0) | behind;
    if (!ragged) return known;
    return known | ASK_SHEET | (side.flags & ENCLOSES ? IN_ROOM : 0) | surface.signs.weight(face).group << FIRST_GROUP_BIT;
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
