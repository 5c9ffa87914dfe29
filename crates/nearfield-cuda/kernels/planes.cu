// Normals, and distances to local planes: twins of the `nearfield` crate's cloud/normals.rs and cloud/distance.rs.

#include "plane.cuh"

// The layout of `Rows` in cloud/planes.rs: `count` queries, with `k` entries each.
struct Rows {
    const Vec3 *cloud, *queries;
    const double* distances;
    const long long* indices;
    u64 k, count;

    __device__ Neighbors of(u32 row) const { return Neighbors(cloud, indices + row * k, k); }
};

// `towards` is a viewpoint, or else an axis whose largest component has the size 1.
extern "C" __global__ void fit_normals(Rows rows, Vec3 towards, u32 is_viewpoint, Vec3* normals) {
    u32 row = thread_index();
    if (row >= rows.count) return;
    Plane plane;
    Vec3 normal = {NAN_F64, NAN_F64, NAN_F64};
    if (plane.fit(rows.of(row))) {
        double leaning = dot(plane.normal, unit_or_zero(is_viewpoint ? towards - rows.queries[row] : towards));
        for (u32 axis = 0; axis < 4 && !(fabs(leaning) > plane.tilt); axis++) {
            leaning = axis < 3 ? component(plane.normal, axis) : 1.0;
        }
        // Adding zero turns -0 into 0.
        normal = plane.normal * copysign(1.0, leaning) + Vec3{};
    }
    normals[row] = normal;
}

extern "C" __global__ void plane_distances(Rows rows, double limit, double* distances) {
    u32 row = thread_index();
    if (row >= rows.count) return;
    Neighbors points = rows.of(row);
    double distance = rows.distances[row * rows.k];
    Plane plane;
    if (points.count == 0 || distance > limit) {
        distance = NAN_F64;
    } else if (plane.fit(points)) {
        double to_plane = sqrt(length_sq(plane.offset_from_disc(points, rows.queries[row])));
        if (!(to_plane >= distance)) distance = to_plane;
    }
    distances[row] = distance;
}
