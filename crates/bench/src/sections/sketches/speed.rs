//! Server CPU time of every sketch command. Against a bulk add, RedisBloom gets batches.

use super::duel::{Work, duel, table};
use super::{decimals, name, phone_numbers, zipf};
use crate::Servers;

const ITEMS: usize = 200_000;

fn start_with(servers: &Servers, commands: &[&str]) {
    for mut client in servers.both().map(harness::Server::client) {
        client.ok("FLUSHALL");
        commands.iter().for_each(|&command| client.run(command));
    }
}

/// A timing counts only if both servers did the same work.
fn assert_alike(servers: &Servers, command: &str) {
    let replies: Vec<_> = servers.both().map(|server| server.client().call(command)).collect();
    assert!(replies.iter().all(|reply| *reply == replies[0]), "the servers differ in {command}");
}

pub fn batches(servers: &Servers) {
    let mut table = table("item");
    let numbers = phone_numbers(ITEMS);
    let pairs: Vec<_> = numbers.iter().map(|item| format!("{item} 1")).collect();
    let (add, bulk) =
        (Work::batches("CMS.INCRBY k", &pairs), Work::bulk("CMS.BULKADD k", &numbers));
    let query = Work::batches("CMS.QUERY k", &numbers);
    for (label, width) in [("2 M × 7", 2_000_000), ("2,000 × 7", 2000)] {
        start_with(servers, &[&format!("CMS.INITBYDIM k {width} 7")]);
        table.row(duel(servers, &format!("CMS.INCRBY × 1000, {label}"), [&add; 2]));
        table.row(duel(servers, &format!("CMS.QUERY × 1000, {label}"), [&query; 2]));
        table.row(duel(servers, &format!("CMS.BULKADD, {label}"), [&bulk, &add]));
        assert_alike(servers, &format!("CMS.QUERY k {}", numbers[..1000].join(" ")));
    }

    let names: Vec<_> = zipf(1, ITEMS).into_iter().map(name).collect();
    let (add, bulk) = (Work::batches("TOPK.ADD k", &names), Work::bulk("TOPK.BULKADD k", &names));
    for (label, shape) in [
        ("k of 10, 8 × 7", "10 8 7 0.9"),
        ("k of 1,000, 8 × 7", "1000 8 7 0.9"),
        ("k of 1,000, 64,000 × 2 (`AUTO`)", "1000 64000 2 0.9"),
    ] {
        start_with(servers, &[&format!("TOPK.RESERVE k {shape}")]);
        table.row(duel(servers, &format!("TOPK.ADD × 1000, {label}"), [&add; 2]));
        table.row(duel(servers, &format!("TOPK.BULKADD, {label}"), [&bulk, &add]));
        assert_alike(servers, &format!("TOPK.QUERY k {} absent", name(0)));
    }

    for (label, digits) in [("three decimals", 3), ("whole numbers", 0)] {
        let values = decimals(1, ITEMS, digits);
        let add = Work::batches("TDIGEST.ADD k", &values);
        let bulk = Work::bulk("TDIGEST.BULKADD k", &values);
        start_with(servers, &["TDIGEST.CREATE k"]);
        table.row(duel(servers, &format!("TDIGEST.ADD × 1000, {label}"), [&add; 2]));
        table.row(duel(servers, &format!("TDIGEST.BULKADD, {label}"), [&bulk, &add]));
        assert_alike(servers, "TDIGEST.RANK k -1 inf");
    }
    table.publish("sketch-batches");
}

