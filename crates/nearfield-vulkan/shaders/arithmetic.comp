// Each float64 operation on its own, and then some that a compiler might contract or fold.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Arithmetic
#include "launch.glsl"

void main() {
    uint row;
    if (!take(row)) return;
    Real a = args.operands.at[row].x, b = args.operands.at[row].y, c = args.operands.at[row].z;
    Real results[RESULTS] = {
        add(a, b), mul(a, b), div(a, b), root(a), mul_add(a, b, c),
        add(mul(a, b), c), sub(sub(add(a, b), a), b), add(mul(a, ZERO), ZERO), div(a, PI),
        Real(uint64_t(is_nan(a) ? 0 : narrowed_bits(a))), of_integer(int64_t(a.bits) >> 1),
    };
    for (uint i = 0; i < RESULTS; i++) args.results.at[row * RESULTS + i] = results[i];
}
