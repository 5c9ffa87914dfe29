// Signed distances to a mesh, in three stages:
//
//   shortlist   float32 only: the few faces that could be nearest, by teams or by packets
//   decide      float64: the nearest of those, and its sign
//   settle      the rare queries that outgrow the shortlist, or whose sign needs a winding number
//
// Many queries on one mesh are first put in Morton order by a counting sort, so that a warp reads the same blocks.

#include "shortlist.cuh"
#include "tensors.cuh"
#include "winding.cuh"

// `count` queries for each mesh. A slot is a place in their sorted order.
struct Batch {
    Strided points;
    double* distance;
    u32* face;
    // The row of each slot; null if the batch is not sorted.
    u32* order;
    // LIST_LENGTH + 1 rows of `count`: first (length, upper bound), then each (leaf, lanes). Where
    // `decide` leaves only the sign open, its verdict replaces the bound.
    uint2* lists;
    // The number of slots that are left to `settle`, and then those.
    u32* pending;
    // The number of slots given to cells, and from the fifth on a count for each.
    u32* counters;
    double max_distance;
    // The rows from one mesh's results to the next one's.
    u32 count, item_rows;
    // The last bits of a Morton code, which a cell leaves out.
    u64 cell_shift;

    __device__ Batch of_item(size_t item) const {
        Batch own = *this;
        own.distance += item * item_rows, own.face += face ? item * item_rows : 0;
        own.lists += item * count * (LIST_LENGTH + 1), own.pending += item * (count + 1);
        return own;
    }

    __device__ Vec3 point(u32 row) const { return points.point(blockIdx.y, row); }
    __device__ u32 row(u32 slot) const { return order ? order[slot] : slot; }
    __device__ u32* cells() const { return counters + 4; }
};

// One axis of a Morton code.
__device__ inline u32 spread(double position) {
    u32 bits = min(__double2uint_rz(position), (1u << AXIS_BITS) - 1);
    bits = (bits | bits << 16) & 0x030000ff;
    bits = (bits | bits << 8) & 0x0300f00f;
    bits = (bits | bits << 4) & 0x030c30c3;
    return (bits | bits << 2) & 0x09249249;
}

// Notes each row's cell and its rank there, in the space that the lists will take.
extern "C" __global__ void count_cells(Surface surface, Batch batch) {
    u32 row = thread_index();
    if (row >= batch.count) return;
    Vec3 at = (batch.point(row) - surface.outline->grid_origin) * surface.outline->grid_scale;
    u32 code = spread(at.x) | spread(at.y) << 1 | spread(at.z) << 2;
    u32 cell = code >> batch.cell_shift;
    batch.lists[row] = make_uint2(cell, atomicAdd(batch.cells() + cell, 1));
}

// Turns counts into first slots. A warp places a cube of cells; the order of cubes is immaterial.
extern "C" __global__ void place_cells(Surface, Batch batch) {
    const u32 lane = threadIdx.x % 32, ROUNDS = CELLS_PER_THREAD / 4;
    uint4* cells = reinterpret_cast<uint4*>(batch.cells()) + (thread_index() - lane) * ROUNDS + lane;
    uint4 counts[ROUNDS];
    u32 before[ROUNDS], total = 0;
#pragma unroll
    for (u32 i = 0; i < ROUNDS; i++) counts[i] = cells[32 * i];
#pragma unroll
    for (u32 i = 0; i < ROUNDS; i++) {
        const u32 own = counts[i].x + counts[i].y + counts[i].z + counts[i].w, through_own = running_sum(own);
        before[i] = total + through_own - own;
        total += __shfl_sync(WARP, through_own, 31);
    }
    if (total == 0) return;
    const u32 first = uniform(lane == 0 ? atomicAdd(batch.counters, total) : 0);
#pragma unroll
    for (u32 i = 0; i < ROUNDS; i++) {
        const u32 x = first + before[i], y = x + counts[i].x, z = y + counts[i].y;
        cells[32 * i] = make_uint4(x, y, z, z + counts[i].z);
    }
}

extern "C" __global__ void fill_order(Surface, Batch batch) {
    u32 row = thread_index();
    if (row >= batch.count) return;
    uint2 cell_and_rank = batch.lists[row];
    batch.order[batch.cells()[cell_and_rank.x] + cell_and_rank.y] = row;
}

// A query in local space, which takes float64, and its list before the search.
struct Start {
    LocalPoint point;
    float upper;
    u32 length;

    Start() = default;
    __device__ Start(const Surface& surface, const Batch& batch, u32 slot) {
        const bool exists = slot < batch.count && surface.outline->is_valid();
        const Vec3 at = exists ? batch.point(batch.row(slot)) : everywhere(NAN_F64);
        const bool finite = is_within(at, LARGEST_COORDINATE);
        point = LocalPoint(surface, at);
        upper = local_bound(surface, batch.max_distance);
        // From beyond float32's range the BVH can tell no face from another.
        length = finite && !point.in_range && upper > 0.5f * float(FARTHEST) ? LIST_LENGTH + 1 : 0;
        point.in_range &= finite;
    }

