//! Compiles a routine for each instruction set that users' machines have.

/// Evaluates `$op` with `$simd` as the token of a `fearless_simd::Level`. Each instruction set
/// costs a copy of all the SIMD code, so x86-64 gets three: AVX-512, AVX2, and the SSE2 that every
/// such machine has.
#[cfg(target_arch = "x86_64")]
macro_rules! dispatch {
    ($level:expr, $simd:pat => $op:expr) => {{
        let level: fearless_simd::Level = $level;
        if let Some(token) = level.as_avx512() {
            dispatch!(@with token, $simd => $op)
        } else if let Some(token) = level.as_avx2() {
            dispatch!(@with token, $simd => $op)
        } else {
            let token = level.as_sse2().expect("every x86-64 processor has SSE2");
            dispatch!(@with token, $simd => $op)
        }
    }};
    (@with $token:ident, $simd:pat => $op:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize($token, #[inline(always)] || $op)
    }};
}

/// Other processors get the portable code, and Arm also NEON.
#[cfg(not(target_arch = "x86_64"))]
macro_rules! dispatch {
    ($($all:tt)*) => { fearless_simd::dispatch!($($all)*) };
}
