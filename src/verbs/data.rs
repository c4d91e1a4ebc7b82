//! The one argument that carries the items of a bulk command, in any family.

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::hashing::Hashing;
use bloomline_core::codec::lines::{BulkError, Data, MAX_DECODED_LINE};
use bloomline_core::codec::value::Family;

use super::options::{Opt, Options, Rules, Syntax};
use crate::server::limits::MAX_BULK_BYTES;
use crate::server::{Call, Error, Result, Word};

/// The options that say how the data is framed.
pub const FORMS: [Opt; 3] = [Opt::Encoding, Opt::Width, Opt::Packed];

/// Reads the options between the key and the data.
pub fn parse(call: &Call, syntax: &Syntax) -> Result<(Options, Rules)> {
    let (words, rules) = (call.args_from(2)?, Rules::of(call, syntax));
    Ok((Options::parse(&words[..words.len() - 1], syntax, rules)?, rules))
}

/// Returns the command's last argument, after checking all of it.
pub fn data<'a>(call: &Call<'a>, options: &Options) -> Result<Data<'a>> {
    let (bytes, limit) = (call.arg(call.arity() - 1), MAX_BULK_BYTES.get());
    if bytes.len() as u64 > limit && !call.is_upstream() {
        return Err(format!(
            "ERR the data is {} bytes and bf-max-bulk-bytes is {limit}; split it into pieces, for \
             example with split -C 1M",
            bytes.len()
        )
        .into());
    }
    if let Some(hashing) = options.hashed {
        return hashes(bytes, hashing, options);
    }
    let data = match (options.packed, options.width, options.encoding) {
        (false, None, encoding) => {
            let longest_line = if call.is_upstream() { usize::MAX } else { MAX_DECODED_LINE };
            Data::text_within(bytes, encoding.unwrap_or(encoding_rs::UTF_8), longest_line)
        }
        (false, Some(width), None) => Data::records(bytes, width),
        (true, None, None) => Data::packed(bytes),
        (false, ..) => {
            return Err("ERR WIDTH is for raw records and ENCODING is for text; drop one".into());
        }
        (true, ..) => {
            return Err(
                "ERR PACKED records carry their own lengths; drop WIDTH and ENCODING".into()
            );
        }
    };
    data.map_err(|why| match why {
        BulkError::OutOfMemory => Error::Refused(Refusal::OutOfMemory, format!("ERR {why}").into()),
        _ => format!("ERR {why}").into(),
    })
}

fn hashes<'a>(bytes: &'a [u8], hashing: Hashing, options: &Options) -> Result<Data<'a>> {
    if options.packed || options.width.is_some() || options.encoding.is_some() {
        return Err(
            "ERR HASHED data is records of its own width; drop PACKED, WIDTH and ENCODING".into()
        );
    }
    Data::records(bytes, hashing.width()).map_err(|_| {
        let (len, width) = (bytes.len(), hashing.width());
        format!("ERR the data ends in a torn hash: it has {len} bytes, and a hash has {width}")
            .into()
    })
}

/// Refuses hashes unless they were made as `wanted`, which is `None` where only items will do.
pub fn require_hashing(given: Hashing, wanted: Option<Hashing>) -> Result {
    match wanted {
        Some(wanted) if wanted == given => Ok(()),
        Some(wanted) => Err(format!("WRONGHASH the key hashes by {wanted}, not by {given}").into()),
        None => Err("WRONGHASH the key takes no hashes at the moment; send the items".into()),
    }
}

/// Propagates the running `BULKADD`, after the `leading` words. If it was stopped, only the first
/// `accepted` items are sent.
pub fn propagate(
    call: &Call,
    family: Family,
    mut leading: Vec<String>,
    (options, data): (&Options, &Data),
    accepted: Option<usize>,
) {
    leading.extend(form_words(options));
    let data = accepted.map_or(Word::Argument(call.arity() - 1), |it| Word::Bytes(data.prefix(it)));
    let words = leading.iter().map(|word| word.as_str().into()).chain([data]);
    call.replicate(&format!("{}.BULKADD", family.prefix), words);
}

/// Returns the options with which a replica reads the data in the same way.
fn form_words(options: &Options) -> Vec<String> {
    let width = options.width.map(|width| [Opt::Width.keyword().to_owned(), width.to_string()]);
    let encoding =
        options.encoding.map(|it| [Opt::Encoding.keyword(), it.name()].map(str::to_owned));
    let packed = options.packed.then(|| Opt::Packed.keyword().to_owned());
    let hashed = options.hashed.map(|it| [Opt::Hashed.keyword().to_owned(), it.to_string()]);
    width.or(encoding).or(hashed).into_iter().flatten().chain(packed).collect()
}
