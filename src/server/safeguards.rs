//! The libpq settings that pgstrata cannot honour. A setting that protects the user is an error,
//! and any other gives a note.

use super::{
    ServerError,
    settings::ConnectionSettings,
    tls::{self, SslMode},
};
use crate::base::finding::Journal;

/// Each protocol version, and whether it is later than 3.0, the only one that pgstrata speaks.
const PROTOCOL_VERSIONS: [(&str, bool); 3] = [("3.0", false), ("3.2", true), ("latest", true)];

/// Checks the settings, before any connection is made.
pub fn check_settings(settings: &ConnectionSettings, journal: &Journal) -> Result<(), ServerError> {
    if settings.get("require_auth").is_some() {
        return Err(unenforceable("require_auth"));
    }
    for (keyword, usual) in [("gssencmode", "prefer"), ("sslcertmode", "allow")] {
        if settings.choice(keyword, &[(usual, false), ("disable", false), ("require", true)])? {
            return Err(unenforceable(&format!("{keyword}=require")));
        }
    }
    settings.choice("max_protocol_version", &PROTOCOL_VERSIONS)?;
    if settings.choice("min_protocol_version", &PROTOCOL_VERSIONS)? {
        return Err(unenforceable("min_protocol_version above 3.0"));
    }
    if tls::is_direct(settings)? && SslMode::of(settings)? < SslMode::Require {
        return Err(ServerError::settings(
            "sslnegotiation=direct is set, but sslmode allows a login without TLS",
            "Set sslmode to require, verify-ca or verify-full.",
        ));
    }
    if asks_for_replication(settings)? {
        journal.note("replication is ignored: pgstrata needs an ordinary session.");
    }
    if settings.get("scram_client_key").is_some() {
        journal.note("scram_client_key is ignored: pgstrata needs the password itself.");
    }
    Ok(())
}

/// Refuses `requirepeer`, which libpq checks only on a Unix socket.
pub fn check_socket_settings(settings: &ConnectionSettings) -> Result<(), ServerError> {
    settings.get("requirepeer").map_or(Ok(()), |_| Err(unenforceable("requirepeer")))
}

/// Reads `replication`, which is `database` or any boolean that the server's `parse_bool` accepts.
fn asks_for_replication(settings: &ConnectionSettings) -> Result<bool, ServerError> {
    let value = settings.get("replication").unwrap_or("0").to_ascii_lowercase();
    let is_start_of =
        |words: [&str; 4]| value != "o" && words.iter().any(|word| word.starts_with(&value));
    match is_start_of(["true", "yes", "on", "1"]) || value == "database" {
        false if !is_start_of(["false", "no", "off", "0"]) => Err(ServerError::settings(
            "replication must be true, false or database",
            "Leave it out.",
        )),
        is_asked => Ok(is_asked),
    }
}

fn unenforceable(setting: &str) -> ServerError {
    ServerError::settings(
        format!("{setting} is set, and pgstrata cannot enforce it"),
        "Unset it for this command, if that is safe here.",
    )
}
