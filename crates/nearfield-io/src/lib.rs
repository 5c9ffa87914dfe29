//! Streaming readers and writers. Internal to nearfield: use the `nearfield` crate.
