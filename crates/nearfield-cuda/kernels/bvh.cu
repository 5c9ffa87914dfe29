// Fits the BVH to faces that are in order, as nearfield-core's `bvh::mesh::fit` does and with its margins.
//
//   fit_leaves   a frame for each face, and the node above each WIDTH leaves
//   fit_boxes    one higher level of nodes
//
// The tree is implicit. Leaves are level 0, and block `i` of a level has the children `WIDTH i` to
// `WIDTH i + WIDTH - 1` of the level below. The levels are stored from the root down.

#include "block.cuh"
#include "surface.cuh"

// Which way the faces below a block lie.
struct Lean {
    // The sum of their area vectors, all turned one way.
    float4 normal;
    float4 longest_edge;
};

struct Fitting {
    const Triangle* triangles;
    const Centre* centres;
    const u32* order;
    Outline* outline;
    float4 *rows, *anchors;
    // For each block.
    Lean* leans;
    u32 face_count, block_count;

    __device__ Fitting of_item(size_t item) const {
        const size_t face = item * face_count, block = item * block_count;
        return {triangles + face, centres + face, order + face, outline + item, rows + block * (4 * WIDTH),
                anchors + block, leans + block, face_count, block_count};
    }

    __device__ static u64 capacity(u32 level) { return u64(WIDTH) << 4 * level; }
    __device__ u32 blocks_on(u32 level) const { return (face_count + capacity(level) - 1) >> 4 * (level + 1); }

    __device__ u32 first_block(u32 level) const {
        u32 first = block_count;
        for (u32 below = 0; below <= level; below++) first -= blocks_on(below);
        return first;
    }

    // NO_LINK for one that is absent, or beyond the last.
    __device__ u32 face_at(u64 place) const {
        return place < face_count && is_present(centres[order[place]]) ? order[place] : NO_LINK;
    }

    // A point among a node's faces, exact in float32. Outliers are at the ends of a span, and so are absent faces.
    __device__ Vec3 anchor_of(u32 level, u32 node) const {
        const u64 first = node * capacity(level);
        u32 face = face_at(first + min(capacity(level), face_count - first) / 2);
        if (face == NO_LINK) face = face_at(first);
        const Vec3 at = face == NO_LINK ? Vec3{} : outline->local(centres[face].at);
        return {float(at.x), float(at.y), float(at.z)};
    }
};

static_assert(WIDTH == 1 << 4, "a level is four bits of a place");

__device__ inline Vec3 widened(float4 a) { return {a.x, a.y, a.z}; }
__device__ inline float4 narrowed(Vec3 a, double w = 0.0) { return make_float4(a.x, a.y, a.z, w); }
__device__ inline float dot(float4 a, float4 b) { return fmaf(a.z, b.z, fmaf(a.y, b.y, a.x * b.x)); }

__device__ inline float4 moved_along(float4 a, float4 way, float length) {
    return make_float4(fmaf(way.x, length, a.x), fmaf(way.y, length, a.y), fmaf(way.z, length, a.z), 0.0f);
}

// The twin of `LocalSpace::slack`.
__device__ inline double slack(const Outline& outline, Vec3 anchor, double reach) {
    const double ROUNDING = 1.0 / (1 << 24);
    double underflow = 1.0 / FARTHEST + 8.0 * SHORTEST_LENGTH * outline.local_scale;
    return 64.0 * ROUNDING * (reach + ROUNDING * sqrt(length_sq(anchor))) + underflow;
}

__device__ inline void set_lane(const Fitting& fitting, u32 block, u32 lane, const Vec3 (&axes)[3], Vec3 origin, Vec3 shape,
                                u32 link) {
    float4* rows = fitting.rows + (size_t)block * (4 * WIDTH) + lane;
    rows[0] = narrowed(axes[0], -origin.x);
    rows[WIDTH] = narrowed(axes[1], -origin.y);
    rows[2 * WIDTH] = narrowed(axes[2], link == NO_LINK ? INFINITY_F64 : -origin.z);
    rows[3 * WIDTH] = make_float4(shape.x, shape.y, shape.z, __uint_as_float(link));
}

__device__ inline void clear_lane(const Fitting& fitting, u32 block, u32 lane) {
    set_lane(fitting, block, lane, {{}, {}, {}}, {}, {}, NO_LINK);
}

// The longest of the vectors of WIDTH neighbouring threads.
__device__ inline float4 longest_of(float4 own) {
    const u32 lane = across<WIDTH>((__float_as_uint(dot(own, own)) & ~31u) | threadIdx.x % 32, Max()) % 32;
    return make_float4(__shfl_sync(WARP, own.x, lane), __shfl_sync(WARP, own.y, lane), __shfl_sync(WARP, own.z, lane), 0.0f);
}

