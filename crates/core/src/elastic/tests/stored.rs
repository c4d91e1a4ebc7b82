use super::super::END;
use super::*;

#[test]
fn a_loaded_or_cloned_table_is_the_same_and_grows_the_same() {
    for rate in [0.25, 0.01, 1e-10] {
        let precision = Precision::for_rate(rate).widening_after(2);
        for count in [0, 1, 5, 6, 127, 128, 129, 265, 266, 600, 40_000] {
            let mut table = table_of(&random_hashes(count, count as usize), precision);
            let loaded = load(&pieces_of(&table, 1500, precision), precision);
            let (mut copies, more) = ([loaded, table.try_clone().unwrap()], random_hashes(1, 700));
            assert!(copies.iter().all(|copy| copy.bytes() == table.bytes()));
            add_all(&mut table, &more, precision);
            for copy in &mut copies {
                add_all(copy, &more, precision);
                assert!(stored(copy, precision) == stored(&table, precision), "{rate}, {count}");
            }
        }
    }
}

#[test]
fn pieces_taken_under_adds_have_every_item_that_was_there_at_the_first() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let precision = Precision::for_rate([0.25, 0.001][seed as usize % 2]).widening_after(3);
        let some_hashes = |random: &mut fastrand::Rng, most: usize| {
            let ordinary = random_hashes(random.u64(..), random.usize(..most));
            [ordinary, aimed_hashes(random.u64(..), most * (seed as usize % 3) / 4, 5)].concat()
        };
        let first = some_hashes(&mut random, 6000);
        let (mut table, mut loader) = (table_of(&first, precision), Loader::new(precision));
        for turn in 0.. {
            let piece = table.piece(loader.next_position(), random.usize(1..3000), precision);
            loader.accept(&piece.unwrap().bytes).unwrap();
            // A load can itself be saved and resumed at any point.
            let mut resumed = Loader::new(precision);
            loader.pieces(2000).for_each(|piece| resumed.accept(&piece.unwrap().bytes).unwrap());
            assert_eq!(resumed.next_position(), loader.next_position());
            loader = resumed;
            if loader.next_position() == END {
                break;
            }
            // The table grows several times over at first, and then slowly enough for the dump to end.
            let more = some_hashes(&mut random, if turn % 3 == 0 && turn < 7 { 9000 } else { 40 });
            add_all(&mut table, &more, precision);
        }
        let mut copy = load(&stored(&loader.finish(), precision), precision);
        assert!(holds_all(&copy, &first) && copy.items() <= table.items());
        let later = random_hashes(seed, 5000);
        add_all(&mut copy, &later, precision);
        assert!(holds_all(&copy, &first) && holds_all(&copy, &later));
    }
}

#[test]
fn a_damaged_piece_is_refused_or_gives_a_table_that_works() {
    let (precision, mut random) = (Precision::for_rate(0.05), fastrand::Rng::with_seed(1));
    let (mut refused, later) = (0, random_hashes(2, 900));
    for hashes in [random_hashes(1, 4), random_hashes(1, 90), aimed_hashes(1, 1100, 2)] {
        let pieces = pieces_of(&table_of(&hashes, precision), 500, precision);
        for _ in 0..700 {
            let (mut loader, victim) = (Loader::new(precision), random.usize(..pieces.len()));
            let mut damaged = pieces[victim].clone();
            let at = random.usize(..damaged.len());
            match random.u8(..8) {
                0 => damaged.truncate(at),
                1 => damaged.swap(at, at / 2),
                _ => damaged[at] ^= 1 << random.u8(..8),
            }
            pieces[..victim].iter().for_each(|piece| loader.accept(piece).unwrap());
            if loader.accept(&damaged).is_err() {
                refused += 1;
                pieces[victim..].iter().for_each(|piece| loader.accept(piece).unwrap());
                assert!(pieces_of(&loader.finish(), 500, precision) == pieces);
            } else if pieces[victim + 1..].iter().all(|piece| loader.accept(piece).is_ok())
                && loader.next_position() == END
            {
                let mut table = loader.finish();
                add_all(&mut table, &later, precision);
                assert!(holds_all(&load(&stored(&table, precision), precision), &later));
            }
        }
    }
    assert!(refused > 500);
}
