//! `live run`: its options, and printing and saving its report.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{anyhow, bail, ensure};
use clap::{
    ValueHint,
    builder::{PossibleValuesParser, TypedValueParser},
    value_parser,
};

use super::follow::{self, LiveOutcome};
use crate::{
    cli::{CliSession, session::StandardOutput},
    cluster::saving,
    live::{
        self, KeyDistribution, LiveEvent, PgbenchScript, RunLength, RunOptions, RunTarget,
        ScenarioRun,
        scenarios::{self, Scenario},
    },
    output::{
        html,
        json::{self, JsonRecord},
        text,
    },
};

const EXAMPLES: &str = "\
Examples:
  pgstrata live run long-transaction --html report.html
  pgstrata live run hot-page --bindir /opt/zheap/bin --clients 40 --keep
  pgstrata live run write-scaling --server 'host=staging user=admin' --duration 2m --json
  pgstrata live run --setup schema.sql -f browse.sql@9 -f checkout.sql@1 --rate 500

`pgstrata live list` describes the scenarios, and with --json gives their defaults.";

/// Run a scenario or your own scripts, in a throwaway cluster or in a new database on --server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArguments {
    /// The scenario to run
    #[arg(required_unless_present = "file", conflicts_with_all = ["file", "setup"], value_parser = scenario())]
    scenario: Option<&'static Scenario>,

    /// Run your own pgbench script. WEIGHT says how often it is chosen. May be repeated
    #[arg(short, long, value_name = "FILE[@WEIGHT]", value_hint = ValueHint::FilePath)]
    file: Vec<String>,

    /// A file of SQL that creates the tables for your own scripts [default: pgbench's tables]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    setup: Option<PathBuf>,

    /// The size of the data, in units of 100,000 rows [default: the scenario's; 10 with --file]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..=20_000))]
    scale: Option<u32>,

    /// The number of concurrent clients [default: the scenario's, or fewer if the server lacks connections]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    clients: Option<u32>,

    /// How long to run the load on each engine (heap, zheap). The time is divided among the settings that the scenario compares [default: 48s for all engines together]
    #[arg(long, value_name = "DURATION", value_parser = super::duration::parse)]
    duration: Option<Duration>,

    /// Run this many transactions from each client in each variant, instead of for a duration
    #[arg(short, long, value_name = "N", conflicts_with = "duration", value_parser = value_parser!(u64).range(1..))]
    transactions: Option<u64>,

    /// Transactions per second, from all clients together [default: as many as possible]
    #[arg(short = 'R', long, value_name = "N", value_parser = |text: &str| number(text, 0.001, 1e9))]
    rate: Option<f64>,

    /// How a scenario picks its rows
    #[arg(long, value_name = "HOW", default_value = "uniform", conflicts_with = "file")]
    keys: Distribution,

    /// The exponent of --keys zipfian
    #[arg(long, value_name = "S", default_value = "1.1", value_parser = |text: &str| number(text, 0.0, 1000.0))]
    skew: f64,

    /// The random seed. Give an earlier run's seed to repeat its choices [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,

    /// The time between samples [default: 1s, or less in a short run]
    #[arg(long, value_name = "DURATION", value_parser = super::duration::parse)]
    interval: Option<Duration>,

    /// The folder with initdb and postgres for the throwaway cluster [default: from the PATH, or the newest installed]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    bindir: Option<PathBuf>,

    /// Keep the throwaway cluster or the new database, so that you can browse it
    #[arg(long)]
    keep: bool,

    /// Also save the report as one HTML page with charts. Overwrites FILE
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Distribution {
    Uniform,
    Zipfian,
}

fn scenario() -> impl TypedValueParser<Value = &'static Scenario> {
    PossibleValuesParser::new(scenarios::ALL.map(|scenario| scenario.name)).map(|name| {
        scenarios::ALL
            .into_iter()
            .find(|scenario| scenario.name == name)
            .expect("it is a possible value")
    })
}

fn number(text: &str, least: f64, most: f64) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("expected a number from {least} to {most}"))
}

