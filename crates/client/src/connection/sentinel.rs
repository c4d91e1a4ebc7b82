//! Asking Sentinels which server is the primary.

use std::time::Duration;

use super::address::Address;
use super::connector::{Connector, Greeting, log_in, watched_services};
use super::operation::Operation;
use super::reply::ReplyMap;
use super::socket::Connection;
use super::url::Sentinels;
use crate::error::{ErrorKind, Result, fail};
use crate::text::quoted;

/// Every Sentinel is asked in turn, so one that is down must not take long.
const TIMEOUT: Duration = Duration::from_secs(2);

/// What one Sentinel believes.
#[derive(Clone, PartialEq)]
pub(super) struct View {
    pub primary: Address,
    /// This rises with each failover, so the view with the highest is the latest.
    epoch: u64,
    /// Whether it is promoting a replica, and still names the primary that is to be replaced.
    pub is_promoting: bool,
}

impl View {
    /// Orders views from the oldest to the latest.
    pub fn rank(&self) -> (u64, bool) {
        (self.epoch, self.is_promoting)
    }
}

/// Returns the service's primary. All Sentinels are asked, since only the one that leads a failover
/// knows of it at first, and the old primary goes on taking writes that will be lost.
pub(super) fn find_primary(connector: &Connector, sentinels: &Sentinels) -> Result<Address> {
    let (mut views, mut failure) = (Vec::new(), None);
    for address in &sentinels.addresses {
        let opened = open(connector, sentinels, address, TIMEOUT);
        match opened.and_then(|mut connection| ask(&mut connection, sentinels)) {
            Ok(view) => views.push(view),
            Err(why) => failure = Some(why),
        }
    }
    match views.into_iter().max_by_key(View::rank) {
        Some(view) if view.is_promoting => {
            fail!(Unavailable, "a failover of {} is under way", quoted(&sentinels.service))
        }
        Some(view) => Ok(view.primary),
        None => Err(failure.expect("a URL names at least one Sentinel")),
    }
}

/// Connects to one Sentinel, and logs in.
pub(super) fn open(
    connector: &Connector,
    sentinels: &Sentinels,
    address: &Address,
    timeout: Duration,
) -> Result<Connection> {
    let mut opened = connector.open(address, connector.options.connect_timeout.min(timeout))?;
    let connection = &mut opened;
    log_in(connection, &sentinels.credentials)?;
    let greeting = match Greeting::of(connection) {
        // Sentinels that need a password often have the same one as their servers.
        Err(why) if why.kind() == ErrorKind::Authentication => {
            log_in(connection, &connector.url.credentials).and_then(|()| Greeting::of(connection))
        }
        greeting => greeting,
    };
    match greeting {
        Err(why) if why.kind() == ErrorKind::Authentication => fail!(
            Authentication,
            "the Sentinel {address} needs a password; end the URL with ?sentinel_pass=PASSWORD"
        ),
        Err(why) => Err(why),
        Ok(greeting) if greeting.is_sentinel() => Ok(opened),
        Ok(_) => fail!(InvalidArgument, "{address} is not a Sentinel; write redis://{address}"),
    }
}

/// Asks one Sentinel for its view.
pub(super) fn ask(connection: &mut Connection, sentinels: &Sentinels) -> Result<View> {
    let (service, address) = (&sentinels.service, connection.address.clone());
    // An ACL may forbid this, and the address alone will then have to do.
    let state = connection.call::<ReplyMap>(&Operation::keyless("SENTINEL MASTER", service));
    let state = state.unwrap_or_default();
    let named = Operation::keyless("SENTINEL GET-MASTER-ADDR-BY-NAME", service);
    let Some((host, port)) = connection.call::<Option<(String, u16)>>(&named)? else {
        let (service, known) = (quoted(service), watched_services(connection).join(", "));
        fail!(
            InvalidArgument,
            "the Sentinel {address} does not watch {service}; it watches: {known}"
        )
    };
    let is_failing_over =
        state.get::<String>("flags").is_some_and(|flags| flags.contains("failover_in_progress"));
    let names_old_primary =
        state.get("ip").as_ref() == Some(&host) && state.get("port") == Some(port);
    Ok(View {
        primary: address.peer(&host, port),
        epoch: state.get("config-epoch").unwrap_or(0),
        is_promoting: is_failing_over && names_old_primary,
    })
}
