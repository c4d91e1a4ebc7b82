//! RedisBloom's dump headers and RDB fields, written at its encoding version 4.

use super::rdb::{Reader, Writer};
use super::{Damage, Kind, Stored, decode, encode};
use crate::filter::Storage;
use crate::filter::bloom::{ClassicBloom, ClassicLayer, Layered};
use crate::filter::buffer::Buffer;
use crate::filter::cuckoo::{ClassicCuckoo, Report, Tabled};

pub const VERSION: u32 = 4;

/// Total count, layers, flags, expansion.
type BloomHeader = (u64, u32, u32, u32);
const BLOOM_HEADER_LEN: usize = 20;
const LAYER_HEADER_LEN: usize = 53;

/// Items, buckets, deletes, tables, bucket size, max iterations, expansion.
type CuckooHeader = (u64, u64, u64, u64, u16, u16, u16);

impl Stored for ClassicBloom {
    fn kind(&self) -> Kind {
        Kind::ClassicBloom
    }

    fn header(&self) -> Vec<u8> {
        let mut header = Vec::new();
        let fields: BloomHeader =
            (self.cardinality(), self.layers.len() as u32, self.flags, self.expansion);
        encode(&fields, &mut header);
        self.layers.iter().for_each(|layer| encode(layer, &mut header));
        header
    }
}

pub fn bloom_from_header(header: &[u8]) -> Result<ClassicBloom, Damage> {
    let (fields, layers) = header.split_at_checked(BLOOM_HEADER_LEN).ok_or(Damage::Malformed)?;
    let (count, layer_count, flags, expansion): BloomHeader = decode(fields)?;
    if layers.len() != layer_count as usize * LAYER_HEADER_LEN {
        return Err(Damage::Malformed);
    }
    let layers = layers.chunks(LAYER_HEADER_LEN).map(decode).collect::<Result<_, _>>()?;
    let filter = ClassicBloom::from_parts(flags, expansion, layers);
    if filter.cardinality() != count {
        return Err("the layers' counts do not add up".into());
    }
    Ok(filter)
}

pub fn save_bloom(filter: &ClassicBloom, out: &mut dyn Writer) {
    out.unsigned(filter.cardinality());
    out.unsigned(filter.layers.len() as u64);
    out.unsigned(filter.flags.into());
    out.unsigned(filter.expansion.into());
    for layer in &filter.layers {
        out.unsigned(layer.capacity);
        out.double(layer.error);
        out.unsigned(layer.hashes.into());
        out.double(layer.bits_per_item);
        out.unsigned(layer.bits);
        out.unsigned(layer.log2_bits.into());
        out.string(layer.array.tail(0));
        out.unsigned(layer.count);
    }
}

fn narrow<T: TryFrom<u64>>(field: u64) -> Result<T, Damage> {
    T::try_from(field).map_err(|_| "a field is out of range".into())
}

pub fn load_bloom(version: u32, input: &mut dyn Reader) -> Result<ClassicBloom, Damage> {
    let _total_count = input.read_unsigned()?;
    let layer_count = input.read_unsigned()?;
    let flags = if version >= 2 { narrow(input.read_unsigned()?)? } else { 0 };
    let expansion = if version >= 4 { narrow(input.read_unsigned()?)? } else { 2 };
    let layers = (0..layer_count).map(|_| load_layer(version, input)).collect::<Result<_, _>>()?;
    let filter = ClassicBloom::from_parts(flags, expansion, layers);
    filter.validate()?;
    Ok(filter)
}

fn load_layer(version: u32, input: &mut dyn Reader) -> Result<ClassicLayer, Damage> {
    let capacity = input.read_unsigned()?;
    let error = input.read_double()?;
    let hashes = narrow(input.read_unsigned()?)?;
    let bits_per_item = input.read_double()?;
    let (bits, log2_bits) = match version {
        0 => ((capacity as f64 * bits_per_item) as u64, 0),
        _ => (input.read_unsigned()?, narrow(input.read_unsigned()?)?),
    };
    let array = input.read_string()?;
    let count = input.read_unsigned()?;
    let (bytes, array) = (array.len() as u64, Buffer::Flat(array));
    // Releases that sized layers in powers of two left this field at 0.
    let bits = if bits == 0 && log2_bits > 0 { bytes * 8 } else { bits };
    Ok(ClassicLayer {
        bytes,
        bits,
        count,
        error,
        bits_per_item,
        hashes,
        capacity,
        log2_bits,
        array,
    })
}

impl Stored for ClassicCuckoo {
    fn kind(&self) -> Kind {
        Kind::ClassicCuckoo
    }

    fn header(&self) -> Vec<u8> {
        let Report { buckets, tables, items, deletes, bucket_size, expansion, max_iterations } =
            self.report();
        let [bucket_size, max_iterations, expansion] =
            [bucket_size, max_iterations, expansion].map(|setting| setting as u16);
        let fields: CuckooHeader =
            (items, buckets, deletes, tables, bucket_size, max_iterations, expansion);
        let mut header = Vec::new();
        encode(&fields, &mut header);
        header
    }
}

pub fn cuckoo_from_header(header: &[u8]) -> Result<ClassicCuckoo, Damage> {
    let (items, buckets, deletes, tables, bucket_size, max_iterations, expansion): CuckooHeader =
        decode(header)?;
    let [bucket_size, max_iterations, expansion] =
        [bucket_size, max_iterations, expansion].map(u64::from);
    let report = Report { buckets, tables, items, deletes, bucket_size, expansion, max_iterations };
    Ok(ClassicCuckoo::described_by(&report)?)
}

pub fn save_cuckoo(filter: &ClassicCuckoo, out: &mut dyn Writer) {
    let Report { buckets, tables, items, deletes, bucket_size, expansion, max_iterations } =
        filter.report();
    for field in [tables, buckets, items, deletes, bucket_size, max_iterations, expansion] {
        out.unsigned(field);
    }
    for slots in filter.regions() {
        out.unsigned(slots.size() as u64 / bucket_size);
        out.string(slots.tail(0));
    }
}

pub fn load_cuckoo(version: u32, input: &mut dyn Reader) -> Result<ClassicCuckoo, Damage> {
    if version < VERSION {
        return Err(Damage::OldCuckoo(version));
    }
    let report = Report {
        tables: input.read_unsigned()?,
        buckets: input.read_unsigned()?,
        items: input.read_unsigned()?,
        deletes: input.read_unsigned()?,
        bucket_size: input.read_unsigned()?,
        max_iterations: input.read_unsigned()?,
        expansion: input.read_unsigned()?,
    };
    let mut filter = ClassicCuckoo::described_by(&report)?;
    for vacancy in filter.vacancies() {
        let (buckets, slots) = (input.read_unsigned()?, input.read_string()?);
        let len = vacancy.extent.len;
        if buckets != len / report.bucket_size || slots.len() as u64 != len {
            return Err("a table's size disagrees with the header".into());
        }
        *vacancy.buffer = Buffer::Flat(slots);
    }
    Ok(filter)
}