impl RunArguments {
    fn options(&self) -> anyhow::Result<RunOptions> {
        let script = |named: &String| {
            let weighted = named
                .rsplit_once('@')
                .and_then(|(path, weight)| Some((path, weight.parse().ok()?)));
            let (path, weight) = weighted.unwrap_or((named, 1));
            PgbenchScript::read(Path::new(path), weight)
        };
        let scripts = self.file.iter().map(script).collect::<Result<Vec<_>, _>>()?;
        ensure!(
            scripts.is_empty() || scripts.iter().any(|script| script.weight > 0),
            "every script has a weight of 0.\nGive at least one a higher weight."
        );
        Ok(RunOptions {
            scale: self.scale,
            clients: self.clients,
            length: self
                .duration
                .map(RunLength::Time)
                .or(self.transactions.map(RunLength::Transactions)),
            rate: self.rate,
            keys: match self.keys {
                Distribution::Uniform => KeyDistribution::Uniform,
                Distribution::Zipfian => KeyDistribution::Zipfian(self.skew),
            },
            seed: self.seed.unwrap_or_else(|| rand::random::<u16>().into()),
            interval: self.interval,
            keeps: self.keep,
            scripts,
            setup: self.setup.as_deref().map(|path| PgbenchScript::read(path, 1)).transpose()?,
        })
    }
}

/// Runs the scenario, and prints its report even if the run ended early.
pub fn run(arguments: &RunArguments, session: &CliSession) -> anyhow::Result<()> {
    let (scenario, options) =
        (arguments.scenario.unwrap_or(&scenarios::CUSTOM), arguments.options()?);
    let target = match (session.names_server(), &arguments.bindir) {
        (true, Some(_)) => bail!(
            "--bindir is for a throwaway cluster, and --server names another.\nGive one of them."
        ),
        (true, None) => RunTarget::Server(Box::new(session.log_in()?)),
        (false, bindir) => RunTarget::Throwaway(bindir.clone()),
    };
    let stop = follow::stop_on_signal()?;
    let run = ScenarioRun::prepare(
        scenario,
        options,
        target,
        &session.limits.throttle,
        &stop,
        &session.journal,
    )?;
    let html = arguments.html.as_deref().map(saving::ReportFile::prepare).transpose()?;
    let (title, cleanup_advice, journal) =
        (run.plan.title(), run.cleanup_advice(), session.journal.clone());
    text::paragraph(&mut anstream::stderr(), "", &run.announcement().join(" ")).ok();

    let mut progress = |_: &mut StandardOutput, event: &LiveEvent| {
        if let LiveEvent::Stage(stage) = event {
            writeln!(anstream::stderr(), "{}", text::style::faint(stage)).ok();
        }
        Ok(())
    };
    let LiveOutcome { trends, outcome, shown } = follow::follow(
        session,
        &title,
        &stop,
        &mut progress,
        Box::new(move |stop, emit| run.execute(stop, emit, &journal)),
    );
    let outcome = outcome.map_or_else(
        || Err(anyhow!("the run was interrupted before it could clean up.\n{cleanup_advice}")),
        |outcome| Ok(outcome?),
    );

    let conclusion = scenario.conclusion(&trends.results);
    let saved = html.map_or(Ok(()), |report| {
        let failure = outcome.as_ref().err().map(|error| error.to_string().replace('\n', " "));
        let page = html::live::page(&title, scenario, &trends, &conclusion, failure.as_deref());
        report.save(&page)
    });
    let shown = shown.and_then(|()| {
        session.print(|out| {
            if session.is_json() {
                return json::write(out, [JsonRecord::Conclusion(&conclusion)]);
            }
            text::live::report(out, &title, scenario, &trends.results, &conclusion)?;
            if outcome.is_err() { text::live::samples_so_far(out, &trends) } else { Ok(()) }
        })
    });
    // An output error stops the run, so that error is the cause to report.
    let was_stopped = outcome
        .as_ref()
        .is_err_and(|error| matches!(error.downcast_ref(), Some(live::LiveError::Stopped)));
    if was_stopped {
        shown.map_err(Into::into).and(outcome)
    } else {
        outcome.and(saved.map_err(Into::into)).and(shown.map_err(Into::into))
    }
}
