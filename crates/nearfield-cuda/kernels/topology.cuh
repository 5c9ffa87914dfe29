// The connectivity of a regular mesh: see topology.cu. Half-edge `3 face + i` leaves corner `i`.
#pragma once

#include "surface.cuh"

const u32 NO_PARTNER = ~0u;

// What the host reads of one mesh's connectivity.
struct Census {
    u32 has_changed, is_irregular, free_edges, shells;
};

struct Topology {
    const Triangle* triangles;
    // For each corner the lowest vertex at its position, and for each half-edge its partner.
    u32 *corners, *across;
    // For each face the first of its shell.
    u32* shells;
    Census* census;
    u32 face_count, vertex_count;

    __device__ Topology of_item(size_t item) const {
        const size_t face = item * face_count;
        return {triangles + face, corners + 3 * face, across + 3 * face, shells + face, census + item, face_count, vertex_count};
    }

    __device__ bool has_face(u32 face) const { return corners[3 * face] != NO_VERTEX; }
    __device__ Vec3 position(u32 corner) const { return triangles[corner / 3].corners[corner % 3]; }
    __device__ bool leads(u32 half_edge, u32 from, u32 to) const;
};

__device__ inline u32 next_corner(u32 corner) { return corner % 3 == 2 ? corner - 2 : corner + 1; }

__device__ inline bool Topology::leads(u32 half_edge, u32 from, u32 to) const {
    return corners[half_edge] == from && corners[next_corner(half_edge)] == to;
}

// The flags of a vertex. The first two are the twins of `sign::Star`.
enum : u32 { FOLDED_STAR = 1, WEAK_STAR = 2, ON_BORDER = 4, NEAR_BORDER = 8, UNSURE = 16 };
