// What every shader starts with, once it has named its `Arguments`: see src/job.rs.
//
// A query has `fuel`, in about instructions. One that runs out is suspended, and goes on in a later launch.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

#include "declarations.glsl"
#include "real.glsl"

layout(push_constant, std430) uniform Constants {
    Launch launch;
    Arguments args;
};

#define EXISTS(array) (uint64_t(array) != 0)
// The word at a byte of an array that may be null. Mesa's software driver makes a load that all threads share even
// in a branch that none takes, so this always has a valid address.
#define WORD_OR(array, byte, otherwise) mix(otherwise, uintIn(EXISTS(array) ? uint64_t(array) + byte : uint64_t(launch.left)).at[0], EXISTS(array))
// A float64 operation costs about this on most GPUs, and in integers.
const int OPERATION = 64;
// The score of an unused lane of a BVH.
const float NO_KEY = 3e38;

int fuel;
// The query's place among those of the launch.
uint place;

// A bit for each of a quad's lanes that holds.
uint lanes_of(bvec4 holds, uint quad) {
    uvec4 bits = uvec4(holds);
    return (bits.x | bits.y << 1 | bits.z << 2 | bits.w << 3) << 4 * quad;
}

uint take_lane(inout uint lanes) {
    uint lane = findLSB(lanes);
    lanes &= lanes - 1;
    return lane;
}

// Adds a row to a list, which also keeps the size of a launch with a workgroup for each row.
uint append(uintOut list, uint row) {
    uint at = atomicAdd(list.at[LIST_COUNT], 1);
    if (at % LIST_GROUPS == 0) {
        list.at[0] = LIST_GROUPS, list.at[2] = 1;
        atomicMax(list.at[1], at / LIST_GROUPS + 1);
    }
    list.at[LIST_ROWS + at] = row;
    return at;
}

#ifndef TRACES_RAYS

// The threads that share a row, and the rows of a workgroup.
#ifndef TEAM
#define TEAM 1
#define GROUP_ROWS WORKGROUP
#endif
layout(local_size_x = TEAM * GROUP_ROWS) in;

// Gives this thread's row, unless it has none or an earlier step of the job is unfinished.
bool take(out uint row) {
    place = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * GROUP_ROWS + gl_LocalInvocationID.x / TEAM;
    uint count = min(WORD_OR(launch.todo, 4 * LIST_COUNT, launch.count), launch.count);
    uint stalled = launch.left.at[LIST_STEP];
    if (place >= count || stalled != 0 && stalled != launch.step) return false;
    row = EXISTS(launch.todo) ? launch.todo.at[LIST_ROWS + place] : place;
    fuel = int(clamp(launch.fuel / (float(count) * TEAM), 1.0, launch.fuel_per_query));
    return true;
}

// Leaves a row to the next launch, and gives the place for its state. With no `to_save` it starts again.
uint suspend(uint row) {
    launch.left.at[LIST_STEP] = launch.step;
    return append(launch.left, row);
}

#define SUSPEND(States, row, state) { uint slot = suspend(row); if (EXISTS(launch.to_save)) States(launch.to_save).at[slot] = state; }

#endif
