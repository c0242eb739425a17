//! Logging in: trying each host in turn, with TLS and without, until one accepts the connection.

use std::{fmt, io, path::Path, sync::mpsc, thread, time::Duration};

use postgres::{
    Client,
    config::{SslMode as Attempt, SslNegotiation},
    error::SqlState,
};
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::{Config, tls::MakeTlsConnect};

use super::{
    ServerError, WireSession,
    endpoint::{Endpoint, config, endpoints, user},
    error::cause_of,
    safeguards,
    secrecy::{self, HIDDEN},
    settings::{ConnectionSettings, session_defaults},
    tls::{self, OptionalTls, SslMode},
    transport::{self, HandshakeError},
};
use crate::base::finding::Journal;

/// Used when `connect_timeout` is not set. libpq would wait for ever.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Asks the person at the terminal for the password of the role that it is given.
pub type PasswordPrompt = fn(&str) -> io::Result<String>;

/// The settings with which a login to one server succeeded. They can open more connections.
#[derive(Clone)]
pub struct Login {
    config: Config,
    tls: OptionalTls<MakeTlsConnector>,
    endpoint: Endpoint,
    timeout: Duration,
    /// SQL that each session runs first, from [`session_defaults`].
    defaults: String,
    /// Whether the host, the user and the database may be parts of a password, whatever they look like.
    is_ambiguous: bool,
}

/// Why a login failed: the client library's error, or `None` if the server did not answer in time.
type LoginFailure = Option<postgres::Error>;

impl Login {
    /// Logs in as libpq would with `conninfo`, and returns the first connection too. `dbname` is
    /// used only if `conninfo` names no database. `prompt` is called if a password is missing.
    pub fn open(
        conninfo: &str,
        dbname: Option<&str>,
        prompt: Option<PasswordPrompt>,
        journal: &Journal,
    ) -> Result<(Self, Client), ServerError> {
        let mut settings = ConnectionSettings::resolve(conninfo, dbname)?;
        safeguards::check_settings(&settings, journal)?;
        match (Self::try_hosts(&settings, journal), prompt) {
            (
                Err(error @ ServerError::NoConnection { advice: NEEDS_PASSWORD, .. }),
                Some(prompt),
            ) => {
                let password = prompt(settings.shown(&user(&settings)?)).map_err(|_| error)?;
                settings.set("password", &password);
                Self::try_hosts(&settings, journal)
            }
            (outcome, _) => outcome,
        }
    }

    /// A login through the Unix socket in `folder`, to a server with `trust` authentication. The
    /// PG* variables are ignored.
    pub fn trusted(folder: &Path, user: &str, dbname: &str) -> Self {
        let endpoint = Endpoint::socket_in(folder);
        let mut config = endpoint.config();
        config.user(user).dbname(dbname).ssl_mode(Attempt::Disable);
        Self {
            config,
            tls: OptionalTls(None),
            endpoint,
            timeout: DEFAULT_CONNECT_TIMEOUT,
            defaults: String::new(),
            is_ambiguous: false,
        }
    }

    /// The same login, for another database on the same server.
    pub fn to_database(&self, dbname: &str) -> Self {
        let mut other = self.clone();
        other.config.dbname(dbname);
        other
    }

    /// The database that connections are made to.
    pub fn dbname(&self) -> &str {
        self.config.get_dbname().unwrap_or_default()
    }

    /// Opens one more blocking connection, within `connect_timeout`.
    pub fn connect(&self) -> Result<Client, ServerError> {
        self.attempt().map_err(|failure| self.explain(&failure))
    }

    /// Opens a connection for a benchmark client. It works only in the tokio runtime that made it.
    pub async fn connect_wire(&self) -> Result<WireSession, ServerError> {
        let connect = async {
            let tls = self.tls.clone().make_tls_connect(self.endpoint.host());
            let OptionalTls(tls) = tls.map_err(|cause| self.failed(&cause.to_string(), NO_TLS))?;
            let socket = self.endpoint.open(&self.config).await;
            let socket = socket.map_err(|cause| self.failed(&cause.to_string(), UNREACHABLE))?;
            let stream = transport::log_in(&self.config, socket, tls).await;
            let mut wire = WireSession::new(stream.map_err(|error| match error {
                HandshakeError::Io(cause) => self.failed(&cause.to_string(), UNREACHABLE),
                HandshakeError::Tls(cause) => self.tls_failed(&cause),
                HandshakeError::Startup(error) => self.explain(&Some(error)),
            })?);
            if !self.defaults.is_empty() {
                wire.run(&self.defaults).await?;
            }
            Ok(wire)
        };
        tokio::time::timeout(self.timeout, connect).await.map_err(|_| self.explain(&None))?
    }

