// The float64 routines: twins of nearfield-core's `geometry`, operation for operation.
// They are compiled with --fmad=false, so only an explicit fma() fuses.
#pragma once

#include "vector.cuh"

struct __align__(16) Triangle {
    Vec3 corners[3];
    Vec3 normal;
};

struct Closest {
    double distance;
    u32 feature;
};

struct EdgeView {
    double along;
    Vec3 across;
    double length_sq;
    bool spans;
    bool nearly_spans;
};

__device__ inline EdgeView edge_view(Vec3 start, Vec3 end, Vec3 point) {
    Vec3 edge = end - start, from_middle = (point - start) + (point - end);
    double along = dot(from_middle, edge), edge_sq = length_sq(edge);
    bool has_length = edge_sq > SHORTEST_LENGTH * SHORTEST_LENGTH;
    bool spans = fabs(along) < edge_sq && has_length;
    bool nearly_spans = fabs(along) < edge_sq * STRETCH && has_length;
    return {along, cross(edge, from_middle), edge_sq, spans, nearly_spans};
}

__device__ inline Closest closest(const Triangle triangle, Vec3 point) {
    EdgeView views[3];
    bool within = true;
    int spanned = 0;
#pragma unroll
    for (int i = 0; i < 3; i++) {
        views[i] = edge_view(triangle.corners[i], triangle.corners[(i + 1) % 3], point);
        within &= dot(views[i].across, triangle.normal) > 0.0;
        spanned += views[i].nearly_spans;
    }
    if (within && spanned >= 2) {
        return {fabs(dot(point - triangle.corners[0], triangle.normal)), FACE};
    }
    double min_sq = INFINITY_F64;
    u32 feature = 0;
#pragma unroll
    for (int i = 0; i < 3; i++) {
        double distance_sq;
        u32 nearest;
        if (views[i].spans) {
            distance_sq = length_sq(views[i].across) / (4.0 * views[i].length_sq);
            nearest = FIRST_EDGE + i;
        } else {
            bool at_end = views[i].along > 0.0;
            distance_sq = at_end ? length_sq(point - triangle.corners[(i + 1) % 3])
                                 : length_sq(point - triangle.corners[i]);
            nearest = at_end ? (i + 1) % 3 : i;
        }
        if (distance_sq < min_sq) {
            min_sq = distance_sq;
            feature = nearest;
        }
    }
    return {sqrt(min_sq), feature};
}

__device__ inline Vec3 offset(const Triangle& triangle, Vec3 point, u32 feature) {
    bool is_edge = feature >= FIRST_EDGE && feature != FACE;
    u32 start = feature % 3, end = is_edge ? (feature + 1) % 3 : start;
    return (point - triangle.corners[start]) + (point - triangle.corners[end]);
}

__device__ inline double edge_area(double ax, double ay, double bx, double by) {
    double product = ay * bx;
    return fma(ax, by, -product) + fma(-ay, bx, product);
}

__device__ inline int edge_side(double area, double ax, double ay, double bx, double by) {
    double value = area != 0.0 ? area : ay != by ? ay - by : bx - ax;
    return (value > 0.0) - (value < 0.0);
}

__device__ inline int crossing(const Triangle& triangle, Vec3 point) {
    Vec3 a = triangle.corners[0] - point, b = triangle.corners[1] - point,
         c = triangle.corners[2] - point;
    double u = edge_area(b.x, b.y, c.x, c.y), v = edge_area(c.x, c.y, a.x, a.y),
           w = edge_area(a.x, a.y, b.x, b.y);
    int side = edge_side(u, b.x, b.y, c.x, c.y);
    bool covers = side == edge_side(v, c.x, c.y, a.x, a.y) && side == edge_side(w, a.x, a.y, b.x, b.y);
    bool above = (u * a.z + v * b.z + w * c.z) * side > 0.0;
    return covers && above ? side : 0;
}

__device__ inline Vec3 cycled(Vec3 a, u32 last) {
    return last == 0 ? Vec3{a.y, a.z, a.x} : last == 1 ? Vec3{a.z, a.x, a.y} : a;
}

// The watertight test of a ray against a triangle: the twin of `geometry::Ray`.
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
