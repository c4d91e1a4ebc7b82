//! The byte streams under a connection.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustls::{ClientConnection, StreamOwned};
use socket2::Socket;

/// A TCP, TLS or Unix stream.
pub(super) trait Stream: Read + Write + Send {
    fn descriptor(&self) -> BorrowedFd<'_>;
}

impl Stream for TcpStream {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.as_fd()
    }
}

impl Stream for UnixStream {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.as_fd()
    }
}

impl Stream for StreamOwned<ClientConnection, TcpStream> {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.sock.as_fd()
    }
}

/// Tries each of the host's addresses in turn.
pub(super) fn connect_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut connected = Err(io::Error::other("the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        connected = connected.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    connected.and_then(|stream| stream.set_nodelay(true).map(|()| stream))
}

/// Returns whether a system call was ended by a signal that does not interrupt the library's call.
pub(super) fn is_signal_to_ignore(why: &io::Error) -> bool {
    why.kind() == io::ErrorKind::Interrupted && crate::interrupt::check_after_signal().is_ok()
}

/// Reads for the parser. It carries on after a signal, and keeps the I/O error that stops it.
pub(super) struct Source<'a> {
    pub stream: &'a mut dyn Stream,
    pub failure: Option<io::Error>,
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.stream.read(buffer) {
                Err(why) if is_signal_to_ignore(&why) => {}
                Err(why) => {
                    self.failure = Some(why);
                    return Err(io::ErrorKind::Other.into());
                }
                read => return read,
            }
        }
    }
}

/// Ends a blocking read from another thread, by shutting its connection down.
pub struct Interrupter(pub(super) Socket);

impl Interrupter {
    /// Do not call this in a forked child, which would shut down its parent's connection.
    pub fn interrupt(&self) {
        let _already_closed = self.0.shutdown(Shutdown::Both);
    }
}
