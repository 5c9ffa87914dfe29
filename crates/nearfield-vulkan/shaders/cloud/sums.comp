// Sums over a ball around each query, or a cylinder if it has an axis: twins of nearfield-core's `cloud::probe`.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Sums
#include "launch.glsl"
const bool IS_ORDERED = false;
#include "cloud/walk.glsl"

#define probe args.shape.at[0]

Vec3 axis;
// The twin of `Probe::outline`.
Real extents[3], by_slopes[3];
// Terms are added in fixed point, so the order does not matter, and in two parts that cannot overflow.
int64_t high_sums[BALL_SUMS], low_sums[BALL_SUMS];
const int LOW_BITS = 25;
const int64_t LOW_MASK = (1 << LOW_BITS) - 1;

// The walk's radius is that of the ball around a cylinder, so this cuts the axis with the widened box.
bool admits(uint block, float score) {
    if (!EXISTS(args.axes)) return !is_in_doubt(score) || distance_to_box(block).bits <= probe.radius.bits;
    Vec3 low = sub(EXTENT(block).low, query), high = sub(EXTENT(block).high, query);
    Real enters = negated(probe.reach), leaves = probe.reach;
    for (uint i = 0; i < 3; i++) {
        Real first = mul(sub(component(low, i), extents[i]), by_slopes[i]), second = mul(add(component(high, i), extents[i]), by_slopes[i]);
        enters = most(enters, least(first, second)), leaves = least(leaves, most(first, second));
    }
    fuel -= 20 * OPERATION;
    return is_at_most(enters, leaves);
}

// A constant `term` keeps the sums in registers.
void add_term(uint term, Real value) {
    int64_t steps = int64_t(add(value, ROUNDER).bits - ROUNDER.bits);
    high_sums[term] += steps >> LOW_BITS, low_sums[term] += steps & LOW_MASK;
}

void add_point(Vec3 offset) {
    fuel -= (EXISTS(args.axes) ? 25 : 35) * OPERATION;
    Vec3 scaled = offset;
    if (EXISTS(args.axes)) {
        Real along = dot(offset, axis);
        if (!is_at_most(magnitude(along), probe.reach)) return;
        offset = sub(offset, mul(axis, along)), scaled.x = along;
    }
    if (!is_at_most(length_sq(offset), probe.limit_sq)) return;
    Real x = mul(scaled.x, probe.scale), xx = mul(x, x), y = mul(scaled.y, probe.scale);
    add_term(0, ONE), add_term(1, x), add_term(2, EXISTS(args.axes) ? xx : y);
    if (EXISTS(args.axes)) return;
    Real z = mul(scaled.z, probe.scale);
    add_term(3, z), add_term(4, xx), add_term(5, mul(x, y)), add_term(6, mul(x, z));
    add_term(7, mul(y, y)), add_term(8, mul(y, z)), add_term(9, mul(z, z));
}

void main() {
    uint row;
    if (!take(row)) return;
    start_walk(row);
    set_reach(args.queries.radius);
    if (EXISTS(args.axes)) {
        axis = args.axes.at[row];
        if (!is_finite(axis)) next_node = NO_LINK, listed = 0;
        Real margin = mul(PROBE_MARGIN, add(probe.radius, probe.reach));
        for (uint i = 0; i < 3; i++) {
            Real slope = component(axis, i), a = component(axis, (i + 1) % 3), b = component(axis, (i + 2) % 3);
            extents[i] = add(mul(probe.radius, root(add(mul(a, a), mul(b, b)))), margin);
            by_slopes[i] = div(ONE, negated_if(has_sign_bit(slope), most(magnitude(slope), MIN_SLOPE)));
        }
    }
    [[unroll]] for (uint term = 0; term < BALL_SUMS; term++) high_sums[term] = low_sums[term] = 0;
    if (EXISTS(launch.saved)) {
        SumState state = SumStateOut(launch.saved).at[place];
        restore_walk(state.walk), high_sums = state.high_sums, low_sums = state.low_sums;
    }

    while (true) {
        uint leaf = next_cloud_leaf(row);
        if (leaf == NO_LINK) break;
        enter(leaf);
        for (uint lanes = lanes_within(leaf, reach_sq + slack); lanes != 0;) add_point(sub(cloud.points.at[point_index(leaf, take_lane(lanes))], query));
    }
    if (!has_walked()) {
        SUSPEND(SumStateOut, row, SumState(saved_walk(), high_sums, low_sums));
        return;
    }
    uint terms = EXISTS(args.axes) ? CYLINDER_SUMS : BALL_SUMS;
    int64_t highs[BALL_SUMS] = high_sums, lows[BALL_SUMS] = low_sums;
    for (uint term = 0; term < terms; term++) {
        // Both parts are exact as float64, so their sum is rounded once.
        int64_t upper = highs[term] + (lows[term] >> LOW_BITS), lower = (upper & 127) << LOW_BITS | lows[term] & LOW_MASK;
        args.sums.at[row * terms + term] = mul(add(mul(of_integer(upper >> 7), of_integer(1l << 32)), of_integer(lower)), PROBE_STEP);
    }
}
