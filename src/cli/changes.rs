//! `pgstrata changes`: its options, and printing its result.

use std::io::{self, Write};

use anyhow::ensure;

use super::CliSession;
use crate::{
    analysis::changes::{ChangeFormat, ChangeSearch, ChangesOptions},
    base::{
        progress::Cancelled,
        types::{Count, Lsn, TypedTime, Xid},
    },
    cluster::Input,
    output::{
        changes::{ChangesOutput, text, text::TextChanges, write_script},
        json::{self, JsonChanges, JsonRecord},
        text::style,
    },
    recovery::Target,
};

const EXAMPLES: &str = "\
Examples:
  pgstrata changes --summary --since 13:50 --until 14:10
  pgstrata changes orders --xid 8841
  pgstrata changes --xid 8841 --format undo-sql > undo.sql
  pgstrata changes -D /backups/base --wal /backups/wal -d shop --json";

/// Show the rows that each committed transaction changed, or write a script that undoes the changes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ChangesArguments {
    /// The tables, even dropped ones: names as in SQL, patterns with *, or OIDs [default: all]
    #[arg(value_name = "REL")]
    relations: Vec<String>,

    /// Print one line for each transaction, with its time, its counts and its tables
    #[arg(long, conflicts_with = "format")]
    summary: bool,

    /// The output format. --json overrides it
    #[arg(long, default_value = "text")]
    format: ChangesOutput,

    #[command(flatten, next_help_heading = "Which transactions")]
    choice: TransactionChoice,
}

#[derive(clap::Args)]
struct TransactionChoice {
    /// Only these transactions
    #[arg(short, long, value_delimiter = ',')]
    xid: Vec<Xid>,

    /// Only transactions that committed at or after this LSN
    #[arg(short, long, value_name = "LSN")]
    start: Option<Lsn>,

    /// Only transactions that committed before this LSN
    #[arg(short, long, value_name = "LSN")]
    end: Option<Lsn>,

    /// Only transactions that committed at or after this time (UTC unless it has an offset)
    #[arg(long, value_name = "TIME")]
    since: Option<TypedTime>,

    /// Only transactions that committed at or before this time
    #[arg(long, value_name = "TIME")]
    until: Option<TypedTime>,
}

/// Prints the chosen transactions as they are read. A script is printed only when all are read.
pub fn run(arguments: &ChangesArguments, session: &CliSession) -> anyhow::Result<()> {
    session.send_findings_to_stderr();
    let ChangesArguments {
        summary,
        format,
        choice: TransactionChoice { start, end, since, until, .. },
        ..
    } = *arguments;
    let format = if session.is_json() { ChangesOutput::Text } else { format };
    let first_xid = arguments.choice.xid.iter().copied().reduce(Xid::older).map(Target::Before);
    let input = Input {
        first_moment: start.map(Target::Lsn).or(since.map(Target::Time)).or(first_xid),
        ..session.input()
    };
    let past = input.open_past()?;
    let target = input.target().map(|target| past.locate(target)).transpose()?;
    ensure!(
        target.is_none() || end.is_none() && until.is_none(),
        "--at already says where the changes end.\nLeave out --at, or else --end and --until."
    );
    let options = ChangesOptions {
        relations: arguments.relations.clone(),
        xids: arguments.choice.xid.clone(),
        start,
        end: end.or(target),
        since,
        until,
        is_summary: summary,
        is_script: format != ChangesOutput::Text,
        is_undo: format == ChangesOutput::UndoSql,
        memory: session.options.memory.0,
    };
    let search = ChangeSearch::new(past, &options, &input)?;
    // The bar would mix with the lines.
    let quiet = session.input_without_progress();
    let search = if options.is_script { search } else { search.with_input(&quiet) };
    let mut is_empty = true;
    session.print_as(false, |out| -> anyhow::Result<()> {
        if summary {
            return summarize(&search, session, &mut is_empty, out);
        } else if options.is_script {
            let rows = write_script(&search, &|| session.progress.clear(), out)??;
            is_empty = rows == 0;
            session.journal.note(format!(
                "The script covers {}. pgstrata has not run it.",
                Count(rows, "row change")
            ));
            return Ok(());
        }
        let text = TextChanges { has_colour: session.has_colour() };
        let format: &dyn ChangeFormat = if session.is_json() { &JsonChanges } else { &text };
        Ok(search.print(format, rayon::current_num_threads(), &mut |bytes, _| {
            is_empty &= bytes.is_empty();
            out.write_all(bytes)
        })??)
    })?;
    let found = if is_empty { "No such change was found. " } else { "" };
    session.journal.note(format!("{found}The WAL covers {}.", search.past.reach()));
    Ok(())
}

fn summarize(
    search: &ChangeSearch,
    session: &CliSession,
    is_empty: &mut bool,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let mut written = io::Result::Ok(());
    let walked = search.summarize(&mut |record| {
        let heading = std::mem::take(is_empty).then(|| match session.has_colour() {
            true => style::strong(text::summary_heading()) + "\n",
            false => text::summary_heading() + "\n",
        });
        written = match session.is_json() {
            true => json::write(out, [JsonRecord::Transaction(&record)]),
            false => {
                writeln!(out, "{}{}", heading.unwrap_or_default(), text::summary_line(&record))
            }
        };
        if written.is_ok() { Ok(()) } else { Err(Cancelled.into()) }
    });
    written?;
    Ok(walked?)
}
