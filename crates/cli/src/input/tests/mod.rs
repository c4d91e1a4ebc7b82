//! Files of every shape, read in pieces of every size.

mod lists;
mod structured;

use std::io::Write;

use clap::Parser;

use super::{Input, Options, PIECE_BYTES};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

/// Returns the items and the rows that `check` would print, or the error.
fn read_in(
    name: &str,
    bytes: &[u8],
    flags: &str,
    piece: usize,
) -> Result<(Vec<String>, String), String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    let flags = Flags::parse_from(["test"].into_iter().chain(flags.split_whitespace()));
    let mut input = Input::new([folder.path().join(name)], flags.options).unwrap();
    input.piece_bytes = piece;
    let (mut items, mut rows) = (Vec::new(), Vec::new());
    let read = input.read(
        |piece| piece.rows_with(&vec![true; piece.count() as usize], true),
        |piece, text| {
            rows.extend(text);
            let text = |item: &&[u8]| String::from_utf8(item.to_vec()).unwrap();
            piece.data().for_each_batch(|batch| items.extend(batch.items.iter().map(text)));
            Ok(())
        },
    );
    read.map(|()| (items, String::from_utf8(rows).unwrap())).map_err(|why| format!("{why:#}"))
}

#[track_caller]
fn items(name: &str, bytes: impl AsRef<[u8]>, flags: &str) -> Vec<String> {
    read_in(name, bytes.as_ref(), flags, PIECE_BYTES).unwrap().0
}

#[track_caller]
fn refuses(name: &str, bytes: impl AsRef<[u8]>, flags: &str, cause: &str) {
    let error = read_in(name, bytes.as_ref(), flags, PIECE_BYTES).unwrap_err();
    assert!(error.contains(name) && error.contains(cause), "wanted {cause:?}, got {error:?}");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
}

#[test]
fn a_list_is_the_same_however_it_was_saved_and_cut() {
    let (clean, expected) = ("013\n斗罗\nb c\n", ["013", "斗罗", "b c"]);
    let utf16 = "\u{feff}013\r\n斗罗\r\nb c".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab".to_vec();
    for (flags, bytes) in [
        ("", "\u{feff} 013\t\r\n\r\n  \r\u{feff}斗罗\rb c ".into()),
        ("", utf16),
        ("--encoding gbk", encoding_rs::GBK.encode(clean).0.into_owned()),
        ("--comment //", "// top\n013 // first\n斗罗\t//\n\nb c".into()),
        ("", [gzip(b"013\n"), gzip("斗罗\nb c".as_bytes())].concat()),
        ("", [skippable, zstd(b"01"), zstd("3\n斗罗\nb c".as_bytes())].concat()),
    ] {
        for piece in [1, 2, 3, 7, PIECE_BYTES] {
            assert_eq!(read_in("list", &bytes, flags, piece).unwrap().0, expected, "{bytes:?}");
        }
    }
}

#[test]
fn a_table_is_the_same_however_it_was_exported() {
    for table in [
        "id,name,phone\n1,\"Li, Wei\",013\n2,\"B \"\"o\"\"\",\"139\"\n",
        "\u{feff}\"ID\";\"Name\";\"PHONE \"\r\n1;Li, Wei;013\r\n;;\r\n2;5\" disk; 139 ",
        "sep=|\rCustomers, 2024\r\rphone|name|\r013|\"two\nlines\"|\r  \r139|Bo\r|no phone|\r",
        "id, name, phone\n1, \"Li, Wei\" , \"013\"\n2, Bo, 139,\n",
        "name\tphone\n\t013\nBo, Jr; III\t139\n",
        "Phone\n013\n\n\"139\"",
    ] {
        assert_eq!(items("t.csv", table, "--column phone"), ["013", "139"], "{table:?}");
    }
}

#[test]
fn a_column_can_be_a_number() {
    let hosts = "# hosts\n127.0.0.1  a.com # ads\n\n0.0.0.0\tb.com #x\n";
    for (table, flags) in [
        ("1,a.com\n2,b.com\n", "--column 2"),
        ("rank;domain\n1,5;a.com\n2;b.com\n3;\n4;\n", "--column 2 --header"),
        (hosts, "--column 2 --delimiter blank --comment #"),
        ("a.com:3\r\nb.com:x:y\r\n", "--column 1 --delimiter :"),
        ("\"#1\",\"a.com\" # \"first\n#2,x\n3,b.com #\n", "--column 2 --comment #"),
    ] {
        assert_eq!(items("t", table, flags), ["a.com", "b.com"], "{table:?}");
    }
}

#[test]
fn json_fields_stay_text() {
    let lines = r#"{"id": 12345678901234567890123, "user": {"id": " \u6597\n1 "}}
        // a comment
        {"other": [{"id": 1}], "user": null}
        {"\u0069d": "013", "user.id": true} // another
        {"id": null, "user": {"id": ""}}"#;
    assert_eq!(
        items("l.jsonl", lines, "--json id --comment //"),
        ["12345678901234567890123", "013"]
    );
    assert_eq!(items("l.jsonl", lines, "--json user.id --comment //"), ["斗\n1", "true"]);
}

