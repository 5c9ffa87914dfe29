// Decides which faces share a leaf: the splits of nearfield-core's `bvh::split`, without outliers.
#pragma once

#include "../block.cuh"

// A face's number, and in x, y and z the local position that it is sorted by.
typedef float4 Item;

// Some items that lie together. The layout of `Stretch` in BVH.rs.
struct Stretch {
    u32 start, len;
    // How many go to the front, if it is split.
    u32 middle;
    // Which of the two arrays has them.
    u32 side;
};

__device__ inline float coordinate(Item item, u32 axis) { return axis == 0 ? item.x : axis == 1 ? item.y : item.z; }

struct Extent {
    float low[3] = {INFINITY_F32, INFINITY_F32, INFINITY_F32};
    float high[3] = {-INFINITY_F32, -INFINITY_F32, -INFINITY_F32};

    __device__ void add(u32 axis, float value) {
        low[axis] = fminf(low[axis], value);
        high[axis] = fmaxf(high[axis], value);
    }

    __device__ void add(Item item) {
        add(0, item.x);
        add(1, item.y);
        add(2, item.z);
    }

    __device__ void join_block() {
#pragma unroll
        for (int i = 0; i < 3; i++) {
            low[i] = across_block(low[i], Least());
            high[i] = across_block(high[i], Most());
        }
    }

    __device__ Item corner() const { return make_float4(low[0], low[1], low[2], 0.0f); }
    __device__ Item size() const { return make_float4(high[0] - low[0], high[1] - low[1], high[2] - low[2], 0.0f); }

    __device__ u32 major_axis() const {
        Item sides = size();
        return sides.x >= sides.y && sides.x >= sides.z ? 0 : sides.y >= sides.z ? 1 : 2;
    }
};

// The largest side of the box around the middle half of a sample, of which each lane has an item.
__device__ inline float bulk_size(Item own) {
    const u32 lane = threadIdx.x % 32;
    float size = 0.0f;
    for (u32 axis = 0; axis < 3; axis++) {
        float value = coordinate(own, axis);
        u32 rank = 0;
        for (u32 other = 0; other < 32; other++) {
            float theirs = __shfl_sync(WARP, value, other);
            rank += theirs < value || (theirs == value && other < lane);
        }
        size = fmaxf(size, across<32>(rank == 24 ? value : rank == 7 ? -value : 0.0f, Sum()));
    }
    return size;
}

// A block copies a stretch, with the `middle` lowest along its longest axis in front. Those in the
// bin of the median go to either side. Says whether it needs the care that the host's splits take.
__device__ inline bool split_stretch(const Item* from, Item* to, u32 length, u32 middle) {
    const u32 BINS = 32 * 32, lane = threadIdx.x % 32;
    __shared__ u32 counts[BINS], cursors[3], median;
    Extent extent;
#pragma unroll 4
    for (u32 at = threadIdx.x; at < length; at += blockDim.x) extent.add(from[at]);
    for (u32 bin = threadIdx.x; bin < BINS; bin += blockDim.x) counts[bin] = 0;
    extent.join_block();
    __syncthreads();

    const u32 axis = extent.major_axis();
    const float low = coordinate(extent.corner(), axis), size = coordinate(extent.size(), axis);
    const float scale = BINS / size;
    // NaN, from a stretch with no size, is converted to zero.
    auto bin_of = [&](Item item) { return min(__float2uint_rz((coordinate(item, axis) - low) * scale), BINS - 1); };
#pragma unroll 4
    for (u32 at = threadIdx.x; at < length; at += blockDim.x) atomicAdd(counts + bin_of(from[at]), 1);
    __syncthreads();

    bool is_hard = false;
    if (threadIdx.x < 32) {
        u32 own = 0, before = 0, bin = 0;
        for (u32 i = 0; i < 32; i++) own += counts[32 * lane + (lane + i) % 32];
        // First among groups of bins, and then within the group.
        for (int round = 0; round < 2; round++) {
            u32 through = before + running_sum(own), found = __popc(__ballot_sync(WARP, through <= middle));
            before = __shfl_sync(WARP, through - own, found);
            bin = 32 * bin + found;
            own = counts[round == 0 ? 32 * bin + lane : bin];
        }
        if (lane == 0) median = bin;
        if (lane < 3) cursors[lane] = lane == 0 ? 0 : lane == 1 ? before : before + own;
        Item corner = extent.corner();
        is_hard = size <= BLURRED * fmaxf(fmaxf(fabsf(corner.x), fabsf(corner.y)), fabsf(corner.z));
        if (length >= MANY) is_hard |= size > SPECK * bulk_size(from[(length / 32 - 1 | 1) * lane]);
    }
    __syncthreads();

    for (u32 first = threadIdx.x - lane; first < length; first += blockDim.x) {
        bool exists = first + lane < length;
        Item item = from[exists ? first + lane : first];
        u32 bin = bin_of(item), part = !exists ? 3 : bin < median ? 0 : bin == median ? 1 : 2;
        u32 parts[] = {__ballot_sync(WARP, part == 0), __ballot_sync(WARP, part == 1), __ballot_sync(WARP, part == 2)};
        auto members = [&](u32 which) { return which == 0 ? parts[0] : which == 1 ? parts[1] : parts[2]; };
        u32 start = lane < 3 ? atomicAdd(cursors + lane, __popc(members(lane))) : 0;
        start = __shfl_sync(WARP, start, part);
        if (exists) to[start + __popc(members(part) & ((1u << lane) - 1))] = item;
    }
    return is_hard;
}

// A block, with a thread for each of up to WIDTH^2 items, sorts them into leaves. Returns the face
// at this thread's place; beyond the last, the first face of its leaf or of the last leaf.
__device__ inline u32 split_into_leaves(const Item* from, u32 count) {
    __shared__ Item items[WIDTH * WIDTH];
    const u32 place = threadIdx.x;
    u32 start = 0, length = place < count ? count : 0;
    if (place < count) items[place] = from[place];
    while (__syncthreads_or(length > WIDTH)) {
        Item own;
        u32 rank = 0;
        if (length > WIDTH) {
            Extent extent;
            for (u32 at = start; at < start + length; at++) extent.add(items[at]);
            const float* keys = &items[0].x + extent.major_axis();
            own = items[place];
            float key = keys[4 * place];
            for (u32 at = start; at < start + length; at++) rank += at < place ? keys[4 * at] <= key : keys[4 * at] < key;
        }
        __syncthreads();
        if (length > WIDTH) {
            items[start + rank] = own;
            u32 middle = (length + WIDTH - 1) / WIDTH / 2 * WIDTH;
            bool is_front = place < start + middle;
            start += is_front ? 0 : middle;
            length = is_front ? middle : length - middle;
        }
    }
    return __float_as_uint(items[place < count ? place : (count - 1) / WIDTH * WIDTH].w);
}
