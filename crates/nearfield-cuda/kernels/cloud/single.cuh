// The search of a warp for one query, all in float64: the twin of `cpu::knn::single`.
#pragma once

#include "bitonic.cuh"
#include "bvh.cuh"

// A neighbour. Entries sort as a row does.
struct __align__(16) Entry {
    double distance;
    u32 index;

    // Distances are never negative, so their bits sort as they do, at a fraction of the cost.
    __device__ bool operator<(const Entry& other) const {
        long long own = __double_as_longlong(distance), others = __double_as_longlong(other.distance);
        return own < others || (own == others && index < other.index);
    }
};

// The twin of `cloud::distance_sq`, and its root.
__device__ inline Entry measure(Vec3 query, const Point& point) {
    return {sqrt(length_sq(point.at - query)), point.index};
}

__device__ inline void sort_entries(Coroutine& self, Entry* entries, u64 len) {
    bitonic_sort(self, len, [&](u64 low, u64 high) {
        Entry a = entries[low], b = entries[high];
        if (b < a) entries[low] = b, entries[high] = a;
    });
}

// Leaves the nearest `k` in order at the start of `entries`, and returns how many there are.
// There must be room for twice `k`, or for all the points, and a leaf more.
__device__ inline u64 search(Coroutine& self, const Bvh& bvh, Vec3 query, u64 k, double radius, u32 excluded,
                             Entry* entries) {
    const Entry passed = {INFINITY_F64, ~0u};
    // On each level of the way down, this lane's child: its distance and its lowest index.
    Entry children[CLOUD_LEVELS], last = {fmin(radius, 1e300), ~0u};
    u32 lane = lane_index(), level = bvh.top, node = 0;
    u64 len = 0, room = k;
    bool is_sorted = true;
    auto open = [&] {
        const Bounds& box = bvh.box(level, node * 32 + lane);
        children[level] = {sqrt(distance_sq(query, box)), box.min_index};
    };
    if (self.restore(last, level, node, len, room, is_sorted)) {
        self.restore_array(children, CLOUD_LEVELS);
    } else {
        open();
    }
    for (u32 step = 1;; step++) {
        const bool is_over = level > bvh.top;
        if (is_over ? !is_sorted : len >= room) {
            sort_entries(self, entries, len);
            if (self.is_suspended || is_over) break;
            last = entries[k - 1], len = k, room = 2 * k, is_sorted = true;
        }
        if (is_over || self.is_due(step)) break;
        bool is_wanted = children[level] < last;
        if (!__any_sync(WARP, is_wanted)) {
            level++, node /= 32;
            continue;
        }
        u64 key = (__double_as_longlong(children[level].distance) & ~31ull) | lane;
        u32 nearest = warp_min(is_wanted ? key : ~0ull) % 32, child = node * 32 + nearest;
        if (lane == nearest) children[level] = passed;
        if (level > 0) {
            level--, node = child;
            open();
            continue;
        }
        Entry entry = measure(query, bvh.point(child * 32 + lane));
        u32 kept = __ballot_sync(WARP, entry < last && entry.index != excluded);
        if (kept >> lane & 1) entries[len + __popc(kept & ((1u << lane) - 1))] = entry;
        len += __popc(kept), is_sorted &= kept == 0;
    }
    if (self.is_suspended) self.save_array(children, CLOUD_LEVELS);
    self.unwinds(last, level, node, len, room, is_sorted);
    return min(len, k);
}
