//! `BULKADD` and `BULKEXISTS`, for every family of filters: many items in one argument.

use bloomline_core::base::budget::Budget;
use bloomline_core::codec::lines::{BATCH, Batch, Data};
use bloomline_core::filter::Outcome;

use super::data::{FORMS, data, parse, propagate, require_hashing};
use super::dialect::Dialect;
use super::options::{Opt, ReplyForm, Syntax, Wording};
use super::target::Target;
use super::{read, readiness, refusal};
use crate::server::watch::claims;
use crate::server::{Call, Error, Limits, Result};

pub const EXISTS_OPTIONS: &[Opt] = &[FORMS[0], FORMS[1], FORMS[2], Opt::Hashed, Opt::Reply];

pub fn add_options(dialect: &Dialect) -> Vec<Opt> {
    let of_insert = dialect.insert.options.iter().filter(|&&option| option != Opt::Limit);
    EXISTS_OPTIONS.iter().chain(of_insert).copied().collect()
}

/// The reply to a bulk command, which is built batch by batch.
struct Answers<'a> {
    data: &'a Data<'a>,
    form: ReplyForm,
    /// A lookup answers true for the items that test positive, and an add for the others.
    true_if_positive: bool,
    count: u64,
    text: Vec<u8>,
}

impl<'a> Answers<'a> {
    fn new(data: &'a Data, form: ReplyForm, true_if_positive: bool) -> Self {
        Self { data, form, true_if_positive, count: 0, text: Vec::new() }
    }

    /// Makes room for the answers to a batch, before anything is done with its items.
    #[inline]
    fn make_room(&mut self, batch: &Batch, limits: &Limits) -> Result {
        let most = match self.form {
            ReplyForm::Count => return Ok(()),
            ReplyForm::Flags => batch.items.len() + batch.blanks.len(),
            _ => batch.items.iter().map(|item| item.len() + Data::FRAME_BYTES).sum(),
        };
        if self.text.capacity() - self.text.len() >= most {
            return Ok(());
        }
        let more = most.max(self.text.len() / 2);
        let grown =
            limits.allow(0, more as u64).and_then(|()| Ok(self.text.try_reserve_exact(more)?));
        grown.map_err(Error::of_working_memory)
    }

    /// Adds a batch's answers. `positive[i]` tells whether item `i` tested positive when its turn
    /// came.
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
                    self.data.write_item(item, &mut self.text);
                }
            }
        }
    }

    fn send(&self, call: &Call) -> Result {
        call.reply().check_room(self.text.len())?;
        match self.form {
            ReplyForm::Count => call.reply().count(self.count),
            _ => call.reply().bytes(&self.text),
        }
        Ok(())
    }
}

pub fn exists(call: &Call, dialect: &'static Dialect) -> Result {
    let (options, _) = parse(call, &Syntax::plain(&[], EXISTS_OPTIONS))?;
    let (data, limits) = (data(call, &options)?, Limits::of(call));
    let mut key = call.read_key(dialect.family)?;
    let (filter, now) = (read::trusted(call, &mut key)?, read::time_for(call, dialect));
    if let Some(given) = options.hashed {
        require_hashing(given, filter.hashing().filter(|_| filter.can_test_hashed()))?;
    }
    readiness::for_lookups(call, filter, &data)?;
    let (mut answers, mut found) = (Answers::new(&data, options.reply, true), [false; BATCH]);
    data.try_for_each_batch(|batch| {
        answers.make_room(batch, &limits)?;
        let found = &mut found[..batch.items.len()];
        match options.hashed {
            Some(_) => filter.test_hashed(batch.items, now, found),
            None => filter.test(batch.items, now, found),
        }
        answers.record(batch, found);
        Ok::<_, Error>(())
    })?;
    answers.send(call)
}

pub fn add(call: &Call, dialect: &'static Dialect) -> Result {
    let takes_auto = dialect.insert.wording.takes_auto_capacity;
    let wording = if takes_auto { &Wording::WITH_AUTO } else { &Wording::PLAIN };
    let known = add_options(dialect);
    let (options, rules) = parse(call, &Syntax { wording, ..Syntax::plain(&[], &known) })?;
    (dialect.check)(&options, rules)?;
    let (data, limits) = (data(call, &options)?, Limits::of(call));
    let mut target = Target::open(call, dialect, &limits)?;
    target.prepare(&options, &data, true)?;
    target.tell_repeats();
    claims::note_use(call);

    // Nobody reads the reply to a primary's command.
    let form = if rules.upstream { ReplyForm::Count } else { options.reply };
    let (mut answers, mut taken) = (Answers::new(&data, form, false), 0);
    let (mut outcomes, mut positive) = ([Outcome::Present; BATCH], [false; BATCH]);
    let stopped = data.try_for_each_batch(|batch| {
        answers.make_room(batch, &limits)?;
        let refused = target.push(batch.items, &mut outcomes[..batch.items.len()]).err();
        let outcomes = &outcomes[..refused.map_or(batch.items.len(), |refused| refused.at)];
        taken += outcomes.len();
        if let Some(refused) = refused {
            answers.count += outcomes.iter().filter(|&&it| it == Outcome::Added).count() as u64;
            return Err(refusal::of_add(dialect, refused.why));
        }
        let positive = &mut positive[..outcomes.len()];
        positive
            .iter_mut()
            .zip(outcomes)
            .for_each(|(it, &outcome)| *it = outcome != Outcome::Added);
        answers.record(batch, positive);
        Ok(())
    });

    target.commit(stopped.is_ok(), |target| {
        let mut leading = target.time_words();
        leading.extend(options.only_new.then(|| Opt::Nx.keyword().to_owned()));
        let accepted = stopped.is_err().then_some(taken);
        propagate(call, dialect.family, leading, (&options, &data), accepted);
    });
    let sent = stopped.and_then(|()| answers.send(call));
    sent.map_err(|cause| stopped_early(&cause, taken, answers.count))
}

fn stopped_early(cause: &Error, taken: usize, new: u64) -> Error {
    let text = cause.text().trim_start_matches("ERR ");
    let text = format!(
        "ERR {text}; the first {taken} items went in ({new} of them new), the rest did not"
    );
    match *cause {
        Error::Refused(why, _) => Error::Refused(why, text.into()),
        _ => text.into(),
    }
}
