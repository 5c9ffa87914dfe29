// The nearest two faces of two meshes: a breadth-first traversal of both BVHs, for many poses at once.
//
//   pair_roots    pairs the lanes of the two roots
//   split_pairs   pairs the smaller of two branches with each lane below the larger
//
// A thread does one pair, so a launch is short whatever the meshes. All leaves are at one depth, so the
// pairs of a launch reach their faces together.

#include "motion.cuh"
#include "surface.cuh"

// The twins of `geometry::triangle_pair`.

__device__ inline bool pierces(Vec3 start, Vec3 end, const Triangle& other) {
    const Vec3 origin = other.corners[0];
    start = start - origin, end = end - origin;
    const double from = dot(start, other.normal), to = dot(end, other.normal);
    if (!((from > 0.0 && to < 0.0) || (from < 0.0 && to > 0.0))) return false;
    const Triangle shifted = {{origin - origin, other.corners[1] - origin, other.corners[2] - origin}, other.normal};
    return closest(shifted, start + (end - start) * (from / (from - to))).feature == FACE;
}

__device__ inline double between_edges(Vec3 start, Vec3 edge, Vec3 other_start, Vec3 other_edge) {
    const Vec3 offset = other_start - start, normal = cross(edge, other_edge);
    const double along = dot(cross(offset, other_edge), normal), normal_sq = length_sq(normal);
    if (!(along > 0.0 && along < normal_sq)) return INFINITY_F64;
    const Vec3 point = edge * (along / normal_sq) - offset;
    const double share = dot(point, other_edge) / length_sq(other_edge);
    return share > 0.0 && share < 1.0 ? sqrt(length_sq(point - other_edge * share)) : INFINITY_F64;
}

__device__ inline double longest_edge(const Triangle& triangle) {
    const Vec3 a = triangle.corners[0], b = triangle.corners[1], c = triangle.corners[2];
    return sqrt(max_abs({length_sq(b - a), length_sq(c - b), length_sq(a - c)}));
}

__device__ inline double box_gap(const Triangle& own, const Triangle& other) {
    auto low = [](const Triangle& face) { return lowest(lowest(face.corners[0], face.corners[1]), face.corners[2]); };
    auto high = [](const Triangle& face) { return highest(highest(face.corners[0], face.corners[1]), face.corners[2]); };
    return sqrt(length_sq(highest(highest(low(own) - high(other), low(other) - high(own)), Vec3{})));
}

__device__ inline double distance_between(const Triangle& own, const Triangle& other, double touching_share) {
    const Triangle both[2] = {own, other};
    double distance = INFINITY_F64;
#pragma unroll 1
    for (u32 i = 0; i < 6; i++) {
        const Triangle &first = both[i / 3], &second = both[1 - i / 3];
        const Vec3 corner = first.corners[i % 3];
        if (pierces(corner, first.corners[(i + 1) % 3], second)) distance = 0.0;
        distance = fmin(distance, closest(second, corner).distance);
    }
#pragma unroll 1
    for (u32 i = 0; i < 9; i++) {
        const Vec3 start = both[0].corners[i / 3], other_start = both[1].corners[i % 3];
        distance = fmin(distance, between_edges(start, both[0].corners[(i / 3 + 1) % 3] - start, other_start,
                                                both[1].corners[(i + 1) % 3] - other_start));
    }
    const bool touches = distance <= touching_share * (longest_edge(own) + longest_edge(other));
    const double gap = box_gap(own, other);
    return touches || gap > distance ? gap : distance;
}

// A branch is a lane of a block: `block * WIDTH + lane`. Once both are faces, they are those faces.
struct Candidate {
    // No more than the distance of any two of their faces; of two faces, their distance.
    double distance;
    u32 branch, other_branch, pose, padding;
};

// What is known of a pose. All bits are set at first.
struct Cutoff {
    // The bits of the least distance so far.
    u64 distance;
    // The lowest two faces that touch.
    u64 touching;
};

struct Frontier {
    const Motion* poses;
    Cutoff* cutoffs;
    Candidate* children;
    u32* child_count;
    double touching_share, coordinate_blur;
};

__device__ inline float4 row_of(const Surface& surface, u32 branch, u32 row) {
    return __ldg(surface.rows + size_t(branch / WIDTH) * (4 * WIDTH) + row * WIDTH + branch % WIDTH);
}

__device__ inline u32 link_of(const Surface& surface, u32 branch) { return __float_as_uint(row_of(surface, branch, 3).w); }
__device__ inline bool is_face(const Surface& surface, u32 branch) { return branch / WIDTH >= surface.first_leaf; }

// Some face below a branch that is in use, or NO_LINK.
__device__ inline u32 any_face(const Surface& surface, u32 branch) {
    u32 link = link_of(surface, branch);
    while (link != NO_LINK && !is_face(surface, branch)) {
        branch = link * WIDTH + WIDTH / 2;
        if (link_of(surface, branch) == NO_LINK) branch = link * WIDTH;
        link = link_of(surface, branch);
    }
    return link;
}

// The box around a branch. A pose's skew leaves its axes not quite square, which no bound relies on.
struct Box {
    Vec3 centre, axes[3], half;

