//! The three families of sketches. Recordings of RedisBloom pin most replies, so these tests are about
//! what it lacks or does otherwise.

mod cms;
mod long_calls;
mod shared;
mod tdigest;
mod topk;
mod windows;

use harness::Client;

pub struct Sketch {
    /// The name of its key in tests.
    pub name: &'static str,
    pub prefix: &'static str,
    pub type_name: &'static str,
    /// The command that creates it, with `@` for the key.
    pub create: &'static str,
}

#[rustfmt::skip]
pub const SKETCHES: [Sketch; 4] = [
    Sketch { name: "cms", prefix: "CMS", type_name: "CMSk-TYPE", create: "CMS.INITBYDIM @ 500 5" },
    Sketch { name: "narrow-cms", prefix: "CMS", type_name: "CMSk-TYPE", create: "CMS.INITBYDIM @ 500 5 CELL_SIZE 2" },
    Sketch { name: "topk", prefix: "TOPK", type_name: "TopK-TYPE", create: "TOPK.RESERVE @ 20 8 7 0.9" },
    Sketch { name: "tdigest", prefix: "TDIGEST", type_name: "TDIS-TYPE", create: "TDIGEST.CREATE @" },
];

/// Their windows are so long that no slice ends during a test.
#[rustfmt::skip]
pub const WINDOWED: [Sketch; 2] = [
    Sketch { name: "windowed-topk", prefix: "TOPK", type_name: "BLwtopk--", create: "TOPK.RESERVE @ 20 WINDOW 3000000000" },
    Sketch { name: "windowed-tdigest", prefix: "TDIGEST", type_name: "BLwdigest", create: "TDIGEST.CREATE @ WINDOW 3000000000" },
];

fn every_type() -> impl Iterator<Item = &'static Sketch> {
    SKETCHES.iter().chain(&WINDOWED)
}

/// Returns numbers below 10,000, of which n is about 1/n as frequent as 1.
pub fn skewed(seed: u64, len: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| (1e4_f64.powf(random.f64()) as u32).to_string()).collect()
}

impl Sketch {
    pub fn create(&self, c: &mut Client, key: &str) {
        c.ok(self.create.replace('@', key));
    }

    /// Returns RedisBloom's command that counts each item once.
    pub fn add(&self, key: &str, items: &[String]) -> String {
        match self.prefix {
            "CMS" => format!("CMS.INCRBY {key} {} 1", items.join(" 1 ")),
            prefix => format!("{prefix}.ADD {key} {}", items.join(" ")),
        }
    }

    pub fn fill(&self, c: &mut Client) {
        self.create(c, self.name);
        c.run(self.add(self.name, &skewed(1, 3000)));
    }
}

/// Makes a key of each type that RedisBloom has too.
pub fn fill_sketches(c: &mut Client) {
    SKETCHES.iter().for_each(|sketch| sketch.fill(c));
}
