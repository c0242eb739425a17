//! What one run has to say beside its data.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{Finding, Severity, code::Command};
use crate::base::types::printable;

/// Collects what one run has to say beside its data: findings, and notes on what it left out.
#[derive(Debug, Default)]
pub struct Journal {
    findings: Mutex<Vec<Finding>>,
    notes: Mutex<BTreeSet<String>>,
    errors: AtomicU64,
    /// The options that name the input, such as `-D PATH`.
    input_options: OnceLock<Vec<String>>,
}

impl Journal {
    const MOST_NOTES: usize = 200;

    pub fn report(&self, finding: Finding) {
        self.report_all([finding]);
    }

    pub fn report_all(&self, findings: impl IntoIterator<Item = Finding>) {
        for mut finding in findings {
            self.errors.fetch_add((finding.severity == Severity::Error).into(), Relaxed);
            self.suggest_command(&mut finding);
            self.findings.lock().expect("no holder panics").push(finding);
        }
    }

    /// It only grows, so a job can tell whether it met an error.
    pub fn errors_reported(&self) -> u64 {
        self.errors.load(Relaxed)
    }

    /// Says how the commands that are suggested should name the input.
    pub fn name_input(&self, options: Vec<String>) {
        self.input_options.get_or_init(|| options);
    }

    /// A command on this run's input, in backticks, that a shell runs as it stands.
    pub fn command(&self, arguments: &[&str]) -> String {
        let input = self.input_options.get().into_iter().flatten().map(String::as_str);
        let words: Vec<_> = arguments.iter().copied().chain(input).map(shell_word).collect();
        format!("`pgstrata {}`", words.join(" "))
    }

    fn suggest_command(&self, finding: &mut Finding) {
        let (Some(file), Some(command)) = (finding.file_argument.take(), finding.code.command())
        else {
            return;
        };
        // A name that had to be spelled out for the terminal cannot be typed back.
        let name = finding.relation.qualified().filter(|name| !name.contains('\\'));
        let relation = name.as_deref().unwrap_or(&file);
        let (purpose, arguments) = match (command, finding.block.map(|block| block.to_string())) {
            (Command::Page, Some(block)) => {
                ("To see the page", self.command(&["page", &file, "-b", &block, "--hex"]))
            }
            (Command::Page, None) => return,
            (Command::Bloat, _) => ("For causes and remedies", self.command(&["bloat", relation])),
            // Without the catalogs, `rows` would need --columns.
            _ if finding.relation.oid.is_none() => return,
            (Command::Rows(purpose, options), _) => {
                (purpose, self.command(&[&["rows", relation], options].concat()))
            }
        };
        finding.next_step = format!("{} {purpose}: {arguments}", finding.next_step).into();
    }

    /// Repeats are dropped.
    pub fn note(&self, note: impl Into<String>) {
        let mut notes = self.notes.lock().expect("no holder panics");
        if notes.len() < Self::MOST_NOTES {
            notes.insert(note.into());
        }
    }

    /// In an order that does not depend on which thread came first. A fault that two readers
    /// met, such as a catalog that was both read and measured, is given once.
    pub fn take_findings(&self) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut *self.findings.lock().expect("no holder panics"));
        let place =
            |f: &Finding| (f.path.clone(), f.block, f.lp, f.lsns, f.code, f.message.clone());
        findings.sort_by_cached_key(|f| (place(f), f.relation.name.is_none()));
        findings.dedup_by_key(|f| place(f));
        findings
    }

    pub fn findings(&self) -> Vec<Finding> {
        let findings = self.take_findings();
        self.report_all(findings.iter().cloned());
        findings
    }

    pub fn take_notes(&self) -> BTreeSet<String> {
        std::mem::take(&mut *self.notes.lock().expect("no holder panics"))
    }
}

fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:=,+@".contains(c);
    match printable(word) {
        word if word.chars().all(is_plain) && !word.is_empty() => word.into_owned(),
        word => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
