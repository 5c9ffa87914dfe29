// The last step of the counting sort.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments FillOrder
#include "launch.glsl"

void main() {
    uint row;
    if (!take(row)) return;
    uvec2 rank = args.ranks.at[row];
    args.order.at[LIST_ROWS + args.cells.at[rank.x] + rank.y] = row;
}
