//! `load` and `check`.

use std::io::{BufRead, BufReader, Write};

use harness::{Server, items};

use crate::run::{Tool, lines};

#[test]
fn real_files_give_the_filter_of_the_clean_list() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    let rows = |row: fn(usize) -> String| (0..1000).map(row).collect::<String>();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(rows(|n| format!("{{\"id\": {n}, \"phone\": \"013{n}\"}}\n")).as_bytes())
        .unwrap();

    c.run(("BF.BULKADD clean CAPACITY 1000", lines("013", 0..1000)));
    let export = "name,phone\n".to_owned() + &rows(|n| format!("\"Li, {n}\",\"013{n}\"\n"));
    let hosts = "# Hosts\n\n".to_owned() + &rows(|n| format!("127.0.0.1  013{n} # ad\n"));
    for (name, contents, flags) in [
        ("list.txt", lines("013", 0..1000).into_bytes(), ""),
        ("export.csv", export.into(), "--column phone"),
        ("top.csv", rows(|n| format!("{n},013{n}\n")).into(), "--column 2"),
        ("hosts", hosts.into(), "--column 2 --delimiter blank --comment #"),
        ("hashes", rows(|n| format!("013{n}:{n}\r\n")).into(), "--column 1 --delimiter :"),
        ("events.jsonl.gz", gzip.finish().unwrap(), "--json phone"),
    ] {
        tool.write(name, &contents);
        assert!(tool.run(&format!("load file {name} {flags}")).ok().starts_with("1000 items"));
        tool.pipe(&contents, &format!("load pipe {flags}")).ok();
        tool.run(&format!("load replaced {name} {flags} --replace")).ok();
        assert_eq!(tool.run(&format!("check clean {name} {flags} --count")).ok(), "1000\n");
        for key in ["file", "pipe", "replaced"] {
            assert_eq!(c.digest_of(key), c.digest_of("clean"), "{key} from {name}");
            c.run(("DEL", key));
        }
    }
    tool.run("load k list.txt export.csv").fails("export.csv: this is a table").fails("\"phone\"");
    assert_eq!(c.int("EXISTS k"), 0);
}

#[test]
fn check_prints_rows_whole_under_their_header() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe("138\n", "load k --error 1e-9").ok();
    tool.write("c.csv", "Campaign\nname;PHONE\r\n\"Li\nWei\"; 138\r\nnobody;\r\nBo;\"139\"");
    let absent = tool.run("check k c.csv --column phone --absent");
    assert_eq!(absent.stderr, "bloomline: skipped 1 row with an empty field\n");
    assert_eq!(absent.ok(), "name;PHONE\r\nBo;\"139\"\n");
    let present = tool.run("check k c.csv --column phone --present").ok();
    assert_eq!(present, "name;PHONE\r\n\"Li\nWei\"; 138\r\n");
    assert_eq!(tool.pipe("\n1\n\n 138 \n2\n", "check k --absent").ok(), "1\n2\n");
    let rewritten = tool.pipe("a\n1.38E+10\n", "check k --column a --count").stderr;
    assert!(rewritten.contains("\"1.38E+10\" looks like a number"), "{rewritten}");
}

#[test]
fn a_key_that_cannot_answer_is_never_all_absent() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    c.ok("BF.REBUILD first BEGIN");
    c.ok("SET text value");
    assert!(tool.run("load empty").ok().starts_with("0 items"));
    for input in ["", "a\n"] {
        for (key, cause) in [("empty", "not exist"), ("first", "not ready"), ("text", "a string")] {
            assert_eq!(tool.pipe(input, &format!("check {key} --absent")).fails(cause).stdout, "");
        }
    }
}

#[test]
fn every_family_is_loaded() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.write("a", lines("", 0..3000));
    tool.write("b", lines("", 3000..5000));
    for family in ["bf", "cf", "cbf"] {
        tool.run(&format!("load {family} a b --family {family} --error 0.001")).ok();
        let stats = c.fields(format!("{family}.STATS {family}"));
        assert_eq!([&stats["layers"], &stats["error_target"]], ["1", "0.001"], "{family}");
        assert!((5000..6000).contains(&stats["capacity"].parse().unwrap()), "{stats:?}");
        assert_eq!(c.trues(&format!("{family}.MEXISTS {family}"), &items("", 0..5000)), 5000);
    }
    tool.run("load bf a --family cf").fails("is a BF, not a CF");
    tool.run("load cf a --replace").fails("are for a BF");

    tool.write("t.csv", "n\n7\n7\n9\n");
    for (family, create, question, answer) in [
        ("wbf", "RESERVE k 0.001 100 60", "MEXISTS k 7 8", "[1 0]"),
        ("cms", "INITBYDIM k 100 3", "QUERY k 7 8", "[2 0]"),
        ("topk", "RESERVE k 1 AUTO", "LIST k", "[7]"),
        ("tdigest", "CREATE k", "MAX k", "9"),
    ] {
        tool.run(&format!("load k a --family {family}")).fails("create it first");
        c.ok(format!("{family}.{create}"));
        assert!(tool.run("load k t.csv --column n").ok().starts_with("3 items"));
        assert_eq!(c.say(format!("{family}.{question}")), answer);
        c.run("DEL k");
    }
}

