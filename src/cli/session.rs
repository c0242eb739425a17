//! What every command shares: the options for input and output, and the way a run ends.

use std::{
    cell::{Cell, OnceCell},
    env,
    io::{self, BufWriter, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use anstream::AutoStream;
use clap::{ColorChoice, ValueHint};
use postgres::Client;

use crate::{
    cluster::{Input, Served, TablespaceMapping, Unfinished, Via},
    finding::{Code, Finding, Journal, Severity},
    output::{
        ProgressBar,
        json::{self, Record},
        text,
    },
    server::{self, Login, Prompt, Readers},
    types::printable,
};

const DAMAGE_FOUND: u8 = 1;
const NOT_DONE: u8 = 2;

/// However many threads there are, so that a server in trouble is not crowded.
const MOST_CONNECTIONS: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]
    #[arg(short = 'D', long, global = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pgdata: Option<PathBuf>,

    /// Read through a running server: a URI, keywords or a database name, as for psql
    #[arg(long, global = true, value_name = "CONNINFO", value_hint = ValueHint::Other)]
    #[arg(conflicts_with_all = ["pgdata", "tablespace_mapping"])]
    server: Option<String>,

    /// How to get at that server's pages [default: the first that is allowed]
    #[arg(long, global = true, value_name = "WAY")]
    via: Option<Via>,

    /// Only this database
    #[arg(short, long, global = true, value_name = "NAME", value_hint = ValueHint::Other)]
    dbname: Option<String>,

    /// Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated
    #[arg(short = 'T', long, global = true, value_name = "OLD=NEW", value_hint = ValueHint::Other)]
    tablespace_mapping: Vec<TablespaceMapping>,

    /// How to read transactions that have no outcome yet [default: by the cluster's state]
    #[arg(long, global = true, value_name = "AS")]
    unfinished: Option<Unfinished>,

    /// Threads [default: all cores]
    #[arg(short, long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// JSON Lines on standard output
    #[arg(long, global = true)]
    json: bool,

    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    color: ColorChoice,
}

pub type Output = BufWriter<AutoStream<io::Stdout>>;

pub struct Session {
    options: Options,
    pub journal: Arc<Journal>,
    served: OnceCell<Arc<Served>>,
    pub progress: ProgressBar,
    are_findings_apart: Cell<bool>,
}

impl Session {
    pub fn start(options: Options) -> Self {
        match options.color {
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
            ColorChoice::Auto => {}
        }
        let threads = options.jobs.map_or(0, usize::from);
        // Only a fuzzer's process has a pool already.
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .use_current_thread()
            .build_global()
            .ok();
        Self {
            options,
            journal: Arc::default(),
            served: OnceCell::new(),
            progress: ProgressBar::new(),
            are_findings_apart: Cell::new(false),
        }
    }

    /// Logs in to the server that was named, or else to the one that the `PG*` variables lead to.
    pub fn log_in(&self) -> Result<(Login, Client), server::Error> {
        let Options { server, dbname, .. } = &self.options;
        let ask: Prompt =
            |user| rpassword::prompt_password(format!("Password for user {}: ", printable(user)));
        let prompt = io::stdin().is_terminal().then_some(ask);
        Login::open(server.as_deref().unwrap_or_default(), dbname.as_deref(), prompt, &self.journal)
    }

    /// The same for the database that `-d` names, whatever the connection string does.
    pub fn switch_database(&self, readers: Arc<Readers>) -> Result<Arc<Readers>, server::Error> {
        match self.options.dbname.as_deref().filter(|&name| name != readers.login.dbname()) {
            Some(name) => {
                Ok(Arc::new(Readers::open(readers.login.to_database(name), connections())?))
            }
            None => Ok(readers),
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
            Arc::new(Readers::new(login, client, connections())),
            self.ways([Via::Files, Via::Pageinspect]),
        );
        let served = match Served::open(&readers, &ways) {
            Ok(served) if served.via() == Via::Files => served,
            _ => Served::open(&self.switch_database(readers)?, &ways)?,
        };
        self.served.get_or_init(|| Arc::new(served));
        Ok(())
    }

