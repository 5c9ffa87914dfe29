// Winding numbers, with a team for each point: twins of `cpu::winding` and of `mesh::winding`.
#pragma once

#include "elementary.cuh"
#include "traversal.cuh"

static_assert(TEAM == RUNS, "a team has one thread for each run of the boundary, and each lane of a patch node");

// A lower bound on where a ray enters the box of a lane, or infinity. `slopes` is its direction in
// the lane's frame, and `blur` is how far the float64 ray may be from this one.
__device__ inline float entry(const Place& place, const Lane& lane, float3 slopes, float blur) {
    float3 at = place.position, middle = make_float3(0.0f, 0.0f, 0.0f), half = lane.shape;
    if (place.is_leaf) {
        float left = 0.5f * lane.shape.x, right = 0.5f * lane.shape.y, height = 0.5f * lane.shape.z;
        middle = make_float3(right - left, height, 0.0f);
        half = make_float3(right + left, height, 0.0f);
    }
    float margin = RAY_MARGIN * (fabsf(at.x) + fabsf(at.y) + fabsf(at.z)) + place.slack + blur;
    float first = 0.0f, last = INFINITY_F32;
    auto clip = [&](float start, float slope, float centre, float size) {
        float by_slope = reciprocal(fmaxf(fabsf(slope), MIN_RAY_SLOPE));
        float passes = (centre - start) * copysignf(by_slope, slope), stay = (size + margin) * by_slope;
        first = fmaxf(first, passes - stay);
        last = fminf(last, passes + stay);
    };
    clip(lane.point.x, slopes.x, middle.x, half.x);
    clip(lane.point.y, slopes.y, middle.y, half.y);
    clip(lane.point.z, slopes.z, middle.z, half.z);
    return lane.link != NO_LINK && first <= last ? fabsf(first) : INFINITY_F32;
}

// Counts the faces of a group straight above a point.
struct Crossings {
    const Surface& surface;
    Vec3 point;
    u32 group;
    int sum;

    __device__ float score(const Place& place, const Lane& lane) const {
        float3 up = make_float3(lane.axes[0].z, lane.axes[1].z, lane.axes[2].z);
        return entry(place, lane, up, 0.0f) < INFINITY_F32 ? 0.0f : INFINITY_F32;
    }

    __device__ float cutoff() const { return 0.0f; }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
#pragma unroll
        for (const Lane& lane : lanes) {
            if (place.is_leaf && score(place, lane) == 0.0f) {
                const Weight weight = surface.signs.weight(lane.link);
                if (weight.group == group) sum += weight.count * crossing(surface.triangles[lane.link], point);
            }
        }
    }
};

struct Angle {
    double re, im;
    int half_turns;

    __device__ Angle plus(Angle other) const {
        double new_re = re * other.re - im * other.im, new_im = re * other.im + im * other.re;
        bool wraps = __double2hiint(new_im) < 0;
        return {wraps ? -new_re : new_re, fabs(new_im), half_turns + other.half_turns + wraps};
    }

    __device__ Angle rescaled() const {
        int exponent = __double2hiint(fmax(fabs(re), im)) & (0x7ff << 20);
        double scale = __hiloint2double((0x7fe << 20) - exponent, 0);
        return {re * scale, im * scale, half_turns};
    }

    // The winding number: the crossings, less the solid angle of the whole team's curtains. The whole warp
    // must call this.
    __device__ double taken_from(int crossings) const {
        Angle total = rescaled();
        for (int step = TEAM / 2; step > 0; step /= 2) {
            total = total.plus({__shfl_xor_sync(WARP, total.re, step), __shfl_xor_sync(WARP, total.im, step),
                                __shfl_xor_sync(WARP, total.half_turns, step)});
        }
        bool snaps = total.im <= SNAP * fabs(total.re);
        double rest = snaps ? total.re < 0.0 : elementary::upper_angle(total.im, total.re) / PI;
        return 0.5 * ((2 * crossings - total.half_turns) - rest);
    }
};

struct BoundaryVertex {
    double x, y, factor, weight;

    __device__ BoundaryVertex(const double* step, Vec3 point) {
        x = step[0] - point.x;
        y = step[RUNS] - point.y;
        double z = step[2 * RUNS] - point.z;
        if (x == 0.0 && y == 0.0) x = fabs(z) * NUDGE;
        double radius_sq = x * x + y * y, sum = sqrt(radius_sq + z * z) + fabs(z);
        factor = z > 0.0 ? sum : 1.0;
        weight = z > 0.0 ? radius_sq : sum;
    }

