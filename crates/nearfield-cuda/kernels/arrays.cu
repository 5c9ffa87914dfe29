// Points that another library holds on the GPU, and the results that are left there for it.
// The details of a row are twins of the `nearfield` crate's index/mesh/results.rs, operation for operation.

#include "block.cuh"
#include "cloud/bvh.cuh"
#include "surface.cuh"
#include "tensors.cuh"

extern "C" __global__ void gather_rows(Strided from, u32 count, Vec3* points) {
    u32 row = thread_index();
    if (row < count) points[row] = from.point(0, row);
}

// What a closest point and a ray's hit both have.
struct Columns {
    Vec3* point;
    long long* face;
    Vec3 *barycentric, *normal;

    __device__ void write(u32 row, Vec3 at, long long id, Vec3 weights, Vec3 unit_normal) const {
        point[row] = at, face[row] = id, barycentric[row] = weights, normal[row] = unit_normal;
    }

    __device__ void write_nothing(u32 row) const {
        Vec3 nothing = {NAN_F64, NAN_F64, NAN_F64};
        write(row, nothing, -1, nothing, nothing);
    }
};

extern "C" __global__ void describe_closest(Surface surface, const Vec3* points, const u32* faces, u32 count,
                                            Columns columns, signed char* kinds, bool* on_boundary) {
    u32 row = thread_index();
    if (row >= count) return;
    if (faces[row] == NO_FACE) {
        kinds[row] = -1, on_boundary[row] = false;
        return columns.write_nothing(row);
    }
    const u32 face = faces[row];
    const Triangle& triangle = surface.triangles[face];
    u32 feature = closest(triangle, points[row]).feature;
    Vec3 weights, at = closest_point(triangle, points[row], feature, weights);
    columns.write(row, at, face, weights, pseudonormal(surface, face, feature));
    kinds[row] = feature == FACE ? 2 : feature >= FIRST_EDGE;
    on_boundary[row] = is_on_boundary(surface, face, feature);
}

extern "C" __global__ void describe_hits(Surface surface, const Vec3* origins, const Vec3* directions,
                                         const u32* faces, u32 count, Columns columns) {
    u32 row = thread_index();
    if (row >= count) return;
    if (faces[row] == NO_FACE) return columns.write_nothing(row);
    const u32 face = faces[row];
    const Triangle& triangle = surface.triangles[face];
    Vec3 a = triangle.corners[0], to_b = triangle.corners[1] - a, to_c = triangle.corners[2] - a;
    Vec3 across = cross(directions[row], origins[row] - a);
    double share = 1.0 / dot(directions[row], cross(to_b, to_c));
    double at_b = dot(across, to_c) * share, at_c = -dot(across, to_b) * share;
    Vec3 weights = {1.0 - at_b - at_c, at_b, at_c};
    if (!(weights.x > 0.0 && weights.y > 0.0 && weights.z > 0.0)) {
        Ray(origins[row], directions[row]).hit(triangle, &weights);
    }
    columns.write(row, a + (to_b * weights.y + to_c * weights.z), face, weights, pseudonormal(surface, face, FACE));
}

extern "C" __global__ void drop_infinite(double* distances, u32 count) {
    u32 row = thread_index();
    if (row < count && isinf(distances[row])) distances[row] = NAN_F64;
}

extern "C" __global__ void count_entries(const long long* indices, u64 k, u32 count, u64* counts) {
    u32 row = thread_index();
    if (row < count) counts[row] = found_in(indices + row * k, k);
}

// A warp for each tile of counts. `totals` gets their sum and the largest, and then each tile's sum.
extern "C" __global__ void sum_counts(const u64* counts, u64 len, u64* totals) {
    u64 tile = thread_index() / 32, first = tile * SCAN_TILE, sum = 0, largest = 0;
    if (first >= len) return;
    for (u64 at = first + threadIdx.x % 32; at < min(len, first + SCAN_TILE); at += 32) {
        sum += counts[at];
        largest = max(largest, counts[at]);
    }
    if (largest > __ldcg(totals + 1)) atomicMax(totals + 1, largest);
    sum = running_sum(sum);
    if (threadIdx.x % 32 == 31) atomicAdd(totals, totals[2 + tile] = sum);
}

// Replaces each count by the sum of it and all before it.
extern "C" __global__ void accumulate_counts(u64* counts, u64 len, const u64* totals) {
    u64 tile = thread_index() / 32, first = tile * SCAN_TILE, sum = 0;
    if (first >= len) return;
    for (u64 earlier = threadIdx.x % 32; earlier < tile; earlier += 32) sum += totals[2 + earlier];
    sum = running_sum(sum);
    for (u64 at = first + threadIdx.x % 32; at < first + SCAN_TILE; at += 32) {
        sum = __shfl_sync(WARP, sum, 31) + running_sum(at < len ? counts[at] : 0);
        if (at < len) counts[at] = sum;
    }
}
