// Whether a point is inside by its winding number: twins of `cpu::winding` and `surface::rim`.
#pragma once

#include "walk.cuh"

static_assert(TEAM == RUNS, "a team has one thread for each run of the rim");

// A lower bound on where a ray enters the box of a lane, or infinity. `slopes` is its direction in
// the lane's frame, and `blur` is how far the float64 ray may be from this one.
__device__ inline float entry(const Place& place, const Lane& lane, float3 slopes, float blur) {
    float3 at = place.position, middle = make_float3(0.0f, 0.0f, 0.0f), half = lane.shape;
    if (place.is_leaf) {
        float left = 0.5f * lane.shape.x, right = 0.5f * lane.shape.y, height = 0.5f * lane.shape.z;
        middle = make_float3(right - left, height, 0.0f);
        half = make_float3(right + left, height, 0.0f);
    }
    float margin = RAY_MARGIN * (fabsf(at.x) + fabsf(at.y) + fabsf(at.z)) + place.slack + blur;
    float first = 0.0f, last = INFINITY_F32;
    auto clip = [&](float start, float slope, float centre, float size) {
        float pace = reciprocal(fmaxf(fabsf(slope), LEVEL));
        float passes = (centre - start) * copysignf(pace, slope), stay = (size + margin) * pace;
        first = fmaxf(first, passes - stay);
        last = fminf(last, passes + stay);
    };
    clip(lane.point.x, slopes.x, middle.x, half.x);
    clip(lane.point.y, slopes.y, middle.y, half.y);
    clip(lane.point.z, slopes.z, middle.z, half.z);
    return lane.link != NO_LINK && first <= last ? fabsf(first) : INFINITY_F32;
}

// Counts the faces straight above a point.
struct Crossings {
    const Surface& surface;
    Vec3 point;
    int sum;

    __device__ float score(const Place& place, const Lane& lane) const {
        float3 up = make_float3(lane.axes[0].z, lane.axes[1].z, lane.axes[2].z);
        return entry(place, lane, up, 0.0f) < INFINITY_F32 ? 0.0f : INFINITY_F32;
    }

    __device__ float cutoff() const { return 0.0f; }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
#pragma unroll
        for (const Lane& lane : lanes) {
            if (place.is_leaf && score(place, lane) == 0.0f) {
                const Face& face = surface.faces[lane.link];
                sum += face.weight * crossing(face.triangle, point);
            }
        }
    }
};

struct Angle {
    double re, im;
    int half_turns;

    __device__ Angle plus(Angle other) const {
        double new_re = re * other.re - im * other.im, new_im = re * other.im + im * other.re;
        bool wraps = __double2hiint(new_im) < 0;
        return {wraps ? -new_re : new_re, fabs(new_im), half_turns + other.half_turns + wraps};
    }

    __device__ Angle rescaled() const {
        int exponent = __double2hiint(fmax(fabs(re), im)) & (0x7ff << 20);
        double scale = __hiloint2double((0x7fe << 20) - exponent, 0);
        return {re * scale, im * scale, half_turns};
    }
};

struct RimVertex {
    double x, y, factor, weight;

    __device__ RimVertex(const double* step, Vec3 point) {
        x = step[0] - point.x;
        y = step[RUNS] - point.y;
        double z = step[2 * RUNS] - point.z;
        if (x == 0.0 && y == 0.0) x = fabs(z) * NUDGE;
        double radius_sq = x * x + y * y, sum = sqrt(radius_sq + z * z) + fabs(z);
        factor = z > 0.0 ? sum : 1.0;
        weight = z > 0.0 ? radius_sq : sum;
    }

    __device__ Angle angle_to(const RimVertex& next, bool joined) const {
        double area = edge_area(x, y, next.x, next.y), both = factor * next.factor;
        double re = weight * next.weight + both * (x * next.x + y * next.y), im = both * fabs(area);
        if (!joined || (re == 0.0 && im == 0.0)) return {1.0, 0.0, 0};
        bool clockwise = edge_side(area, x, y, next.x, next.y) < 0;
        return {clockwise ? -re : re, im, -(int)clockwise};
    }
};

// Half the solid angle of the curtain under the rim.
__device__ inline Angle curtain_angle(const Surface& surface, Vec3 point) {
    const u32 run = threadIdx.x % RUNS;
    Angle total = {1.0, 0.0, 0};
    RimVertex previous(surface.rim_steps + run, point);
    for (u32 step = 1; step < surface.rim_length; step++) {
        RimVertex vertex(surface.rim_steps + (size_t)step * (3 * RUNS) + run, point);
        total = total.plus(previous.angle_to(vertex, surface.rim_joined[step] >> run & 1).rescaled());
        if (step % RESCALE_STEPS == 0) total = total.rescaled();
        previous = vertex;
    }
    total = total.rescaled();
    for (int step = RUNS / 2; step > 0; step /= 2) {
        total = total.plus({__shfl_xor_sync(WARP, total.re, step), __shfl_xor_sync(WARP, total.im, step),
                            __shfl_xor_sync(WARP, total.half_turns, step)});
    }
    return total;
}

// Twice the signed count of the faces above a point.
__device__ inline int crossed_halves(const Surface& surface, Vec3 point, bool active) {
    bool under = point.x >= surface.min.x && point.x <= surface.max.x && point.y >= surface.min.y &&
                 point.y <= surface.max.y && point.z <= surface.max.z;
    Crossings crossings = {surface, point, 0};
    LocalPoint start(surface, {point.x, point.y, fmax(point.z, surface.min.z)});
    walk(surface, start, active && under, crossings);
    return 2 * across<TEAM>(crossings.sum, Sum());
}

__device__ inline bool is_inside(const Surface& surface, Vec3 point, bool active) {
    int halves = crossed_halves(surface, point, active);
    if (surface.rim_length == 0) return halves != 0;

    // The winding number is (halves - rest) / 2. Of the rest, it only matters if it is 0 or 1.
    Angle curtain = curtain_angle(surface, point);
    halves -= curtain.half_turns;
    if (curtain.im <= SNAP * fabs(curtain.re)) return halves != (curtain.re < 0.0);
    return halves >= 2 || halves <= -1;
}
