// What the shaders of a ray share. Its list starts with its length, which is RAY_LIST if it is not complete.

#extension GL_EXT_ray_tracing : require
#define Arguments Trace
#define TRACES_RAYS
#include "launch.glsl"

struct Payload {
    uint first, count, hits;
    float reach_sq;
};
