//! Backup and restore: docs/operations.md.

use harness::Launch;

use crate::manual::{blocks, run};
use crate::writer::{Writer, connect_to, every_family};

#[test]
fn a_backup_holds_all_that_was_acknowledged_before_it() {
    let [back_up, restore] = blocks("operations.md", "Backup and restore");
    let mut server = Launch::bloomline().durable().start();
    let (keys, port) = (every_family(), server.port);
    let (connect, mut before) = (|| connect_to(port), 0);
    let writer = Writer::during(&keys, &connect, |writer| {
        before = writer.goes_on();
        run(&back_up, server.dir(), &[("port", port)]);
    });
    server.client().ok("FLUSHALL");
    server.kill();

    run(&restore, server.dir(), &[]);
    for _ in ["restored", "and still there"] {
        server.restart();
        writer.assert_holds(&mut server.client().0, before);
    }
}
