//! `verify`: whether two servers hold the same filters and sketches.

mod compare;
mod sketches;
mod warnings;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::report::{self, Output, counted, quoted};
use crate::server::family::{is_native, is_ours};
use crate::server::survey::Info;
use crate::server::{Endpoint, Server};

/// Compare the filters and sketches of two servers, in every database
#[derive(clap::Args)]
#[command(after_help = "Names each key that differs, and then exits with 1. A key that is being \
written can differ,\nso stop the writers for the last run.

Example:
  bloomline verify redis://old-host:6379 redis://new-host:6379")]
pub struct Verify {
    #[arg(value_name = "OLD-URL")]
    pub old: String,
    #[arg(value_name = "NEW-URL")]
    pub new: String,
}

/// For a replica to catch up, before the keys that seemed to differ are looked at again.
const PAUSE: Duration = Duration::from_millis(300);
const SECOND_LOOK_BATCH: usize = 1000;

/// The old server or the new.
struct Side {
    name: &'static str,
    endpoint: Endpoint,
    info: Info,
    is_bloomline: bool,
    settings: BTreeMap<String, String>,
    nodes: Vec<Endpoint>,
    databases: HashMap<i64, Server>,
    native_keys: u64,
}

impl Side {
    fn of(name: &'static str, mut server: Server) -> Result<Self> {
        Ok(Self {
            name,
            endpoint: server.endpoint().clone(),
            info: server.info("default")?,
            is_bloomline: server.is_bloomline()?,
            settings: server.settings()?,
            nodes: server.primaries()?,
            databases: HashMap::new(),
            native_keys: 0,
        })
    }

    fn is_cluster_replica(&self) -> bool {
        self.info.is_cluster() && self.info.is_replica()
    }

    /// A cluster's replica would otherwise send every read on to its primary.
    fn connector(&self) -> impl Fn(Endpoint) -> Result<Server> + use<> {
        let is_cluster_replica = self.is_cluster_replica();
        move |endpoint| {
            let mut server = Server::connect(endpoint)?;
            if is_cluster_replica {
                server.ask::<()>("READONLY", None::<u8>)?;
            }
            Ok(server)
        }
    }

    fn database(&mut self, number: i64) -> Result<&mut Server> {
        let connect = self.connector();
        Ok(match self.databases.entry(number) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(connect(self.endpoint.in_database(number))?),
        })
    }

    /// Visits the names of the module's keys, and counts the native ones.
    fn walk(
        sides: &mut [Self; 2],
        side: usize,
        mut visit: impl FnMut(&mut [Self; 2], i64, Vec<Vec<u8>>) -> Result<()>,
    ) -> Result<()> {
        let (nodes, connect) = (sides[side].nodes.clone(), sides[side].connector());
        Server::walk(&nodes, connect, b"*", |_, database, keys| {
            sides[side].native_keys +=
                keys.iter().filter(|it| is_native(&it.type_name)).count() as u64;
            let ours = keys.into_iter().filter(|key| is_ours(&key.type_name));
            let names: Vec<_> = ours.map(|key| key.name).collect();
            if names.is_empty() { Ok(()) } else { visit(sides, database, names) }
        })
    }
}

/// Whole clusters are compared, except that a cluster's replica is compared with the node named.
fn choose_nodes(sides: &mut [Side; 2]) -> Result<()> {
    let [old, new] = sides.each_ref().map(|side| side.info.get("run_id"));
    ensure!(old.is_empty() || old != new, "both URLs lead to the same server");
    if sides.iter().any(Side::is_cluster_replica) {
        let [old, new] = sides.each_ref().map(|side| side.info.get("master_replid"));
        ensure!(old == new, "a cluster's replica can be compared only within its own shard");
        sides.iter_mut().for_each(|side| side.nodes = vec![side.endpoint.clone()]);
    }
    let [old, new] = sides.each_ref().map(|side| side.nodes.first().map(Endpoint::to_string));
    ensure!(old != new, "both URLs lead to the same cluster; name a primary and its replica");
    Ok(())
}

pub fn run([old, new]: [Server; 2]) -> Result<()> {
    let sides = &mut [Side::of("old", old)?, Side::of("new", new)?];
    choose_nodes(sides)?;

    let (mut compared, mut suspects) = (0, BTreeMap::<i64, Vec<Vec<u8>>>::new());
    let progress = report::progress_in_keys();
    Side::walk(sides, 0, |sides, database, names| {
        compared += names.len() as u64;
        progress.set_position(compared);
        let differing = compare::differences(sides, database, &names)?;
        suspects.entry(database).or_default().extend(differing.into_iter().map(|it| it.0.to_vec()));
        Ok(())
    })?;
    Side::walk(sides, 1, |sides, database, names| {
        let old_types = sides[0].database(database)?.types(&names)?;
        let added = names.into_iter().zip(old_types).filter(|(_, old_type)| !is_ours(old_type));
        suspects.entry(database).or_default().extend(added.map(|(name, _)| name));
        Ok(())
    })?;
    drop(progress);

    let mut lines = Vec::new();
    for (database, mut names) in suspects.into_iter().filter(|(_, names)| !names.is_empty()) {
        std::thread::sleep(PAUSE);
        names.sort_unstable();
        names.dedup();
        for names in names.chunks(SECOND_LOOK_BATCH) {
            let differing = compare::differences(sides, database, names)?.into_iter();
            lines.extend(
                differing.map(|(name, how)| format!("db {database} {}: {how}", quoted(name))),
            );
        }
    }
    warnings::about(sides).iter().for_each(|text| report::message(format_args!("warning: {text}")));
    if lines.is_empty() {
        return report::print(format_args!(
            "{} compared, and none differs",
            counted(compared, "key")
        ));
    }
    let mut output = Output::open();
    let _the_exit_status_tells =
        lines.iter().try_for_each(|line| output.line(line)).and(output.close());
    anyhow::bail!("the servers differ in {}", counted(lines.len() as u64, "key"))
}
