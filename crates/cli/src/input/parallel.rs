//! A map over an iterator that runs on all cores, keeps the order and works only a little ahead.

use std::num::NonZeroUsize;
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::thread;

/// Reading is serial, so more workers would only hold more pieces in memory.
const MAX_WORKERS: usize = 6;

/// Applies `work` to each element of `source` on several threads, and yields the results in order.
///
/// The threads are not scoped, so that after a failure nobody waits for one that is reading a pipe.
pub fn map<I, T: Send + 'static>(
    source: impl Iterator<Item = I> + Send + 'static,
    work: impl Fn(I) -> T + Send + Sync + 'static,
) -> impl Iterator<Item = T> {
    let workers = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_WORKERS);
    let (queue, queued) = sync_channel(workers);
    let shared = Arc::new((Mutex::new((source, queue)), work));
    let spawn = |_| {
        let shared = Arc::clone(&shared);
        thread::spawn(move || {
            let (turn, work) = &*shared;
            // Each result's place in the queue is taken before the next element is read.
            let take_turn = || {
                let (source, queue) = &mut *turn.lock().ok()?;
                let (element, (answer, answered)) = (source.next()?, sync_channel(1));
                queue.send(answered).ok().map(|()| (element, answer))
            };
            while let Some((element, answer)) = take_turn() {
                let _no_longer_wanted = answer.send(work(element));
            }
        })
    };
    let mut threads: Vec<_> = (0..workers).map(spawn).collect();
    std::iter::from_fn(move || match queued.recv() {
        Ok(answered) => Some(answered.recv().expect("a worker panicked")),
        Err(_) => {
            // A panic while reading must not pass for the end of the input.
            threads.drain(..).for_each(|thread| thread.join().expect("a worker panicked"));
            None
        }
    })
}