    __device__ Shortlist list(const Batch& batch, u32 slot) const { return {{upper}, INFINITY_F32, length, batch.lists + slot, batch.count}; }
};

__device__ inline void store_header(const Batch& batch, u32 slot, const Shortlist& list) {
    if (slot < batch.count) batch.lists[slot] = make_uint2(list.length, __float_as_uint(list.upper));
}

// The teams of a block search for the 32 slots from `first` on.
__device__ inline void search_by_teams(const Surface& surface, const Batch& batch, const Start* starts, u32 first) {
#pragma unroll 1
    for (u32 query = threadIdx.x / TEAM; query < 32; query += BLOCK / TEAM) {
        const Start start = starts[query];
        TeamSearch search = {start.list(batch, first + query)};
        search.search(surface, start.point, start.point.in_range);
        if (threadIdx.x % TEAM == 0) store_header(batch, first + query, search);
    }
}

// A block takes 32 queries.
extern "C" __global__ void RESIDENT_BLOCKS(8) shortlist(Surface all, Batch all_queries) {
    __shared__ Start starts[32];
    const Surface surface = all.of_item(blockIdx.y);
    const Batch batch = all_queries.of_item(blockIdx.y);
    if (thread_index() == 0) batch.pending[0] = 0;
    if (threadIdx.x < 32) starts[threadIdx.x] = Start(surface, batch, 32 * blockIdx.x + threadIdx.x);
    __syncthreads();
    search_by_teams(surface, batch, starts, 32 * blockIdx.x);
}

// For sorted queries on one mesh, with a thread for each. The teams take the packets that give up.
extern "C" __global__ void RESIDENT_BLOCKS(8) shortlist_packets(Surface surface, Batch batch) {
    __shared__ Start starts[BLOCK];
    __shared__ bool is_done[BLOCK / 32];
    if (thread_index() == 0) batch.pending[0] = 0;
    const Start start = starts[threadIdx.x] = Start(surface, batch, thread_index());
    PacketSearch search = {start.list(batch, thread_index())};
    // The faces of a surface are about this size.
    const float face_size = float(surface.outline->bulk_size) * rsqrtf(surface.face_count);
    const bool has_ended = search.search(surface, start.point, start.point.in_range, MAX_PACKET_RADIUS * face_size);
    if (has_ended) store_header(batch, thread_index(), search);
    if (threadIdx.x % 32 == 0) is_done[threadIdx.x / 32] = has_ended;
    starts[threadIdx.x].upper = search.upper;
    __syncthreads();
#pragma unroll 1
    for (u32 first = 0; first < BLOCK; first += 32) {
        if (!is_done[first / 32]) search_by_teams(surface, batch, starts + first, blockIdx.x * BLOCK + first);
    }
}

// Stores a row and returns its verdict. The distance is unsigned if that asks for a winding number.
__device__ inline u32 store(const Surface& surface, const Batch& batch, u32 row, Vec3 point, Best best) {
    if (best.face == NO_FACE || best.closest.distance > batch.max_distance) {
        batch.distance[row] = NAN_F64;
        if (batch.face) batch.face[row] = NO_FACE;
        return 0;
    }
    u32 found = verdict(surface, point, best.face, best.closest);
    batch.distance[row] = found == IS_NEGATIVE ? -best.closest.distance : best.closest.distance;
    if (batch.face) batch.face[row] = best.face;
    return found;
}

// A thread has a query, but the block's threads share the listed faces evenly, as some queries have six
// times as many as others.
extern "C" __global__ void decide(Surface all, Batch all_queries) {
    __shared__ Vec3 points[BLOCK];
    // A leaf, which gives way to the face; and the thread that has listed it, with the lane.
    __shared__ uint2 tasks[DECIDED_FACES];
    __shared__ Closest results[DECIDED_FACES];
    const Surface surface = all.of_item(blockIdx.y);
    const Batch batch = all_queries.of_item(blockIdx.y);
    const u32 slot = thread_index(), length = slot < batch.count ? batch.lists[slot].x : LIST_LENGTH + 1;
    const bool is_listed = length <= LIST_LENGTH;
    const u32 row = is_listed ? batch.row(slot) : 0;
    if (is_listed) points[threadIdx.x] = batch.point(row);
    u32 next = is_listed ? length : 0, left = 0, total = 0;
    for (u32 at = 1; at <= next; at++) left += __popc(batch.lists[at * batch.count + slot].y);
    u32 place = sum_before(left, total);

    Best best;
    uint2 entry = make_uint2(0, 0);
    for (u32 first = 0; first < total; first += DECIDED_FACES) {
        const u32 start = place - first, taken = place < first + DECIDED_FACES ? min(left, DECIDED_FACES - start) : 0;
        for (u32 i = 0; i < taken; i++) {
            while (entry.y == 0) entry = batch.lists[next-- * batch.count + slot];
            tasks[start + i] = make_uint2(entry.x, threadIdx.x * WIDTH + __ffs(entry.y) - 1);
            entry.y &= entry.y - 1;
        }
        __syncthreads();
#pragma unroll 1
        for (u32 at = threadIdx.x; at < min(total - first, DECIDED_FACES); at += BLOCK) {
            const u32 face = tasks[at].x = link(surface, tasks[at].x, tasks[at].y % WIDTH);
            results[at] = closest(surface.triangles[face], points[tasks[at].y / WIDTH]);
        }
        __syncthreads();
        for (u32 i = 0; i < taken; i++) best.offer(tasks[start + i].x, results[start + i]);
        __syncthreads();
        place += taken, left -= taken;
    }
    const u32 found = is_listed ? store(surface, batch, row, points[threadIdx.x], best) : 0;
    if (found > IS_NEGATIVE) batch.lists[slot].y = found;
    if (slot < batch.count && (!is_listed || found > IS_NEGATIVE)) batch.pending[1 + atomicAdd(batch.pending, 1)] = slot;
}

