// Float64 with the CPU's bits. `Real` has no operators, so no expression can be contracted or reordered.
//
// An operation is the device's own only if its bit is in NATIVE: see src/check/arithmetic.rs. Comparisons
// and conversions are always on the bits, which is also faster on most GPUs.

#include "integers.glsl"

layout(constant_id = 0) const uint NATIVE = 0;

#ifdef HAS_FLOAT64
// For a device that flushes subnormals. No operation makes one of zeros and numbers from 2^-400 to 2^400.
bool suits_device(Real a) { return (NATIVE & NATIVE_IF_MODERATE) == 0 || abs(exponent_field(a.bits) - 1023) < 400 || a.bits << 1 == 0; }
#define IF_NATIVE(operation, a, b, c, expression) \
    if ((NATIVE & operation) != 0 && suits_device(a) && suits_device(b) && suits_device(c)) \
    { precise double result = expression; return Real(doubleBitsToUint64(result)); }
double own(Real a) { return uint64BitsToDouble(a.bits); }
#else
#define IF_NATIVE(operation, a, b, c, expression)
#endif

Real add(Real a, Real b) { IF_NATIVE(NATIVE_ADD, a, b, b, own(a) + own(b)) return Real(integer_add(a.bits, b.bits)); }
Real sub(Real a, Real b) { IF_NATIVE(NATIVE_ADD, a, b, b, own(a) - own(b)) return Real(integer_add(a.bits, b.bits ^ SIGN_BIT)); }
Real mul(Real a, Real b) { IF_NATIVE(NATIVE_MUL, a, b, b, own(a) * own(b)) return Real(integer_mul(a.bits, b.bits)); }
Real div(Real a, Real b) { IF_NATIVE(NATIVE_DIV, a, b, b, own(a) / own(b)) return Real(integer_div(a.bits, b.bits)); }
Real root(Real a) { IF_NATIVE(NATIVE_SQRT, a, a, a, sqrt(own(a))) return Real(integer_sqrt(a.bits)); }

Real mul_add(Real a, Real b, Real c) {
    IF_NATIVE(NATIVE_FMA, a, b, c, fma(own(a), own(b), own(c)))
    return Real(integer_fma(a.bits, b.bits, c.bits));
}

const Real ZERO = Real(0ul), HALF = Real(0x3feul << 52), ONE = Real(0x3fful << 52), FOUR = Real(0x401ul << 52);
const Real INFINITY = Real(INFINITE_BITS), NAN = Real(NAN_BITS), MIN_POSITIVE = Real(HIDDEN_BIT);

Real negated(Real a) { return Real(a.bits ^ SIGN_BIT); }
Real negated_if(bool negates, Real a) { return negates ? negated(a) : a; }
Real magnitude(Real a) { return Real(a.bits & ~SIGN_BIT); }
bool has_sign_bit(Real a) { return a.bits >= SIGN_BIT; }
bool is_nan(Real a) { return magnitude(a).bits > INFINITE_BITS; }
bool is_zero(Real a) { return magnitude(a).bits == 0; }
bool is_positive(Real a) { return a.bits - 1 < INFINITE_BITS; }
bool is_negative(Real a) { return is_positive(negated(a)); }

// An integer that sorts as the number does.
int64_t ordinal(Real a) { return has_sign_bit(a) ? -int64_t(magnitude(a).bits) : int64_t(a.bits); }
bool is_less(Real a, Real b) { return ordinal(a) < ordinal(b) && !is_nan(a) && !is_nan(b); }
bool is_at_most(Real a, Real b) { return ordinal(a) <= ordinal(b) && !is_nan(a) && !is_nan(b); }
bool is_equal(Real a, Real b) { return ordinal(a) == ordinal(b) && !is_nan(a); }

// Of two numbers that are not NaN.
Real least(Real a, Real b) { return ordinal(b) < ordinal(a) ? b : a; }
Real most(Real a, Real b) { return ordinal(a) < ordinal(b) ? b : a; }

