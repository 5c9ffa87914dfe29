// A query in the float32 space of a mesh's BVH, four lanes at a time. nearfield-core's `bvh::mesh::local`
// derives the margins.

#include "mesh/surface.glsl"

#define BLOCK(block) blocks.at[block]

BlockIn blocks = surface.blocks;
uint first_leaf = surface.first_leaf;
// The twin of `LocalPoint`.
vec3 high_part, low_part;
// From beyond float32's range the BVH can tell no face from another.
bool is_blind = false;
// The query as seen from the anchor of the block that was entered, and that block's slack.
vec3 position;
float slack;

Vec3 local_position(Vec3 point) { return mul(sub(point, surface.origin), surface.scale); }

// The twin of `LocalSpace::bound`.
float local_bound(Real distance) { return min(narrowed(mul(magnitude(distance), surface.scale), UNBOUNDED) * GROWTH, UNBOUNDED); }

void start_at(Vec3 local) {
    high_part = narrowed(local, FARTHEST);
    low_part = narrowed(sub(local, widened(high_part)), FARTHEST);
}

void enter(uint block) {
    vec4 anchor = BLOCK(block).anchor;
    precise vec3 relative = (high_part - anchor.xyz) + low_part;
    position = relative, slack = anchor.w;
}

bool is_leaf(uint block) { return block >= first_leaf; }
uint link(uint block, uint lane) { return BLOCK(block).links[lane / 4][lane % 4]; }
uint child(uint node, uint lane, float score) { return link(node, lane); }

// A vector along one axis of each lane's frame, added to `offset`.
vec4 along(uint block, uint quad, uint axis, vec3 vector, vec4 offset) {
    precise vec4 sum = fma(BLOCK(block).frame[axis][0][quad], vector.xxxx, offset);
    sum = fma(BLOCK(block).frame[axis][1][quad], vector.yyyy, sum);
    sum = fma(BLOCK(block).frame[axis][2][quad], vector.zzzz, sum);
    return sum;
}

vec4 coordinate(uint block, uint quad, uint axis) { return along(block, quad, axis, position, BLOCK(block).frame[axis][3][quad]); }

// An unused lane lies at infinity, which Vulkan need not keep.
vec4 used_only(uint block, uint quad, vec4 keys) {
    return mix(is_blind ? vec4(0.0) : keys, vec4(NO_KEY), equal(BLOCK(block).links[quad], uvec4(NO_LINK)));
}
