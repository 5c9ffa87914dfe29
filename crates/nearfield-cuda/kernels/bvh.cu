// Builds the BVH over a mesh's faces, as nearfield-core's `bvh` does and with its margins. The
// two BVHs may differ, as only the answers are compared.
//
//   list_items    the middle of each face
//   split         halves long stretches of them, a level at a time
//   fit_leaves    splits the short ones into leaves, and fits a frame to each face
//   fit_boxes     fits a box to each child of some nodes

#include "surface.cuh"
#include "bvh/split.cuh"

// What the boxes above a leaf need to know of it.
struct Cluster {
    // As seen from its anchor. Unused lanes repeat the first.
    float corners[3][3][WIDTH];
    // The sum of the faces' area vectors, all turned one way.
    float4 normal;
    float4 longest_edge;
};

// The layout of `Parent` in BVH.rs. Its children have `share` leaves each, and the last the rest.
struct Parent {
    u32 first_leaf, leaves, share, first_child;
};

// The layout of `BuildView` in BVH.rs.
struct Build {
    Item* items[2];
    Cluster* clusters;
    float4 *rows, *anchors;
    // Set if the host has to build the BVH after all.
    u32* is_hard;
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
    u32 lane = across<WIDTH>(by_length(own, threadIdx.x % 32), Most());
    return make_float4(__shfl_sync(WARP, own.x, lane), __shfl_sync(WARP, own.y, lane), __shfl_sync(WARP, own.z, lane), 0.0f);
}

extern "C" __global__ void list_items(Surface surface, Build build) {
    u32 face = thread_index();
    if (face >= surface.face_count) return;
    Item item = narrowed(surface.local(middle(surface.triangles[face])));
    item.w = __uint_as_float(face);
    build.items[0][face] = item;
}

extern "C" __global__ void __launch_bounds__(1024) split(Build build, const Stretch* stretches) {
    const Stretch own = stretches[blockIdx.x];
    Item *from = own.side ? build.items[1] : build.items[0], *to = own.side ? build.items[0] : build.items[1];
    if (split_stretch(from + own.start, to + own.start, own.len, own.middle)) *build.is_hard = 1;
}

// The twin of `bvh::leaf`.
extern "C" __global__ void __launch_bounds__(WIDTH * WIDTH) fit_leaves(Surface surface, Build build, const Stretch* stretches) {
    const Stretch own = stretches[blockIdx.x];
    const u32 face = split_into_leaves((own.side ? build.items[1] : build.items[0]) + own.start, own.len);
    const u32 lane = threadIdx.x % WIDTH, leaf = (own.start + threadIdx.x) / WIDTH;
    const Triangle triangle = surface.triangles[face];

    float4 centre = narrowed(surface.local(middle(triangle)));
    auto amid = [](float value) { return 0.5f * (across<WIDTH>(value, Least()) + across<WIDTH>(value, Most())); };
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
    float reach = across<WIDTH>(__double2float_ru(sqrt(reach_sq)), Most());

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

// The twin of `bvh::fit`. A block fits one lane of a node, from node `first` on.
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
    const float4 way = build.clusters[(u32)across_block(largest, Most())].normal;
    const float4 longest_edge = build.clusters[(u32)across_block(longest, Most())].longest_edge;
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
    double least_area = INFINITY_F64;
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
        if (area < least_area) {
            least_area = area, best_origin = (low + high) * 0.5, best_half = half;
            best_axes[0] = axes[0], best_axes[1] = axes[1], best_axes[2] = axes[2];
        }
    }
    if (threadIdx.x > 0) return;
    const double margin = slack(surface, widened(anchor), sqrt(length_sq(best_origin)) + sqrt(length_sq(best_half)));
    set_lane(build, node, lane, best_axes, best_origin, best_half + Vec3{margin, margin, margin},
             end - begin == 1 ? surface.first_leaf + begin : parent.first_child + lane);
}
