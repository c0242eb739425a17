//! Scripts in pgbench's language: SQL with `:variables`, `\set` and `\sleep`.

mod expression;
mod sql;

use std::{fs::File, io::Read, path::Path, time::Duration};

pub use expression::{Expression, ScriptNumber};
use postgres::Client;
use rand::{SeedableRng, rngs::SmallRng};

use self::{expression::variable_index, sql::SqlToken};
use super::{LiveError, Result};
use crate::server;

/// The variables that every script has. They come first in its list of variables.
pub const BUILT_IN_VARIABLES: [&str; 2] = ["scale", "client_id"];

const MAX_SCRIPT_LEN: u64 = 1 << 20;

/// A parsed script, which a client runs as one transaction.
#[derive(Clone, Debug)]
pub struct PgbenchScript {
    pub name: String,
    /// How often the script is chosen, relative to the other scripts.
    pub weight: u32,
    /// Each step with the number of the line that it starts on.
    pub steps: Vec<(usize, ScriptStep)>,
    /// The variables' names. Steps refer to a variable by its index here.
    pub variables: Vec<String>,
}

/// One `\set`, `\sleep` or SQL statement of a script.
#[derive(Clone, Debug)]
pub enum ScriptStep {
    Set { variable: usize, value: Expression },
    Sleep { time: Expression, unit: Duration },
    Sql(ScriptStatement),
}

/// An SQL statement, split at its variables. `texts` has one more item than `variables`.
#[derive(Clone, Debug, Default)]
pub struct ScriptStatement {
    texts: Vec<String>,
    pub variables: Vec<usize>,
}

impl ScriptStatement {
    /// Joins the SQL together. `filler` is called with 0, 1, ... for the text that replaces each
    /// variable.
    pub fn text(&self, filler: impl Fn(usize) -> String) -> String {
        let fillers = [String::new()].into_iter().chain((0..self.variables.len()).map(filler));
        fillers.zip(&self.texts).map(|(filler, text)| filler + text).collect()
    }

    /// `Some(true)` if the statement begins a transaction, `Some(false)` if it ends one, and
    /// otherwise `None`.
    fn opens_transaction(&self) -> Option<bool> {
        let text = self.texts[0].to_ascii_uppercase();
        match text.split_whitespace().take(3).collect::<Vec<_>>()[..] {
            ["BEGIN" | "START", ..] => Some(true),
            ["ROLLBACK", "TO", ..] | ["ROLLBACK", _, "TO"] => None,
            ["COMMIT" | "END" | "ROLLBACK" | "ABORT", ..] | ["PREPARE", "TRANSACTION", ..] => {
                Some(false)
            }
            _ => None,
        }
    }
}

