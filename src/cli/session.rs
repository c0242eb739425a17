//! What every command shares: the options for input and output, and the way a run ends.

use std::{
    cell::{Cell, OnceCell},
    env,
    io::{self, BufWriter, Write},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use anstream::AutoStream;
use clap::{ColorChoice, ValueHint};

use crate::{
    base::{
        finding::{Code, Finding, Journal, Severity},
        types::Size,
    },
    cluster::{Input, ServerAccess, Via},
    datadir::{Unfinished, backup::TablespaceMapping},
    output::{ProgressBar, json, json::Record, text},
    source::{ReadLimits, Throttle},
};

const DAMAGE_FOUND: u8 = 1;
const NOT_DONE: u8 = 2;

#[derive(clap::Args)]
pub struct Options {
    /// A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]
    #[arg(short = 'D', long, global = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub pgdata: Option<PathBuf>,

    /// Read through a running server: a URI, keywords or a database name, as for psql
    #[arg(long, global = true, value_name = "CONNINFO", value_hint = ValueHint::Other)]
    #[arg(conflicts_with_all = ["pgdata", "tablespace_mapping"])]
    pub server: Option<String>,

    /// How to get at that server's pages [default: the first that is allowed]
    #[arg(long, global = true, value_name = "WAY")]
    pub via: Option<Via>,

    /// Only this database
    #[arg(short, long, global = true, value_name = "NAME", value_hint = ValueHint::Other)]
    pub dbname: Option<String>,

    /// Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated
    #[arg(short = 'T', long, global = true, value_name = "OLD=NEW", value_hint = ValueHint::Other)]
    tablespace_mapping: Vec<TablespaceMapping>,

    /// How to read transactions that have no outcome yet [default: by the cluster's state]
    #[arg(long, global = true, value_name = "AS")]
    unfinished: Option<Unfinished>,

    /// Threads [default: all cores]
    #[arg(short, long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// Read no more than this in a second, such as 50MB, to spare a server's disk
    #[arg(long, global = true, value_name = "SIZE", value_parser = rate)]
    max_rate: Option<Size>,

    /// JSON Lines on standard output
    #[arg(long, global = true)]
    json: bool,

    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    color: ColorChoice,
}

fn rate(text: &str) -> Result<Size, &'static str> {
    let rate: Size = text.trim_end_matches("/s").parse()?;
    if rate.0 >= 64 << 10 {
        Ok(rate)
    } else {
        Err("expected at least 64kB, with a unit, such as 50MB")
    }
}

pub type Output = BufWriter<AutoStream<io::Stdout>>;

pub struct Session {
    pub options: Options,
    pub limits: ReadLimits,
    pub journal: Arc<Journal>,
    pub served: OnceCell<Arc<ServerAccess>>,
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
        let throttle = options.max_rate.map_or(Throttle::NONE, |rate| Throttle::new(rate.0));
        let threads = options.jobs.map_or(0, usize::from);
        // Only a fuzzer's process has a pool already.
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .use_current_thread()
            .build_global()
            .ok();
        Self {
            options,
            limits: ReadLimits { throttle, ..ReadLimits::default() },
            journal: Arc::default(),
            served: OnceCell::new(),
            progress: ProgressBar::new(),
            are_findings_apart: Cell::new(false),
        }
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
            limits: self.limits.clone(),
            journal: self.journal.clone(),
            ..Input::default()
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

fn exit_code(findings: &[Finding]) -> ExitCode {
    if findings.iter().any(|finding| finding.code.is_access_failure()) {
        NOT_DONE.into()
    } else if findings.iter().any(|finding| finding.severity == Severity::Error) {
        DAMAGE_FOUND.into()
    } else {
        ExitCode::SUCCESS
    }
}
