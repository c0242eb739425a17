//! Keeps the memory that the process holds close to the memory that it uses.

/// Makes glibc give large blocks back to the system when they are freed. By itself it stops doing that for
/// each size that has been freed once, and a long job then holds tens of megabytes beyond `--memory`.
#[allow(unsafe_code, reason = "mallopt has no safe wrapper")]
pub fn release_large_blocks() {
    #[cfg(target_env = "gnu")]
    {
        // A batch stays below this, so that it is not faulted in again each time.
        const LARGE_LEN: libc::c_int = super::pipeline::BATCH_LEN as libc::c_int / 4 * 5;
        // SAFETY: both calls only set a number, and no other thread has started.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_LEN);
            libc::mallopt(libc::M_TRIM_THRESHOLD, LARGE_LEN * 2);
        }
    }
}
