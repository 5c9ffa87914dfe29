// Marching cubes: the twin of `field::marching_cubes`, with a thread for each word of signs.

#include "lattice.cuh"

struct Case {
    unsigned char count, triangles[5][3];
};

__device__ inline u64 low_bits(u32 count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

struct Volume {
    Lattice lattice;
    const double* values;
    u64* words;
    // For each word, the vertices and the triangles before it in its block; and those before each block.
    uint2 *before, *blocks;
    const Case* cases;
    double level;
    u32 row_words, word_count, cap, padding;

    __device__ uint3 word(u32 index) const {
        u32 row = index / row_words;
        return {row / lattice.ny, row % lattice.ny, index % row_words};
    }

    __device__ u32 index(uint3 word) const { return (word.x * lattice.ny + word.y) * row_words + word.z; }
    __device__ u64 followed(u32 w) const { return low_bits(lattice.nz - 1 - 64 * w); }

    __device__ void pair(uint3 word, u64* signs) const {
        u32 at = index(word);
        signs[0] = words[at];
        signs[1] = signs[0] >> 1 | (word.z + 1 < row_words ? words[at + 1] << 63 : 0);
    }

    __device__ void crossed(uint3 word, u64 (&edges)[3]) const {
        u64 own[2];
        pair(word, own);
        edges[0] = own[0] ^ words[index({min(word.x + 1, lattice.nx - 1), word.y, word.z})];
        edges[1] = own[0] ^ words[index({word.x, min(word.y + 1, lattice.ny - 1), word.z})];
        edges[2] = (own[0] ^ own[1]) & followed(word.z);
    }

    // Calls `visit` with the k and the case of each cell at a word that holds surface.
    template <typename Visit>
    __device__ void cells(uint3 word, Visit visit) const {
        if (word.x + 1 >= lattice.nx || word.y + 1 >= lattice.ny) return;
        u64 corners[8], mixed = 0;
#pragma unroll
        for (u32 n = 0; n < 4; n++) pair({word.x + n / 2, word.y + n % 2, word.z}, corners + 2 * n);
#pragma unroll
        for (u64 corner : corners) mixed |= corner ^ corners[0];
        for (mixed &= followed(word.z); mixed; mixed &= mixed - 1) {
            u32 bit = __ffsll(mixed) - 1, inside = 0;
#pragma unroll
            for (u32 n = 0; n < 8; n++) inside |= (corners[n] >> bit & 1) << n;
            visit(64 * word.z + bit, cases[inside]);
        }
    }

    __device__ uint2 first(u32 at) const {
        return {blocks[at / BLOCK].x + before[at].x, blocks[at / BLOCK].y + before[at].y};
    }

    __device__ u32 number(uint3 sample, u32 axis) const {
        uint3 word = {sample.x, sample.y, sample.z / 64};
        u64 edges[3];
        crossed(word, edges);
        u32 number = first(index(word)).x;
#pragma unroll
        for (u32 other = 0; other < 3; other++) {
            number += __popcll(other < axis ? edges[other] : other == axis ? edges[other] & low_bits(sample.z % 64) : 0);
        }
        return number;
    }

    __device__ Vec3 vertex(uint3 sample, u32 axis, bool starts_inside) const {
        uint3 end = {sample.x + (axis == 0), sample.y + (axis == 1), sample.z + (axis == 2)};
        double low = values[lattice.offset(sample)] - level, high = values[lattice.offset(end)] - level;
        if (isnan(low) || isnan(high)) return everywhere(NAN_F64);
        double share = low < 0.0 && high < 0.0 ? starts_inside : low / (low - high);
        if (isnan(share)) share = 0.5;
        Vec3 start = lattice.position(sample);
        double from = component(start, axis), to = component(lattice.position(end), axis);
        double clearance = CLEARANCE * fmax(fabs(from), fabs(to));
        double at = fmin(fmax(from + share * (to - from), from + clearance), to - clearance);
        return {axis == 0 ? at : start.x, axis == 1 ? at : start.y, axis == 2 ? at : start.z};
    }
};

// A warp reads the samples of 32 words in turn, and each thread keeps one word.
extern "C" __global__ void find_signs(Volume volume) {
    const Lattice& lattice = volume.lattice;
    u32 index = thread_index(), lane = threadIdx.x % 32;
    uint3 own = volume.word(min(index, volume.word_count - 1));
    u64 start = lattice.offset({own.x, own.y, 64 * own.z}), signs = 0;
    u32 length = lattice.nz - 64 * own.z;
#pragma unroll 8
    for (u32 turn = 0; turn < 32; turn++) {
        const double* values = volume.values + __shfl_sync(WARP, start, turn);
        u32 left = __shfl_sync(WARP, length, turn);
        double low = lane < left ? values[lane] : NAN_F64, high = lane + 32 < left ? values[lane + 32] : NAN_F64;
        u64 word = __ballot_sync(WARP, low < volume.level) | (u64)__ballot_sync(WARP, high < volume.level) << 32;
        if (turn == lane) signs = word;
    }
    if (volume.cap) {
        bool on_face = own.x == 0 || own.y == 0 || own.x + 1 == lattice.nx || own.y + 1 == lattice.ny;
        signs &= on_face ? 0 : volume.followed(own.z) & ~u64(own.z == 0);
    }
    if (index < volume.word_count) volume.words[index] = signs;
}

// Leaves each block's own totals in `blocks`.
extern "C" __global__ void count(Volume volume) {
    __shared__ uint2 through[BLOCK];
    u32 index = thread_index();
    uint2 own = {0, 0};
    if (index < volume.word_count) {
        u64 edges[3];
        volume.crossed(volume.word(index), edges);
        own.x = __popcll(edges[0]) + __popcll(edges[1]) + __popcll(edges[2]);
        volume.cells(volume.word(index), [&](u32, const Case& cell) { own.y += cell.count; });
    }
    uint2 sum = own;
    for (u32 step = 1; step < BLOCK; step *= 2) {
        through[threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.x >= step) sum = {sum.x + through[threadIdx.x - step].x, sum.y + through[threadIdx.x - step].y};
        __syncthreads();
    }
    if (index < volume.word_count) volume.before[index] = {sum.x - own.x, sum.y - own.y};
    if (threadIdx.x == BLOCK - 1) volume.blocks[blockIdx.x] = sum;
}

extern "C" __global__ void write(Volume volume, Vec3* vertices, u32* faces) {
    u32 index = thread_index();
    if (index >= volume.word_count) return;
    uint3 word = volume.word(index);
    vertices += volume.first(index).x;
    faces += 3 * (size_t)volume.first(index).y;
    u64 edges[3];
    volume.crossed(word, edges);
#pragma unroll
    for (u32 axis = 0; axis < 3; axis++) {
        for (u64 bits = edges[axis]; bits; bits &= bits - 1) {
            u32 bit = __ffsll(bits) - 1;
            *vertices++ = volume.vertex({word.x, word.y, 64 * word.z + bit}, axis, volume.words[index] >> bit & 1);
        }
    }
    volume.cells(word, [&](u32 k, const Case& cell) {
        for (u32 triangle = 0; triangle < cell.count; triangle++) {
            for (u32 edge : cell.triangles[triangle]) {
                *faces++ = volume.number({word.x + (edge >> 4), word.y + (edge >> 3 & 1), k + (edge >> 2 & 1)}, edge % 4);
            }
        }
    });
}
