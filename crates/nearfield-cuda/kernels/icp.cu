// One step of point-to-plane ICP: the twin of nearfield-core's `backend::icp`.

#include "motion.cuh"
#include "surface.cuh"

struct Pairs {
    const Vec3* points;
    Vec3 *moved, *normals;
    double *residuals, *magnitudes, *distances;
    Motion motion;
    u64 count;

    __device__ void store(u32 row, bool exists, Vec3 normal, double residual) const {
        normals[row] = exists ? normal : Vec3{NAN_F64, NAN_F64, NAN_F64};
        residuals[row] = exists ? residual : NAN_F64;
        magnitudes[row] = exists ? fabs(residual) : NAN_F64;
        if (!exists) distances[row] = NAN_F64;
    }
};

extern "C" __global__ void move_points(Pairs pairs) {
    u32 row = thread_index();
    if (row < pairs.count) pairs.moved[row] = pairs.motion.turn(pairs.points[row]) + pairs.motion.shift;
}

extern "C" __global__ void pair_with_faces(Pairs pairs, Surface surface, const u32* faces) {
    u32 row = thread_index();
    if (row >= pairs.count) return;
    if (faces[row] == NO_FACE) return pairs.store(row, false, {}, 0.0);
    const u32 face = faces[row];
    const Triangle& triangle = surface.triangles[face];
    Vec3 point = pairs.moved[row];
    u32 feature = closest(triangle, point).feature;
    Vec3 normal = pseudonormal(surface, face, feature);
    bool exists = !is_on_boundary(surface, face, feature) && length_sq(normal) > 0.0;
    pairs.store(row, exists, normal, 0.5 * dot(normal, offset(triangle, point, feature)));
}

extern "C" __global__ void pair_with_points(Pairs pairs, const Vec3* points, const Vec3* normals,
                                            const long long* indices) {
    u32 row = thread_index();
    if (row >= pairs.count) return;
    if (indices[row] == NO_POINT) return pairs.store(row, false, {}, 0.0);
    Vec3 normal = normals[indices[row]];
    pairs.store(row, length_sq(normal) > 0.0, normal, dot(normal, pairs.moved[row] - points[indices[row]]));
}

const u32 ENTRIES_OF_PRODUCT = FIT_COLUMNS * FIT_COLUMNS;

// A block multiplies one tile of the matrix of rows by itself: each thread puts a row into shared
// memory, and then the first 144 each sum an entry of the product.
extern "C" __global__ void multiply_tiles(Pairs pairs, double max_residual, double max_distance, double* products) {
    // The last column is the weight. The odd length also keeps the writes in different banks.
    __shared__ double tile[FIT_TILE][FIT_COLUMNS + 1];
    u32 row = thread_index();
    double* own = tile[threadIdx.x];
    own[FIT_COLUMNS] = 0.0;
    if (row < pairs.count) {
        double residual = pairs.residuals[row], distance = pairs.distances[row];
        double a = residual / max_residual, b = distance / max_distance, root = (1.0 - a * a) * (1.0 - b * b);
        Vec3 lever = pairs.motion.turn(pairs.points[row]), normal = pairs.normals[row];
        Vec3* parts = (Vec3*)own;
        parts[0] = cross(lever, normal), parts[1] = normal, parts[2] = lever, parts[3] = {residual, distance, 1.0};
        if (fabs(a) < 1.0 && b < 1.0) own[FIT_COLUMNS] = root * root;
    }
    __syncthreads();
    if (threadIdx.x >= ENTRIES_OF_PRODUCT) return;
    u32 left = threadIdx.x / FIT_COLUMNS, right = threadIdx.x % FIT_COLUMNS;
    double sum = 0.0;
    for (const double* other : tile) {
        if (other[FIT_COLUMNS] > 0.0) sum += other[FIT_COLUMNS] * other[left] * other[right];
    }
    products[blockIdx.x * ENTRIES_OF_PRODUCT + threadIdx.x] = sum;
}

// A thread for each entry of each group's sum.
extern "C" __global__ void add_products(const double* products, u32 count, double* sums) {
    u32 first = thread_index() / ENTRIES_OF_PRODUCT * FIT_GROUP, entry = thread_index() % ENTRIES_OF_PRODUCT;
    if (first >= count) return;
    double sum = 0.0;
    for (u32 at = first; at < min(first + FIT_GROUP, count); at++) sum += products[at * ENTRIES_OF_PRODUCT + entry];
    sums[thread_index()] = sum;
}
