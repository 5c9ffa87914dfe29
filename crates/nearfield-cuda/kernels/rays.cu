// Winding numbers and ray casts, with a team for each query: twins of `cpu::ray`.

#include "winding.cuh"

// A tolerance of zero gives the exact sum over the boundary.
extern "C" __global__ void RESIDENT_BLOCKS(6)
winding_numbers(Surface surface, const Vec3* points, u32 count, double tolerance, double* numbers, TimeSlice slice) {
    u32 row = thread_index() / TEAM;
    Vec3 point = row < count ? points[row] : Vec3{};
    bool finite = row < count && is_within(point, LARGEST_COORDINATE);
    resumable(slice, [&](Coroutine& self) {
        double number = 0.0;
        bool has_number = false;
        self.restore(number, has_number);
        has_number = uniform(has_number);
        if (!has_number) number = winding_number(self, surface, SOLIDS, point, {Goal::WITHIN, tolerance}, finite);
        if (self.unwinds(number, false)) return;
        if (surface.boundary_length > 0) {
            const Angle curtain = curtain_angle(self, surface, point);
            if (self.unwinds(number, true)) return;
            number = curtain.taken_from(int(number));
        }
        if (row < count && threadIdx.x % TEAM == 0) numbers[row] = finite ? number : NAN_F64;
    });
}

extern "C" __global__ void RESIDENT_BLOCKS(6)
flag_inside(Surface surface, const Vec3* points, u32 count, bool* inside, TimeSlice slice) {
    u32 row = thread_index() / TEAM;
    Vec3 point = row < count ? points[row] : Vec3{};
    bool finite = row < count && is_within(point, LARGEST_COORDINATE);
    resumable(slice, [&](Coroutine& self) {
        double number = winding_number(self, surface, SOLIDS, point, {Goal::INSIDE, 0.0}, finite);
        if (!self.is_suspended && row < count && threadIdx.x % TEAM == 0) inside[row] = fabs(number) >= 0.5;
    });
}

struct Cast {
    const Surface& surface;
    Ray ray;
    float3 direction;
    // The distance along the ray at which its float32 twin starts.
    double skipped;
    float blur, upper;
    Best best;

    __device__ float score(const Place& place, const Lane& lane) const {
        auto slope = [&](float4 axis) { return fmaf(axis.z, direction.z, fmaf(axis.y, direction.y, axis.x * direction.x)); };
        return entry(place, lane, make_float3(slope(lane.axes[0]), slope(lane.axes[1]), slope(lane.axes[2])), blur);
    }

    __device__ float cutoff() const { return upper; }
    __device__ void offer(u32 face) { best.offer(face, {ray.hit(surface.triangles[face]), 0}); }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
#pragma unroll
        for (const Lane& lane : lanes) {
            if (place.is_leaf && score(place, lane) <= upper) offer(lane.link);
        }
        float reach = fmax(best.closest.distance - skipped, 0.0) * surface.outline->local_scale;
        upper = __uint_as_float(team_min(__float_as_uint(fminf(reach * GROWTH, UNBOUNDED) + blur)));
    }
};

extern "C" __global__ void first_hits(Surface surface, const Vec3* origins, const Vec3* directions, u32 count,
                                      double* distances, u32* faces, TimeSlice slice) {
    u32 row = thread_index() / TEAM;
    Ray ray(row < count ? origins[row] : Vec3{}, row < count ? directions[row] : Vec3{});
    // Margins grow with the distance of the ray's start, so a far one is moved up to the mesh.
    Vec3 position = surface.outline->local(ray.origin), way = ray.direction;
    double skipped = fmax(dot((surface.outline->min + surface.outline->max) * 0.5 - ray.origin, way) - surface.outline->diagonal, 0.0);
    double size = fmax(fmax(fabs(position.x), fabs(position.y)), fabs(position.z));
    Cast cast = {surface, ray, make_float3(way.x, way.y, way.z), skipped, float(size * 0x1p-46), UNBOUNDED, Best()};
    const LocalPoint start(position + way * (skipped * surface.outline->local_scale));
    resumable(slice, [&](Coroutine& self) {
        Best best = find_best(self, surface, start, ray.finite, size <= 0.5 * FARTHEST, cast);
        if (!self.is_suspended && row < count && threadIdx.x % TEAM == 0) {
            distances[row] = best.face == NO_FACE ? NAN_F64 : best.closest.distance;
            faces[row] = best.face;
        }
    });
}
