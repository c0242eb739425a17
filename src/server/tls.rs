//! Setting up TLS as each `sslmode` asks. OpenSSL verifies the certificates, so that those which
//! libpq accepts (self-signed, version 1, named only by their subject) are accepted here too.

use std::{
    fs::{self, File},
    future,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use openssl::{
    error::ErrorStack,
    pkey::PKey,
    ssl::{SslConnector, SslConnectorBuilder, SslFiletype, SslMethod, SslVerifyMode, SslVersion},
    x509::{
        store::{X509Lookup, X509StoreBuilder},
        verify::X509VerifyFlags,
    },
};
use postgres::config::SslMode as Attempt;
use postgres_openssl::{MakeTlsConnector, TlsConnector, TlsStream};
use tokio_postgres::{
    Socket,
    tls::{MakeTlsConnect, TlsConnect},
};

use super::{ServerError, settings::ConnectionSettings};
use crate::base::finding::Journal;

/// libpq's `sslmode`, from the weakest to the strictest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// The value of `sslrootcert` that selects the system's certificate authorities.
const SYSTEM: &str = "system";

impl SslMode {
    /// Reads `sslmode`. The default is `prefer`, or `verify-full` with `sslrootcert=system`.
    pub fn of(settings: &ConnectionSettings) -> Result<Self, ServerError> {
        // Anyone can get a certificate from a public authority, so the host name must be checked.
        if settings.get("sslrootcert") == Some(SYSTEM) {
            return settings.choice("sslmode", &[("verify-full", Self::VerifyFull)]);
        }
        let modes = [
            ("prefer", Self::Prefer),
            ("disable", Self::Disable),
            ("allow", Self::Allow),
            ("require", Self::Require),
            ("verify-ca", Self::VerifyCa),
            ("verify-full", Self::VerifyFull),
        ];
        settings.choice("sslmode", &modes)
    }

    /// The client library's modes to try, in order, until one login succeeds.
    pub fn attempts(self) -> &'static [Attempt] {
        match self {
            Self::Disable => &[Attempt::Disable],
            Self::Allow => &[Attempt::Disable, Attempt::Require],
            Self::Prefer => &[Attempt::Prefer, Attempt::Disable],
            _ => &[Attempt::Require],
        }
    }
}

/// Whether `sslnegotiation` asks to start the TLS handshake without an SSLRequest.
pub fn is_direct(settings: &ConnectionSettings) -> Result<bool, ServerError> {
    settings.choice("sslnegotiation", &[("postgres", false), ("direct", true)])
}

/// A TLS connector, or `None` for `sslmode=disable`. With `NoTls` for the second case, the client
/// library's large login code would be compiled twice.
#[derive(Clone)]
pub struct OptionalTls<T>(pub Option<T>);

impl MakeTlsConnect<Socket> for OptionalTls<MakeTlsConnector> {
    type Stream = TlsStream<Socket>;
    type TlsConnect = OptionalTls<TlsConnector>;
    type Error = ErrorStack;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self::TlsConnect, ErrorStack> {
        let tls = self.0.as_mut().map(|tls| MakeTlsConnect::<Socket>::make_tls_connect(tls, host));
        tls.transpose().map(OptionalTls)
    }
}

impl TlsConnect<Socket> for OptionalTls<TlsConnector> {
    type Stream = TlsStream<Socket>;
    type Error = <TlsConnector as TlsConnect<Socket>>::Error;
    type Future = <TlsConnector as TlsConnect<Socket>>::Future;

    fn connect(self, socket: Socket) -> Self::Future {
        match self.0 {
            Some(tls) => tls.connect(socket),
            None => Box::pin(future::ready(Err("TLS is disabled".into()))),
        }
    }
}

