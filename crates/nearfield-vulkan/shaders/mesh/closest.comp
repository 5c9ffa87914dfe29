// The nearest face of each point, and what its closest feature says of the sign. Float32 lists the faces
// that could be nearest, and float64 decides. With `normals`, only the faces that face as those do count.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Closest
#include "launch.glsl"
const bool IS_ORDERED = true;
#include "mesh/bvh.glsl"

#define signs args.rule.at[0]

// The faces that may wait for float64. A leaf can add its own.
const uint SHORTLIST = 8;

Vec3 point, direction;
// In local units, no less than the distance to the nearest face.
float upper;
// The best so far: its distance, its face, and its feature as the group.
Entry best = Entry(INFINITE_BITS, NO_FACE, 0);
// Each listed face, and its float32 distance less the slack.
uvec2 listed[SHORTLIST + WIDTH];
uint listed_count = 0;

float cutoff() { return (upper * GROWTH) * (upper * GROWTH); }

vec4 scores(uint node, uint quad) {
    vec4 sum = vec4(0.0);
    [[unroll]] for (uint axis = 0; axis < 3; axis++) {
        precise vec4 gap = max(abs(coordinate(node, quad, axis)) - BLOCK(node).shape[axis][quad], 0.0);
        sum = fma(gap, gap, sum);
    }
    return used_only(node, quad, sum);
}

vec4 triangle_distances_sq(uint leaf, uint quad) {
    vec4 x = coordinate(leaf, quad, 0), y = coordinate(leaf, quad, 1), z = coordinate(leaf, quad, 2);
    vec4 width = mix(BLOCK(leaf).shape[1][quad], BLOCK(leaf).shape[0][quad], lessThan(x, vec4(0.0)));
    vec4 height = BLOCK(leaf).shape[2][quad], beside = abs(x), below = min(y, 0.0);
    precise vec4 down = height - max(y, 0.0), slant_sq = fma(width, width, fma(height, height, vec4(1.17549435e-38)));
    precise vec4 share = clamp(fma(beside, width, down * height), vec4(0.0), slant_sq) / slant_sq;
    precise vec4 aside = max(fma(-share, width, beside), 0.0), up = max(fma(share, height, -down), 0.0);
    return used_only(leaf, quad, fma(up, up, fma(aside, aside, fma(below, below, z * z))));
}

float leaf_cutoff() {
    float reach = fma(upper, GROWTH, slack);
    return reach * reach;
}

void drop_the_farther() {
    uint kept = 0;
    for (uint at = 0; at < listed_count; at++) {
        if (uintBitsToFloat(listed[at].y) <= upper * GROWTH) listed[kept++] = listed[at];
    }
    listed_count = kept;
}

void visit(uint leaf) {
    enter(leaf);
    vec4 distances_sq[WIDTH / 4];
    uint near = 0;
    [[unroll]] for (uint quad = 0; quad < WIDTH / 4; quad++) {
        distances_sq[quad] = triangle_distances_sq(leaf, quad);
        near |= lanes_of(lessThanEqual(distances_sq[quad], vec4(leaf_cutoff())), quad);
    }
    fuel -= 12 * OPERATION;
    for (uint lanes = EXISTS(args.normals) ? near : 0; lanes != 0; fuel -= 5 * OPERATION) {
        uint lane = take_lane(lanes);
        if (!is_less(args.min_cosine, dot(signs.fronts.at[link(leaf, lane)], direction))) near ^= 1u << lane;
    }
    if (near == 0) return;

    float least_sq = NO_KEY;
    [[unroll]] for (uint lane = 0; lane < WIDTH; lane++) {
        if ((near >> lane & 1) != 0) least_sq = min(least_sq, distances_sq[lane / 4][lane % 4]);
    }
    if (!is_blind) upper = min(upper, (sqrt(least_sq) + slack) * GROWTH);
    drop_the_farther();
    [[unroll]] for (uint lane = 0; lane < WIDTH; lane++) {
        float own = distances_sq[lane / 4][lane % 4];
        if ((near >> lane & 1) != 0 && own <= leaf_cutoff()) listed[listed_count++] = uvec2(link(leaf, lane), floatBitsToUint(sqrt(own) - slack));
    }
}

#define CORNER(face, corner) surface.triangles.at[face].corners[corner]

// The twin of `Triangle::closest`.
Entry closest(uint face) {
    Vec3 normal = surface.triangles.at[face].normal, across[3];
    Real edges_sq[3];
    uint spanned = 0, spans = 0, is_past = 0;
    bool is_within = true;
    for (uint i = 0; i < 3; i++) {
        Vec3 start = CORNER(face, i), end = CORNER(face, (i + 1) % 3);
        Vec3 edge = sub(end, start), from_middle = add(sub(point, start), sub(point, end));
        Real along = dot(from_middle, edge);
        edges_sq[i] = length_sq(edge), across[i] = cross(edge, from_middle);
        is_within = is_within && is_positive(dot(across[i], normal));
        is_past |= uint(is_positive(along)) << i;
        if (edges_sq[i].bits <= SHORTEST_SQUARE.bits) continue;
        spans |= uint(magnitude(along).bits < edges_sq[i].bits) << i;
        spanned += uint(magnitude(along).bits < mul(edges_sq[i], STRETCH).bits);
    }
    if (is_within && spanned >= 2) return Entry(magnitude(dot(sub(point, CORNER(face, 0)), normal)).bits, face, FACE);

    Real min_sq = INFINITY;
    uint feature = 0;
    for (uint i = 0; i < 3; i++) {
        bool is_edge = (spans >> i & 1) != 0;
        uint corner = (i + (is_past >> i & 1)) % 3;
        Real distance_sq = length_sq(is_edge ? across[i] : sub(point, CORNER(face, corner)));
        if (is_edge) distance_sq = div(distance_sq, mul(FOUR, edges_sq[i]));
        if (distance_sq.bits < min_sq.bits) min_sq = distance_sq, feature = is_edge ? FIRST_EDGE + i : corner;
    }
    return Entry(root(min_sq).bits, face, feature);
}

void decide() {
    for (; listed_count > 0; fuel -= 160 * OPERATION) {
        Entry found = closest(listed[--listed_count].x);
        if (found.key < best.key || found.key == best.key && found.index < best.index) best = found;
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
    Vec3 local = local_position(point);
    start_at(local);
    upper = local_bound(args.max_distance);
    is_blind = max_abs(local).bits > widened(FARTHEST).bits;
    if (!is_finite(point) || is_blind && upper <= 0.5 * FARTHEST) next_node = NO_LINK;
    if (EXISTS(args.normals) && !takes_direction(args.normals.at[row])) next_node = NO_LINK;
    if (EXISTS(launch.saved)) {
        MeshState state = MeshStateOut(launch.saved).at[place];
        restore_path(state.path), best = state.best, upper = state.upper;
    }

    while (!has_ended() && fuel > 0) {
        while (listed_count <= SHORTLIST) {
            uint leaf = next_leaf();
            if (leaf == NO_LINK) break;
            visit(leaf);
        }
        decide();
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
    if (found > IS_NEGATIVE) args.verdicts.at[row] = found, append(args.pending, row);
}
