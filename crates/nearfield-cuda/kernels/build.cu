// Puts points in the order of a Hilbert curve, and builds the BVH over them.
//
// As in nearfield-core's `bvh::order`, a cell with more than MAX_CELL_POINTS points, a crowd, gets a grid of its
// own. Each round radix-sorts all the crowds of the round before, by their number and then by their cells.
//
// Each round needs a word with the host. So a batch, and any cloud on a caller's stream, gets one round on
// a grid over the bulk of each item, with the item in the key.

#include "cloud/radix.cuh"
#include "tensors.cuh"

// A span of the order, and the `offset` of its members among those of the round.
struct Crowd {
    u32 start, offset;
    // The highest coordinates, and then the highest negated ones, as `sortable` gives them.
    u64 ends[6];
};

// What a round tells the host.
struct RoundSummary {
    // The crowds of the next round in the upper half, and their members in the lower.
    u64 crowds_and_members;
    u32 non_finite, has_duplicates, has_spread, padding;
};

// The first round has one crowd, of all the points.
struct Round {
    const Vec3* points;
    u32 *order, *copies;
    u64* keys;
    u32* indices;
    Crowd *crowds, *next_crowds;
    RoundSummary* summary;
    u32 crowd_count, members, axis_bits, is_first;

    __device__ u32 crowd_of(u32 member) const {
        u32 low = 0, high = crowd_count;
        while (high - low > 1) {
            u32 middle = (low + high) / 2;
            (crowds[middle].offset <= member ? low : high) = middle;
        }
        return low;
    }

    __device__ u32 slot(u32 member, u32 crowd) const { return crowds[crowd].start + (member - crowds[crowd].offset); }
    __device__ u32 index(u32 member, u32 crowd) const { return is_first ? member : order[slot(member, crowd)]; }
};

__device__ inline double widest(const Crowd& crowd) {
    Vec3 size = unsortable(crowd.ends) + unsortable(crowd.ends + 3);
    return fmax(fmax(size.x, size.y), size.z);
}

__device__ inline void widen(Crowd& crowd, const Bounds& box) {
    if (box.min.x > box.max.x) return;
    double ends[6] = {box.max.x, box.max.y, box.max.z, -box.min.x, -box.min.y, -box.min.z};
    for (int i = 0; i < 6; i++) {
        if (sortable(ends[i]) > __ldcg(crowd.ends + i)) atomicMax(crowd.ends + i, sortable(ends[i]));
    }
}

__device__ inline Bounds warp_union(Bounds box) {
    return {warp_lowest(box.min), warp_highest(box.max), warp_min(box.min_index), warp_min(box.min_copies)};
}

// A thread takes MEMBERS_PER_THREAD members, so that few atomics meet on a large crowd.
extern "C" __global__ void bound_crowds(Round round) {
    u32 first = thread_index() / 32 * 32 * MEMBERS_PER_THREAD + lane_index();
    u32 crowd = round.crowd_of(first);
    Bounds box = empty_box();
    for (u32 member = first; member < min(round.members, first + 32 * MEMBERS_PER_THREAD); member += 32) {
        u32 own = round.crowd_of(member);
        if (own != crowd) {
            widen(round.crowds[crowd], box);
            box = empty_box(), crowd = own;
        }
        Vec3 point = round.points[round.index(member, crowd)];
        if (is_within(point, LARGEST_COORDINATE)) box.min = lowest(box.min, point), box.max = highest(box.max, point);
    }
    if (__all_sync(WARP, crowd == __shfl_sync(WARP, crowd, 0))) {
        box = warp_union(box);
        if (lane_index() > 0) return;
    }
    widen(round.crowds[crowd], box);
}

// The twin of `hilbert::step`, for each bit.
__device__ inline u64 hilbert_place(u32 x, u32 y, u32 z, u32 bits) {
    u64 place = 0;
    for (u32 entry = 0, rotation = 0; bits-- > 0;) {
        u32 corner = (x >> bits & 1) | (y >> bits & 1) << 1 | (z >> bits & 1) << 2;
        u32 gray = (corner ^ entry) * 9 >> rotation & 7, rank = gray ^ gray >> 1 ^ gray >> 2;
        entry ^= (ENTRIES >> 4 * rank & 7) * 9 >> (3 - rotation) & 7;
        rotation = (rotation + (TURNS >> 4 * rank & 3)) % 3;
        place = place << 3 | rank;
    }
    return place;
}

// A point that is not finite gets the number of a second crowd, which the first round does not have.
extern "C" __global__ void code_members(Round round) {
    u32 member = thread_index();
    if (member >= round.members) return;
    u32 number = round.crowd_of(member), index = round.index(member, number);
    const Crowd& crowd = round.crowds[number];
    Vec3 point = round.points[index];
    u64 place = 0;
    if (!is_within(point, LARGEST_COORDINATE)) {
        number = 1;
        atomicAdd(&round.summary->non_finite, 1);
    } else if (widest(crowd) > 0) {
        Vec3 at = (point + unsortable(crowd.ends + 3)) * ((1u << round.axis_bits) / widest(crowd));
        auto cell = [&](double at) { return at > 0 ? min(__double2uint_rz(at), (1u << round.axis_bits) - 1) : 0; };
        place = hilbert_place(cell(at.x), cell(at.y), cell(at.z), round.axis_bits);
        if (member == crowd.offset) round.summary->has_spread = 1;
    } else if (!round.is_first) {
        round.copies[round.slot(member, number)] = member - crowd.offset;
        if (member == crowd.offset) round.summary->has_duplicates = 1;
    }
    round.keys[member] = u64(number) << 3 * round.axis_bits | place;
    round.indices[member] = index;
}

