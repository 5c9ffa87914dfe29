// Gathers each query's nearest points in its row, unsorted. Float32 rejects, and float64 decides.
// With `bounds` it only looks at the first few leaves, for a radius that holds the row.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Nearest
#include "launch.glsl"
#include "rows.glsl"
const bool IS_ORDERED = true;
#include "cloud/walk.glsl"

// A row is a heap with four children to an entry, and the farthest on top. It is filled from its end.
uint start, wanted, found = 0;
// A point must come before this.
Entry last;

bool admits(uint block, float score) {
    return !is_in_doubt(score) || is_before(Entry(distance_to_box(block).bits, EXTENT(block).min_index, 0), last);
}

void keep(Entry entry) {
    uint hole = found < wanted ? wanted - ++found : 0, first_hole = hole;
    Entry top = entry;
    for (; 4 * hole + 1 < wanted; fuel -= OPERATION) {
        uint largest = 4 * hole + 1;
        Entry children[4];
        [[unroll]] for (uint i = 0; i < 4; i++) children[i] = args.entries.at[start + min(largest + i, wanted - 1)];
        Entry farthest = children[0];
        [[unroll]] for (uint i = 1; i < 4; i++) {
            if (is_before(farthest, children[i])) farthest = children[i], largest = 4 * hole + 1 + i;
        }
        if (!is_before(entry, farthest)) break;
        if (hole == 0) top = farthest;
        args.entries.at[start + hole] = farthest;
        hole = largest;
    }
    args.entries.at[start + hole] = entry;
    if (first_hole == 0) last = top, set_reach(Real(top.key));
}

void main() {
    uint row;
    if (!take(row)) return;
    start_walk(row);
    start = row_start(args.rows, row), wanted = row_start(args.rows, row + 1) - start;
    last = Entry(RADIUS(row).bits, NO_POINT, 0);
    uint leaves = EXISTS(args.bounds) ? 2 + wanted / (WIDTH - 4) : ~0u;
    if (EXISTS(launch.saved)) {
        NearestState state = NearestStateOut(launch.saved).at[place];
        restore_walk(state.walk), last = state.last, found = state.found, leaves = state.leaves;
    }
    set_reach(Real(last.key));

    for (; wanted > 0 && leaves > 0; leaves--) {
        uint leaf = next_cloud_leaf(row);
        if (leaf == NO_LINK) break;
        enter(leaf);
        for (uint lanes = lanes_within(leaf, reach_sq + slack); lanes != 0;) {
            uint index = point_index(leaf, take_lane(lanes));
            Entry entry = Entry(distance_to_point(index).bits, index, 0);
            if (index != excluded_point(row) && is_before(entry, last)) keep(entry);
        }
    }
    if (wanted > 0 && leaves > 0 && !has_walked()) {
        SUSPEND(NearestStateOut, row, NearestState(saved_walk(), last, found, leaves));
    } else if (EXISTS(args.bounds)) {
        args.bounds.at[row] = Real(last.key);
    }
}