impl PgbenchScript {
    /// Reads and parses a UTF-8 file of at most 1 MB.
    pub fn read(path: &Path, weight: u32) -> Result<Self> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        let refuse = |cause: &str| {
            LiveError::unsuitable(format!("{name}: {cause}"), "Name a file of SQL, in UTF-8.")
        };
        File::open(path)
            .and_then(|file| file.take(MAX_SCRIPT_LEN + 1).read_to_end(&mut bytes))
            .map_err(|cause| refuse(&cause.to_string()))?;
        match encoding_rs::UTF_8.decode(&bytes) {
            _ if bytes.len() as u64 > MAX_SCRIPT_LEN => Err(refuse("it is longer than 1 MB")),
            (text, _, false) if !text.contains('\0') => {
                Self::parse(&name, &text.replace("\r\n", "\n"), weight)
            }
            _ => Err(refuse("it is not UTF-8 text")),
        }
    }

    /// Fails unless the script has SQL and ends every transaction that it begins. `name` is for
    /// messages.
    pub fn parse(name: &str, text: &str, weight: u32) -> Result<Self> {
        let variables = BUILT_IN_VARIABLES.map(String::from).into();
        let mut script = Self { name: name.into(), weight, steps: Vec::new(), variables };
        let (mut rest, mut line, mut opened) = (text, 1, None);
        loop {
            let start = sql::after_blanks(rest);
            line += rest[..rest.len() - start.len()].matches('\n').count();
            if start.is_empty() {
                break;
            }
            let parsed = if start.starts_with('\\') {
                script.command(start)
            } else {
                script.statement(start)
            };
            let step;
            (rest, step) = parsed.map_err(|cause| script.error(line, cause))?;
            if let ScriptStep::Sql(statement) = &step {
                opened =
                    statement.opens_transaction().map_or(opened, |opens| opens.then_some(line));
            }
            script.steps.push((line, step));
            line += start[..start.len() - rest.len()].matches('\n').count();
        }
        match opened {
            Some(line) => Err(script.error(line, "this transaction has no COMMIT or ROLLBACK")),
            None if script.steps.iter().any(|(_, step)| matches!(step, ScriptStep::Sql(_))) => {
                Ok(script)
            }
            None => Err(script.error(1, "the script has no SQL")),
        }
    }

    /// An error that names this script and one of its lines.
    pub fn error(&self, line: usize, cause: impl Into<String>) -> LiveError {
        LiveError::Script { place: format!("{}, line {line}", self.name), cause: cause.into() }
    }

    /// Adds the script's line to an error, if the server refused the statement. Other errors are
    /// unchanged.
    pub fn refusal(&self, line: usize, error: server::ServerError) -> LiveError {
        match error.code() {
            Some(_) => self.error(line, format!("the server says: {}", error.cause())),
            None => error.into(),
        }
    }

    /// Runs a setup script once. Variables are written into the text, so that DDL can use them too.
    /// `\sleep` is skipped.
    pub fn run_once(&self, client: &mut Client, scale: u32, seed: u32) -> Result<()> {
        let mut values = vec![ScriptNumber::Integer(0); self.variables.len()];
        values[0] = ScriptNumber::Integer(scale.into());
        let rng = &mut SmallRng::seed_from_u64(seed.into());
        for (line, step) in &self.steps {
            match step {
                ScriptStep::Set { variable, value } => {
                    values[*variable] =
                        value.evaluate(&values, rng).map_err(|cause| self.error(*line, cause))?;
                }
                ScriptStep::Sleep { .. } => {}
                ScriptStep::Sql(statement) => {
                    let text =
                        statement.text(|nth| format!(" {}", values[statement.variables[nth]]));
                    client
                        .batch_execute(&text)
                        .map_err(|error| self.refusal(*line, error.into()))?;
                }
            }
        }
        Ok(())
    }

    fn statement<'t>(&self, text: &'t str) -> Result<(&'t str, ScriptStep), String> {
        let (rest, pieces) = sql::statement(text)?;
        let (mut statement, mut text) = (ScriptStatement::default(), String::new());
        for piece in pieces {
            match piece {
                SqlToken::Text(more) => text += more,
                SqlToken::Variable(name) => {
                    statement.texts.push(std::mem::take(&mut text));
                    statement.variables.push(variable_index(name, &self.variables)?);
                }
            }
        }
        statement.texts.push(text);
        Ok((rest, ScriptStep::Sql(statement)))
    }

    /// Parses a backslash command, and returns the text after it too. A backslash at the end of a
    /// line continues the command.
    fn command<'t>(&mut self, text: &'t str) -> Result<(&'t str, ScriptStep), String> {
        let mut ends = text.match_indices('\n').map(|(end, _)| end);
        let end = ends.find(|&end| !text[..end].ends_with('\\')).unwrap_or(text.len());
        let command = text[..end].replace("\\\n", " ");
        let words: Vec<_> = command.split_whitespace().collect();
        let step = match words[..] {
            ["\\set", name, ref value @ ..]
                if !value.is_empty() && name.chars().all(sql::is_in_name) =>
            {
                let value = Expression::parse(&value.join(" "), &self.variables)?;
                let variable = variable_index(name, &self.variables).unwrap_or_else(|_| {
                    self.variables.push(name.into());
                    self.variables.len() - 1
                });
                ScriptStep::Set { variable, value }
            }
            ["\\sleep", time, ref unit @ ..] => ScriptStep::Sleep {
                time: Expression::parse(time, &self.variables)?,
                unit: match unit {
                    [] | ["s"] => Duration::from_secs(1),
                    ["ms"] => Duration::from_millis(1),
                    ["us"] => Duration::from_micros(1),
                    _ => return Err("the units of \\sleep are us, ms and s".into()),
                },
            },
            _ => {
                return Err(
                    "the only backslash commands are \\set NAME EXPRESSION and \\sleep NUMBER UNIT"
                        .into(),
                );
            }
        };
        Ok((&text[end..], step))
    }
}

#[cfg(test)]
mod tests {
    use proptest::proptest;

    use super::*;

    fn statements(text: &str) -> Vec<(usize, String)> {
        let steps = PgbenchScript::parse("s", text, 1).unwrap().steps.into_iter();
        let sql = |(line, step)| match step {
            ScriptStep::Sql(statement) => {
                Some((line, statement.text(|nth| format!("${}", nth + 1))))
            }
            _ => None,
        };
        steps.filter_map(sql).collect()
    }

    #[test]
    fn only_variables_outside_quotes_become_parameters() {
        let text = "-- a; note\n\\set n 1 + \\\n 2\nSELECT :n::int, ':n;', E'\\':n', \":n\", $q$:n; $$ $q$, \
                    /* /* :n */ ; */ a$b$[1:2], :scale;;\n\nSELECT (1; 2)\n\\sleep 1 ms\nSELECT 3";
        let first = "SELECT $1::int, ':n;', E'\\':n', \":n\", $q$:n; $$ $q$, /* /* :n */ ; */ a$b$[1:2], $2";
        assert_eq!(
            statements(text),
            [(4, first.into()), (6, "SELECT (1; 2)\n".into()), (8, "SELECT 3".into())]
        );
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let mistakes = [
            ("SELECT 1;\nSELECT :n;", "s, line 2: :n is used before"),
            ("\nSELECT 'open;", "s, line 2: a quote or a comment is never closed"),
            ("\\if true\nSELECT 1;", "s, line 1: the only backslash commands are"),
            ("\\set n random(1)\nSELECT 1;", "s, line 1: random does not take 1"),
            (
                "SELECT 1;\nbegin;\nROLLBACK TO a;",
                "s, line 2: this transaction has no COMMIT or ROLLBACK",
            ),
            ("-- nothing", "s, line 1: the script has no SQL"),
        ];
        for (text, start) in mistakes {
            let message = PgbenchScript::parse("s", text, 1).unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }

    proptest! {
        #[test]
        fn no_text_makes_the_parser_panic(text in "([eé:;'\"$/*\\\\()\n 1.-]|\\\\set n |\\\\sleep ){0,40}") {
            PgbenchScript::parse("s", &text, 1).ok();
        }
    }
}
