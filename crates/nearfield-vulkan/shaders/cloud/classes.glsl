// Queries are partitioned by their radii, in classes of half a doubling: see src/cloud/structures.rs.

#include "cloud/anchor.glsl"

// A float32 that is safely no less than a row's radius, and within the classes unless that is too large for them.
float ray_reach(uint row) { return max(narrowed(RADIUS(row), FARTHEST) * RAY_GROWTH, uintBitsToFloat(FIRST_CLASS << CLASS_SHIFT)); }

// CLASSES for a reach beyond them.
uint class_of(float reach) { return min((floatBitsToUint(reach) >> CLASS_SHIFT) - FIRST_CLASS, CLASSES); }
