//! `BULKADD` and `BULKEXISTS`.

use harness::{Launch, Server, items};

use crate::kinds::{FILL, KINDS, lines, members};

#[test]
fn bulk_stores_and_answers_as_single_commands_do() {
    let server = Server::start();
    let mut c = server.client();
    let mut all = members();
    all.extend(items("member", 0..50));
    for kind in &KINDS {
        kind.reserve(&mut c);
        c.run(("COPY", (kind.name, "single", "REPLACE")));
        let mut expected = String::new();
        for item in &all {
            expected += ["1", "0"][c.int((kind.on("EXISTS", "single"), item)) as usize];
            c.run((kind.on("ADD", "single"), item));
        }
        assert_eq!(c.say((kind.verb("BULKADD") + " REPLY FLAGS", lines(&all))), expected);
        assert_eq!(c.digest_of(kind.name), c.digest_of("single"), "{}", kind.name);
        assert_eq!(c.int((kind.verb("BULKEXISTS"), lines(&members()))), FILL as i64);
    }
}

#[test]
fn the_four_reply_forms() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE k 1e-9 100");
    assert_eq!(c.say(("BF.BULKADD k", "a\nb\na\n")), "2");
    assert_eq!(c.say(("BF.BULKADD k REPLY FLAGS", "\nc\n \nc\r\n\r\n")), "-1-0-");
    assert_eq!(c.say(("BF.BULKADD k REPLY PRESENT", "d\n a \nd")), "a\nd\n");
    assert_eq!(c.say(("BF.BULKADD k REPLY ABSENT", "e\na\ne\nf")), "e\nf\n");
    assert_eq!(c.say(("BF.BULKEXISTS k REPLY COUNT", "a\nz\nb")), "2");
    assert_eq!(c.say(("BF.BULKEXISTS k reply flags", "a\n\nz")), "1-0");
    assert_eq!(c.say(("BF.BULKEXISTS k REPLY PRESENT", "a\nz")), "a\n");
    assert_eq!(c.say(("BF.BULKEXISTS k REPLY ABSENT", "a\nz")), "z\n");
    assert_eq!(c.say(("BF.BULKEXISTS k REPLY FLAGS", "")), "");
    assert_eq!(c.say(("BF.BULKADD k WIDTH 2 REPLY PRESENT", "\n\0 x\n\0yy x")), "\n\0 x");
    assert_eq!(c.say(("BF.MEXISTS k", &["\n\0", " x", "x"])), "[1 1 0]");
}

#[test]
fn a_list_as_people_save_it_gives_the_same_filter() {
    let server = Server::start();
    let mut c = server.client();
    let clean = "13800138000\n斗罗大陆\nZoë Smith\n7\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).encode_utf16().flat_map(order).collect()
    };
    let forms: Vec<(&str, Vec<u8>)> = vec![
        ("", clean.replace('\n', "\r\n").into()),
        ("", clean.replace('\n', "\r").into()),
        ("", format!("\u{feff}{clean}").into()),
        ("", clean.replace('\n', "\n\u{feff}").into()),
        ("", clean.replace('\n', " \t\n\n  ").into()),
        ("", clean.trim_end().into()),
        ("", utf16(u16::to_le_bytes)),
        ("", utf16(u16::to_be_bytes)),
        ("ENCODING utf-16le", utf16(u16::to_le_bytes)[2..].into()),
        ("ENCODING GB18030", encoding_rs::GB18030.encode(clean).0.into()),
    ];
    c.run(("BF.BULKADD clean", clean));
    assert_eq!(c.say(("BF.MEXISTS clean", clean.lines().collect::<Vec<_>>())), "[1 1 1 1]");
    for (options, bytes) in forms {
        c.run("DEL k");
        assert_eq!(c.int((format!("BF.BULKADD k {options}"), &bytes)), 4);
        assert_eq!(c.digest_of("k"), c.digest_of("clean"), "{}", bytes.escape_ascii());
    }
    assert_eq!(c.int(("BF.BULKEXISTS clean ENCODING gbk", b"\xb6\xb7\xc2\xde\xb4\xf3\xc2\xbd")), 1);
}

#[test]
fn bad_data_is_refused_whole_and_creates_no_key() {
    let server = Launch::bloomline().settings("bf-max-bulk-bytes 1kb").start();
    let mut c = server.client();
    c.fails(
        ("BF.BULKADD k", b"a\r\nb\n\xb6\xb7"),
        "line 3 is not UTF-8 text; name the encoding with ENCODING",
    );
    c.fails(("BF.BULKADD k", b"1\x002\x00\n\x00"), "or use WIDTH");
    c.fails(("BF.BULKADD k", b"\xff\xfea\x00b"), "is not UTF-16LE text");
    c.fails(("BF.BULKADD k WIDTH 4", "12345"), "torn record");
    c.fails(("BF.BULKADD k", "a\n".repeat(513)), "bf-max-bulk-bytes is 1024; split it");
    c.fails("BF.BULKADD k ENCODING klingon a", "unknown ENCODING 'klingon'");
    c.fails("BF.BULKADD k ENCODING gbk WIDTH 1 a", "drop one");
    c.fails("BF.BULKADD k WIDTH 0 a", "WIDTH must be");
    c.fails("BF.BULKADD k REPLY ALL a", "REPLY must be");
    c.fails("BF.BULKADD k NOCREATE a", "ERR not found");
    c.fails("BF.BULKEXISTS k CAPACITY 5 a", "unknown option");
    assert_eq!(c.int("DBSIZE"), 0);
}

