//! The instruction sets that the CPU back end can run on.

use fearless_simd::Level;

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    /// `avx512`, `avx2`, `sse4.2`, `sse2`, `neon` or `portable`.
    pub name: &'static str,
    pub(crate) level: Level,
}

impl SimdLevel {
    /// All of them, fastest first. The last is the portable one.
    pub fn available() -> Vec<Self> {
        let detected = Level::new();
        let levels = [
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("avx512", detected.as_avx512().map(Level::Avx512)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("avx2", detected.as_avx2().map(Level::Avx2)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("sse4.2", detected.as_sse4_2().map(Level::Sse4_2)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("sse2", detected.as_sse2().map(Level::Sse2)),
            #[cfg(target_arch = "aarch64")]
            ("neon", detected.as_neon().map(Level::Neon)),
            ("portable", Some(Level::fallback())),
        ];
        levels.into_iter().filter_map(|(name, level)| Some(Self { name, level: level? })).collect()
    }

    /// The chosen level, for work that every device shares. The CPU back end reports a wrong name.
    pub(crate) fn for_building() -> Level {
        Self::chosen().map_or_else(|_| Level::new(), |simd| simd.level)
    }

    /// The fastest, or the one that the environment variable `NEARFIELD_SIMD` names.
    pub fn chosen() -> Result<Self, crate::backend::DeviceError> {
        let (available, asked) =
            (Self::available(), std::env::var("NEARFIELD_SIMD").unwrap_or_default());
        available.iter().copied().find(|level| asked.is_empty() || level.name == asked).ok_or_else(
            || {
                let names: Vec<_> = available.iter().map(|level| level.name).collect();
                let names = names.join(", ");
                crate::backend::DeviceError::unavailable(format!(
                    "cpu: NEARFIELD_SIMD is '{asked}', but this machine has {names}"
                ))
            },
        )
    }
}
