// Builds the BVH over a mesh's faces, as nearfield-core's `bvh::mesh` does and with its margins. The
// two BVHs may differ, as only the answers are compared.
//
//   list_items    the middle of each face
//   split         halves long spans of them at the median, a level at a time, as `bvh::mesh::split` does
//   fit_leaves    splits the short ones into leaves, and fits a frame to each face
//   fit_boxes     fits a box to each child of some nodes

#include "block.cuh"
#include "surface.cuh"

// A face's number, and in x, y and z the local position that it is sorted by.
typedef float4 Item;

// Some items that lie together.
struct Span {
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
            low[i] = across_block(low[i], Min());
            high[i] = across_block(high[i], Max());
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

// A block copies a span, with the `middle` lowest along its longest axis in front. Those in the
// bin of the median go to either side. Returns whether the host must build the BVH instead, as
// the span has outliers or is too small for float32 to sort.
__device__ inline bool split_span(const Item* from, Item* to, u32 length, u32 middle) {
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
    // NaN, from a span with no size, is converted to zero.
    auto bin_of = [&](Item item) { return min(__float2uint_rz((coordinate(item, axis) - low) * scale), BINS - 1); };
#pragma unroll 4
    for (u32 at = threadIdx.x; at < length; at += blockDim.x) atomicAdd(counts + bin_of(from[at]), 1);
    __syncthreads();

    bool needs_host = false;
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
        needs_host = size <= BLURRED * fmaxf(fmaxf(fabsf(corner.x), fabsf(corner.y)), fabsf(corner.z));
        if (length >= MIN_PARALLEL_FACES) needs_host |= size > OUTLIER_SPAN * bulk_size(from[(length / 32 - 1 | 1) * lane]);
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
    return needs_host;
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

// What the boxes above a leaf need to know of it.
struct Cluster {
    // As seen from its anchor. Unused lanes repeat the first.
    float corners[3][3][WIDTH];
    // The sum of the faces' area vectors, all turned one way.
    float4 normal;
    float4 longest_edge;
};

// Its children have `share` leaves each, and the last the rest.
struct Parent {
    u32 first_leaf, leaves, share, first_child;
};

struct Build {
    Item* items[2];
    Cluster* clusters;
    float4 *rows, *anchors;
    // Set if the host has to build the BVH after all.
    u32* needs_host;
};

__device__ inline Vec3 widened(float4 a) { return {a.x, a.y, a.z}; }
__device__ inline float4 narrowed(Vec3 a, double w = 0.0) { return make_float4(a.x, a.y, a.z, w); }
__device__ inline float dot(float4 a, float4 b) { return fmaf(a.z, b.z, fmaf(a.y, b.y, a.x * b.x)); }

__device__ inline Vec3 middle(const Triangle& triangle) {
    Vec3 a = triangle.corners[0], b = triangle.corners[1], c = triangle.corners[2];
    auto of = [](double a, double b, double c) { return 0.5 * (fmin(fmin(a, b), c) + fmax(fmax(a, b), c)); };
    return {of(a.x, b.x, c.x), of(a.y, b.y, c.y), of(a.z, b.z, c.z)};
}

__device__ inline Vec3 perpendicular(Vec3 unit) {
    return unit_or_zero(cross(unit, fabs(unit.x) < 0.7 ? Vec3{1.0, 0.0, 0.0} : Vec3{0.0, 1.0, 0.0}));
}

// The twin of `LocalSpace::slack`.
__device__ inline double slack(const Surface& surface, Vec3 anchor, double reach) {
    const double ROUNDING = 1.0 / (1 << 24);
    double underflow = 1.0 / FARTHEST + 8.0 * SHORTEST_LENGTH * surface.local_scale;
    return 64.0 * ROUNDING * (reach + ROUNDING * sqrt(length_sq(anchor))) + underflow;
}

__device__ inline void set_lane(const Build& build, u32 block, u32 lane, const Vec3 (&axes)[3], Vec3 origin, Vec3 shape,
                                u32 link) {
    float4* rows = build.rows + (size_t)block * (4 * WIDTH) + lane;
    rows[0] = narrowed(axes[0], -origin.x);
    rows[WIDTH] = narrowed(axes[1], -origin.y);
    rows[2 * WIDTH] = narrowed(axes[2], link == NO_LINK ? INFINITY_F64 : -origin.z);
    rows[3 * WIDTH] = make_float4(shape.x, shape.y, shape.z, __uint_as_float(link));
}

// A key by which the longest of some vectors wins, with its number.
__device__ inline u64 by_length(float4 vector, u32 number) { return (u64)__float_as_uint(dot(vector, vector)) << 32 | number; }

// The longest of the vectors of a leaf's threads.
__device__ inline float4 longest_in_leaf(float4 own) {
    u32 lane = across<WIDTH>(by_length(own, threadIdx.x % 32), Max());
    return make_float4(__shfl_sync(WARP, own.x, lane), __shfl_sync(WARP, own.y, lane), __shfl_sync(WARP, own.z, lane), 0.0f);
}

extern "C" __global__ void list_items(Surface surface, Build build) {
    u32 face = thread_index();
    if (face >= surface.face_count) return;
    Item item = narrowed(surface.local(middle(surface.triangles[face])));
    item.w = __uint_as_float(face);
    build.items[0][face] = item;
}

extern "C" __global__ void __launch_bounds__(1024) split(Build build, const Span* spans) {
    const Span own = spans[blockIdx.x];
    Item *from = own.side ? build.items[1] : build.items[0], *to = own.side ? build.items[0] : build.items[1];
    if (split_span(from + own.start, to + own.start, own.len, own.middle)) *build.needs_host = 1;
}

// The twin of `fit::leaf`.
extern "C" __global__ void __launch_bounds__(WIDTH * WIDTH) fit_leaves(Surface surface, Build build, const Span* spans) {
    const Span own = spans[blockIdx.x];
    const u32 face = split_into_leaves((own.side ? build.items[1] : build.items[0]) + own.start, own.len);
    const u32 lane = threadIdx.x % WIDTH, leaf = (own.start + threadIdx.x) / WIDTH;
    const Triangle triangle = surface.triangles[face];

    float4 centre = narrowed(surface.local(middle(triangle)));
    auto amid = [](float value) { return 0.5f * (across<WIDTH>(value, Min()) + across<WIDTH>(value, Max())); };
    const Vec3 anchor = {amid(centre.x), amid(centre.y), amid(centre.z)};

    Vec3 a = triangle.corners[0], b = triangle.corners[1], c = triangle.corners[2];
    double from_a = length_sq(b - a), from_b = length_sq(c - b), from_c = length_sq(a - c);
    for (int turns = from_a >= from_b && from_a >= from_c ? 0 : from_b >= from_c ? 1 : 2; turns > 0; turns--) {
        Vec3 first = a;
        a = b, b = c, c = first;
    }
    const Vec3 start = surface.local(a) - anchor, base = (b - a) * surface.local_scale, side = (c - a) * surface.local_scale;
    const Vec3 corners[] = {start, start + base, start + side};
    double reach_sq = fmax(fmax(length_sq(corners[0]), length_sq(corners[1])), length_sq(corners[2]));
    float reach = across<WIDTH>(__double2float_ru(sqrt(reach_sq)), Max());

    float4 area = narrowed(cross(base, side)), longest_edge = longest_in_leaf(narrowed(base));
    float way = copysignf(1.0f, dot(area, longest_in_leaf(area)));
    float4 sum = make_float4(across<WIDTH>(area.x * way, Sum()), across<WIDTH>(area.y * way, Sum()),
                             across<WIDTH>(area.z * way, Sum()), 0.0f);
    if (threadIdx.x - lane >= own.len) return;

    Cluster& cluster = build.clusters[leaf];
#pragma unroll
    for (int i = 0; i < 9; i++) cluster.corners[i / 3][i % 3][lane] = component(corners[i / 3], i % 3);
    if (lane == 0) {
        cluster.normal = sum;
        cluster.longest_edge = longest_edge;
        build.anchors[surface.first_leaf + leaf] = narrowed(anchor, slack(surface, anchor, reach));
    }
    const double length = sqrt(length_sq(base));
    const Vec3 along = length > SHORTEST_LENGTH ? base * (1.0 / length) : Vec3{1.0, 0.0, 0.0};
    const Vec3 normal = length_sq(triangle.normal) == 0.0 ? perpendicular(along) : triangle.normal;
    const Vec3 aside = cross(normal, along);
    const double left = fmin(fmax(dot(side, along), 0.0), length);
    set_lane(build, surface.first_leaf + leaf, lane, {along, aside, normal},
             {dot(start, along) + left, dot(start, aside), dot(start, normal)},
             {left, length - left, fmax(dot(side, aside), 0.0)}, threadIdx.x < own.len ? face : NO_LINK);
}

// The twin of `fit::oriented_box`. A block fits one lane of a node, from node `first` on.
extern "C" __global__ void __launch_bounds__(512) fit_boxes(Surface surface, Build build, const Parent* parents, u32 first) {
    const u32 node = first + blockIdx.x / WIDTH, lane = blockIdx.x % WIDTH;
    const Parent parent = parents[node];
    const float4* leaf_anchors = build.anchors + surface.first_leaf;
    const float4 anchor = leaf_anchors[parent.first_leaf + parent.leaves / 2];
    if (lane == 0 && threadIdx.x == 0) build.anchors[node] = make_float4(anchor.x, anchor.y, anchor.z, 0.0f);
    if (lane * parent.share >= parent.leaves) {
        if (threadIdx.x == 0) set_lane(build, node, lane, {{}, {}, {}}, {}, {}, NO_LINK);
        return;
    }
    const u32 begin = parent.first_leaf + lane * parent.share, end = min(begin + parent.share, parent.first_leaf + parent.leaves);

    u64 largest = 0, longest = 0;
    for (u32 leaf = begin + threadIdx.x; leaf < end; leaf += blockDim.x) {
        largest = max(largest, by_length(build.clusters[leaf].normal, leaf));
        longest = max(longest, by_length(build.clusters[leaf].longest_edge, leaf));
    }
    const float4 way = build.clusters[(u32)across_block(largest, Max())].normal;
    const float4 longest_edge = build.clusters[(u32)across_block(longest, Max())].longest_edge;
    float3 sum = make_float3(0.0f, 0.0f, 0.0f);
    for (u32 leaf = begin + threadIdx.x; leaf < end; leaf += blockDim.x) {
        float4 area = build.clusters[leaf].normal;
        float sign = copysignf(1.0f, dot(area, way));
        sum = make_float3(fmaf(area.x, sign, sum.x), fmaf(area.y, sign, sum.y), fmaf(area.z, sign, sum.z));
    }
    Vec3 normal = unit_or_zero({across_block(sum.x, Sum()), across_block(sum.y, Sum()), across_block(sum.z, Sum())});
    if (length_sq(normal) == 0.0) normal = {0.0, 0.0, 1.0};

    // The coordinate axes, and two frames that lie flat on the normal.
    const double x = fabs(normal.x), y = fabs(normal.y), z = fabs(normal.z);
    const Vec3 next_axis = x >= y && x >= z ? Vec3{0.0, 1.0, 0.0} : y >= z ? Vec3{0.0, 0.0, 1.0} : Vec3{1.0, 0.0, 0.0};
    Vec3 best_origin, best_half, best_axes[3];
    double min_area = INFINITY_F64;
    for (int choice = 0; choice < 3; choice++) {
        Vec3 axes[3] = {{1.0, 0.0, 0.0}, {0.0, 1.0, 0.0}, {0.0, 0.0, 1.0}};
        if (choice > 0) {
            Vec3 aside = cross(normal, choice == 1 ? next_axis : unit_or_zero(widened(longest_edge)));
            axes[1] = length_sq(aside) > 0.01 ? unit_or_zero(aside) : perpendicular(normal);
            axes[0] = cross(axes[1], normal);
            axes[2] = normal;
        }
        const float4 u = narrowed(axes[0]), v = narrowed(axes[1]), w = narrowed(axes[2]);
        Extent extent;
        for (u32 at = begin * WIDTH + threadIdx.x; at < end * WIDTH; at += blockDim.x) {
            const float4 from = leaf_anchors[at / WIDTH];
#pragma unroll
            for (const auto& corner : build.clusters[at / WIDTH].corners) {
                float4 point = make_float4(corner[0][at % WIDTH] + (from.x - anchor.x), corner[1][at % WIDTH] + (from.y - anchor.y),
                                           corner[2][at % WIDTH] + (from.z - anchor.z), 0.0f);
                extent.add(make_float4(dot(u, point), dot(v, point), dot(w, point), 0.0f));
            }
        }
        extent.join_block();
        const Vec3 low = {extent.low[0], extent.low[1], extent.low[2]}, high = {extent.high[0], extent.high[1], extent.high[2]};
        const Vec3 half = (high - low) * 0.5;
        const double area = half.x * half.y + half.y * half.z + half.z * half.x;
        if (area < min_area) {
            min_area = area, best_origin = (low + high) * 0.5, best_half = half;
            best_axes[0] = axes[0], best_axes[1] = axes[1], best_axes[2] = axes[2];
        }
    }
    if (threadIdx.x > 0) return;
    const double margin = slack(surface, widened(anchor), sqrt(length_sq(best_origin)) + sqrt(length_sq(best_half)));
    set_lane(build, node, lane, best_axes, best_origin, best_half + Vec3{margin, margin, margin},
             end - begin == 1 ? surface.first_leaf + begin : parent.first_child + lane);
}
