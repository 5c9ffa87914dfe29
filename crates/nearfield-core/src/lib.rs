//! Internal to nearfield: use the `nearfield` crate. Nothing here is a stable interface.
//!
//! A mesh is prepared once as a [`mesh::surface::Surface`], and a back end then answers batches of
//! queries on it. [`backend::brute::BruteForce`] defines the answers, and [`cpu::Cpu`] finds the
//! same ones fast: float32 culls with proven error bounds, and float64 decides. Clouds go likewise.
//!
//! | Module | What it holds |
//! |---|---|
//! | [`geometry`] | Vectors, point-triangle distance, ray-triangle tests and PCA, in float64 |
//! | [`bvh`] | The BVH builders for meshes, rays and clouds, and the Hilbert sort |
//! | [`mesh`] | Topology, pseudonormals, winding numbers, self-intersections and point insertion |
//! | [`cloud`] | The inputs, results and error bounds of kNN and radius queries |
//! | [`backend`] | The traits that a device implements, and the brute-force reference |
//! | [`cpu`] | The SIMD traversals: closest point, kNN, rays and winding numbers |
//! | [`field`] | Scalar fields, expressions, grids and marching cubes |
//! | [`picture`] | Ray marching of fields, and splatting of clouds |
//! | [`runtime`] | Threads, memory, progress and cancellation |

#[macro_use]
mod simd;

pub mod backend;
pub mod bvh;
pub mod cloud;
pub mod cpu;
pub mod field;
pub mod geometry;
pub mod mesh;
pub mod picture;
pub mod runtime;
