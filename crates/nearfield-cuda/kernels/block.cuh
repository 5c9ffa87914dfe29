// Reductions, scans and ranks over a warp or a block. All its threads must call these.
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

// The sum of the values of a block's earlier threads. `total` gains that of all.
template <typename T>
__device__ inline T sum_before(T value, T& total) {
    __shared__ T of_warp[32];
    const T through = running_sum(value);
    T before = total + through - value;
    __syncthreads();
    if (threadIdx.x % 32 == 31) of_warp[threadIdx.x / 32] = through;
    __syncthreads();
    for (u32 warp = 0; warp < blockDim.x / 32; warp++) {
        before += warp < threadIdx.x / 32 ? of_warp[warp] : 0;
        total += of_warp[warp];
    }
    return before;
}

struct Min {
    __device__ float operator()(float a, float b) const { return fminf(a, b); }
    __device__ u32 operator()(u32 a, u32 b) const { return min(a, b); }
};

struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
    __device__ u32 operator()(u32 a, u32 b) const { return max(a, b); }
    __device__ u64 operator()(u64 a, u64 b) const { return max(a, b); }
};

struct Sum {
    template <typename T>
    __device__ T operator()(T a, T b) const { return a + b; }
};

// The point of the block's first thread whose point is not NaN, or else the origin.
__device__ inline Vec3 any_present(Vec3 own) {
    __shared__ Vec3 chosen;
    const u32 first = across_block(isnan(own.x) ? ~0u : threadIdx.x, Min());
    __syncthreads();
    if (threadIdx.x == first) chosen = own;
    __syncthreads();
    return first == ~0u ? Vec3{} : chosen;
}

// The functions below are for a block of SAMPLES threads, each of which holds one of a sample.

// This thread's place among `len`. The golden ratio keeps the sample out of step with any period.
__device__ inline u32 sampled(u32 len) {
    const u32 jitter = threadIdx.x * 0x9e3779b9u >> 24;
    return (u64(threadIdx.x) << 8 | jitter) * len / (SAMPLES << 8);
}

// Among the `count` values that are not NaN. No two threads have the same, and NaN comes last.
struct Rank {
    u32 own, count;
};

__device__ inline Rank rank_of(float value) {
    __shared__ uint4 keys[SAMPLES / 4];
    // The last bits of the value give way to the thread's number.
    const u32 bits = __float_as_uint(value), ordered = isnan(value) ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;
    const u32 key = ordered / SAMPLES * SAMPLES + threadIdx.x;
    __syncthreads();
    reinterpret_cast<u32*>(keys)[threadIdx.x] = key;
    Rank rank = {0, u32(__syncthreads_count(!isnan(value)))};
#pragma unroll 8
    for (const uint4 others : keys) rank.own += (others.x < key) + (others.y < key) + (others.z < key) + (others.w < key);
    return rank;
}

// A sample's box less its outliers, and its median. They mean nothing if the `count` is zero.
struct Bulk {
    Vec3 low, median, high;
    u32 count;
};

// Points that are NaN do not count. The others are no more than `size` apart.
__device__ inline Bulk bulk_of(Vec3 own, double size) {
    __shared__ double found[3][3];
    const Vec3 offset = (own - any_present(own)) * (0x1p60 / size);
    u32 count;
    for (u32 axis = 0; axis < 3; axis++) {
        const Rank rank = rank_of(component(offset, axis));
        const u32 outliers = (count = rank.count) / 50;
        if (rank.own == outliers) found[0][axis] = component(own, axis);
        if (rank.own == count / 2) found[1][axis] = component(own, axis);
        if (rank.own + outliers + 1 == max(count, 1)) found[2][axis] = component(own, axis);
    }
    __syncthreads();
    auto point = [&](u32 i) { return Vec3{found[i][0], found[i][1], found[i][2]}; };
    return {point(0), point(1), point(2), count};
}
