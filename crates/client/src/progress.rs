//! How a long job tells its caller what it is doing.

/// A callback that receives a job's events, on the thread that runs the job.
pub type Progress<'a> = &'a dyn Fn(Event);

/// A step in a long job.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A stage has begun. Its total is given if it is known.
    Began(Stage, Option<u64>),
    /// The current stage has handled this many more bytes or keys.
    Advanced(u64),
    /// The current stage is over. A job that fails need not send this.
    Ended,
    /// Something happened that the user should know of. The job goes on.
    Notice(&'a str),
}

/// What a job is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It sends a filter, counted in bytes.
    Sending,
    /// It receives a filter, counted in bytes.
    Receiving,
    /// It compares two servers, counted in keys.
    Comparing,
}