    /// Whatever else went wrong may have come of that.
    pub fn lost_server(&self) -> Option<&server::Error> {
        self.served.get()?.readers.loss()
    }

    pub fn has_colour(&self) -> bool {
        AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }

    pub fn is_json(&self) -> bool {
        self.options.json
    }

    /// Sends findings in text to standard error, where they cannot be taken for data.
    pub fn keep_findings_apart(&self) {
        self.are_findings_apart.set(true);
    }

    pub fn input(&self) -> Input<'_> {
        Input { progress: &self.progress, ..self.unwatched_input() }
    }

    pub fn unwatched_input(&self) -> Input<'static> {
        Input {
            pgdata: self.options.pgdata.clone(),
            default_pgdata: env::var_os("PGDATA")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from),
            server: self.served.get().cloned(),
            dbname: self.options.dbname.clone(),
            tablespaces: self.options.tablespace_mapping.clone(),
            unfinished: self.options.unfinished,
            reads_commits: false,
            journal: self.journal.clone(),
            progress: &(),
        }
    }

    /// Writes to standard output, once the progress bar is out of the way.
    pub fn print(&self, write: impl FnOnce(&mut Output) -> io::Result<()>) -> io::Result<()> {
        self.print_as(!self.is_json(), write)
    }

    /// Output that `is_styled` is searched for colour codes, unless they are wanted.
    pub fn print_as<E: From<io::Error>>(
        &self,
        is_styled: bool,
        write: impl FnOnce(&mut Output) -> Result<(), E>,
    ) -> Result<(), E> {
        self.progress.clear();
        let stream = if is_styled {
            AutoStream::auto(io::stdout())
        } else {
            AutoStream::always_ansi(io::stdout())
        };
        let mut out = BufWriter::with_capacity(1 << 16, stream);
        write(&mut out).and_then(|()| Ok(out.flush()?))
    }

    /// When standard error fails, there is nobody left to tell.
    pub fn print_notes(&self) {
        let (notes, stderr) = (self.journal.take_notes(), &mut anstream::stderr());
        notes.iter().try_for_each(|note| text::journal::note(stderr, note)).ok();
    }

    /// Prints the findings and the notes, and gives the exit code.
    pub fn finish(self, outcome: anyhow::Result<()>) -> ExitCode {
        let mut findings = self.journal.take_findings();
        findings.retain(|finding| finding.code != Code::ServerLost);
        let outcome = self.lost_server().map_or(outcome, |loss| Err(loss.clone().into()));
        let printed = self.print(|out| match self.is_json() {
            true => json::write(out, findings.iter().map(Record::Finding)),
            false if self.are_findings_apart.get() => {
                text::journal::findings(&mut anstream::stderr(), &findings)
            }
            false => text::journal::findings(out, &findings),
        });
        let error = outcome.and(printed.map_err(Into::into)).err();
        let output_error = error.as_ref().and_then(|error| error.downcast_ref::<io::Error>());
        if output_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return exit_code(&findings);
        }

        self.print_notes();
        let message = match (&error, output_error) {
            (None, _) => return exit_code(&findings),
            (_, Some(cause)) => format!("standard output cannot be written: {cause}"),
            (Some(error), None) => error.to_string(),
        };
        text::journal::refusal(&mut anstream::stderr(), &message).ok();
        NOT_DONE.into()
    }
}

fn connections() -> usize {
    rayon::current_num_threads().min(MOST_CONNECTIONS)
}

fn exit_code(findings: &[Finding]) -> ExitCode {
    if findings.iter().any(|finding| finding.code.is_obstacle()) {
        NOT_DONE.into()
    } else if findings.iter().any(|finding| finding.severity == Severity::Error) {
        DAMAGE_FOUND.into()
    } else {
        ExitCode::SUCCESS
    }
}
