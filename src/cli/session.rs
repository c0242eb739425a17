//! What every command shares: the global options, standard output, and the exit code.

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
    datadir::{Unfinished, backup::TablespaceMapping, repository::BackupRequest},
    output::{ProgressBar, json, json::JsonRecord, text},
    recovery::{ReplayOptions, Target},
    source::{ReadLimits, Throttle},
};

/// The exit code when there is a finding whose severity is error.
const DAMAGE_FOUND: u8 = 1;
/// The exit code when the command could not do its job.
const NOT_DONE: u8 = 2;

/// The options that every command accepts.
#[derive(clap::Args)]
pub struct GlobalOptions {
    /// The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]
    #[arg(short = 'D', long, global = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub pgdata: Option<PathBuf>,

    /// The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]
    #[arg(long, global = true, value_name = "LABEL", value_hint = ValueHint::Other)]
    backup: Option<String>,

    /// The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]
    #[arg(long, global = true, value_name = "NAME", value_hint = ValueHint::Other)]
    stanza: Option<String>,

    /// Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql
    #[arg(long, global = true, value_name = "CONNINFO", value_hint = ValueHint::Other)]
    #[arg(conflicts_with_all = ["pgdata", "tablespace_mapping", "backup", "stanza"])]
    pub server: Option<String>,

    /// How to read pages through --server [default: the first way that your role is allowed to use]
    #[arg(long, global = true, value_name = "WAY")]
    pub via: Option<Via>,

    /// Read only this database, given by name or OID
    #[arg(short, long, global = true, value_name = "NAME", value_hint = ValueHint::Other)]
    pub dbname: Option<String>,

    /// Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated
    #[arg(short = 'T', long, global = true, value_name = "OLD=NEW", value_hint = ValueHint::Other)]
    tablespace_mapping: Vec<TablespaceMapping>,

    /// How to treat transactions that have neither committed nor aborted [default: depends on the cluster's state]
    #[arg(long, global = true, value_name = "AS")]
    unfinished: Option<Unfinished>,

    /// Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory
    #[arg(long, global = true)]
    no_replay: bool,

    /// Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end
    #[arg(long, global = true, value_name = "TARGET", value_hint = ValueHint::Other)]
    #[arg(conflicts_with = "no_replay")]
    pub at: Option<Target>,

    /// More WAL than the cluster's own: an archive folder, a tar or a segment. May be repeated
    #[arg(long, global = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub wal: Vec<PathBuf>,

    /// The timeline to follow in the WAL [default: the cluster's timeline. For a backup, a standby or `wal`, the newest]
    #[arg(long, global = true, value_name = "N")]
    pub timeline: Option<u32>,

    /// The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR
    #[arg(long, global = true, value_name = "SIZE", default_value = "256MB")]
    pub memory: Size,

    /// The number of threads [default: one for each core]
    #[arg(short, long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// Read at most this much per second, such as 50MB, to limit the load on a server's disk
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_rate)]
    max_rate: Option<Size>,

    /// Print JSON Lines instead of text
    #[arg(long, global = true)]
    json: bool,

    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    color: ColorChoice,
}

fn parse_rate(text: &str) -> Result<Size, &'static str> {
    let rate: Size = text.trim_end_matches("/s").parse()?;
    if rate.0 >= 64 << 10 {
        Ok(rate)
    } else {
        Err("expected at least 64kB, with a unit, such as 50MB")
    }
}

/// Buffered standard output, which removes colour codes where they are not wanted.
pub type StandardOutput = BufWriter<AutoStream<io::Stdout>>;

/// One run of a command: its global options, and where its findings, notes and progress go.
pub struct CliSession {
    pub options: GlobalOptions,
    pub limits: ReadLimits,
    pub journal: Arc<Journal>,
    /// The server that `--server` names, once it has been opened.
    pub server_access: OnceCell<Arc<ServerAccess>>,
    pub progress: ProgressBar,
    findings_go_to_stderr: Cell<bool>,
    has_failed: Cell<bool>,
}

impl CliSession {
    /// Applies the options that affect the whole process: colour, and the number of threads.
    pub fn start(options: GlobalOptions) -> Self {
        match options.color {
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
            ColorChoice::Auto => {}
        }
        let throttle = options.max_rate.map_or(Throttle::NONE, |rate| Throttle::new(rate.0));
        let threads = options.jobs.map_or(0, usize::from);
        // This fails if the pool exists already, which happens only in a fuzzer's process.
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .use_current_thread()
            .build_global()
            .ok();
        Self {
            options,
            limits: ReadLimits { throttle, ..ReadLimits::default() },
            journal: Arc::default(),
            server_access: OnceCell::new(),
            progress: ProgressBar::new(),
            findings_go_to_stderr: Cell::new(false),
            has_failed: Cell::new(false),
        }
    }

