//! Options and results by name, for the front ends.
