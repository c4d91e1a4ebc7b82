//! Every kind of input, through `load`, `check`, `build` and `query` alike.

mod exec;

use std::io::Write;

use bloomline_core::Filter;
use harness::Server;

use crate::run::Tool;

/// A server and a folder, with a key and a filter file named `old` to test input against.
struct Commands {
    server: Server,
    tool: Tool,
}

impl Commands {
    fn start() -> Self {
        let server = Server::start();
        let tool = Tool::on(&server);
        tool.pipe("old\n", "load old --error 1e-9").ok();
        tool.pipe("old\n", "build -o old --error 1e-9").ok();
        Self { server, tool }
    }

    /// Asserts that all four commands find exactly `items`, and returns what `build` reported.
    #[track_caller]
    fn read(&self, input: impl AsRef<[u8]>, flags: &str, items: &[impl AsRef<[u8]>]) -> String {
        let run = |words: &str| self.tool.pipe(&input, &format!("{words} {flags}"));
        self.server.client().run("DEL k");
        let built = run("build -o f --error 1e-9");
        let messages = built.stderr.clone();
        for summary in [built.ok(), run("load k --error 1e-9").ok()] {
            assert!(summary.starts_with(&format!("{} item", items.len())), "{summary}");
        }
        self.tool.run("pull k pulled").ok();
        for name in ["f", "pulled"] {
            let filter = Filter::open(self.tool.path(name)).unwrap();
            for item in items {
                assert!(filter.contains(item), "{name} lacks {}", item.as_ref().escape_ascii());
            }
        }
        for words in ["check k --count", "query f --count"] {
            assert_eq!(run(words).ok(), format!("{}\n", items.len()), "{words}");
        }
        messages
    }

    /// Asserts that all four commands fail, name the cause and make nothing.
    #[track_caller]
    fn refuse(&self, input: impl AsRef<[u8]>, flags: &str, cause: &str) {
        for words in ["build -o new", "load new", "check old --count", "query old --count"] {
            let run = self.tool.pipe(&input, &format!("{words} {flags}")).fails(cause);
            assert_eq!(run.stdout, "");
        }
        assert_eq!(self.server.client().int("EXISTS new"), 0);
        assert!(!self.tool.path("new").exists());
    }
}

const NAMES: [&str; 2] = ["a.example", "b.example"];

#[test]
fn a_block_list_is_refused_as_lines_and_gives_every_name_with_its_format() {
    let all = Commands::start();
    for (format, list, skipped) in [
        (
            "hosts",
            "# Ads\n127.0.0.1 localhost\n::1 ip6-loopback\n0.0.0.0 a.example\tB.example. # two\n",
            "1 comment, 2 local names",
        ),
        (
            "adblock",
            "! Ads\n||a.example^\n@@||c.example^\n||d.example/ad.js\n||b.example^$important\n",
            "1 comment, 1 exception, 1 rule that blocks no whole domain",
        ),
        ("dnsmasq", "server=/a.example/b.example/10.0.0.1\nserver=/c.example/#\n", "1 exception"),
    ] {
        all.refuse(list, "", &format!("give --format {format}"));
        let messages = all.read(list, &format!("--format {format}"), &NAMES);
        assert_eq!(messages, format!("bloomline: skipped {skipped}\n"));
    }
    let old_options = "--column 2 --delimiter blank --comment #";
    all.refuse("0.0.0.0 a.example b.example\n", old_options, "give --format hosts");
}

#[test]
fn a_line_with_several_names_is_printed_with_those_that_match() {
    let all = Commands::start();
    let hosts = "0.0.0.0 a old b # three\n0.0.0.0 c d\n";
    for words in ["check old", "query old"] {
        let rows = |wanted| all.tool.pipe(hosts, &format!("{words} {wanted} --format hosts")).ok();
        assert_eq!(rows("--present"), "0.0.0.0 old # three\n");
        assert_eq!(rows("--absent"), "0.0.0.0 a b # three\n0.0.0.0 c d\n");
    }
}

#[test]
fn an_export_or_a_web_page_on_a_pipe_is_refused_unless_it_is_asked_for() {
    let all = Commands::start();
    all.refuse("id,phone\n1,138\n2,139\n", "", "give --column");
    all.refuse("{\"phone\": 138}\n", "", "give --json with a field; the file has \"phone\"");
    all.refuse("<!DOCTYPE html>\n<title>404</title>\n", "--format hosts", "HTML");
    all.read("a,1\nb,2\nc,3\n", "--format lines", &["a,1", "b,2", "c,3"]);
}

#[test]
fn quotes_around_a_word_are_not_part_of_it() {
    let list = "server:\nlocal-zone: \"a.example\" always_null\n";
    Commands::start().read(list, "--column 2 --delimiter blank", &NAMES[..1]);
}

#[test]
fn a_comment_starts_a_line_or_follows_white_space() {
    let (all, items) = (Commands::start(), ["https://a.example/#/login", "pa#ss"]);
    all.read("# top\nhttps://a.example/#/login # why\npa#ss\n", "--comment #", &items);
    all.read("1,https://a.example/#/login\n2,pa#ss #\n", "--comment # --column 2", &items);
}

