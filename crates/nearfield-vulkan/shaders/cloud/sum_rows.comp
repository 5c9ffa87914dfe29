// Adds up each row of sorted distances, nearest first. A row that found nothing gets zero.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments SumRows
#include "launch.glsl"

void main() {
    uint row;
    if (!take(row)) return;
    // The sum so far, and the next rank.
    Entry state = EXISTS(launch.saved) ? EntryOut(launch.saved).at[place] : Entry(0ul, 0, 0);
    for (; state.index < args.k && fuel > 0; fuel -= 2 * OPERATION) {
        state.key = add(Real(state.key), args.distances.at[row * uint(args.k) + state.index++]).bits;
    }
    if (state.index < args.k) {
        SUSPEND(EntryOut, row, state);
        return;
    }
    args.sums.at[row] = state.key < INFINITE_BITS ? Real(state.key) : ZERO;
}
