// The twin of `HitList::push_row`, with a thread for each sorted hit. One that is dropped gets NO_FACE.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments KeepHits
#include "launch.glsl"
#include "rows.glsl"
#include "mesh/ray.glsl"
#include "mesh/surface.glsl"

bool is_same_cycle(uint first, uint second) {
    for (uint turn = 0; turn < 3; turn++) {
        uint same = 0;
        while (same < 3 && is_equal(CORNER(first, same), CORNER(second, (same + turn) % 3))) same++;
        if (same == 3) return true;
    }
    return false;
}

// The twin of `Ray::crosses`.
bool crosses(Ray ray, uint face, uint first_face) {
    Vec3 corners[6];
    for (uint i = 0; i < 6; i++) corners[i] = projected(ray, CORNER(i < 3 ? face : first_face, i % 3));
    uint on_left = 0;
    for (uint edge = 0; edge < 3; edge++) {
        Vec3 from = corners[edge], to = corners[(edge + 1) % 3];
        Real area = edge_area(from, to);
        for (uint i = 3; i < 6 && is_zero(area); i++) area = add(edge_area(to, corners[i]), edge_area(corners[i], from));
        on_left += uint(is_positive(area));
    }
    return on_left % 3 == 0;
}

void main() {
    uint at;
    if (!take(at)) return;
    uint row = row_of_entry(args.rows, at), start = row_start(args.rows, row), face = args.faces.at[at];
    Real distance = args.distances.at[at];
    Real earliest = sub(distance, mul(DISTANCE_BLUR, add(distance, surface.diagonal)));
    bool is_kept = crosses(ray_of(args.origins.at[row], args.directions.at[row]), face, args.faces.at[start]);

    uint other = EXISTS(launch.saved) ? uintOut(launch.saved).at[place] : at;
    for (; is_kept && other > start && is_at_most(earliest, args.distances.at[other - 1]); fuel -= 10 * OPERATION) {
        if (fuel <= 0) {
            SUSPEND(uintOut, at, other);
            return;
        }
        is_kept = !is_same_cycle(args.faces.at[--other], face);
    }
    args.kept.at[at] = is_kept ? face : NO_FACE;
}