    __device__ Angle angle_to(const BoundaryVertex& next, bool joined) const {
        double area = edge_area(x, y, next.x, next.y), both = factor * next.factor;
        double re = weight * next.weight + both * (x * next.x + y * next.y), im = both * fabs(area);
        if (!joined || (re == 0.0 && im == 0.0)) return {1.0, 0.0, 0};
        bool clockwise = edge_side(area, x, y, next.x, next.y) < 0;
        return {clockwise ? -re : re, im, -(int)clockwise};
    }
};

// Half the solid angle of the curtain under this thread's run of the boundary.
__device__ inline Angle curtain_angle(Coroutine& self, const Surface& surface, Vec3 point) {
    const u32 run = threadIdx.x % RUNS;
    Angle total = {1.0, 0.0, 0};
    u32 step = 0;
    self.restore(total, step);
    step = uniform(step);
    BoundaryVertex previous(surface.boundary_steps + (size_t)step * (3 * RUNS) + run, point);
    while (++step < surface.boundary_length) {
        BoundaryVertex vertex(surface.boundary_steps + (size_t)step * (3 * RUNS) + run, point);
        total = total.plus(previous.angle_to(vertex, surface.boundary_joined[step] >> run & 1).rescaled());
        if (step % RESCALE_STEPS == 0) total = total.rescaled();
        previous = vertex;
        if (self.is_due(step)) break;
    }
    self.unwinds(total, step);
    return total;
}

// The weighted count of a group's faces above a point. The whole warp must call this.
__device__ inline int count_crossings(Coroutine& self, const Surface& surface, u32 group, Vec3 point, bool active) {
    const Vec3 min = surface.outline->min, max = surface.outline->max;
    bool under = point.x >= min.x && point.x <= max.x && point.y >= min.y && point.y <= max.y && point.z <= max.z;
    Crossings crossings = {surface, point, group, 0};
    LocalPoint start(surface, {point.x, point.y, fmax(point.z, min.z)});
    self.restore(crossings.sum);
    traverse(self, surface, start, active && under, crossings);
    return self.unwinds(crossings.sum) ? 0 : across<TEAM>(crossings.sum, Sum());
}

// The twin of `patches::Node`.
struct __align__(64) PatchNode {
    double min[3][TEAM], max[3][TEAM], area[TEAM], spread[TEAM], centre[3][TEAM], dipole[3][TEAM];
    double quadrupole[6][TEAM];
    u32 links[TEAM], padding[TEAM];

    __device__ static Vec3 load(const double (&rows)[3][TEAM], u32 lane) {
        return {__ldg(&rows[0][lane]), __ldg(&rows[1][lane]), __ldg(&rows[2][lane])};
    }

    __device__ double expansion(u32 lane, Vec3 point) const {
        const Vec3 offset = load(centre, lane) - point;
        const double by_distance = 1.0 / sqrt(length_sq(offset));
        const Vec3 unit = offset * by_distance;
        auto factor = [&](int term) { return __ldg(&quadrupole[term][lane]); };
        const double second = unit.x * (factor(0) * unit.x + factor(3) * unit.y) +
                              unit.y * (factor(1) * unit.y + factor(4) * unit.z) +
                              unit.z * (factor(2) * unit.z + factor(5) * unit.x);
        return (dot(load(dipole, lane), unit) + second * by_distance) * (by_distance * by_distance);
    }
};

struct Estimate {
    double number, error;
};

