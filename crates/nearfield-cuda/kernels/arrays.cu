// Points that another library holds on the GPU, and the results that are left there for it.
// The details of a row are twins of the `nearfield` crate's index/mesh/{results,gradient}.rs, operation for operation.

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

// What only a closest point has.
struct ClosestColumns {
    const double* distance;
    signed char* feature;
    bool* on_boundary;
    Vec3* gradient;
    // Null if no sign is to be probed.
    Vec3* probe;
};

__device__ inline double rounding_of(const Triangle& triangle) {
    const Vec3 a = triangle.corners[0];
    const double size = fmax(max_abs(triangle.corners[1] - a), max_abs(triangle.corners[2] - a));
    return EPSILON_F64 * (4.0 * max_abs(a) + 64.0 * size);
}

__device__ inline Vec3 unit_along(Vec3 vector) { return unit_or_zero(vector / max_abs(vector)); }

__device__ inline Vec3 away(const Triangle& triangle, Vec3 point, u32 feature) {
    const Vec3 from = offset(triangle, point, feature);
    if (feature == FACE) return triangle.normal * (dot(from, triangle.normal) < 0.0 ? -1.0 : 1.0);
    if (feature < FIRST_EDGE) return unit_along(from);
    const Vec3 edge = triangle.corners[(feature + 1) % 3] - triangle.corners[feature % 3];
    return unit_along(cross(cross(edge, from), edge));
}

__device__ inline Vec3 any_normal(const Triangle& triangle, Vec3 pseudonormal) {
    if (!(pseudonormal == Vec3{})) return pseudonormal;
    if (!(triangle.normal == Vec3{})) return triangle.normal;
    Vec3 a = triangle.corners[0], b = triangle.corners[1], c = triangle.corners[2];
    put_longest_edge_first(a, b, c);
    return a == b ? Vec3{0.0, 0.0, 1.0} : perpendicular(unit_along(b - a));
}

extern "C" __global__ void describe_closest(Surface surface, const Vec3* points, const u32* faces, u32 count,
                                            Columns columns, ClosestColumns own) {
    u32 row = thread_index();
    if (row >= count) return;
    if (own.probe) own.probe[row] = everywhere(NAN_F64);
    if (faces[row] == NO_FACE) {
        own.feature[row] = -1, own.on_boundary[row] = false, own.gradient[row] = everywhere(NAN_F64);
        return columns.write_nothing(row);
    }
    const u32 face = faces[row];
    const Triangle& triangle = surface.triangles[face];
    u32 feature = closest(triangle, points[row]).feature;
    Vec3 weights, at = closest_point(triangle, points[row], feature, weights);
    const Vec3 normal = pseudonormal(surface, face, feature);
    columns.write(row, at, face, weights, normal);
    own.feature[row] = feature == FACE ? 2 : feature >= FIRST_EDGE;
    own.on_boundary[row] = is_on_boundary(surface, face, feature);
    const double distance = own.distance[row], rounding = rounding_of(triangle);
    if (fabs(distance) > rounding) {
        own.gradient[row] = away(triangle, points[row], feature) * (distance < 0.0 ? -1.0 : 1.0);
    } else {
        const Vec3 front = own.gradient[row] = any_normal(triangle, normal);
        if (own.probe) own.probe[row] = points[row] + front * (64.0 * rounding);
    }
}

extern "C" __global__ void turn_gradients(const double* probed, u32 count, Vec3* gradients) {
    u32 row = thread_index();
    if (row < count && probed[row] < 0.0) gradients[row] = gradients[row] * -1.0;
}

// `rays` has the ray of each hit. It is null if each ray has one.
extern "C" __global__ void describe_hits(Surface surface, const Vec3* origins, const Vec3* directions, const u32* rays,
                                         const u32* faces, u32 count, Columns columns) {
    u32 row = thread_index();
    if (row >= count) return;
    if (faces[row] == NO_FACE) return columns.write_nothing(row);
    const u32 ray = rays ? rays[row] : row;
    const Vec3 origin = origins[ray], direction = directions[ray];
    const u32 face = faces[row];
    const Triangle& triangle = surface.triangles[face];
    Vec3 a = triangle.corners[0], to_b = triangle.corners[1] - a, to_c = triangle.corners[2] - a;
    Vec3 across = cross(direction, origin - a);
    double share = 1.0 / dot(direction, cross(to_b, to_c));
    double at_b = dot(across, to_c) * share, at_c = -dot(across, to_b) * share;
    Vec3 weights = {1.0 - at_b - at_c, at_b, at_c};
    if (!(weights.x > 0.0 && weights.y > 0.0 && weights.z > 0.0)) {
        Ray(origin, direction).hit(triangle, &weights);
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
