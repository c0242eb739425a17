//! Timing, and the table of results.

use std::{
    io::{self, Seek},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use comfy_table::presets;
use wait4::Wait4;

use crate::{data, floors::Floor};

const ROUNDS: usize = 9;
/// A comparison that has taken this many seconds gets no more than the fewest rounds.
const PATIENCE: f64 = 60.0;
const FEWEST_ROUNDS: usize = 3;
const ROUNDS_ALONE: usize = 5;
const MEGABYTE: f64 = (1 << 20) as f64;

pub struct Comparison<'a> {
    pub pgdata: &'a Path,
    pub arguments: &'a str,
    /// What the job has to read, for `cat`.
    pub files: &'a [PathBuf],
    pub peer_name: &'a str,
    pub peer: &'a mut dyn FnMut(),
    /// How many times as fast as the peer the job must be.
    pub floor: Option<f64>,
}

#[derive(Default)]
pub struct Table {
    lines: Vec<[String; 8]>,
    /// The `LOCPATH` of pgstrata.
    locales: Option<PathBuf>,
    /// Runs before each command that is timed.
    preparation: Option<Box<dyn Fn()>>,
}

impl Table {
    pub fn with_locales(folder: PathBuf) -> Self {
        Self { locales: Some(folder), ..Self::default() }
    }

    pub fn with_preparation(preparation: impl Fn() + 'static) -> Self {
        Self { preparation: Some(Box::new(preparation)), ..Self::default() }
    }

    fn time<T>(&self, job: impl FnOnce() -> T) -> f64 {
        self.preparation.iter().for_each(|prepare| prepare());
        seconds(job)
    }

    /// The three take turns, so that a slow spell of the machine falls on all alike.
    pub fn add(&mut self, comparison: Comparison) {
        let Comparison { pgdata, arguments, files, peer_name, peer, floor } = comparison;
        let mut pgstrata = pgstrata(pgdata, arguments);
        pgstrata.envs(self.locales.iter().map(|folder| ("LOCPATH", folder)));
        if arguments.starts_with("wal") {
            pgstrata.args(files);
        }
        data::warm(pgdata);
        let mut peak = 0;
        let mut times = [const { Vec::new() }; 3];
        let start = Instant::now();
        for round in 1..=ROUNDS {
            times[0].push(self.time(|| peak = peak.max(run(&mut pgstrata))));
            times[1].push(self.time(&mut *peer));
            times[2].push(self.time(|| run(Command::new("cat").args(files))));
            if round >= FEWEST_ROUNDS && start.elapsed().as_secs_f64() > PATIENCE {
                break;
            }
        }
        let [ours, theirs, cat] = times.map(median);
        let job = label(arguments);
        floor
            .into_iter()
            .for_each(|floor| Floor::Speed(floor).record(&job, peer_name, theirs / ours));
        self.lines.push([
            job,
            format!("{:.0} MB", megabytes(files)),
            format!("{ours:.3} s"),
            peer_name.into(),
            format!("{theirs:.3} s"),
            format!("{:.1}x", theirs / ours),
            format!("{:.2}x", cat / ours),
            format!("{:.0} MB", peak as f64 / MEGABYTE),
        ]);
    }

    pub fn print(self) {
        println!("\nMedians of {FEWEST_ROUNDS} to {ROUNDS} runs. Above 1, pgstrata is faster.");
        print_table(
            [
                "Job",
                "Data",
                "Time",
                "Peer",
                "Peer's time",
                "Against peer",
                "Against cat",
                "Peak memory",
            ],
            self.lines,
        );
    }
}

pub fn print_table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::ASCII_MARKDOWN).force_no_tty().set_header(headings);
    println!("\n{}", table.add_rows(rows));
}

/// Times two jobs of pgstrata's in turn. Each is its arguments and the files that it reads.
pub fn seconds_per_gigabyte(pgdata: &Path, jobs: [(String, Vec<PathBuf>); 2]) -> [f64; 2] {
    data::warm(pgdata);
    let mut times = [const { Vec::new() }; 2];
    for _ in 0..ROUNDS {
        for ((arguments, files), times) in jobs.iter().zip(&mut times) {
            times.push(
                seconds(|| run(&mut pgstrata(pgdata, arguments))) / megabytes(files) * 1024.0,
            );
        }
    }
    times.map(median)
}

/// The seconds of a job that has no peer, and its peak memory in megabytes. `prepare` runs before each round.
pub fn alone(pgdata: &Path, arguments: &str, files: &[PathBuf], prepare: impl Fn()) -> (f64, f64) {
    data::warm(pgdata);
    let mut peak = 0;
    let mut time = |_| {
        prepare();
        seconds(|| peak = peak.max(run(pgstrata(pgdata, arguments).args(files))))
    };
    (median((0..ROUNDS_ALONE).map(&mut time).collect()), peak as f64 / MEGABYTE)
}

/// The same, as a line of a table.
pub fn line_alone(pgdata: &Path, job: &str) -> [String; 3] {
    line_of(job, alone(pgdata, job, &[], || {}))
}

/// The line for what [`alone`] has measured.
pub fn line_of(job: &str, (seconds, peak): (f64, f64)) -> [String; 3] {
    [label(job), format!("{seconds:.2} s"), format!("{peak:.0} MB")]
}

/// A job's arguments, without the LSNs and paths that differ in each run.
fn label(arguments: &str) -> String {
    let words = arguments.split(' ').map(|word| match word.find('/') {
        Some(0) => "DIR",
        Some(_) => "LSN",
        None => word,
    });
    format!("`{}`", words.collect::<Vec<_>>().join(" "))
}

fn pgstrata(pgdata: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pgstrata"));
    command.args(arguments.split(' ')).arg("-D").arg(pgdata);
    command
}

pub fn megabytes(files: &[PathBuf]) -> f64 {
    files.iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() as f64 / MEGABYTE
}

/// Gives the most memory that the process held, in bytes.
pub fn run(command: &mut Command) -> u64 {
    let mut errors = tempfile::tempfile().unwrap();
    command.stdout(Stdio::null()).stderr(errors.try_clone().unwrap());
    let usage = command.spawn().unwrap().wait4().unwrap();
    errors.rewind().unwrap();
    assert!(usage.status.success(), "{command:?}: {}", io::read_to_string(errors).unwrap());
    usage.rusage.maxrss
}

pub fn seconds<T>(job: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    job();
    start.elapsed().as_secs_f64()
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Runs pgstrata with `--memory 64MB`, and gives its peak memory in megabytes.
pub fn with_small_memory(arguments: &[&str], pgdata: &Path, exit_codes: &[i32]) -> u64 {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pgstrata"));
    command
        .args(arguments)
        .args(["--memory", "64MB", "-D"])
        .arg(pgdata)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let usage = command.spawn().unwrap().wait4().unwrap();
    assert!(exit_codes.contains(&usage.status.code().unwrap()), "{command:?}");
    usage.rusage.maxrss >> 20
}
