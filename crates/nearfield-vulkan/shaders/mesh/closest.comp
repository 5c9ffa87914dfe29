// The nearest face of each point, and what its closest feature says of the sign.
//
// A point whose shortlist is complete takes the best of that. Any other is searched here, with as little float64
// as it can do with. With `normals` there are no shortlists, and only the faces that face as those do count.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Closest
#include "launch.glsl"
// The faces that may wait for float64. A leaf can add its own.
const uint WAITING = 8, LIST_ROOM = WAITING + WIDTH;
const bool IS_ORDERED = true;
#include "mesh/distances.glsl"
#include "mesh/triangle.glsl"
#include "traversal.glsl"

Vec3 point, direction;
Entry best = Entry(INFINITE_BITS, NO_FACE, 0);

void offer(Entry found) {
    if (found.key < best.key || found.key == best.key && found.index < best.index) best = found;
}

void visit(uint leaf) {
    enter(leaf);
    vec4 squares[WIDTH / 4];
    uint near = 0;
    [[unroll]] for (uint quad = 0; quad < WIDTH / 4; quad++) {
        squares[quad] = distances_sq(leaf, quad, true);
        near |= lanes_of(lessThanEqual(squares[quad], vec4(leaf_cutoff())), quad);
    }
    fuel -= 12 * OPERATION;
    for (uint lanes = EXISTS(args.normals) ? near : 0; lanes != 0; fuel -= 5 * OPERATION) {
        uint lane = take_lane(lanes);
        if (!is_less(args.min_cosine, dot(signs.fronts.at[link(leaf, lane)], direction))) near ^= 1u << lane;
    }
    if (near == 0) return;

    float least_sq = NO_KEY;
    [[unroll]] for (uint lane = 0; lane < WIDTH; lane++) {
        if ((near >> lane & 1) != 0) least_sq = min(least_sq, squares[lane / 4][lane % 4]);
    }
    if (!is_blind) tighten(least_sq);
    drop_the_farther();
    [[unroll]] for (uint lane = 0; lane < WIDTH; lane++) {
        float own = squares[lane / 4][lane % 4];
        if ((near >> lane & 1) != 0 && own <= leaf_cutoff()) list_face(link(leaf, lane), own);
    }
}

Vec3 own_normal(uint face) { return negated_if(signs.links.at[face].turned != 0, surface.triangles.at[face].normal); }

// A vector along the closest feature's pseudonormal, or the face's front.
Vec3 outward(uint face, uint feature) {
    if (EXISTS(args.normals)) return signs.fronts.at[face];
    uint index = feature == FACE ? OWN_NORMAL : signs.links.at[face].features[feature];
    if (index < NEIGHBOR) return signs.pseudonormals.at[index];
    return index == OWN_NORMAL ? own_normal(face) : add(own_normal(face), own_normal(index - NEIGHBOR));
}

// The twin of `Signer::is_negative`, up to the winding numbers that it asks for: see questions.glsl.
uint verdict(uint face, uint feature, Real distance) {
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

// The twin of `FacingSearch::direction`.
bool takes_direction(Vec3 normal) {
    Real size_sq = length_sq(normal), size = root(size_sq);
    direction = Vec3(div(normal.x, size), div(normal.y, size), div(normal.z, size));
    return is_finite(normal) && size_sq.bits >= MIN_POSITIVE.bits;
}

void main() {
    uint row;
    if (!take(row)) return;
    point = args.points.at[row];
    Shortlist list = EXISTS(args.normals) ? Shortlist(0, 0, NO_SHORTLIST, UNBOUNDED) : args.shortlists.at[row];
    if (list.count != NO_SHORTLIST) {
        for (uint at = 0; at < list.count; at++) offer(args.candidates.at[list.first + at]);
        next_node = NO_LINK;
    } else if (!starts_search(point, args.max_distance) || EXISTS(args.normals) && !takes_direction(args.normals.at[row])) {
        next_node = NO_LINK;
    } else {
        upper = min(upper, list.upper);
    }
    if (EXISTS(launch.saved)) {
        MeshState state = MeshStateOut(launch.saved).at[place];
        restore_path(state.path), best = state.best, upper = state.upper;
    }

    while (!has_ended() && fuel > 0) {
        while (listed_count <= WAITING) {
            uint leaf = next_leaf();
            if (leaf == NO_LINK) break;
            visit(leaf);
        }
        for (; listed_count > 0; fuel -= 160 * OPERATION) offer(closest(listed[--listed_count].x, point));
    }
    if (!has_ended()) {
        SUSPEND(MeshStateOut, row, MeshState(saved_path(), best, upper, 0));
        return;
    }

    Real distance = Real(best.key);
    bool is_found = best.index != NO_FACE && is_at_most(distance, args.max_distance);
    uint found = is_found ? verdict(best.index, best.group, distance) : 0;
    args.distances.at[row] = is_found ? negated_if(found == IS_NEGATIVE, distance) : NAN;
    if (EXISTS(args.faces)) args.faces.at[row] = is_found ? best.index : NO_FACE;
    if (found > IS_NEGATIVE) args.shortlists.at[row].verdict = found, append(args.pending, row);
}
