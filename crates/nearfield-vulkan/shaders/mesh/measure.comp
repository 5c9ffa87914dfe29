// The float64 distance of each candidate of the shortlists. Their rows differ in length, and this shares them out evenly.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Measure
#include "launch.glsl"
#include "mesh/triangle.glsl"

void main() {
    uint row;
    if (take(row)) args.candidates.at[place] = closest(args.candidates.at[place].index, args.points.at[row]);
}
