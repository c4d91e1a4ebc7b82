//! JSON documents, and tables that are uneven or have no telling name.

use super::{items, read_in, refuses};

#[test]
fn random_json_arrays_give_their_field() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..60 {
        let text = |_| {
            let letter = |_| random.choice(["x", "斗", ",", "\"", "\\", "]", "{", "\n"]).unwrap();
            format!("a{}z", (0..4).map(letter).collect::<String>())
        };
        let expected: Vec<_> = (0..20).map(text).collect();
        let object = |item| serde_json::json!({"other": [item, {}], "user": {"id": item}});
        let objects: Vec<_> = expected.iter().map(object).collect();
        let series: String = objects.iter().map(|object| format!("{object:#}\n")).collect();
        for (json, flags) in [
            (serde_json::to_string(&expected).unwrap(), "--json ."),
            (serde_json::to_string_pretty(&objects).unwrap(), "--json user.id"),
            (series, "--json user.id"),
        ] {
            let read = read_in("file", json.as_bytes(), flags, random.usize(1..200));
            assert_eq!(read.unwrap().0, expected, "{json}");
        }
    }
}

#[test]
fn an_array_may_be_longer_than_a_line() {
    let array = format!("[{}1]", format!("\"{}\",", "x".repeat(999)).repeat(1100));
    assert_eq!(items("file", &array, "--json .").len(), 1101);
    refuses("file", &array, "", "give --json .");
}

#[test]
fn a_malformed_array_is_refused_with_its_place() {
    for (json, cause) in [
        ("[1, 2, 3", "value 3: the JSON array is not closed"),
        ("[1, 2\n3]", "value 2: the JSON value is followed by more text"),
        ("[1,, 2]", "value 2: the JSON array has a comma with no value"),
        ("[1] 2", "the JSON array is followed by more text"),
        ("[\"a\n\"]", "value 1: a JSON string is not closed"),
        ("[{\"a\": 1}]", "give --json with a field; the file has \"a\""),
    ] {
        refuses("file", json, "--json .", cause);
    }
}

#[test]
fn a_table_is_recognised_whatever_its_name() {
    let rows = "1|138\n".repeat(20);
    for table in [
        "a;1\nb;2\nc;3",
        "a\t\nb\t2\nc\t\n",
        "name,phone\n\"Li, Wei\",138\n\"Bo\nJr\",139\n",
        "# Feed\n# id,url\n1,https://a.example/\n2,https://b.example/\n3,https://c.example/\n",
        "Report\nid,name,phone\n1,Li,138\n2,Bo,139\n",
        &format!("Report\n{rows}Total\n"),
        "phone\n\"138\"\n\"139\"\n",
        "sep=;\na;b\n",
    ] {
        refuses("list.txt", table, "", "this is a table, so give --column");
    }
}

#[test]
fn joined_exports_give_no_header_as_an_item() {
    let export = "\u{feff}\"id\",\"phone\"\r\n1,138\r\n";
    assert_eq!(items("file", export.repeat(2), "--column phone"), ["138", "138"]);
    assert_eq!(items("file", "password\n1234\npassword\n", "--column password").len(), 2);
}

#[test]
fn rows_between_stray_quotes_are_not_taken_for_one_field() {
    let table = "id,size\n1,\"\n2,b\n3,\"\n";
    refuses("file", table, "--column id", "line 2: a quote opens here and encloses");
    assert_eq!(items("file", table, "--column id --quotes csv"), ["1"]);
    assert_eq!(items("file", "id,note\n1,\"Thanks\nLi\nRegards,\"\n", "--column id"), ["1"]);
}

#[test]
fn a_comment_is_the_header_only_if_it_fits_the_rows() {
    let table = "# Sorted by id, url\nurl,id\na,1\n";
    assert_eq!(items("file", table, "--column url"), ["a"]);
    assert_eq!(items("file", "#,url\n1,a\n", "--column url"), ["a"]);
    assert_eq!(items("file", "# id url\n1 a\n", "--column url --delimiter blank"), ["a"]);
    refuses("file", "#fields\tid\turl\n1\ta\n", "--column id", "no column is named");
}

#[test]
fn a_quoted_phrase_is_not_cut_into_words() {
    let log = "1 \"Li Wei\" 138\n";
    refuses("file", log, "--column 2 --delimiter blank", "a quote at one end only");
    assert_eq!(items("file", log, "--column 4 --delimiter blank"), ["138"]);
}

#[test]
fn a_title_is_not_taken_for_the_header() {
    for title in ["Phone,,", "Phone", "Sorted by,phone,"] {
        let table = format!("{title}\nid,phone,x\n1,138,a\n2,139,b\n");
        assert_eq!(items("file", table, "--column phone"), ["138", "139"], "{title}");
    }
    refuses("file", "Report\nid,phone\n1,138\n", "--column 1 --header", "if the first is a title");
}

#[test]
fn no_row_is_lost_to_a_later_line_that_has_the_columns_name() {
    for (table, flags) in [
        ("phone,kind\n138,phone\n139,sms\n", "--column phone"),
        ("phone,\n138,phone\n139,\n", "--column phone"),
        ("phone,channels\n138,sms;phone;post\n139,sms\n", "--column phone"),
        ("vendor,user,password\n138,user,password\n139,root,root\n", "--column vendor"),
        ("phone,email,first,second\n138,,email,phone\n139,,,\n", "--column phone"),
        ("Customer,,\nAnn,138,x\nBo,139,y\n", "--column 2 --header"),
    ] {
        assert_eq!(items("file", table, flags), ["138", "139"], "{table:?}");
    }
    let passwords = "vendor,user,password\na,user,password\n";
    assert_eq!(items("file", passwords, "--column password"), ["password"]);
    let joined = "phone,name\n138,a\nphone,name,city\n139,b,c\n140,d,e\n";
    refuses("file", joined, "--column phone", "line 3: the row has 3 fields");
}

#[test]
fn a_joined_export_must_have_the_column_in_the_same_place() {
    for header in ["\"id\",\"phone\"", "ID,Phone", "id,phone,"] {
        let table = format!("id,phone\n1,138\n{header}\n2,139\n");
        assert_eq!(items("file", table, "--column phone"), ["138", "139"], "{header}");
    }
    refuses(
        "file",
        "id,phone\n1,138\nphone,id\n139,2\n",
        "--column phone",
        "line 3: this is a header",
    );
    refuses("file", "# id,url\n1,a\n# url,id\nb,2\n", "--column url", "line 3: this is a header");
}

#[test]
fn a_number_that_a_locale_has_rewritten_is_refused() {
    assert_eq!(items("file", "10001,0\n10002,0\n10003,1\n", "--format lines").len(), 3);
    for number in ["13800138000.000000", "13800138000,0", "13800138000,00", "13,800,138,000"] {
        let table = format!("id;phone\n1;13800138001\n2;{number}\n");
        refuses("file", table, "--column phone", "that an export has rewritten");
    }
    assert_eq!(items("file", "a;b\n1;12345,67\n2;23456,78\n3;12345,00\n", "--column b").len(), 3);
}
