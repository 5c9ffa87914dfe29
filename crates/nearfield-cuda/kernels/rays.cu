// Winding numbers and ray casts, with a team for each query: twins of `cpu::rays`.

#include "elementary.cuh"
#include "winding.cuh"

extern "C" __global__ void winding_numbers(Surface surface, const Vec3* points, u32 count, double* numbers) {
    u32 row = thread_index() / TEAM;
    Vec3 point = row < count ? points[row] : Vec3{};
    bool usable = is_within(point, LARGEST_COORDINATE);
    int halves = crossed_halves(surface, point, row < count && usable);
    double rest = 0.0;
    if (surface.rim_length > 0) {
        Angle curtain = curtain_angle(surface, point);
        halves -= curtain.half_turns;
        bool snaps = curtain.im <= SNAP * fabs(curtain.re);
        rest = snaps ? curtain.re < 0.0 : elementary::upper_angle(curtain.im, curtain.re) / PI;
    }
    if (row < count && threadIdx.x % TEAM == 0) numbers[row] = usable ? 0.5 * (halves - rest) : NAN_F64;
}

__device__ inline Vec3 cycled(Vec3 a, u32 last) {
    return last == 0 ? Vec3{a.y, a.z, a.x} : last == 1 ? Vec3{a.z, a.x, a.y} : a;
}

// The twin of `geometry::Ray`.
struct Ray {
    Vec3 origin, direction, shear;
    u32 major;
    bool usable;

    __device__ Ray(Vec3 start, Vec3 towards) : origin(start) {
        double x = fabs(towards.x), y = fabs(towards.y), z = fabs(towards.z);
        major = (x < y || x < z) * (1 + (y < z));
        Vec3 turned = cycled(towards, major);
        double x_slope = turned.x / turned.z, y_slope = turned.y / turned.z;
        shear = {x_slope, y_slope, copysign(sqrt(x_slope * x_slope + y_slope * y_slope + 1.0), turned.z)};
        direction = cycled(Vec3{x_slope, y_slope, 1.0} * (1.0 / shear.z), (4 - major) % 3);
        usable = is_within(origin, LARGEST_COORDINATE) && isfinite(turned.z) && isfinite(shear.z);
    }

    __device__ Vec3 project(Vec3 corner) const {
        Vec3 at = cycled(corner - origin, major);
        return {at.x - shear.x * at.z, at.y - shear.y * at.z, shear.z * at.z};
    }

    // NaN for a miss.
    __device__ double hit(const Triangle& triangle) const {
        Vec3 a = project(triangle.corners[0]), b = project(triangle.corners[1]), c = project(triangle.corners[2]);
        double u = edge_area(b.x, b.y, c.x, c.y), v = edge_area(c.x, c.y, a.x, a.y), w = edge_area(a.x, a.y, b.x, b.y);
        if (!((u >= 0.0 && v >= 0.0 && w >= 0.0) || (u <= 0.0 && v <= 0.0 && w <= 0.0))) return NAN_F64;
        double distance = (u * a.z + v * b.z + w * c.z) / (u + v + w);
        return distance >= 0.0 ? fabs(distance) : NAN_F64;
    }
};

struct Cast {
    const Surface& surface;
    Ray ray;
    float3 direction;
    // The distance along the ray at which its float32 twin starts.
    double skipped;
    float blur, horizon;
    Best best;

    __device__ float score(const Place& place, const Lane& lane) const {
        auto slope = [&](float4 axis) { return fmaf(axis.z, direction.z, fmaf(axis.y, direction.y, axis.x * direction.x)); };
        return entry(place, lane, make_float3(slope(lane.axes[0]), slope(lane.axes[1]), slope(lane.axes[2])), blur);
    }

    __device__ float cutoff() const { return horizon; }
    __device__ void offer(u32 face) { best.offer(face, {ray.hit(surface.faces[face].triangle), 0}); }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
#pragma unroll
        for (const Lane& lane : lanes) {
            if (place.is_leaf && score(place, lane) <= horizon) offer(lane.link);
        }
        float reach = fmax(best.foot.distance - skipped, 0.0) * surface.local_scale;
        horizon = __uint_as_float(team_min(__float_as_uint(fminf(reach * GROWTH, UNBOUNDED) + blur)));
    }
};

extern "C" __global__ void first_hits(Surface surface, const Vec3* origins, const Vec3* directions, u32 count,
                                      double* distances, u32* faces) {
    u32 row = thread_index() / TEAM;
    Ray ray(row < count ? origins[row] : Vec3{}, row < count ? directions[row] : Vec3{});
    // Margins grow with the distance of the ray's start, so a far one is moved up to the mesh.
    Vec3 position = surface.local(ray.origin), way = ray.direction;
    double skipped = fmax(dot((surface.min + surface.max) * 0.5 - ray.origin, way) - surface.diagonal, 0.0);
    double size = fmax(fmax(fabs(position.x), fabs(position.y)), fabs(position.z));
    Cast cast = {surface, ray, make_float3(way.x, way.y, way.z), skipped, float(size * 0x1p-46), UNBOUNDED, Best()};
    bool in_range = size <= 0.5 * FARTHEST;
    walk(surface, LocalPoint(position + way * (skipped * surface.local_scale)), ray.usable && in_range, cast);
    if (ray.usable && !in_range) {
        for (u32 face = threadIdx.x % TEAM; face < surface.face_count; face += TEAM) cast.offer(face);
    }
    Best best = best_of_team(cast.best);
    if (row < count && threadIdx.x % TEAM == 0) {
        distances[row] = best.face == NO_FACE ? NAN_F64 : best.foot.distance;
        faces[row] = best.face;
    }
}
