// Turns the counts of a cube of cells into their first places. The order of the cubes is immaterial.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments PlaceCells
#include "launch.glsl"

void main() {
    const uint QUADS = CUBE_CELLS / 4;
    uint cube, total = 0;
    if (!take(cube)) return;
    uvec4 counts[QUADS];
    [[unroll]] for (uint i = 0; i < QUADS; i++) counts[i] = args.cells.at[cube * QUADS + i];
    [[unroll]] for (uint i = 0; i < QUADS; i++) total += counts[i].x + counts[i].y + counts[i].z + counts[i].w;
    if (total == 0) return;
    uint next = atomicAdd(args.order.at[LIST_COUNT], total);
    [[unroll]] for (uint i = 0; i < QUADS; i++) {
        uint y = next + counts[i].x, z = y + counts[i].y, w = z + counts[i].z;
        args.cells.at[cube * QUADS + i] = uvec4(next, y, z, w);
        next = w + counts[i].w;
    }
}
