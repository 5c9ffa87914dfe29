// A sorted list of candidates for each thread: the twin of cpu/neighbors/shortlist.rs.
#pragma once

#include "bvh.cuh"

#define UNBOUNDED 0x7f7fffffu
#define NO_KEY 0xffffffffu
// The words from one key of a list to the next. Neither a list nor a rank then has a bank twice.
#define STRIDE 33

__device__ inline void exchange(u32& low, u32& high) {
    u32 least = min(low, high);
    high = max(low, high), low = least;
}

// Batcher's merge of the two sorted halves of the N keys that lie STEP apart from FIRST on.
template <int FIRST, int N, int STEP>
__device__ inline void merge_halves(u32* keys) {
    if constexpr (N == 2) {
        exchange(keys[FIRST], keys[FIRST + STEP]);
    } else {
        merge_halves<FIRST, N / 2, 2 * STEP>(keys);
        merge_halves<FIRST + STEP, N / 2, 2 * STEP>(keys);
#pragma unroll
        for (int i = 1; i < N - 1; i += 2) exchange(keys[FIRST + i * STEP], keys[FIRST + (i + 1) * STEP]);
    }
}

template <int FIRST, int N>
__device__ inline void sort_keys(u32* keys) {
    if constexpr (N > 1) {
        sort_keys<FIRST, N / 2>(keys);
        sort_keys<FIRST + N / 2, N / 2>(keys);
        merge_halves<FIRST, N, 1>(keys);
    }
}

// The largest key of a point that float64 may find as near as that of `key`.
__device__ inline u32 reach(u32 key, u32 number_mask, float slack) {
    float distance_sq = __uint_as_float(min(key | number_mask, UNBOUNDED));
    return __float_as_uint(fmaf(distance_sq, CLOUD_GROWTH, slack)) | number_mask;
}

struct Shortlist {
    // This thread's first key, and the first of its 16 places for keys that wait to be merged.
    u32 *keys, *waiting;
    u32 cutoff, number_mask;
    float slack;
    // The place of the last neighbour that is wanted, and the most keys.
    u32 last, room;
    // `len` is the same in all lanes. `waiting_end` counts words, 32 for each key.
    u32 len = 0, waiting_end = 0;

    __device__ void tighten(u32 key) { cutoff = min(cutoff, reach(key, number_mask, slack)); }

    // At most eight may come between two calls of `merge_above(8)`.
    __device__ void offer(u32 key) {
        if (key <= cutoff) waiting[waiting_end] = key, waiting_end += 32;
    }

    // If some lane has more than `count` keys waiting, every lane merges up to eight.
    __device__ void merge_above(u32 count) {
        if (!__any_sync(WARP, waiting_end > 32 * count)) return;
        u32 both[16];
#pragma unroll
        for (u32 i = 1; i <= 8; i++) both[7 + i] = waiting_end >= 32 * i ? waiting[waiting_end - 32 * i] : NO_KEY;
        waiting_end -= min(waiting_end, 32 * 8);
        sort_keys<8, 8>(both);

        for (u32 first = 0; first < room; first += 8) {
            u32* block = keys + first * STRIDE;
            bool is_new = first == len;
            if (is_new) {
                len += 8;
#pragma unroll
                for (u32 i = 0; i < 8; i++) block[i * STRIDE] = both[8 + i];
            } else if (__any_sync(WARP, both[8] < block[7 * STRIDE])) {
#pragma unroll
                for (u32 i = 0; i < 8; i++) both[i] = block[i * STRIDE];
                merge_halves<0, 16, 1>(both);
#pragma unroll
                for (u32 i = 0; i < 8; i++) block[i * STRIDE] = both[i];
            }
            if (last - first < 8) tighten(keys[last * STRIDE]);
            if (is_new || !__any_sync(WARP, both[8] <= cutoff)) break;
        }
    }

    // The number of keys up to the cut-off.
    __device__ u32 wanted() const {
        u32 count = len;
        while (count > 0 && keys[(count - 1) * STRIDE] > cutoff) count--;
        return count;
    }
};
