// The boxes of an acceleration structure: each leaf's, in the root's float32 frame, widened for a class of radius.
// Vulkan does not bound the error of a box test, so they also grow by RAY_BLUR of their coordinates.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Widen
#include "launch.glsl"
#include "cloud/anchor.glsl"

void main() {
    uint leaf;
    if (!take(leaf)) return;
    uint block = cloud.first_leaf + leaf % cloud.leaf_count;
    vec3 low = relative(cloud.extents.at[block].low, cloud.extents.at[0].anchor), high = relative(cloud.extents.at[block].high, cloud.extents.at[0].anchor);
    low = clamp(low, -RAY_RANGE, RAY_RANGE), high = clamp(high, -RAY_RANGE, RAY_RANGE);
    vec3 size = max(abs(low), abs(high));
    float width = args.width + RAY_BLUR * max(max(size.x, size.y), size.z);
    for (uint axis = 0; axis < 3; axis++) args.boxes.at[leaf].low[axis] = low[axis] - width, args.boxes.at[leaf].high[axis] = high[axis] + width;
}
