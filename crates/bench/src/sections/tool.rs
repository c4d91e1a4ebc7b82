//! The `bloomline` tool on files, beside `redis-cli --pipe` with prepared batches into RedisBloom.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use harness::{Server, Words};
use redis::Value;

use super::speed::{RESERVE, TEN_MILLION};
use crate::Servers;
use crate::items::{MILLION, lines, members};
use crate::manual::{Table, cell};
use crate::program::{Run, run, tool, write_file};
use crate::race::median;
use crate::rivals::times;
use crate::wire::cpu_seconds;

const ROUNDS: usize = 5;

/// Wall time and server CPU time in seconds, and the longest call in milliseconds.
fn measure(server: &Server, command: &mut Command, expected: &str) -> [f64; 3] {
    let mut client = server.client();
    client.ok("SLOWLOG RESET");
    let before = cpu_seconds(&mut client);
    let Run { seconds, output, .. } = run(command);
    let cpu = cpu_seconds(&mut client) - before;
    assert!(output.contains(expected), "{command:?} printed {output}");
    let log: Vec<Vec<Value>> = client.get("SLOWLOG GET -1");
    let microseconds = log.iter().map(|it| redis::from_redis_value_ref(&it[2]).expect("a time"));
    [seconds, cpu, microseconds.fold(0.0, f64::max) / 1000.0]
}

fn on(server: &Server, words: &str, file: &Path) -> Command {
    let mut command = tool(words);
    command.arg(file).env("BLOOMLINE_URL", server.url());
    command
}

fn csv_rows(items: std::ops::Range<u64>) -> Vec<u8> {
    items.map(|it| format!("{},{it},\"Smith, J.\"\r\n", it % 100_000)).collect::<String>().into()
}

pub fn all(servers: &Servers) {
    let folder = tempfile::tempdir().expect("a folder");
    let (folder, all) = (folder.path(), members(0..TEN_MILLION));
    let list = write_file(folder, "list", ("", all.clone()), lines);
    let csv = write_file(folder, "list.csv", ("id,phone,name\r\n", all.clone()), csv_rows);
    let [adds, tests] = ["BF.MADD k", "BF.MEXISTS k"].map(|command| {
        let batch = |items| (command, Vec::from_iter(items)).command().get_packed_command();
        write_file(folder, command, ("", all.clone()), batch)
    });
    servers.ours.client().ok("CONFIG SET slowlog-log-slower-than 100");

    let mut table = Table::new(
        "10 M numbers at 1% | Wall, s | Speed-up | Server CPU, ms | Speed-up | Longest call, ms",
    );
    for (words, batches) in
        [("load k", &adds), ("load k --replace", &adds), ("check k --count", &tests)]
    {
        let round = |_| {
            let is_load = batches == &adds;
            let peer = servers.peer.as_ref().map(|peer| {
                if is_load {
                    ["DEL k", RESERVE].into_iter().for_each(|command| peer.client().run(command));
                }
                let mut pipe = Command::new("redis-cli");
                pipe.args(["--pipe", "-p", &peer.port.to_string()]);
                measure(peer, pipe.stdin(File::open(batches).expect("the batches")), "errors: 0")
            });
            let ours = [(&list, ""), (&csv, " --column phone")].map(|(file, column)| {
                if is_load {
                    servers.ours.client().run("DEL k");
                }
                let mut command = on(&servers.ours, &format!("{words}{column}"), file);
                measure(&servers.ours, &mut command, &TEN_MILLION.to_string())
            });
            (ours, peer)
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        for (index, source) in ["plain text", "CSV"].into_iter().enumerate() {
            let ours = |figure: usize| median(rounds.iter().map(|it| it.0[index][figure]));
            let gain = |figure: usize| {
                let peer = || median(rounds.iter().flat_map(|it| it.1).map(|it| it[figure]));
                cell(servers.peer.as_ref(), |_| times(peer() / ours(figure)))
            };
            let longest = rounds.iter().map(|it| it.0[index][2]).fold(0.0, f64::max);
            let (wall, cpu, name) = (ours(0), ours(1) * 1000.0, words.replace(" k", ""));
            table.row(format!(
                "`{name}`, {source} | {wall:.3} | {} | {cpu:.1} | {} | {longest:.1}",
                gain(0),
                gain(1)
            ));
        }
    }
    table.publish("tool");
    growth(&servers.ours, folder, &list);
}

fn growth(server: &Server, folder: &Path, short: &Path) {
    let long = write_file(folder, "long", ("", members(0..100 * MILLION)), lines);
    let mut table = Table::new(
        " | 10 M lines, s | Peak, MB | Filter, MB | 100 M lines, s | Peak, MB | Filter, MB",
    );
    for words in ["load k", "check k --count", "load k --replace", "load k --replace --frozen"] {
        let cells = [(short, "short"), (&long, "long")].map(|(file, key)| {
            let Run { seconds, peak_bytes, .. } =
                run(&mut on(server, &words.replace(" k", &format!(" {key}")), file));
            let filter = server.client().field(("BF.STATS", key), "bytes");
            format!("{seconds:.2} | {:.0} | {:.0}", peak_bytes / 1e6, filter / 1e6)
        });
        table.row(format!("`{}` | {}", words.replace(" k", ""), cells.join(" | ")));
    }
    table.publish("tool-growth");
}
