//! Keeps a server's memory level, whatever the size of the blobs that pass through it.

/// glibc raises the size above which it maps a block apart, to that of the largest yet freed. Every
/// thread's arena then keeps a few blobs' worth for good. Setting the size stops that.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub(crate) fn give_large_blocks_back() {
    // SAFETY: it only sets a number, and is called before any other thread exists.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn give_large_blocks_back() {}
