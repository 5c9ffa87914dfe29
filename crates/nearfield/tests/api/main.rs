//! The public interface, as a Rust user meets it.

mod cloud;
mod cloud_distance;
mod cloud_jobs;
mod expressions;
mod fields;
mod files;
mod index;
mod job;
mod normals;
mod picture;
mod samples;
mod statistics;
mod tiles;
mod training;