#[test]
fn shards_go_by_crc32_and_their_number_is_checked() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.write("list", lines("", 0..5000) + "123456789\n");
    for way in ["", "--rebuild", "--replace", "--replace --frozen"] {
        tool.run(&format!("load k list --shards 7 --error 1e-9 {way}")).ok();
        // 0xcbf43926 is that item's CRC-32.
        assert_eq!(c.int(format!("BF.EXISTS k:{} 123456789", 0xcbf4_3926_u32 % 7)), 1);
        assert!((0..7).all(|shard| c.field(format!("BF.STATS k:{shard}"), "layers") <= 1.0));
        let absent = tool.pipe(lines("", 2500..7500), "check k --shards 7 --absent").ok();
        assert_eq!(absent, lines("", 5000..7500));
    }
    tool.run("check k list --shards 6 --count").fails("more than 6 shards");
    tool.run("check k list --shards 8 --count").fails("\"k:7\": the key does not exist");
    tool.run("load k list --shards 8").fails("only 7 of the 8 shards");
}

#[test]
fn a_failed_load_says_how_far_it_got_and_whether_to_repeat_it() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    // Thirty-two bytes a line, so that a piece is 16,384 of them.
    tool.write("list", (0..40_000).map(|number| format!("{number:031}\n")).collect::<String>());
    for (family, advice) in [("bf", "again is safe"), ("cbf", "not safe: a CBF would count")] {
        c.ok(format!("{family}.RESERVE {family} 0.01 40000"));
        // A piece's hashes take 131,072 bytes.
        let run = tool.run_until(&server, 200_000, &format!("load {family} list"));
        run.fails("lost the connection").fails("the first 16384 items").fails(advice);
    }
    assert_eq!(c.field("CBF.STATS cbf", "items"), 16384.0);
    c.ok("BF.RESERVE small 0.01 10 NONSCALING");
    tool.run("load small list").fails("full");
}

#[test]
fn native_filters_get_hashes_unless_they_need_the_items() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    let list: String = (0..2000).map(|number| format!("{number:099}\n")).collect();
    tool.write("list", &list);
    for (family, reserve, takes_hashes) in [
        ("BF", "0.01 100 SEED 9", true),
        ("BF", "1e-9 100", true),
        ("CF", "2000 ERROR 0.001", true),
        ("CBF", "0.01 2000", true),
        ("BF", "0.01 100 FORMAT REDISBLOOM", false),
    ] {
        c.run("FLUSHALL");
        ["k", "expected"].iter().for_each(|key| c.ok(format!("{family}.RESERVE {key} {reserve}")));
        c.run((format!("{family}.BULKADD expected"), &list));
        let before = c.info_number("total_net_input_bytes");
        tool.run("load k list").ok();
        assert_eq!(tool.run("check k list --count").ok(), "2000\n");
        let sent = (c.info_number("total_net_input_bytes") - before) as usize;
        assert_eq!(sent < list.len() / 2, takes_hashes, "{family} {reserve}");
        assert_eq!(c.digest_of("k"), c.digest_of("expected"), "{family} {reserve}");
    }

    // One shard refuses hashes, since its adds are being recorded for a filter with another seed.
    tool.pipe("a\n", "load s --shards 3 --error 0.00001").ok();
    c.run("BF.REBUILD s:1 CLAIM HASHED xxh3-64:5");
    assert_eq!(tool.run("load s list --shards 3").ok(), "2000 items, 2000 of them new\n");
    assert_eq!(tool.run("check s list --shards 3 --count").ok(), "2000\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe("a\n", "load k").ok();
    tool.write("list", lines("stranger", 0..100_000));
    let mut child = tool.command("check k list --absent").spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().is_some());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn an_endless_line_or_quote_is_refused_without_reading_on() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for (start, filler, cause) in
        [("a\n", "x", "line 2: the line is"), ("a\n\"", "x\n", "line 2: a quote")]
    {
        let mut child = tool.command("load k --column a --replace").spawn().unwrap();
        let (mut pipe, filler) = (child.stdin.take().unwrap(), filler.repeat(1 << 15));
        pipe.write_all(start.as_bytes()).unwrap();
        let taken = (0..1000).take_while(|_| pipe.write_all(filler.as_bytes()).is_ok()).count();
        assert!(taken * filler.len() < 16 << 20);
        let stderr = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(stderr.contains(cause), "{stderr}");
    }
}
