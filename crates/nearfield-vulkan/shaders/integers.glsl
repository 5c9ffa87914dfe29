// IEEE 754 float64 in integer arithmetic, on a number's bits: rounded to nearest, with subnormals.
// A NaN keeps no payload.

const uint64_t SIGN_BIT = 1ul << 63, HIDDEN_BIT = 1ul << 52, INFINITE_BITS = 0x7fful << 52, NAN_BITS = 0xffful << 51;

uint high_word(uint64_t bits) { return uint(bits >> 32); }
int exponent_field(uint64_t bits) { return int(high_word(bits) >> 20 & 0x7ff); }
int leading_bit(uint64_t bits) { return high_word(bits) != 0 ? 32 + findMSB(high_word(bits)) : findMSB(uint(bits)); }

// Neither zero, infinite nor NaN.
bool is_ordinary(uint64_t bits) { return (bits & ~SIGN_BIT) - 1 < INFINITE_BITS - 1; }

// The last bit is set if any that is shifted out was.
uint64_t shift_sticky(uint64_t bits, int count) {
    uint64_t kept = bits >> min(count, 63);
    return kept | uint64_t(kept << min(count, 63) != bits);
}

// Rounds a significand that leads at bit 62, and whose last bit is sticky.
uint64_t rounded(uint64_t sign, int exponent, uint64_t significand) {
    if (exponent <= 0) significand = shift_sticky(significand, 1 - exponent), exponent = 1;
    uint64_t bits = (uint64_t(exponent - 1) << 52) + (significand + 0x1ff + (significand >> 10 & 1) >> 10);
    return sign | (exponent >= 0x7ff ? INFINITE_BITS : bits);
}

// The significand of a finite number, which leads at bit 52 unless it is zero.
uint64_t normalised(uint64_t bits, out int exponent) {
    uint64_t fraction = bits & HIDDEN_BIT - 1;
    exponent = exponent_field(bits);
    if (exponent != 0) return fraction | HIDDEN_BIT;
    int shift = 52 - leading_bit(fraction);
    exponent = 1 - shift;
    return fraction << shift;
}

struct Wide {
    uint64_t high, low;
};

// Of two factors below 2^63.
Wide wide_product(uint64_t a, uint64_t b) {
    uint64_t a0 = uint(a), a1 = high_word(a), b0 = uint(b), b1 = high_word(b);
    uint64_t low = a0 * b0, middle = a0 * b1 + a1 * b0 + high_word(low);
    return Wide(a1 * b1 + high_word(middle), middle << 32 | uint(low));
}

Wide shift_sticky(Wide bits, int count) {
    if (count >= 64) return Wide(0, shift_sticky(bits.high, count - 64) | uint64_t(bits.low != 0));
    return Wide(bits.high >> count, bits.high << 1 << (63 - count) | shift_sticky(bits.low, count) & ~0ul >> count);
}

uint64_t integer_add(uint64_t a, uint64_t b) {
    bool swaps = a << 1 < b << 1, subtracts = (a ^ b) >= SIGN_BIT;
    uint64_t large = swaps ? b : a, small = swaps ? a : b;
    int exponent = exponent_field(large), small_exponent = exponent_field(small);
    if (exponent == 0x7ff) return subtracts && small_exponent == 0x7ff ? NAN_BITS : large;
    uint64_t first = (large & HIDDEN_BIT - 1 | (exponent != 0 ? HIDDEN_BIT : 0)) << 9;
    uint64_t second = (small & HIDDEN_BIT - 1 | (small_exponent != 0 ? HIDDEN_BIT : 0)) << 9;
    exponent = max(exponent, 1);
    second = shift_sticky(second, exponent - max(small_exponent, 1));
    uint64_t sum = subtracts ? first - second : first + second;
    int shift = 62 - leading_bit(sum);
    return sum == 0 ? a & b & SIGN_BIT : rounded(large & SIGN_BIT, exponent + 1 - shift, sum << shift);
}

// Where a factor is not ordinary.
uint64_t special_product(uint64_t a, uint64_t b) {
    uint64_t large = max(a & ~SIGN_BIT, b & ~SIGN_BIT), small = min(a & ~SIGN_BIT, b & ~SIGN_BIT);
    return (a ^ b) & SIGN_BIT | (large < INFINITE_BITS ? 0 : small == 0 ? NAN_BITS : large);
}