    __device__ Box(const Surface& surface, u32 branch) {
        const float4 anchor = __ldg(surface.anchors + branch / WIDTH), shape = row_of(surface, branch, 3);
        Vec3 middle = {};
        half = {shape.x, shape.y, shape.z};
        if (is_face(surface, branch)) {
            middle = Vec3{half.y - half.x, half.z, 0.0} * 0.5;
            half = Vec3{half.y + half.x, half.z, 0.0} * 0.5 + everywhere(anchor.w);
        }
        centre = {anchor.x, anchor.y, anchor.z};
#pragma unroll
        for (u32 i = 0; i < 3; i++) {
            const float4 row = row_of(surface, branch, i);
            axes[i] = {row.x, row.y, row.z};
            centre = centre + axes[i] * (component(middle, i) - row.w);
        }
        const double local_unit = 1.0 / surface.outline->local_scale;
        centre = centre * local_unit + surface.outline->local_origin, half = half * local_unit;
    }

    __device__ double reach(Vec3 direction) const {
        return fabs(dot(axes[0], direction)) * half.x + fabs(dot(axes[1], direction)) * half.y + fabs(dot(axes[2], direction)) * half.z;
    }
};

// The gap between the projections of two boxes on a line.
__device__ inline double gap_along(const Box& own, const Box& other, Vec3 line) {
    const Vec3 direction = unit_or_zero(line);
    return fabs(dot(other.centre - own.centre, direction)) - own.reach(direction) - other.reach(direction);
}

// The line from `own` to the box about `other` that has its axes.
__device__ inline Vec3 line_between(const Box& own, const Box& other) {
    Vec3 line = {};
#pragma unroll
    for (u32 i = 0; i < 3; i++) {
        const double offset = dot(other.centre - own.centre, own.axes[i]);
        const double gap = fabs(offset) - component(own.half, i) - other.reach(own.axes[i]);
        line = line + own.axes[i] * copysign(fmax(gap, 0.0), offset);
    }
    return line;
}

__device__ inline bool is_beyond(const Cutoff& cutoff, double distance) {
    return u64(__double_as_longlong(distance)) > *(const volatile u64*)&cutoff.distance;
}

// Keeps two branches if they may hold the nearest faces, and lowers the cut-off by two of theirs.
__device__ inline void consider(const Surface& own, const Surface& other, const Frontier& frontier, Candidate pair) {
    if (link_of(own, pair.branch) == NO_LINK || link_of(other, pair.other_branch) == NO_LINK) return;
    const Motion pose = frontier.poses[pair.pose];
    Cutoff& cutoff = frontier.cutoffs[pair.pose];
    const Box box(own, pair.branch);
    Box moved(other, pair.other_branch);
    moved.centre = pose.apply(moved.centre);
#pragma unroll
    for (Vec3& axis : moved.axes) axis = pose.turn(axis);
    const double in_frames = fmax(gap_along(box, moved, line_between(box, moved)), gap_along(box, moved, line_between(moved, box)));
    const double drift = max_abs(pose.shift) + max_abs(own.outline->local_origin) + max_abs(other.outline->local_origin);
    const double gap = fmax(in_frames, gap_along(box, moved, moved.centre - box.centre)) -
                       frontier.coordinate_blur * (drift + max_abs(box.centre) + max_abs(moved.centre));
    if (gap > pair.distance) pair.distance = gap;
    if (is_beyond(cutoff, pair.distance)) return;

    const u32 face = any_face(own, pair.branch), other_face = any_face(other, pair.other_branch);
    const bool are_faces = is_face(own, pair.branch) && is_face(other, pair.other_branch);
    if (face != NO_LINK && other_face != NO_LINK) {
        const u64 faces = u64(face) << 32 | other_face;
        if (are_faces && faces > *(volatile u64*)&cutoff.touching) return;
        const Vec3* corners = other.triangles[other_face].corners;
        const Triangle posed = triangle_of(pose.apply(corners[0]), pose.apply(corners[1]), pose.apply(corners[2]));
        const double distance = distance_between(own.triangles[face], posed, frontier.touching_share);
        if (!is_beyond(cutoff, distance)) atomicMin(&cutoff.distance, u64(__double_as_longlong(distance)));
        if (distance == 0.0) atomicMin(&cutoff.touching, faces);
        if (are_faces) pair = {distance, face, other_face, pair.pose, 0};
    }
    if (!is_beyond(cutoff, pair.distance)) frontier.children[atomicAdd(frontier.child_count, 1)] = pair;
}

extern "C" __global__ void pair_roots(Surface own, Surface other, Frontier frontier, u32 poses) {
    const u32 pose = thread_index() / (WIDTH * WIDTH);
    if (pose < poses) consider(own, other, frontier, {0.0, thread_index() / WIDTH % WIDTH, thread_index() % WIDTH, pose, 0});
}

extern "C" __global__ void split_pairs(Surface own, Surface other, Frontier frontier, const Candidate* parents, u32 count) {
    if (thread_index() / WIDTH >= count) return;
    Candidate pair = parents[thread_index() / WIDTH];
    if (is_beyond(frontier.cutoffs[pair.pose], pair.distance)) return;
    auto size = [](const Surface& surface, u32 branch) {
        const float4 half = row_of(surface, branch, 3);
        return is_face(surface, branch) ? -1.0 : (double(half.x) + half.y + half.z) / surface.outline->local_scale;
    };
    const u32 lane = thread_index() % WIDTH;
    if (size(own, pair.branch) >= size(other, pair.other_branch)) pair.branch = link_of(own, pair.branch) * WIDTH + lane;
    else pair.other_branch = link_of(other, pair.other_branch) * WIDTH + lane;
    consider(own, other, frontier, pair);
}
