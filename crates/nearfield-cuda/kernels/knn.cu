// kNN and radius searches in a cloud:
//
//   search_packets   a thread for each query: a shortlist in float32, and then float64 decides
//   search_single    a warp for each query, in float64: long rows, and what the packets leave open
//   count_within     a thread for each query

#include "cloud/packet.cuh"
#include "cloud/single.cuh"
#include "tensors.cuh"

// Sorted queries, and where their answers go. A query's index is its row. Each item of a launch has `len`.
struct Batch {
    const Point* queries;
    // Where each row starts; null if all have `longest` entries.
    const u64* offsets;
    Floats distance;
    // The indices; for `count_within`, the counts.
    long long* index;
    // How many queries are left to `search_single`, how many it has taken, and then their slots.
    u32* pending;
    // For `search_single`: `room` entries for each warp, unless they fit in shared memory.
    void* scratch;
    // For each item; if null, `radius` serves them all.
    const double* radii;
    // `item_queries` leads from one item's queries to the next one's.
    u64 longest, room, item_queries;
    double radius, limit_sq, scale;
    u32 len, is_squared;
    // If `excludes_self`, row 0 leaves out this point, and so on.
    u32 first_own, excludes_self;
    // For `search_packets`: the keys of a list, and the most leaves of a traversal. Zero if it is not run.
    u32 list_len, max_leaves;

    __device__ Batch of_item(size_t item) const {
        Batch own = *this;
        own.queries += item * item_queries, own.pending += item * (len + 2ull);
        // Without its sign, a zero sorts by its bits. A search's margin covers the rounding of the square.
        if (radii) own.radius = fabs(radii[item]), own.limit_sq = own.radius * own.radius;
        return own;
    }

    __device__ u64 place(u32 row) const { return u64(blockIdx.y) * len + row; }
    __device__ u64 start(u32 row) const { return offsets ? offsets[place(row)] - offsets[0] : place(row) * longest; }
    __device__ u64 length(u32 row) const { return offsets ? offsets[place(row) + 1] - offsets[place(row)] : longest; }
    __device__ u32 excluded(u32 row) const { return excludes_self ? first_own + row : ~0u; }

    __device__ void write(u64 at, double found_distance, long long found_index) const {
        distance.set(at, scale * (is_squared ? found_distance * found_distance : found_distance));
        index[at] = found_index;
    }
};

// What a lane knows of its row once the traversal is over.
struct Outcome {
    u32 wanted, length;
    float slack;
};

// Measures the candidates of a packet, with the lanes along the rows, so that writes are coalesced.
// A candidate keeps its float32 rank, but for the neighbours in its list that float32 cannot tell
// from it.
__device__ inline void decide(const Bvh& bvh, const Batch& batch, const Packet& packet, const u32* lists,
                              u32 number_mask, Outcome own) {
    u32 width = warp_max(max(own.wanted, own.length + batch.excludes_self));
    if (width == 0) return;
    const Point* queries = batch.queries + thread_index() / 32 * 32;
    u32 lane = lane_index() / width, place = lane_index() % width;
    for (u32 round = 0, lanes = 32 / width, places = 32 % width; round < width; round++) {
        u32 wanted = __shfl_sync(WARP, own.wanted, lane), length = __shfl_sync(WARP, own.length, lane);
        float slack = __shfl_sync(WARP, own.slack, lane);
        if (length > 0) {
            const Point query = queries[lane];
            auto key_at = [&](u32 place) { return lists[place * STRIDE + lane]; };
            auto entry_at = [&](u32 place) {
                u32 number = key_at(place) & number_mask;
                return measure(query.at, bvh.point(packet.leaves[number / 32] * 32 + number % 32));
            };
            Entry entry = {INFINITY_F64, 0};
            u32 rank = place;
            if (place < wanted) {
                entry = entry_at(place);
                u32 key = key_at(place), far = reach(key, number_mask, slack), first = place, end = place + 1;
                while (first > 0 && key <= reach(key_at(first - 1), number_mask, slack)) first--;
                while (end < wanted && key_at(end) <= far) end++;
                rank = first;
                for (u32 other = first; other + 1 < end; other++) rank += entry_at(other + (other >= place)) < entry;
            }
            u32 excluded = batch.excluded(query.index);
            if (batch.excludes_self && Entry{0.0, excluded} < entry) rank--;
            bool is_found = place < wanted && entry.distance <= batch.radius;
            if (rank < length && !(is_found && entry.index == excluded)) {
                batch.write(batch.start(query.index) + rank, is_found ? entry.distance : INFINITY_F64,
                            is_found ? (long long)entry.index : NO_POINT);
            }
        }
        lane += lanes, place += places;
        if (place >= width) lane++, place -= width;
    }
}

