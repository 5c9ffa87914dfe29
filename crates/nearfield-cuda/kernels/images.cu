// Searches among the periodic images of a cloud, and its pairs. A cloud with no cell is its only image.
//
//   measure_extent, wrap_points   how points lie in the cell, and their images in its tile
//   bound_rows                    how far a row of nearest images can reach, from the tile's own answer
//   count_images, count_later     the count passes: of all images, and of pairs that come once
//   list_pairs, list_nearest      the fill passes, which leave a row in any order
//   sort_rows                     a warp for each row
//
// A warp shares the traversal of each nearby copy of the tile, with a query in each lane. Float32 only proposes.

#include "cloud/bitonic.cuh"
#include "cloud/bvh.cuh"
#include "cloud/cell.cuh"

// The lowest and the highest fractions as `sortable` bits, the former negated, and the largest coordinate.
extern "C" __global__ void measure_extent(Cell cell, const Point* points, u32 len, u64* extent) {
    Vec3 low = everywhere(INFINITY_F64), high = everywhere(-INFINITY_F64);
    double magnitude = 0.0;
    for (u64 slot = thread_index(); slot < len; slot += gridDim.x * blockDim.x) {
        const Point point = points[slot];
        if (!is_finite(point)) continue;
        low = lowest(low, cell.fractions(point.at)), high = highest(high, cell.fractions(point.at));
        magnitude = fmax(magnitude, max_abs(point.at));
    }
    low = warp_lowest(low), high = warp_highest(high), magnitude = -warp_min(-magnitude);
    const u32 lane = lane_index();
    if (lane < 7) atomicMax(extent + lane, sortable(lane < 3 ? -component(low, lane) : lane < 6 ? component(high, lane - 3) : magnitude));
}

// Puts sorted points back into their order: as they are, and wrapped.
extern "C" __global__ void wrap_points(Tiling tiling, const Point* points, u32 len, Vec3* given, Vec3* wrapped, u32* copies) {
    if (thread_index() >= len) return;
    const Point point = points[thread_index()];
    given[point.index] = point.at, copies[point.index] = point.copies;
    wrapped[point.index] = is_finite(point) ? tiling.wrap(point.at) : point.at;
}

// Wrapping can round different points to one place, so a tile counts only the duplicates that were given.
extern "C" __global__ void set_copies(Point* points, u32 len, const u32* copies) {
    if (thread_index() < len) points[thread_index()].copies = copies[points[thread_index()].index];
}

// The rows of a result.
struct Table {
    // Where each row starts; null if all have `longest` entries.
    const u64* offsets;
    double* distance;
    long long* index;
    Shift* shift;
    u64 longest;

    __device__ u64 start(u32 row) const { return offsets ? offsets[row] - offsets[0] : row * longest; }
    __device__ u64 length(u32 row) const { return offsets ? offsets[row + 1] - offsets[row] : longest; }
};

struct ImageSearch {
    Tiling tiling;
    // The wrapped queries, sorted. A query's index is its row.
    const Point* queries;
    // The cloud and the queries as they were given, each null if wrapping has changed none.
    const Vec3 *given_points, *given_queries;
    // For each row, if not null: a count's largest square, or how far a list reaches, and less than zero for no need.
    double* limits;
    u64* counts;
    Table table;
    double radius, limit_sq;
    // Only every so many warps of queries are searched.
    u32 len, stride;
    // If `excludes_self`, row 0 leaves out this point, and so on.
    u32 first_own, excludes_self;
};

// An entry of a row. A missing one comes last.
struct Image {
    double distance;
    long long index;
    Shift shift;

    __device__ bool is_before(const Image& other, bool by_distance) const {
        if (by_distance && distance != other.distance) return distance < other.distance;
        return index != other.index ? index < other.index : shift < other.shift;
    }
};

__device__ inline Image load(const Table& table, u64 at) { return {table.distance[at], table.index[at], table.shift[at]}; }

__device__ inline void store(const Table& table, u64 at, const Image& image) {
    table.distance[at] = image.distance, table.index[at] = image.index, table.shift[at] = image.shift;
}

// The twin of `Cell::spread`.
__device__ inline double spread(const Cell& cell, u64 count, u32 axes) {
    const double all = count + 1.0, sides[3] = {all, ceil(sqrt(all)), ceil(cbrt(all))};
    double least = INFINITY_F64, sum = 0.0;
#pragma unroll
    for (u32 axis = 0; axis < 3; axis++) {
        sum += cell.lengths[axis];
        if (axis < axes) least = fmin(least, floor(sides[axis] / 2.0) * sum);
    }
    return least;
}

