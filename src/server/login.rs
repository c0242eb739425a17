//! Trying each host in turn, with TLS and without, until one takes us in.

use std::{fmt, io, path::Path, sync::mpsc, thread, time::Duration};

use postgres::{
    Client,
    config::{SslMode as Attempt, SslNegotiation},
    error::SqlState,
};
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::{Config, tls::MakeTlsConnect};

use super::{
    ServerError, Wire,
    endpoint::{Endpoint, config, endpoints, user},
    error::cause_of,
    safeguards,
    secrecy::{self, HIDDEN},
    settings::{Settings, session_defaults},
    tls::{self, OptionalTls, SslMode},
    transport::{self, HandshakeError},
};
use crate::base::finding::Journal;

/// libpq would wait for ever.
const PATIENCE: Duration = Duration::from_secs(30);

/// Asks for the password of the user that it is given.
pub type Prompt = fn(&str) -> io::Result<String>;

/// A way in to one server that has worked, and can be used again.
#[derive(Clone)]
pub struct Login {
    config: Config,
    tls: OptionalTls<MakeTlsConnector>,
    endpoint: Endpoint,
    patience: Duration,
    /// SQL that each session runs first.
    defaults: String,
    /// Whether the host, the user and the database may be parts of a password, whatever they look like.
    is_ambiguous: bool,
}

/// `None` when the server did not answer in time.
type Failure = Option<postgres::Error>;

impl Login {
    /// `dbname` counts unless `conninfo` itself has one.
    pub fn open(
        conninfo: &str,
        dbname: Option<&str>,
        prompt: Option<Prompt>,
        journal: &Journal,
    ) -> Result<(Self, Client), ServerError> {
        let mut settings = Settings::resolve(conninfo, dbname)?;
        safeguards::review(&settings, journal)?;
        match (Self::first_fitting(&settings, journal), prompt) {
            (
                Err(error @ ServerError::NoConnection { advice: NEEDS_PASSWORD, .. }),
                Some(prompt),
            ) => {
                let password = prompt(settings.shown(&user(&settings)?)).map_err(|_| error)?;
                settings.set("password", &password);
                Self::first_fitting(&settings, journal)
            }
            (outcome, _) => outcome,
        }
    }

    /// For a server that trusts whoever can reach its socket. The environment has no say.
    pub fn trusted(folder: &Path, user: &str, dbname: &str) -> Self {
        let endpoint = Endpoint::socket_in(folder);
        let mut config = endpoint.config();
        config.user(user).dbname(dbname).ssl_mode(Attempt::Disable);
        Self {
            config,
            tls: OptionalTls(None),
            endpoint,
            patience: PATIENCE,
            defaults: String::new(),
            is_ambiguous: false,
        }
    }

    pub fn to_database(&self, dbname: &str) -> Self {
        let mut other = self.clone();
        other.config.dbname(dbname);
        other
    }

    pub fn dbname(&self) -> &str {
        self.config.get_dbname().unwrap_or_default()
    }

    pub fn connect(&self) -> Result<Client, ServerError> {
        self.attempt().map_err(|failure| self.explain(&failure))
    }

    /// It belongs to the runtime that this is called in.
    pub async fn connect_wire(&self) -> Result<Wire, ServerError> {
        let connect = async {
            let tls = self.tls.clone().make_tls_connect(self.endpoint.host());
            let OptionalTls(tls) = tls.map_err(|cause| self.failed(&cause.to_string(), NO_TLS))?;
            let socket = self.endpoint.open(&self.config).await;
            let socket = socket.map_err(|cause| self.failed(&cause.to_string(), UNREACHABLE))?;
            let stream = transport::log_in(&self.config, socket, tls).await;
            let mut wire = Wire::new(stream.map_err(|error| match error {
                HandshakeError::Io(cause) => self.failed(&cause.to_string(), UNREACHABLE),
                HandshakeError::Tls(cause) => self.tls_failed(&cause),
                HandshakeError::Startup(error) => self.explain(&Some(error)),
            })?);
            if !self.defaults.is_empty() {
                wire.run(&self.defaults).await?;
            }
            Ok(wire)
        };
        tokio::time::timeout(self.patience, connect).await.map_err(|_| self.explain(&None))?
    }

