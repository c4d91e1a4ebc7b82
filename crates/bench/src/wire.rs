//! Sends commands that were encoded beforehand, and measures what they cost the server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Range;

use bloomline_core::Hashing;
use harness::{Client, Server, Words};

use crate::items::{MILLION, Shape, slices};

/// The items in a batch, and the commands in a pipeline.
const PER_TRIP: usize = 1000;

/// How items are packed into round trips.
#[derive(Clone, Copy)]
pub enum Packing {
    /// One command with 1,000 items.
    Batch,
    /// 1,000 commands with one item each.
    Pipeline,
    /// One command with this many lines in one argument.
    Bulk(u64),
    /// The same, with each line sent as its XXH3-64 for the seed 0.
    Hashed(u64),
}

/// About a megabyte of numbers, as the manual recommends.
pub const PIECE: Packing = Packing::Bulk(MILLION / 10);

/// One command on one server.
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pub server: &'a Server,
    /// The words before the items.
    pub command: &'a str,
    pub packing: Packing,
    pub shape: Shape,
}

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub items: u64,
    /// The sum of all the integers in the replies.
    pub trues: u64,
    pub cpu_seconds: f64,
}

impl Sample {
    /// Returns the server's CPU time for each item.
    pub fn nanoseconds(self) -> f64 {
        self.cpu_seconds * 1e9 / self.items as f64
    }
}

/// The bytes of one round trip, and the number of commands in it.
pub type Trip = (Vec<u8>, usize);

impl<'a> Lane<'a> {
    pub fn new(server: &'a Server, command: &'a str, packing: Packing) -> Self {
        Self { server, command, packing, shape: Shape::Number }
    }

    pub fn send(&self, items: Range<u64>) -> Sample {
        let len = if let Packing::Bulk(lines) | Packing::Hashed(lines) = self.packing {
            lines
        } else {
            PER_TRIP as u64
        };
        let trips: Vec<_> = slices(items.clone(), len).map(|items| self.encode(items)).collect();
        exchange(self.server, &trips, items.end - items.start)
    }

    fn encode(&self, items: Range<u64>) -> Trip {
        let count = (items.end - items.start) as usize;
        let head = |items: usize| {
            let words = || self.command.split(' ');
            let encoded = words().map(|word| format!("${}\r\n{word}\r\n", word.len()));
            format!("*{}\r\n{}", words().count() + items, encoded.collect::<String>()).into_bytes()
        };
        let (mut request, before_item, commands) = match self.packing {
            Packing::Batch => (head(count), Vec::new(), 1),
            Packing::Pipeline => (Vec::new(), head(1), count),
            Packing::Hashed(_) => {
                let (text, mut hashes) = (self.shape.lines(items), Vec::new());
                let lines: Vec<_> = text.split(|&byte| byte == b'\n').take(count).collect();
                Hashing::Narrow(0).write(&lines, &mut hashes);
                return ((self.command, hashes).command().get_packed_command(), 1);
            }
            Packing::Bulk(_) => {
                return ((self.command, self.shape.lines(items)).command().get_packed_command(), 1);
            }
        };
        let (mut item, mut length) = (Vec::new(), itoa::Buffer::new());
        for number in items {
            item.clear();
            self.shape.write(number, &mut item);
            let length = length.format(item.len()).as_bytes();
            for part in [&before_item, &b"$"[..], length, b"\r\n", &item, b"\r\n"] {
                request.extend_from_slice(part);
            }
        }
        (request, commands)
    }
}

/// Sends any commands, a fixed number in each round trip. Each counts as one item.
pub fn commands(
    server: &Server,
    per_trip: usize,
    commands: impl IntoIterator<Item = impl Words>,
) -> Sample {
    let packed: Vec<_> = commands.into_iter().map(|it| it.command().get_packed_command()).collect();
    let trips: Vec<_> = packed.chunks(per_trip).map(|it| (it.concat(), it.len())).collect();
    exchange(server, &trips, packed.len() as u64)
}

/// Sends numbers to one of Bloomline's bulk commands, and returns the sum of its counts.
pub fn bulk(server: &Server, command: &str, items: Range<u64>) -> u64 {
    slices(items, MILLION).map(|items| Lane::new(server, command, PIECE).send(items).trues).sum()
}

/// Returns the user and system time of all the server's threads.
pub fn cpu_seconds(client: &mut Client) -> f64 {
    let info: String = client.get("INFO cpu");
    let fields = info.lines().filter_map(|line| line.split_once(':'));
    let own = fields.filter(|(name, _)| ["used_cpu_sys", "used_cpu_user"].contains(name));
    own.map(|(_, seconds)| seconds.parse::<f64>().expect("seconds")).sum()
}

pub fn exchange(server: &Server, trips: &[Trip], items: u64) -> Sample {
    let mut socket = TcpStream::connect(("127.0.0.1", server.port)).expect("a connection");
    socket.set_nodelay(true).expect("no delay");
    let mut replies = BufReader::with_capacity(1 << 16, socket.try_clone().expect("a reader"));
    let (mut control, mut trues) = (server.client(), 0);

    let before = cpu_seconds(&mut control);
    for (request, commands) in trips {
        socket.write_all(request).expect("a request");
        trues += sum_of_replies(&mut replies, *commands as u64);
    }
    Sample { items, trues, cpu_seconds: cpu_seconds(&mut control) - before }
}

/// Reads the given number of replies, and panics at an error or a negative integer. A client library would take
/// longer than the server.
fn sum_of_replies(replies: &mut impl BufRead, mut left: u64) -> u64 {
    let number = |digits: &[u8]| digits.iter().fold(0, |sum, it| sum * 10 + u64::from(it - b'0'));
    let (mut line, mut sum) = (Vec::new(), 0);
    while left > 0 {
        left -= 1;
        line.clear();
        replies.read_until(b'\n', &mut line).expect("a reply");
        match line.trim_ascii_end() {
            [b'+', ..] | b"$-1" => {}
            [b':', digits @ ..] if digits[0] != b'-' => sum += number(digits),
            [b'*', digits @ ..] => left += number(digits),
            [b'$', digits @ ..] => {
                let text = &mut replies.take(number(digits) + 2);
                std::io::copy(text, &mut std::io::sink()).expect("a string");
            }
            other => panic!("the server answered {}", other.escape_ascii()),
        }
    }
    sum
}
