//! The servers that the settings name, and the client library's configuration for each.

use std::{
    fmt, io,
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use rand::seq::SliceRandom;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::{Config, config::ChannelBinding};

use super::{
    ServerError, passfile,
    secrecy::{self, HIDDEN},
    settings::{ConnectionSettings, parsed},
    transport::Transport,
};
use crate::base::finding::Journal;

const DEFAULT_PORT: u16 = 5432;

/// libpq has one of these compiled in: most distributions the first, a build from source the second.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// With the system's default, it takes two hours to notice that a server's machine has died.
const KEEPALIVE_SECONDS: u64 = 10;

/// Where one server listens: one item each of `host`, `hostaddr` and `port`.
#[derive(Clone)]
pub struct Endpoint {
    /// A name, an address, the folder of a socket, or `@` and the name of an abstract socket.
    host: String,
    address: Option<IpAddr>,
    port: u16,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (address, port) = (self.address.map(|address| address.to_string()), self.port);
        // With `hostaddr`, a login succeeds whatever `host` says, so `host` may still be a
        // password.
        let host = address.as_ref().filter(|_| !self.has_plain_host()).unwrap_or(&self.host);
        match self.is_socket() {
            true => write!(f, "{host}/.s.PGSQL.{port}"),
            false if host.contains(':') => write!(f, "[{host}]:{port}"),
            false => write!(f, "{host}:{port}"),
        }
    }
}

impl Endpoint {
    /// The Unix socket in `folder`, with the default port.
    pub fn socket_in(folder: &Path) -> Self {
        Self { host: folder.display().to_string(), address: None, port: DEFAULT_PORT }
    }

    /// A configuration with only the host, the address, the port and the application name.
    pub fn config(&self) -> Config {
        let mut config = Config::new();
        match self.is_socket() {
            true => config.host_path(self.socket_folder()),
            false => config.host(&self.host),
        };
        config.port(self.port).application_name(env!("CARGO_PKG_NAME"));
        if let Some(address) = self.address {
            config.hostaddr(address);
        }
        config
    }

    /// The name that the server's certificate is checked against.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Connects a socket, with the keepalive and timeout settings of `config`.
    pub async fn open(&self, config: &Config) -> io::Result<Box<dyn Transport>> {
        let stream = match self.address {
            _ if self.is_socket() => {
                let path = self.socket_folder().join(format!(".s.PGSQL.{}", self.port));
                return Ok(Box::new(UnixStream::connect(path).await?));
            }
            Some(address) => TcpStream::connect((address, self.port)).await?,
            None => TcpStream::connect((self.host(), self.port)).await?,
        };
        stream.set_nodelay(true)?;
        let socket = SockRef::from(&stream);
        let probes = config.get_keepalives_interval().zip(config.get_keepalives_retries());
        if let Some((interval, retries)) = probes.filter(|_| config.get_keepalives()) {
            let keepalive = TcpKeepalive::new().with_time(config.get_keepalives_idle());
            socket.set_tcp_keepalive(&keepalive.with_interval(interval).with_retries(retries))?;
        }
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(config.get_tcp_user_timeout().copied())?;
        Ok(Box::new(stream))
    }

    /// Whether this is a Unix socket, and not a TCP port.
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with(['/', '@'])
    }

    /// Linux's abstract names start with a NUL.
    fn socket_folder(&self) -> PathBuf {
        self.host.strip_prefix('@').map_or(self.host.clone(), |name| format!("\0{name}")).into()
    }

    fn has_plain_host(&self) -> bool {
        let (address, zone) = self.host.split_once('%').unwrap_or((&self.host, ""));
        secrecy::is_plain(self.host.strip_prefix('@').unwrap_or(&self.host))
            || address.parse::<IpAddr>().is_ok() && secrecy::is_plain(zone)
            || self.host.starts_with('/') && Path::new(&self.host).is_dir()
    }

    /// The endpoint for a message about a failed login. A host that may be a password is hidden.
    pub fn shown(&self) -> String {
        match self.has_plain_host() || self.address.is_some() {
            true => self.to_string(),
            false => format!("host {HIDDEN}"),
        }
    }
}

