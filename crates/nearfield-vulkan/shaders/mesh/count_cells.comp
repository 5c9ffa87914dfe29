// The first step of a counting sort of queries along a Morton curve: each row's cell, and its rank there.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments CountCells
#include "launch.glsl"

void main() {
    uint row;
    if (!take(row)) return;
    vec3 position = narrowed(mul(sub(args.points.at[row], args.origin), args.scale), 1e9);
    uvec3 bits = uvec3(clamp(position, 0.0, (1 << CELL_BITS) - 1));
    bits = (bits | bits << 8) & 0x0300f00fu;
    bits = (bits | bits << 4) & 0x030c30c3u;
    bits = (bits | bits << 2) & 0x09249249u;
    uint cell = bits.x | bits.y << 1 | bits.z << 2;
    args.ranks.at[row] = uvec2(cell, atomicAdd(args.cells.at[cell], 1));
}
