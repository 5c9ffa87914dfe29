// Puts a mesh's faces in the order of its BVH's leaves, by median splits as in nearfield-core's
// `bvh::mesh::split`. The two orders may differ, as only the answers are compared.
//
//   measure_spread    how far apart the faces of a leaf lie in some order
//   bin_faces         a level of long spans, a tile to a block: a histogram along each one's longest axis
//   partition_faces   moves the faces to their side of the median
//   sort_chunks       a block makes all the splits of a chunk
//
// A moved mesh keeps its order until that has decayed. The GPU decides that itself, and the kernels
// then return at once.

#include "block.cuh"
#include "surface.cuh"

// The split of one span: a histogram whose last bin is for absent faces, and how many faces have gone
// before, into and after the bin of the median.
struct Split {
    u32 counts[SPLIT_BINS], cursors[4];
};

// Each array has one part for each item.
struct Sorting {
    const Centre* centres;
    Outline* outlines;
    // The order of the mesh before it moved, and its spread when it was made. Null if there is none.
    const u32* earlier_order;
    const long long* earlier_spreads;
    u32* order;
    long long* spreads;
    unsigned short* bins;
    u64 face_count;

    template <typename T>
    __device__ T* own(T* of_faces) const { return of_faces + blockIdx.y * face_count; }

    __device__ bool keeps_order() const {
        const Outline& outline = outlines[blockIdx.y];
        return earlier_order && outline.spread <= earlier_spreads[blockIdx.y] + (long long)(MAX_DECAY * SPREAD_UNIT) * outline.faces;
    }
};

// Null stands for the order of the input.
__device__ inline u32 face_at(const Sorting& sorting, const u32* order, u32 place) {
    return order ? sorting.own(order)[place] : place;
}

// The spread of `bvh::mesh::refit`, from the faces' centres and with a block for each node of leaves. It
// is first taken of the earlier order, and then of the final one.
extern "C" __global__ void __launch_bounds__(WIDTH * WIDTH) measure_spread(Sorting sorting, u32 is_final) {
    Outline& outline = sorting.outlines[blockIdx.y];
    if (is_final && sorting.keeps_order()) {
        if (thread_index() == 0) sorting.spreads[blockIdx.y] = sorting.earlier_spreads[blockIdx.y];
        return;
    }
    const u32 place = min(thread_index(), u32(sorting.face_count - 1));
    const Centre centre = sorting.own(sorting.centres)[face_at(sorting, is_final ? sorting.order : sorting.earlier_order, place)];
    const Vec3 at = (centre.at - outline.local_origin) * outline.local_scale;
    const float size = fmaxf(centre.size * outline.local_scale, 1.0f);
    float leaf_size = size, node_size = size;
#pragma unroll
    for (u32 axis = 0; axis < 3; axis++) {
        const float low = across<WIDTH>(float(component(at, axis)), Min()), high = across<WIDTH>(float(component(at, axis)), Max());
        leaf_size = fmaxf(leaf_size, high - low);
        node_size = fmaxf(node_size, across_block(high, Max()) - across_block(low, Min()));
    }
    const bool counts = thread_index() == place && is_present(centre);
    const int own = counts ? __float2int_rn(SPREAD_UNIT * __log2f(leaf_size / size * (node_size / size))) : 0;
    const long long sum = across_block(own, Sum());
    if (threadIdx.x == 0) atomicAdd((u64*)(is_final ? sorting.spreads + blockIdx.y : &outline.spread), u64(sum));
}

// Some faces that lie together, and how many go to the front. None does if it is a chunk already.
struct Span {
    u32 start, len, middle;
};

// The span that holds a place, after so many levels of splits. See `split::middle`.
__device__ inline Span span_at(u32 faces, u32 level, u32 place) {
    for (Span span = {0, faces, 0};; level--) {
        if (span.len <= CHUNK_FACES) return {span.start, span.len, 0};
        u32 capacity = CHUNK_FACES;
        while (u64(capacity) * WIDTH < span.len) capacity *= WIDTH;
        span.middle = (span.len + capacity - 1) / capacity / 2 * capacity;
        if (level == 0) return span;
        if (place < span.start + span.middle) span.len = span.middle;
        else span.start += span.middle, span.len -= span.middle;
    }
}

