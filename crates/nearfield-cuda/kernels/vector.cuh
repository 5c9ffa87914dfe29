// Vectors in float64: the twin of nearfield-core's `Vec3`, operation for operation.
#pragma once

typedef unsigned int u32;
typedef unsigned long long u64;

#define WARP 0xffffffffu
#define INFINITY_F32 __int_as_float(0x7f800000)
#define INFINITY_F64 __longlong_as_double(0x7ff0000000000000ll)
#define NAN_F64 __longlong_as_double(0x7ff8000000000000ll)

struct Vec3 {
    double x, y, z;
};

__device__ inline double component(Vec3 a, u32 axis) { return axis == 0 ? a.x : axis == 1 ? a.y : a.z; }
__device__ inline Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline Vec3 operator*(Vec3 a, double k) { return {a.x * k, a.y * k, a.z * k}; }
__device__ inline Vec3 operator/(Vec3 a, double k) { return {a.x / k, a.y / k, a.z / k}; }
__device__ inline double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline double length_sq(Vec3 a) { return dot(a, a); }

__device__ inline Vec3 cross(Vec3 a, Vec3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

__device__ inline Vec3 unit_or_zero(Vec3 a) {
    const double MIN_POSITIVE = 2.2250738585072014e-308;
    return length_sq(a) >= MIN_POSITIVE ? a / sqrt(length_sq(a)) : Vec3{0.0, 0.0, 0.0};
}

__device__ inline bool is_within(Vec3 a, double limit) {
    return fabs(a.x) <= limit && fabs(a.y) <= limit && fabs(a.z) <= limit;
}

__device__ inline u32 thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
