// The float32 twin of a ray, against the boxes of a node and those around the triangles of a leaf.

#include "mesh/bvh.glsl"
#include "mesh/ray.glsl"

// The includer's limit on where a ray enters a box.
float cutoff();

vec3 heading = vec3(0.0, 0.0, 1.0);
// How far the float64 ray may be from this one.
float blur = 0.0;

// A lower bound on where the ray enters each box, or NO_KEY.
vec4 entries(uint block, uint quad, bool of_triangles) {
    vec4 middle[3] = {vec4(0.0), vec4(0.0), vec4(0.0)};
    vec4 size[3] = {BLOCK(block).shape[0][quad], BLOCK(block).shape[1][quad], BLOCK(block).shape[2][quad]};
    if (of_triangles) {
        middle[0] = 0.5 * (size[1] - size[0]), middle[1] = 0.5 * size[2];
        size[0] = 0.5 * (size[1] + size[0]), size[1] = middle[1], size[2] = vec4(0.0);
    }
    float margin = RAY_MARGIN * (abs(position.x) + abs(position.y) + abs(position.z)) + slack + blur;
    vec4 first = vec4(0.0), last = vec4(NO_KEY);
    [[unroll]] for (uint axis = 0; axis < 3; axis++) {
        vec4 slope = along(block, quad, axis, heading, vec4(0.0)), by_slope = 1.0 / max(abs(slope), MIN_RAY_SLOPE);
        precise vec4 passes = (middle[axis] - coordinate(block, quad, axis)) * mix(by_slope, -by_slope, lessThan(slope, vec4(0.0)));
        precise vec4 stay = (size[axis] + margin) * by_slope;
        first = max(first, passes - stay), last = min(last, passes + stay);
    }
    return used_only(block, quad, mix(vec4(NO_KEY), first, lessThanEqual(first, last)));
}

vec4 scores(uint node, uint quad) { return entries(node, quad, false); }

// The lanes of a leaf whose triangles the ray may meet.
uint met_lanes(uint leaf) {
    enter(leaf);
    uint lanes = 0;
    [[unroll]] for (uint quad = 0; quad < WIDTH / 4; quad++) lanes |= lanes_of(lessThanEqual(entries(leaf, quad, true), vec4(cutoff())), quad);
    fuel -= (12 + 60 * bitCount(lanes)) * OPERATION;
    return lanes;
}
