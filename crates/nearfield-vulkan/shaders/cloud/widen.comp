// The boxes of an acceleration structure: each leaf's, widened for a class of radius. Vulkan does not bound the
// error of a box test, and Mesa's is relative to the whole structure. So all grow by RAY_BLUR of that.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Widen
#include "launch.glsl"
#include "cloud/anchor.glsl"

void main() {
    uint leaf;
    if (!take(leaf)) return;
    uint block = cloud.first_leaf + leaf % cloud.leaf_count;
    vec3 low = RAY_POSITION(cloud.extents.at[block].low), high = RAY_POSITION(cloud.extents.at[block].high);
    float width = args.width + RAY_BLUR * (cloud.ray_range + args.width);
    for (uint axis = 0; axis < 3; axis++) args.boxes.at[leaf].low[axis] = low[axis] - width, args.boxes.at[leaf].high[axis] = high[axis] + width;
}
