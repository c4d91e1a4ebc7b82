//! Loading the module.

use std::ffi::c_int;
use std::sync::OnceLock;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::call::Call;
use super::declaration::Declaration;
use super::log::log;
use super::options::signal_on_close;
use super::settings::{self, Setting};
use super::{
    ERR, OK, background, callbacks, catch_panic, config, datatype, dispatch, events, format,
    limits, metrics, report, topology, watch,
};

/// Clients look for this name, and for a version from 2.4.0 up to but not including 8.0.0.
const NAME: &std::ffi::CStr = c"bf";
const VERSION: c_int = 20800;

/// # Safety
/// The arguments must be those of `RedisModule_OnLoad`.
pub unsafe fn load(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
    declare: fn() -> Vec<Declaration>,
) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: the caller's contract. Even a failure has fetched the server's functions.
    let named = unsafe { raw::Export_RedisModule_Init(ctx, NAME.as_ptr(), VERSION, api_version) };
    let register = || {
        if named != OK {
            return Err(
                "a module named 'bf' is loaded already. Bloomline replaces RedisBloom and \
                cannot run beside it: remove the other loadmodule line"
                    .to_owned(),
            );
        }
        background::install();
        // A load that failed may be tried again.
        static FAMILIES: OnceLock<Vec<Declaration>> = OnceLock::new();
        let families = FAMILIES.get_or_init(declare);
        let own = families.iter().flat_map(|family| family.settings.iter().copied());
        let all_settings: Vec<&Setting> = limits::SETTINGS
            .into_iter()
            .chain([&format::SETTING])
            .chain(watch::SETTINGS)
            .chain(own)
            .collect();
        let types = families.iter().flat_map(|family| family.types.iter().cloned());
        metrics::list(families.iter().map(|family| (family.family, family.reports_totals)));
        // SAFETY: the caller's contract.
        unsafe {
            let argv = if argc > 0 { std::slice::from_raw_parts(argv, argc as usize) } else { &[] };
            signal_on_close(ctx, false);
            config::register(ctx, &all_settings)?;
            // Load arguments are applied after the configuration file, so that they win over it.
            let words = Call::new(ctx, argv).args_from(0).map_err(|why| why.text().to_owned())?;
            settings::apply_load_arguments(&all_settings, &words)?;
            datatype::register(ctx, types.chain([callbacks::loading_type()]))?;
            dispatch::register(ctx, families)?;
            topology::detect(ctx);
            events::subscribe(ctx);
            api!(RedisModule_RegisterInfoFunc)(ctx, Some(report::write_info));
        }
        std::panic::set_hook(Box::new(|panic| log(&format!("internal error: {panic}"))));
        Ok(())
    };
    match catch_panic(|| register().inspect_err(|why| log(&format!("not loaded: {why}")))) {
        Some(Ok(())) => OK,
        _ => ERR,
    }
}
