//! Plain lists and block lists.

use super::super::{Input, Options, PIECE_BYTES};
use super::{items, read_in, refuses};

/// A block that needs no cleaning skips it, which must never change the result.
#[test]
fn random_lists_give_what_cleaning_each_line_gives() {
    let mut random = fastrand::Rng::with_seed(2);
    let edges = ["\u{a0}", "\u{85}", "\u{1680}", "\u{180e}", "\u{200b}", "\u{202c}", "\u{205f}"];
    let edges = [&edges[..], &["\u{2060}", "\u{3000}", "\u{feff}", " ", "\t"]].concat();
    for _ in 0..300 {
        let middle = random.choice(["138", "a.0b", "斗\u{3000}罗", "1E5", "x=\"1\""]).unwrap();
        let expected = vec![middle; random.usize(1..100)];
        let mut lines: Vec<_> = expected.iter().map(|&item| item.to_owned()).collect();
        let (odd, edge) = (random.usize(..lines.len()), random.choice(&edges).unwrap());
        let rewritten =
            ["1.38E+10", "1,38E+10", "1e+05", "1.38E10", "13800.0", "13800.000", "13,800,138,001"];
        let is_rewritten = random.u8(..3) == 0;
        lines[odd] = match random.u8(..3) {
            _ if is_rewritten => random.choice(rewritten).unwrap().to_owned(),
            0 => format!("{edge}{middle}"),
            1 if middle == "138" => format!("=\"{middle}\""),
            _ => format!("{middle}{edge}"),
        };
        let end = random.choice(["\n", "\r\n", "\r"]).unwrap();
        let text = lines.join(end) + random.choice([end, ""]).unwrap();
        match read_in("list", text.as_bytes(), "--format lines", PIECE_BYTES) {
            Ok((items, _)) => assert!(!is_rewritten && items == expected, "{text:?}"),
            Err(why) => {
                assert!(is_rewritten && why.contains(&format!("line {}:", odd + 1)), "{why}")
            }
        }
    }
}

#[test]
fn ordinary_lists_need_no_option() {
    for list in [
        "https://a.example/?q=1,2\nhttps://b.example/x;y\nhttps://c.example/@1,2,3z\n",
        "[]\n{}\n<3you\npa,ss\n||\n!secret\n#1\n0 zero\n",
        "{6F9619FF-8B86-D011-B42D-00C04FC964FF}\n{7F9619FF-8B86-D011-B42D-00C04FC964FF}\n",
        "[::1]:80\n10.0.0.0\n1.2.3.0/24\n1.0\n",
        "<li@a.example>\n<html@b.example>\n",
        "Li, Wei\nBo, Jr\nMadonna\nAl, Weird\n",
        "a\t\nb\t\nc\n",
        "1E10\n12e345\nABE1\n",
        "0.25\n13800.0\n1.5\n",
    ] {
        assert_eq!(items("list", list, ""), list.lines().map(str::trim).collect::<Vec<_>>());
    }
    let passwords = "secret\n123456\n".repeat(100) + "1.23457E+11\n";
    assert_eq!(items("list", passwords, "").len(), 201);
}

#[test]
fn a_rewritten_number_is_refused_in_any_piece_unless_it_is_a_value() {
    let list = "13800138000\n".repeat(100) + "138.0\n";
    let refused = read_in("list", list.as_bytes(), "", 100).unwrap_err();
    assert!(refused.contains("line 101: \"138.0\" looks like a number"), "{refused}");

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, list + "1.5E+10\n").unwrap();
    let mut input = Input::new([file.path().into()], Options::default()).unwrap();
    input.holds_values = true;
    assert_eq!(input.count().unwrap(), 102);
}

#[test]
fn a_command_starts_when_the_input_is_first_read() {
    let folder = tempfile::tempdir().unwrap();
    let list = folder.path().join("list");
    let exec = Some(format!("cat '{}'", list.display()).into());
    let mut input = Input::new([], Options { exec, ..Options::default() }).unwrap();
    assert!(input.has_pipe());
    std::fs::write(list, "a\nb\n").unwrap();
    assert_eq!(input.count().unwrap(), 2);
}

#[test]
fn only_names_that_are_blocked_whole_are_taken() {
    let hosts = "255.255.255.255 broadcasthost\nfe80::1%lo0 localhost\n0.0.0.0 0.0.0.0\n\
        0 a.example#x\n#0.0.0.0 c.example\n0.0.0.0\n0.0.0.0 *.c.example\nb.example # bare\n";
    let adblock = "[Adblock Plus 2.0]\n||a.example^$third-party,popup\n||c.example^$script\n\
        ||c.example^$badfilter\n||c.example\n||*.c.example^\n||10.0.0.1^\nc.example##.ad\n\
        ##.ad\n-ad.js\n|https://c.example^\n||c.example^*/ad\n||b.example^|\n";
    let dnsmasq = "cache-size=100\naddress=/#/0.0.0.0\naddress=/.a.example/#\nserver=10.0.0.1\n\
        ipset=/c.example/set\nlocal=/b.example/ # see https://c.example/\n";
    for (format, list) in [("hosts", hosts), ("adblock", adblock), ("dnsmasq", dnsmasq)] {
        for piece in [40, PIECE_BYTES] {
            let read = read_in("list", list.as_bytes(), &format!("--format {format}"), piece);
            assert_eq!(read.unwrap().0, ["a.example", "b.example"], "{format}");
        }
    }
    refuses("list", dnsmasq, "--format hosts", "give --format dnsmasq");
    refuses("list", "a.example\nb.example\n", "--format adblock", "no line names a whole domain");
    refuses("list", "404: Not Found", "--format hosts", "no line names a whole domain");
}

#[test]
fn an_unbound_list_gives_its_names() {
    let list = "# Title: a list\nserver:\n  local-zone: \"A.example.\" always_null\n\
        local-zone: \"c.example\" transparent\nlocal-data: \"b.example A 0.0.0.0\"\n";
    refuses("list", list, "", "give --format unbound");
    refuses("list", list, "--column 2 --delimiter blank", "give --format unbound");
    assert_eq!(items("list", list, "--format unbound"), ["a.example", "b.example"]);
}

#[test]
fn a_column_does_not_take_whole_lines_that_are_plainly_more_than_an_item() {
    let hashes = format!("{}:10\n", "0A".repeat(20)).repeat(3);
    for flags in ["", "--column 1"] {
        refuses("list", "0.0.0.0 a.example\n", flags, "give --format hosts");
        refuses("list", "||a.example^\n", flags, "give --format adblock");
        refuses("list", &hashes, flags, "give --column 1 --delimiter :");
    }
    assert_eq!(items("list", "0.0.0.0\ta.example\n", "--column 2"), ["a.example"]);
}

#[test]
fn an_error_page_is_refused_whatever_its_tags() {
    for page in [
        "<Error><Code>AccessDenied</Code></Error>",
        "<urlset xmlns=\"x\">\n<url>\n<loc>https://a.example/</loc>\n",
        "<!-- proxy -->\n<center>502</center>\n",
    ] {
        refuses("list", page, "", "HTML or XML");
    }
}
