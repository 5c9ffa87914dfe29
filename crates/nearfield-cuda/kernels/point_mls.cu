// The MLS field of oriented points: the twin of `field::point_mls`, with a thread for each sample.

#include "vector.cuh"

struct Splat {
    Vec3 centre, normal;
    double weight, per_radius_sq, per_height_sq;

    __device__ Splat within(Vec3 corner) const { return {centre - corner, normal, weight, per_radius_sq, per_height_sq}; }

    __device__ double weight_at(Vec3 place) const {
        Vec3 offset = place - centre;
        double height = dot(offset, normal);
        double rest = 1.0 - (length_sq(offset) * per_radius_sq + height * height * per_height_sq);
        return rest > 0.0 ? weight * ((rest * rest) * (rest * rest)) : 0.0;
    }
};

struct Sums {
    double weight;
    Vec3 normals, centres;
    double product;

    __device__ void add(const Splat& splat, double own) {
        *this = {weight + own, normals + splat.normal * own, centres + splat.centre * own,
                 product + dot(splat.normal, splat.centre) * own};
    }
};

struct Side {
    double value;
    Vec3 normal, centroid;

    __device__ Side(const Sums& sums, Vec3 place) {
        double per_weight = 1.0 / sums.weight;
        normal = unit_or_zero(sums.normals);
        centroid = sums.centres * per_weight;
        value = 0.5 * ((dot(place, sums.normals) - sums.product) * per_weight + dot(normal, place - centroid));
    }

    __device__ double2 depths(const Side& other) const {
        Vec3 between = centroid - other.centroid;
        double first = dot(normal, between), second = -dot(other.normal, between);
        return {fmin(first, second), fmax(first, second)};
    }
};

__device__ inline double value(const Sums& near, const Sums& beside, const Sums& far, Vec3 place, double min_gap) {
    if (near.weight == 0.0) return NAN_F64;
    Side own(near, place);
    if (beside.weight >= MIN_FAR_WEIGHT * near.weight) {
        Side other(beside, place);
        double2 depths = own.depths(other);
        Sums both = {near.weight + beside.weight, near.normals + beside.normals, near.centres + beside.centres,
                     near.product + beside.product};
        own.value = depths.x > min_gap    ? fmax(own.value, other.value)
                    : depths.y < -min_gap ? fmin(own.value, other.value)
                                          : Side(both, place).value;
    }
    if (far.weight < MIN_FAR_WEIGHT * near.weight) return own.value;
    Side other(far, place);
    double2 depths = own.depths(other);
    if (depths.x > min_gap) return fmax(own.value, other.value) - 0.5 * fmax(MIN_WALL - depths.y, 0.0);
    if (depths.y < -min_gap) return fmin(own.value, other.value);
    return near.weight >= far.weight ? own.value : other.value;
}

extern "C" __global__ void sample_blocks(const Splat* splats, const u32* blocks, const u64* starts, const u32* members,
                                         double min_gap, u32 count, double* values) {
    constexpr u32 side = SPARSE_BLOCK_SIDE;
    u32 index = thread_index(), block = index / (side * side * side);
    if (index >= count) return;
    Vec3 place = {double(index / (side * side) % side), double(index / side % side), double(index % side)};
    const u32* at = blocks + 3 * block;
    Vec3 corner = {double(at[0] * side), double(at[1] * side), double(at[2] * side)};

    double heaviest = 0.0;
    Vec3 facing = {};
    for (u64 member = starts[block]; member < starts[block + 1]; member++) {
        Splat splat = splats[members[member]].within(corner);
        double weight = splat.weight_at(place);
        if (weight > heaviest) heaviest = weight, facing = splat.normal;
    }
    Sums near = {}, beside = {}, far = {};
    for (u64 member = starts[block]; member < starts[block + 1] && heaviest > 0.0; member++) {
        Splat splat = splats[members[member]].within(corner);
        double weight = splat.weight_at(place);
        if (weight == 0.0) continue;
        double cosine = dot(splat.normal, facing);
        if (cosine < OPPOSED_COSINE) far.add(splat, weight);
        else if (cosine < CREASE_COSINE) beside.add(splat, weight);
        else near.add(splat, weight);
    }
    values[index] = value(near, beside, far, place, min_gap);
}
