// Vectors in float64: the twin of nearfield-core's `Vec3`, operation for operation.
#pragma once

typedef unsigned int u32;
typedef unsigned long long u64;

#define WARP 0xffffffffu
#define INFINITY_F32 __int_as_float(0x7f800000)
#define INFINITY_F64 __longlong_as_double(0x7ff0000000000000ll)
#define NAN_F64 __longlong_as_double(0x7ff8000000000000ll)
#define MIN_POSITIVE_F64 0x1p-1022
#define EPSILON_F64 0x1p-52

struct Vec3 {
    double x, y, z;
};

__device__ inline double component(Vec3 a, u32 axis) { return axis == 0 ? a.x : axis == 1 ? a.y : a.z; }
__device__ inline Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline Vec3 operator*(Vec3 a, double k) { return {a.x * k, a.y * k, a.z * k}; }
__device__ inline Vec3 operator/(Vec3 a, double k) { return {a.x / k, a.y / k, a.z / k}; }
__device__ inline bool operator==(Vec3 a, Vec3 b) { return a.x == b.x && a.y == b.y && a.z == b.z; }
__device__ inline double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline double length_sq(Vec3 a) { return dot(a, a); }
__device__ inline double max_abs(Vec3 a) { return fmax(fmax(fabs(a.x), fabs(a.y)), fabs(a.z)); }
__device__ inline Vec3 everywhere(double value) { return {value, value, value}; }
__device__ inline Vec3 lowest(Vec3 a, Vec3 b) { return {fmin(a.x, b.x), fmin(a.y, b.y), fmin(a.z, b.z)}; }
__device__ inline Vec3 highest(Vec3 a, Vec3 b) { return {fmax(a.x, b.x), fmax(a.y, b.y), fmax(a.z, b.z)}; }

__device__ inline Vec3 cross(Vec3 a, Vec3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

__device__ inline Vec3 unit_or_zero(Vec3 a) {
    return length_sq(a) >= MIN_POSITIVE_F64 ? a / sqrt(length_sq(a)) : Vec3{0.0, 0.0, 0.0};
}

__device__ inline Vec3 perpendicular(Vec3 unit) {
    return unit_or_zero(cross(unit, fabs(unit.x) < 0.7 ? Vec3{1.0, 0.0, 0.0} : Vec3{0.0, 1.0, 0.0}));
}

// Bits that sort as the number does, and are above zero.
__device__ inline u64 sortable(double value) {
    long long bits = __double_as_longlong(value);
    return bits < 0 ? ~bits : bits | 1ull << 63;
}

__device__ inline Vec3 unsortable(const u64* coordinates) {
    auto number = [](u64 bits) { return __longlong_as_double(bits >> 63 ? bits ^ 1ull << 63 : ~bits); };
    return {number(coordinates[0]), number(coordinates[1]), number(coordinates[2])};
}

__device__ inline bool is_within(Vec3 a, double limit) {
    return fabs(a.x) <= limit && fabs(a.y) <= limit && fabs(a.z) <= limit;
}

__device__ inline u32 thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
