//! Bulk data against plain models.

use encoding_rs::*;
use proptest::prelude::*;

use super::*;
use crate::base::cpu::FORCE_PORTABLE;
use crate::base::tests::seeded;

/// The items, with an empty one for each blank line.
fn lines_of(data: &Data) -> Vec<Vec<u8>> {
    let mut lines = Vec::new();
    data.for_each_batch(|batch| {
        let mut with_blanks = batch.items.to_vec();
        batch.blanks.iter().rev().for_each(|&before| with_blanks.insert(before.into(), b""));
        lines.extend(with_blanks.into_iter().map(<[u8]>::to_vec));
    });
    lines
}

/// The rules that the first release was tested against, word for word.
fn plain_reading(text: &str) -> Vec<Vec<u8>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let unified = text.replace("\r\n", "\n").replace('\r', "\n");
    let tidy = |line: &str| {
        line.trim_start_matches([' ', '\t', '\u{feff}']).trim_end_matches([' ', '\t']).into()
    };
    unified.split_terminator('\n').map(tidy).collect()
}

fn any_part() -> impl Strategy<Value = &'static str> {
    let parts = [
        "\n",
        "\n",
        "\r",
        "\r\n",
        " ",
        "\t",
        "\u{feff}",
        "a",
        "13800138000",
        "号",
        "，",
        "\x0b",
        "ഊ",
    ];
    prop::sample::select(parts.to_vec())
}

fn any_text() -> impl Strategy<Value = String> {
    prop::collection::vec(any_part(), 0..3000).prop_map(|it| it.concat())
}

fn encoded(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    match encoding.name() {
        "UTF-16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => encoding.encode(text).0.into(),
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn text_splits_as_a_plain_reading_of_the_rules_does(text in any_text()) {
        prop_assert_eq!(lines_of(&Data::text(text.as_bytes(), UTF_8).unwrap()), plain_reading(&text));
    }

    /// Mostly tidy, so that the straight path meets each kind of fault at every place in a block.
    #[test]
    fn text_splits_as_the_first_release_split_it(
        lengths in prop::collection::vec(prop_oneof![20 => 1..14usize, 1 => 60..200usize], 0..1500),
        end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        faults in prop::collection::vec((any::<prop::sample::Index>(), any_part()), 0..3),
        is_ended: bool,
        portable: bool,
    ) {
        let mut text = lengths.iter().map(|&len| "x".repeat(len)).collect::<Vec<_>>().join(end);
        text += if is_ended { end } else { "" };
        for (place, fault) in faults {
            text.insert_str(text.floor_char_boundary(place.index(text.len() + 1)), fault);
        }
        FORCE_PORTABLE.set(portable);
        prop_assert_eq!(lines_of(&Data::text(text.as_bytes(), UTF_8).unwrap()), plain_reading(&text));
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn text_decoded_in_pieces_splits_as_if_decoded_whole(
        text in any_text(),
        encoding in prop::sample::select(vec![UTF_8, UTF_16LE, UTF_16BE, GB18030, ISO_2022_JP]),
        repeats in 1..30usize,
        fraction in 0.0..1.0,
    ) {
        let bytes = encoded(&text.repeat(repeats), encoding);
        let (data, whole) = (Data::text(&bytes, encoding).unwrap(), encoding.decode(&bytes).0);
        let mut expected = plain_reading(&format!("\u{feff}{whole}"));
        prop_assert_eq!(&lines_of(&data), &expected);

        expected.retain(|line| !line.is_empty());
        let count = (expected.len() as f64 * fraction) as usize;
        let mut first = lines_of(&Data::text(data.prefix(count), encoding).unwrap());
        first.retain(|line| !line.is_empty());
        prop_assert_eq!(first, &expected[..count]);
    }

    #[test]
    fn packed_records_are_taken_exactly(
        records in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..9), 1..1500),
    ) {
        let (form, mut bytes) = (Data::packed(b"").unwrap(), Vec::new());
        records.iter().for_each(|record| form.write_item(record, &mut bytes));
        let (data, half) = (Data::packed(&bytes).unwrap(), records.len() / 2);
        prop_assert_eq!(&lines_of(&data), &records);
        prop_assert_eq!(lines_of(&Data::packed(data.prefix(half)).unwrap()), &records[..half]);
        let torn = Data::packed(&bytes[..bytes.len() - 1]);
        prop_assert!(matches!(torn, Err(BulkError::TornPacked { .. })), "a torn record");
    }
}

#[test]
fn a_fault_far_into_decoded_text_is_named_by_its_line() {
    for fault in [&b"\0"[..], b"\x81\x20"] {
        let bytes = [&b"\xba\xc5\r\n".repeat(50_000)[..], fault].concat();
        let expected = BulkError::Undecodable { line: 50_001, encoding: "GBK" };
        assert_eq!(Data::text(&bytes, GBK).err(), Some(expected));
    }
}

#[test]
fn a_decoded_line_may_be_long_but_not_without_bound() {
    let line = |len| [b"a\n", &vec![0x80; len][..], b"\nb"].concat();
    assert_eq!(lines_of(&Data::text(&line(300_000), WINDOWS_1252).unwrap())[1].len(), 900_000);
    let expected = BulkError::LongLine { line: 2, limit: MAX_DECODED_LINE };
    assert_eq!(Data::text(&line(400_000), WINDOWS_1252).err(), Some(expected));
    assert_eq!(Data::text_within(&line(400_000), WINDOWS_1252, usize::MAX).unwrap().count(), 3);
}

/// A replica decodes the text for itself, so no table may ever change.
#[test]
fn the_tables_of_every_encoding_are_frozen() {
    let labels = "big5 euc-jp euc-kr gb18030 gbk ibm866 iso-2022-jp iso-8859-2 iso-8859-3 iso-8859-4 \
        iso-8859-5 iso-8859-6 iso-8859-7 iso-8859-8 iso-8859-8-i iso-8859-10 iso-8859-13 iso-8859-14 \
        iso-8859-15 iso-8859-16 koi8-r koi8-u macintosh shift_jis windows-874 windows-1250 \
        windows-1251 windows-1252 windows-1253 windows-1254 windows-1255 windows-1256 windows-1257 \
        windows-1258 x-mac-cyrillic x-user-defined";
    let pairs = || (0x80..=0xff).flat_map(|lead| (0x30..=0xff).map(move |trail| [lead, trail]));
    let mut bytes: Vec<u8> = pairs().flat_map(|[lead, trail]| [lead, trail, b'\n']).collect();
    // The longer sequences of EUC-JP and GB18030, and the shifted ones of ISO-2022-JP.
    bytes.extend(pairs().flat_map(|[lead, trail]| [0x8f, lead, trail, b'\n']));
    for first in (0x81..=0x84).flat_map(|lead| (b'0'..=b'9').map(move |digit| [lead, digit])) {
        let rest = pairs().filter(|[_, digit]| digit.is_ascii_digit());
        bytes.extend(rest.flat_map(|[lead, digit]| [first[0], first[1], lead, digit, b'\n']));
    }
    bytes.extend(b"\x1b$B".iter().copied().chain(pairs().flatten().map(|byte| byte & 0x7f)));

    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    for label in labels.split_whitespace() {
        let encoding = Encoding::for_label(label.as_bytes()).unwrap();
        hasher.update(encoding.decode_without_bom_handling(&bytes).0.as_bytes());
    }
    assert_eq!(hasher.digest(), 0x384b_71db_b0ea_9615);
}