/// Builds the TLS connector from the settings whose names start with `ssl`.
pub fn connector(
    settings: &ConnectionSettings,
    mode: SslMode,
    journal: &Journal,
) -> Result<MakeTlsConnector, ServerError> {
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    load_root_certificates(&mut builder, settings, mode)?;
    if settings.choice("sslcertmode", &[("allow", true), ("disable", false)])? {
        load_client_certificate(&mut builder, settings)?;
    }
    let version = |keyword, default| {
        let versions = [
            ("TLSv1", SslVersion::TLS1),
            ("TLSv1.1", SslVersion::TLS1_1),
            ("TLSv1.2", SslVersion::TLS1_2),
            ("TLSv1.3", SslVersion::TLS1_3),
        ];
        settings.get(keyword).map_or(Ok(default), |_| settings.choice(keyword, &versions).map(Some))
    };
    builder
        .set_min_proto_version(version("ssl_min_protocol_version", Some(SslVersion::TLS1_2))?)?;
    builder.set_max_proto_version(version("ssl_max_protocol_version", None)?)?;
    postgres_openssl::set_postgresql_alpn(&mut builder)?;

    if let Some(path) = settings.get("sslkeylogfile") {
        // As in libpq, a log that cannot be written does not stop the login.
        match File::options().append(true).create(true).mode(0o600).open(path) {
            Ok(log) => builder.set_keylog_callback(move |_, line| {
                (&log).write_all(format!("{line}\n").as_bytes()).ok();
            }),
            Err(cause) => journal.note(format!("sslkeylogfile cannot be written: {cause}.")),
        }
    }

    let sends_name = settings.get("sslsni").is_none_or(|value| value.starts_with('1'));
    let mut connector = MakeTlsConnector::new(builder.build());
    connector.set_callback(move |connection, _| {
        connection.set_verify_hostname(mode == SslMode::VerifyFull);
        connection.set_use_server_name_indication(sends_name);
        Ok(())
    });
    Ok(connector)
}

/// Loads the root certificate and the revocation lists. As in libpq, a root certificate that exists
/// is used in every mode.
fn load_root_certificates(
    builder: &mut SslConnectorBuilder,
    settings: &ConnectionSettings,
    mode: SslMode,
) -> Result<(), ServerError> {
    if settings.get("sslrootcert") == Some(SYSTEM) {
        return Ok(());
    }
    let roots = settings.path("sslrootcert", ".postgresql/root.crt");
    let Some(roots) = roots.as_deref().filter(|path| path.exists()) else {
        builder.set_verify(SslVerifyMode::NONE);
        return match mode >= SslMode::VerifyCa {
            true => Err(ServerError::settings(
                format!(
                    "there is no root certificate in {}",
                    settings.shown_path(&roots.unwrap_or_default())
                ),
                "Name one with sslrootcert, or give sslrootcert=system.",
            )),
            false => Ok(()),
        };
    };
    // The builder's own store trusts the system's authorities, so a new store is needed.
    let mut store = X509StoreBuilder::new()?;
    let lookup = store.add_lookup(X509Lookup::file())?;
    lookup.load_cert_file(roots, SslFiletype::PEM).map_err(unusable(roots))?;
    let folder = settings.get("sslcrldir");
    // ~/.postgresql/root.crl is used only if neither sslcrl nor sslcrldir is set.
    let list = settings.path("sslcrl", ".postgresql/root.crl");
    let list =
        list.filter(|path| path.exists() && (folder.is_none() || settings.get("sslcrl").is_some()));
    if let Some(list) = &list {
        lookup.load_crl_file(list, SslFiletype::PEM).map_err(unusable(list))?;
    }
    if let Some(folder) = folder {
        let lookup = store.add_lookup(X509Lookup::hash_dir())?;
        lookup.add_dir(&folder.replace('\0', ""), SslFiletype::PEM)?;
    }
    if list.is_some() || folder.is_some() {
        store.set_flags(X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL)?;
    }
    builder.set_cert_store(store.build());
    Ok(())
}

/// Loads the client certificate and its key, if there is a certificate.
fn load_client_certificate(
    builder: &mut SslConnectorBuilder,
    settings: &ConnectionSettings,
) -> Result<(), ServerError> {
    let certificate = settings.path("sslcert", ".postgresql/postgresql.crt");
    let Some(certificate) = certificate.filter(|path| path.exists()) else { return Ok(()) };
    builder.set_certificate_chain_file(&certificate).map_err(unusable(&certificate))?;
    let path = settings.path("sslkey", ".postgresql/postgresql.key").unwrap_or_default();
    let key = fs::read(&path).map_err(|cause| {
        ServerError::settings(
            format!("{}: {cause}", settings.shown_path(&path)),
            "Name the key with sslkey.",
        )
    })?;
    let password = settings.get("sslpassword").unwrap_or_default().replace('\0', "");
    PKey::private_key_from_pem_passphrase(&key, password.as_bytes())
        .and_then(|key| builder.set_private_key(&key))
        .map_err(unusable(&path))
}

fn unusable(path: &Path) -> impl Fn(ErrorStack) -> ServerError {
    move |stack| {
        let reason = stack.errors().first().and_then(|error| error.reason());
        ServerError::settings(
            format!("{} cannot be used: {}", path.display(), reason.unwrap_or("it is not PEM")),
            "The file must be in PEM format. An encrypted key needs sslpassword.",
        )
    }
}

impl From<ErrorStack> for ServerError {
    fn from(stack: ErrorStack) -> Self {
        Self::settings(format!("TLS cannot be set up: {stack}"), "Check the settings named ssl*.")
    }
}