// The lean of WIDTH neighbouring threads together.
__device__ inline Lean joined(Lean own) {
    const float4 area = own.normal;
    const float way = copysignf(1.0f, dot(area, longest_of(area)));
    return {make_float4(across<WIDTH>(area.x * way, Sum()), across<WIDTH>(area.y * way, Sum()), across<WIDTH>(area.z * way, Sum()), 0.0f),
            longest_of(own.longest_edge)};
}

// The twin of `fit::oriented_box`: the smallest of three boxes about the points of some threads. One is
// along the coordinate axes, and two lie flat on the normal.
struct Boxes {
    // The normal, and then two more axes for each flat box.
    float4 axes[5];
    // Along those, and then along x, y and z.
    float low[8], high[8];

    __device__ explicit Boxes(Lean lean) {
        Vec3 normal = unit_or_zero(widened(lean.normal));
        if (!(length_sq(normal) > 0.0)) normal = {0.0, 0.0, 1.0};
        const double x = fabs(normal.x), y = fabs(normal.y), z = fabs(normal.z);
        const Vec3 next_axis = x >= y && x >= z ? Vec3{0.0, 1.0, 0.0} : y >= z ? Vec3{0.0, 0.0, 1.0} : Vec3{1.0, 0.0, 0.0};
        axes[0] = narrowed(normal);
#pragma unroll
        for (u32 choice = 0; choice < 2; choice++) {
            Vec3 aside = cross(normal, choice == 0 ? next_axis : unit_or_zero(widened(lean.longest_edge)));
            aside = length_sq(aside) > 0.01 ? unit_or_zero(aside) : perpendicular(normal);
            axes[2 * choice + 1] = narrowed(cross(aside, normal)), axes[2 * choice + 2] = narrowed(aside);
        }
#pragma unroll
        for (u32 i = 0; i < 8; i++) low[i] = INFINITY_F32, high[i] = -INFINITY_F32;
    }

    __device__ void add(float4 point) {
#pragma unroll
        for (u32 i = 0; i < 8; i++) {
            const float along = i < 5 ? dot(axes[i % 5], point) : i == 5 ? point.x : i == 6 ? point.y : point.z;
            low[i] = fminf(low[i], along), high[i] = fmaxf(high[i], along);
        }
    }

    // Joins the points of GROUP threads, of which the first writes the lane. With no point it is unused.
    template <int GROUP>
    __device__ void write(const Fitting& fitting, u32 block, u32 lane, Vec3 anchor, u32 link) {
#pragma unroll
        for (u32 i = 0; i < 8; i++) low[i] = across<GROUP>(low[i], Min()), high[i] = across<GROUP>(high[i], Max());
        if (threadIdx.x % GROUP > 0) return;
        if (!(low[0] <= high[0])) return clear_lane(fitting, block, lane);
        Vec3 frame[3] = {{1.0, 0.0, 0.0}, {0.0, 1.0, 0.0}, {0.0, 0.0, 1.0}};
        Vec3 from = {low[5], low[6], low[7]}, to = {high[5], high[6], high[7]};
        auto area = [](Vec3 size) { return size.x * size.y + size.y * size.z + size.z * size.x; };
#pragma unroll
        for (u32 i = 1; i < 5; i += 2) {
            const Vec3 other_from = {low[i], low[i + 1], low[0]}, other_to = {high[i], high[i + 1], high[0]};
            if (area(other_to - other_from) < area(to - from)) {
                from = other_from, to = other_to;
                frame[0] = widened(axes[i]), frame[1] = widened(axes[i + 1]), frame[2] = widened(axes[0]);
            }
        }
        const Vec3 origin = (from + to) * 0.5, half = (to - from) * 0.5;
        const double margin = slack(*fitting.outline, anchor, sqrt(length_sq(origin)) + sqrt(length_sq(half)));
        set_lane(fitting, block, lane, frame, origin, half + everywhere(margin), link);
    }
};

