// Counts the crossings of a workgroup's points together. Their order is immaterial, so the teams of four threads take
// blocks from one stack, whichever point they are for, and all the threads take faces from one queue. A long ray then
// holds up no launch. If the fuel or the stack runs out, the points are left to long_crossings.comp.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Winding
#define TEAM (WIDTH / 4)
#define GROUP_ROWS TEAMS
#include "launch.glsl"
#include "mesh/crossing.glsl"

const uint THREADS = TEAM * TEAMS, STACK_ROOM = 8 * TEAMS * WIDTH;

// A block or a face, times TEAMS, plus the number of its point.
shared uint stack[STACK_ROOM], queue[THREADS + TEAMS * WIDTH];
shared uint stack_len, queue_len, group_fuel;
shared Vec3 points[TEAMS];
shared vec3 high_parts[TEAMS], low_parts[TEAMS];
shared uint verdicts[TEAMS];
shared int solid_sums[TEAMS], sheet_sums[TEAMS];

void open_block(uint task, uint quad) {
    uint block = task / TEAMS, owner = task % TEAMS;
    high_part = high_parts[owner], low_part = low_parts[owner];
    enter(block);
    uint lanes = lanes_of(lessThan(entries(block, quad, is_leaf(block)), vec4(NO_KEY)), quad);
    if (lanes == 0) return;
    if (is_leaf(block)) {
        for (uint at = atomicAdd(queue_len, bitCount(lanes)); lanes != 0; at++) queue[at] = link(block, take_lane(lanes)) * TEAMS + owner;
    } else {
        for (uint at = atomicAdd(stack_len, bitCount(lanes)); lanes != 0; at++) stack[at] = link(block, take_lane(lanes)) * TEAMS + owner;
    }
}

void main() {
    uint thread = gl_LocalInvocationID.x, team = thread / TEAM, quad = thread % TEAM, row;
    bool leads = take(row) && quad == 0;
    // The first row is there if any is.
    if (thread == 0) stack_len = 0, queue_len = 0, group_fuel = leads ? fuel : 0;
    barrier();
    int left = int(group_fuel);
    if (left == 0) return;
    if (leads) {
        points[team] = args.points.at[row], verdicts[team] = first_verdict(row), solid_sums[team] = 0, sheet_sums[team] = 0;
        if (starts_upwards(points[team])) stack[atomicAdd(stack_len, 1)] = team;
        high_parts[team] = high_part, low_parts[team] = low_part;
    }

    uint blocks_left, faces_left;
    while (true) {
        barrier();
        blocks_left = stack_len, faces_left = queue_len;
        if (blocks_left + faces_left == 0 || left <= 0 || blocks_left > STACK_ROOM - TEAMS * WIDTH) break;
        bool takes_faces = blocks_left == 0 || faces_left >= THREADS, has_task = takes_faces ? thread < faces_left : team < blocks_left;
        uint task = !has_task ? 0 : takes_faces ? queue[faces_left - 1 - thread] : stack[blocks_left - 1 - team];
        barrier();
        if (thread == 0 && takes_faces) queue_len -= min(faces_left, THREADS);
        if (thread == 0 && !takes_faces) stack_len -= min(blocks_left, TEAMS);
        barrier();

        if (has_task && takes_faces) {
            ivec2 sums = weighted_crossing(task / TEAMS, points[task % TEAMS], verdicts[task % TEAMS]);
            atomicAdd(solid_sums[task % TEAMS], sums.x), atomicAdd(sheet_sums[task % TEAMS], sums.y);
        } else if (has_task) {
            open_block(task, quad);
        }
        left -= (takes_faces ? 40 : 4) * OPERATION;
    }
    if (!leads) return;
    if (blocks_left + faces_left == 0) conclude(row, verdicts[team], ivec2(solid_sums[team], sheet_sums[team]));
    else append(args.long_rows, row);
}