// The twin of `Patches::estimate`. Nodes and packs have a loop each, so that a warp's teams mostly do
// the same kind of work. The whole warp must call this; a team with nothing to do has the root NO_LINK.
__device__ inline Estimate estimate(Coroutine& self, const Surface& surface, u32 root, Vec3 point, int crossings,
                                    double allowance) {
    __shared__ u32 all_waiting[BLOCK / TEAM][MAX_WAITING_PATCHES];
    u32(&waiting)[MAX_WAITING_PATCHES] = all_waiting[threadIdx.x / TEAM];
    const u32 lane = threadIdx.x % TEAM, first = threadIdx.x % 32 - lane;
    Angle near = {1.0, 0.0, 0};
    double far = 0.0, errors = 0.0;
    bool has_near = false;
    u32 length = 0, link = root;
    if (self.restore(near, far, errors, has_near, length, link)) self.restore_array<TEAM>(waiting, length);
    auto at_node = [&] { return !(link & PATCH_PACK); };
    auto at_pack = [&] { return link != NO_LINK && link & PATCH_PACK; };
    auto pop_if = [&](bool is_done) {
        __syncwarp();
        if (is_done) link = length > 0 ? waiting[--length] : NO_LINK;
        __syncwarp();
    };
    for (u32 step = 1; __any_sync(WARP, link != NO_LINK);) {
        for (; __any_sync(WARP, at_node()); pop_if(at_node()), step++) {
            if (self.is_due(step)) {
                self.save_array<TEAM>(waiting, length);
                self.save(near, far, errors, has_near, length, link);
                return {};
            }
            const PatchNode& node = surface.signs.patch_nodes[at_node() ? link : 0];
            const Vec3 before = PatchNode::load(node.min, lane) - point, past = point - PatchNode::load(node.max, lane);
            const Vec3 gap = {fmax(fmax(before.x, past.x), 0.0), fmax(fmax(before.y, past.y), 0.0),
                              fmax(fmax(before.z, past.z), 0.0)};
            const double gap_sq = at_node() ? length_sq(gap) : 1.0, by_gap_sq = 1.0 / gap_sq;
            const double bound = __ldg(&node.area[lane]) * by_gap_sq, share = __ldg(&node.spread[lane]) * by_gap_sq;
            const double error = share < 1.0 ? bound * share : bound;
            const bool is_under = gap.x == 0.0 && gap.y == 0.0 && past.z <= 0.0, is_used = at_node() && gap_sq < INFINITY_F64;
            const bool is_far = error < allowance && !is_under && is_used, opens = is_used && !is_far;
            const u32 opened = __ballot_sync(WARP, opens) >> first & ((1u << TEAM) - 1);
            if (opens) waiting[length + __popc(opened & ((1u << lane) - 1))] = __ldg(&node.links[lane]);
            length += __popc(opened);
            if (is_far) errors += error;
            if (is_far && share < 1.0) far += node.expansion(lane, point);
        }
        for (; __any_sync(WARP, at_pack()); pop_if(at_pack())) {
            if (!at_pack()) continue;
            const double* pack = surface.signs.patch_packs + (size_t)(link ^ PATCH_PACK) * (9 * RUNS) + lane;
            const BoundaryVertex a(pack, point), b(pack + 3 * RUNS, point), c(pack + 6 * RUNS, point);
            const Angle first_two = a.angle_to(b, true).rescaled().plus(b.angle_to(c, true).rescaled());
            near = near.plus(first_two.plus(c.angle_to(a, true).rescaled())).rescaled();
            has_near = true;
        }
    }
    const double exact = __any_sync(WARP, has_near) ? near.taken_from(crossings) : 0.0;
    // These sums have the same order as on the CPU.
    return {(has_near ? exact : crossings) + across<TEAM>(far, Sum()), across<TEAM>(errors, Sum())};
}

// What is wanted of a winding number: the twin of `Goal`.
struct Goal {
    enum Kind { INSIDE, LEVEL_OF_SHEET, WITHIN } kind;
    double value;

    __device__ double margin(double estimate) const {
        return (kind == INSIDE ? fabs(fabs(estimate) - 0.5) : kind == WITHIN ? value : fabs(estimate - value)) -
               WINDING_ROUNDING;
    }
};

// A group's winding number, as far as the goal asks for it. The whole warp must call this.
__device__ inline double winding_number(Coroutine& self, const Surface& surface, u32 group, Vec3 point, Goal goal,
                                        bool active) {
    bool is_counted = false;
    int crossings = 0;
    u32 root = NO_LINK;
    double number = 0.0, allowance = 0.0;
    self.restore(is_counted, crossings, root, number, allowance);
    is_counted = uniform(is_counted);
    if (!is_counted) {
        number = crossings = count_crossings(self, surface, group, point, active);
        root = active && group < surface.signs.group_count ? surface.signs.patch_roots[group] : NO_LINK;
        allowance = goal.kind == Goal::WITHIN ? fmin(FIRST_ALLOWANCE, 0.125 * goal.value) : FIRST_ALLOWANCE;
        is_counted = !self.is_suspended;
    }
    while (is_counted && __any_sync(WARP, root != NO_LINK)) {
        const Estimate found = estimate(self, surface, root, point, crossings, allowance < MIN_ALLOWANCE ? 0.0 : allowance);
        if (self.is_suspended) break;
        if (root == NO_LINK) continue;
        const double margin = goal.margin(number = found.number);
        if (found.error <= margin || found.error == 0.0) {
            root = NO_LINK;
        } else {
            const double share = 0.75 * fmax(margin, 0.0) / found.error;
            allowance *= fmin(fmax(share * share, 1.0 / 4096.0), 0.25);
        }
    }
    self.unwinds(is_counted, crossings, root, number, allowance);
    return number;
}
