//! The value of each libpq keyword. The connection string overrides the service file, and the
//! service file overrides the environment.

use std::{
    collections::HashMap,
    env,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    str::FromStr,
};

use super::{
    ServerError,
    conninfo::{self, FORMS, KeywordPairs},
    secrecy::{self, HIDDEN},
};
use crate::base::types::sql;

/// Each keyword that pgstrata reads, with its environment variable if it has one.
const KEYWORDS: [(&str, &str); 40] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("fallback_application_name", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslpassword", ""),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkeylogfile", ""),
    ("sslsni", "PGSSLSNI"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION"),
    ("replication", ""),
    ("scram_client_key", ""),
];

/// Keywords that are accepted and ignored. Most belong to an authentication method that pgstrata
/// lacks, and the login fails if a server asks for such a method.
const WITHOUT_EFFECT: [&str; 11] = [
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "oauth_ca_file",
    "oauth_client_id",
    "oauth_client_secret",
    "oauth_issuer",
    "oauth_scope",
    "scram_server_key",
    "sslcompression",
];

/// Variables without a keyword, each with the server's parameter that it sets.
const SESSION_DEFAULTS: [(&str, &str); 3] =
    [("PGDATESTYLE", "datestyle"), ("PGTZ", "timezone"), ("PGGEQO", "geqo")];

/// The keywords that say where to log in. A password in one would be sent to DNS or to the server's
/// log.
const NAME_KEYWORDS: [&str; 6] = ["host", "hostaddr", "port", "dbname", "user", "service"];

const CORRECT_THE_VALUE: &str =
    "Correct it in the connection string, the service file or its PG* variable.";

const FILE_LIMIT: u64 = 1 << 20;

/// The values of libpq's keywords for one login, merged from all the places that can set them.
pub struct ConnectionSettings {
    values: HashMap<String, String>,
    /// Whether any of the values may be part of a password, whatever it looks like.
    pub is_ambiguous: bool,
}

impl ConnectionSettings {
    /// Merges the connection string `text`, the service file and the environment. `dbname` is used
    /// only if `text` names no database.
    pub fn resolve(text: &str, dbname: Option<&str>) -> Result<Self, ServerError> {
        let mut settings =
            Self { values: HashMap::new(), is_ambiguous: conninfo::is_ambiguous(text) };
        let mut given = with_known_keywords(conninfo::parse(text)?, "the connection string")?;
        // If the string repeats a keyword, the last value counts.
        given.reverse();
        settings.fill_in(given);
        settings.fill_in(dbname.map(|name| ("dbname".into(), name.into())));
        settings.fill_in(variable("PGSERVICE").map(|name| ("service".into(), name)));
        if let Some(name) = settings.get("service") {
            let pairs = service(name, settings.shown(name))?;
            settings.fill_in(pairs);
        }
        settings.fill_in(
            KEYWORDS.iter().filter_map(|&(key, name)| Some((key.into(), variable(name)?))),
        );
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            settings.fill_in([("sslmode".into(), "require".into())]);
        }
        settings.refuse_misplaced_password().map(|()| settings)
    }

    fn refuse_misplaced_password(&self) -> Result<(), ServerError> {
        let has_password = |keyword: &&str| {
            // A role may well be named like IAM:ann@example.com.
            let test =
                if *keyword == "host" { secrecy::has_password } else { secrecy::names_password };
            self.list(keyword).into_iter().any(test)
        };
        NAME_KEYWORDS.into_iter().find(has_password).map_or(Ok(()), |keyword| {
            Err(ServerError::settings(
                format!("the value of {keyword} seems to have a password in it"),
                "Separate keywords with spaces, or with & in a URI, and write an empty value as ''. \
                 A PG* variable takes one value, not a whole connection string.",
            ))
        })
    }

    /// Adds the keywords that have no value yet.
    fn fill_in(&mut self, pairs: impl IntoIterator<Item = (String, String)>) {
        for (keyword, value) in pairs {
            self.values.entry(keyword).or_insert(value);
        }
    }

    /// Sets a keyword, whatever value it had.
    pub fn set(&mut self, keyword: &str, value: &str) {
        self.values.insert(keyword.into(), value.into());
    }

    /// `None` if the keyword is not set, or is empty.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.values.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// `value` if it is safe to show in a message, and otherwise [`HIDDEN`].
    pub fn shown<'a>(&self, value: &'a str) -> &'a str {
        if !self.is_ambiguous && secrecy::is_plain(value) { value } else { HIDDEN }
    }

    /// Like [`Self::shown`], for a path that was not found, and so may be a misplaced password.
    pub fn shown_path<'a>(&self, path: &'a Path) -> &'a str {
        path.to_str().map_or(HIDDEN, |path| self.shown(path))
    }

    /// The items of a comma-separated value. Empty if the keyword is not set.
    pub fn list(&self, keyword: &str) -> Vec<&str> {
        self.get(keyword).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect())
    }

    /// `None` if the keyword is not set, and an error if its value is not a whole number.
    pub fn number<N: FromStr>(&self, keyword: &str) -> Result<Option<N>, ServerError> {
        self.get(keyword).map(|text| parsed(keyword, text, "a whole number")).transpose()
    }

    /// Looks the keyword's value up in `choices`, ignoring case. The first choice is the default.
    pub fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<T, ServerError> {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        Ok(choices[self.position_among(keyword, &names)?].1)
    }

    fn position_among(&self, keyword: &str, names: &[&str]) -> Result<usize, ServerError> {
        let text = self.get(keyword).unwrap_or(names[0]);
        names.iter().position(|name| name.eq_ignore_ascii_case(text)).ok_or_else(|| {
            ServerError::settings(
                format!("{keyword} must be one of {}", names.join(", ")),
                CORRECT_THE_VALUE,
            )
        })
    }

    /// The file that `keyword` names, or else the file `in_home` in the home folder.
    pub fn path(&self, keyword: &str, in_home: &str) -> Option<PathBuf> {
        self.get(keyword).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(in_home)))
    }
}