// The twin of `Tiling::steps_of_nearest` and of `NearestImages`.
__device__ inline StepBox steps_of_nearest(const Tiling& tiling, Vec3 query, u64 k, double bound) {
    const Cell& cell = tiling.cell;
    const double margins = 2.0 * tiling.margin(query, bound), all = cell.lengths[0] + cell.lengths[1] + cell.lengths[2];
    const double widest = cell.reach_aside(all / 2.0 + spread(cell, k, cell.axes), bound) + margins;
    double reach[3] = {widest, widest, widest}, sum = 0.0;
#pragma unroll
    for (u32 axes = 1; axes < 3; axes++) {
        const double longest = cell.lengths[axes - 1];
        sum += longest;
        if (!(cell.lengths[axes] > longest)) continue;
        bool has[3];
        double others = 0.0;
#pragma unroll
        for (u32 axis = 0; axis < 3; axis++) {
            has[axis] = sqrt(length_sq(cell.translation(cell.steps[axis]))) <= longest;
            if (!has[axis]) others += cell.dual_lengths[axis];
        }
        const double along = cell.reach_aside(sum / 2.0 + spread(cell, k, axes) + sum * others * widest, bound) + margins;
#pragma unroll
        for (u32 axis = 0; axis < 3; axis++) reach[axis] = has[axis] ? fmin(reach[axis], along) : reach[axis];
    }
    const Vec3 at = cell.fractions(query) - tiling.centre;
    return cell.steps_along(at - tiling.half_size, at + tiling.half_size, {reach[0], reach[1], reach[2]});
}

// The twin of `CpuImages::bound`. The table has the tile's answer for the wrapped queries.
extern "C" __global__ void bound_rows(ImageSearch search) {
    if (thread_index() >= search.len) return;
    const Point point = search.queries[thread_index()];
    const Tiling& tiling = search.tiling;
    const u64 start = search.table.start(point.index), k = search.table.length(point.index);
    search.limits[point.index] = -1.0;
    if (!is_finite(point) || k == 0) return;
    const Vec3 query = search.given_queries ? search.given_queries[point.index] : point.at;
    const u64 found = found_in(search.table.index + start, k), each = max(found, 1ull);
    double bound = found > 0 ? search.table.distance[start + found - 1] : search.excludes_self ? 0.0 : 4.0 * tiling.cell.limit;
    if (found < k) bound = fmin(search.radius, bound + spread(tiling.cell, (k + each - 1) / each, tiling.cell.axes));
    const StepBox steps = steps_of_nearest(tiling, query, k, bound);
    if (!tiling.is_wrapped() && query == point.at && steps.low.is_zero() && steps.high.is_zero()) return;
    search.limits[point.index] = fmin(search.radius, bound + tiling.margin(query, bound));
}

enum Pass { COUNT, COUNT_LATER, LIST_PAIRS, LIST_NEAREST };

// Adds an image to a heap of at most `k`, whose top is the last of the row.
__device__ inline void offer(const Table& table, u64 start, u64 k, u64& len, const Image& image) {
    u64 at = 0;
    if (len < k) {
        for (at = len++; at > 0; at = (at - 1) / 2) {
            const Image parent = load(table, start + (at - 1) / 2);
            if (!parent.is_before(image, true)) break;
            store(table, start + at, parent);
        }
    } else {
        if (!image.is_before(load(table, start), true)) return;
        for (u64 child = 1; child < k; at = child, child = 2 * at + 1) {
            Image last = load(table, start + child);
            if (child + 1 < k) {
                const Image sibling = load(table, start + child + 1);
                if (last.is_before(sibling, true)) last = sibling, child++;
            }
            if (!image.is_before(last, true)) break;
            store(table, start + at, last);
        }
    }
    store(table, start + at, image);
}

