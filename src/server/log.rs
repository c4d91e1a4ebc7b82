//! The server's log.

use super::c_text;

/// Writes a warning to the server's log.
pub fn log(message: &str) {
    let (no_context, message) = (std::ptr::null_mut(), c_text(message));
    // SAFETY: the format takes one string.
    unsafe {
        let log = api!(RedisModule_Log);
        log(no_context, c"warning".as_ptr(), c"Bloomline: %s".as_ptr(), message.as_ptr());
    }
}

/// Stops the process, as the server does when its own allocations fail.
pub fn halt(message: &str) -> ! {
    log(message);
    std::process::abort()
}
