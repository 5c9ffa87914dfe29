//! The closest points of two triangles.
