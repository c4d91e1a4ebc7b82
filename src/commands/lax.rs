//! RedisBloom's lax spellings, rewritten as the strict ones that mean the same.
//!
//! A RedisBloom primary or AOF passes commands on as its clients typed them. Each was accepted
//! there, so refusing or misreading it here would lose data. Bloomline's own propagated commands
//! pass through unchanged.

use super::options::Opt;
use crate::server::settings;
use bloomline_core::format::Family;

/// RedisBloom's `RESERVE` skips unknown words, takes the first of a repeated option, and looks for
/// keywords in the whole command, even in the key's name. `words` start after the key.
pub fn reserve<'a>(family: Family, key: &'a [u8], words: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let (positional, options): (_, &[Opt]) = match family {
        Family::Bloom => (2, &[Opt::Expansion, Opt::NonScaling]),
        Family::Cuckoo => (1, &[Opt::BucketSize, Opt::MaxIterations, Opt::Expansion]),
        Family::Counting | Family::Window => return words.to_vec(),
    };
    let Some((values, rest)) = words.split_at_checked(positional) else { return words.to_vec() };
    if matches!(rest, [.., format, b"V1"] if Opt::Format.is_spelled(format)) {
        return words.to_vec();
    }
    let find = |option: Opt| rest.iter().position(|word| option.is_spelled(word));
    // Bloomline spells out the expansion of every filter that has one, and then the key's name is
    // only a name. So is a Bloom filter's `expansion`: a rate is no value for that option.
    let key_counts = find(Opt::Expansion).is_none()
        && !(family == Family::Bloom && Opt::Expansion.is_spelled(key));
    let mut strict = values.to_vec();
    for &option in options {
        let value = match find(option) {
            _ if key_counts && option.is_spelled(key) => Some(values[0]),
            Some(at) => rest.get(at + 1).copied(),
            None => continue,
        };
        strict.push(option.keyword().as_bytes());
        strict.extend(value.filter(|_| option.takes_value()));
    }
    strict
}

/// RedisBloom's `INSERT` matches options on their first letters, and takes the last of a repeated
/// one. `words` start after the key.
pub fn insert<'a>(family: Family, words: &[&'a [u8]]) -> Vec<&'a [u8]> {
    if family.classic().is_none() {
        return words.to_vec();
    }
    let (mut rest, mut given) = (words, Vec::<(Opt, Option<&[u8]>)>::new());
    // With this setting RedisBloom makes no filter that scales, whatever the command says.
    if family == Family::Bloom && settings::BF_EXPANSION.get() == 0 {
        given.push((Opt::NonScaling, None));
    }
    loop {
        match rest.split_off_first().and_then(|word| meant(family, word)) {
            None => return words.to_vec(),
            Some(Opt::Items) => break,
            Some(option) => {
                let value = option.takes_value().then(|| rest.split_off_first()).flatten();
                given.retain(|(earlier, _)| *earlier != option);
                given.push((option, value.copied()));
            }
        }
    }
    given.push((Opt::Items, None));
    let spelled = given.into_iter().flat_map(|(it, value)| [Some(it.keyword().as_bytes()), value]);
    spelled.flatten().chain(rest.iter().copied()).collect()
}

fn meant(family: Family, word: &[u8]) -> Option<Opt> {
    let letter = |index: usize| word.get(index).map(u8::to_ascii_lowercase);
    match (letter(0)?, family) {
        (b'i', _) => Some(Opt::Items),
        (b'c', _) => Some(Opt::Capacity),
        (b'e', _) if letter(1) == Some(b'r') => Some(Opt::Error),
        (b'e', _) => Some(Opt::Expansion),
        (b'n', Family::Bloom) if letter(2) != Some(b'c') => Some(Opt::NonScaling),
        (b'n', _) => Some(Opt::NoCreate),
        _ => [Opt::Ttl, Opt::Seed, Opt::Format].into_iter().find(|option| option.is_spelled(word)),
    }
}