uint64_t integer_mul(uint64_t a, uint64_t b) {
    if (!is_ordinary(a) || !is_ordinary(b)) return special_product(a, b);
    int a_exponent, b_exponent;
    Wide product = wide_product(normalised(a, a_exponent) << 10, normalised(b, b_exponent) << 10);
    int shift = 2 - int(product.high >> 61);
    return rounded((a ^ b) & SIGN_BIT, a_exponent + b_exponent - 1021 - shift, product.high << shift | uint64_t(product.low != 0));
}

uint64_t integer_fma(uint64_t a, uint64_t b, uint64_t c) {
    if (!is_ordinary(a) || !is_ordinary(b)) {
        uint64_t product = special_product(a, b);
        if (product << 1 == 0) return c << 1 == 0 ? product & c : c;
        return exponent_field(c) == 0x7ff && c != product ? NAN_BITS : product;
    }
    if (exponent_field(c) == 0x7ff) return c;

    // Both terms lead at bit 125.
    int a_exponent, b_exponent, c_exponent;
    Wide product = wide_product(normalised(a, a_exponent) << 10, normalised(b, b_exponent) << 10);
    int exponent = a_exponent + b_exponent - 1022;
    if (product.high >> 61 == 0) product = Wide(product.high << 1 | product.low >> 63, product.low << 1), exponent--;
    Wide addend = Wide(normalised(c, c_exponent) << 9, 0);
    if (addend.high == 0) c_exponent = exponent;

    bool swaps = c_exponent > exponent || c_exponent == exponent && addend.high > product.high;
    Wide sum = swaps ? addend : product, small = shift_sticky(swaps ? product : addend, abs(exponent - c_exponent));
    if ((a ^ b ^ c) >= SIGN_BIT) small = Wide(~small.high + uint64_t(small.low == 0), 0 - small.low);
    sum.low += small.low;
    sum.high += small.high + uint64_t(sum.low < small.low);
    exponent = max(exponent, c_exponent) + 1;

    if (sum.high == 0) sum = Wide(sum.low >> 1, sum.low << 63), exponent -= 63;
    if (sum.high == 0) return 0;
    int shift = 62 - leading_bit(sum.high);
    uint64_t significand = sum.high << shift | sum.low >> 1 >> (63 - shift) | uint64_t(sum.low << shift != 0);
    return rounded((swaps ? c : a ^ b) & SIGN_BIT, exponent - shift, significand);
}

// Float32 guesses 18 bits at a time, and the exact remainder corrects it.
uint64_t integer_div(uint64_t a, uint64_t b) {
    if (!is_ordinary(a) || !is_ordinary(b)) {
        return special_product(a, b << 1 == 0 || b << 1 == INFINITE_BITS << 1 ? b ^ INFINITE_BITS : b);
    }
    int a_exponent, b_exponent;
    int64_t rest = int64_t(normalised(a, a_exponent)), divisor = int64_t(normalised(b, b_exponent)), quotient = 0;
    if (rest < divisor) rest <<= 1, a_exponent--;
    float by_divisor = float(1 << 18) / float(int(divisor >> 24));
    [[unroll]] for (int step = 0; step < 3; step++) {
        int64_t digit = int(float(int(rest >> 24)) * by_divisor);
        rest = (rest << 18) - digit * divisor, quotient = (quotient << 18) + digit;
    }
    [[unroll]] for (int step = 0; step < 2; step++) {
        if (rest < 0) quotient--, rest += divisor;
        if (rest >= divisor) quotient++, rest -= divisor;
    }
    return rounded((a ^ b) & SIGN_BIT, a_exponent - b_exponent + 1023, uint64_t(quotient) << 8 | uint64_t(rest != 0));
}

// Two of Newton's steps add 18 bits each to a guess. The remainders are small, so they may wrap around.
uint64_t integer_sqrt(uint64_t a) {
    if (a - 1 >= INFINITE_BITS - 1) return a > SIGN_BIT ? NAN_BITS : a;
    int exponent;
    int64_t square = int64_t(normalised(a, exponent));
    if ((exponent & 1) == 0) square <<= 1, exponent--;
    int64_t root = int(16.0 * sqrt(float(int(square >> 24))));
    root = (root << 18) + int(float(int(square - (root * root << 16) >> 8)) * 512.0 / float(int(root)));
    root = (root << 18) + int(float(int((square << 20) - root * root >> 12)) * float(1 << 21) / float(int(root >> 8)));
    int64_t rest = (square << 56) - root * root;
    [[unroll]] for (int step = 0; step < 2; step++) {
        if (rest < 0) root--, rest += 2 * root + 1;
        if (rest > 2 * root) rest -= 2 * root + 1, root++;
    }
    return rounded(0, (exponent + 1023) >> 1, uint64_t(root) << 8 | uint64_t(rest != 0));
}
