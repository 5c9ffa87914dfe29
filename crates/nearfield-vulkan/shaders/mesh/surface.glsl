// The mesh of a shader's arguments, and what its rule for signs reads.

#ifndef surface
#define signs args.rule.at[0]
#define surface signs.mesh
#define CORNER(face, corner) surface.triangles.at[face].corners[corner]

// A candidate is a distance, a face, and its closest feature as the group.
const Entry NO_CANDIDATE = Entry(INFINITE_BITS, NO_FACE, 0);
Entry nearer(Entry a, Entry b) { return b.key < a.key || b.key == a.key && b.index < a.index ? b : a; }
#endif
