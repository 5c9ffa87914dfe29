// Where the samples of a grid lie: the twin of nearfield-core's `Lattice`.
#pragma once

#include "vector.cuh"

struct Lattice {
    Vec3 origin, spacing;
    u32 nx, ny, nz, padding;

    __device__ u32 len(u32 axis) const { return axis == 0 ? nx : axis == 1 ? ny : nz; }

    __device__ double coordinate(u32 axis, u32 index) const {
        return component(origin, axis) + component(spacing, axis) * index;
    }

    __device__ Vec3 position(uint3 at) const { return {coordinate(0, at.x), coordinate(1, at.y), coordinate(2, at.z)}; }
    __device__ size_t offset(uint3 at) const { return ((size_t)at.x * ny + at.y) * nz + at.z; }
    __device__ uint3 clamp(uint3 at) const { return {min(at.x, nx - 1), min(at.y, ny - 1), min(at.z, nz - 1)}; }
};
