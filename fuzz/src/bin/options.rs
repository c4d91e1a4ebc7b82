//! The options of every family, and the rewriting of RedisBloom's lax ones.
#![no_main]

use bloomline::families::{bf, cbf, cf, wbf};
use bloomline::verbs::Dialect;
use bloomline::verbs::options::{Opt, Options, Rules, Syntax};
use bloomline_core::filter::catalog;

const OTHER_OPTIONS: Syntax = Syntax::plain(
    &[],
    &[
        Opt::Encoding,
        Opt::Width,
        Opt::Packed,
        Opt::Reply,
        Opt::MinItems,
        Opt::Items,
        Opt::Expansion,
    ],
);

/// Accepted settings give a refusal, or a filter whose header loads again.
fn design(dialect: &Dialect, request: &Options, rules: Rules) {
    let design = (dialect.check)(request, rules).and_then(|()| (dialect.design)(request, rules));
    if let Some(filter) = design.ok().flatten().and_then(|design| design.skeleton.ok()) {
        let header = filter.header().unwrap();
        (catalog::kind_of(dialect.family, &header).from_header)(&header).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(|input: (u8, bool, &[u8])| {
    let (choice, upstream, text) = input;
    let dialect =
        [&bf::DIALECT, &cf::DIALECT, &cbf::DIALECT, &wbf::DIALECT][usize::from(choice) % 4];
    let words: Vec<_> = text.split(|&byte| byte == b' ').collect();
    let (reserve, insert) = match dialect.respell.filter(|_| upstream) {
        Some(respell) => ((respell.reserve)(words[0], &words[1..]), (respell.insert)(&words)),
        None => (words.clone(), words.clone()),
    };
    let [reserving, inserting, other] = [&dialect.reserve, &dialect.insert, &OTHER_OPTIONS]
        .map(|syntax| Rules { wording: syntax.wording, upstream });
    let parsed = [
        (Options::parse(&reserve, &dialect.reserve, reserving), reserving),
        (Options::parse_insert(&insert, &dialect.insert, inserting).map(|it| it.0), inserting),
        (Options::parse(&words, &OTHER_OPTIONS, other), other),
    ];
    for (request, rules) in parsed {
        match request {
            Ok(request) => design(dialect, &request, rules),
            Err(error) => assert!(error.text().is_ascii()),
        }
    }
});
