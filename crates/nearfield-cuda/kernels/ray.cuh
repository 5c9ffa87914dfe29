// The watertight test of a ray against a triangle.
#pragma once

#include "geometry.cuh"

__device__ inline Vec3 cycled(Vec3 a, u32 last) {
    return last == 0 ? Vec3{a.y, a.z, a.x} : last == 1 ? Vec3{a.z, a.x, a.y} : a;
}

// The twin of `geometry::Ray`.
struct Ray {
    Vec3 origin, direction, shear;
    u32 major;
    bool finite;

    __device__ Ray(Vec3 start, Vec3 towards) : origin(start) {
        double x = fabs(towards.x), y = fabs(towards.y), z = fabs(towards.z);
        major = (x < y || x < z) * (1 + (y < z));
        Vec3 turned = cycled(towards, major);
        double x_slope = turned.x / turned.z, y_slope = turned.y / turned.z;
        shear = {x_slope, y_slope, copysign(sqrt(x_slope * x_slope + y_slope * y_slope + 1.0), turned.z)};
        direction = cycled(Vec3{x_slope, y_slope, 1.0} * (1.0 / shear.z), (4 - major) % 3);
        finite = is_within(origin, LARGEST_COORDINATE) && isfinite(turned.z) && isfinite(shear.z);
    }

    __device__ Vec3 project(Vec3 corner) const {
        Vec3 at = cycled(corner - origin, major);
        return {at.x - shear.x * at.z, at.y - shear.y * at.z, shear.z * at.z};
    }

    // NaN for a miss.
    __device__ double hit(const Triangle& triangle, Vec3* weights = nullptr) const {
        Vec3 a = project(triangle.corners[0]), b = project(triangle.corners[1]), c = project(triangle.corners[2]);
        double u = edge_area(b.x, b.y, c.x, c.y), v = edge_area(c.x, c.y, a.x, a.y), w = edge_area(a.x, a.y, b.x, b.y);
        if (!((u >= 0.0 && v >= 0.0 && w >= 0.0) || (u <= 0.0 && v <= 0.0 && w <= 0.0))) return NAN_F64;
        double area = u + v + w, distance = (u * a.z + v * b.z + w * c.z) / area;
        if (weights) *weights = {fabs(u / area), fabs(v / area), fabs(w / area)};
        return distance >= 0.0 ? fabs(distance) : NAN_F64;
    }
};
