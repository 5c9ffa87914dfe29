// Where the pseudonormals of a regular mesh give the default sign: twins of nearfield-core's `sign::sides`
// and `sign::reach`, for a mesh that is all solids or one sheet.
//
// A solid's flags only save rays, so they need not be the host's: here every face has a probe of its
// own. A sheet's flags decide signs, and are the host's or else `Doubts` says so.
//
//   find_contacts                              whether each face touches another
//   place_probes, judge_solids, mark_solids    the winding number in front of each face, and its reach
//   judge_sheet, mark_sheet                    where a sheet is ragged

#include "contact.cuh"

struct Doubts {
    // The leaves that the search for contacts has visited.
    u64 leaves;
    // Whether it gave up on a face, or rounding could decide a flag.
    u64 is_unsure;
};

struct Marking {
    Topology mesh;
    // For each vertex.
    u32* flags;
    // For each face. `fronts` first says whether it has a contact.
    int* fronts;
    Side* sides;
    Doubts* doubts;
};

const int UNCLEAN = 0x7fffffff;

extern "C" __global__ void find_contacts(Surface surface, Marking marking, u32 is_sheet) {
    const u32 face = min(thread_index() / TEAM, surface.face_count - 1);
    const bool exists = face == thread_index() / TEAM && marking.mesh.has_face(face);
    const Triangle& triangle = surface.triangles[face];
    auto edge = [&](u32 corner) { return (triangle.corners[corner] - triangle.corners[0]) * surface.outline->local_scale; };
    const Vec3 b = edge(1), c = edge(2);
    Contacts contacts = {marking.mesh, marking.flags, face, is_sheet != 0, {make_float3(b.x, b.y, b.z), make_float3(c.x, c.y, c.z)},
                         float(3.0 * fmax(max_abs(b), max_abs(c))), 0, false};
    resumable(TimeSlice{nullptr, nullptr, nullptr, nullptr, nullptr, 0, 0, 1}, [&](Coroutine& self) {
        traverse(self, surface, LocalPoint(surface, triangle.corners[0]), exists, contacts);
    });
    const bool gave_up = contacts.leaves > MAX_CONTACT_LEAVES;
    if (exists && threadIdx.x % TEAM == 0) marking.fronts[face] = contacts.has_contact || gave_up ? UNCLEAN : 0;
    if (gave_up) marking.doubts->is_unsure = 1;
    const u32 leaves = across_block(contacts.leaves, Sum()) / TEAM;
    if (is_sheet && threadIdx.x == 0) atomicAdd(&marking.doubts->leaves, u64(leaves));
}

// The twin of `sides::shape`. Bit `i` is for the edge that leaves corner `i`.
struct Shape {
    double width, length;
    u32 free = 0, folded = 0;

    __device__ Shape(const Topology& mesh, u32 face) {
        const Triangle triangle = mesh.triangles[face];
        const Vec3 a = triangle.corners[0], b = triangle.corners[1], c = triangle.corners[2];
        length = sqrt(fmax(fmax(length_sq(b - a), length_sq(c - b)), length_sq(a - c)));
        width = 2.0 * area_of(triangle) / fmax(length, SHORTEST_LENGTH);
        for (u32 i = 0; i < 3; i++) {
            const u32 partner = mesh.across[3 * face + i];
            free |= (partner == NO_PARTNER) << i;
            if (partner == NO_PARTNER) continue;
            const Vec3 own = triangle.normal, other = mesh.triangles[partner / 3].normal;
            folded |= (length_sq(own + other) <= (2.0 * WEAK) * (2.0 * WEAK) || (width < THIN * length && dot(own, other) < -0.5)) << i;
        }
    }

    __device__ bool is_sliver() const { return width <= SLIVER * length; }
};

// Sets a flag at both ends of some of a face's edges.
__device__ inline void flag_ends(const Marking& marking, u32 face, u32 edges, u32 flag) {
    const u32 at_corners = edges | edges << 1 | edges >> 2;
    for (u32 i = 0; i < 3; i++) {
        if (at_corners >> i & 1) atomicOr(marking.flags + marking.mesh.corners[3 * face + i], flag);
    }
}

__device__ inline u32 flags_of_corners(const Marking& marking, u32 face) {
    const u32* corners = marking.mesh.corners + 3 * face;
    const volatile u32* flags = marking.flags;
    return flags[corners[0]] | flags[corners[1]] | flags[corners[2]];
}

// A point just in front of each face that is sound and has no contact, and else NaN. A fold weakens its ends.
extern "C" __global__ void place_probes(Marking marking, Vec3* probes) {
    const u32 face = thread_index();
    if (face >= marking.mesh.face_count) return;
    probes[face] = everywhere(NAN_F64);
    if (!marking.mesh.has_face(face)) return;
    const Shape shape(marking.mesh, face);
    flag_ends(marking, face, shape.folded, WEAK_STAR);
    if (marking.fronts[face] == UNCLEAN || shape.is_sliver() || shape.free) return;
    const Triangle& triangle = marking.mesh.triangles[face];
    const Vec3 a = triangle.corners[0];
    const Vec3 probe = a + ((triangle.corners[1] - a) + (triangle.corners[2] - a)) * (1.0 / 3.0) + triangle.normal * (1e-3 * shape.width);
    const Closest found = closest(triangle, probe);
    if (found.feature == FACE && dot(probe - a, triangle.normal) > 0.5 * found.distance) probes[face] = probe;
}

