// The gradients of `nearfield.torch`: twins of nearfield-core's `cpu::tensors`, which explains them.

#include "surface.cuh"
#include "tensors.cuh"

struct Jacobian {
    Vec3* directions;
    int* corners;
    Vec3* weights;
};

struct DistanceBatch {
    Clouds points;
    Floats distance;
    Jacobian jacobian;
    u64 items;
};

struct DistanceGradients {
    Jacobian jacobian;
    Strided slope;
    Floats of_points, of_vertices;
    u32 items, rows, point_step, vertex_step;
};

struct NeighborGradients {
    Clouds queries, points;
    const long long* index;
    Strided slope;
    Floats of_queries, of_points;
    u64 k;
    u32 items, is_squared;
    double mean_share;
};

// One array of all the items' points, with NaN for padding.
extern "C" __global__ void gather_items(Clouds clouds, Vec3* points) {
    if (thread_index() < clouds.rows) points[size_t(blockIdx.y) * clouds.rows + thread_index()] = clouds.at(blockIdx.y, thread_index());
}

// What a search has found for the rows of a batch.
struct Found {
    const Vec3* points;
    const double* distance;
    const u32* face;
    // The vertices of the meshes' faces.
    const u32* faces;
    // Two for each row, where the side of a point on the mesh is to be probed; else null.
    Vec3* probes;
    u32 meshes, is_signed;
};

extern "C" __global__ void describe_distances(Surface all, DistanceBatch batch, Found found) {
    const u32 item = blockIdx.y, mesh = found.meshes == 1 ? 0 : item;
    if (thread_index() >= batch.points.rows) return;
    const size_t row = size_t(item) * batch.points.rows + thread_index();
    const bool is_padding = thread_index() >= batch.points.length(item) && !batch.points.has_bad_length(item);
    const double distance = found.distance[row];
    batch.distance.set(row, is_padding ? 0.0 : distance);
    if (!batch.jacobian.directions) return;

    const Surface surface = all.of_item(mesh);
    const u32 face = found.face[row];
    Vec3 direction = {}, weights = {}, ahead = everywhere(NAN_F64), behind = ahead;
    if (face != NO_FACE) {
        const Triangle triangle = surface.triangles[face];
        const Vec3 point = found.points[row];
        const u32 feature = closest(triangle, point).feature;
        const Vec3 at = closest_point(triangle, point, feature, weights), offset = point - at;
        // Over a face the normal is the direction, and near it the offset is mostly rounding.
        const double height = feature == FACE ? dot(offset, triangle.normal) : max_abs(offset);
        const double step = PROBE_STEP * fmax(max_abs(surface.outline->min), max_abs(surface.outline->max));
        if (fabs(distance) > (found.is_signed ? ON_MESH * step : 0.0) && height != 0.0) {
            direction = (feature == FACE ? triangle.normal : direction_of(offset)) * ((distance < 0.0) == (height < 0.0) ? 1.0 : -1.0);
        } else if (found.is_signed) {
            direction = pseudonormal(surface, face, feature);
            ahead = at + direction * step, behind = at - direction * step;
        }
    }
    batch.jacobian.directions[row] = direction;
    if (found.probes) found.probes[2 * row] = ahead, found.probes[2 * row + 1] = behind;
    if (!batch.jacobian.corners) return;
    batch.jacobian.weights[row] = weights;
    for (u32 i = 0; i < 3; i++) {
        batch.jacobian.corners[3 * row + i] = face == NO_FACE ? 0 : found.faces[3 * (size_t(mesh) * surface.face_count + face) + i];
    }
}

// Reverses the directions along which the probes' distances fall.
extern "C" __global__ void turn_directions(const double* probed, u32 count, Vec3* directions) {
    const size_t row = thread_index();
    if (row < count && probed[2 * row] < 0.0 && probed[2 * row + 1] > 0.0) directions[row] = directions[row] * -1.0;
}

// A slope that is NaN where the direction is zero must not spoil the sums.
__device__ inline Vec3 term_of(Vec3 direction, double slope) {
    auto of = [&](double along) { return along != 0.0 ? along * slope : 0.0; };
    return {of(direction.x), of(direction.y), of(direction.z)};
}

extern "C" __global__ void distance_gradients(DistanceGradients batch) {
    const u32 item = blockIdx.y;
    if (thread_index() >= batch.rows) return;
    const size_t row = size_t(item) * batch.rows + thread_index();
    const Vec3 direction = batch.jacobian.directions[row];
    if (direction == Vec3{}) return;
    const Vec3 term = term_of(direction, batch.slope.number(item, thread_index(), 0));
    if (batch.of_points.start) batch.of_points.add(size_t(item) * batch.point_step + thread_index(), term);
    if (!batch.of_vertices.start) return;
    const Vec3 weights = batch.jacobian.weights[row];
    for (u32 i = 0; i < 3; i++) {
        const size_t vertex = size_t(item) * batch.vertex_step + batch.jacobian.corners[3 * row + i];
        if (component(weights, i) != 0.0) batch.of_vertices.add(vertex, term * -component(weights, i));
    }
}

extern "C" __global__ void neighbor_gradients(NeighborGradients batch) {
    const u32 item = blockIdx.y, row = thread_index(), length = batch.queries.length(item);
    if (row >= length) return;
    const Vec3 query = batch.queries.at(item, row);
    const long long* indices = batch.index + (size_t(item) * batch.queries.rows + row) * batch.k;
    const double share = batch.mean_share != 0.0 ? batch.mean_share / length : 1.0;
    Vec3 sum = {};
    for (u64 rank = 0; rank < batch.k && u64(indices[rank]) < batch.points.rows; rank++) {
        const Vec3 offset = query - batch.points.at(item, indices[rank]);
        const Vec3 term = term_of(batch.is_squared ? offset * 2.0 : direction_of(offset), share * batch.slope.number(item, row, rank));
        sum = sum + term;
        if (batch.of_points.start) batch.of_points.add(size_t(batch.points.own(item)) * batch.points.rows + indices[rank], term * -1.0);
    }
    if (batch.of_queries.start) batch.of_queries.add(size_t(batch.queries.own(item)) * batch.queries.rows + row, sum);
}
