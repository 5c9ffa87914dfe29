// The winding numbers of open groups, from their crossings: twins of nearfield-core's `mesh::winding`.
// A workgroup takes a point, with a thread for each of the CPU's lanes, and all its threads take the same branches.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Winding
#define TEAM RUNS
#define GROUP_ROWS 1
#include "launch.glsl"
#include "mesh/ray.glsl"
#include "mesh/questions.glsl"

#define lane gl_LocalInvocationID.x
const Angle NO_ANGLE = Angle(ONE, ZERO, 0l);

shared Estimate exchanged[TEAM];
shared uint votes[TEAM];

Vec3 point;
Estimate sums;
bool has_near;
// The nodes that have lanes left to open, with a bit for each; and the next link, or the next step of the boundary.
uvec2 open_nodes[PATCH_LEVELS];
uint depth, next;

Angle plus(Angle a, Angle b) {
    Real re = sub(mul(a.re, b.re), mul(a.im, b.im)), im = add(mul(a.re, b.im), mul(a.im, b.re));
    return Angle(negated_if(has_sign_bit(im), re), magnitude(im), a.half_turns + b.half_turns + int(has_sign_bit(im)));
}

Angle rescaled(Angle angle) {
    Real scale = Real((0x7feul << 52) - (max(magnitude(angle.re).bits, angle.im.bits) & INFINITE_BITS));
    return Angle(mul(angle.re, scale), mul(angle.im, scale), angle.half_turns);
}

// The twin of `elementary::upper_angle`.
Real upper_angle(Real y, Real x) {
    bool is_steep = y.bits > magnitude(x).bits;
    Real low = is_steep ? magnitude(x) : y, high = is_steep ? y : magnitude(x), slope = ZERO, base = ZERO;
    for (uint n = 0; n < 4; n++) {
        if (low.bits > mul(high, widened(0.25 * n + 0.125)).bits) slope = widened(0.25 * (n + 1)), base = ARCTANGENTS[n];
    }
    Real rest = div(sub(low, mul(slope, high)), add(high, mul(slope, low))), square = negated(mul(rest, rest));
    Real series = BY_ODD[BY_ODD.length() - 1];
    for (int n = BY_ODD.length() - 2; n >= 0; n--) series = add(mul(series, square), BY_ODD[n]);
    Real angle = add(base, add(rest, mul(mul(rest, square), series)));
    if (is_steep) angle = sub(FRAC_PI_2, angle);
    return has_sign_bit(x) ? sub(PI, angle) : angle;
}

// Gives every thread the sums of all the lanes, in the CPU's order.
void add_up_lanes() {
    sums.near = rescaled(sums.near);
    for (uint step = TEAM / 2; step > 0; step /= 2) {
        exchanged[lane] = sums;
        barrier();
        Estimate other = exchanged[lane ^ step];
        barrier();
        sums = Estimate(plus(sums.near, other.near), add(sums.far, other.far), add(sums.error, other.error));
    }
}

Real taken_from(Angle total, int crossings) {
    bool snaps = total.im.bits <= mul(SNAP, magnitude(total.re)).bits;
    Real rest = snaps ? (is_negative(total.re) ? ONE : ZERO) : div(upper_angle(total.im, total.re), PI);
    return mul(HALF, sub(of_integer(2l * crossings - total.half_turns), rest));
}

// A vertex relative to the point. `at.z` is its weight.
struct Vertex {
    Vec3 at;
    Real factor;
};

Vertex vertex_at(uint64_t address, uint step) {
    RealIn columns = RealIn(address);
    uint first = 3 * RUNS * step + lane;
    Vec3 at = sub(Vec3(columns.at[first], columns.at[first + RUNS], columns.at[first + 2 * RUNS]), point);
    if (is_zero(at.x) && is_zero(at.y)) at.x = mul(magnitude(at.z), NUDGE);
    Real radius_sq = add(mul(at.x, at.x), mul(at.y, at.y)), sum = add(root(add(radius_sq, mul(at.z, at.z))), magnitude(at.z));
    return is_positive(at.z) ? Vertex(Vec3(at.x, at.y, radius_sq), sum) : Vertex(Vec3(at.x, at.y, sum), ONE);
}

Angle angle_between(Vertex a, Vertex b) {
    Real area = edge_area(a.at, b.at), both = mul(a.factor, b.factor), im = mul(both, magnitude(area));
    Real re = add(mul(a.at.z, b.at.z), mul(both, add(mul(a.at.x, b.at.x), mul(a.at.y, b.at.y))));
    if (is_zero(re) && is_zero(im)) return NO_ANGLE;
    bool is_clockwise = edge_side(area, a.at, b.at) < 0;
    return rescaled(Angle(negated_if(is_clockwise, re), im, -int64_t(is_clockwise)));
}

// The exact sum over this thread's run of the boundary. Says whether it is complete.
bool follows_boundary() {
    has_near = true;
    Vertex previous;
    for (uint first = next; next < signs.boundary_length; next++, fuel -= 50 * OPERATION) {
        Vertex vertex = vertex_at(uint64_t(signs.boundary_steps), next);
        if (next > first) {
            sums.near = plus(sums.near, (signs.boundary_joined.at[next] >> lane & 1) != 0 ? angle_between(previous, vertex) : NO_ANGLE);
            if (next % RESCALE_STEPS == 0) sums.near = rescaled(sums.near);
            if (fuel <= 0) return false;
        }
        previous = vertex;
    }
    return true;
}

void add_pack(uint pack) {
    Vertex previous;
    Angle sum;
    for (uint corner = 0; corner < 4; corner++) {
        Vertex vertex = vertex_at(uint64_t(signs.patch_packs), 3 * pack + corner % 3);
        if (corner > 0) {
            Angle angle = angle_between(previous, vertex);
            sum = corner == 1 ? angle : plus(sum, angle);
        }
        previous = vertex;
    }
    sums.near = rescaled(plus(sums.near, sum)), has_near = true;
    fuel -= 200 * OPERATION;
}

