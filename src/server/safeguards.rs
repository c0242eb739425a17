//! The settings of libpq's that pgstrata cannot honour. One that protects the user is refused by name.

use super::{
    ServerError,
    settings::Settings,
    tls::{self, SslMode},
};
use crate::base::finding::Journal;

/// Each with whether it is later than 3.0, the only version that pgstrata speaks.
const PROTOCOL_VERSIONS: [(&str, bool); 3] = [("3.0", false), ("3.2", true), ("latest", true)];

/// Before any server is asked.
pub fn review(settings: &Settings, journal: &Journal) -> Result<(), ServerError> {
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

/// libpq checks `requirepeer` only on a Unix socket.
pub fn review_for_socket(settings: &Settings) -> Result<(), ServerError> {
    settings.get("requirepeer").map_or(Ok(()), |_| Err(unenforceable("requirepeer")))
}

/// The server takes `database`, or what `parse_bool` does.
fn asks_for_replication(settings: &Settings) -> Result<bool, ServerError> {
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
