//! Holds every back end and SIMD level to the brute force, bit for bit, and the brute force to
//! known answers.
//!
//! A test runs once for each back end that offers its queries, as `cpu::`, `cuda::` or `vulkan::`.
//! The first compares the CPU with the brute force, and the others a GPU with the CPU on the same
//! inputs. A test whose GPU is missing is ignored, or fails if `NEARFIELD_REQUIRE_CUDA` or
//! `NEARFIELD_REQUIRE_VULKAN` asks for that GPU.

#[macro_use]
mod harness;

mod arrays;
mod backends;
mod batches;
mod cases;
mod clearance;
mod cuda;
mod damage;
mod farthest;
mod fields;
mod hard_inputs;
mod insertion;
mod inspection;
mod moved;
mod neighbors;
mod pieces;
mod random;
mod rays;
mod shapes;
mod signs;
mod time_slices;
mod topology;
mod vulkan;

// The long tests start first, so that no core is idle at the end.
modules!(
    vulkan,
    neighbors,
    signs,
    random,
    pieces,
    moved,
    farthest,
    clearance,
    batches,
    fields,
    inspection,
    hard_inputs,
    cuda,
    time_slices,
    rays,
    insertion,
    cases,
    topology
);

fn main() -> std::process::ExitCode {
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials()).exit_code()
}