// The twin of `fit::leaf`, with a thread for each face and a block for each node above them.
extern "C" __global__ void __launch_bounds__(WIDTH * WIDTH) fit_leaves(Fitting all) {
    const Fitting fitting = all.of_item(blockIdx.y);
    Outline& outline = *fitting.outline;
    const u32 face = fitting.face_at(thread_index()), lane = threadIdx.x % WIDTH, leaf = thread_index() / WIDTH;
    const u32 block = fitting.first_block(0) + leaf, node = fitting.first_block(1) + blockIdx.x;
    const bool exists = face != NO_LINK, has_leaf = leaf < fitting.blocks_on(0);
    const Triangle triangle = exists ? fitting.triangles[face] : Triangle{};

    const float4 centre = narrowed(exists ? outline.local(fitting.centres[face].at) : everywhere(NAN_F64));
    auto amid = [](float value) {
        const float middle = 0.5f * (across<WIDTH>(value, Min()) + across<WIDTH>(value, Max()));
        return isnan(middle) ? 0.0f : middle;
    };
    const Vec3 anchor = {amid(centre.x), amid(centre.y), amid(centre.z)};

    const u32 first_face = __shfl_sync(WARP, face, 0, WIDTH);
    const bool is_copy = exists && first_face != NO_LINK && has_same_corners(triangle, fitting.triangles[first_face]);
    if (across<WIDTH>(u32(is_copy), Sum()) > MAX_KEPT_DUPLICATES && lane == 0) outline.has_duplicates = 1;

    Vec3 a = triangle.corners[0], b = triangle.corners[1], c = triangle.corners[2];
    put_longest_edge_first(a, b, c);
    const Vec3 start = outline.local(a) - anchor, base = (b - a) * outline.local_scale, side = (c - a) * outline.local_scale;
    const double reach_sq = fmax(fmax(length_sq(start), length_sq(start + base)), length_sq(start + side));
    const float reach = across<WIDTH>(exists ? __double2float_ru(sqrt(reach_sq)) : 0.0f, Max());
    if (exists) {
        const double length = sqrt(length_sq(base));
        const Vec3 along = length > SHORTEST_LENGTH ? base * (1.0 / length) : Vec3{1.0, 0.0, 0.0};
        const Vec3 normal = length_sq(triangle.normal) == 0.0 ? perpendicular(along) : triangle.normal;
        const Vec3 aside = cross(normal, along);
        const double left = fmin(fmax(dot(side, along), 0.0), length);
        set_lane(fitting, block, lane, {along, aside, normal}, {dot(start, along) + left, dot(start, aside), dot(start, normal)},
                 {left, length - left, fmax(dot(side, aside), 0.0)}, face);
    } else if (has_leaf) {
        clear_lane(fitting, block, lane);
    }

    const Lean lean = joined({narrowed(cross(base, side)), narrowed(base)});
    const Vec3 node_anchor = fitting.anchor_of(1, blockIdx.x);
    if (has_leaf && lane == 0) fitting.anchors[block] = narrowed(anchor, slack(outline, anchor, reach)), fitting.leans[block] = lean;
    if (threadIdx.x == 0) fitting.anchors[node] = narrowed(node_anchor);
    Boxes boxes(lean);
    if (exists) {
#pragma unroll
        for (const Vec3& corner : triangle.corners) boxes.add(narrowed(outline.local(corner) - node_anchor));
    }
    boxes.write<WIDTH>(fitting, node, leaf % WIDTH, node_anchor, block);
}

// A warp fits one lane of a node to the lanes of its grandchildren, which are faces or boxes. The
// slack of such a box exceeds the rounding of its corners.
extern "C" __global__ void fit_boxes(Fitting all, u32 level) {
    const Fitting fitting = all.of_item(blockIdx.y);
    const u32 child = thread_index() / 32, node = fitting.first_block(level) + child / WIDTH;
    if (child >= fitting.blocks_on(level - 1)) {
        if (threadIdx.x % 32 == 0) clear_lane(fitting, node, child % WIDTH);
        return;
    }
    const Vec3 anchor = fitting.anchor_of(level, child / WIDTH);
    const u32 link = fitting.first_block(level - 1) + child, first = fitting.first_block(level - 2) + child * WIDTH;
    const u32 count = min(fitting.blocks_on(level - 2) - child * WIDTH, WIDTH), lane = threadIdx.x % WIDTH;
    const Lean lean = joined(lane < count ? fitting.leans[first + lane] : Lean{});
    if (threadIdx.x % 32 == 0) fitting.leans[link] = lean;
    if (thread_index() % (32 * WIDTH) == 0) fitting.anchors[node] = narrowed(anchor);

    Boxes boxes(lean);
#pragma unroll 2
    for (u32 block = first + threadIdx.x % 32 / WIDTH; block < first + count; block += 32 / WIDTH) {
        const float4* rows = fitting.rows + (size_t)block * (4 * WIDTH) + lane;
        const float4 shape = rows[3 * WIDTH];
        if (__float_as_uint(shape.w) == NO_LINK) continue;
        if (level == 2) {
#pragma unroll
            for (const Vec3& corner : fitting.triangles[__float_as_uint(shape.w)].corners) {
                boxes.add(narrowed(fitting.outline->local(corner) - anchor));
            }
            continue;
        }
        const float4 u = rows[0], v = rows[WIDTH], w = rows[2 * WIDTH];
        const float4 shift = narrowed(widened(fitting.anchors[block]) - anchor);
#pragma unroll
        for (u32 corner = 0; corner < 8; corner++) {
            float4 at = moved_along({}, u, (corner & 1 ? shape.x : -shape.x) - u.w);
            at = moved_along(at, v, (corner & 2 ? shape.y : -shape.y) - v.w);
            at = moved_along(at, w, (corner & 4 ? shape.z : -shape.z) - w.w);
            boxes.add(moved_along(at, shift, 1.0f));
        }
    }
    boxes.write<32>(fitting, node, child % WIDTH, anchor, link);
}