#[test]
fn a_json_array_is_read() {
    let (all, array) = (Commands::start(), r#"["a.example", "b.example"]"#);
    all.read(array, "--json .", &NAMES);
    all.read(
        "[\n {\"d\": \"a.example\"},\n {\n  \"d\": \"b.example\"\n }\n]\n",
        "--json d",
        &NAMES,
    );
    for flags in ["", "--column 1", "--json d"] {
        all.refuse(array, flags, "give --json .");
    }
}

#[test]
fn invisible_characters_and_formulas_are_not_part_of_an_item() {
    let (all, items) = (Commands::start(), ["138", "139", "137", "0441"]);
    let list = "138\u{a0}\n139\u{3000}\n\u{200b}137\n=\"0441\"\n";
    all.read(list, "", &items);
    all.read(format!("phone\u{a0}\n{list}"), "--column phone", &items);
    all.read(r#"["138\u00a0", "139\u3000", "\u200b137", "=\"0441\""]"#, "--json .", &items);
}

#[test]
fn a_rewritten_identifier_is_refused() {
    let all = Commands::start();
    for number in ["1.38E+10", "13800138000.0"] {
        let cause =
            format!("line 2: \"{number}\" looks like a number that an export has rewritten");
        all.refuse(format!("13900139000\n{number}\n"), "", &cause);
        all.refuse(format!("phone\n{number}\n"), "--column phone", &cause);
        all.refuse(format!("{{\"a\": 139}}\n{{\"a\": {number}}}\n"), "--json a", &cause);
        all.read(number, "--verbatim", &[number]);
    }
    let mut client = all.server.client();
    client.ok("TDIGEST.CREATE values");
    all.tool.pipe("138.0\n1.5E+10\n", "load values").ok();
    assert_eq!(client.say("TDIGEST.MIN values"), "138");
}

#[test]
fn a_stray_quote_in_a_tsv_file_loses_no_row() {
    let (all, stray) = (Commands::start(), "id\tsize\n1\t\"\n2\tb\n3\t\"\n");
    all.refuse(stray, "--column id", "line 2: a quote opens here");
    all.refuse(stray, "--column id", "give --quotes none");
    all.read(stray, "--column id --quotes none", &["1", "2", "3"]);
    let names = "id\tname\n1\t\"Weird Al\" Yankovic\n2\t\"Bo \"\"B\"\"\"\n";
    all.read(names, "--column name", &["\"Weird Al\" Yankovic", "Bo \"B\""]);
}

#[test]
fn short_rows_are_read_or_counted_unless_the_file_was_cut() {
    let (all, table) = (Commands::start(), "day;phone;note\n1;138;paid\n2;139\nTotal 2\n");
    let messages = all.read(table, "--column phone", &["138", "139"]);
    assert_eq!(messages, "bloomline: skipped 1 row without the column\n");
    all.refuse("day;phone;note\n1;138;paid\n2;13", "--column phone", "cut short");
}

#[test]
fn verbatim_keeps_every_byte() {
    let (all, list) = (Commands::start(), b"caf\xe9\nspace \n \n\ta\rb\0\n=\"1\"");
    all.refuse(list, "", "--verbatim");
    all.read(list, "--verbatim", &[&b"caf\xe9"[..], b"space ", b" ", b"\ta\rb\0", b"=\"1\""]);
    all.read(b"1, a \n2,\" \xe9,\"\n", "--column 2 --verbatim", &[&b" a "[..], b" \xe9,"]);
}

#[test]
fn any_header_can_be_named() {
    let all = Commands::start();
    for (table, flags) in [
        ("name,2016\nLi,a.example\nBo,b.example\n", "--column 2016"),
        ("2,1\nLi,a.example\nBo,b.example\n", "--column name:1"),
        ("# Feed\n# id,added\n#\na.example,1\nb.example,2\n# End\n", "--column id"),
        ("# Feed\n# id,added,url\n1,2,a.example\n3,4,b.example\n", "--column url --comment #"),
        ("sep=;\n1,5;a.example\n2,5;b.example\n", "--column 2"),
        ("sep=:\r\nid:url\r\n1:a.example\r\n2:b.example\r\n", "--column url"),
    ] {
        all.read(table, flags, &NAMES);
    }
}

#[test]
fn padded_gzip_and_zstd_with_a_long_window_are_read() {
    let (all, list) = (Commands::start(), b"a.example\nb.example\n");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let gzip = gzip.write_all(list).and_then(|()| gzip.finish()).unwrap();
    all.read([&gzip[..], &[0; 512]].concat(), "", &NAMES);
    all.refuse([&gzip[..], b"\0more"].concat(), "", "followed by something that is not gzip");
    // A frame with a window of 2^log bytes, and one uncompressed block.
    let block = [(list.len() as u8) << 3 | 1, 0, 0];
    let zstd = |log: u8| [&[0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3], &block[..], list].concat();
    all.read(zstd(28), "", &NAMES);
    all.refuse(zstd(32), "", "a window larger than the limit");
}
