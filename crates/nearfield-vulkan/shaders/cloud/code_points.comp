// Gives each point of a crowd its place along the Hilbert curve of that crowd's grid.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Crowds
#include "launch.glsl"

// The twin of `hilbert::step`, for each bit.
uint64_t hilbert_place(uvec3 cell) {
    uint64_t code = 0;
    for (uint entry = 0, rotation = 0, bit = CURVE_BITS; bit-- > 0;) {
        uvec3 bits = cell >> bit & 1u;
        uint gray = ((bits.x | bits.y << 1 | bits.z << 2) ^ entry) * 9 >> rotation & 7, rank = gray ^ gray >> 1 ^ gray >> 2;
        entry ^= (ENTRIES >> 4 * rank & 7) * 9 >> (3 - rotation) & 7;
        rotation = (rotation + (TURNS >> 4 * rank & 3)) % 3;
        code = code << 3 | rank;
    }
    return code;
}

void main() {
    uint at;
    if (!take(at)) return;
    Entry own = args.entries.at[at];
    uint exponent = own.group == NO_POINT ? 0 : args.exponents.at[own.group];
    if (exponent == 0) return;
    Vec3 anchor = EXISTS(args.sorted) ? args.points.at[args.sorted.at[own.group].index] : args.anchor;
    // From -1 to 1.
    vec3 position = narrowed(mul(sub(args.points.at[own.index], anchor), Real(uint64_t(2045 - exponent) << 52)), 1.0);
    const int HALF_SIDE = 1 << CURVE_BITS - 1;
    args.entries.at[at].key = hilbert_place(uvec3(min(ivec3(floor(position * HALF_SIDE)) + HALF_SIDE, 2 * HALF_SIDE - 1)));
}