__device__ inline Split& split_of(const Sorting& sorting, Split* splits, Span span) {
    return splits[blockIdx.y * ((sorting.face_count + CHUNK_FACES - 1) / CHUNK_FACES) + span.start / CHUNK_FACES];
}

__device__ inline u32 major_axis(float x, float y, float z) { return x >= y && x >= z ? 0 : y >= z ? 1 : 2; }

const u32 FACES_PER_THREAD = TILE_FACES / SAMPLES;

// All the tiles of a span draw the same sample. The bins cover only the part of it about the median,
// so that outliers do not matter.
extern "C" __global__ void __launch_bounds__(SAMPLES) bin_faces(Sorting sorting, const u32* from, Split* splits, u32 level) {
    // Five deviations of a sample's median.
    const u32 MARGIN = 40;
    __shared__ u32 counts[SPLIT_BINS];
    __shared__ double ends[2];
    const Span span = span_at(sorting.face_count, level, blockIdx.x * TILE_FACES);
    if (span.middle == 0 || sorting.keeps_order()) return;
    const Centre* centres = sorting.own(sorting.centres);
    const Outline& outline = sorting.outlines[blockIdx.y];
    for (u32 bin = threadIdx.x; bin < SPLIT_BINS; bin += SAMPLES) counts[bin] = 0;
    if (threadIdx.x < 2) ends[threadIdx.x] = 0.0;

    Vec3 own[FACES_PER_THREAD];
    auto place = [](u32 i) { return blockIdx.x * TILE_FACES + i * SAMPLES + threadIdx.x; };
#pragma unroll
    for (u32 i = 0; i < FACES_PER_THREAD; i++) own[i] = centres[face_at(sorting, from, min(place(i), span.start + span.len - 1))].at;
    const Vec3 sample = centres[face_at(sorting, from, span.start + sampled(span.len))].at;
    const Vec3 offset = (sample - any_present(sample)) * outline.local_scale;
    auto extent = [](float value) { return across_block(value, Max()) - across_block(value, Min()); };
    const u32 axis = major_axis(extent(offset.x), extent(offset.y), extent(offset.z));
    const Rank rank = rank_of(component(offset, axis));
    const u32 median = u64(span.middle) * SAMPLES / span.len;
    if (rank.own < rank.count && rank.own == min(max(median, MARGIN) - MARGIN, rank.count - 1)) ends[0] = component(sample, axis);
    if (rank.own < rank.count && rank.own == min(median + MARGIN, rank.count - 1)) ends[1] = component(sample, axis);
    __syncthreads();

    const double low = ends[0], scale = (SPLIT_BINS - 4) / fmax(ends[1] - low, SHORTEST_LENGTH);
#pragma unroll
    for (u32 i = 0; i < FACES_PER_THREAD; i++) {
        if (place(i) >= span.start + span.len) break;
        const float along = (component(own[i], axis) - low) * scale;
        const u32 bin = isnan(along) ? SPLIT_BINS - 1 : min(__float2uint_rz(along + 1.0f), SPLIT_BINS - 2);
        sorting.own(sorting.bins)[place(i)] = bin;
        atomicAdd(counts + bin, 1);
    }
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < SPLIT_BINS; bin += SAMPLES) {
        if (counts[bin] > 0) atomicAdd(split_of(sorting, splits, span).counts + bin, counts[bin]);
    }
}