// Each warp has `packet_words` of shared memory: see cloud/search.rs.
__device__ inline void search_packet(const Bvh& bvh, const Batch& batch) {
    extern __shared__ float4 shared[];
    u32 slot = thread_index(), lane = lane_index();
    if (slot - lane >= batch.len) return;
    u32* words = (u32*)shared + threadIdx.x / 32 * (4 * 32 + 16 * 32 + batch.max_leaves + batch.list_len * STRIDE);
    u32 *waiting = words + 4 * 32, *leaves = waiting + 16 * 32, *lists = leaves + batch.max_leaves;

    // A lane that cannot take part follows the anchor, and writes nothing.
    Point query = batch.queries[slot];
    u64 length = slot < batch.len ? batch.length(query.index) : 0;
    u32 finite = __popc(__ballot_sync(WARP, is_finite(query)));
    Vec3 anchor = finite > 0 ? of_lane(query.at, finite / 2) : everywhere(0.0);
    bool takes_part = length > 0 && length + batch.excludes_self < batch.list_len &&
                      is_within(query.at - anchor, CLOUD_FARTHEST) && is_finite(query);
    u32 k = warp_max(takes_part ? length + batch.excludes_self : 0);

    bool is_done = false;
    if (k > 0) {
        Packet packet = {(float4*)words, leaves, anchor, relative(takes_part ? query.at : anchor, anchor), k};
        Shortlist list = {lists + lane, waiting + lane, UNBOUNDED, batch.max_leaves * 32 - 1, slack_of(packet.query),
                          k - 1, batch.list_len};
        list.tighten(__float_as_uint(__double2float_ru(batch.limit_sq)));
        is_done = packet.traverse(bvh, batch.max_leaves, list) && takes_part;
        list.merge_above(0);
        u32 wanted = list.wanted();
        is_done &= list.cutoff != UNBOUNDED && wanted < batch.list_len;
        __syncwarp();
        decide(bvh, batch, packet, lists, list.number_mask, {is_done ? wanted : 0, is_done ? u32(length) : 0, list.slack});
    }
    if (!is_done && length > 0) batch.pending[2 + atomicAdd(batch.pending, 1)] = slot;
}

// A packet's work is bounded, so it is never suspended.
extern "C" __global__ void search_packets(Bvh bvh, Batch batch, TimeSlice slice) {
    resumable(slice, [&](Coroutine&) { search_packet(bvh, batch.of_item(blockIdx.y)); });
}

__device__ inline void search_slot(Coroutine& self, const Bvh& bvh, const Batch& batch, u32 slot) {
    __shared__ Entry nearby[4][SHARED_ENTRIES];
    Point query = batch.queries[slot];
    u64 start = batch.start(query.index), k = batch.length(query.index), found = 0, written = 0;
    const u64 warp = (u64(blockIdx.y) * gridDim.x * blockDim.x + thread_index()) / 32;
    bool fits = min(2 * k, u64(bvh.finite)) + 32 <= SHARED_ENTRIES;
    Entry* entries = fits ? nearby[threadIdx.x / 32] : (Entry*)batch.scratch + warp * batch.room;
    if (self.restore(found, written) && fits) self.restore_array<32>(entries, SHARED_ENTRIES);
    __syncwarp();
    if (written == 0 && is_finite(query) && k > 0) {
        found = search(self, bvh, query.at, k, batch.radius, batch.excluded(query.index), entries);
    }
    while (!self.is_suspended && written < k) {
        const u64 rank = written + lane_index();
        if (rank < found) {
            batch.write(start + rank, entries[rank].distance, entries[rank].index);
        } else if (rank < k) {
            batch.write(start + rank, INFINITY_F64, NO_POINT);
        }
        self.is_due((written += 32) / 32);
    }
    __syncwarp();
    if (self.is_suspended && fits) self.save_array<32>(entries, SHARED_ENTRIES);
    self.unwinds(found, written);
}

// A fixed number of warps take queries until none is left. They do nothing while `packets` are unfinished.
extern "C" __global__ void RESIDENT_BLOCKS(8)
search_single(Bvh bvh, Batch all, const Tally* packets, TimeSlice slice) {
    const Batch batch = all.of_item(blockIdx.y);
    const u32 count = batch.list_len ? batch.pending[0] : batch.len;
    if (count == 0 || (packets && packets->is_unfinished)) return;
    resumable(slice, [&](Coroutine& self) {
        do {
            if (self.task == 0) self.task = 1 + uniform(lane_index() == 0 ? atomicAdd(batch.pending + 1, 1) : 0);
            if (self.task > count) return;
            search_slot(self, bvh, batch, batch.list_len ? batch.pending[1 + self.task] : self.task - 1);
            if (self.is_suspended) return;
            self.task = 0;
        } while (!self.is_late());
    });
}

