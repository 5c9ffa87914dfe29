// The nearest of each point's candidates, and what its closest feature says of the sign.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Closest
#include "launch.glsl"
#include "mesh/surface.glsl"

Vec3 own_normal(uint face) { return negated_if(signs.links.at[face].turned != 0, surface.triangles.at[face].normal); }

// A vector along the closest feature's pseudonormal, or the face's front.
Vec3 outward(uint face, uint feature) {
    if (EXISTS(signs.fronts)) return signs.fronts.at[face];
    uint index = feature == FACE ? OWN_NORMAL : signs.links.at[face].features[feature];
    if (index < NEIGHBOR) return signs.pseudonormals.at[index];
    return index == OWN_NORMAL ? own_normal(face) : add(own_normal(face), own_normal(index - NEIGHBOR));
}

// The twin of `Signer::is_negative`, up to the winding numbers that it asks for: see questions.glsl.
uint verdict(Vec3 point, uint face, uint feature, Real distance) {
    if (is_zero(distance)) return 0;
    if (!EXISTS(signs.links) && !EXISTS(signs.fronts)) return EXISTS(signs.weights) ? ASK_SOLIDS : 0;
    uint start = feature % 3, end = feature >= FIRST_EDGE && feature != FACE ? (feature + 1) % 3 : start;
    uint behind = uint(is_negative(dot(outward(face, feature), add(sub(point, CORNER(face, start)), sub(point, CORNER(face, end))))));
    if (!EXISTS(signs.sides)) return behind;

    Side side = signs.sides.at[face];
    uint reach = narrowed_bits(mul(distance, surface.scale)) >> 16, solid_reach = side.reaches & 0xffff;
    bool grazes = reach < GRAZING_REACH && solid_reach != UNLIMITED_REACH;
    bool is_unreliable = (side.flags & UNRELIABLE << feature) != 0 || reach >= solid_reach || grazes;
    bool is_ragged = (side.flags & RAGGED << feature) != 0 || reach >= side.reaches >> 16;
    if (!is_unreliable && !is_ragged) return uint((side.flags & FRONT_INSIDE << behind) != 0);
    if (!is_unreliable && (side.flags & FRONT_INSIDE) != 0) return IS_NEGATIVE;
    if ((side.flags & SHEET) == 0) return is_unreliable ? ASK_SOLIDS : 0;
    uint known = (is_unreliable ? ASK_SOLIDS : 0) | behind;
    if (!is_ragged) return known;
    return known | ASK_SHEET | ((side.flags & ENCLOSES) != 0 ? IN_ROOM : 0) | signs.weights.at[face].group << FIRST_GROUP_BIT;
}

void main() {
    uint row;
    if (!take(row)) return;
    Shortlist list = args.shortlists.at[row];
    Entry best = NO_CANDIDATE;
    for (uint at = 0; at < list.count; at++) best = nearer(best, args.candidates.at[list.first + at]);

    Real distance = Real(best.key);
    bool is_found = best.index != NO_FACE && is_at_most(distance, args.max_distance);
    uint found = is_found ? verdict(args.points.at[row], best.index, best.group, distance) : 0;
    args.distances.at[row] = is_found ? negated_if(found == IS_NEGATIVE, distance) : NAN;
    if (EXISTS(args.faces)) args.faces.at[row] = is_found ? best.index : NO_FACE;
    if (found > IS_NEGATIVE) args.shortlists.at[row].verdict = found, append(args.pending, row);
}
