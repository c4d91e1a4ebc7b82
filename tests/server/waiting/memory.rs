//! Memory that is being prepared for waiting commands counts towards `maxmemory`.

use harness::{Launch, Need, Server, require, wait_until};

use super::piece;

/// Has that many clients create a filter of about 32 MB each, at the same moment. Returns the number
/// that succeeded. Meanwhile, another client's writes must all succeed.
fn create_at_once(server: &Server, clients: usize) -> usize {
    let mut c = server.client();
    c.ok("CLIENT PAUSE 600000 WRITE");
    let send = |key| {
        let mut sender = server.client();
        sender.send([(format!("BF.BULKADD {key} CAPACITY 25000000"), piece("item"))]);
        sender
    };
    let mut senders: Vec<_> = (0..clients).map(send).collect();
    wait_until("all have arrived", || c.info_number("blocked_clients") == clients as i64);
    c.ok("CLIENT UNPAUSE");
    wait_until("all have run", || {
        c.ok("SET other 1");
        c.info_number("blocked_clients") == 0
    });
    let replies = senders.iter_mut().map(|sender| sender.receive());
    let (created, refused): (Vec<_>, Vec<_>) = replies.partition(|reply| reply == "20000");
    assert!(refused.iter().all(|reply| reply.contains("maxmemory is")), "{refused:?}");
    created.len()
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn filters_that_are_created_at_once_stay_within_maxmemory_together() {
    require(Need::Redis7_0);
    for policy in ["noeviction", "volatile-lru", "allkeys-lru"] {
        for (megabytes, fitting) in [(50, 1), (115, 3)] {
            let launch = Launch::bloomline().config(&format!("maxmemory {megabytes}mb"));
            let server = launch.config(&format!("maxmemory-policy {policy}")).start();
            assert_eq!(create_at_once(&server, 10), fitting, "{policy}");
            let peak = server.client().info_number("used_memory_peak");
            assert!(peak < megabytes << 20, "{policy}: {peak}");
        }
    }
}
