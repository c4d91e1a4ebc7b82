//! No real value panics, so these use one that does, in a process of its own.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use bloomline_core::codec::fields::{Reader, Writer};
use bloomline_core::codec::value::Value;

use super::*;

struct Broken(#[expect(dead_code, reason = "a value has a size")] u8);

impl Value for Broken {
    fn family(&self) -> Family {
        Family { tag: 15, prefix: "BROKEN", name: "broken" }
    }

    fn bytes(&self) -> u64 {
        1
    }

    fn save(&self, _: &mut dyn Writer) -> Result<(), Refusal> {
        panic!("a bug in a save")
    }

    fn visit_blocks(&mut self, _: &mut Blocks) {}
}

impl Stored for Broken {
    const TYPE_NAME: &'static str = "BLbroken-";
    const ENCODING: u32 = 1;

    fn load(_: u32, _: &mut dyn Reader) -> Result<Self, DecodeError> {
        Err(DecodeError::Truncated)
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        Ok(Self(0))
    }
}

#[test]
fn a_panic_in_a_save_ends_the_saving_process() {
    const CALLBACK: &str = "PANICKING_CALLBACK";
    let (mut value, no_stream) = (Broken(0), null_mut());
    let value = (&raw mut value).cast();
    match std::env::var(CALLBACK).as_deref() {
        // SAFETY: the value panics before the stream is used.
        Ok("rdb") => unsafe { rdb_save::<Broken>(no_stream, value) },
        // SAFETY: as above.
        Ok(_) => unsafe { aof_rewrite::<Broken, ByRestore>(no_stream, null_mut(), value) },
        Err(_) => {
            for callback in ["rdb", "aof"] {
                let mut child = Command::new(std::env::current_exe().unwrap());
                child.args(["a_panic_in_a_save", "--nocapture"]).env(CALLBACK, callback);
                let output = child.output().unwrap();
                assert_eq!(output.status.signal(), Some(libc::SIGABRT));
                assert!(String::from_utf8_lossy(&output.stderr).contains("a bug in a save"));
            }
        }
    }
}
