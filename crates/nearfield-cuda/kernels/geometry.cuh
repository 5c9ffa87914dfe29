// The float64 routines: twins of nearfield-core's `geometry`, operation for operation.
// They are compiled with --fmad=false, so only an explicit fma() fuses.
#pragma once

#include "vector.cuh"

struct __align__(16) Triangle {
    Vec3 corners[3];
    Vec3 normal;
};

__device__ inline void put_longest_edge_first(Vec3& a, Vec3& b, Vec3& c) {
    const double from_a = length_sq(b - a), from_b = length_sq(c - b), from_c = length_sq(a - c);
    if (!(from_a < from_b || from_a < from_c)) return;
    const Vec3 first = a;
    if (from_b < from_c) a = c, c = b, b = first;
    else a = b, b = c, c = first;
}

// The twin of `Triangle::new`.
__device__ inline Triangle triangle_of(Vec3 a, Vec3 b, Vec3 c) {
    Triangle triangle = {{a, b, c}, {}};
    put_longest_edge_first(a, b, c);
    const Vec3 base = b - a, product = cross(base, c - a), normal = product - base * (dot(product, base) / length_sq(base));
    if (sqrt(length_sq(normal)) > 8.0 * EPSILON_F64 * length_sq(base)) triangle.normal = unit_or_zero(normal);
    return triangle;
}

__device__ inline double area_of(const Triangle& triangle) {
    const Vec3 a = triangle.corners[0];
    return 0.5 * fabs(dot(cross(triangle.corners[1] - a, triangle.corners[2] - a), triangle.normal));
}

// Bit for bit, so that a zero keeps its sign.
__device__ inline bool has_same_corners(const Triangle& a, const Triangle& b) {
    bool are_same = true;
#pragma unroll
    for (u32 i = 0; i < 9; i++) {
        are_same &= __double_as_longlong(component(a.corners[i / 3], i % 3)) == __double_as_longlong(component(b.corners[i / 3], i % 3));
    }
    return are_same;
}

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

// The twin of `Triangle::closest_point`.
__device__ inline Vec3 closest_point(const Triangle& triangle, Vec3 point, u32 feature, Vec3& weights) {
    if (feature == FACE) {
        auto area = [&](int start) {
            return dot(edge_view(triangle.corners[start], triangle.corners[(start + 1) % 3], point).across, triangle.normal);
        };
        Vec3 areas = {area(1), area(2), area(0)};
        weights = areas / (areas.x + areas.y + areas.z);
        return point - triangle.normal * dot(point - triangle.corners[0], triangle.normal);
    }
    u32 start = feature % 3, end = (feature + 1) % 3;
    Vec3 from = triangle.corners[start], edge = triangle.corners[end] - from;
    double share = feature < FIRST_EDGE ? 0.0 : dot(point - from, edge) / length_sq(edge);
    // By its bits, so that no max() takes the sign from a zero.
    share = __longlong_as_double(share < 0.0 ? 0 : __double_as_longlong(share > 1.0 ? 1.0 : share));
    auto weight = [&](u32 corner) { return corner == start ? 1.0 - share : corner == end ? share : 0.0; };
    weights = {weight(0), weight(1), weight(2)};
    return feature < FIRST_EDGE ? from : from + edge * share;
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

    // The twin of `Ray::crosses`.
    __device__ bool crosses(const Triangle& triangle, const Triangle& first) const {
        auto side = [&](Vec3 from, Vec3 to) {
            double area = edge_area(from.x, from.y, to.x, to.y);
#pragma unroll 1
            for (int i = 0; i < 3 && area == 0.0; i++) {
                const Vec3 towards = project(first.corners[i]);
                area = edge_area(to.x, to.y, towards.x, towards.y) + edge_area(towards.x, towards.y, from.x, from.y);
            }
            return area > 0.0;
        };
        const Vec3 a = project(triangle.corners[0]), b = project(triangle.corners[1]), c = project(triangle.corners[2]);
        const bool is_left = side(b, c);
        return side(c, a) == is_left && side(a, b) == is_left;
    }

    // NaN for a miss.
    __device__ double hit(const Triangle& triangle, Vec3* weights = nullptr) const {
        Vec3 a = project(triangle.corners[0]), b = project(triangle.corners[1]), c = project(triangle.corners[2]);
        double u = edge_area(b.x, b.y, c.x, c.y), v = edge_area(c.x, c.y, a.x, a.y), w = edge_area(a.x, a.y, b.x, b.y);
        // With two returns of NaN, NVRTC's output differs from run to run.
        double distance = -1.0;
        if ((u >= 0.0 && v >= 0.0 && w >= 0.0) || (u <= 0.0 && v <= 0.0 && w <= 0.0)) {
            const double area = u + v + w;
            distance = (u * a.z + v * b.z + w * c.z) / area;
            if (weights) *weights = {fabs(u / area), fabs(v / area), fabs(w / area)};
        }
        return distance >= 0.0 ? fabs(distance) : NAN_F64;
    }
};
