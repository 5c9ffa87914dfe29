// A warp's sort of any length, in place.
#pragma once

#include "../resumable.cuh"

// A bitonic sort whose comparisons all face one way. `order(low, high)` puts two places in order.
template <typename Order>
__device__ inline void bitonic_sort(Coroutine& self, u64 len, Order order) {
    const u32 PAIRS_PER_STEP = 1024;
    u64 size = 2, gap = 1, first = 0;
    self.restore(size, gap, first);
    for (u32 step = 1; size < 2 * len; step++) {
        if (self.is_due(step)) return self.save(size, gap, first);
        __syncwarp();
        for (u32 place = threadIdx.x % 32; place < PAIRS_PER_STEP; place += 32) {
            u64 pair = first + place, low = pair + (pair & ~(gap - 1)), high = low ^ (2 * gap == size ? size - 1 : gap);
            if (low >= len) break;
            if (high < len) order(low, high);
        }
        if ((first += PAIRS_PER_STEP) < len) continue;
        first = 0, gap /= 2;
        if (gap == 0) gap = size, size *= 2;
    }
    __syncwarp();
}