Real of_integer(int64_t value) {
    uint64_t size = uint64_t(abs(value));
    int shift = 62 - leading_bit(size);
    return Real(value == 0 ? 0 : rounded(uint64_t(value) & SIGN_BIT, 1085 - shift, size << shift));
}

// The bits of the nearest float32. NaN becomes infinite.
uint narrowed_bits(Real a) {
    int exponent = exponent_field(a.bits) - 896;
    uint significand = uint(a.bits >> 22) & 0x3fffffff | 0x40000000 | uint((uint(a.bits) & 0x3fffff) != 0);
    if (exponent <= 0) significand = uint(shift_sticky(uint64_t(significand), 1 - exponent)), exponent = 1;
    uint bits = (exponent - 1 << 23) + (significand + 0x3f + (significand >> 7 & 1) >> 7);
    return high_word(a.bits) & 0x80000000u | (exponent >= 0xff ? 0x7f800000 : bits);
}

// Rounded to float32, and no larger than `limit`. Vulkan need not keep an infinite float32.
float narrowed(Real a, float limit) {
    uint bits = narrowed_bits(a);
    return uintBitsToFloat(bits & 0x80000000u | min(bits & 0x7fffffff, floatBitsToUint(limit)));
}

// Of a finite float32. A subnormal one becomes zero.
Real widened(float value) {
    uint bits = floatBitsToUint(value), size = bits & 0x7fffffff;
    return Real(uint64_t(bits ^ size) << 32 | (size < 1 << 23 ? 0 : (uint64_t(size) << 29) + (896ul << 52)));
}

// The twins of nearfield-core's `Vec3`, operation for operation.
Vec3 add(Vec3 a, Vec3 b) { return Vec3(add(a.x, b.x), add(a.y, b.y), add(a.z, b.z)); }
Vec3 sub(Vec3 a, Vec3 b) { return Vec3(sub(a.x, b.x), sub(a.y, b.y), sub(a.z, b.z)); }
Vec3 mul(Vec3 a, Real k) { return Vec3(mul(a.x, k), mul(a.y, k), mul(a.z, k)); }
Real dot(Vec3 a, Vec3 b) { return add(add(mul(a.x, b.x), mul(a.y, b.y)), mul(a.z, b.z)); }
Real length_sq(Vec3 a) { return dot(a, a); }
Real component(Vec3 a, uint axis) { return axis == 0 ? a.x : axis == 1 ? a.y : a.z; }
Vec3 everywhere(Real value) { return Vec3(value, value, value); }
Vec3 negated_if(bool negates, Vec3 a) { return negates ? Vec3(negated(a.x), negated(a.y), negated(a.z)) : a; }
Vec3 least(Vec3 a, Vec3 b) { return Vec3(least(a.x, b.x), least(a.y, b.y), least(a.z, b.z)); }
Vec3 most(Vec3 a, Vec3 b) { return Vec3(most(a.x, b.x), most(a.y, b.y), most(a.z, b.z)); }
bool is_equal(Vec3 a, Vec3 b) { return is_equal(a.x, b.x) && is_equal(a.y, b.y) && is_equal(a.z, b.z); }
vec3 narrowed(Vec3 a, float limit) { return vec3(narrowed(a.x, limit), narrowed(a.y, limit), narrowed(a.z, limit)); }
Vec3 widened(vec3 a) { return Vec3(widened(a.x), widened(a.y), widened(a.z)); }

// NaN if any coordinate is.
Real max_abs(Vec3 a) { return Real(max(max(magnitude(a.x).bits, magnitude(a.y).bits), magnitude(a.z).bits)); }
bool is_finite(Vec3 a) { return max_abs(a).bits <= LARGEST_COORDINATE.bits; }

Vec3 cross(Vec3 a, Vec3 b) {
    return Vec3(sub(mul(a.y, b.z), mul(a.z, b.y)), sub(mul(a.z, b.x), mul(a.x, b.z)), sub(mul(a.x, b.y), mul(a.y, b.x)));
}

// The order of a sort, and of a row.
bool is_before(Entry a, Entry b) { return a.group != b.group ? a.group < b.group : a.key != b.key ? a.key < b.key : a.index < b.index; }