// For pairs, `excludes_self` says that they are wanted both ways.
template <Pass PASS>
__device__ inline void search_packet(Coroutine& self, const Bvh& bvh, const ImageSearch& search) {
    __shared__ float4 shared_lanes[BLOCK];
    const Tiling& tiling = search.tiling;
    const Table& table = search.table;
    const u32 lane = lane_index();
    const u64 first_slot = u64(thread_index() - lane) * search.stride;
    if (first_slot >= search.len) return;
    const Point own = search.queries[first_slot + lane];
    const bool has_row = first_slot + lane < search.len, is_later = PASS == COUNT_LATER || (PASS == LIST_PAIRS && !search.excludes_self);
    const u32 row = own.index, excluded = search.excludes_self ? search.first_own + row : ~0u;

    bool takes_part = has_row && is_finite(own);
    const Vec3 query = !takes_part ? everywhere(0.0) : search.given_queries ? search.given_queries[row] : own.at;
    double limit_sq = search.limit_sq, bound = fmin(search.radius, 1e150);
    if (takes_part && search.limits) {
        limit_sq = search.limits[row];
        bound = PASS == LIST_NEAREST ? limit_sq : fmin(sqrt(limit_sq), 1e150);
    }
    const bool is_list = PASS == LIST_PAIRS || PASS == LIST_NEAREST;
    const u64 start = is_list && takes_part ? table.start(row) : 0, k = is_list && takes_part ? table.length(row) : 0;
    takes_part &= !is_list || (k > 0 && bound >= 0.0);
    const double margin = tiling.margin(query, bound);
    const u64 max_copies = PASS == LIST_NEAREST ? k + search.excludes_self : ~0ull;

    // Steps are counted from the wrapped queries, which are close together.
    const Shift wrap = search.given_queries && takes_part ? tiling.steps_to(query) : Shift{};
    StepBox steps = PASS == LIST_NEAREST ? steps_of_nearest(tiling, query, k, bound) : tiling.steps_near(query, bound + margin);
    steps = {steps.low - wrap, steps.high - wrap};
    const int FAR = 0x7fffffff;
    if (!takes_part || steps.is_empty()) steps = {{FAR, FAR, FAR}, {-FAR, -FAR, -FAR}};
    const StepBox all = {{warp_min(steps.low.x), warp_min(steps.low.y), warp_min(steps.low.z)},
                         {-warp_min(-steps.high.x), -warp_min(-steps.high.y), -warp_min(-steps.high.z)}};

    // On each level of the way down, the children that are left and the queries that cut the node.
    u32 children[CLOUD_LEVELS], active[CLOUD_LEVELS], level = bvh.top + 1, node = 0, step = 1;
    Shift at = all.low;
    u64 count = 0;
    bool is_resumed = self.restore(at, level, node, count, bound);
    if (is_resumed) self.restore_array(active, CLOUD_LEVELS), self.restore_array(children, CLOUD_LEVELS);
    for (bool has_more = !all.is_empty(); has_more; has_more = all.advance(at)) {
        const bool is_wanted = steps.holds(at);
        const u32 wanting = __ballot_sync(WARP, is_wanted);
        const Shift shift = tiling.cell.shift(at + wrap);
        const Vec3 translation = tiling.cell.translation(shift), anchor = of_lane(query - translation, __ffs(wanting | 1u << 31) - 1);
        const Vec3 probe = is_wanted ? query - translation : anchor, low = warp_lowest(probe), high = warp_highest(probe);
        const double widest = -warp_min(is_wanted ? -(bound + margin) : 0.0);
        const float3 local = relative(probe, anchor);
        auto open = [&](bool is_active) {
            const Bounds& box = bvh.box(level, node * 32 + lane);
            const Vec3 gap = highest(highest(box.min - high, low - box.max), everywhere(0.0));
            children[level] = __ballot_sync(WARP, length_sq(gap) <= widest * widest && box.min.x <= box.max.x && wanting != 0);
            active[level] = is_active;
        };
        if (!is_resumed) level = bvh.top, node = 0, open(is_wanted);
        is_resumed = false;

        while (level <= bvh.top) {
            if (self.is_due(step++)) {
                self.save_array(children, CLOUD_LEVELS), self.save_array(active, CLOUD_LEVELS);
                return self.save(at, level, node, count, bound);
            }
            if (children[level] == 0) {
                level++, node /= 32;
                continue;
            }
            const u32 child = node * 32 + __ffs(children[level]) - 1;
            children[level] &= children[level] - 1;
            const Bounds box = bvh.box(level, child);
            const double outer_sq = (bound + margin) * (bound + margin), inner = bound - margin;
            bool is_cut = active[level] && distance_sq(probe, box) <= outer_sq && box.min_copies < max_copies;
            if (PASS == COUNT && is_cut && length_sq(highest(probe - box.min, box.max - probe)) <= inner * fabs(inner)) {
                const u64 full = 32ull << 5 * level;
                count += min(bvh.finite - child * full, full), is_cut = false;
            }
            if (!__any_sync(WARP, is_cut)) continue;
            if (level > 0) {
                level--, node = child;
                open(is_cut);
                continue;
            }

            float4* shared = shared_lanes + (threadIdx.x - lane);
            const Point point = bvh.points[u64(child) * 32 + lane];
            const float3 position = relative(point.at, anchor);
            __syncwarp();
            shared[lane] = make_float4(position.x, position.y, position.z, __uint_as_float(point.index));
            __syncwarp();
            const float cutoff = fmaf(__double2float_ru(outer_sq), CLOUD_GROWTH, slack_of(local));
            u32 near = 0;
#pragma unroll 8
            for (u32 other = 0; other < 32; other++) {
                const float4 there = shared[other];
                const bool is_far = length_sq(there.x - local.x, there.y - local.y, there.z - local.z) > cutoff;
                near |= u32(!is_far && !(is_later && __float_as_uint(there.w) < row)) << other;
            }
            near &= __ballot_sync(WARP, is_finite(point)) & (is_cut ? ~0u : 0u);
            for (; near != 0; near &= near - 1) {
                const Point other = bvh.points[u64(child) * 32 + __ffs(near) - 1];
                Vec3 offset = other.at - query + translation;
                Shift found = shift;
                if (search.given_points) {
                    const Vec3 given = search.given_points[other.index];
                    found = shift - tiling.shift_to(given);
                    offset = given - query + tiling.cell.translation(found);
                }
                const double found_sq = length_sq(offset);
                if (is_later && other.index == row && !(Shift{} < found)) continue;
                if (is_list && other.index == excluded && found.is_zero()) continue;
                if (PASS == LIST_NEAREST) {
                    if (sqrt(found_sq) <= bound) offer(table, start, k, count, {sqrt(found_sq), other.index, found});
                    if (count == k) bound = table.distance[start];
                } else if (found_sq <= limit_sq) {
                    if (PASS == LIST_PAIRS && count < k) store(table, start + count, {sqrt(found_sq), other.index, found});
                    count++;
                }
            }
            __syncwarp();
        }
    }
    if (!is_list && has_row) search.counts[row] = count - (PASS == COUNT && count > 0 && search.excludes_self);
    for (; PASS == LIST_NEAREST && takes_part && count < k; count++) store(table, start + count, {INFINITY_F64, NO_POINT, {}});
}

