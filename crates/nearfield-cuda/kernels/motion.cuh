// The twin of nearfield-core's `Motion`, operation for operation.
#pragma once

#include "vector.cuh"

struct Motion {
    Vec3 rows[3], shift;

    __device__ Vec3 turn(Vec3 direction) const { return {dot(rows[0], direction), dot(rows[1], direction), dot(rows[2], direction)}; }
    __device__ Vec3 apply(Vec3 point) const { return turn(point) + shift; }
};
