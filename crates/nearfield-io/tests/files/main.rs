//! Tests of the public interface, on files that they write themselves.

mod damage;
mod detection;
mod neighbors;
mod obj;
mod ply;
mod polygons;
mod public_files;
mod scratch;
mod stl;
mod text;
mod writer;