// A traversal that tests in float64 every face within the bound, which is mostly tight already.
struct DecideAll : WithinUpper {
    const Surface& surface;
    Vec3 point;
    Best best;

    __device__ float score(const Place&, const Lane& lane) const { return box_distance_sq(lane); }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
        float distance_sq[SHARE], least = INFINITY_F32;
#pragma unroll
        for (int i = 0; i < SHARE; i++) least = fminf(least, distance_sq[i] = triangle_distance_sq(lanes[i]));
        least = __uint_as_float(team_min(__float_as_uint(least)));
        if (!place.is_leaf) return;
        upper = fminf(upper, (sqrtf(least) + place.slack) * GROWTH);
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            if (distance_sq[i] <= leaf_cutoff(place.slack)) offer(lanes[i].link);
        }
    }

    __device__ void offer(u32 face) { best.offer(face, closest(surface.triangles[face], point)); }
};

// Finishes one of the pending slots for each team.
__device__ inline void settle_slot(Coroutine& self, const Surface& surface, const Batch& batch, u32 slot, bool exists) {
    const bool leads = threadIdx.x % TEAM == 0;
    const u32 row = batch.row(slot);
    const Vec3 point = batch.point(row);
    u32 found = 0;
    bool is_stored = false, is_open = false;
    self.restore(found, is_stored, is_open);
    is_stored = uniform(is_stored);
    if (!is_stored) {
        const uint2 header = batch.lists[slot];
        const bool overflowed = exists && header.x > LIST_LENGTH;
        const LocalPoint local(surface, point);
        DecideAll search = {{__uint_as_float(header.y)}, surface, point, Best()};
        const Best best = find_best(self, surface, local, overflowed, local.in_range, search);
        if (self.unwinds(found, is_stored, is_open)) return;
        found = exists && !overflowed ? header.y : 0;
        if (overflowed && leads) found = store(surface, batch, row, point, best);
        found = __shfl_sync(WARP, found, 0, TEAM);
        is_stored = true, is_open = found > IS_NEGATIVE;
    }
    // The solids are asked first, and then the sheet.
    while (__any_sync(WARP, found > IS_NEGATIVE)) {
        const bool asks = found > IS_NEGATIVE, of_solids = found & ASK_SOLIDS;
        const Goal goal = {of_solids ? Goal::INSIDE : Goal::LEVEL_OF_SHEET, found & IN_ROOM ? ROOM_LEVEL : 0.0};
        const double number = winding_number(self, surface, of_solids ? SOLIDS : found >> FIRST_GROUP_BIT, point, goal, asks);
        if (self.unwinds(found, is_stored, is_open)) return;
        if (of_solids) {
            found = fabs(number) >= 0.5 ? IS_NEGATIVE : found ^ ASK_SOLIDS;
        } else if (asks) {
            found = number == goal.value ? found & IS_NEGATIVE : number > goal.value;
        }
    }
    if (is_open && found && leads) batch.distance[row] = -batch.distance[row];
}

extern "C" __global__ void RESIDENT_BLOCKS(4)
settle(Surface all, Batch all_queries, TimeSlice slice) {
    const Surface surface = all.of_item(blockIdx.y);
    const Batch batch = all_queries.of_item(blockIdx.y);
    const u32 pending = batch.pending[0], teams = gridDim.x * blockDim.x / TEAM;
    if (!__any_sync(WARP, thread_index() / TEAM < pending)) return;
    resumable(slice, [&](Coroutine& self) {
        auto place = [&] { return self.task * teams + thread_index() / TEAM; };
        do {
            const bool exists = place() < pending;
            settle_slot(self, surface, batch, batch.pending[1 + (exists ? place() : 0)], exists);
            if (self.is_suspended) return;
            self.task++;
        } while (__any_sync(WARP, place() < pending) && !self.is_late());
    });
}
