//! The server's log.

use std::ffi::CStr;

use super::c_text;

/// Writes a warning to the server's log.
pub fn log(message: &str) {
    write(c"warning", message);
}

/// Writes something to the server's log that is worth knowing, but is no problem.
pub fn notice(message: &str) {
    write(c"notice", message);
}

fn write(level: &CStr, message: &str) {
    let (no_context, message) = (std::ptr::null_mut(), c_text(message));
    // SAFETY: the format takes one string.
    unsafe {
        api!(RedisModule_Log)(
            no_context,
            level.as_ptr(),
            c"Bloomline: %s".as_ptr(),
            message.as_ptr(),
        );
    }
}

/// Stops the process, as the server does when its own allocations fail.
pub fn halt(message: &str) -> ! {
    log(message);
    std::process::abort()
}
