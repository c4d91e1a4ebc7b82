//! Command options in every wording, and the rewriting of RedisBloom's lax ones.
#![no_main]

use bloomline::commands::lax;
use bloomline::commands::options::{Opt, Request, Rules, Wording};
use bloomline_core::filter::Storage;
use bloomline_core::filter::bloom::{Bloom, ClassicBloom, Settings};
use bloomline_core::filter::counting::Counting;
use bloomline_core::filter::cuckoo::Cuckoo;
use bloomline_core::format::Family;

#[rustfmt::skip]
const OPTIONS: &[Opt] = &[
    Opt::Error, Opt::Capacity, Opt::Window, Opt::MaxIterations, Opt::BucketSize, Opt::NonScaling,
    Opt::Expansion, Opt::Ttl, Opt::Seed, Opt::Format, Opt::NoCreate, Opt::Nx, Opt::At,
    Opt::Encoding, Opt::Width, Opt::Reply, Opt::Items,
];

/// Accepted settings give a valid filter or a refusal.
fn size(request: &Request) {
    let (Some(error), Some(capacity @ 1..=0xffff_ffff_ffff)) = (request.error, request.capacity)
    else {
        return;
    };
    let (expansion, seed) = (request.expansion.unwrap_or(2), 0);
    let verdicts = [
        Bloom::skeleton(Settings { error, capacity, expansion, seed }).map(|it| it.validate()),
        ClassicBloom::skeleton(error, capacity, expansion, expansion > 0).map(|it| it.validate()),
        Cuckoo::skeleton(error, capacity, expansion, seed).map(|it| it.validate()),
        Counting::skeleton(error, capacity, seed).map(|it| it.validate()),
    ];
    verdicts.into_iter().flatten().for_each(Result::unwrap);
}

libfuzzer_sys::fuzz_target!(|input: (u8, bool, &[u8])| {
    let (choice, upstream, text) = (usize::from(input.0), input.1, input.2);
    let wording =
        [Wording::Plain, Wording::BloomInsert, Wording::CuckooReserve, Wording::CuckooInsert];
    let (rules, family) =
        (Rules { wording: wording[choice % 4], upstream }, Family::ALL[choice / 4 % 4]);
    let words: Vec<_> = text.split(|&byte| byte == b' ').collect();
    let (reserve, insert) =
        (lax::reserve(family, words[0], &words[1..]), lax::insert(family, &words));
    for words in [&words, &reserve, &insert] {
        let listed = Request::parse_insert(words, OPTIONS, rules).map(|(request, _)| request);
        for parsed in [Request::parse(words, &OPTIONS[..choice / 16 % 3], OPTIONS, rules), listed] {
            match parsed {
                Ok(request) => size(&request),
                Err(error) => assert!(format!("{error:?}").is_ascii()),
            }
        }
    }
});
