//! Reading a URL. No error quotes any part of it, since any part may be a misplaced password.

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::address::Address;
use crate::error::{Error, ErrorKind, Result};

const SERVER_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// Everything that a URL says.
#[derive(Clone)]
pub(super) struct ParsedUrl {
    pub entry: Entry,
    pub security: Security,
    pub credentials: Credentials,
    pub database: i64,
}

/// Where a client starts.
#[derive(Clone)]
pub(super) enum Entry {
    /// A server, or any node of a cluster.
    Server(Address),
    Sentinels(Sentinels),
}

/// The Sentinels that watch a service, and how to log in to them.
#[derive(Clone)]
pub(super) struct Sentinels {
    pub addresses: Vec<Address>,
    pub service: String,
    pub credentials: Credentials,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Security {
    Plain,
    Tls,
    /// TLS that accepts any certificate.
    UncheckedTls,
}

#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
}

impl Credentials {
    pub fn is_empty(&self) -> bool {
        self.user.is_none() && self.password.is_none()
    }
}

fn bad_url(cause: &str) -> Error {
    let message = format!(
        "bad URL ({cause}): write redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, \
         or redis+sentinel://HOST:PORT[,HOST:PORT...]/SERVICE[/DB], with % escapes for / ? # in a \
         password"
    );
    Error::new(ErrorKind::InvalidArgument, message)
}

impl ParsedUrl {
    pub fn parse(text: &str) -> Result<Self> {
        let (url, more_hosts) = split_hosts(text)?;
        let scheme = url.scheme().strip_suffix("+sentinel");
        let (is_sentinel, scheme) = (scheme.is_some(), scheme.unwrap_or(url.scheme()));
        let security = match (scheme, url.fragment()) {
            ("rediss" | "valkeys", None) => Security::Tls,
            ("rediss" | "valkeys", Some("insecure")) => Security::UncheckedTls,
            ("redis" | "valkey", None | Some("insecure")) => Security::Plain,
            ("unix" | "redis+unix" | "valkey+unix", None) if !is_sentinel => Security::Plain,
            (_, None) => return Err(bad_url("its scheme is unknown")),
            (_, Some(_)) => return Err(bad_url("only rediss:// takes a #, as in #insecure")),
        };
        let decoded = |part: &str| percent_decode_str(part).collect::<Vec<u8>>();
        let credentials = Credentials {
            user: Some(url.username()).filter(|user| !user.is_empty()).map(decoded),
            password: url.password().map(decoded),
        };
        // Otherwise the start of the password could be taken for the address, and shown.
        if credentials.is_empty() && url.has_host() && text.contains('@') {
            return Err(bad_url("an @ follows the host"));
        }

        let mut path = url.path().split('/').filter(|segment| !segment.is_empty());
        let entry = if scheme.ends_with("unix") {
            let path = url.to_file_path().map_err(|()| bad_url("it names no socket"))?;
            Entry::Server(Address::Unix(path.into()))
        } else if is_sentinel {
            let addresses = [&url].into_iter().chain(&more_hosts);
            let service = path.next().ok_or_else(|| bad_url("it names no service"))?;
            Entry::Sentinels(Sentinels {
                addresses: addresses.map(|it| address(it, SENTINEL_PORT)).collect::<Result<_>>()?,
                service: percent_decode_str(service).decode_utf8_lossy().into_owned(),
                credentials: Credentials::default(),
            })
        } else {
            Entry::Server(address(&url, SERVER_PORT)?)
        };
        if !is_sentinel && !more_hosts.is_empty() {
            return Err(bad_url("only the Sentinel form takes several hosts"));
        }
        let database = Some(path.collect::<Vec<_>>().join("/").into_bytes());
        let database = database.filter(|path| !path.is_empty() && !scheme.ends_with("unix"));
        Self { entry, security, credentials, database: 0 }.with_parameters(&url, database)
    }

