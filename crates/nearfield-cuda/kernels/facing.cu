// The nearest face among those that face as the query does: the twin of `cpu::closest::facing`.

#include "traversal.cuh"

struct Facing {
    const Surface& surface;
    const Vec3* fronts;
    Vec3 point, direction;
    double min_cosine;
    // In local units, no less than the distance to the nearest face that counts.
    float upper;
    Best best;

    __device__ float score(const Place&, const Lane& lane) const { return box_distance_sq(lane); }
    __device__ float cutoff() const { return (upper * GROWTH) * (upper * GROWTH); }

    __device__ void offer(u32 face) {
        if (dot(fronts[face], direction) > min_cosine) best.offer(face, closest(surface.triangles[face], point));
    }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
        const float reach = fmaf(upper, GROWTH, place.slack);
#pragma unroll
        for (const Lane& lane : lanes) {
            if (place.is_leaf && triangle_distance_sq(lane) <= reach * reach) offer(lane.link);
        }
        const float bound = float(best.closest.distance * surface.outline->local_scale) * GROWTH;
        upper = __uint_as_float(team_min(__float_as_uint(fminf(bound, upper))));
    }
};

extern "C" __global__ void nearest_facing(Surface surface, const Vec3* fronts, const Vec3* points, const Vec3* normals,
                                          u32 count, double min_cosine, double max_distance, double* distances,
                                          u32* faces, TimeSlice slice) {
    const u32 row = thread_index() / TEAM;
    const Vec3 point = row < count ? points[row] : Vec3{}, normal = row < count ? normals[row] : Vec3{};
    Facing search = {surface, fronts, point, unit_or_zero(normal), min_cosine, local_bound(surface, max_distance), Best()};
    const bool active = is_within(point, LARGEST_COORDINATE) && is_within(normal, LARGEST_COORDINATE) &&
                        length_sq(search.direction) > 0.0;
    const LocalPoint local(surface, point);
    resumable(slice, [&](Coroutine& self) {
        const Best best = find_best(self, surface, local, active, local.in_range, search);
        if (self.is_suspended || row >= count || threadIdx.x % TEAM != 0) return;
        const double distance = best.closest.distance;
        const bool is_found = best.face != NO_FACE && distance <= max_distance;
        const bool is_behind = is_found && distance > 0.0 &&
                               dot(fronts[best.face], offset(surface.triangles[best.face], point, best.closest.feature)) < 0.0;
        distances[row] = is_found ? (is_behind ? -distance : distance) : NAN_F64;
        faces[row] = is_found ? best.face : NO_FACE;
    });
}
