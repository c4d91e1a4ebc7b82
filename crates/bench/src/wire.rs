//! Sends commands that were encoded beforehand, and measures what they cost the server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::time::Instant;

use harness::{Client, Server, Words};

pub const MILLION: u64 = 1_000_000;
/// Eleven digits, like a mobile number. No stranger is ever added.
const FIRST_MEMBER: u64 = 13_000_000_000;
const STRANGERS: u64 = 2_000_000_000;

/// The items that are added, by position.
pub fn members(positions: Range<u64>) -> Range<u64> {
    FIRST_MEMBER + positions.start..FIRST_MEMBER + positions.end
}

pub fn strangers(positions: Range<u64>) -> Range<u64> {
    members(STRANGERS + positions.start..STRANGERS + positions.end)
}

/// Appends each item's digits between two texts. Counting in place is far quicker than formatting.
fn append(out: &mut Vec<u8>, items: Range<u64>, before: &[u8], after: &[u8]) {
    let mut digits = items.start.to_string().into_bytes();
    for _ in items {
        [before, &digits, after].into_iter().for_each(|part| out.extend_from_slice(part));
        for digit in digits.iter_mut().rev() {
            *digit = if *digit == b'9' { b'0' } else { *digit + 1 };
            if *digit != b'0' {
                break;
            }
        }
    }
}

pub fn lines(items: Range<u64>) -> Vec<u8> {
    let mut text = Vec::new();
    append(&mut text, items, b"", b"\n");
    text
}

pub fn slices(items: Range<u64>, len: u64) -> impl Iterator<Item = Range<u64>> {
    items.clone().step_by(len as usize).map(move |start| start..items.end.min(start + len))
}

/// How items are packed into round trips.
#[derive(Clone, Copy)]
pub enum Packing {
    /// One command with 1,000 items.
    Batch,
    /// 1,000 commands with one item each.
    Pipeline,
    /// One command with so many lines in one argument.
    Bulk(u64),
}

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub items: u64,
    pub trues: u64,
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
}

/// The bytes of one round trip, and the lines of its reply.
fn encode(command: &str, packing: Packing, items: Range<u64>) -> (Vec<u8>, usize) {
    let count = (items.end - items.start) as usize;
    let head = |items: usize| {
        let words = command.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len()));
        format!("*{}\r\n{}", command.split(' ').count() + items, words.collect::<String>())
    };
    let (mut request, before_item, reply_lines) = match packing {
        Packing::Batch => (head(count).into_bytes(), String::new(), count + 1),
        Packing::Pipeline => (Vec::new(), head(1), count),
        Packing::Bulk(_) => return ((command, lines(items)).command().get_packed_command(), 1),
    };
    append(&mut request, items, (before_item + "$11\r\n").as_bytes(), b"\r\n");
    (request, reply_lines)
}

/// User and system time of all the server's threads.
pub fn cpu_seconds(client: &mut Client) -> f64 {
    let info: String = client.get("INFO cpu");
    let fields = info.lines().filter_map(|line| line.split_once(':'));
    let own = fields.filter(|(name, _)| ["used_cpu_sys", "used_cpu_user"].contains(name));
    own.map(|(_, seconds)| seconds.parse::<f64>().expect("seconds")).sum()
}

pub fn send(server: &Server, command: &str, packing: Packing, items: Range<u64>) -> Sample {
    let per_trip = if let Packing::Bulk(lines) = packing { lines } else { 1000 };
    let trips: Vec<_> =
        slices(items.clone(), per_trip).map(|it| encode(command, packing, it)).collect();
    let mut socket = TcpStream::connect(("127.0.0.1", server.port)).expect("a connection");
    socket.set_nodelay(true).expect("no delay");
    let mut replies = BufReader::with_capacity(1 << 16, socket.try_clone().expect("a reader"));
    let (mut control, mut line, mut trues) = (server.client(), Vec::new(), 0);

    let (cpu_before, start) = (cpu_seconds(&mut control), Instant::now());
    for (request, reply_lines) in &trips {
        socket.write_all(request).expect("a request");
        for _ in 0..*reply_lines {
            line.clear();
            replies.read_until(b'\n', &mut line).expect("a reply");
            match &line[..] {
                [b'*', ..] | b":0\r\n" => {}
                [b':', digits @ .., b'\r', b'\n'] if digits[0] != b'-' => {
                    trues += digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
                }
                _ => panic!("{command} answered {}", line.escape_ascii()),
            }
        }
    }
    let wall_seconds = start.elapsed().as_secs_f64();
    let cpu_seconds = cpu_seconds(&mut control) - cpu_before;
    Sample { items: items.end - items.start, trues, cpu_seconds, wall_seconds }
}

/// Sends items to one of Bloomline's bulk commands, and returns the sum of its counts.
pub fn bulk(server: &Server, command: &str, items: Range<u64>) -> u64 {
    let packing = Packing::Bulk(MILLION / 10);
    slices(items, MILLION).map(|items| send(server, command, packing, items).trues).sum()
}
