//! The manual's procedures. Each test takes its commands from the page itself, and runs them on
//! real servers while a writer records what was acknowledged.

mod acl;
mod arm;
mod backup;
mod crawler;
mod manual;
mod monitoring;
mod switch;
mod writer;

use harness::Launch;
use writer::REDISBLOOM;

/// Declares a test for each of the three ways to change the module under live writes and back.
macro_rules! switches {
    ($old:expr, $new:expr, $keys:expr $(, ignore = $why:literal)?) => {
        #[test]
        $(#[ignore = $why])?
        fn failover_loses_nothing() {
            crate::switch::by_failover(&$old, &$new, $keys);
        }

        #[test]
        $(#[ignore = $why])?
        fn sentinel_loses_nothing() {
            crate::switch::under_sentinel(&$old, &$new, $keys);
        }

        #[test]
        $(#[ignore = $why])?
        fn a_cluster_loses_nothing() {
            crate::switch::on_a_cluster(&$old, &$new, $keys);
        }
    };
}

mod between_equals {
    use super::*;

    switches!(Launch::bloomline(), Launch::bloomline(), &writer::every_family());
}

mod peer {
    use super::*;

    switches!(
        Launch::peer(),
        Launch::bloomline(),
        &REDISBLOOM,
        ignore = "needs PEER: make test-peer"
    );

    #[test]
    #[ignore = "needs PEER: make test-peer"]
    fn a_restart_on_the_same_files_loses_nothing() {
        crate::switch::by_restart(&Launch::peer(), &Launch::bloomline());
    }
}
