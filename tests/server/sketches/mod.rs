//! The three families of sketches. Recordings of RedisBloom pin most replies, so these tests are about
//! what it lacks or does otherwise.

mod cms;
mod shared;
mod tdigest;
mod topk;

use harness::Client;

pub struct Sketch {
    /// Also the key that tests give it.
    pub name: &'static str,
    pub prefix: &'static str,
    pub type_name: &'static str,
    /// With `@` for the key.
    pub create: &'static str,
}

#[rustfmt::skip]
pub const SKETCHES: [Sketch; 4] = [
    Sketch { name: "cms", prefix: "CMS", type_name: "CMSk-TYPE", create: "CMS.INITBYDIM @ 500 5" },
    Sketch { name: "narrow-cms", prefix: "CMS", type_name: "CMSk-TYPE", create: "CMS.INITBYDIM @ 500 5 CELL_SIZE 2" },
    Sketch { name: "topk", prefix: "TOPK", type_name: "TopK-TYPE", create: "TOPK.RESERVE @ 20 8 7 0.9" },
    Sketch { name: "tdigest", prefix: "TDIGEST", type_name: "TDIS-TYPE", create: "TDIGEST.CREATE @" },
];

/// Numbers below 10,000, of which n is about 1/n as frequent as 1.
pub fn skewed(seed: u64, len: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| (1e4_f64.powf(random.f64()) as u32).to_string()).collect()
}

impl Sketch {
    pub fn create(&self, c: &mut Client, key: &str) {
        c.ok(self.create.replace('@', key));
    }

    /// RedisBloom's command that counts each item once.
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

pub fn fill_sketches(c: &mut Client) {
    SKETCHES.iter().for_each(|sketch| sketch.fill(c));
}
