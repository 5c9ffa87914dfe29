// Float32 distances to the boxes of a node and the triangles of a leaf, and a thread's list of the faces that
// could be nearest. The includer defines its LIST_ROOM.

#include "mesh/bvh.glsl"

// In local units, no less than the distance to the nearest face.
float upper;
// Each listed face, and its float32 distance less the slack.
uvec2 listed[LIST_ROOM];
uint listed_count = 0;

// Says whether any face can be within `max_distance`.
bool starts_search(Vec3 point, Real max_distance) {
    Vec3 local = local_position(point);
    start_at(local);
    upper = local_bound(max_distance);
    is_blind = max_abs(local).bits > widened(FARTHEST).bits;
    return is_finite(point) && !(is_blind && upper <= 0.5 * FARTHEST);
}

float cutoff() { return (upper * GROWTH) * (upper * GROWTH); }

vec4 box_distances_sq(vec4 x, vec4 y, vec4 z, vec4 shape[3]) {
    precise vec4 gaps[3] = {max(abs(x) - shape[0], 0.0), max(abs(y) - shape[1], 0.0), max(abs(z) - shape[2], 0.0)};
    return fma(gaps[2], gaps[2], fma(gaps[1], gaps[1], gaps[0] * gaps[0]));
}

vec4 triangle_distances_sq(vec4 x, vec4 y, vec4 z, vec4 shape[3]) {
    vec4 width = mix(shape[1], shape[0], lessThan(x, vec4(0.0))), height = shape[2], beside = abs(x), below = min(y, 0.0);
    precise vec4 down = height - max(y, 0.0), slant_sq = fma(width, width, fma(height, height, vec4(1.17549435e-38)));
    vec4 share = clamp(fma(beside, width, down * height), vec4(0.0), slant_sq) / slant_sq;
    vec4 aside = max(fma(-share, width, beside), 0.0), up = max(fma(share, height, -down), 0.0);
    return fma(up, up, fma(aside, aside, fma(below, below, z * z)));
}

// For a quad of the block that was entered.
vec4 distances_sq(uint block, uint quad, bool of_triangles) {
    vec4 x = coordinate(block, quad, 0), y = coordinate(block, quad, 1), z = coordinate(block, quad, 2);
    vec4 shape[3] = {BLOCK(block).shape[0][quad], BLOCK(block).shape[1][quad], BLOCK(block).shape[2][quad]};
    return used_only(block, quad, of_triangles ? triangle_distances_sq(x, y, z, shape) : box_distances_sq(x, y, z, shape));
}

float leaf_cutoff() {
    float reach = fma(upper, GROWTH, slack);
    return reach * reach;
}

void drop_the_farther() {
    uint kept = 0;
    for (uint at = 0; at < listed_count; at++) {
        if (uintBitsToFloat(listed[at].y) <= upper * GROWTH) listed[kept++] = listed[at];
    }
    listed_count = kept;
}

// Takes the squared distance to a face of the leaf that was entered.
void tighten(float distance_sq) { upper = min(upper, (sqrt(distance_sq) + slack) * GROWTH); }
void list_face(uint face, float distance_sq) { listed[listed_count++] = uvec2(face, floatBitsToUint(sqrt(distance_sq) - slack)); }
