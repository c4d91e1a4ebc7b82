//! The `redis` crate, unmodified. It has methods for `BF.*`; `CF.*` goes through `cmd`.

use anyhow::Result;
use clap::Parser;
use redis::bloom::{BloomFilterDumpIterator, BloomFilterInsertOptions};
use redis::{TypedCommands, cmd};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    #[arg(long, default_value_t = 2)]
    protocol: u8,
}

fn main() -> Result<()> {
    let Options { url, protocol } = Options::parse();
    let con = &mut redis::Client::open(format!("{url}?protocol={protocol}"))?.get_connection()?;
    let keys @ [bloom, copy, cuckoo] = ["example:bloom", "example:copy", "example:cuckoo"];
    con.del(&keys)?;

    con.bf_reserve(bloom, 0.001, 1000)?;
    assert!(con.bf_add(bloom, "斗罗大陆")?);
    assert_eq!(con.bf_madd(bloom, &["辰东", "斗罗大陆"])?, [true, false]);
    let existing_only = BloomFilterInsertOptions::default().nocreate();
    assert_eq!(con.bf_insert_options(bloom, &["遮天"], existing_only)?, [true]);
    assert_eq!(con.bf_mexists(bloom, &["辰东", "我爱吃西红柿"])?, [true, false]);
    assert_eq!(con.bf_card(bloom)?, 3);
    assert_eq!(*con.bf_info(bloom)?["Capacity"], 1000.0);
    for chunk in BloomFilterDumpIterator::new(con, bloom).collect::<Vec<_>>() {
        con.bf_loadchunk(copy, chunk?)?;
    }
    assert!(con.bf_exists(copy, "辰东")?);

    cmd("CF.RESERVE").arg((cuckoo, 1000)).exec(con)?;
    assert!(cmd("CF.ADD").arg((cuckoo, "13800138000")).query::<bool>(con)?);
    assert_eq!(cmd("CF.COUNT").arg((cuckoo, "13800138000")).query::<u64>(con)?, 1);
    assert!(cmd("CF.DEL").arg((cuckoo, "13800138000")).query::<bool>(con)?);
    assert!(!cmd("CF.EXISTS").arg((cuckoo, "13800138000")).query::<bool>(con)?);

    con.del(&keys)?;
    println!("ok");
    Ok(())
}
