//! The server's RDB stream and digest, as readers and writers of fields.

use bloomline_core::codec::error::DecodeError;
use bloomline_core::codec::fields::{Reader, Writer};
use redis_module::raw::{RedisModuleDigest, RedisModuleIO};

/// The stream of an RDB file or a `DUMP`. It may only be made inside the callback that was given
/// it.
pub struct Rdb(pub(super) *mut RedisModuleIO);

impl Writer for Rdb {
    fn unsigned(&mut self, value: u64) {
        // SAFETY: the stream is valid for the callback, here and below.
        unsafe { api!(RedisModule_SaveUnsigned)(self.0, value) };
    }

    fn double(&mut self, value: f64) {
        // SAFETY: as above.
        unsafe { api!(RedisModule_SaveDouble)(self.0, value) };
    }

    fn string(&mut self, bytes: &[u8]) {
        // Redis 6.2 tries to parse a string of up to 11 bytes as a number, and reads on until it finds a
        // byte that is no digit. So a short string, even an empty one, must have a NUL behind it.
        let mut padded = [0; 12];
        let start = if bytes.len() < padded.len() {
            padded[..bytes.len()].copy_from_slice(bytes);
            padded.as_ptr()
        } else {
            bytes.as_ptr()
        };
        // SAFETY: as above.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, start.cast(), bytes.len()) };
    }
}

impl Rdb {
    fn checked<T>(&self, value: T) -> Result<T, DecodeError> {
        // SAFETY: as above.
        match unsafe { api!(RedisModule_IsIOError)(self.0) } {
            0 => Ok(value),
            _ => Err(DecodeError::Truncated),
        }
    }
}

impl Reader for Rdb {
    fn read_unsigned(&mut self) -> Result<u64, DecodeError> {
        // SAFETY: as above.
        self.checked(unsafe { api!(RedisModule_LoadUnsigned)(self.0) })
    }

    fn read_double(&mut self) -> Result<f64, DecodeError> {
        // SAFETY: as above.
        self.checked(unsafe { api!(RedisModule_LoadDouble)(self.0) })
    }

    fn read_string(&mut self) -> Result<Box<[u8]>, DecodeError> {
        let mut len = 0;
        // SAFETY: as above.
        let start = unsafe { api!(RedisModule_LoadStringBuffer)(self.0, &raw mut len) };
        if start.is_null() {
            return Err(DecodeError::Truncated);
        } else if len == 0 {
            // SAFETY: the block is ours, and an empty box would not free it.
            unsafe { api!(RedisModule_Free)(start.cast()) };
            return Ok(Box::default());
        }
        // SAFETY: the block is ours, and comes from the allocator that boxes use.
        Ok(unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(start.cast(), len)) })
    }
}

/// Feeds `DEBUG DIGEST` exactly what a save would write. It may only be made inside that callback.
pub struct Digest(pub(super) *mut RedisModuleDigest);

impl Writer for Digest {
    fn unsigned(&mut self, value: u64) {
        self.string(&value.to_le_bytes());
    }

    fn double(&mut self, value: f64) {
        self.unsigned(value.to_bits());
    }

    fn string(&mut self, bytes: &[u8]) {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the digest is valid for the callback.
        unsafe { api!(RedisModule_DigestAddStringBuffer)(self.0, start, len) };
    }
}
