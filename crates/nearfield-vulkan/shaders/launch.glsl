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
// A float64 operation costs about this on most GPUs, and in integers.
const int OPERATION = 64;

int fuel;
// The query's place among those of the launch.
uint place;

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

#ifndef TEAM
#define TEAM 1
layout(local_size_x = WORKGROUP) in;
#else
layout(local_size_x = TEAM) in;
#endif

// Gives this thread's row, unless it has none or an earlier step of the job is unfinished.
bool take(out uint row) {
    place = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * (gl_WorkGroupSize.x / TEAM) + gl_LocalInvocationID.x / TEAM;
    uint count = EXISTS(launch.todo) ? launch.todo.at[LIST_COUNT] : launch.count, stalled = launch.left.at[LIST_STEP];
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
