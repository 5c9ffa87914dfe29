//! Keeps the memory of a long job from growing with the number of threads.

/// Has large blocks go back to the system when they are freed.
///
/// glibc otherwise keeps them for the thread that allocated them. Any thread of the pool may take
/// the next chunk, so in time each would hold the buffers of one.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and changes only where later blocks come from.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}