#[test]
fn what_would_load_the_wrong_items_is_refused_with_its_place() {
    let table = "Report\nid,name,phone\n1,Li,138\n";
    let names = r#"the file has "id", "name", "phone""#;
    refuses("t.CSV.gz", gzip(table.as_bytes()), "", names);
    refuses("t.txt", table, "--column mobile", names);
    refuses("l.jsonl", r#"{"b": 1, "a": 2}"#, "", r#"the file has "a", "b""#);
    refuses("l", r#"{"b": 1, "a": 2}"#, "--json c", r#"the file has "a", "b""#);
    for (text, flags, cause) in [
        (
            "a,b\n1,2\nLi, Wei,3\n",
            "--column b",
            "line 3: the row has 3 fields, but the first has 2",
        ),
        ("a,b,c\r1,2,3\r4,5", "--column b", "line 3: the last row has only 2 fields"),
        ("1,2\r\n3,4\r\n5\r\n", "--column 3", "at most 2 fields, and so no column 3"),
        ("a,b\n1,2\n3;4\n", "--column a", "line 3: the row is not split as the rows above"),
        ("a,b\n\"Li,1\n\"Bo\",2\n", "--column b", "line 2: a quoted field goes on"),
        ("a,b\n\"Li,1\n\"Bo,2\n", "--column b", "line 2: a quoted field goes on"),
        ("a,b\n1,\"x\ny\"\n3,\"4\"\"", "--column b", "line 4: a quote opens here"),
        ("a,A\n1,2\n", "--column a", "columns 1 and 2 are both"),
        ("1,5;2\n2,5;3\n", "--column 2", "give --delimiter"),
        ("{\"a\":1}\n{\"a\":2", "--json a", "line 2: this is not valid JSON"),
        ("{\"a\":1}{\"a\":2}", "--json a", "line 1: the JSON value is followed by more"),
        ("{\"a\":[1]}", "--json a", "line 1: \"a\" holds an object or an array"),
        ("// Export\n{}", "--json a", "line 1: this is a comment"),
        ("a\nb\0\n", "", "line 2: there is a NUL"),
        ("PK\x03\x04", "--column a", "export it as CSV"),
    ] {
        refuses("file", text, flags, cause);
    }
    refuses("file", b"a\r\nb\r\n\xb6\xb7\r\n", "", "line 3: this is not UTF-8 text");
    refuses("file", b"a\nb\n\xb6", "--encoding gbk", "line 3: this is not GBK text");
}

#[test]
fn compressed_data_is_refused_when_cut_short_or_changed() {
    let text: String = (0..500).map(|number| format!("{number}\n")).collect();
    for (format, mut bytes) in [("gzip", gzip(text.as_bytes())), ("zstd", zstd(text.as_bytes()))] {
        for len in [5, bytes.len() / 2, bytes.len() - 4, bytes.len() - 1] {
            refuses(
                "file",
                &bytes[..len],
                "",
                &format!("the {format} data is damaged or cut short"),
            );
        }
        *bytes.last_mut().unwrap() ^= 1;
        refuses("file", bytes, "", "damaged");
    }
}

#[test]
fn a_row_may_be_a_mebibyte_and_no_more() {
    let long = "x".repeat(1 << 20);
    assert_eq!(items("file", format!("a\r\n{long}\r\nb"), "").len(), 3);
    refuses("file", format!("a\n{long}x\nb"), "", "line 2: the line is longer than the limit");
    let unclosed = format!("a,b\n1,2\n3,\"4\n{}", "5,6\n".repeat(1 << 20));
    refuses("file", unclosed, "--column b", "line 3: a quote is not closed");
}

#[test]
fn rows_come_back_as_they_came() {
    let rows = |text: &str, flags| read_in("file", text.as_bytes(), flags, PIECE_BYTES).unwrap().1;
    assert_eq!(rows(" a \r\n\r\nb\rc", ""), " a \r\nb\rc\n");
    assert_eq!(rows("title\na;b\r\n\"1\n\"; 2\r\n3;\r\n", "--column b"), "a;b\r\n\"1\n\"; 2\r\n");
    assert_eq!(rows("a,b", "--column b"), "a,b\n");
}

/// The pieces are so small that most of them begin inside quotes.
#[test]
fn random_tables_give_their_column() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let (mut table, mut expected) = ("a,b,c\n".to_owned(), Vec::new());
        for _ in 0..random.usize(..30) {
            let fields = [(); 3].map(|()| {
                let letter = |_| random.choice(["x", "斗", ",", "\"", "\n", "\r\n", " "]).unwrap();
                (0..4).map(letter).collect::<String>()
            });
            expected.extend(Some(fields[1].trim().to_owned()).filter(|it| !it.is_empty()));
            let written = fields.map(|field| match field.contains([',', '"', '\n']) {
                true => format!("\"{}\"", field.replace('"', "\"\"")),
                false => field,
            });
            table += &(written.join(",") + random.choice(["\n", "\r\n"]).unwrap());
        }
        let read =
            read_in("file", table.as_bytes(), "--column b --quotes csv", random.usize(8..40));
        assert_eq!(read.unwrap().0, expected, "{table:?}");
    }
}
