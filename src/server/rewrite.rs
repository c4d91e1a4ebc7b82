//! The commands by which an AOF rewrite recreates a value.

use std::ffi::c_longlong;

use bloomline_core::base::budget::Refusal;
use bloomline_core::codec::chunks::Chunk;
use bloomline_core::codec::payload;
use bloomline_core::codec::value::{Family, Stored};
use crc::{CRC_64_REDIS, Crc};
use redis_module::raw::{RedisModuleIO, RedisModuleString};

use super::c_text;

/// The AOF that is being rewritten, and the key. It may only be made inside the callback that was
/// given them.
pub struct Rewrite {
    pub io: *mut RedisModuleIO,
    pub key: *mut RedisModuleString,
}

impl Rewrite {
    fn emit(&self, command: &str, number: c_longlong, bytes: &[u8]) {
        let (command, format) = (c_text(command), c"slb".as_ptr());
        // SAFETY: "slb" takes a string, a long long, and a buffer with its length.
        unsafe {
            let emit = api!(RedisModule_EmitAOF);
            emit(self.io, command.as_ptr(), format, self.key, number, bytes.as_ptr(), bytes.len());
        }
    }

    pub fn load_chunks<'a>(
        self,
        family: Family,
        mut chunks: impl Iterator<Item = Result<Chunk<'a>, Refusal>>,
    ) -> Result<(), Refusal> {
        let command = format!("{}.LOADCHUNK", family.prefix);
        chunks.try_for_each(|chunk| chunk.map(|it| self.emit(&command, it.iterator, &it.bytes)))
    }

    /// Emits `RESTORE`. The payload is built here, because `DUMP` would look in database 0 and may
    /// be renamed or forbidden.
    pub fn restore<V: Stored>(self, value: &V) -> Result<(), Refusal> {
        static CHECKSUM: Crc<u64> = Crc::<u64>::new(&CRC_64_REDIS);
        let no_expiry = 0;
        self.emit("RESTORE", no_expiry, &payload::write(value, |bytes| CHECKSUM.checksum(bytes))?);
        Ok(())
    }
}
