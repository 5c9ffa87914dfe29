// The float64 distance from a point to a face.

#include "mesh/surface.glsl"

// The twin of `Triangle::closest`.
Entry closest(uint face, Vec3 point) {
    Vec3 normal = surface.triangles.at[face].normal, across[3];
    Real edges_sq[3];
    uint spanned = 0, spans = 0, is_past = 0;
    bool is_within = true;
    for (uint i = 0; i < 3; i++) {
        Vec3 start = CORNER(face, i), end = CORNER(face, (i + 1) % 3);
        Vec3 edge = sub(end, start), from_middle = add(sub(point, start), sub(point, end));
        Real along = dot(from_middle, edge);
        edges_sq[i] = length_sq(edge), across[i] = cross(edge, from_middle);
        is_within = is_within && is_positive(dot(across[i], normal));
        is_past |= uint(is_positive(along)) << i;
        if (edges_sq[i].bits <= SHORTEST_SQUARE.bits) continue;
        spans |= uint(magnitude(along).bits < edges_sq[i].bits) << i;
        spanned += uint(magnitude(along).bits < mul(edges_sq[i], STRETCH).bits);
    }
    if (is_within && spanned >= 2) return Entry(magnitude(dot(sub(point, CORNER(face, 0)), normal)).bits, face, FACE);

    Real min_sq = INFINITY;
    uint feature = 0;
    for (uint i = 0; i < 3; i++) {
        bool is_edge = (spans >> i & 1) != 0;
        uint corner = (i + (is_past >> i & 1)) % 3;
        Real distance_sq = length_sq(is_edge ? across[i] : sub(point, CORNER(face, corner)));
        if (is_edge) distance_sq = div(distance_sq, mul(FOUR, edges_sq[i]));
        if (distance_sq.bits < min_sq.bits) min_sq = distance_sq, feature = is_edge ? FIRST_EDGE + i : corner;
    }
    return Entry(root(min_sq).bits, face, feature);
}
