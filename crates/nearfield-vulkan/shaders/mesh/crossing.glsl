// The faces straight above a point: of the solids, and of its sheet. That settles closed groups, and the other
// points are listed for winding.comp.

#include "mesh/slabs.glsl"
#include "mesh/questions.glsl"

float cutoff() { return UNBOUNDED; }

// The twin of `geometry::crossing`.
int crossing(uint face, Vec3 point) {
    Vec3 corners[3];
    for (uint i = 0; i < 3; i++) corners[i] = sub(CORNER(face, i), point);
    Vec3 areas = edge_areas(corners);
    int side = edge_side(areas.x, corners[1], corners[2]);
    bool covers = side == edge_side(areas.y, corners[2], corners[0]) && side == edge_side(areas.z, corners[0], corners[1]);
    return covers && side == sign_of(weighted_depth(areas, corners)) ? side : 0;
}

// What a face adds to the two sums of a point.
ivec2 weighted_crossing(uint face, Vec3 point, uint verdict) {
    Weight weight = signs.weights.at[face];
    bvec2 counts = bvec2(weight.group == SOLIDS, (verdict & ASK_SHEET) != 0 && weight.group == sheet_of(verdict));
    return any(counts) ? ivec2(counts) * weight.count * crossing(face, point) : ivec2(0);
}

// The twin of `Surface::upward_start`. Says whether the ray meets the mesh's box.
bool starts_upwards(Vec3 point) {
    Vec3 start = Vec3(point.x, point.y, most(point.z, surface.low.z));
    start_at(local_position(start));
    return is_finite(point) && is_equal(start, least(most(start, surface.low), surface.high));
}

void conclude(uint row, uint verdict, ivec2 sums) {
    Real number = NAN;
    while (verdict > IS_NEGATIVE && is_finite(args.points.at[row])) {
        if (signs.boundary_length > 0 || patch_root(asks_solids(verdict) ? SOLIDS : sheet_of(verdict)) != NO_LINK) {
            args.crossings.at[row] = uvec2(sums), append(args.open, row);
            return;
        }
        number = of_integer(asks_solids(verdict) ? sums.x : sums.y);
        verdict = answered(verdict, number);
    }
    store(row, verdict, number);
}