    /// Logs in once. It uses a thread, because the client library's timeout covers only the TCP
    /// handshake.
    fn attempt(&self) -> Result<Client, LoginFailure> {
        let (Self { config, tls, defaults, .. }, (sender, outcome)) =
            (self.clone(), mpsc::channel());
        thread::spawn(move || {
            let client = postgres::Config::from(config).connect(tls);
            let client = client.and_then(|mut client| match defaults.is_empty() {
                true => Ok(client),
                false => client.batch_execute(&defaults).map(|()| client),
            });
            sender.send(client).ok()
        });
        outcome.recv_timeout(self.timeout).map_err(|_| None)?.map_err(Some)
    }

    /// Logs in to the first host that is reachable and matches `target_session_attrs`.
    fn try_hosts(
        settings: &ConnectionSettings,
        journal: &Journal,
    ) -> Result<(Self, Client), ServerError> {
        let tests = [
            ("any", None),
            ("read-write", Some(("current_setting('transaction_read_only') = 'off'", true))),
            ("read-only", Some(("current_setting('transaction_read_only') = 'on'", true))),
            ("primary", Some(("NOT pg_catalog.pg_is_in_recovery()", true))),
            ("standby", Some(("pg_catalog.pg_is_in_recovery()", true))),
            ("prefer-standby", Some(("pg_catalog.pg_is_in_recovery()", false))),
        ];
        let test = settings.choice("target_session_attrs", &tests)?;
        let mut otherwise: Option<Result<_, ServerError>> = None;
        for endpoint in endpoints(settings)? {
            let outcome = match (Self::try_host(endpoint, settings, journal), test) {
                (Ok(found), None) => return Ok(found),
                (Ok((login, mut client)), Some((test, is_required))) => {
                    if client.query_typed_one(&format!("SELECT {test}"), &[])?.get(0) {
                        return Ok((login, client));
                    }
                    let cause = "the server does not match target_session_attrs";
                    match is_required {
                        true => Err(login
                            .failed(cause, "Name another host, or unset target_session_attrs.")),
                        false => Ok((login, client)),
                    }
                }
                // As in libpq, only an unreachable host lets the search go on. A refusal ends it.
                (Err(error @ ServerError::NoConnection { advice: UNREACHABLE, .. }), _) => {
                    Err(error)
                }
                (Err(error), _) => return Err(error),
            };
            otherwise = Some(otherwise.filter(Result::is_ok).unwrap_or(outcome));
        }
        otherwise.expect("there is an endpoint")
    }

