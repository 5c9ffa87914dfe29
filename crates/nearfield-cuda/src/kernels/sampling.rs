//! Kernels.

use super::*;

pub fn kernel_modules() -> Vec<Declarations> {
    Vec::new()
}
