//! RedisBloom's lax spellings, rewritten as the strict ones that mean the same.
//!
//! A RedisBloom primary or AOF passes commands on as its clients typed them. Each was accepted
//! there, so refusing or misreading it here would lose data. Bloomline's own propagated commands
//! pass through unchanged.

use bloomline_core::codec::format::Format;

use super::options::Opt;

/// RedisBloom's `RESERVE` skips unknown words, takes the first of a repeated option, and looks for
/// keywords in the whole command, even in the key's name if one is given. `words` start after the
/// key, with so many `positional` values.
pub fn reserve<'a>(
    key: Option<&'a [u8]>,
    words: &[&'a [u8]],
    positional: usize,
    options: &[Opt],
) -> Vec<&'a [u8]> {
    let Some((values, rest)) = words.split_at_checked(positional) else { return words.to_vec() };
    if let [.., keyword, name] = rest
        && Opt::Format.is_spelled(keyword)
        && Format::ALL
            .iter()
            .any(|it| *name == it.keyword().as_bytes() && !it.redisbloom_can_hold())
    {
        return words.to_vec();
    }
    let find = |option: Opt| rest.iter().position(|word| option.is_spelled(word));
    // Bloomline spells out the expansion of every filter that has one, and then the key's name is
    // only a name.
    let key = key.filter(|_| find(Opt::Expansion).is_none());
    let mut strict = values.to_vec();
    for &option in options {
        let value = match find(option) {
            _ if key.is_some_and(|key| option.is_spelled(key)) => Some(values[0]),
            Some(at) => rest.get(at + 1).copied(),
            None => continue,
        };
        strict.push(option.keyword().as_bytes());
        strict.extend(value.filter(|_| option.takes_value()));
    }
    strict
}

/// RedisBloom's `INSERT` matches options on their first letters, and takes the last of a repeated
/// one. `words` start after the key; `implied` is an option that counts as given, and `negation` tells
/// which option a word that starts with an N means.
pub fn insert<'a>(
    words: &[&'a [u8]],
    implied: Option<Opt>,
    negation: fn(&[u8]) -> Opt,
) -> Vec<&'a [u8]> {
    let mut given: Vec<(Opt, Option<&[u8]>)> = implied.map(|it| (it, None)).into_iter().collect();
    let mut rest = words;
    loop {
        match rest.split_off_first().and_then(|word| meant(word, negation)) {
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

fn meant(word: &[u8], negation: fn(&[u8]) -> Opt) -> Option<Opt> {
    let letter = |index: usize| word.get(index).map(u8::to_ascii_lowercase);
    match letter(0)? {
        b'i' => Some(Opt::Items),
        b'c' => Some(Opt::Capacity),
        b'e' if letter(1) == Some(b'r') => Some(Opt::Error),
        b'e' => Some(Opt::Expansion),
        b'n' => Some(negation(word)),
        _ => [Opt::Ttl, Opt::Seed, Opt::Format].into_iter().find(|option| option.is_spelled(word)),
    }
}
