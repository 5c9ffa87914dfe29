// Gathers all that is within the radius of a few queries with long rows. Several threads share a query, and each takes
// a part of the leaves. A row that has no room for it all is left to nearest.comp, which keeps the nearest.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Gather
#include "launch.glsl"
#include "rows.glsl"
const bool IS_ORDERED = false;
#include "cloud/walk.glsl"

Real radius;
uint part;

bool admits(uint block, float score) {
    if (is_leaf(block) && block % ROW_PARTS != part) return false;
    return !is_in_doubt(score) || distance_to_box(block).bits <= radius.bits;
}

void main() {
    uint task;
    if (!take(task)) return;
    // What a thread has gathered cannot be taken back, so it starts only once it can save its state.
    if (!EXISTS(launch.to_save)) {
        suspend(task);
        return;
    }
    uint row = task / ROW_PARTS, start = row_start(args.rows, row), room = row_start(args.rows, row + 1) - start;
    part = task % ROW_PARTS, radius = RADIUS(row);
    start_walk(row);
    set_reach(radius);
    if (EXISTS(launch.saved)) restore_walk(WalkOut(launch.saved).at[place]);

    while (true) {
        uint leaf = next_cloud_leaf(row);
        if (leaf == NO_LINK) break;
        enter(leaf);
        for (uint lanes = lanes_within(leaf, reach_sq + slack); lanes != 0;) {
            uint index = point_index(leaf, take_lane(lanes));
            Entry entry = Entry(distance_to_point(index).bits, index, 0);
            if (index == excluded_point(row) || entry.key > radius.bits) continue;
            uint at = atomicAdd(args.counts.at[row], 1);
            if (at == room) append(uintOut(uint64_t(args.counts) + 4 * args.rows.count), row);
            if (at >= room) return;
            args.entries.at[start + at] = entry;
        }
    }
    if (!has_walked()) SUSPEND(WalkOut, task, saved_walk())
}
