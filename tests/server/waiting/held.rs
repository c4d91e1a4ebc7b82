//! Catching a command while it waits for memory, and keeping it there.

use harness::{Client, Server};

use super::piece;

/// The preparation takes only milliseconds, so a busy machine can miss it several times.
pub const ATTEMPTS: usize = 50;

/// Returns the line of `CLIENT LIST` for client `id`, once the server has read its `command`.
pub fn once_read(admin: &mut Client, id: i64, command: &str) -> String {
    let name = format!(" cmd={}", command.split(' ').next().unwrap().to_lowercase());
    let lines = std::iter::repeat_with(|| admin.say(("CLIENT LIST ID", id)));
    lines.take(1_000_000).find(|line| line.contains(&name)).expect("the command arrives")
}

pub fn is_blocked(client_line: &str) -> bool {
    client_line.split(' ').any(|field| field.starts_with("flags=") && field.contains('b'))
}

/// A write that the module has blocked. It goes on waiting because writes have been paused since.
pub struct Held {
    sender: Client,
    pub admin: Client,
}

impl Held {
    /// Empties the server, then has one client send the `setup` commands and `command` with a piece.
    /// Panics unless the module blocks that client.
    pub fn new(server: &Server, setup: &[&str], command: &str) -> Self {
        for _ in 0..ATTEMPTS {
            let (mut sender, mut admin) = (server.client(), server.client());
            admin.ok("FLUSHALL SYNC");
            let id = sender.int("CLIENT ID");
            setup.iter().for_each(|&command| sender.run(command));
            sender.send([(command, piece("item"))]);
            once_read(&mut admin, id, command);
            admin.send(["CLIENT PAUSE 600000 WRITE".to_owned(), format!("CLIENT LIST ID {id}")]);
            assert_eq!(admin.receive(), "OK");
            if is_blocked(&admin.receive()) {
                return Self { sender, admin };
            }
            admin.ok("CLIENT UNPAUSE");
        }
        panic!("{command} never made its client wait");
    }

    /// Ends the pause, and returns the reply to the held command.
    pub fn release(self) -> String {
        self.release_after("PING")
    }

    /// Ends the pause and runs `command` before the held one can run, whose reply it returns.
    pub fn release_after(mut self, command: &str) -> String {
        self.admin.send(["CLIENT UNPAUSE", command]);
        self.reply()
    }

    pub fn reply(mut self) -> String {
        self.sender.receive()
    }
}
