//! A TCP proxy that can cut, delay or swallow the traffic to a server.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::{Server, wait_until};

/// A proxy on loopback in front of one server. It stops when it is dropped.
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

/// What happens to a connection when a [`Proxy::after`] is due.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Nothing more passes in this direction. The other end handles what it has got, and sees the end.
    Cut,
    /// What the client sends still passes, but the connection is closed in place of the next reply.
    LoseReply,
    /// Nothing more passes in this direction until [`Proxy::resume`].
    Stall,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToServer,
    ToClient,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Both ends of every connection, for cutting them.
    sockets: Vec<TcpStream>,
    connections: usize,
    /// The fault that is due, with the bytes that may still pass before it.
    planned: Option<(Fault, Direction, usize)>,
    /// The number of the connection whose next reply is lost.
    loses_reply: Option<usize>,
    delay: Duration,
    is_stalled: bool,
    is_black_hole: bool,
    refuses: bool,
    is_stopped: bool,
}

impl Proxy {
    pub fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let port = listener.local_addr().expect("its address").port();
        let (shared, target) = (Arc::<Shared>::default(), server.port);
        let accepting = Arc::clone(&shared);
        thread::spawn(move || {
            let clients =
                listener.incoming().flatten().take_while(|_| !accepting.lock().is_stopped);
            for client in clients.filter(|_| !accepting.lock().refuses) {
                if let Ok(server) = TcpStream::connect(("127.0.0.1", target)) {
                    accepting.join(client, server);
                }
            }
        });
        Self { port, shared }
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}/", self.port)
    }

    /// Returns how many connections have been made so far.
    pub fn connections(&self) -> usize {
        self.shared.lock().connections
    }

    /// Closes every connection that is open now.
    pub fn cut(&self) {
        self.shared.lock().sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    /// Plans one fault, for when this many more bytes have passed over all connections.
    pub fn after(&self, bytes: usize, direction: Direction, fault: Fault) {
        self.shared.lock().planned = Some((fault, direction, bytes));
    }

    /// Returns whether the planned fault has happened.
    pub fn has_failed(&self) -> bool {
        self.shared.lock().planned.is_none()
    }

    /// Waits for the planned [`Fault::Stall`].
    pub fn wait_for_stall(&self) {
        wait_until("the connection stalls", || self.shared.lock().is_stalled);
    }

    /// Ends a stall or a black hole. The bytes that were held then arrive.
    pub fn resume(&self) {
        let mut state = self.shared.lock();
        (state.is_stalled, state.is_black_hole) = (false, false);
        self.shared.changed.notify_all();
    }

    /// Holds all traffic until [`Self::resume`], and closes nothing, as a broken network does.
    pub fn black_hole(&self) {
        self.shared.lock().is_black_hole = true;
    }

    /// Delays everything by this long in each direction.
    pub fn delay(&self, delay: Duration) {
        self.shared.lock().delay = delay;
    }

    /// Sets whether new connections are closed at once.
    pub fn refuse(&self, refuses: bool) {
        self.shared.lock().refuses = refuses;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.lock().is_stopped = true;
        self.cut();
        self.resume();
        let _wakes_the_listener = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread of the proxy panics")
    }

    fn wait_while(&self, condition: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.lock(), |state| condition(state)).expect("an unpoisoned lock")
    }

    /// Starts a thread for each direction of a new connection.
    fn join(self: &Arc<Self>, client: TcpStream, server: TcpStream) {
        let copy = |socket: &TcpStream| socket.try_clone().expect("a second handle");
        let mut state = self.lock();
        state.connections += 1;
        let number = state.connections;
        for (from, to, direction) in
            [(&client, &server, Direction::ToServer), (&server, &client, Direction::ToClient)]
        {
            let _already_closed = to.set_nodelay(true);
            state.sockets.push(copy(from));
            let (shared, from, to) = (Arc::clone(self), copy(from), copy(to));
            thread::spawn(move || {
                shared.forward(&from, &to, direction, number);
                let _already_closed = to.shutdown(Shutdown::Write);
                // A writer that nobody reads from would block for ever.
                let _until_it_closes = std::io::copy(&mut &from, &mut std::io::sink());
            });
        }
    }

    /// Copies one direction of a connection until it ends or is cut.
    fn forward(
        &self,
        mut from: &TcpStream,
        mut to: &TcpStream,
        direction: Direction,
        number: usize,
    ) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            let mut state = self.wait_while(|state| state.is_black_hole);
            if direction == Direction::ToClient && state.loses_reply == Some(number) {
                return;
            }
            let due = state.count(len, direction);
            if let Some((Fault::LoseReply, _)) = due {
                state.loses_reply = Some(number);
            }
            let delay = state.delay;
            drop(state);
            thread::sleep(delay);
            let (before, after) = buffer[..len].split_at(due.map_or(len, |(_, at)| at));
            if to.write_all(before).is_err() || matches!(due, Some((Fault::Cut, _))) {
                return;
            }
            if let Some((Fault::Stall, _)) = due {
                self.lock().is_stalled = true;
                drop(self.wait_while(|state| state.is_stalled && !state.is_stopped));
            }
            if to.write_all(after).is_err() {
                return;
            }
        }
    }
}

impl State {
    /// Counts bytes that are about to pass. Returns the fault that is due among them, and where.
    fn count(&mut self, len: usize, direction: Direction) -> Option<(Fault, usize)> {
        let (fault, _, left) = self.planned.as_mut().filter(|planned| planned.1 == direction)?;
        if *left >= len {
            *left -= len;
            return None;
        }
        let due = (*fault, *left);
        self.planned = None;
        Some(due)
    }
}
