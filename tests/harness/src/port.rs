//! Choosing ports that no other test is using.

use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU32, Ordering};

/// Returns whether a server could listen on this port and on its cluster bus port. The probes are shut
/// down, since a process that another thread starts meanwhile inherits them.
pub(crate) fn is_free(port: u16) -> bool {
    let stop = |probe: TcpListener| TcpStream::from(OwnedFd::from(probe)).shutdown(Shutdown::Both);
    [port, port + 10_000]
        .into_iter()
        .all(|it| TcpListener::bind(("127.0.0.1", it)).map(stop).is_ok())
}

/// Claims a free port whose cluster bus port is free too. Both are below the range that the system hands
/// to outgoing connections, so the port is still free when a server restarts. The UDP socket of the
/// same number keeps other test processes from choosing it meanwhile.
pub(crate) fn claim_port() -> (u16, UdpSocket) {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || (std::process::id() * 613 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 10_000;
    std::iter::repeat_with(|| 12_000 + next() as u16)
        .take(10_000)
        .filter_map(|port| Some((port, UdpSocket::bind(("127.0.0.1", port)).ok()?)))
        .find(|&(port, _)| is_free(port))
        .expect("a free port")
}

/// Returns a free port, which no other test process will choose until this one ends.
pub fn free_port() -> u16 {
    let (port, claim) = claim_port();
    std::mem::forget(claim);
    port
}
