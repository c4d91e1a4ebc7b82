//! The commands by which an AOF rewrite recreates a value.

use std::ffi::c_longlong;

use bloomline_core::base::budget::Refusal;
use bloomline_core::codec::chunks::Chunk;
use bloomline_core::codec::fields::Writer;
use bloomline_core::codec::value::{Family, Stored};
use crc::{CRC_64_REDIS, Crc};
use redis_module::raw::{RedisModuleIO, RedisModuleString};

use super::c_text;

/// Made only inside the callback that was given the stream and the key.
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

    /// Builds the payload itself: `DUMP` would look in database 0, and may be renamed or forbidden.
    pub fn restore<V: Stored>(self, value: &V) -> Result<(), Refusal> {
        let mut payload = Payload::of_type(V::TYPE_NAME, V::ENCODING);
        value.save(&mut payload)?;
        let no_expiry = 0;
        self.emit("RESTORE", no_expiry, &payload.finish());
        Ok(())
    }
}

/// What `DUMP` gives for a module's value: its type, then fields that each follow an opcode.
struct Payload(Vec<u8>);

impl Payload {
    const MODULE_VALUE: u8 = 7;
    const END: u8 = 0;
    const UNSIGNED: u8 = 2;
    const DOUBLE: u8 = 4;
    const STRING: u8 = 5;
    /// Announces a big-endian u64 where a length is expected.
    const WIDE_LENGTH: u8 = 0x81;
    /// Redis 6.2's, which every later server reads.
    const RDB_VERSION: u16 = 9;

    fn of_type(name: &str, encoding: u32) -> Self {
        const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
        let digits = name.chars().map(|letter| ALPHABET.find(letter).expect("a type's name"));
        let id = digits.fold(0, |id, digit| id << 6 | digit as u64) << 10 | u64::from(encoding);
        let mut payload = Self(Vec::new());
        payload.number(Self::MODULE_VALUE, id);
        payload
    }

    fn number(&mut self, opcode: u8, value: u64) {
        self.0.extend([opcode, Self::WIDE_LENGTH]);
        self.0.extend(value.to_be_bytes());
    }

    fn finish(mut self) -> Vec<u8> {
        static CHECKSUM: Crc<u64> = Crc::<u64>::new(&CRC_64_REDIS);
        self.0.push(Self::END);
        self.0.extend(Self::RDB_VERSION.to_le_bytes());
        self.0.extend(CHECKSUM.checksum(&self.0).to_le_bytes());
        self.0
    }
}

impl Writer for Payload {
    fn unsigned(&mut self, value: u64) {
        self.number(Self::UNSIGNED, value);
    }

    fn double(&mut self, value: f64) {
        self.0.push(Self::DOUBLE);
        self.0.extend(value.to_le_bytes());
    }

    fn string(&mut self, bytes: &[u8]) {
        self.number(Self::STRING, bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }
}
