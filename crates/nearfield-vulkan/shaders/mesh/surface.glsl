// The mesh of a shader's arguments, and what its rule for signs reads.

#ifndef surface
#define signs args.rule.at[0]
#define surface signs.mesh
#define CORNER(face, corner) surface.triangles.at[face].corners[corner]
#endif
