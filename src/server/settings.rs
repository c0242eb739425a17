//! libpq's keywords, each from the first that has it: the connection string, the service file, the
//! environment.

use std::{
    collections::HashMap,
    env,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    str::FromStr,
};

use super::{
    Error,
    conninfo::{self, Pairs},
};

/// Each with its variable.
const KEYWORDS: [(&str, &str); 31] = [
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
    ("sslsni", "PGSSLSNI"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("gssencmode", "PGGSSENCMODE"),
];

/// To ignore one of these would be to drop a safeguard that the user asked for.
const UNSUPPORTED: [(&str, &str); 3] = [
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("sslcrldir", "PGSSLCRLDIR"),
];

const WITHOUT_EFFECT: [&str; 6] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "sslcompression",
];

const CORRECT: &str = "Correct it in the connection string, the service file or its PG* variable.";

const FILE_LIMIT: u64 = 1 << 20;

#[derive(Default)]
pub struct Settings(HashMap<String, String>);

impl Settings {
    /// `dbname` counts unless `text` has one.
    pub fn resolve(text: &str, dbname: Option<&str>) -> Result<Self, Error> {
        let mut settings = Self::default();
        let mut given = conninfo::parse(text)?;
        check_keywords(&given, "the connection string")?;
        // Within the string, the last of a keyword counts.
        given.reverse();
        settings.fill_in(given);
        settings.fill_in(dbname.map(|name| ("dbname".into(), name.into())));
        if let Some(name) = settings.get("service").map(String::from).or(variable("PGSERVICE")) {
            settings.fill_in(service(&name)?);
        }
        let variables = KEYWORDS.into_iter().chain(UNSUPPORTED);
        settings.fill_in(variables.filter_map(|(key, name)| Some((key.into(), variable(name)?))));
        match UNSUPPORTED.iter().find(|(keyword, _)| settings.get(keyword).is_some()) {
            Some((keyword, _)) => Err(Error::settings(
                format!("{keyword} is set, and pgstrata cannot enforce it"),
                "Unset it for this command, if that is safe here.",
            )),
            None => Ok(settings),
        }
    }

    fn fill_in(&mut self, pairs: impl IntoIterator<Item = (String, String)>) {
        for (keyword, value) in pairs {
            self.0.entry(keyword).or_insert(value);
        }
    }

    pub fn set(&mut self, keyword: &str, value: &str) {
        self.0.insert(keyword.into(), value.into());
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn list(&self, keyword: &str) -> Vec<&str> {
        self.get(keyword).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect())
    }

    pub fn number<N: FromStr>(&self, keyword: &str) -> Result<Option<N>, Error> {
        self.get(keyword).map(|text| parsed(keyword, text, "a whole number")).transpose()
    }

    /// The first choice is the default.
    pub fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<T, Error> {
        let text = self.get(keyword).unwrap_or(choices[0].0);
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        chosen.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            Error::settings(format!("{keyword} must be one of {}", names.join(", ")), CORRECT)
        })
    }

    /// The file that a keyword names, or else the one in the home folder.
    pub fn path(&self, keyword: &str, in_home: &str) -> Option<PathBuf> {
        self.get(keyword).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(in_home)))
    }
}

pub fn parsed<T: FromStr>(keyword: &str, text: &str, expected: &str) -> Result<T, Error> {
    text.trim()
        .parse()
        .map_err(|_| Error::settings(format!("{keyword} is not {expected}"), CORRECT))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// A file that someone typed, perhaps on Windows.
pub fn read_typed(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_LIMIT).read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn check_keywords(pairs: &Pairs, place: &str) -> Result<(), Error> {
    let known = || KEYWORDS.iter().chain(&UNSUPPORTED).map(|known| known.0).chain(WITHOUT_EFFECT);
    let Some((unknown, _)) =
        pairs.iter().find(|(keyword, _)| known().all(|known| known != keyword))
    else {
        return Ok(());
    };
    // Unless it is a slip of the pen, it may be the rest of a password.
    let cause = match known().find(|known| strsim::damerau_levenshtein(known, unknown) <= 2) {
        Some(known) => format!("{place} has a keyword that is like {known}, but is not known"),
        None => format!("{place} has a keyword that is not known"),
    };
    Err(Error::settings(cause, "The keywords are libpq's, such as host, port, dbname and user."))
}

fn service(name: &str) -> Result<Pairs, Error> {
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
        let text = read_typed(path).map_err(|cause| {
            Error::settings(format!("{place}: {cause}"), "Check the file and its permissions.")
        })?;
        if let Some(pairs) = section(&text, name, &place)? {
            check_keywords(&pairs, &place)?;
            return Ok(pairs);
        }
    }
    let files: Vec<_> = files.iter().map(|path| path.display().to_string()).collect();
    Err(Error::settings(
        format!("service {name} is in none of {}", files.join(", ")),
        "Check its name. PGSERVICEFILE can name another file.",
    ))
}

fn section(text: &str, name: &str, place: &str) -> Result<Option<Pairs>, Error> {
    let lines = text.lines().map(str::trim).zip(1..);
    let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let heading = format!("[{name}]");
    if !lines.any(|(line, _)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let pair = |(line, number): (&str, u32)| match line.split_once('=') {
        Some((keyword, value)) => Ok((keyword.trim().into(), value.trim().into())),
        None => Err(Error::settings(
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
