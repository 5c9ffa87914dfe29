// Farthest point sampling, as nearfield-core's `backend::farthest` defines it.
//
// Samples follow each other, so a pass over the cloud for each would leave the GPU waiting. But gaps
// only shrink: while the best of the points above some floor stays above it, no other point can be next.
// So each round takes many samples from a short list:
//
//   SHRINK   measures all points against the last round's samples, and deals their keys into buckets
//   BOUND    takes the least of the buckets' maxima as the floor
//   COLLECT  lists the points that reach the floor: about 700, by the coupon collector's problem
//   CHOOSE   samples those in the registers of one block, until the best falls below the floor
//
// The deal is random, but bears only on the number of rounds.

#include "block.cuh"
#include "cloud/bvh.cuh"
#include "cloud/cell.cuh"
#include "hash.cuh"

const u32 BUCKETS = 128, THREADS = 4 * BUCKETS, WARPS = THREADS / 32, MAX_CANDIDATES = 2 * THREADS;
const u32 SHRINK = 1, BOUND = 2, COLLECT = 4, CHOOSE = 8;
// The gap of a sample, and of a point that is not finite.
constexpr double SPENT = -1.0;

// A point's claim to be the next sample.
struct __align__(8) Key {
    double gap_sq;
    u32 index, slot;

    __device__ bool is_spent() const { return gap_sq < 0.0; }
    // With no branch, as each would lengthen the path from one sample to the next.
    __device__ bool beats(const Key& other) const { return (gap_sq > other.gap_sq) | ((gap_sq == other.gap_sq) & (index < other.index)); }
};

__device__ inline Key no_key() { return {SPENT, ~0u, 0}; }
__device__ inline Key better(Key a, Key b) { return b.beats(a) ? b : a; }
__device__ inline Key worse(Key a, Key b) { return a.beats(b) ? b : a; }

struct Buckets {
    Key keys[BUCKETS];
};

// Where an item stands. It is all zeros at first.
struct Standing {
    Key floor, best;
    // `listed` counts the candidates after COLLECT, and the new samples after CHOOSE.
    u32 round, taken, listed, is_done;
};

// The arrays have a part for each item.
struct Sampling {
    Standing* standings;
    // For each slot.
    double* gaps;
    // For each of the `blocks` of SHRINK, unless all slots fit in the list.
    Buckets* maxima;
    // Room for MAX_CANDIDATES slots, or for all if that is less.
    u32* lists;
    // If null, `start` and `count` serve all the items.
    const long long *starts, *counts;
    // `count` indices.
    long long* samples;
    u32 start, count, leaves, blocks;
};

// Plain distances.
struct OpenSpace {
    __device__ Vec3 position(const Point& point) const { return point.at; }
    __device__ double between_sq(Vec3 sample, Vec3 point) const { return length_sq(point - sample); }
    __device__ bool may_reach(Vec3 sample, const Bounds& box, double gap_sq) const { return !(distance_sq(sample, box) > gap_sq); }
};

// The twin of nearfield-core's `backend::farthest::Chart`.
struct Chart {
    Vec3 axes[3];
    double periods[3];
    double factor, margin;

    __device__ Vec3 place(Vec3 point) const {
        auto along = [&](u32 axis) {
            const double at = dot(axes[axis], point), period = periods[axis];
            const double wrapped = isinf(period) ? at : at - period * round(at / period);
            return fmin(fmax(wrapped, -LARGEST_COORDINATE), LARGEST_COORDINATE);
        };
        return is_within(point, LARGEST_COORDINATE) ? Vec3{along(0), along(1), along(2)} : point;
    }
};

// Distances to the nearest image, with a BVH of the points' places on the chart.
struct PeriodicSpace {
    Cell cell;
    Chart chart;
    // As they were given.
    const Vec3* points;

    __device__ Vec3 position(const Point& point) const { return points[point.index]; }
    __device__ double between_sq(Vec3 sample, Vec3 point) const { return cell.nearest_image_sq(sample, point); }

    __device__ bool may_reach(Vec3 sample, const Bounds& box, double gap_sq) const {
        const Vec3 place = chart.place(sample), low = box.min - place, back = place - box.max;
        const Vec3 around = lowest(low, back) + Vec3{chart.periods[0], chart.periods[1], chart.periods[2]};
        const Vec3 apart = highest(lowest(highest(low, back), around) - everywhere(chart.margin), everywhere(0.0));
        return !(length_sq(apart) * chart.factor > gap_sq);
    }
};

struct MaxSigned {
    __device__ int operator()(int a, int b) const { return max(a, b); }
};

// The lane with the best key. The upper half of the gap mostly decides.
__device__ inline u32 best_lane(Key key) {
    const int upper = __double2hiint(key.gap_sq), most = across<32>(upper, MaxSigned());
    bool ties = upper == most;
    u32 tied = __ballot_sync(WARP, ties);
    if ((tied & (tied - 1)) != 0 && most >= 0) {
        const u32 lower = __double2loint(key.gap_sq);
        ties &= lower == across<32>(ties ? lower : 0u, Max());
        ties &= key.index == across<32>(ties ? key.index : ~0u, Min());
        tied = __ballot_sync(WARP, ties);
    }
    return __ffs(tied) - 1;
}