    /// On a thread, since the client's own timeout ends with the TCP handshake.
    fn attempt(&self) -> Result<Client, Failure> {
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
        outcome.recv_timeout(self.patience).map_err(|_| None)?.map_err(Some)
    }

    fn first_fitting(
        settings: &Settings,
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
            let outcome = match (Self::at(endpoint, settings, journal), test) {
                (Ok(found), None) => return Ok(found),
                (Ok((login, mut client)), Some((test, is_required))) => {
                    if client.query_typed_one(&format!("SELECT {test}"), &[])?.get(0) {
                        return Ok((login, client));
                    }
                    let cause = "it is not of the kind that target_session_attrs asks for";
                    match is_required {
                        true => Err(login.failed(cause, "Name another host, or unset that.")),
                        false => Ok((login, client)),
                    }
                }
                // A server that is up and says no ends the search, as it does libpq's.
                (Err(error @ ServerError::NoConnection { advice: UNREACHABLE, .. }), _) => {
                    Err(error)
                }
                (Err(error), _) => return Err(error),
            };
            otherwise = Some(otherwise.filter(Result::is_ok).unwrap_or(outcome));
        }
        otherwise.expect("there is an endpoint")
    }

    fn at(
        endpoint: Endpoint,
        settings: &Settings,
        journal: &Journal,
    ) -> Result<(Self, Client), ServerError> {
        if endpoint.is_socket() {
            safeguards::review_for_socket(settings)?;
        }
        let mode = Some(SslMode::of(settings)?).filter(|_| !endpoint.is_socket());
        let mode = mode.unwrap_or(SslMode::Disable);
        let patience = match settings.number::<i32>("connect_timeout")? {
            None => PATIENCE,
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
            patience,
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
        // A second attempt that got no further than the first has less to tell.
        let first = failures.remove(0);

        Err(failures.pop().filter(|error| !may_depend_on_tls(error)).unwrap_or(first))
    }

    fn explain(&self, failure: &Failure) -> ServerError {
        let Some(error) = failure else {
            return self
                .failed(&format!("no answer in {} s", self.patience.as_secs()), UNREACHABLE);
        };
        let cause = match error.code() {
            Some(code) if !self.may_repeat_names() => refusal_without_names(code),
            _ => cause_of(error),
        };
        let advice = match error.code() {
            Some(&SqlState::INVALID_PASSWORD) => WRONG_PASSWORD,
            Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => NO_ENTRY,
            Some(&SqlState::INVALID_CATALOG_NAME) => {
                "Name a database that is there, with -d or dbname."
            }
            Some(&SqlState::TOO_MANY_CONNECTIONS) => "Wait for a session to end, or end one.",
            Some(&SqlState::CANNOT_CONNECT_NOW) => UNREACHABLE,
            Some(_) => "The server's log may tell more.",
            // The client tells its own errors apart by their text alone.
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

    /// Whether all that the server was sent, and so may quote, looks like nothing but names.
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

/// In place of the server's own message, which quotes names whole, cut short or word by word.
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
    "Put it in ~/.pgpass or PGPASSWORD, or run the command on a terminal to be asked.";
const WRONG_PASSWORD: &str = "Check the user, and the password in PGPASSWORD or ~/.pgpass.";
const NO_ENTRY: &str = "Check the user, sslmode, and the server's pg_hba.conf.";
const NO_TLS: &str =
    "Check sslmode and sslrootcert, and that the host is named as in its certificate.";
const NO_METHOD: &str =
    "Check channel_binding. pgstrata logs in by trust, peer, password, MD5, SCRAM or certificate.";

/// Where the server is.
impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(f)
    }
}
