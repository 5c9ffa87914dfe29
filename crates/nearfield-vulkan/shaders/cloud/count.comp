// Counts the points within a radius of each query. Float64 is asked only where float32 is in doubt.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Count
#include "launch.glsl"
const bool IS_ORDERED = false;
#include "cloud/walk.glsl"

Real radius;
uint count = 0;

// A box that lies within the radius counts as a whole.
bool admits(uint block, float score) {
    if (is_in_doubt(score) && distance_to_box(block).bits > radius.bits) return false;
    float diagonal = EXTENT(block).diagonal;
    if (0.25 * diagonal * diagonal > reach_sq) return true;
    fuel -= 16 * OPERATION;
    if (root(length_sq(most(sub(query, EXTENT(block).low), sub(EXTENT(block).high, query)))).bits > radius.bits) return true;
    count += EXTENT(block).points;
    return false;
}

void main() {
    uint row;
    if (!take(row)) return;
    start_walk(row);
    radius = RADIUS(row);
    set_reach(radius);
    if (EXISTS(launch.saved)) {
        NearestState state = NearestStateOut(launch.saved).at[place];
        restore_walk(state.walk), count = state.found;
    }

    // A clamped coordinate says nothing of how far a point is, so only much smaller distances are sure.
    const float NEAR_SQ = 0.25 * FARTHEST * FARTHEST;
    float sure_sq = min(reach_sq, NEAR_SQ) * (4.0 - 3.0 * CLOUD_GROWTH);
    while (true) {
        uint leaf = next_cloud_leaf(row);
        if (leaf == NO_LINK) break;
        enter(leaf);
        uint sure = lanes_within(leaf, dot(position, position) < NEAR_SQ ? sure_sq - slack : -1.0);
        count += bitCount(sure);
        for (uint lanes = lanes_within(leaf, reach_sq + slack) & ~sure; lanes != 0;) {
            count += uint(distance_to_point(point_index(leaf, take_lane(lanes))).bits <= radius.bits);
        }
    }
    if (!has_walked()) {
        SUSPEND(NearestStateOut, row, NearestState(saved_walk(), Entry(0ul, 0, 0), count, 0));
        return;
    }
    args.counts.at[row] = count - min(count, args.queries.excludes_self);
}
