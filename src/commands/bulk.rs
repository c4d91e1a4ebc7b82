//! `BULKADD` and `BULKEXISTS`, for every family: many items in one argument.

use super::options::{Opt, ReplyForm, Request, Rules, Wording};
use super::target::Target;
use super::{Dialect, read, refusal};
use crate::server::{Call, Error, Limits, Result, Word, settings};
use bloomline_core::filter::{Outcome, Refusal};
use bloomline_core::format::bulk::{BATCH, Batch, Data};

pub const DATA_OPTIONS: &[Opt] = &[Opt::Encoding, Opt::Width, Opt::Reply];

pub fn add_options(dialect: &Dialect) -> Vec<Opt> {
    [DATA_OPTIONS, dialect.insert.options].concat()
}

fn parse(call: &Call, options: &[Opt]) -> Result<(Request, Rules)> {
    let rules = Rules { wording: Wording::Plain, upstream: call.is_upstream() };
    let words = call.args_from(2);
    Ok((Request::parse(&words[..words.len() - 1], &[], options, rules)?, rules))
}

fn data<'a>(call: &Call<'a>, request: &Request) -> Result<Data<'a>> {
    let (bytes, limit) = (call.arg(call.arity() - 1), settings::MAX_BULK_BYTES.get());
    if bytes.len() as u64 > limit && !call.is_upstream() {
        return Err(format!(
            "ERR the data is {} bytes and bf-max-bulk-bytes is {limit}; split it into pieces, for \
             example with split -C 1M",
            bytes.len()
        )
        .into());
    }
    let data = match (request.width, request.encoding) {
        (Some(_), Some(_)) => {
            return Err("ERR WIDTH is for raw records and ENCODING is for text; drop one".into());
        }
        (Some(width), None) => Data::records(bytes, width),
        (None, encoding) => Data::text(bytes, encoding.unwrap_or(encoding_rs::UTF_8)),
    };
    data.map_err(|why| format!("ERR {why}").into())
}

/// The reply, built batch by batch.
struct Answers {
    form: ReplyForm,
    /// Which items count as "true": the positive ones for a lookup, the others for an add.
    true_if_positive: bool,
    separator: &'static [u8],
    count: u64,
    text: Vec<u8>,
}

impl Answers {
    fn new(request: &Request, true_if_positive: bool) -> Self {
        let separator: &[u8] = if request.width.is_some() { b"" } else { b"\n" };
        Self { form: request.reply, true_if_positive, separator, count: 0, text: Vec::new() }
    }

    /// `positive[i]` tells whether item `i` tested positive when its turn came.
    fn record(&mut self, batch: &Batch, positive: &[bool]) {
        let true_if = self.true_if_positive;
        self.count += positive.iter().map(|&it| u16::from(it == true_if)).sum::<u16>() as u64;
        match self.form {
            ReplyForm::Count => {}
            ReplyForm::Flags => {
                let flag = |&positive: &bool| b'0' + u8::from(positive == true_if);
                let mut done = 0;
                for before in batch.blanks.iter().map(|&before| usize::from(before)) {
                    self.text.extend(positive[done..before].iter().map(flag));
                    self.text.push(b'-');
                    done = before;
                }
                self.text.extend(positive[done..].iter().map(flag));
            }
            ReplyForm::Present | ReplyForm::Absent => {
                let wanted = self.form == ReplyForm::Present;
                for (item, _) in batch.items.iter().zip(positive).filter(|(_, it)| **it == wanted) {
                    self.text.extend_from_slice(item);
                    self.text.extend_from_slice(self.separator);
                }
            }
        }
    }

    fn send(self, call: &Call) {
        match self.form {
            ReplyForm::Count => call.reply().count(self.count),
            _ => call.reply().bytes(&self.text),
        }
    }
}

pub fn exists(call: &Call, dialect: &'static Dialect) -> Result {
    let (request, _) = parse(call, DATA_OPTIONS)?;
    let data = data(call, &request)?;
    let mut key = call.read_key(1, dialect.family)?;
    let (filter, now) = (read::trusted(&mut key)?, read::time_for(call, dialect.family));
    let (mut answers, mut found) = (Answers::new(&request, true), [false; BATCH]);
    data.for_each_batch(|batch| {
        let found = &mut found[..batch.items.len()];
        filter.test(&batch.items, now, found);
        answers.record(batch, found);
    });
    answers.send(call);
    Ok(())
}

pub fn add(call: &Call, dialect: &'static Dialect) -> Result {
    let (request, rules) = parse(call, &add_options(dialect))?;
    (dialect.check)(&request, rules)?;
    let data = data(call, &request)?;
    let mut target = Target::for_adding(call, dialect, &request, || Some(data.count()))?;
    let limits = Limits::of(call);
    let how = target.adding(request.only_new, &limits);
    let filter = target.filter()?;

    let mut answers = Answers::new(&request, false);
    let (mut outcomes, mut positive) = ([Outcome::Present; BATCH], [false; BATCH]);
    let (mut taken, mut changed) = (0, false);
    let stopped = data.try_for_each_batch(|batch| {
        let refused = filter.add(&batch.items, &how, &mut outcomes[..batch.items.len()]).err();
        let outcomes = &outcomes[..refused.map_or(batch.items.len(), |refused| refused.at)];
        taken += outcomes.len();
        changed = changed || outcomes.iter().any(|outcome| outcome.changed_state());
        if let Some(refused) = refused {
            answers.count += outcomes.iter().filter(|&&it| it == Outcome::Added).count() as u64;
            return Err((batch.items[refused.at], refused.why));
        }
        let positive = &mut positive[..outcomes.len()];
        positive
            .iter_mut()
            .zip(outcomes)
            .for_each(|(it, &outcome)| *it = outcome != Outcome::Added);
        answers.record(batch, positive);
        Ok(())
    });

    if changed {
        let accepted = stopped.err().map(|(refused_item, _)| data.before(refused_item));
        propagate(call, dialect, &target, &request, accepted);
    }
    target.finish(changed);
    stopped.map_err(|(_, why)| stopped_early(dialect, why, taken, answers.count))?;
    answers.send(call);
    Ok(())
}

/// `accepted` is the data, already decoded, that went in before a refusal.
fn propagate(
    call: &Call,
    dialect: &Dialect,
    target: &Target,
    request: &Request,
    accepted: Option<&[u8]>,
) {
    if accepted.is_none() && !target.is_timed() {
        return call.replicate_verbatim();
    }
    let mut options = target.time_words();
    options.extend(request.only_new.then(|| Opt::Nx.keyword().to_owned()));
    if let Some(width) = request.width {
        options.extend([Opt::Width.keyword().to_owned(), width.to_string()]);
    } else if let Some(encoding) = request.encoding.filter(|_| accepted.is_none()) {
        options.extend([Opt::Encoding.keyword().to_owned(), encoding.name().to_owned()]);
    }
    let data = accepted.map_or(Word::Argument(call.arity() - 1), Word::Bytes);
    let words = options.iter().map(|word| word.as_str().into()).chain([data]);
    call.replicate(&format!("{}.BULKADD", dialect.family.prefix()), words);
}

fn stopped_early(dialect: &Dialect, why: Refusal, taken: usize, new: u64) -> Error {
    let cause = refusal::of_add(dialect.family, why);
    let Error::Text(cause) = cause else { return cause };
    let cause = cause.trim_start_matches("ERR ");
    format!("ERR {cause}; the first {taken} items went in ({new} of them new), the rest did not")
        .into()
}
