// Searches for the nearest face of the points that shortlist.comp has given up on, in as many launches as it takes.
// These are mostly few and long, so the launch's threads are dealt out among them. Each takes a part of the leaves,
// and leaves its best as a candidate.
//
// With `normals` it searches for every point, and only the faces that face as those do count.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Search
#include "launch.glsl"
// The faces that may wait for float64. A leaf can add its own.
const uint WAITING = 8, LIST_ROOM = WAITING + WIDTH;
const bool IS_ORDERED = true;
#include "mesh/distances.glsl"
#include "mesh/triangle.glsl"
#include "traversal.glsl"

const uint MAX_PARTS = 256;
// A point is far from a leaf beyond so many times its slack, which is 256 times its size.
const float FAR_SLACKS = float(1 << 26);

Vec3 point, direction;
Entry best = NO_CANDIDATE;
uint part = 0, parts = 1;

// The twin of `cpu::closest::far`. From afar a float32 distance rules out no face, so that to a block's anchor is taken
// in float64. These are the unit vector from there to the point, and by how much that distance exceeds the best.
bool is_far = false;
vec3 heading;
float anchor_excess;
// The block that they are for. A better best only raises the excess, so an old one is still a bound.
uint entered = NO_LINK;

void enter_from_afar(uint block) {
    Vec3 offset = sub(local_position(point), widened(BLOCK(block).anchor.xyz));
    Real distance = root(length_sq(offset));
    heading = is_zero(distance) ? vec3(1.0, 0.0, 0.0) : narrowed(mul(offset, div(ONE, distance)), 1.0);
    Real excess = sub(mul(distance, FAR_SHRINKAGE), mul(least(Real(best.key), magnitude(args.max_distance)), surface.scale));
    anchor_excess = is_nan(excess) || distance.bits == INFINITE_BITS ? -FARTHEST : narrowed(excess, FARTHEST);
    entered = block, fuel -= 30 * OPERATION;
}

// No more than by how much each lane's distance exceeds the best.
vec4 excesses(uint block, uint quad) {
    vec4 slopes[3], reach = vec4(slack + (GROWTH - 1.0) * abs(anchor_excess));
    vec4 shape[3] = {BLOCK(block).shape[0][quad], BLOCK(block).shape[1][quad], BLOCK(block).shape[2][quad]};
    [[unroll]] for (uint axis = 0; axis < 3; axis++) {
        slopes[axis] = along(block, quad, axis, heading, vec4(0.0));
        reach -= slopes[axis] * BLOCK(block).frame[axis][3][quad];
    }
    if (is_leaf(block)) reach += max(max(-shape[0] * slopes[0], shape[1] * slopes[0]), shape[2] * slopes[1]);
    else reach += shape[0] * abs(slopes[0]) + shape[1] * abs(slopes[1]) + shape[2] * abs(slopes[2]);
    return anchor_excess - reach;
}

vec4 scores(uint node, uint quad) {
    vec4 keys = distances_sq(node, quad, false);
    if (is_far) {
        if (node != entered) enter_from_afar(node);
        vec4 excess = excesses(node, quad);
        keys = mix(mix(excess, vec4(NO_KEY), greaterThan(excess, vec4(0.0))), keys, greaterThan(keys, vec4(cutoff())));
    }
    uvec4 links = BLOCK(node).links[quad];
    return mix(keys, vec4(NO_KEY), notEqual(uvec4(greaterThanEqual(links, uvec4(first_leaf))) * ((links & parts - 1) ^ part), uvec4(0)));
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
    if (is_far && near != 0) {
        enter_from_afar(leaf);
        for (uint quad = 0; quad < WIDTH / 4; quad++) near &= ~lanes_of(greaterThan(excesses(leaf, quad), vec4(0.0)), quad);
    }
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
    is_far = is_far || is_blind || sqrt(least_sq) > FAR_SLACKS * slack;
    drop_the_farther();
    [[unroll]] for (uint lane = 0; lane < WIDTH; lane++) {
        float own = squares[lane / 4][lane % 4];
        if ((near >> lane & 1) != 0 && own <= leaf_cutoff()) list_face(link(leaf, lane), own);
    }
}

// The twin of `FacingSearch::direction`.
bool takes_direction(Vec3 normal) {
    Real size_sq = length_sq(normal), size = root(size_sq);
    direction = Vec3(div(normal.x, size), div(normal.y, size), div(normal.z, size));
    return is_finite(normal) && size_sq.bits >= MIN_POSITIVE.bits;
}

void main() {
    uint task;
    if (!take(task)) return;
    uint row = task;
    if (EXISTS(args.long_rows)) {
        uint count = WORD_OR(args.long_rows, 4 * LIST_COUNT, 0u);
        parts = min(1u << findMSB(args.tasks / max(count, 1)), MAX_PARTS), part = task % parts;
        if (task / parts >= count) return;
        row = args.long_rows.at[LIST_ROWS + task / parts];
    }
    point = args.points.at[row];
    if (!starts_search(point, args.max_distance) || EXISTS(args.normals) && !takes_direction(args.normals.at[row])) next_node = NO_LINK;
    if (EXISTS(args.long_rows)) upper = min(upper, args.shortlists.at[row].upper);
    if (EXISTS(launch.saved)) {
        MeshState state = MeshStateOut(launch.saved).at[place];
        restore_path(state.path), best = state.best, upper = state.upper, is_far = state.count != 0;
    }

    while (!has_ended() && fuel > 0) {
        while (listed_count <= (is_far ? 0 : WAITING)) {
            uint leaf = next_leaf();
            if (leaf == NO_LINK) break;
            visit(leaf);
        }
        for (; listed_count > 0; fuel -= 160 * OPERATION) best = nearer(best, closest(listed[--listed_count].x, point));
    }
    if (!has_ended()) {
        SUSPEND(MeshStateOut, task, MeshState(saved_path(), best, upper, uint(is_far)));
        return;
    }
    args.candidates.at[args.first_candidate + task] = best;
    if (part == 0) args.shortlists.at[row].first = args.first_candidate + task, args.shortlists.at[row].count = parts;
}