// How far from a point the winding number changes by less than `margin`, but for its steps at faces. By
// the Biot-Savart law, a free edge adds at most its length over 4 pi times its squared distance to the gradient.
__device__ inline double steady_radius(Vec3 point, double margin, const Vec3* ends, u32 free_edges) {
    double slope = 0.0, least_gap = INFINITY_F64;
    for (u32 edge = 0; edge < free_edges; edge++) {
        const Vec3 a = ends[2 * edge], b = ends[2 * edge + 1];
        const double length = sqrt(length_sq(b - a)), gap = sqrt(length_sq((a + b) * 0.5 - point)) - 0.5 * length;
        slope += length / (gap * gap), least_gap = fmin(least_gap, gap);
    }
    return least_gap > 0.0 ? margin / (slope / (4.0 * PI) + margin / least_gap) : 0.0;
}

// Given each probe's nearest face and winding number, and both ends of each free edge.
extern "C" __global__ void judge_solids(Surface surface, Marking marking, const Vec3* probes, const u32* nearest,
                                        const double* numbers, const Vec3* ends, u32 free_edges) {
    const u32 face = thread_index();
    if (face >= marking.mesh.face_count || !marking.mesh.has_face(face)) return;
    const double number = numbers[face], margin = 0.5 - PROBE_TOLERANCE - fabs(number - rint(number));
    double reach = 0.0;
    if (nearest[face] == face && margin > 0.0 && !(flags_of_corners(marking, face) & WEAK_STAR)) {
        double radius_sq = 0.0;
        for (const Vec3& corner : surface.triangles[face].corners) radius_sq = fmax(radius_sq, length_sq(corner - probes[face]));
        reach = fmin(steady_radius(probes[face], margin, ends, free_edges) - sqrt(radius_sq), surface.outline->diagonal);
    }
    marking.fronts[face] = reach > 0.0 ? int(rint(number)) : UNCLEAN;
    marking.sides[face] = {0, (unsigned short)reach_of(surface, fmax(reach, 0.0)), UNLIMITED_REACH};
    if (!(reach > 0.0)) flag_ends(marking, face, 7, UNSURE);
}

extern "C" __global__ void mark_solids(Marking marking) {
    const u32 face = thread_index();
    if (face >= marking.mesh.face_count || !marking.mesh.has_face(face) || marking.fronts[face] == UNCLEAN) return;
    const int front = marking.fronts[face];
    u32 flags = (front != 0 ? FRONT_INSIDE : 0) | (front + 1 != 0 ? BACK_NEGATIVE : 0);
    for (u32 i = 0; i < 3; i++) {
        if (marking.flags[marking.mesh.corners[3 * face + i]]) flags |= UNRELIABLE << i;
        if (marking.fronts[marking.mesh.across[3 * face + i] / 3] != front) flags |= UNRELIABLE << (FIRST_EDGE + i);
    }
    marking.sides[face].flags = flags;
}

extern "C" __global__ void judge_sheet(Marking marking) {
    const u32 face = thread_index();
    if (face >= marking.mesh.face_count || !marking.mesh.has_face(face)) return;
    const Shape shape(marking.mesh, face);
    flag_ends(marking, face, marking.fronts[face] == UNCLEAN ? 7 : shape.free | shape.folded, UNSURE);
    if (flags_of_corners(marking, face) & ON_BORDER) flag_ends(marking, face, 7, NEAR_BORDER);
}

// With the twin of `sheets::faces`. `way` is the unit normal of a sheet that is mostly flat, and else zero.
extern "C" __global__ void mark_sheet(Surface surface, Marking marking, Vec3 way, u32 is_ragged) {
    const u32 face = thread_index();
    if (face >= marking.mesh.face_count || !marking.mesh.has_face(face)) return;
    const Shape shape(marking.mesh, face);
    Side side = {SHEET | BACK_NEGATIVE, UNLIMITED_REACH, UNLIMITED_REACH};
    if (flags_of_corners(marking, face) & NEAR_BORDER) {
        const double cosine = dot(surface.triangles[face].normal, way);
        if (!is_ragged && length_sq(way) > 0.0 && fabs(cosine) < CLEAR_SHARE) marking.doubts->is_unsure = 1;
        if (is_ragged || cosine < 0.0) side.sheet_reach = reach_of(surface, TRUSTED_SIZES * shape.length);
    }
    if (shape.is_sliver() || marking.fronts[face] == UNCLEAN) side.flags |= RAGGED * ALL_FEATURES;
    for (u32 i = 0; i < 3; i++) {
        if (marking.flags[marking.mesh.corners[3 * face + i]] & (WEAK_STAR | UNSURE)) side.flags |= RAGGED << i;
        if ((shape.free | shape.folded) >> i & 1 || marking.fronts[marking.mesh.across[3 * face + i] / 3] == UNCLEAN) {
            side.flags |= RAGGED << (FIRST_EDGE + i);
        }
    }
    marking.sides[face] = side;
}