/// Parses `text`. The error says that `keyword` is not `expected`, and does not repeat the text.
pub fn parsed<T: FromStr>(keyword: &str, text: &str, expected: &str) -> Result<T, ServerError> {
    text.trim().parse().map_err(|_| {
        ServerError::settings(format!("{keyword} is not {expected}"), CORRECT_THE_VALUE)
    })
}

/// The statements that give a session the defaults that libpq would. They are not sent as start-up
/// options, which a pooler may refuse.
pub fn session_defaults() -> String {
    let statement = |&(name, parameter): &(&str, &str)| {
        let value = variable(name).filter(|value| !value.eq_ignore_ascii_case("default"))?;
        Some(format!(
            "SELECT pg_catalog.set_config('{parameter}', {}, false);",
            sql::literal(&value)
        ))
    };
    SESSION_DEFAULTS.iter().filter_map(statement).collect()
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Reads a small text file that a person wrote. It may start with a byte order mark.
pub fn read_text_file(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_LIMIT).read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Turns `requiressl` into `sslmode`, as libpq does, and refuses a keyword that libpq lacks.
fn with_known_keywords(mut pairs: KeywordPairs, place: &str) -> Result<KeywordPairs, ServerError> {
    for pair in pairs.iter_mut().filter(|(keyword, _)| keyword == "requiressl") {
        let mode = if pair.1.starts_with('1') { "require" } else { "prefer" };
        *pair = ("sslmode".into(), mode.into());
    }
    let known = || KEYWORDS.iter().map(|known| known.0).chain(WITHOUT_EFFECT);
    let Some((unknown, _)) =
        pairs.iter().find(|(keyword, _)| known().all(|known| known != keyword))
    else {
        return Ok(pairs);
    };
    if pairs.iter().any(|(_, value)| value.contains(';')) {
        let cause =
            format!("{place} has an unknown keyword. Separate keywords with spaces, not with ;");
        return Err(ServerError::settings(cause, FORMS));
    }
    // The keyword is not repeated, because it may be the rest of a password.
    let cause = match known().find(|known| strsim::damerau_levenshtein(known, unknown) <= 2) {
        Some(known) => format!("{place} has an unknown keyword that looks like {known}"),
        None => format!("{place} has an unknown keyword"),
    };
    Err(ServerError::settings(
        cause,
        "The keywords are libpq's, such as host, port, dbname and user.",
    ))
}

/// The keywords of a service, from the first service file that defines it.
fn service(name: &str, shown_name: &str) -> Result<KeywordPairs, ServerError> {
    let own = variable("PGSERVICEFILE").map(PathBuf::from);
    let own = own.or_else(|| Some(env::home_dir()?.join(".pg_service.conf")));
    // Debian's place, and the default of a build from source.
    let folders = variable("PGSYSCONFDIR").map_or_else(
        || vec!["/etc/postgresql-common".into(), "/usr/local/pgsql/etc".into()],
        |folder| vec![PathBuf::from(folder)],
    );
    let files: Vec<_> = own
        .into_iter()
        .chain(folders.iter().map(|folder| folder.join("pg_service.conf")))
        .collect();
    for path in files.iter().filter(|path| path.exists()) {
        let place = path.display().to_string();
        let text = read_text_file(path).map_err(|cause| {
            ServerError::settings(
                format!("{place}: {cause}"),
                "Check the file and its permissions.",
            )
        })?;
        if let Some(pairs) = section(&text, name, &place)? {
            return with_known_keywords(pairs, &place);
        }
    }
    let files: Vec<_> = files.iter().map(|path| path.display().to_string()).collect();
    Err(ServerError::settings(
        format!("service {shown_name} is not defined in {}", files.join(", ")),
        "Check its name. PGSERVICEFILE can name another file.",
    ))
}

/// The keywords under `[name]` in a service file, or `None` if there is no such section.
fn section(text: &str, name: &str, place: &str) -> Result<Option<KeywordPairs>, ServerError> {
    let lines = text.lines().map(str::trim).zip(1..);
    let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let heading = format!("[{name}]");
    if !lines.any(|(line, _)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let pair = |(line, number): (&str, u32)| match line.split_once('=') {
        Some((keyword, value)) => Ok((keyword.trim().into(), value.trim().into())),
        None => Err(ServerError::settings(
            format!("{place}, line {number}, is not KEYWORD=VALUE"),
            "Correct that line.",
        )),
    };
    lines
        .take_while(|(line, _)| !line.starts_with('['))
        .map(pair)
        .collect::<Result<_, _>>()
        .map(Some)
}