    /// Applies the parameters after the `?`. `database` is what the path gave.
    fn with_parameters(mut self, url: &Url, mut database: Option<Vec<u8>>) -> Result<Self> {
        for (name, value) in url.query_pairs() {
            let setting = match (&*name, &mut self.entry) {
                ("db", _) => &mut database,
                ("user", _) => &mut self.credentials.user,
                ("pass", _) => &mut self.credentials.password,
                ("sentinel_user", Entry::Sentinels(it)) => &mut it.credentials.user,
                ("sentinel_pass", Entry::Sentinels(it)) => &mut it.credentials.password,
                // Results are the same in both protocols.
                ("protocol", _) if matches!(&*value, "2" | "3" | "resp2" | "resp3") => continue,
                _ => {
                    return Err(bad_url(
                        "its parameters can only be db, user, pass, and for Sentinels \
                         sentinel_user and sentinel_pass",
                    ));
                }
            };
            if setting.get_or_insert_with(|| value.as_bytes().to_vec()) != value.as_bytes() {
                return Err(bad_url(&format!("it gives two values for {name}")));
            }
        }
        if let Some(digits) = database {
            let number = str::from_utf8(&digits).ok().and_then(|it| it.parse::<u32>().ok());
            self.database = number.ok_or_else(|| bad_url("its database is not a number"))?.into();
        }
        Ok(self)
    }
}

/// Parses a URL with its first host, and each of its other hosts as a URL of its own.
fn split_hosts(text: &str) -> Result<(Url, Vec<Url>)> {
    let parse = |text: &str| Url::parse(text).map_err(|why| bad_url(&why.to_string()));
    let Some(start) = text.find("://").map(|at| at + 3) else { return Ok((parse(text)?, vec![])) };
    let end = text[start..].find(['/', '?', '#']).map_or(text.len(), |at| start + at);
    let start = text[start..end].rfind('@').map_or(start, |at| start + at + 1);
    let mut hosts = text[start..end].split(',');
    let first = [&text[..start], hosts.next().unwrap_or_default(), &text[end..]].concat();
    let others = hosts.map(|host| parse(&format!("redis://{host}")));
    Ok((parse(&first)?, others.collect::<Result<_>>()?))
}

fn address(url: &Url, default_port: u16) -> Result<Address> {
    let host = match url.host().ok_or_else(|| bad_url("it names no host"))? {
        // A socket address has no brackets.
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Ok(Address::Tcp(host.into(), url.port().unwrap_or(default_port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(url: &str) -> String {
        let ParsedUrl { entry, credentials, database, .. } = ParsedUrl::parse(url).unwrap();
        let place = match entry {
            Entry::Server(address) => address.to_string(),
            Entry::Sentinels(it) => {
                it.addresses.iter().map(|it| format!("{it} ")).collect::<String>() + &it.service
            }
        };
        let [user, password] = [credentials.user, credentials.password]
            .map(|it| String::from_utf8(it.unwrap_or(b"-".to_vec())).unwrap());
        format!("{place} {database} {user} {password}")
    }

    #[test]
    fn every_part_is_read() {
        for (url, expected) in [
            ("redis://h", "h:6379 0 - -"),
            ("rediss://u:p%2F,q@[::1]:7/3/#insecure", "::1:7 3 u p/,q"),
            ("valkey://u@h/?db=2&protocol=resp3", "h:6379 2 u -"),
            ("unix:///run/a.sock?db=1&user=u&pass=p", "/run/a.sock 1 u p"),
            ("redis+sentinel://:p@a,b:1,[::1]:2/main/4", "a:26379 b:1 ::1:2 main 4 - p"),
        ] {
            assert_eq!(summary(url), expected);
        }
    }

    #[test]
    fn what_cannot_be_obeyed_is_refused_and_not_quoted() {
        for url in [
            "secret:6379",
            "redis://h/1?db=2",
            "redis://h/secret",
            "redis://h?secret=1",
            "redis://u:1/secret@h",
            "redis://secret,b",
            "redis+sentinel://secret:1",
            "redis+sentinel://a,/secret",
        ] {
            let error = ParsedUrl::parse(url).err().expect(url);
            assert!(!error.to_string().contains("secret"), "{error}");
        }
    }
}
