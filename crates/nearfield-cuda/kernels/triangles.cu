// Checks the arrays of a batch of meshes and makes their triangles: the twin of `mesh::surface`.
//
//   assemble          a thread for each face. Padding and faulty faces are absent: all NaN
//   frame             a block for each mesh: its local space, and the grid that queries are sorted by
//   find_originals    for a mesh with many duplicates of a face, which would all tie: the first of each
//   drop_duplicates   leaves the others out of the BVH

#include "block.cuh"
#include "hash.cuh"
#include "surface.cuh"
#include "tensors.cuh"

struct Meshes {
    Strided vertices, faces;
    u32 items, vertex_count, face_count, is_padded;
};

struct Assembly {
    Triangle* triangles;
    u32* faces;
    Centre* centres;
    Outline* outlines;
};

extern "C" __global__ void assemble(Meshes meshes, Assembly out) {
    const u32 item = blockIdx.y, face = thread_index();
    const size_t at = size_t(item) * meshes.face_count + face;
    Outline& outline = out.outlines[item];
    Vec3 corners[3], low = everywhere(INFINITY_F64), high = everywhere(-INFINITY_F64);
    bool is_present = face < meshes.face_count, is_degenerate = false;
    if (is_present) {
        long long indices[3];
#pragma unroll
        for (u32 i = 0; i < 3; i++) indices[i] = meshes.faces.integer(item, face, i);
        const bool is_padding = meshes.is_padded && (indices[0] & indices[1] & indices[2]) == -1;
        is_present = !is_padding;
#pragma unroll
        for (u32 i = 0; i < 3; i++) {
            const bool exists = u64(indices[i]) < meshes.vertex_count;
            corners[i] = exists ? meshes.vertices.point(item, indices[i]) : Vec3{};
            const bool is_finite = is_within(corners[i], LARGEST_COORDINATE);
            if (!exists && !is_padding) atomicMax(&outline.out_of_range, ~(3 * face + i));
            if (!is_finite) atomicMax(&outline.non_finite, ~(u64(indices[i]) << 32 | 3 * face + i));
            is_present &= exists && is_finite;
        }
#pragma unroll
        for (u32 i = 0; i < 3; i++) {
            out.faces[3 * at + i] = is_present ? indices[i] : NO_VERTEX;
            if (is_present) low = lowest(low, corners[i]), high = highest(high, corners[i]);
            else corners[i] = everywhere(NAN_F64);
        }
        const Triangle triangle = triangle_of(corners[0], corners[1], corners[2]);
        is_degenerate = is_present && length_sq(triangle.normal) == 0.0;
        out.triangles[at] = triangle;
        out.centres[at] = {(low + high) * 0.5, max_abs(high - low)};
    }
    const u32 present = __syncthreads_count(is_present), degenerate = __syncthreads_count(is_degenerate);
    if (present == 0) return;
    const double ends[6] = {high.x, high.y, high.z, -low.x, -low.y, -low.z};
#pragma unroll
    for (u32 i = 0; i < 6; i++) {
        const u64 end = across_block(sortable(ends[i]), Max());
        if (threadIdx.x == i && end > __ldcg(outline.ends + i)) atomicMax(outline.ends + i, end);
    }
    if (threadIdx.x == 0) atomicAdd(&outline.faces, present);
    if (threadIdx.x == 0 && degenerate > 0) atomicAdd(&outline.degenerate, degenerate);
}

// A sample of the faces' centres finds the bulk, so that a far face costs the others no precision.
extern "C" __global__ void __launch_bounds__(SAMPLES) frame(Meshes meshes, Assembly out) {
    Outline& outline = out.outlines[blockIdx.y];
    const Vec3 own = out.centres[size_t(blockIdx.y) * meshes.face_count + sampled(meshes.face_count)].at;
    const Vec3 min = unsortable(outline.ends + 3) * -1.0, max = unsortable(outline.ends);
    const double size = fmax(max_abs(max - min), SHORTEST_LENGTH);
    const double scale = __hiloint2double((2046 + LOCAL_SIZE_BITS - (__double2hiint(size) >> 20)) << 20, 0);
    const Bulk bulk = bulk_of(own, size);
    if (threadIdx.x > 0) return;
    const Vec3 low = bulk.count > 0 ? bulk.low : min, high = bulk.count > 0 ? bulk.high : max;
    outline.local_origin = bulk.count > 0 ? bulk.median : (min + max) * 0.5;
    outline.local_scale = scale;
    outline.min = min, outline.max = max;
    outline.diagonal = sqrt(length_sq(max - min));
    outline.grid_origin = low - (high - low) * 0.2;
    outline.grid_scale = (1u << AXIS_BITS) / (1.4 * max_abs(high - low));
    outline.bulk_size = scale * max_abs(high - low);
    if (const u32 corner = ~outline.out_of_range; outline.out_of_range) {
        outline.bad_index = meshes.faces.integer(blockIdx.y, corner / 3, corner % 3);
    }
}

// The slot with the first face that has the same corners, or this one's if there is none yet.
__device__ inline u32* slot_of_face(const Table& table, const Triangle* triangles, u32 face) {
    const Triangle& own = triangles[face];
    const u32 hash = hash_of(own.corners[0]) + 3 * hash_of(own.corners[1]) + 5 * hash_of(own.corners[2]);
    return table.enter(hash, face, [&](u32 other) { return has_same_corners(triangles[other], own); });
}

extern "C" __global__ void find_originals(Assembly out, u32 face_count, Table table) {
    const size_t first = size_t(blockIdx.y) * face_count;
    const u32 face = thread_index();
    if (face < face_count && is_present(out.centres[first + face])) {
        atomicMin(slot_of_face(table, out.triangles + first, face), face);
    }
}

extern "C" __global__ void drop_duplicates(Assembly out, u32 face_count, Table table) {
    const size_t first = size_t(blockIdx.y) * face_count;
    const u32 face = thread_index();
    if (face >= face_count || !is_present(out.centres[first + face])) return;
    if (*slot_of_face(table, out.triangles + first, face) != face) out.centres[first + face].at = everywhere(NAN_F64);
}

// The vertices that the faces use, for the host.
extern "C" __global__ void scatter_vertices(Surface all, const u32* faces, Vec3* vertices) {
    const u32 corner = thread_index();
    if (corner >= 3 * all.face_count) return;
    const u32 vertex = faces[size_t(blockIdx.y) * 3 * all.face_count + corner];
    if (vertex == NO_VERTEX) return;
    vertices[size_t(blockIdx.y) * all.vertex_count + vertex] = all.of_item(blockIdx.y).triangles[corner / 3].corners[corner % 3];
}
