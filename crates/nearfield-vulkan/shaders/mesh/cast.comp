// Casts rays. It finds each one's first hit, or counts all its hits, or lists them in rows of that length.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Cast
#include "launch.glsl"
const bool IS_ORDERED = true;
#include "mesh/slabs.glsl"
#include "traversal.glsl"

float upper = UNBOUNDED;

float cutoff() { return upper; }

// The twin of `Ray::hit`. NaN for a miss.
Real hit(Ray ray, uint face) {
    Vec3 corners[3];
    for (uint i = 0; i < 3; i++) corners[i] = projected(ray, CORNER(face, i));
    Vec3 areas = edge_areas(corners);
    ivec3 sides = ivec3(sign_of(areas.x), sign_of(areas.y), sign_of(areas.z));
    if (any(equal(sides, ivec3(1))) && any(equal(sides, ivec3(-1)))) return NAN;
    Real distance = div(weighted_depth(areas, corners), add(add(areas.x, areas.y), areas.z));
    return is_negative(distance) ? NAN : magnitude(distance);
}

void main() {
    uint row;
    if (!take(row)) return;
    Ray ray = ray_of(args.origins.at[row], args.directions.at[row]);
    if (!ray.is_finite) next_node = NO_LINK;

    // Margins grow with the distance of the float32 ray's start, so that stays near the mesh.
    Vec3 local = local_position(ray.origin);
    Real middle = dot(sub(mul(add(surface.low, surface.high), HALF), ray.origin), ray.direction);
    Real skipped = most(most(least(args.min_distance, add(middle, surface.diagonal)), sub(middle, surface.diagonal)), ZERO);
    start_at(add(local, mul(ray.direction, mul(skipped, surface.scale))));
    heading = narrowed(ray.direction, 1.0);
    float away = narrowed(max_abs(local), FARTHEST);
    is_blind = away > 0.5 * FARTHEST, blur = ldexp(away, -46);

    Entry best = Entry(NAN_BITS, NO_FACE, 0);
    uint count = 0;
    if (EXISTS(launch.saved)) {
        MeshState state = MeshStateOut(launch.saved).at[place];
        restore_path(state.path), best = state.best, upper = state.upper, count = state.count;
    }

    while (true) {
        uint leaf = next_leaf();
        if (leaf == NO_LINK) break;
        for (uint lanes = met_lanes(leaf); lanes != 0;) {
            uint face = link(leaf, take_lane(lanes));
            Entry entry = Entry(hit(ray, face).bits, face, 0);
            if (!is_at_most(args.min_distance, Real(entry.key))) continue;
            if (EXISTS(args.entries) && count < args.offsets.at[row + 1] - args.offsets.at[row]) args.entries.at[args.offsets.at[row] + count] = entry;
            count++;
            if (!EXISTS(args.distances) || !is_before(entry, best)) continue;
            best = entry, upper = local_bound(most(sub(Real(entry.key), skipped), ZERO)) + blur;
        }
    }
    if (!has_ended()) {
        SUSPEND(MeshStateOut, row, MeshState(saved_path(), best, upper, count));
        return;
    }
    if (EXISTS(args.distances)) args.distances.at[row] = Real(best.key);
    if (EXISTS(args.faces)) args.faces.at[row] = EXISTS(args.distances) ? best.index : count;
}
