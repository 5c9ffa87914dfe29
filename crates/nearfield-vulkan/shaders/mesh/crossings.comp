// Counts the faces straight above each point: of the solids, and of its sheet. That settles closed groups,
// and the other points are listed for winding.comp.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Winding
#include "launch.glsl"
const bool IS_ORDERED = false;
#include "mesh/slabs.glsl"
#include "mesh/questions.glsl"

float cutoff() { return UNBOUNDED; }

// The twin of `geometry::crossing`.
int crossing(uint face, Vec3 point) {
    Vec3 corners[3];
    for (uint i = 0; i < 3; i++) corners[i] = sub(surface.triangles.at[face].corners[i], point);
    Vec3 areas = edge_areas(corners);
    int side = edge_side(areas.x, corners[1], corners[2]);
    bool covers = side == edge_side(areas.y, corners[2], corners[0]) && side == edge_side(areas.z, corners[0], corners[1]);
    return covers && side == sign_of(weighted_depth(areas, corners)) ? side : 0;
}

void main() {
    uint row;
    if (!take(row)) return;
    Vec3 point = args.points.at[row];
    if (!is_finite(point)) {
        args.answers.at[row] = NAN;
        return;
    }
    uint verdict = first_verdict(row);
    bool asks_sheet = (verdict & ASK_SHEET) != 0;

    // The twin of `Surface::upward_start`.
    Vec3 start = Vec3(point.x, point.y, most(point.z, surface.low.z));
    if (!is_equal(start, least(most(start, surface.low), surface.high))) next_node = NO_LINK;
    start_at(local_position(start));
    ivec2 sums = ivec2(0);
    if (EXISTS(launch.saved)) {
        CrossingState state = CrossingStateOut(launch.saved).at[place];
        restore_path(state.path), sums = ivec2(state.sums);
    }

    while (true) {
        uint leaf = next_leaf();
        if (leaf == NO_LINK) break;
        for (uint lanes = met_lanes(leaf); lanes != 0;) {
            uint face = link(leaf, take_lane(lanes));
            Weight weight = signs.weights.at[face];
            bvec2 counts = bvec2(weight.group == SOLIDS, asks_sheet && weight.group == sheet_of(verdict));
            if (any(counts)) sums += ivec2(counts) * weight.count * crossing(face, point);
        }
    }
    if (!has_ended()) {
        SUSPEND(CrossingStateOut, row, CrossingState(saved_path(), uvec2(sums)));
        return;
    }

    Real number;
    while (verdict > IS_NEGATIVE) {
        if (signs.boundary_length > 0 || patch_root(asks_solids(verdict) ? SOLIDS : sheet_of(verdict)) != NO_LINK) {
            args.crossings.at[row] = uvec2(sums), append(args.open, row);
            return;
        }
        number = of_integer(asks_solids(verdict) ? sums.x : sums.y);
        verdict = answered(verdict, number);
    }
    store(row, verdict, number);
}
