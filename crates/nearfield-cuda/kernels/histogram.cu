// The statistics and the fine bins of some values, in one pass: the twin of `backend::histogram`.
//
// There are 2^22 bins, but most values lie in a few pages of them. Each block keeps those pages in
// shared memory, and adds them to the totals at the end.

#include "vector.cuh"

struct TileSums {
    double pivot, offsets, offsets_sq, positive_sum, negative_sum, min, max;
    u32 count, positives, negatives, below, above, padding;
};

struct Histogram {
    const double* values;
    TileSums* tiles;
    // PAGES pages of counts, and then for each page whether it is in use.
    u32* bins;
    double lower, upper;
    // `slots` is the number of pages that fit in shared memory: at least four.
    u32 count, slots;

    __device__ u32* used() const { return bins + PAGES * PAGE; }
};

// Which pages a block has in shared memory.
struct Slots {
    unsigned char of_page[PAGES];
    u32 page[MAX_SLOTS], taken;
    // The pages that have counts without a slot. In global memory these few addresses would be a bottleneck.
    bool is_used[PAGES];
};

// The other pages count here to no effect, which costs less than a branch.
const u32 NO_SLOT = 0;
// The loads that a thread has under way.
const u32 AHEAD = 8;

__device__ inline u32 bin_of(double value) {
    int bits = __double2hiint(value);
    return u32(bits ^ (bits >> 31 | 0x80000000)) >> (20 - FINE_BITS);
}

__device__ inline bool is_finite(double value) { return fabs(value) < INFINITY_F64; }

// Gives the slots to the pages that are most frequent in a sample. `counts` is scratch space.
__device__ inline void choose_pages(const Histogram& histogram, Slots& slots, u32* counts) {
    for (u32 page = threadIdx.x; page < PAGES; page += blockDim.x) {
        counts[page] = 0, slots.of_page[page] = NO_SLOT, slots.is_used[page] = false;
    }
    if (threadIdx.x == 0) slots.taken = 1;
    double value = histogram.values[u64(threadIdx.x) * histogram.count / blockDim.x] + 0.0;
    __syncthreads();
    u32 page = bin_of(value) / PAGE;
    bool is_first_of_page = is_finite(value) && atomicAdd(counts + page, 1) == 0;
    __syncthreads();
    u32 share = is_first_of_page ? counts[page] : 0;
    for (u32 min_share = 64; min_share > 0; min_share /= 2) {
        if (share >= min_share) {
            u32 slot = atomicAdd(&slots.taken, 1);
            if (slot < histogram.slots) slots.of_page[page] = slot, slots.page[slot] = page;
            share = 0;
        }
        __syncthreads();
    }
}

template <typename T, typename Combine>
__device__ inline T across_warp(T value, Combine combine) {
    for (int half = 16; half > 0; half /= 2) value = combine(value, __shfl_down_sync(WARP, value, half));
    return value;
}

template <typename T>
__device__ inline T sum(T value) {
    return across_warp(value, [](T a, T b) { return a + b; });
}

__device__ inline double first_finite(const double* values, u32 len) {
    for (u32 at = threadIdx.x % 32; __any_sync(WARP, at < len); at += 32) {
        double value = at < len ? values[at] : NAN_F64;
        u32 finite = __ballot_sync(WARP, is_finite(value));
        if (finite != 0) return __shfl_sync(WARP, value, __ffs(finite) - 1) + 0.0;
    }
    return 0.0;
}

// Two instructions, where the compiler's own choice takes three.
__device__ inline void count_if_less(u32& count, double a, double b) {
    asm("{ .reg .pred less; setp.lt.f64 less, %1, %2; @less add.u32 %0, %0, 1; }" : "+r"(count) : "d"(a), "d"(b));
}

__device__ inline void add_to_sums(const Histogram& histogram, TileSums& own, double value) {
    double offset = value - own.pivot;
    own.offsets += offset, own.offsets_sq += offset * offset, own.count++;
    // A product with 1 or 0 is exact, so fusing it changes no bit.
    int sign = __double2hiint(value) >> 31, one = __double2hiint(1.0);
    own.positive_sum = fma(value, __hiloint2double(one & ~sign, 0), own.positive_sum);
    own.negative_sum = fma(value, __hiloint2double(one & sign, 0), own.negative_sum);
    own.negatives -= sign;
    count_if_less(own.positives, 0.0, value);
    if (value < own.min) own.min = value;
    if (value > own.max) own.max = value;
    count_if_less(own.below, value, histogram.lower);
    count_if_less(own.above, histogram.upper, value);
}