// The points of a leaf within the root of `limit_sq`. Float64 counts only if float32 is in doubt.
__device__ inline u32 count_leaf(const Point* points, const Packet& packet, Vec3 query, double limit_sq, bool is_active) {
    float slack = slack_of(packet.query), square = __double2float_ru(limit_sq);
    float inner = fminf(square, 1e37f) * (3.0f - 2.0f * CLOUD_GROWTH) - slack, outer = fmaf(square, CLOUD_GROWTH, slack);
    packet.share(relative(points[lane_index()].at, packet.anchor), 0);
    u32 surely = 0, perhaps = 0;
#pragma unroll 8
    for (u32 lane = 0; lane < 32; lane++) {
        float4 other = packet.shared_lanes[lane];
        float distance_sq = length_sq(other.x - packet.query.x, other.y - packet.query.y, other.z - packet.query.z);
        surely += distance_sq <= inner, perhaps += !(distance_sq > outer);
    }
    if (is_active && surely != perhaps) {
        surely = 0;
        for (u32 lane = 0; lane < 32; lane++) surely += length_sq(points[lane].at - query) <= limit_sq;
    }
    return is_active ? surely : 0;
}

// The twin of `cpu::knn::count`.
__device__ inline void count_packet(Coroutine& self, const Bvh& bvh, const Batch& batch) {
    __shared__ float4 shared_lanes[128];
    u32 slot = thread_index(), lane = lane_index();
    if (slot - lane >= batch.len) return;
    Point query = batch.queries[slot];
    Vec3 anchor = of_lane(query.at, 0), at = is_finite(query) ? query.at : anchor;
    Vec3 low = warp_lowest(at), high = warp_highest(at);
    Packet packet = {shared_lanes + (threadIdx.x - lane), nullptr, anchor, relative(at, anchor), 0};

    // On each level of the way down, the children that are left and the queries that cut the node.
    u32 children[CLOUD_LEVELS], active[CLOUD_LEVELS], level = bvh.top, node = 0, count = 0;
    auto open = [&](bool is_active) {
        const Bounds& box = bvh.box(level, node * 32 + lane);
        Vec3 gap = highest(highest(box.min - high, low - box.max), everywhere(0.0));
        children[level] = __ballot_sync(WARP, length_sq(gap) <= batch.limit_sq && box.min.x <= box.max.x);
        active[level] = is_active;
    };
    if (self.restore(level, node, count)) {
        self.restore_array(active, CLOUD_LEVELS), self.restore_array(children, CLOUD_LEVELS);
    } else {
        open(is_finite(query));
    }
    for (u32 step = 1; level <= bvh.top; step++) {
        if (self.is_due(step)) {
            self.save_array(children, CLOUD_LEVELS), self.save_array(active, CLOUD_LEVELS);
            return self.save(level, node, count);
        }
        if (children[level] == 0) {
            level++, node /= 32;
            continue;
        }
        u32 child = node * 32 + __ffs(children[level]) - 1;
        children[level] &= children[level] - 1;
        const Bounds box = bvh.box(level, child);
        bool is_cut = active[level] && distance_sq(at, box) <= batch.limit_sq;
        if (is_cut && length_sq(highest(at - box.min, box.max - at)) <= batch.limit_sq) {
            // In a batch, points that are not finite may end the box.
            u64 full = 32ull << 5 * level, end = min((child + 1ull) * full, u64(bvh.finite));
            if (is_finite(bvh.point(end - 1))) count += end - child * full, is_cut = false;
        }
        if (!__any_sync(WARP, is_cut)) continue;
        if (level > 0) {
            level--, node = child;
            open(is_cut);
        } else {
            count += count_leaf(&bvh.point(child * 32), packet, at, batch.limit_sq, is_cut);
        }
    }
    if (slot < batch.len) batch.index[batch.place(query.index)] = is_finite(query) ? count - batch.excludes_self : 0;
}

extern "C" __global__ void RESIDENT_BLOCKS(8)
count_within(Bvh bvh, Batch batch, TimeSlice slice) {
    resumable(slice, [&](Coroutine& self) { count_packet(self, bvh, batch.of_item(blockIdx.y)); });
}
