// Takes a query to the leaves of a cloud that may matter: those that its ray has listed, or else through the BVH.

#include "traversal.glsl"
#include "cloud/anchor.glsl"

#define EXTENT(block) cloud.extents.at[block]
#define LEAF(block) cloud.leaves.at[block - cloud.first_leaf]

// The includer's float64 test of a block whose float32 score has passed.
bool admits(uint block, float score);

Vec3 query;
// No point that matters has a float32 square above this and the slack.
float reach_sq;
// The query as seen from the anchor of the block that was entered, and the slack there.
vec3 position;
float slack;
// If the node that was scored last is far, about its squared distance; else zero.
float far_sq = 0.0;
// The leaves that are left of the ray's list, and a Bloom filter of those that it has given.
uint listed = 0, list_end = 0;
uint64_t seen = 0;

void set_reach(Real radius) {
    float reach = narrowed(magnitude(radius), 8.0 * FARTHEST);
    reach_sq = reach * reach * CLOUD_GROWTH;
}

float cutoff() { return reach_sq; }
bool is_leaf(uint block) { return block >= cloud.first_leaf; }

void enter(uint block) {
    position = relative(query, EXTENT(block).anchor);
    slack = fma(dot(position, position), CLOUD_SLACK, CLOUD_FLOOR);
}

vec4 scores(uint node, uint quad) {
    vec4 gap_sq = vec4(0.0), centre_sq = vec4(CLOUD_FLOOR), beyond_anchor = vec4(0.0);
    [[unroll]] for (uint axis = 0; axis < 3; axis++) {
        vec4 low = cloud.nodes.at[node].low[axis][quad], high = cloud.nodes.at[node].high[axis][quad];
        vec4 nearest = min(max(position[axis].xxxx, low), high), centre = 0.5 * (low + high) - position[axis];
        precise vec4 gap = nearest - position[axis];
        gap_sq = fma(gap, gap, gap_sq), centre_sq = fma(centre, centre, centre_sq);
        beyond_anchor = fma(nearest, nearest - 2.0 * position[axis], beyond_anchor);
    }
    // A negative score only orders. Of the boxes that hold the query, that with the nearest centre comes first. From
    // afar the squares round to the same, but not their differences from the anchor's.
    vec4 keys = gap_sq - slack;
    float size = EXTENT(node).diagonal, away_sq = dot(position, position);
    far_sq = size * size < away_sq / float(1 << 24) ? 1.01 * away_sq : 0.0;
    if (IS_ORDERED && far_sq > 0.0) {
        keys = mix(min(beyond_anchor - size * (size + 2.0 * sqrt(away_sq)), 0.0), keys, greaterThan(keys, vec4(reach_sq)));
    } else if (IS_ORDERED) {
        keys = mix(keys, -1.0 / centre_sq, lessThanEqual(keys, vec4(0.0)));
    }
    return mix(keys, vec4(NO_KEY), greaterThanEqual(uvec4(0, 1, 2, 3) + 4 * quad, uvec4(EXTENT(node).children)));
}

uint child(uint node, uint lane, float score) {
    uint block = EXTENT(node).first_child + lane;
    return admits(block, score) ? block : NO_LINK;
}

// Whether float64 might rule out a box that has this score.
bool is_in_doubt(float score) { return reach_sq >= FARTHEST * FARTHEST || (max(score, far_sq) + 2.0 * slack) * (1.0 + 4.0 * (CLOUD_GROWTH - 1.0)) >= reach_sq; }

// Rounding keeps order, so no point of the block is nearer.
Real distance_to_box(uint block) {
    fuel -= 12 * OPERATION;
    return root(length_sq(sub(most(least(query, EXTENT(block).high), EXTENT(block).low), query)));
}

void start_walk(uint row) {
    query = args.queries.points.at[row];
    slack = 0.0;
    if (!is_finite(query) || cloud.first_leaf == 0) next_node = NO_LINK;
    if (!EXISTS(args.queries.lists) || next_node == NO_LINK) return;
    uint count = args.queries.lists.at[row * RAY_LIST];
    if (count < RAY_LIST) next_node = NO_LINK, listed = count, list_end = count;
}

uint excluded_point(uint row) { return args.queries.excludes_self != 0 ? args.queries.first_row + row : NO_POINT; }

bool has_walked() { return has_ended() && listed == 0; }
Walk saved_walk() { return Walk(saved_path(), seen, listed, list_end); }
void restore_walk(Walk walk) { restore_path(walk.path), seen = walk.seen, listed = walk.listed, list_end = walk.list_end; }

// NO_LINK if the walk has ended, or the fuel has. A driver may list a leaf twice.
uint next_cloud_leaf(uint row) {
    for (; listed > 0 && fuel > 0; fuel -= 8 * OPERATION) {
        uint leaf = args.queries.lists.at[row * RAY_LIST + listed];
        uint later = (seen >> leaf % 64 & 1) != 0 ? listed + 1 : list_end + 1;
        while (later <= list_end && args.queries.lists.at[row * RAY_LIST + later] != leaf) later++;
        seen |= 1ul << leaf % 64, listed--;
        if (later > list_end) return cloud.first_leaf + leaf;
    }
    return next_leaf();
}

// The float32 squares of the distances to four points of the leaf that was entered.
vec4 squares(uint leaf, uint quad) {
    vec4 sum = vec4(0.0);
    [[unroll]] for (uint axis = 0; axis < 3; axis++) {
        precise vec4 offset = LEAF(leaf).at[axis][quad] - position[axis];
        sum = fma(offset, offset, sum);
    }
    return sum;
}

// The lanes of that leaf whose squares are at most `limit`.
uint lanes_within(uint leaf, float limit) {
    uint lanes = 0;
    [[unroll]] for (uint quad = 0; quad < WIDTH / 4; quad++) lanes |= lanes_of(lessThanEqual(squares(leaf, quad), vec4(limit)), quad);
    fuel -= 6 * OPERATION;
    return lanes & (1u << EXTENT(leaf).children) - 1;
}

uint point_index(uint leaf, uint lane) { return LEAF(leaf).indices[lane / 4][lane % 4]; }

// The twin of `cloud::distance_sq`, and its root.
Real distance_to_point(uint index) {
    fuel -= 12 * OPERATION;
    return root(length_sq(sub(cloud.points.at[index], query)));
}
