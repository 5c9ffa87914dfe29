// Starts a round of the sort along a Hilbert curve. A crowd is a long run of points in one cell, and gets a
// grid of its own about its first point. In the first round all the finite points are one crowd.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Crowds
#include "launch.glsl"

bool is_same_cell(Entry a, Entry b) { return a.key == b.key && a.group == b.group; }

void main() {
    uint at;
    if (!take(at)) return;
    uint start = 0, index = at;
    Vec3 anchor = args.anchor;
    bool is_crowded = true;
    if (EXISTS(args.sorted)) {
        Entry own = args.sorted.at[at];
        bool is_first = at == 0 || !is_same_cell(args.sorted.at[at - 1], own);
        start = is_first ? at : 0;
        for (uint end = at; start < end;) {
            uint middle = start + (end - start) / 2;
            if (is_same_cell(args.sorted.at[middle], own)) end = middle;
            else start = middle + 1;
        }
        is_crowded = launch.count - start > MAX_CROWD && is_same_cell(args.sorted.at[start + MAX_CROWD], own);
        index = own.index;
        if (is_crowded) anchor = args.points.at[args.sorted.at[start].index];
    }
    args.entries.at[at] = Entry(0ul, index, start);
    if (!is_crowded) return;

    Vec3 point = args.points.at[index];
    if (!is_finite(point)) {
        args.entries.at[at].group = NO_POINT;
        if (!EXISTS(args.sorted)) atomicAdd(args.summary.at[0].non_finite, 1);
        return;
    }
    // The exponent of the crowd's size, or zero if all its points are one.
    Real size = max_abs(sub(point, anchor));
    uint exponent = is_zero(size) ? 0 : max(exponent_field(size.bits), 1);
    if (exponent > args.exponents.at[start]) atomicMax(args.exponents.at[start], exponent), args.summary.at[0].has_crowds = 1;
}