// Writes the sorted members into the order. The first of each new crowd enters it for the next round.
extern "C" __global__ void place_members(Round round) {
    u32 member = thread_index();
    if (member >= round.members) return;
    u64 key = round.keys[member];
    u32 number = key >> 3 * round.axis_bits, slot = round.is_first ? member : round.slot(member, number);
    round.order[slot] = round.indices[member];

    u32 low = member + MAX_CELL_POINTS, high = round.members;
    if (low >= high || round.keys[low] != key || (member > 0 && round.keys[member - 1] == key)) return;
    if (round.is_first ? number == 1 : widest(round.crowds[number]) == 0) return;
    while (high - low > 1) {
        u32 middle = low + (high - low) / 2;
        (round.keys[middle] == key ? low : high) = middle;
    }
    // One addition hands out both, so the offsets rise with the numbers.
    u64 earlier = atomicAdd(&round.summary->crowds_and_members, 1ull << 32 | (high - member));
    round.next_crowds[earlier >> 32] = {slot, u32(earlier), {}};
}

struct Gather {
    const Vec3* points;
    const u32 *order, *copies;
    Point* sorted;
    u32 len, finite;
};

// Runs on whole warps, and so fills up the last leaf.
extern "C" __global__ void gather_points(Gather gather) {
    u32 slot = thread_index();
    if (slot / 32 * 32 >= gather.len) return;
    Point point = {everywhere(INFINITY_F64), slot < gather.len ? gather.order[slot] : ~0u, 0};
    if (slot < gather.finite) {
        point.at = gather.points[point.index];
        point.copies = gather.copies ? gather.copies[slot] : 0;
    }
    gather.sorted[slot] = point;
}

// The grid of an item.
struct Frame {
    Vec3 origin;
    double scale;
};

struct Items {
    Clouds clouds;
    Frame* frames;
    u64* keys;
    u32* indices;
    // Each item is filled up to whole leaves.
    Point* sorted;
    u32 axis_bits, padding;
};

extern "C" __global__ void __launch_bounds__(SAMPLES) frame_items(Items items) {
    Vec3 own = items.clouds.at(blockIdx.y, sampled(items.clouds.length(blockIdx.y)));
    if (!is_within(own, LARGEST_COORDINATE)) own = everywhere(NAN_F64);
    const Vec3 offset = own - any_present(own);
    const u64 size = across_block(u64(__double_as_longlong(isnan(own.x) ? SHORTEST_LENGTH : fmax(max_abs(offset), SHORTEST_LENGTH))), Max());
    const Bulk bulk = bulk_of(own, __longlong_as_double(size));
    // Where most of the points are at one place, the grid is for the rest.
    const double side = max_abs(bulk.high - bulk.low) > 0.0 ? 2.0 * max_abs(bulk.high - bulk.low) : 4.0 * __longlong_as_double(size);
    if (threadIdx.x == 0) items.frames[blockIdx.y] = {(bulk.low + bulk.high - everywhere(side)) * 0.5, (1u << items.axis_bits) / side};
}

// A point beyond the grid counts as on its border. Those that are not finite come last.
extern "C" __global__ void code_items(Items items) {
    const u32 row = thread_index(), bits = items.axis_bits;
    if (row >= items.clouds.rows) return;
    const Vec3 point = items.clouds.at(blockIdx.y, row), at = (point - items.frames[blockIdx.y].origin) * items.frames[blockIdx.y].scale;
    auto cell = [&](double at) { return at > 0 ? min(__double2uint_rz(at), (1u << bits) - 1) : 0; };
    const u64 place = is_within(point, LARGEST_COORDINATE) ? hilbert_place(cell(at.x), cell(at.y), cell(at.z), bits) : 1ull << 3 * bits;
    const size_t member = size_t(blockIdx.y) * items.clouds.rows + row;
    items.keys[member] = u64(blockIdx.y) << (3 * bits + 1) | place;
    items.indices[member] = row;
}

extern "C" __global__ void gather_sorted(Items items) {
    const u32 slot = thread_index(), rows = items.clouds.rows, len = max((rows + 31) / 32 * 32, 32);
    if (slot >= len) return;
    const u32 row = slot < rows ? items.indices[size_t(blockIdx.y) * rows + slot] : ~0u;
    const Vec3 point = items.clouds.at(blockIdx.y, row);
    items.sorted[size_t(blockIdx.y) * len + slot] = {is_within(point, LARGEST_COORDINATE) ? point : everywhere(INFINITY_F64), row, 0};
}

// The `count` children of each item are either points or boxes.
struct Level {
    const Point* points;
    const Bounds* children;
    Bounds* boxes;
    u32 count, box_count;
    // The children from one item to the next.
    u64 item_children;
};

// A warp for each box.
extern "C" __global__ void bound_level(Level level) {
    u32 child = thread_index();
    if (child / 32 >= level.box_count) return;
    Bounds box = empty_box();
    if (child < level.count && level.points) {
        Point point = level.points[blockIdx.y * level.item_children + child];
        if (is_finite(point)) box = {point.at, point.at, point.index, point.copies};
    } else if (child < level.count) {
        box = level.children[blockIdx.y * level.item_children + child];
    }
    box = warp_union(box);
    if (lane_index() == 0) level.boxes[size_t(blockIdx.y) * level.box_count + child / 32] = box;
}

struct Unsort {
    const Point* sorted;
    Vec3* points;
    u32 len, first, count, padding;
};

// The points with `count` indices from `first` on, in their own order.
extern "C" __global__ void unsort_points(Unsort unsort) {
    if (thread_index() >= unsort.len) return;
    Point point = unsort.sorted[thread_index()];
    if (point.index - unsort.first < unsort.count) unsort.points[point.index - unsort.first] = point.at;
}