#define NODE signs.patch_nodes.at[node]
#define VECTOR(columns) Vec3(NODE.columns[0][lane], NODE.columns[1][lane], NODE.columns[2][lane])

Real expansion(uint node) {
    Vec3 offset = sub(VECTOR(centre), point);
    Real by_distance = div(ONE, root(length_sq(offset)));
    Vec3 unit = mul(offset, by_distance);
    Vec3 factors = Vec3(add(mul(NODE.quadrupole[0][lane], unit.x), mul(NODE.quadrupole[3][lane], unit.y)),
                        add(mul(NODE.quadrupole[1][lane], unit.y), mul(NODE.quadrupole[4][lane], unit.z)),
                        add(mul(NODE.quadrupole[2][lane], unit.z), mul(NODE.quadrupole[5][lane], unit.x)));
    return mul(add(dot(VECTOR(dipole), unit), mul(dot(unit, factors), by_distance)), mul(by_distance, by_distance));
}

// Adds the clusters of a node that are far, and leaves the others to be opened.
void add_node(uint node, Real allowance) {
    Vec3 past = sub(point, VECTOR(max)), gap = most(most(sub(VECTOR(min), point), past), everywhere(ZERO));
    Real gap_sq = length_sq(gap), by_gap_sq = div(ONE, gap_sq);
    Real bound = mul(NODE.area[lane], by_gap_sq), share = mul(NODE.spread[lane], by_gap_sq);
    bool expands = is_less(share, ONE), is_used = gap_sq.bits < INFINITE_BITS;
    Real error = expands ? mul(bound, share) : bound;
    bool is_under = is_zero(gap.x) && is_zero(gap.y) && !is_positive(past.z), is_far = is_used && !is_under && is_less(error, allowance);
    if (is_far) sums.error = add(sums.error, error);
    if (is_far && expands) sums.far = add(sums.far, expansion(node));

    votes[lane] = uint(is_used && !is_far) << lane;
    barrier();
    uint opened = 0;
    [[unroll]] for (uint other = 0; other < TEAM; other++) opened |= votes[other];
    barrier();
    if (opened != 0) open_nodes[depth++] = uvec2(node, opened);
    fuel -= 80 * OPERATION;
}

// The twin of `Patches::estimate`, whose stack gives the last lane first. Says whether it is complete.
bool estimates(Real allowance) {
    while (next != NO_LINK && fuel > 0) {
        if ((next & PATCH_PACK) != 0) add_pack(next ^ PATCH_PACK);
        else add_node(next, allowance);
        next = NO_LINK;
        if (depth == 0) break;
        uvec2 top = open_nodes[depth - 1];
        uint last = findMSB(top.y);
        next = signs.patch_nodes.at[top.x].links[last];
        if (top.y == 1u << last) depth--;
        else open_nodes[depth - 1].y ^= 1u << last;
    }
    return next == NO_LINK;
}

void start_estimate(uint verdict) {
    sums = Estimate(NO_ANGLE, ZERO, ZERO), has_near = false, depth = 0;
    next = signs.boundary_length > 0 ? 0 : patch_root(asks_solids(verdict) ? SOLIDS : sheet_of(verdict));
}

// The twin of `Goal::margin`.
Real margin_of(uint verdict, Real number) {
    Real gap = magnitude(asks_solids(verdict) ? sub(magnitude(number), HALF) : sub(number, level_of(verdict)));
    return sub(is_nan(args.tolerance) ? gap : args.tolerance, WINDING_ROUNDING);
}

void main() {
    uint row;
    if (!take(row)) return;
    point = args.points.at[row];
    uint verdict = first_verdict(row);
    Real first_allowance = is_nan(args.tolerance) ? FIRST_ALLOWANCE : least(FIRST_ALLOWANCE, mul(widened(0.125), args.tolerance));
    Real allowance = first_allowance, number;
    start_estimate(verdict);
    if (EXISTS(launch.saved)) {
        WindingState state = WindingStateOut(launch.saved).at[TEAM * place + lane];
        open_nodes = state.open_nodes, sums = state.sums, allowance = state.allowance;
        depth = state.depth, next = state.next, verdict = state.verdict, has_near = state.has_near != 0;
    }

    while (verdict > IS_NEGATIVE) {
        if (is_less(allowance, MIN_ALLOWANCE)) allowance = ZERO;
        if (!(signs.boundary_length > 0 ? follows_boundary() : estimates(allowance))) {
            if (lane == 0) votes[0] = suspend(row);
            barrier();
            if (!EXISTS(launch.to_save)) return;
            WindingStateOut(launch.to_save).at[TEAM * votes[0] + lane] = WindingState(open_nodes, sums, allowance, depth, next, verdict, uint(has_near));
            return;
        }
        add_up_lanes();
        int crossings = int(args.crossings.at[row][asks_solids(verdict) ? 0 : 1]);
        number = add(has_near ? taken_from(sums.near, crossings) : of_integer(crossings), sums.far);
        Real margin = margin_of(verdict, number);
        if (is_at_most(sums.error, margin) || is_zero(sums.error)) {
            verdict = answered(verdict, number), allowance = first_allowance;
        } else {
            Real share = div(mul(widened(0.75), most(margin, ZERO)), sums.error);
            allowance = mul(allowance, least(most(mul(share, share), widened(1.0 / 4096.0)), widened(0.25)));
        }
        start_estimate(verdict);
        fuel -= 100 * OPERATION;
    }
    if (lane == 0) store(row, verdict, number);
}