    /// Whether standard output gets colour.
    pub fn has_colour(&self) -> bool {
        AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }

    /// Whether `--json` was given.
    pub fn is_json(&self) -> bool {
        self.options.json
    }

    /// Sends findings to standard error, so that they cannot be mistaken for data. With `--json`
    /// they stay on standard output.
    pub fn send_findings_to_stderr(&self) {
        self.findings_go_to_stderr.set(true);
    }

    /// Makes the exit code 1, even if no error is found.
    pub fn fail(&self) {
        self.has_failed.set(true);
    }

    /// The input that the global options name. Reading it moves the progress bar.
    pub fn input(&self) -> Input<'_> {
        Input { progress: &self.progress, ..self.input_without_progress() }
    }

    /// The input that the global options name, for a command that shows no progress bar.
    pub fn input_without_progress(&self) -> Input<'static> {
        Input {
            pgdata: self.options.pgdata.clone(),
            default_pgdata: env::var_os("PGDATA")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from),
            server: self.server_access.get().cloned(),
            dbname: self.options.dbname.clone(),
            tablespaces: self.options.tablespace_mapping.clone(),
            backup: BackupRequest {
                label: self.options.backup.clone(),
                stanza: self.options.stanza.clone(),
            },
            unfinished: self.options.unfinished,
            replay: (!self.options.no_replay).then(|| ReplayOptions {
                wal: self.options.wal.clone(),
                timeline: self.options.timeline,
                memory: self.options.memory.0,
                target: self.options.at.clone(),
            }),
            limits: self.limits.clone(),
            journal: self.journal.clone(),
            ..Input::default()
        }
    }

    /// Removes the progress bar, and lets `write` print a text report or JSON to standard output.
    pub fn print(
        &self,
        write: impl FnOnce(&mut StandardOutput) -> io::Result<()>,
    ) -> io::Result<()> {
        self.print_as(!self.is_json(), write)
    }

    /// Like [`Self::print`], but the caller says whether the output has colour codes. If it has
    /// none, the output is not searched for them, which is faster and leaves row data intact.
    pub fn print_as<E: From<io::Error>>(
        &self,
        is_styled: bool,
        write: impl FnOnce(&mut StandardOutput) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut out = self.open_stdout(is_styled);
        write(&mut out)?;
        Ok(out.flush()?)
    }

    fn open_stdout(&self, is_styled: bool) -> StandardOutput {
        self.progress.clear();
        let stream = if is_styled {
            AutoStream::auto(io::stdout())
        } else {
            AutoStream::always_ansi(io::stdout())
        };
        BufWriter::with_capacity(1 << 16, stream)
    }

    /// Prints the notes so far to standard error. A failure is ignored, because there is nowhere to
    /// report it.
    pub fn print_notes(&self) {
        let (notes, stderr) = (self.journal.take_notes(), &mut anstream::stderr());
        notes.iter().try_for_each(|note| text::journal::note(stderr, note)).ok();
    }

    /// Prints the findings, the notes and the error in `outcome`, and returns the exit code.
    pub fn finish(self, outcome: anyhow::Result<()>) -> ExitCode {
        let mut findings = self.journal.take_findings();
        findings.retain(|finding| finding.code != Code::ServerLost);
        let outcome = self.lost_server().map_or(outcome, |loss| Err(loss.clone().into()));
        let printed = self.print(|out| match self.is_json() {
            true => json::write(out, findings.iter().map(JsonRecord::Finding)),
            false if self.findings_go_to_stderr.get() => {
                text::journal::findings(&mut anstream::stderr(), &findings)
            }
            false => text::journal::findings(out, &findings),
        });
        let error = outcome.and(printed.map_err(Into::into)).err();
        let output_error = error.as_ref().and_then(|error| error.downcast_ref::<io::Error>());
        if output_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return exit_code(&findings, self.has_failed.get());
        }

        self.print_notes();
        let message = match (&error, output_error) {
            (None, _) => return exit_code(&findings, self.has_failed.get()),
            (_, Some(cause)) => format!("standard output cannot be written: {cause}"),
            (Some(error), None) => error.to_string(),
        };
        text::journal::error(&mut anstream::stderr(), &message).ok();
        NOT_DONE.into()
    }
}

fn exit_code(findings: &[Finding], has_failed: bool) -> ExitCode {
    if findings.iter().any(|finding| finding.code.is_access_failure()) {
        NOT_DONE.into()
    } else if has_failed || findings.iter().any(|finding| finding.severity == Severity::Error) {
        DAMAGE_FOUND.into()
    } else {
        ExitCode::SUCCESS
    }
}
