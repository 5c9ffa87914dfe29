// Integral moving least squares as a field of one's own. arrays[0] holds the vertices as float64,
// and arrays[1] the faces as uint32, three to a row.

#include "nearfield.cuh"

__device__ double3 operator-(double3 a, double3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ double dot(double3 a, double3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ double length(double3 a) { return sqrt(dot(a, a)); }

__device__ double3 cross(double3 a, double3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

__device__ double field(double3 point, const nearfield::Array* arrays) {
    const double3* vertices = arrays[0].as<double3>();
    const uint3* faces = arrays[1].as<uint3>();
    double angles = 0.0, weights = 0.0;
    for (size_t i = 0; i < arrays[1].count<uint3>(); i++) {
        double3 a = vertices[faces[i].x] - point, b = vertices[faces[i].y] - point, c = vertices[faces[i].z] - point;
        double3 normal = cross(b - a, c - a);
        double twice_area = length(normal), volume = fabs(dot(normal, a));
        double spread = length(a) * length(b) * length(c) + dot(a, b) * length(c) + dot(b, c) * length(a) +
                        dot(c, a) * length(b);
        if (volume > 0.0) {
            double angle = 2.0 * atan2(volume, spread);
            angles += angle;
            weights += angle * twice_area / volume;
        } else if (spread > 0.0) {
            weights += 2.0 * twice_area / spread;
        } else if (twice_area > 0.0) {
            return 0.0;
        }
    }
    return angles / weights;
}