    /// Logs in to one host, with each TLS attempt that `sslmode` allows.
    fn try_host(
        endpoint: Endpoint,
        settings: &ConnectionSettings,
        journal: &Journal,
    ) -> Result<(Self, Client), ServerError> {
        if endpoint.is_socket() {
            safeguards::check_socket_settings(settings)?;
        }
        let mode = Some(SslMode::of(settings)?).filter(|_| !endpoint.is_socket());
        let mode = mode.unwrap_or(SslMode::Disable);
        let timeout = match settings.number::<i32>("connect_timeout")? {
            None => DEFAULT_CONNECT_TIMEOUT,
            Some(..1) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds as u64),
        };
        let mut login = Self {
            config: config(&endpoint, settings, journal)?,
            tls: OptionalTls(
                (mode != SslMode::Disable)
                    .then(|| tls::connector(settings, mode, journal))
                    .transpose()?,
            ),
            endpoint,
            timeout,
            defaults: session_defaults(),
            is_ambiguous: settings.is_ambiguous,
        };
        let mut failures = Vec::new();
        for &attempt in mode.attempts() {
            login.config.ssl_mode(attempt);
            if attempt == Attempt::Require && tls::is_direct(settings)? {
                login.config.ssl_negotiation(SslNegotiation::Direct);
            }
            match login.attempt() {
                Ok(client) => return Ok((login, client)),
                Err(failure) => failures.push(login.explain(&failure)),
            }
            if !failures.last().is_some_and(may_depend_on_tls) {
                break;
            }
        }
        // The second error is reported only if that attempt got past TLS and pg_hba.conf.
        let first = failures.remove(0);
        Err(failures.pop().filter(|error| !may_depend_on_tls(error)).unwrap_or(first))
    }

    /// Turns a failed login into a message with advice, and without any part of a password.
    fn explain(&self, failure: &LoginFailure) -> ServerError {
        let Some(error) = failure else {
            return self.failed(&format!("no answer in {} s", self.timeout.as_secs()), UNREACHABLE);
        };
        let cause = match error.code() {
            Some(code) if !self.may_repeat_names() => refusal_without_names(code),
            _ => cause_of(error),
        };
        let advice = match error.code() {
            Some(&SqlState::INVALID_PASSWORD) => WRONG_PASSWORD,
            Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => NO_ENTRY,
            Some(&SqlState::INVALID_CATALOG_NAME) => "Name an existing database with -d or dbname.",
            Some(&SqlState::TOO_MANY_CONNECTIONS) => {
                "Wait for a session to end, or end one with pg_terminate_backend()."
            }
            Some(&SqlState::CANNOT_CONNECT_NOW) => UNREACHABLE,
            Some(_) => "The server's log may tell more.",
            // The client library's own errors can be told apart only by their text.
            None if cause == "password missing" => {
                return self.failed("it asks for a password, and none was given", NEEDS_PASSWORD);
            }
            None if error.to_string().contains("TLS") => return self.tls_failed(&cause),
            None if error.to_string().contains("authentication") => NO_METHOD,
            None => UNREACHABLE,
        };
        self.failed(&cause, advice)
    }

    fn tls_failed(&self, cause: &str) -> ServerError {
        // OpenSSL's message starts with its source file, and ends with the reason.
        match cause.rsplit_once(": ") {
            Some((_, reason)) => {
                self.failed(&format!("the server's certificate is refused: {reason}"), NO_TLS)
            }
            None => self.failed(cause, NO_TLS),
        }
    }

    /// Whether the server's message is safe to show. It may quote the user, the database and the
    /// options, so none of those may look like part of a password.
    fn may_repeat_names(&self) -> bool {
        !self.is_ambiguous
            && [self.config.get_user(), self.config.get_dbname()]
                .into_iter()
                .flatten()
                .all(secrecy::is_plain)
            && self.config.get_options().is_none_or(secrecy::are_plain_options)
    }

    fn failed(&self, cause: &str, advice: &'static str) -> ServerError {
        let user = self.config.get_user().filter(|user| secrecy::is_plain(user)).unwrap_or(HIDDEN);
        let place = match self.is_ambiguous {
            true => "the server (its name is not shown, since an unescaped @, / or ? in the URI's \
                     password may have put part of the password there)"
                .into(),
            false => format!("{} as {user}", self.endpoint.shown()),
        };
        ServerError::NoConnection { place, cause: cause.into(), advice }
    }
}

/// Whether another attempt, with TLS switched on or off, could end differently.
fn may_depend_on_tls(error: &ServerError) -> bool {
    matches!(error, ServerError::NoConnection { advice: NO_ENTRY | NO_TLS, .. })
}

/// A reason to show instead of the server's message, which may quote a misplaced password.
fn refusal_without_names(code: &SqlState) -> String {
    let reason = match *code {
        SqlState::INVALID_PASSWORD => "password authentication failed",
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
            "the role does not exist, or may not log in from here"
        }
        SqlState::INVALID_CATALOG_NAME => "the database does not exist",
        SqlState::TOO_MANY_CONNECTIONS => "there are too many connections",
        SqlState::CANNOT_CONNECT_NOW => "the server is starting up or shutting down",
        SqlState::INSUFFICIENT_PRIVILEGE => "permission is denied",
        SqlState::SYNTAX_ERROR | SqlState::UNDEFINED_OBJECT | SqlState::INVALID_PARAMETER_VALUE => {
            "the server refused one of the options"
        }
        _ => "the server refused the login",
    };
    format!(
        "{reason} (SQLSTATE {}). The server's message is not shown, since it may quote part of a password",
        code.code()
    )
}

const UNREACHABLE: &str =
    "Check the host and the port, and that the server is up and listens there.";
const NEEDS_PASSWORD: &str =
    "Put the password in ~/.pgpass or PGPASSWORD, or run the command on a terminal to be asked.";
const WRONG_PASSWORD: &str = "Check the user, and the password in PGPASSWORD or ~/.pgpass.";
const NO_ENTRY: &str = "Check the user, sslmode, and the server's pg_hba.conf.";
const NO_TLS: &str =
    "Check sslmode and sslrootcert, and that the host is named as in its certificate.";
const NO_METHOD: &str =
    "Check channel_binding. pgstrata logs in by trust, peer, password, MD5, SCRAM or certificate.";

/// Prints the server's host and port, or the path of its socket.
impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(f)
    }
}
