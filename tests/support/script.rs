//! Running SQL that needs several sessions at once.
//!
//! A statement ends with a `;` at the end of a line, outside `$$`. `:home` stands for the folder
//! around the data directory. These comments steer:
//!
//! - `-- session NAME [DATABASE]` sends what follows through that session.
//! - `-- from 14` keeps the next statement from older servers.
//! - `-- with lz4` keeps the next statement from servers that were built without that compression.
//! - `-- fails` expects the next statement to be refused.

use std::collections::HashMap;

use postgres::Client;

use super::server::Server;

/// The sessions stay as the script left them, transactions included, until this is dropped.
#[derive(Default)]
pub struct Sessions(HashMap<String, Client>);

impl Sessions {
    pub fn run(server: &Server, script: &str) -> Self {
        let mut sessions = Self::default();
        sessions.continue_with(server, script);
        sessions
    }

    pub fn continue_with(&mut self, server: &Server, script: &str) {
        let script = script.replace(":home", &server.home().display().to_string());
        let (mut session, mut database) = ("admin", "postgres");
        let (mut statement, mut applies, mut fails) = (String::new(), true, false);
        for line in script.lines().map(str::trim) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["--", "session", name] => session = name,
                ["--", "session", name, dbname] => (session, database) = (name, dbname),
                ["--", "from", major] => {
                    applies = server.installation.major >= major.parse().unwrap()
                }
                ["--", "with", method] => applies = server.has_compression(method),
                ["--", "fails"] => fails = true,
                ["--", ..] => {}
                _ => statement.extend([line, "\n"]),
            }
            if statement.ends_with(";\n") && statement.matches("$$").count() % 2 == 0 {
                let client =
                    self.0.entry(session.into()).or_insert_with(|| server.connect(database));
                if applies {
                    let outcome = client.batch_execute(&statement);
                    assert_eq!(outcome.is_err(), fails, "{statement}{outcome:?}");
                }
                (statement, applies, fails) = (String::new(), true, false);
            }
        }
        assert_eq!(statement.trim(), "", "the script ends inside a statement");
    }
}