// The faces in the bin of the median go to either side.
extern "C" __global__ void __launch_bounds__(SAMPLES)
partition_faces(Sorting sorting, const u32* from, u32* to, Split* splits, u32 level) {
    const u32 BINS_PER_THREAD = SPLIT_BINS / SAMPLES;
    __shared__ u32 median, starts[3], sizes[3];
    if (sorting.keeps_order()) return;
    const Span span = span_at(sorting.face_count, level, blockIdx.x * TILE_FACES);
    const u32 end = span.start + span.len;
    auto place = [](u32 i) { return blockIdx.x * TILE_FACES + i * SAMPLES + threadIdx.x; };
    if (span.middle == 0) {
        for (u32 i = 0; i < FACES_PER_THREAD && place(i) < end; i++) sorting.own(to)[place(i)] = face_at(sorting, from, place(i));
        return;
    }
    Split& split = split_of(sorting, splits, span);
    u32 counts[BINS_PER_THREAD], own = 0, total = 0;
#pragma unroll
    for (u32 i = 0; i < BINS_PER_THREAD; i++) own += counts[i] = split.counts[threadIdx.x * BINS_PER_THREAD + i];
    u32 before = sum_before(own, total);
#pragma unroll
    for (u32 i = 0; i < BINS_PER_THREAD; before += counts[i++]) {
        if (before <= span.middle && span.middle < before + counts[i]) {
            median = threadIdx.x * BINS_PER_THREAD + i;
            starts[0] = 0, starts[1] = before, starts[2] = before + counts[i];
        }
    }
    if (threadIdx.x < 3) sizes[threadIdx.x] = 0;
    __syncthreads();

    u32 parts[FACES_PER_THREAD], ranks[FACES_PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < FACES_PER_THREAD && place(i) < end; i++) {
        const u32 bin = sorting.own(sorting.bins)[place(i)];
        parts[i] = (bin >= median) + (bin > median);
        ranks[i] = atomicAdd(sizes + parts[i], 1);
    }
    __syncthreads();
    if (threadIdx.x < 3) starts[threadIdx.x] += atomicAdd(split.cursors + threadIdx.x, sizes[threadIdx.x]);
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < FACES_PER_THREAD && place(i) < end; i++) {
        sorting.own(to)[span.start + starts[parts[i]] + ranks[i]] = face_at(sorting, from, place(i));
    }
}

// A key has a position, and below it the face's place in the chunk.
const u32 KEYS_PER_THREAD = 4, BEYOND_LAST = ~0u / CHUNK_FACES, ABSENT = BEYOND_LAST - 1;

// A bitonic sort of each run of `len` keys of a block.
__device__ inline void sort_runs(u32 (&keys)[KEYS_PER_THREAD], u32 len) {
    __shared__ uint4 passed[CHUNK_FACES / KEYS_PER_THREAD];
    const u32 first = threadIdx.x * KEYS_PER_THREAD;
    auto exchange = [&](u32 low, u32 high, bool ascends) {
        const u32 least = min(keys[low], keys[high]), most = max(keys[low], keys[high]);
        keys[low] = ascends ? least : most, keys[high] = ascends ? most : least;
    };
    exchange(0, 1, true), exchange(2, 3, false);
    for (u32 size = 4; size <= len; size *= 2) {
        const bool ascends = size == len || !(first & size);
        for (u32 gap = size / 2 / KEYS_PER_THREAD; gap > 0; gap /= 2) {
            uint4 other;
            if (gap >= 32) {
                __syncthreads();
                passed[threadIdx.x] = make_uint4(keys[0], keys[1], keys[2], keys[3]);
                __syncthreads();
                other = passed[threadIdx.x ^ gap];
            } else {
                other = make_uint4(__shfl_xor_sync(WARP, keys[0], gap), __shfl_xor_sync(WARP, keys[1], gap),
                                   __shfl_xor_sync(WARP, keys[2], gap), __shfl_xor_sync(WARP, keys[3], gap));
            }
            auto kept = [&](u32 own, u32 theirs) { return ascends == !(threadIdx.x & gap) ? min(own, theirs) : max(own, theirs); };
            keys[0] = kept(keys[0], other.x), keys[1] = kept(keys[1], other.y);
            keys[2] = kept(keys[2], other.z), keys[3] = kept(keys[3], other.w);
        }
        exchange(0, 2, ascends), exchange(1, 3, ascends);
        exchange(0, 1, ascends), exchange(2, 3, ascends);
    }
}