template <typename Pick>
__device__ inline Key across_warp(Key key, Pick pick) {
    for (int step = 16; step > 0; step /= 2) {
        const Key other = {__shfl_xor_sync(WARP, key.gap_sq, step), __shfl_xor_sync(WARP, key.index, step), __shfl_xor_sync(WARP, key.slot, step)};
        key = pick(key, other);
    }
    return key;
}

// The best key of each bucket, in shared memory. A thread's bucket is its number modulo BUCKETS.
__device__ inline const Key* bucket_maxima(Key own) {
    __shared__ Key keys[THREADS];
    keys[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x < BUCKETS) {
        for (u32 other = threadIdx.x + BUCKETS; other < THREADS; other += BUCKETS) own = better(own, keys[other]);
        keys[threadIdx.x] = own;
    }
    __syncthreads();
    return keys;
}

// The steps for the item of this block.
template <typename Space>
struct Item {
    const Bvh& bvh;
    const Sampling& all;
    const Space& space;

    __device__ Standing& standing() const { return all.standings[blockIdx.y]; }
    __device__ u32 slots() const { return 32 * all.leaves; }
    __device__ double* gaps() const { return all.gaps + u64(blockIdx.y) * slots(); }
    __device__ u32* list() const { return all.lists + u64(blockIdx.y) * min(slots(), MAX_CANDIDATES); }
    __device__ Buckets* maxima() const { return all.maxima + u64(blockIdx.y) * all.blocks; }
    __device__ long long* samples() const { return all.samples + u64(blockIdx.y) * all.count; }
    __device__ u32 wanted() const { return all.counts ? min(u64(all.counts[blockIdx.y]), u64(all.count)) : all.count; }

    // The points from the start on tie above all others, so the first of them is the first sample.
    __device__ double first_gap(const Point& point) const {
        const u64 start = all.starts ? all.starts[blockIdx.y] : all.start;
        return !is_finite(point) ? SPENT : point.index >= start ? INFINITY_F64 : 0x1p1023;
    }

    // The gap of a point after `len` more samples. The warp has the rest of its leaf.
    __device__ double shrunk(u32 slot, double gap_sq, const Vec3* fresh, u32 len) const {
        const int upper = across<32>(__double2hiint(gap_sq), MaxSigned());
        if (upper < 0) return gap_sq;
        // No gap of the leaf is larger. For an infinite one this is NaN, which culls nothing.
        const double largest_sq = __hiloint2double(upper, -1);
        const Bounds box = bvh.box(0, slot / 32);
        for (u32 first = 0; first < len; first += 32) {
            const u32 own = first + lane_index();
            u32 near = __ballot_sync(WARP, own < len && space.may_reach(fresh[own], box, largest_sq));
            if (near != 0 && gap_sq > 0.0) {
                const Vec3 point = space.position(bvh.point(slot));
                for (; near != 0; near &= near - 1) gap_sq = fmin(gap_sq, space.between_sq(fresh[first + __ffs(near) - 1], point));
            }
        }
        return gap_sq;
    }

    __device__ void shrink() const {
        __shared__ Vec3 fresh[MAX_CANDIDATES];
        const u32 round = standing().round, len = standing().listed;
        const u64 stride = u64(gridDim.x) * THREADS;
        for (u32 at = threadIdx.x; at < len; at += THREADS) fresh[at] = space.position(bvh.point(list()[at]));
        for (u64 at = thread_index(); round == 0 && at < all.count; at += stride) samples()[at] = NO_POINT;
        __syncthreads();

        Key best = no_key();
        for (u64 place = thread_index(); place / BUCKETS * BUCKETS < slots(); place += stride) {
            // Each run of BUCKETS slots is shuffled among the buckets, and a warp still gets a whole leaf.
            const u32 slot = place ^ hash_of(u64(round) << 32 | place / BUCKETS) % BUCKETS;
            if (slot >= slots()) continue;
            const double before = round == 0 ? NAN_F64 : gaps()[slot];
            const double gap_sq = round == 0 ? first_gap(bvh.point(slot)) : shrunk(slot, before, fresh, len);
            if (gap_sq != before) gaps()[slot] = gap_sq;
            if (gap_sq >= 0.0 && gap_sq >= best.gap_sq) best = better(best, {gap_sq, bvh.point(slot).index, slot});
        }
        if (slots() <= MAX_CANDIDATES) return;
        const Key* keys = bucket_maxima(best);
        if (threadIdx.x < BUCKETS) maxima()[blockIdx.x].keys[threadIdx.x] = keys[threadIdx.x];
    }

