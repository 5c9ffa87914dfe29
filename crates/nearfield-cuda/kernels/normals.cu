// The pseudonormals of a batch of regular meshes whose faces all have an area: the twin of
// nearfield-core's `sign::normals`, operation for operation.
//
//   key_corners     keys by which a stable sort gives each vertex its star, in ascending order
//   link_faces      where each feature's pseudonormal is
//   weigh_corners   each corner's angle
//   sum_stars       each vertex's pseudonormal, and the kind of its star

#include "topology.cuh"

// `flags` has one for each vertex, and starts as zeros.
extern "C" __global__ void key_corners(Topology all, u64* keys, u32* half_edges, u32* flags) {
    const Topology mesh = all.of_item(blockIdx.y);
    const u32 half_edge = thread_index();
    if (half_edge >= 3 * mesh.face_count) return;
    const size_t at = size_t(blockIdx.y) * 3 * mesh.face_count + half_edge, first = size_t(blockIdx.y) * mesh.vertex_count;
    const bool exists = mesh.has_face(half_edge / 3);
    keys[at] = exists ? first + mesh.corners[half_edge] : u64(gridDim.y) * mesh.vertex_count;
    half_edges[at] = half_edge;
    // Every vertex of a border has a free edge that leaves it.
    if (exists && mesh.across[half_edge] == NO_PARTNER) flags[first + mesh.corners[half_edge]] = ON_BORDER;
}

extern "C" __global__ void link_faces(Topology all, const u32* flags, Links* links) {
    const Topology mesh = all.of_item(blockIdx.y);
    const u32 face = thread_index();
    if (face >= mesh.face_count || !mesh.has_face(face)) return;
    Links own = {};
#pragma unroll
    for (u32 i = 0; i < 3; i++) {
        const u32 vertex = mesh.corners[3 * face + i], partner = mesh.across[3 * face + i];
        own.features[i] = vertex;
        own.features[FIRST_EDGE + i] = partner == NO_PARTNER ? OWN_NORMAL : NEIGHBOR | partner / 3;
        own.boundary |= (flags[size_t(blockIdx.y) * mesh.vertex_count + vertex] != 0) << i | (partner == NO_PARTNER) << (FIRST_EDGE + i);
    }
    links[size_t(blockIdx.y) * mesh.face_count + face] = own;
}

// The twin of `lanes::angle`.
__device__ inline double angle(double y, double x) {
    double run = fabs(x);
    for (int halving = 0; halving < 3; halving++) run += sqrt(run * run + y * y);
    const double slope = y / fmax(run, MIN_POSITIVE_F64);
    double sum = 0.0;
#pragma unroll
    for (int n = 10; n >= 0; n--) sum = -(sum * (slope * slope)) + 1.0 / (2 * n + 1);
    const double acute = slope * 8.0 * sum;
    return x < 0.0 ? -acute + PI : acute;
}

extern "C" __global__ void weigh_corners(Topology all, Vec3* angles) {
    if (thread_index() >= all.face_count) return;
    const size_t face = size_t(blockIdx.y) * all.face_count + thread_index();
    const Triangle triangle = all.triangles[face];
    const Vec3 a = triangle.corners[0], b = triangle.corners[1], c = triangle.corners[2];
    const double twice_area = fabs(dot(cross(b - a, c - a), triangle.normal));
    const double at_a = angle(twice_area, dot(b - a, c - a)), at_b = angle(twice_area, dot(c - b, a - b));
    angles[face] = {at_a, at_b, -at_a + PI - at_b};
}

// The thread at the first of a vertex's `len` sorted corners sums them.
extern "C" __global__ void sum_stars(Topology all, const u64* keys, const u32* half_edges, u32 len, const double* angles,
                                     Vec3* pseudonormals, u32* flags) {
    const u32 first = thread_index(), items = len / (3 * all.face_count);
    if (first >= len || (first > 0 && keys[first - 1] == keys[first])) return;
    const u64 vertex = keys[first];
    const u32 item = vertex / all.vertex_count;
    if (item == items) return;
    const Topology mesh = all.of_item(item);
    auto normal = [&](u32 at) { return mesh.triangles[half_edges[at] / 3].normal; };
    Vec3 sum = {};
    double weight = 0.0;
    u32 end = first;
    for (; end < len && keys[end] == vertex; end++) {
        const double angle = angles[size_t(item) * 3 * mesh.face_count + half_edges[end]];
        sum = sum + normal(end) * angle, weight += angle;
    }
    const Vec3 unit = end == first + 1 ? normal(first) : unit_or_zero(sum);
    pseudonormals[vertex] = unit;

    double cosine = 1.0;
    for (u32 at = first; at < end; at++) cosine = fmin(cosine, dot(normal(at), unit));
    if (length_sq(sum) <= (WEAK * weight) * (WEAK * weight)) {
        flags[vertex] |= WEAK_STAR;
    } else if (weight >= 3.9 * PI * cosine) {
        const Vec3 aside = perpendicular(unit), hub = mesh.position(half_edges[first]);
        u32 turns = 0;
        for (u32 at = first; at < end; at++) {
            const u32 from = next_corner(half_edges[at]), to = next_corner(from);
            turns += dot(mesh.position(from) - hub, aside) < 0.0 && dot(mesh.position(to) - hub, aside) >= 0.0;
        }
        if (cosine < 1e-3 || turns != 1) flags[vertex] |= FOLDED_STAR;
    }
}
