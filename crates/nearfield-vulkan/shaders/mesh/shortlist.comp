// Lists the faces that could be nearest to each point, in float32 alone.
//
// A team of four threads shares a point, and each takes a quad of every block, so that they read adjacent memory.
// They talk through shared memory, and the teams of a workgroup stay in step. A team gives up if its fuel or its
// room runs out, and leaves the point to search.comp.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Shortlisting
#define TEAM (WIDTH / 4)
#define GROUP_ROWS TEAMS
#include "launch.glsl"
const uint LIST_ROOM = 32;
#include "mesh/distances.glsl"

// A key sorts the open lanes by their level, deepest first, and then by the leading bits of their score. It ends in the lane.
const uint LEVEL = 1u << 28, NOTHING = ~0u;

// A value from each member of each team.
shared vec4 least_squares[GROUP_ROWS];
shared uvec4 least_keys[GROUP_ROWS], least_links[GROUP_ROWS];
shared uint last_busy_step, group_count, group_first, team_counts[GROUP_ROWS];

// This thread's keys in each node that it has any left of, in rising order. Those of the deepest are not in the arrays.
uvec4 keys = uvec4(NOTHING), open_keys[MAX_LEVELS];
uint node = 0, open_nodes[MAX_LEVELS], depth = 0;

uvec4 score_bits(vec4 scores) { return floatBitsToUint(scores) >> 7 << 4; }
uint least_of(uvec4 four) { return min(min(four.x, four.y), min(four.z, four.w)); }

uvec4 sorted(uvec4 four) {
    four = uvec4(min(four.xz, four.yw), max(four.xz, four.yw));
    four = uvec4(min(four.xz, four.yw), max(four.xz, four.yw));
    return uvec4(four.x, min(four.y, four.z), max(four.y, four.z), four.w);
}

void main() {
    uint team = gl_LocalInvocationID.x / TEAM, quad = gl_LocalInvocationID.x % TEAM, row;
    bool exists = take(row);
    bool is_busy = starts_search(exists ? args.points.at[row] : everywhere(NAN), args.max_distance);
    bool gives_up = is_busy && is_blind;
    is_busy = is_busy && !is_blind;
    if (gl_LocalInvocationID.x == 0) last_busy_step = 0, group_count = 0;
    if (quad == 0) team_counts[team] = 0;

    uint block = 0, level = 14 * LEVEL;
    for (uint step = 1;; step++) {
        bool at_leaf = is_busy && is_leaf(block);
        vec4 squares = vec4(NO_KEY);
        if (is_busy) enter(block), squares = distances_sq(block, quad, at_leaf);
        least_squares[team][quad] = min(min(squares.x, squares.y), min(squares.z, squares.w));
        barrier();

        if (at_leaf) {
            tighten(uintBitsToFloat(least_of(floatBitsToUint(least_squares[team]))));
            if (any(lessThanEqual(squares, vec4(leaf_cutoff())))) {
                drop_the_farther();
                gives_up = gives_up || listed_count > LIST_ROOM - 4;
                [[unroll]] for (uint i = 0; i < 4; i++) {
                    if (squares[i] <= leaf_cutoff() && !gives_up) list_face(link(block, 4 * quad + i), squares[i]);
                }
            }
        } else if (is_busy) {
            if (keys.x != NOTHING) open_keys[depth] = keys, open_nodes[depth++] = node;
            keys = sorted(level | score_bits(squares) | 4 * quad + uvec4(0, 1, 2, 3)), node = block;
        }
        uint limit = score_bits(vec4(cutoff())).x | 15;
        while (keys.x % LEVEL > limit && depth > 0) keys = open_keys[--depth], node = open_nodes[depth];
        if (keys.x % LEVEL > limit) keys.x = NOTHING;
        if (keys.x != NOTHING && (fuel -= 4 * OPERATION) <= 0) gives_up = true, keys.x = NOTHING, depth = 0;

        least_keys[team][quad] = keys.x;
        if (keys.x != NOTHING) least_links[team][quad] = link(node, keys.x % WIDTH), last_busy_step = step;
        barrier();
        if (last_busy_step != step) break;
        uint next = least_of(least_keys[team]);
        is_busy = next != NOTHING;
        block = least_links[team][next % WIDTH / 4], level = next / LEVEL * LEVEL - LEVEL;
        if (keys.x == next) keys = uvec4(keys.yzw, NOTHING);
    }

    // The lists go side by side. A team's count is out of range once a member has given up.
    const uint GIVEN_UP = 1 << 16;
    drop_the_farther();
    uint before = atomicAdd(team_counts[team], gives_up ? GIVEN_UP : listed_count);
    barrier();
    uint count = team_counts[team];
    if (quad == 0 && count < GIVEN_UP) least_keys[team].x = atomicAdd(group_count, count);
    barrier();
    if (gl_LocalInvocationID.x == 0 && group_count > 0) group_first = atomicAdd(args.owners.at[LIST_COUNT], group_count);
    barrier();
    if (!exists) return;

    uint first = group_first + least_keys[team].x;
    for (uint i = 0; count < GIVEN_UP && i < listed_count && first + before + i < args.room; i++) {
        args.owners.at[LIST_ROWS + first + before + i] = row, args.candidates.at[first + before + i].index = listed[i].x;
    }
    bool is_complete = count == 0 || count < GIVEN_UP && first + count <= args.room;
    if (quad == 0) args.shortlists.at[row] = Shortlist(0, first, count, upper);
    if (quad == 0 && !is_complete) append(args.long_rows, row);
}