    __device__ void bound() const {
        Key floor = no_key(), best = no_key();
        if (slots() > MAX_CANDIDATES) {
#pragma unroll 8
            for (u32 block = threadIdx.x / BUCKETS; block < all.blocks; block += THREADS / BUCKETS) {
                best = better(best, maxima()[block].keys[threadIdx.x % BUCKETS]);
            }
            const Key* keys = bucket_maxima(best);
            if (threadIdx.x >= 32) return;
            floor = best = keys[threadIdx.x];
            for (u32 at = threadIdx.x + 32; at < BUCKETS; at += 32) floor = worse(floor, keys[at]), best = better(best, keys[at]);
            floor = across_warp(floor, [](Key a, Key b) { return worse(a, b); });
            best = across_warp(best, [](Key a, Key b) { return better(a, b); });
        }
        if (threadIdx.x == 0) standing().floor = floor, standing().best = best, standing().listed = 0;
    }

    __device__ void collect() const {
        const Key floor = standing().floor;
        for (u64 slot = thread_index(); slot < slots(); slot += u64(gridDim.x) * THREADS) {
            const double gap_sq = gaps()[slot];
            if (gap_sq < 0.0 || gap_sq < floor.gap_sq || floor.beats({gap_sq, bvh.point(slot).index, 0})) continue;
            const u32 at = atomicAdd(&standing().listed, 1);
            if (at < MAX_CANDIDATES) list()[at] = slot;
        }
    }

    __device__ void choose() const {
        struct Candidate {
            Key key;
            Vec3 at;
        };
        // Each warp's best. Two sets take turns, so that one barrier is enough for a sample.
        __shared__ Candidate leaders[2][WARPS];
        const Standing before = standing();
        // A list overflows in one round of 25, which then takes only the best point.
        const bool overflows = before.listed > MAX_CANDIDATES;
        const Key floor = overflows ? before.best : before.floor;
        auto candidate = [&](u32 at) -> Candidate {
            if (at >= (overflows ? 1 : before.listed)) return {no_key(), {}};
            const u32 slot = overflows ? before.best.slot : list()[at];
            return {{gaps()[slot], bvh.point(slot).index, slot}, space.position(bvh.point(slot))};
        };
        Candidate first = candidate(2 * threadIdx.x), second = candidate(2 * threadIdx.x + 1);
        __syncthreads();

        const u32 room = wanted() - before.taken;
        u32 len = 0, leader = 0;
        bool is_stale = true, was_stale = true;
        for (; len < room; len++) {
            const bool second_leads = second.key.beats(first.key);
            const Candidate own = second_leads ? second : first;
            if (is_stale) leader = best_lane(own.key);
            if ((is_stale | was_stale) & (lane_index() == leader)) leaders[len % 2][threadIdx.x / 32] = own;
            __syncthreads();
            const Candidate next = leaders[len % 2][best_lane(lane_index() < WARPS ? leaders[len % 2][lane_index()].key : no_key())];
            if (next.key.is_spent() | floor.beats(next.key)) break;
            // The last warp mostly has no candidates.
            if (threadIdx.x == THREADS - 1) {
                samples()[before.taken + len] = next.key.index;
                list()[len] = next.key.slot;
                gaps()[next.key.slot] = SPENT;
            }
            auto shrink_one = [&](Candidate& one) {
                const double distance_sq = space.between_sq(next.at, one.at);
                const double least_sq = distance_sq < one.key.gap_sq ? distance_sq : one.key.gap_sq;
                one.key.gap_sq = one.key.slot == next.key.slot ? SPENT : least_sq;
            };
            if (!own.key.is_spent()) shrink_one(first), shrink_one(second);
            // A warp's leader stays for as long as its own gap does, and is then in both sets already.
            const double kept_sq = second_leads ? second.key.gap_sq : first.key.gap_sq;
            was_stale = is_stale;
            is_stale = __any_sync(WARP, lane_index() == leader && kept_sq != own.key.gap_sq);
        }
        if (threadIdx.x == 0) {
            standing() = {floor, floor, before.round + 1, before.taken + len, len, len == 0 || len == room};
        }
    }
};

// Either one step, on all the blocks that it can use, or all steps for so many rounds on one block.
template <typename Space>
__device__ inline void take_steps(const Item<Space>& item, u32 steps, u32 rounds) {
    for (u32 round = 0; round < rounds && !item.standing().is_done; round++) {
        __syncthreads();
        if (steps & SHRINK) item.shrink();
        __syncthreads();
        if (steps & BOUND) item.bound();
        __syncthreads();
        if (steps & COLLECT) item.collect();
        __syncthreads();
        if (steps & CHOOSE) item.choose();
        __syncthreads();
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) sample_farthest(Bvh bvh, Sampling sampling, u32 steps, u32 rounds) {
    const OpenSpace space;
    take_steps(Item<OpenSpace>{bvh, sampling, space}, steps, rounds);
}

extern "C" __global__ void __launch_bounds__(THREADS)
sample_periodic(Bvh bvh, Sampling sampling, PeriodicSpace space, u32 steps, u32 rounds) {
    take_steps(Item<PeriodicSpace>{bvh, sampling, space}, steps, rounds);
}

extern "C" __global__ void place_points(PeriodicSpace space, u32 len, Vec3* places) {
    if (thread_index() < len) places[thread_index()] = space.chart.place(space.points[thread_index()]);
}