// The highest of six values over each run of so many threads.
__device__ inline void highest_in_runs(float (&values)[6], u32 threads) {
    __shared__ float of_warp[6][32];
    for (u32 step = min(threads, 32) / 2; step > 0; step /= 2) {
#pragma unroll
        for (float& value : values) value = fmaxf(value, __shfl_xor_sync(WARP, value, step));
    }
    if (threads <= 32) return;
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < 6; i++) {
        if (threadIdx.x % 32 == 0) of_warp[i][threadIdx.x / 32] = values[i];
    }
    __syncthreads();
    const u32 warps = threads / 32;
#pragma unroll
    for (u32 i = 0; i < 6; i++) {
        values[i] = of_warp[i][threadIdx.x / threads * warps + threadIdx.x % warps];
        for (u32 step = warps / 2; step > 0; step /= 2) values[i] = fmaxf(values[i], __shfl_xor_sync(WARP, values[i], step));
    }
}

// Sorts runs along their longest axis and halves them, down to leaves. Positions are relative to a
// face of the chunk, so float32 tells them apart wherever it lies.
extern "C" __global__ void __launch_bounds__(CHUNK_FACES / KEYS_PER_THREAD) sort_chunks(Sorting sorting, const u32* from) {
    const u32 start = blockIdx.x * CHUNK_FACES, count = min(u32(sorting.face_count) - start, CHUNK_FACES);
    if (sorting.keeps_order()) {
        for (u32 at = start + threadIdx.x; at < start + count; at += blockDim.x) {
            sorting.own(sorting.order)[at] = sorting.own(sorting.earlier_order)[at];
        }
        return;
    }
    auto centre = [&](u32 place) { return sorting.own(sorting.centres)[face_at(sorting, from, start + min(place, count - 1))].at; };
    const Vec3 origin = any_present(centre((threadIdx.x + count / 2) % count));
    const double scale = sorting.outlines[blockIdx.y].local_scale;
    u32 keys[KEYS_PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < KEYS_PER_THREAD; i++) keys[i] = threadIdx.x * KEYS_PER_THREAD + i;

    for (u32 len = blockDim.x * KEYS_PER_THREAD; len > WIDTH; len /= 2) {
        if (len / 2 >= count) continue;
        float3 at[KEYS_PER_THREAD];
        float ends[6] = {-INFINITY_F32, -INFINITY_F32, -INFINITY_F32, -INFINITY_F32, -INFINITY_F32, -INFINITY_F32};
#pragma unroll
        for (u32 i = 0; i < KEYS_PER_THREAD; i++) {
            const Vec3 offset = (centre(keys[i] %= CHUNK_FACES) - origin) * scale;
            at[i] = make_float3(offset.x, offset.y, offset.z);
            const float own[6] = {at[i].x, at[i].y, at[i].z, -at[i].x, -at[i].y, -at[i].z};
#pragma unroll
            for (u32 end = 0; end < 6; end++) ends[end] = keys[i] < count ? fmaxf(ends[end], own[end]) : ends[end];
        }
        highest_in_runs(ends, len / KEYS_PER_THREAD);
        const u32 axis = major_axis(ends[0] + ends[3], ends[1] + ends[4], ends[2] + ends[5]);
        auto of_axis = [&](float x, float y, float z) { return axis == 0 ? x : axis == 1 ? y : z; };
        const float shift = of_axis(ends[3], ends[4], ends[5]), steps = ABSENT / (of_axis(ends[0], ends[1], ends[2]) + shift);
#pragma unroll
        for (u32 i = 0; i < KEYS_PER_THREAD; i++) {
            // NaN, from a run with no size, is converted to zero.
            const u32 position = min(__float2uint_rz((of_axis(at[i].x, at[i].y, at[i].z) + shift) * steps), ABSENT - 1);
            keys[i] += (keys[i] >= count ? BEYOND_LAST : isnan(at[i].x) ? ABSENT : position) * CHUNK_FACES;
        }
        sort_runs(keys, len);
    }
#pragma unroll
    for (u32 i = 0; i < KEYS_PER_THREAD; i++) {
        const u32 place = threadIdx.x * KEYS_PER_THREAD + i;
        if (place < count) sorting.own(sorting.order)[start + place] = face_at(sorting, from, start + keys[i] % CHUNK_FACES);
    }
}
