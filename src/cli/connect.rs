//! From the options to a server, and a way to read it.

use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

use postgres::{Client, types::Type};

use super::session::{Options, Session};
use crate::{
    base::types::printable,
    cluster::{ServerAccess, Via},
    server,
    server::{Login, PasswordPrompt, ReaderPool},
};

/// However many threads there are, so that a server in trouble is not crowded.
const MOST_CONNECTIONS: usize = 4;

impl Session {
    /// Logs in to the server that was named, or else to the one that the `PG*` variables lead to.
    pub fn log_in(&self) -> Result<(Login, Client), server::ServerError> {
        let Options { server, dbname, .. } = &self.options;
        let ask: PasswordPrompt =
            |user| rpassword::prompt_password(format!("Password for user {}: ", printable(user)));
        let prompt = io::stdin().is_terminal().then_some(ask);
        let open = |dbname| {
            Login::open(server.as_deref().unwrap_or_default(), dbname, prompt, &self.journal)
        };
        match open(dbname.as_deref()) {
            // An OID can only be looked up from another database.
            Err(error) if dbname.as_deref().is_some_and(|name| name.parse::<u32>().is_ok()) => {
                open(Some("postgres")).map_err(|_| error)
            }
            opened => opened,
        }
    }

    /// The same for the database that `-d` names, whatever the connection string does.
    pub fn switch_database(
        &self,
        readers: Arc<ReaderPool>,
    ) -> Result<Arc<ReaderPool>, server::ServerError> {
        let Some(given) = &self.options.dbname else { return Ok(readers) };
        let row = readers.row(
            "SELECT coalesce((SELECT datname::text FROM pg_database WHERE $1 IN (datname::text, oid::text)
                 ORDER BY datname::text <> $1 LIMIT 1), $1)",
            &[(given, Type::TEXT)],
        )?;
        match row.get::<_, &str>(0) {
            name if name == readers.login.dbname() => Ok(readers),
            name => Ok(Arc::new(ReaderPool::open(readers.login.to_database(name), connections())?)),
        }
    }

    pub fn names_directory(&self) -> bool {
        self.options.pgdata.is_some()
    }

    pub fn names_server(&self) -> bool {
        self.options.server.is_some()
    }

    /// `usual`, unless the user chose.
    pub fn ways(&self, usual: [Via; 2]) -> Vec<Via> {
        self.options.via.map_or(usual.into(), |via| vec![via])
    }

    /// Makes the server that was named, if any, the input.
    pub fn open_server(&self) -> anyhow::Result<()> {
        if !self.names_server() {
            anyhow::ensure!(
                self.options.via.is_none(),
                "--via needs --server.\nName the server, or leave --via out."
            );
            return Ok(());
        }
        // clap misses the conflict where the two are on either side of the command.
        anyhow::ensure!(
            !self.names_directory(),
            "-D and --server both name the input.\nGive one of them."
        );
        let (login, client) = self.log_in()?;
        let (readers, ways) = (
            Arc::new(ReaderPool::new(login, client, connections())),
            self.ways([Via::Files, Via::Pageinspect]),
        );
        let served = match ServerAccess::open(&readers, &ways, &self.limits.throttle) {
            Ok(served) if served.via() == Via::Files => served,
            _ => ServerAccess::open(&self.switch_database(readers)?, &ways, &self.limits.throttle)?,
        };
        let Options { server, dbname, .. } = &self.options;
        let conninfo = server::without_secrets(server.as_deref().unwrap_or_default());
        let options = ["--server".into(), conninfo, "--via".into(), served.via().to_string()];
        let database = dbname.iter().flat_map(|name| ["-d".into(), name.clone()]);
        self.journal.set_input_options(options.into_iter().chain(database).collect());
        self.served.get_or_init(|| Arc::new(served));
        Ok(())
    }

    /// Whatever else went wrong may have come of that.
    pub fn lost_server(&self) -> Option<&server::ServerError> {
        self.served.get()?.readers.loss()
    }
}

fn connections() -> usize {
    rayon::current_num_threads().min(MOST_CONNECTIONS)
}