#define SEARCH_KERNEL(name, pass)                                                                        \
    extern "C" __global__ void RESIDENT_BLOCKS(4) name(Bvh bvh, ImageSearch search, TimeSlice slice) {   \
        resumable(slice, [&](Coroutine& self) { search_packet<pass>(self, bvh, search); });              \
    }

SEARCH_KERNEL(count_images, COUNT)
SEARCH_KERNEL(count_later, COUNT_LATER)
SEARCH_KERNEL(list_pairs, LIST_PAIRS)
SEARCH_KERNEL(list_nearest, LIST_NEAREST)

// The entries of a short row that each lane holds.
const u32 HELD = 4;

// Sorts by counting the entries before each. Most comparisons need only the first key.
__device__ inline void sort_short(const Table& table, u64 start, u32 len, bool by_distance) {
    const long long* keys = (by_distance ? (const long long*)table.distance : table.index) + start;
    Image held[HELD];
    u32 places[HELD] = {};
#pragma unroll
    for (u32 part = 0; part < HELD; part++) {
        const u32 own = part * 32 + lane_index();
        if (own >= len) continue;
        held[part] = load(table, start + own);
        const long long key = keys[own];
        u32 ties = 0;
        for (u32 other = 0; other < len; other++) places[part] += keys[other] < key, ties += keys[other] == key;
        for (u32 other = 0; ties > 1 && other < len; other++) {
            if (keys[other] != key) continue;
            const Image rival = load(table, start + other);
            places[part] += rival.is_before(held[part], by_distance) || (other < own && !held[part].is_before(rival, by_distance));
        }
    }
    __syncwarp();
#pragma unroll
    for (u32 part = 0; part < HELD; part++) {
        if (part * 32 + lane_index() < len) store(table, start + places[part], held[part]);
    }
}

// Pairs are sorted by index, and get their `first`. With none, rows are sorted by distance, but for those that
// have no need by their `limits`.
extern "C" __global__ void sort_rows(Table table, u32 first_row, u32 rows, long long* first, const double* limits, TimeSlice slice) {
    resumable(slice, [&](Coroutine& self) {
        if (thread_index() / 32 >= rows) return;
        const u32 row = first_row + thread_index() / 32;
        if (limits && limits[row] < 0.0) return;
        const u64 start = table.start(row), len = table.length(row);
        if (len <= 32 * HELD) {
            sort_short(table, start, len, !first);
        } else {
            bitonic_sort(self, len, [&](u64 low, u64 high) {
                const Image a = load(table, start + low), b = load(table, start + high);
                if (b.is_before(a, !first)) store(table, start + low, b), store(table, start + high, a);
            });
        }
        for (u64 at = lane_index(); first && !self.is_suspended && at < len; at += 32) first[start + at] = row;
    });
}

// Makes the entries beyond each row's own limit missing. `shift` may be null.
extern "C" __global__ void trim_rows(Table table, const double* limits_sq, u64 first, u32 count) {
    const u64 at = first + thread_index();
    if (thread_index() >= count || table.distance[at] <= sqrt(limits_sq[at / table.longest])) return;
    table.distance[at] = INFINITY_F64, table.index[at] = NO_POINT;
    if (table.shift) table.shift[at] = {};
}
