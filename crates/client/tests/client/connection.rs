//! What the connection layer promises to the code above it.

use std::thread;
use std::time::Duration;

use bloomline_client::connection::{NO_ARGUMENTS, Operation, parse};
use bloomline_client::{Client, Error, ErrorKind, Options, Outcome};
use harness::proxy::{Direction, Fault, Proxy};
use harness::sentinel::Sentinel;
use harness::{Launch, Server, cluster, wait_for_agreement, wait_until};

fn increment(key: &str) -> Operation {
    Operation::write("INCR", key.as_bytes(), NO_ARGUMENTS)
}

fn failure(client: &Client, operation: Operation) -> (ErrorKind, Outcome) {
    let error: Error = client.call::<()>(operation).unwrap_err();
    (error.kind(), error.outcome())
}

fn without_retries(url: &str) -> Client {
    let mut options = Options::default();
    options.retry_for = Duration::ZERO;
    Client::connect_with(url, &options).unwrap()
}

#[test]
fn an_error_has_a_kind_and_says_whether_the_write_was_applied() {
    let server = Server::start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let client = Client::connect(&proxy.url()).unwrap();
    c.ok("BF.RESERVE full 0.000001 1 NONSCALING");
    c.ok("BF.REBUILD first BEGIN");
    for (operation, kind, outcome) in [
        (Operation::read("BF.CHECK", b"missing", "a"), ErrorKind::NotFound, Outcome::NotApplied),
        (Operation::read("BF.CHECK", b"first", "a"), ErrorKind::NotReady, Outcome::NotApplied),
        (increment("full"), ErrorKind::WrongType, Outcome::NotApplied),
        (Operation::read_key("NO.SUCH", b"k"), ErrorKind::UnknownCommand, Outcome::NotApplied),
        (
            Operation::write("BF.BULKADD", b"full", "a\nb\nc"),
            ErrorKind::Refused,
            Outcome::PartlyApplied,
        ),
    ] {
        assert_eq!(failure(&client, operation), (kind, outcome));
    }

    proxy.after(0, Direction::ToServer, Fault::LoseReply);
    assert_eq!(failure(&client, increment("n")), (ErrorKind::Connection, Outcome::Unknown));
    assert_eq!(client.call::<i64>(increment("n")).unwrap(), 2);
    proxy.after(0, Direction::ToServer, Fault::LoseReply);
    assert_eq!(client.call::<i64>(increment("n").repeatable()).unwrap(), 4);

    let client = without_retries(&proxy.url());
    proxy.refuse(true);
    proxy.cut();
    assert_eq!(failure(&client, increment("n")), (ErrorKind::Connection, Outcome::NotApplied));
    c.ok("REPLICAOF 127.0.0.1 0");
    let replica = Client::connect(&server.url()).unwrap();
    assert_eq!(failure(&replica, increment("n")), (ErrorKind::ReadOnly, Outcome::NotApplied));
}

#[test]
fn threads_share_a_few_connections_and_get_their_own_replies() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = Client::connect(&proxy.url()).unwrap();
    thread::scope(|scope| {
        for key in ["a", "b", "c", "d"] {
            let client = client.clone();
            scope.spawn(move || {
                (1..=200).for_each(|count| {
                    assert_eq!(client.call::<i64>(increment(key)).unwrap(), count)
                });
            });
        }
    });
    assert!(proxy.connections() <= 4);
}

#[test]
fn a_forked_child_opens_connections_of_its_own() {
    let server = Server::start();
    let client = Client::connect(&server.url()).unwrap();
    let connection_id = || client.ask::<i64>("CLIENT", "ID").unwrap_or(-1);
    let parents = connection_id();
    let dedicated = client.dedicated(&client.address().unwrap(), Duration::from_secs(9)).unwrap();
    let mut status = -1;
    // SAFETY: The child uses only the client and the allocator, which both support `fork`, and it
    // exits without running destructors.
    unsafe {
        match libc::fork() {
            0 => libc::_exit((connection_id() <= parents || !dedicated.is_broken()).into()),
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!((status, connection_id(), dedicated.is_broken()), (0, parents, false));
}

#[test]
fn a_dedicated_connection_has_its_own_timeout_and_can_be_interrupted() {
    let server = Server::start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let client = Client::connect(&proxy.url()).unwrap();
    let open = |timeout| client.dedicated(&client.node_of(b"list").unwrap(), timeout).unwrap();
    let pop = [Operation::read("BLPOP", b"list", 0)];

    let mut patient = open(Duration::from_secs(600));
    let interrupter = patient.interrupter().unwrap();
    thread::scope(|scope| {
        let blocked = scope.spawn(|| patient.send(&pop).remove(0));
        wait_until("it blocks", || c.info_number("blocked_clients") == 1);
        assert_eq!(client.call::<i64>(increment("n")).unwrap(), 1);
        interrupter.interrupt();
        assert_eq!(blocked.join().unwrap().unwrap_err().kind(), ErrorKind::Connection);
    });

    let mut hasty = open(Duration::from_millis(50));
    proxy.black_hole();
    assert_eq!(hasty.send(&[increment("n")]).remove(0).unwrap_err().kind(), ErrorKind::Timeout);
    assert!(hasty.is_broken());
}

#[test]
fn a_batch_reaches_every_node_and_outlives_the_node_that_the_url_names() {
    let mut nodes = cluster(vec![Launch::bloomline(); 3], 2);
    let client = Client::connect(&nodes[0].url()).unwrap();
    let batch: Vec<_> = (0..50).map(|number| increment(&format!("key{number}"))).collect();
    let send = |expected: i64| {
        client
            .send(&batch)
            .into_iter()
            .for_each(|it| assert_eq!(parse::<i64>(it).unwrap(), expected));
    };
    send(1);
    nodes.iter().for_each(|node| node.client().ok("CONFIG RESETSTAT"));
    send(2);
    assert!(nodes.iter().all(|node| node.client().info("errorstat_MOVED").is_empty()));

    nodes[2].catch_up(&nodes[0]);
    wait_for_agreement(&nodes);
    nodes[0].kill();
    nodes[2].client().ok("CLUSTER FAILOVER TAKEOVER");
    send(3);
}

#[test]
fn a_write_waits_for_the_sentinels_to_replace_a_dead_primary() {
    let (mut primary, replica) = (Server::start(), Server::start());
    replica.follow(&primary);
    let sentinel = Sentinel::watching(primary.port);
    sentinel.wait_for_replica();
    // Nothing listens at the first address.
    let url = format!(
        "redis+sentinel://127.0.0.1:{},127.0.0.1:{}/main/3",
        harness::free_port(),
        sentinel.port
    );
    let client = Client::connect(&url).unwrap();
    assert_eq!(client.call::<i64>(increment("n")).unwrap(), 1);
    replica.catch_up(&primary);
    primary.kill();
    thread::scope(|scope| {
        scope.spawn(|| sentinel.fail_over());
        assert_eq!(client.call::<i64>(increment("n")).unwrap(), 2);
    });
    assert!(replica.client().info("db3").starts_with("keys=1"));
}