pub fn single_commands(servers: &Servers) {
    let mut table = table("command, pipelined");
    let (names, values) = (zipf(2, 20_000), decimals(2, 20_000, 3));
    let names: Vec<_> = names.into_iter().map(name).collect();
    let creations = ["cms", "cms2", "cms3"].map(|key| format!("CMS.INITBYDIM {key} 2000 7"));
    let others = ["TOPK.RESERVE topk 100 800 5 0.9", "TDIGEST.CREATE td", "TDIGEST.CREATE blank"];
    start_with(servers, &[creations.each_ref().map(String::as_str), others].concat());
    for server in servers.both() {
        Work::batches("TOPK.ADD topk", &names).nanoseconds(server);
        for source in 0..10 {
            server.client().ok(format!("TDIGEST.CREATE td{source}"));
            let add = format!("TDIGEST.ADD td{source}");
            Work::batches(&add, &decimals(source, 10_000, 3)).nanoseconds(server);
        }
    }
    let ten = "TDIGEST.MERGE all 10 td0 td1 td2 td3 td4 td5 td6 td7 td8 td9 OVERRIDE";
    for (label, command, units) in [
        ("CMS.INITBYDIM and DEL, 2,000 × 7", "CMS.INITBYDIM new 2000 7;DEL new", 5000),
        ("CMS.INITBYPROB and DEL, 200 × 7", "CMS.INITBYPROB new 0.01 0.01;DEL new", 10_000),
        ("CMS.INCRBY", "CMS.INCRBY cms NAME 1", 20_000),
        ("CMS.QUERY", "CMS.QUERY cms NAME", 20_000),
        ("CMS.MERGE of 2, 2,000 × 7", "CMS.MERGE cms3 2 cms cms2", 200),
        ("CMS.INFO", "CMS.INFO cms", 20_000),
        ("TOPK.RESERVE and DEL, k of 100, 8 × 7", "TOPK.RESERVE new 100 8 7 0.9;DEL new", 5000),
        ("TOPK.ADD", "TOPK.ADD topk NAME", 20_000),
        ("TOPK.INCRBY by 100", "TOPK.INCRBY topk NAME 100", 10_000),
        ("TOPK.QUERY", "TOPK.QUERY topk NAME", 20_000),
        ("TOPK.COUNT", "TOPK.COUNT topk NAME", 20_000),
        ("TOPK.LIST of 100", "TOPK.LIST topk WITHCOUNT", 1000),
        ("TOPK.INFO", "TOPK.INFO topk", 20_000),
        ("TDIGEST.CREATE and DEL", "TDIGEST.CREATE new;DEL new", 10_000),
        ("TDIGEST.ADD", "TDIGEST.ADD td VALUE", 20_000),
        ("TDIGEST.ADD and QUANTILE", "TDIGEST.ADD td VALUE;TDIGEST.QUANTILE td 0.99", 5000),
        ("TDIGEST.MERGE of 2", "TDIGEST.MERGE all 2 td0 td1 OVERRIDE", 5000),
        ("TDIGEST.MERGE of 10", ten, 1000),
        ("TDIGEST.RESET", "TDIGEST.RESET blank", 20_000),
        ("TDIGEST.MIN and MAX", "TDIGEST.MIN td;TDIGEST.MAX td", 10_000),
        ("TDIGEST.QUANTILE", "TDIGEST.QUANTILE td 0.5 0.99", 20_000),
        ("TDIGEST.CDF", "TDIGEST.CDF td VALUE", 20_000),
        ("TDIGEST.RANK and REVRANK", "TDIGEST.RANK td VALUE;TDIGEST.REVRANK td VALUE", 10_000),
        ("TDIGEST.BYRANK and BYREVRANK", "TDIGEST.BYRANK td 999;TDIGEST.BYREVRANK td 999", 10_000),
        ("TDIGEST.TRIMMED_MEAN", "TDIGEST.TRIMMED_MEAN td 0.1 0.9", 20_000),
        ("TDIGEST.INFO", "TDIGEST.INFO td", 10_000),
    ] {
        let unit = |at: usize| command.replace("NAME", &names[at]).replace("VALUE", &values[at]);
        table.row(duel(servers, label, [&Work::pipelined(units, unit); 2]));
    }
    assert_alike(servers, "TDIGEST.RANK all inf");
    assert_alike(servers, "DUMP cms3");
    table.publish("sketch-commands");
}
