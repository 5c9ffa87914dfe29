// Periodic cells: the twin of nearfield-core's `cloud::cell` and `cloud::tiling`.
#pragma once

#include "../vector.cuh"

// Whole numbers of the lattice vectors, or steps in the reduced basis. Sums wrap around.
struct Shift {
    int x, y, z;

    __device__ bool is_zero() const { return (x | y | z) == 0; }
    __device__ bool operator<(Shift other) const { return x != other.x ? x < other.x : y != other.y ? y < other.y : z < other.z; }
    __device__ Shift operator+(Shift other) const { return {int(u32(x) + other.x), int(u32(y) + other.y), int(u32(z) + other.z)}; }
    __device__ Shift operator-(Shift other) const { return {int(u32(x) - other.x), int(u32(y) - other.y), int(u32(z) - other.z)}; }
    __device__ Shift operator*(int times) const { return {int(u32(x) * times), int(u32(y) * times), int(u32(z) * times)}; }
};

// The steps between two corners, both included.
struct StepBox {
    Shift low, high;

    __device__ bool is_empty() const { return low.x > high.x || low.y > high.y || low.z > high.z; }

    __device__ bool holds(Shift at) const {
        return low.x <= at.x && at.x <= high.x && low.y <= at.y && at.y <= high.y && low.z <= at.z && at.z <= high.z;
    }

    // Goes on to the next in lexicographic order, and says whether there is one.
    __device__ bool advance(Shift& at) const {
        if (++at.z <= high.z) return true;
        at.z = low.z;
        if (++at.y <= high.y) return true;
        at.y = low.y;
        return ++at.x <= high.x;
    }
};

struct Cell {
    Vec3 vectors[3], duals[3];
    double dual_lengths[3], lengths[3];
    double skew, limit;
    Shift steps[3];
    u32 axes;

    __device__ Vec3 translation(Shift shift) const { return vectors[0] * shift.x + vectors[1] * shift.y + vectors[2] * shift.z; }
    __device__ double distance_sq(Vec3 query, Vec3 point, Shift shift) const { return length_sq(point - query + translation(shift)); }
    __device__ Shift shift(Shift counts) const { return steps[0] * counts.x + steps[1] * counts.y + steps[2] * counts.z; }
    __device__ Vec3 fractions(Vec3 vector) const { return {dot(duals[0], vector), dot(duals[1], vector), dot(duals[2], vector)}; }

    __device__ double margin(double magnitude, double bound) const {
        return CELL_ROUNDING * (skew * (magnitude + bound) + bound) + UNDERFLOW_LENGTH;
    }

    __device__ StepBox steps_into(Vec3 low, Vec3 high, double reach) const { return steps_along(low, high, everywhere(reach)); }

    __device__ StepBox steps_along(Vec3 low, Vec3 high, Vec3 reach) const {
        Vec3 extra = {dual_lengths[0] * reach.x, dual_lengths[1] * reach.y, dual_lengths[2] * reach.z};
        low = low - extra, high = high + extra;
        return {{__double2int_ru(low.x), __double2int_ru(low.y), __double2int_ru(low.z)},
                {__double2int_rd(high.x), __double2int_rd(high.y), __double2int_rd(high.z)}};
    }

    __device__ double reach_aside(double aside, double bound) const { return fmin(bound, aside + bound * sqrt(CELL_ROUNDING)); }

    __device__ double nearest_image_sq(Vec3 from, Vec3 to) const {
        Vec3 back = fractions(from - to);
        const Shift rounded = {int(round(back.x)), int(round(back.y)), int(round(back.z))};
        Vec3 offset = to - from + translation(shift(rounded));
        Vec3 left = fractions(offset);
        Vec3 along = translation(steps[0]) * left.x + translation(steps[1]) * left.y + translation(steps[2]) * left.z;
        double least = length_sq(offset), reach = reach_aside(sqrt(length_sq(along)), sqrt(least));
        StepBox box = steps_into(back, back, reach + margin(max_abs(from) + max_abs(to), reach));
        auto narrow = [](int& low, int& high, int near) { low = max(low, near - NEAREST_STEPS), high = min(high, near + NEAREST_STEPS); };
        narrow(box.low.x, box.high.x, rounded.x), narrow(box.low.y, box.high.y, rounded.y), narrow(box.low.z, box.high.z, rounded.z);
        Shift at = box.low;
        for (bool has_more = !box.is_empty(); has_more; has_more = box.advance(at)) {
            least = fmin(least, distance_sq(from, to, shift(at)));
        }
        return least;
    }
};

struct Tiling {
    Cell cell;
    Vec3 centre, half_size;
    double magnitude;
    u64 wraps;

    __device__ bool is_wrapped() const { return wraps != 0; }

    __device__ Shift steps_to(Vec3 point) const {
        Vec3 at = cell.fractions(point) - centre;
        auto steps = [](double along, double half) { return fabs(along) > half ? __double2int_rn(along) : 0; };
        return {steps(at.x, half_size.x), steps(at.y, half_size.y), steps(at.z, half_size.z)};
    }

    __device__ Shift shift_to(Vec3 point) const { return cell.shift(steps_to(point)); }
    __device__ Vec3 wrap(Vec3 point) const { return point - cell.translation(shift_to(point)); }
    __device__ double margin(Vec3 query, double bound) const { return cell.margin(magnitude + max_abs(query), bound); }

    __device__ StepBox steps_near(Vec3 query, double reach) const {
        Vec3 at = cell.fractions(query) - centre;
        return cell.steps_into(at - half_size, at + half_size, reach);
    }
};
