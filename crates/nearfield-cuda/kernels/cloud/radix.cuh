// One stable pass of a radix sort, in three kernels. A block of four warps takes a tile.
#pragma once

#include "../block.cuh"
#include "bvh.cuh"

#define DIGITS 256
#define ROUNDS (SORT_TILE / 128)

struct Pass {
    const u64* keys;
    const u32* indices;
    u64* sorted_keys;
    u32* sorted_indices;
    // A row for each digit, with an entry for each tile; then the total of each digit.
    u32* counts;
    u32 len, tiles, shift, padding;

    __device__ u32 digit(u64 key) const { return (key >> shift) % DIGITS; }
    __device__ u32* totals() const { return counts + DIGITS * tiles; }
};

extern "C" __global__ void count_digits(Pass pass) {
    __shared__ u32 counts[DIGITS];
    counts[threadIdx.x] = counts[threadIdx.x + 128] = 0;
    __syncthreads();
    u32 first = blockIdx.x * SORT_TILE + threadIdx.x, digits[ROUNDS];
#pragma unroll
    for (u32 i = 0; i < ROUNDS; i++) digits[i] = pass.digit(pass.keys[min(first + 128 * i, pass.len - 1)]);
#pragma unroll
    for (u32 i = 0; i < ROUNDS; i++) {
        if (first + 128 * i < pass.len) atomicAdd(counts + digits[i], 1);
    }
    __syncthreads();
    for (u32 digit = threadIdx.x; digit < DIGITS; digit += 128) {
        pass.counts[digit * pass.tiles + blockIdx.x] = counts[digit];
    }
}

// A block turns the counts of one digit into those of the earlier tiles.
extern "C" __global__ void sum_digits(Pass pass) {
    u32 *counts = pass.counts + blockIdx.x * pass.tiles, total = 0;
    for (u32 first = 0; first < pass.tiles; first += 128) {
        u32 tile = first + threadIdx.x;
        u32 before = sum_before(tile < pass.tiles ? counts[tile] : 0, total);
        if (tile < pass.tiles) counts[tile] = before;
    }
    if (threadIdx.x == 0) pass.totals()[blockIdx.x] = total;
}

// Each warp ranks a quarter of the tile, 32 keys at a time.
extern "C" __global__ void move_digits(Pass pass) {
    __shared__ u32 cursors[4][DIGITS];
    u32 warp = threadIdx.x / 32, lane = lane_index(), *own = cursors[warp];
    for (u32 digit = lane; digit < DIGITS; digit += 32) own[digit] = 0;

    u32 first = blockIdx.x * SORT_TILE + warp * 32 * ROUNDS + lane, ranks[ROUNDS];
    u64 keys[ROUNDS];
#pragma unroll
    for (u32 i = 0; i < ROUNDS; i++) keys[i] = first + 32 * i < pass.len ? pass.keys[first + 32 * i] : ~0ull;
#pragma unroll
    for (u32 i = 0; i < ROUNDS; i++) {
        u32 digit = pass.digit(keys[i]), alike = WARP;
        for (u32 bit = 1; bit < DIGITS; bit *= 2) {
            u32 have = __ballot_sync(WARP, digit & bit);
            alike &= digit & bit ? have : ~have;
        }
        __syncwarp();
        ranks[i] = own[digit] + __popc(alike & ((1u << lane) - 1));
        __syncwarp();
        if (alike >> lane == 1) own[digit] = ranks[i] + 1;
    }

    u32 total = 0;
    for (u32 digit = threadIdx.x; digit < DIGITS; digit += 128) {
        u32 start = sum_before(pass.totals()[digit], total) + pass.counts[digit * pass.tiles + blockIdx.x];
        for (u32 other = 0; other < 4; other++) {
            u32 count = cursors[other][digit];
            cursors[other][digit] = start;
            start += count;
        }
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < ROUNDS; i++) {
        if (first + 32 * i >= pass.len) break;
        u32 place = own[pass.digit(keys[i])] + ranks[i];
        pass.sorted_keys[place] = keys[i];
        pass.sorted_indices[place] = pass.indices[first + 32 * i];
    }
}
