// Counts the queries of each class of radius.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Classify
#include "launch.glsl"
#include "cloud/classes.glsl"

void main() {
    uint row;
    if (take(row)) atomicAdd(args.counts.at[class_of(ray_reach(row))], 1);
}