/// The servers to try, in order. There is always at least one.
pub fn endpoints(settings: &ConnectionSettings) -> Result<Vec<Endpoint>, ServerError> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|key| settings.list(key));
    let count = hosts.len().max(addresses.len()).max(1);
    let is_matched = |list: &[&str], also| [0, count, also].contains(&list.len());
    if !(is_matched(&hosts, 0) && is_matched(&addresses, 0) && is_matched(&ports, 1)) {
        return Err(ServerError::settings(
            "host, hostaddr and port list different numbers of servers",
            "Give one port for all, or one for each.",
        ));
    }
    let endpoint = |nth: usize| {
        let [host, address, port] =
            [hosts.get(nth), addresses.get(nth), ports.get(nth).or(ports.first())]
                .map(|item| item.copied().filter(|item| !item.is_empty()));
        let port =
            port.map_or(Ok(DEFAULT_PORT), |port| parsed("port", port, "a number up to 65535"))?;
        let has_socket = |folder: &&str| Path::new(&format!("{folder}/.s.PGSQL.{port}")).exists();
        let host = host.or(address).or_else(|| SOCKET_FOLDERS.into_iter().find(has_socket));
        Ok(Endpoint {
            host: host.unwrap_or(SOCKET_FOLDERS[0]).into(),
            address: address.map(|text| parsed("hostaddr", text, "an IP address")).transpose()?,
            port,
        })
    };
    let mut all = (0..count).map(endpoint).collect::<Result<Vec<_>, ServerError>>()?;
    if settings.choice("load_balance_hosts", &[("disable", false), ("random", true)])? {
        all.shuffle(&mut rand::rng());
    }
    Ok(all)
}

/// The role to log in as: `user`, or else the name of the operating system's account.
pub fn user(settings: &ConnectionSettings) -> Result<String, ServerError> {
    settings.get("user").map(String::from).or_else(|| whoami::username().ok()).ok_or_else(|| {
        ServerError::settings(
            "this account has no name to log in with",
            "Set PGUSER, or give user=.",
        )
    })
}

/// The configuration for logging in at `endpoint`, except for TLS. The password may come from the
/// password file.
pub fn config(
    endpoint: &Endpoint,
    settings: &ConnectionSettings,
    journal: &Journal,
) -> Result<Config, ServerError> {
    let (mut config, user) = (endpoint.config(), user(settings)?);
    let dbname = settings.get("dbname").unwrap_or(&user);
    config.user(&user).dbname(dbname);
    if let Some(name) =
        settings.get("application_name").or(settings.get("fallback_application_name"))
    {
        config.application_name(name);
    }
    if let Some(options) = settings.get("options") {
        config.options(options);
    }
    let stored = || {
        let is_default = SOCKET_FOLDERS.contains(&&*endpoint.host);
        let hosts = [&*endpoint.host, if is_default { "localhost" } else { &endpoint.host }];
        let rest = [&endpoint.port.to_string(), dbname, &user];
        passfile::look_up(&settings.path("passfile", ".pgpass")?, &hosts, rest).unwrap_or_else(
            |reason| {
                journal.note(reason);
                None
            },
        )
    };
    if let Some(password) = settings.get("password").map(String::from).or_else(stored) {
        config.password(password);
    }
    let bindings = [
        ("prefer", ChannelBinding::Prefer),
        ("disable", ChannelBinding::Disable),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(settings.choice("channel_binding", &bindings)?);

    let positive = |keyword| {
        Ok::<_, ServerError>(
            settings.number::<i32>(keyword)?.filter(|&n| n > 0).map(i32::cast_unsigned),
        )
    };
    let seconds = |n: Option<u32>| Duration::from_secs(n.map_or(KEEPALIVE_SECONDS, u64::from));
    config.keepalives(settings.number::<i32>("keepalives")? != Some(0));
    config.keepalives_idle(seconds(positive("keepalives_idle")?));
    config.keepalives_interval(seconds(positive("keepalives_interval")?));
    config.keepalives_retries(positive("keepalives_count")?.unwrap_or(3));
    if let Some(milliseconds) = positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(config)
}
