// Elementary functions: twins of nearfield-core's `elementary`, operation for operation.
#pragma once

#include "vector.cuh"

namespace elementary {

constexpr double SHIFT = 4503599627370496.0;

__device__ constexpr double by_factorial(int n) {
    double factorial = 1.0;
    for (int i = 2; i <= n; i++) factorial *= i;
    return 1.0 / factorial;
}

struct Sine {
    __device__ static constexpr double at(int n) { return by_factorial(2 * n + 3); }
};
struct Cosine {
    __device__ static constexpr double at(int n) { return by_factorial(2 * n); }
};
struct Exponential {
    __device__ static constexpr double at(int n) { return by_factorial(n); }
};
template <int NUMERATOR>
struct ByOdd {
    __device__ static constexpr double at(int n) { return double(NUMERATOR) / (2 * n + 3); }
};

template <typename Coefficients, int TERMS, int FIRST = 0>
__device__ inline double series(double x) {
    constexpr double coefficient = Coefficients::at(FIRST);
    if constexpr (FIRST + 1 == TERMS) {
        return coefficient;
    } else {
        return series<Coefficients, TERMS, FIRST + 1>(x) * x + coefficient;
    }
}

__device__ inline double turned_sine(double x, int quarters) {
    if (fabs(x) > LARGEST_ANGLE) return quarters == 0 ? ::sin(x) : ::cos(x);
    double count = rint(x * FRAC_2_PI);
    double rest = ((x - count * QUARTER_TURN_0) - count * QUARTER_TURN_1) - count * QUARTER_TURN_2;
    double square = -(rest * rest);
    int quadrant = __double2loint(count + (quarters + 1.5 * SHIFT));
    double value = quadrant & 1 ? series<Cosine, 9>(square) : rest + rest * square * series<Sine, 8>(square);
    return quadrant & 2 ? -value : value;
}

__device__ inline double sin(double x) { return turned_sine(x, 0); }
__device__ inline double cos(double x) { return turned_sine(x, 1); }

__device__ inline double power_of_two(double exponent) {
    return __longlong_as_double((u64)__double_as_longlong(exponent + (SHIFT + 1023.0)) << 52);
}

__device__ inline double exp(double x) {
    x = x > 750.0 ? 750.0 : x < -750.0 ? -750.0 : x;
    double count = rint(x * LOG2_E), rest = (x - count * LN_2_HIGH) - count * LN_2_LOW, half = floor(count * 0.5);
    return series<Exponential, 14>(rest) * power_of_two(half) * power_of_two(count - half);
}

__device__ inline double ln(double x) {
    if (!(x > 0.0 && x < INFINITY_F64)) return x == 0.0 ? -INFINITY_F64 : sqrt(x);
    bool is_tiny = x < 2.2250738585072014e-308;
    long long bits = __double_as_longlong(is_tiny ? x * SHIFT : x);
    double fraction = __longlong_as_double((bits & ((1ll << 52) - 1)) | 1023ll << 52);
    bool is_high = fraction > SQRT_2;
    double exponent = int(bits >> 52) - 1023 - (is_tiny ? 52 : 0) + is_high;
    double excess = (is_high ? fraction * 0.5 : fraction) - 1.0, ratio = excess / (excess + 2.0);
    double square = ratio * ratio, tail = square * series<ByOdd<2>, 10>(square);
    return exponent * LN_2_HIGH + ((excess - ratio * (excess - tail)) + exponent * LN_2_LOW);
}

__device__ inline double upper_angle(double y, double x) {
    bool is_steep = y > fabs(x);
    double low = is_steep ? fabs(x) : y, high = is_steep ? y : fabs(x), slope = 0.0, base = 0.0;
    const double arctangents[] = {ATAN_1, ATAN_2, ATAN_3, ATAN_4};
#pragma unroll
    for (int n = 0; n < 4; n++) {
        if (low > high * (0.25 * n + 0.125)) slope = 0.25 * (n + 1), base = arctangents[n];
    }
    double rest = (low - slope * high) / (high + slope * low), square = -(rest * rest);
    double angle = base + (rest + rest * square * series<ByOdd<1>, 8>(square));
    if (is_steep) angle = FRAC_PI_2 - angle;
    return __double2hiint(x) < 0 ? PI - angle : angle;
}

__device__ inline double atan2(double y, double x) {
    if (isnan(x) || isnan(y)) return NAN_F64;
    double up = fabs(y), along = fabs(x), high = up > along ? up : along;
    double scale = high < 1e-280 ? SHIFT * SHIFT * SHIFT : high > 1e290 ? 1.0 / SHIFT : 1.0;
    up = high == INFINITY_F64 ? up == high : up * scale;
    along = high == INFINITY_F64 ? along == high : along * scale;
    return copysign(upper_angle(up, copysign(high == 0.0 ? 1.0 : along, x)), y);
}

}  // namespace elementary
