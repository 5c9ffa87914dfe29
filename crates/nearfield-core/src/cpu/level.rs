//! The instruction sets that the CPU back end can run on.

use fearless_simd::Level;

use crate::backend::{DeviceError, DeviceResult};

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    /// `avx512`, `avx2`, `sse2`, `neon` or `portable`.
    pub name: &'static str,
    pub(crate) level: Level,
}

impl SimdLevel {
    /// All of them, fastest first. The last is the one that every processor of its family has.
    pub fn available() -> Vec<Self> {
        let detected = Level::new();
        let levels = [
            #[cfg(target_arch = "x86_64")]
            ("avx512", detected.as_avx512().map(Level::Avx512)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", detected.as_avx2().map(Level::Avx2)),
            #[cfg(target_arch = "x86_64")]
            ("sse2", detected.as_sse2().map(Level::Sse2)),
            #[cfg(target_arch = "aarch64")]
            ("neon", detected.as_neon().map(Level::Neon)),
            #[cfg(not(target_arch = "x86_64"))]
            ("portable", Some(Level::fallback())),
        ];
        levels.into_iter().filter_map(|(name, level)| Some(Self { name, level: level? })).collect()
    }

    /// The chosen level, for work that every device shares. The CPU back end reports a wrong name.
    pub(crate) fn for_building() -> Level {
        Self::chosen().map_or_else(|_| Level::new(), |simd| simd.level)
    }

    /// The fastest, or the one that the environment variable `NEARFIELD_SIMD` names.
    pub fn chosen() -> DeviceResult<Self> {
        Self::named(&std::env::var("NEARFIELD_SIMD").unwrap_or_default())
    }

    fn named(name: &str) -> DeviceResult<Self> {
        let available = Self::available();
        let found = match name {
            "" => available.first(),
            "portable" => available.last(),
            "sse4.2" => available.iter().find(|level| level.name == "sse2"),
            _ => available.iter().find(|level| level.name == name),
        };
        found.copied().ok_or_else(|| {
            let names = available.iter().map(|level| level.name).collect::<Vec<_>>().join(", ");
            DeviceError::unavailable(format!(
                "cpu: NEARFIELD_SIMD is '{name}', but this machine has {names}"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_documented_name_gives_a_level_that_is_no_wider() {
        let name_of = |asked| SimdLevel::named(asked).map(|level| level.name).ok();
        let available = SimdLevel::available();
        available.iter().for_each(|level| assert_eq!(name_of(level.name), Some(level.name)));
        assert_eq!(name_of("portable"), available.last().map(|level| level.name));
        assert_eq!(name_of("sse4.2"), name_of("sse2"));
        assert_eq!(name_of("mmx"), None);
    }
}