// A lane's next values. With `ALL_FINITE` there is no branch but one, for the few whose page has no slot.
template <bool ALL_FINITE>
__device__ inline void take(const Histogram& histogram, const double (&values)[AHEAD], TileSums& own, Slots& slots,
                            u32* shared_bins) {
    u32 missed = 0;
#pragma unroll
    for (u32 i = 0; i < AHEAD; i++) {
        if (!ALL_FINITE && !is_finite(values[i])) continue;
        add_to_sums(histogram, own, values[i]);
        u32 bin = bin_of(values[i]), slot = slots.of_page[bin / PAGE];
        atomicAdd(shared_bins + slot * PAGE + bin % PAGE, 1);
        missed |= slot == NO_SLOT;
    }
    if (!missed) return;
#pragma unroll
    for (double value : values) {
        u32 bin = bin_of(value);
        if (slots.of_page[bin / PAGE] == NO_SLOT && (ALL_FINITE || is_finite(value))) {
            atomicAdd(histogram.bins + bin, 1);
            slots.is_used[bin / PAGE] = true;
        }
    }
}

// A warp takes a tile.
__device__ inline void take_tile(const Histogram& histogram, u32 tile, Slots& slots, u32* shared_bins) {
    const double* values = histogram.values + u64(tile) * HISTOGRAM_TILE;
    u32 len = min(histogram.count - tile * HISTOGRAM_TILE, HISTOGRAM_TILE);
    TileSums own = {first_finite(values, len), 0.0, 0.0, 0.0, 0.0, INFINITY_F64, -INFINITY_F64};
    for (u32 first = threadIdx.x % 32; first < len; first += 32 * AHEAD) {
        double loaded[AHEAD];
        if (len == HISTOGRAM_TILE) {
#pragma unroll
            for (u32 i = 0; i < AHEAD; i++) loaded[i] = __ldg(values + first + 32 * i);
        } else {
#pragma unroll
            for (u32 i = 0; i < AHEAD; i++) loaded[i] = first + 32 * i < len ? values[first + 32 * i] : NAN_F64;
        }
        bool are_finite = true;
#pragma unroll
        for (double& value : loaded) value += 0.0, are_finite &= is_finite(value);
        if (__all_sync(__activemask(), are_finite)) {
            take<true>(histogram, loaded, own, slots, shared_bins);
        } else {
            take<false>(histogram, loaded, own, slots, shared_bins);
        }
    }
    TileSums all = {own.pivot, sum(own.offsets), sum(own.offsets_sq), sum(own.positive_sum), sum(own.negative_sum),
                    across_warp(own.min, [](double a, double b) { return fmin(a, b); }),
                    across_warp(own.max, [](double a, double b) { return fmax(a, b); }),
                    sum(own.count), sum(own.positives), sum(own.negatives), sum(own.below), sum(own.above)};
    if (threadIdx.x % 32 == 0) histogram.tiles[tile] = all;
}

extern "C" __global__ void __launch_bounds__(HISTOGRAM_BLOCK) histogram_values(Histogram histogram) {
    extern __shared__ u32 shared_bins[];
    __shared__ Slots slots;
    choose_pages(histogram, slots, shared_bins);
    u32 shared_len = min(slots.taken, histogram.slots) * PAGE;
    for (u32 at = threadIdx.x; at < shared_len; at += blockDim.x) shared_bins[at] = 0;
    __syncthreads();

    u32 tiles = (histogram.count + HISTOGRAM_TILE - 1) / HISTOGRAM_TILE, warps = gridDim.x * blockDim.x / 32;
    for (u32 tile = threadIdx.x / 32 * gridDim.x + blockIdx.x; tile < tiles; tile += warps) {
        take_tile(histogram, tile, slots, shared_bins);
    }
    __syncthreads();

    for (u32 at = PAGE + threadIdx.x; at < shared_len; at += blockDim.x) {
        if (shared_bins[at] > 0) atomicAdd(histogram.bins + slots.page[at / PAGE] * PAGE + at % PAGE, shared_bins[at]);
    }
    for (u32 page = threadIdx.x; page < PAGES; page += blockDim.x) {
        if (slots.is_used[page] || slots.of_page[page] != NO_SLOT) histogram.used()[page] = 1;
    }
}
