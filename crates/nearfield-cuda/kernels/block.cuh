// Reductions and scans over a warp or a block. All its threads must call these.
#pragma once

#include "vector.cuh"

// Over each group of `GROUP` neighbouring threads.
template <int GROUP, typename T, typename Combine>
__device__ inline T across(T value, Combine combine) {
#pragma unroll
    for (int step = GROUP / 2; step > 0; step /= 2) {
        value = combine(value, __shfl_xor_sync(WARP, value, step));
    }
    return value;
}

// The number of warps must be a power of two.
template <typename T, typename Combine>
__device__ inline T across_block(T value, Combine combine) {
    __shared__ T of_warp[32];
    const u32 warps = blockDim.x / 32;
    value = across<32>(value, combine);
    if (warps == 1) return value;
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[threadIdx.x % warps];
    for (u32 step = warps / 2; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(WARP, value, step));
    return value;
}

// The sum over this lane and those before it.
template <typename T>
__device__ inline T running_sum(T own) {
    for (u32 step = 1; step < 32; step *= 2) {
        T before = __shfl_up_sync(WARP, own, step);
        if (threadIdx.x % 32 >= step) own += before;
    }
    return own;
}

struct Min {
    __device__ float operator()(float a, float b) const { return fminf(a, b); }
    __device__ u32 operator()(u32 a, u32 b) const { return min(a, b); }
};

struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
    __device__ u64 operator()(u64 a, u64 b) const { return max(a, b); }
};

struct Sum {
    template <typename T>
    __device__ T operator()(T a, T b) const { return a + b; }
};
