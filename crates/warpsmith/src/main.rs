//! The `warpsmith` command.

fn main() -> std::process::ExitCode {
    keep_freed_memory();
    survive_file_size_limit();
    warpsmith::cli::main(std::env::args_os().collect()).into()
}

/// glibc gives large blocks back to the kernel as they are freed, and the next function faults them in again. In a
/// process that lives for milliseconds, that was measured at 5% of its time.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in
        [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 256 << 20), (libc::M_TOP_PAD, 4 << 20)]
    {
        #[allow(unsafe_code, reason = "mallopt only sets thresholds, and no other thread exists yet")]
        unsafe {
            libc::mallopt(setting, bytes)
        };
    }
}

/// By default a write past `ulimit -f` kills the process, which would leave its draft behind. This makes it an error.
fn survive_file_size_limit() {
    #[cfg(unix)]
    #[allow(unsafe_code, reason = "ignoring a signal installs no handler")]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
}
