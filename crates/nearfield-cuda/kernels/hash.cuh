// A hash table with linear probing, for each item of a batch. A slot holds a number that stands for
// its key. All bytes are 0xff at first.
#pragma once

#include "vector.cuh"

const u32 EMPTY_SLOT = ~0u;

struct Table {
    u32* slots;
    // Of one item: a power of two, and more than the keys.
    u64 len;

    __device__ u32* slot(u32 at) const { return slots + blockIdx.y * len + (at & (len - 1)); }

    // The slot of a key, which gets `number` if it is new. `has_key(number)` compares with another.
    template <typename HasKey>
    __device__ u32* enter(u32 hash, u32 number, HasKey has_key) const {
        for (;; hash++) {
            const u32 found = atomicCAS(slot(hash), EMPTY_SLOT, number);
            if (found == EMPTY_SLOT || has_key(found)) return slot(hash);
        }
    }

    // The number of a key, or EMPTY_SLOT, once all have been entered.
    template <typename HasKey>
    __device__ u32 find(u32 hash, HasKey has_key) const {
        for (;; hash++) {
            const u32 found = *slot(hash);
            if (found == EMPTY_SLOT || has_key(found)) return found;
        }
    }
};

__device__ inline u64 mixed(u64 bits) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15ull;
    return (bits ^ bits >> 29) * 0x9e3779b97f4a7c15ull;
}

__device__ inline u32 hash_of(u64 bits) { return mixed(bits) >> 32; }

// Adding zero turns -0.0 into 0.0.
__device__ inline u32 hash_of(Vec3 at) {
    auto bits = [](double value) { return u64(__double_as_longlong(value + 0.0)); };
    return hash_of(mixed(mixed(bits(at.x)) + bits(at.y)) + bits(at.z));
}
