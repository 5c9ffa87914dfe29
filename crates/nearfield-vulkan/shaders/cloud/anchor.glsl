// Float32 as seen from an anchor. nearfield-core's `cloud::margin` derives the margins. Clamping keeps squares
// finite, and brings no two points farther apart.

#define cloud args.bvh.at[0]
#define RADIUS(row) magnitude(EXISTS(args.queries.radii) ? args.queries.radii.at[row] : args.queries.radius)

vec3 relative(Vec3 point, Vec3 anchor) { return narrowed(sub(point, anchor), FARTHEST); }

// The frame of the rays. Outliers are clamped to its border, so that they do not blur the rest.
#define RAY_POSITION(point) narrowed(sub(point, cloud.centre), cloud.ray_range)
