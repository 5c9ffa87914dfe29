// Counts the crossings that crossings.comp has given up on, with a thread for each point and in as many launches as it takes.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Winding
#include "launch.glsl"
const bool IS_ORDERED = false;
#include "mesh/crossing.glsl"
#include "traversal.glsl"

void main() {
    uint row;
    if (!take(row)) return;
    Vec3 point = args.points.at[row];
    uint verdict = first_verdict(row);
    if (!starts_upwards(point)) next_node = NO_LINK;
    ivec2 sums = ivec2(0);
    if (EXISTS(launch.saved)) {
        CrossingState state = CrossingStateOut(launch.saved).at[place];
        restore_path(state.path), sums = ivec2(state.sums);
    }

    while (true) {
        uint leaf = next_leaf();
        if (leaf == NO_LINK) break;
        for (uint lanes = met_lanes(leaf); lanes != 0;) sums += weighted_crossing(link(leaf, take_lane(lanes)), point, verdict);
    }
    if (has_ended()) conclude(row, verdict, sums);
    else SUSPEND(CrossingStateOut, row, CrossingState(saved_path(), uvec2(sums)))
}