#[test]
fn a_new_filter_is_large_enough_for_the_data() {
    let server = Server::start();
    let mut c = server.client();
    let data = lines(&items("item", 0..50_000));
    for (prefix, options) in
        [("BF", "NONSCALING"), ("CF", ""), ("CF", "ERROR 0.01"), ("WBF", "WINDOW 3600")]
    {
        c.run("DEL k");
        c.run((format!("{prefix}.BULKADD k {options}"), &data));
        assert_eq!(c.field(format!("{prefix}.STATS k"), "layers"), 1.0, "{prefix} {options}");
        assert_eq!(c.int((format!("{prefix}.BULKEXISTS k"), &data)), 50_000);
    }
    c.run(("BF.BULKADD set CAPACITY 7 ERROR 0.1 EXPANSION 9 TTL 100", "a"));
    assert_eq!([c.say("BF.INFO set CAPACITY"), c.say("BF.INFO set EXPANSION")], ["[7]", "[9]"]);
    assert!(c.int("TTL set") > 0);
}

#[test]
fn a_filter_that_fills_says_how_far_it_got() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE k 1e-9 1000 NONSCALING");
    let all = items("item", 0..2000);
    let cause = "non scaling filter is full; the first 1001 items went in (1000 of them new)";
    c.fails(("BF.BULKADD k", format!("item0\n{}", lines(&all))), cause);
    assert_eq!(
        (c.trues("BF.MEXISTS k", &all[..1000]), c.trues("BF.MEXISTS k", &all)),
        (1000, 1000)
    );
}

fn packed(records: &[&[u8]]) -> Vec<u8> {
    records.iter().flat_map(|it| [&(it.len() as u32).to_le_bytes(), *it].concat()).collect()
}

#[test]
fn packed_records_carry_any_bytes() {
    let server = Server::start();
    let mut c = server.client();
    let ids: [&[u8]; 4] = [b"ends in a space ", b"two\r\nlines", b"", b"\0\xff"];
    for kind in &KINDS {
        kind.reserve(&mut c);
        let (add, exists) = (kind.verb("BULKADD") + " PACKED", kind.verb("BULKEXISTS") + " PACKED");
        c.fails(
            (add.as_str(), [packed(&ids), vec![1, 0]].concat()),
            "torn record, which starts at byte 44",
        );
        assert_eq!(c.int((add.as_str(), packed(&ids))), 4);
        assert_eq!(c.trues(&kind.verb("CHECK"), &ids), 4);
        let mixed = packed(&[b"ends in a space", ids[1], ids[2], b"two"]);
        let reply = |c: &mut harness::Client, form| {
            c.get::<Vec<u8>>((format!("{exists} REPLY {form}"), &mixed))
        };
        assert_eq!(reply(&mut c, "FLAGS"), b"0110");
        assert_eq!(reply(&mut c, "PRESENT"), packed(&ids[1..3]));
        assert_eq!(reply(&mut c, "ABSENT"), packed(&[b"ends in a space", b"two"]));
        c.fails(format!("{add} WIDTH 4 abcd"), "drop WIDTH and ENCODING");
    }
}

#[test]
fn a_replica_gets_exactly_the_part_that_went_in_whatever_the_form() {
    let (server, replica) = (Server::start(), Server::start());
    replica.follow(&server);
    let mut c = server.client();
    let all = items("号码", 10_000..30_000);
    let text = all.join("\r\n");
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (key, (form, data)) in [
        ("", utf16),
        ("ENCODING gbk", encoding_rs::GBK.encode(&text).0.into()),
        ("WIDTH 11", all.concat().into()),
        ("PACKED", packed(&all.iter().map(String::as_bytes).collect::<Vec<_>>())),
    ]
    .into_iter()
    .enumerate()
    {
        c.ok(format!("CBF.RESERVE {key} 0.01 15000"));
        c.fails((format!("CBF.BULKADD {key} {form}"), data), "the first 15000 items went in");
        replica.catch_up(&server);
        assert_eq!(replica.client().digest_of(&key.to_string()), c.digest_of("0"), "{form}");
    }
    assert_eq!(replica.client().info_number("bf_refused_adds"), 0);
}

#[test]
fn a_compressed_file_is_named_as_such() {
    let gzip = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\xe4\x02\0\x07\xa1\xea\xdd\x02\0\0\0";
    Server::start().client().fails(("BF.BULKADD k", &gzip[..]), "the data is a gzip file");
}
