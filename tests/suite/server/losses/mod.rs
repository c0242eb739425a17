//! Exit 0 means whole and right: whatever a cluster has lost, a command gives the server's answer
//! or fails.

mod any_loss;
mod catalogs;
mod commits;
mod false_alarms;
mod old_values;
mod output;
mod pages;
mod start_up;

use std::{
    collections::BTreeMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use postgres::Client;

use crate::{
    check::editable_cluster::PAGE,
    run::{Outcome, json_on, on, text},
    support::{
        capture::copy_out,
        script::Sessions,
        server::{Installation, Server, rows},
    },
};

#[derive(Clone, Debug)]
enum Loss {
    /// Of these blocks, as far as the file has them.
    Zeroed(Range<usize>),
    /// To this many blocks.
    Cut(usize),
    /// A file or a folder.
    Removed,
}

/// A cluster that was shut down, with what its server said of the database `postgres`.
struct Stopped {
    server: Server,
    /// Of every relation, by name.
    files: BTreeMap<String, PathBuf>,
    /// What COPY gave for each table of the schema `public`.
    copies: BTreeMap<String, String>,
}

impl Stopped {
    /// Odd majors have checksums.
    fn after(installation: &Installation, script: &str) -> Self {
        let mut server =
            Server::init_with(installation, installation.major % 2 == 1, &["--wal-segsize=1"]);
        server.configure(match installation.major {
            12 => "wal_keep_segments = 50",
            _ => "wal_keep_size = 50MB",
        });
        server.start();
        Sessions::run(&server, script);
        let client = &mut server.connect("postgres");
        let listed = rows(
            client,
            "SELECT relname, pg_relation_filepath(oid) AS path,
                    relkind = 'r' AND relnamespace = 'public'::regnamespace AS is_table
             FROM pg_class WHERE pg_relation_filepath(oid) IS NOT NULL",
        );
        let (mut files, mut copies) = (BTreeMap::new(), BTreeMap::new());
        for relation in &listed {
            let name = text(&relation["relname"]);
            files.insert(name.into(), server.pgdata().join(text(&relation["path"])));
            // A read sets hint bits, which the tests of pg_xact must do without.
            if relation["is_table"] == true && !name.starts_with("unread") {
                copies.insert(name.into(), copy_out(client, &format!("COPY {name} TO STDOUT")));
            }
        }
        server.stop("fast");
        Self { server, files, copies }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.server.pgdata().join(path)
    }

    fn text(&self, arguments: &[&str]) -> Outcome {
        on(self.server.pgdata(), arguments)
    }

    fn json(&self, arguments: &[&str]) -> Outcome {
        json_on(self.server.pgdata(), arguments)
    }

    /// The loss lasts until the result is dropped.
    #[must_use]
    fn apply_loss(&self, path: &Path, loss: &Loss) -> RestoreOnDrop {
        let aside = tempfile::tempdir_in(self.server.home()).unwrap();
        let original = aside.path().join("original");
        fs::rename(path, &original).unwrap();
        match loss {
            Loss::Zeroed(blocks) => {
                let mut bytes = fs::read(&original).unwrap();
                let pages = bytes.chunks_mut(PAGE).take(blocks.end).skip(blocks.start);
                pages.for_each(|page| page.fill(0));
                fs::write(path, bytes).unwrap();
            }
            Loss::Cut(blocks) => {
                let mut bytes = fs::read(&original).unwrap();
                bytes.truncate(blocks * PAGE);
                fs::write(path, bytes).unwrap();
            }
            Loss::Removed => {}
        }
        RestoreOnDrop { path: path.into(), aside }
    }

    /// What `rows -o` wrote for each table of the schema `public`.
    fn export(&self) -> (Outcome, BTreeMap<String, String>) {
        let folder = tempfile::tempdir().unwrap();
        let outcome = self.text(&["rows", "-o", folder.path().to_str().unwrap()]);
        let files = fs::read_dir(&folder).unwrap().filter_map(|file| {
            let path = file.unwrap().path();
            let name = path.file_stem()?.to_str()?.split_once(".public.")?.1.to_owned();
            Some((name, fs::read_to_string(path).unwrap()))
        });
        (outcome, files.collect())
    }
}

struct RestoreOnDrop {
    path: PathBuf,
    aside: tempfile::TempDir,
}

impl Drop for RestoreOnDrop {
    fn drop(&mut self) {
        fs::rename(self.aside.path().join("original"), &self.path).unwrap();
    }
}

/// The one value that a query gives, as text.
fn value(client: &mut Client, query: &str) -> String {
    client.query_one(&format!("SELECT ({query})::text"), &[]).unwrap().get(0)
}

#[track_caller]
fn assert_finds(outcome: &Outcome, code: &str) {
    assert!(
        outcome.finding_codes().contains(&code.into()),
        "no {code}: {:?}",
        outcome.finding_codes()
    );
    assert_eq!(outcome.code, Some(1), "{}", outcome.stderr);
}

/// All that the export of a sound database with an index says on standard error.
const ONLY_ROWS_NOTE: &str = "\
note: These files have only the rows of tables. With --format sql, a restore script also makes
      sequences, keys, indexes and large objects.
";
