//! The module's section of `INFO`.

use std::ffi::c_int;

use redis_module::raw::RedisModuleInfoCtx;

use super::watch::{claims, mirrors};
use super::{c_text, catch_panic, format, guards, metrics};

pub(super) unsafe extern "C" fn write_info(info: *mut RedisModuleInfoCtx, for_crash_report: c_int) {
    // SAFETY: the server's own argument; it copies each name and puts `bf_` before it.
    catch_panic(|| unsafe {
        let field = |name: &str, value| {
            api!(RedisModule_InfoAddFieldULongLong)(info, c_text(name).as_ptr(), value);
        };
        api!(RedisModule_InfoAddSection)(info, c"".as_ptr());
        let (format, reason) = format::decide();
        for (name, text) in [
            (c"bloomline_version", env!("CARGO_PKG_VERSION")),
            (c"format", format.name()),
            (c"format_reason", reason.name()),
        ] {
            api!(RedisModule_InfoAddFieldCString)(info, name.as_ptr(), c_text(text).as_ptr());
        }
        metrics::for_each(field);
        // A crash may have happened while one of their locks was held.
        if for_crash_report == 0 {
            let ((replacements, record_bytes), mirrors) = (claims::gauges(), mirrors::counts());
            field("num_guards", guards::counts().all);
            field("num_guards_in_doubt", guards::counts().in_doubt);
            field("num_replacements", replacements);
            field("replacement_bytes", record_bytes);
            field("num_mirrors", mirrors.mirrors);
            field("mirror_journal_bytes", mirrors.journal_bytes);
            field("mirror_lapses", mirrors.lapses);
            field("mirror_reloads", mirrors.reloads);
        }
    });
}
