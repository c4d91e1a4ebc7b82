//! The users of docs/operations.md can do their jobs, and no more.

use harness::{Client, Launch, items};

use crate::manual::{blocks, run};

#[test]
fn a_reader_a_writer_and_a_loader_have_what_they_need() {
    let [users] = blocks("operations.md", "Users");
    let server = Launch::bloomline().config(&users).start();
    let url = |user: &str| format!("redis://{user}:{user}-secret@127.0.0.1:{}", server.port);
    let tool =
        |user, args| run(&format!("bloomline --url {} {args}", url(user)), server.dir(), &[]);
    let [mut reader, mut writer, mut loader] =
        ["reader", "writer", "loader"].map(|user| Client::connect(&url(user)));
    std::fs::write(server.dir().join("list"), items("listed", 0..1000).join("\n")).unwrap();

    for load in [
        "load phones list",
        "load phones list --rebuild",
        "load phones list --replace --frozen",
        "load phones list --replace",
    ] {
        tool("loader", load);
        writer.run("BF.ADD phones live");
        writer.run("BF.INSERT phones NOCREATE ITEMS also");
        assert_eq!(reader.say("BF.CHECK phones live also listed0"), "[1 1 1]");
        assert_eq!(tool("reader", "check phones list --count").trim(), "1000");
    }

    reader.fails("BF.ADD phones a", "NOPERM");
    for command in ["BF.RESET phones", "BF.REBUILD phones BEGIN", "DEL phones"] {
        writer.fails(command, "NOPERM");
    }
    for command in ["BF.BULKADD orders a", "RENAME phones orders", "FLUSHALL"] {
        loader.fails(command, "NOPERM");
    }
}
