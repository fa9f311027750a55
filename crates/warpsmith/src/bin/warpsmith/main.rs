//! The `warpsmith` command. What is set here is the whole process's, so the library leaves it alone.

mod heap;

#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

fn main() -> std::process::ExitCode {
    heap::prepare();
    survive_file_size_limit();
    warpsmith::command_line(std::env::args_os().collect()).into()
}

/// By default a write past `ulimit -f` kills the process, which would leave its draft behind. This makes it an error.
fn survive_file_size_limit() {
    #[cfg(unix)]
    #[allow(unsafe_code, reason = "ignoring a signal installs no handler")]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
}
