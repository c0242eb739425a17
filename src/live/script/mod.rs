//! Scripts in pgbench's language: SQL with `:variables`, `\set` and `\sleep`.

mod expression;
mod sql;

use std::{fs::File, io::Read, path::Path, time::Duration};

pub use expression::{Expression, Number};
use postgres::Client;
use rand::{SeedableRng, rngs::SmallRng};

use self::{expression::place_of, sql::Piece};
use super::{LiveError, Result};
use crate::server;

/// These have the first places among a script's variables.
pub const GIVEN: [&str; 2] = ["scale", "client_id"];

const LONGEST: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Script {
    pub name: String,
    pub weight: u32,
    /// Each with its line.
    pub steps: Vec<(usize, Step)>,
    pub variables: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Set { variable: usize, value: Expression },
    Sleep { time: Expression, unit: Duration },
    Sql(Statement),
}

/// `texts` has one more than `variables`, which stand between them.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    texts: Vec<String>,
    pub variables: Vec<usize>,
}

impl Statement {
    /// `filler` is given the number of each variable in it, from 0.
    pub fn text(&self, filler: impl Fn(usize) -> String) -> String {
        let fillers = [String::new()].into_iter().chain((0..self.variables.len()).map(filler));
        fillers.zip(&self.texts).map(|(filler, text)| filler + text).collect()
    }

    /// `None` for one that neither opens a transaction nor ends it.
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

impl Script {
    pub fn read(path: &Path, weight: u32) -> Result<Self> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        let refuse = |cause: &str| {
            LiveError::unsuitable(format!("{name}: {cause}"), "Name a file of SQL, in UTF-8.")
        };
        File::open(path)
            .and_then(|file| file.take(LONGEST + 1).read_to_end(&mut bytes))
            .map_err(|cause| refuse(&cause.to_string()))?;
        match encoding_rs::UTF_8.decode(&bytes) {
            _ if bytes.len() as u64 > LONGEST => Err(refuse("it is longer than 1 MB")),
            (text, _, false) if !text.contains('\0') => {
                Self::parse(&name, &text.replace("\r\n", "\n"), weight)
            }
            _ => Err(refuse("it is not UTF-8 text")),
        }
    }

    pub fn parse(name: &str, text: &str, weight: u32) -> Result<Self> {
        let variables = GIVEN.map(String::from).into();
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
            if let Step::Sql(statement) = &step {
                opened =
                    statement.opens_transaction().map_or(opened, |opens| opens.then_some(line));
            }
            script.steps.push((line, step));
            line += start[..start.len() - rest.len()].matches('\n').count();
        }
        match opened {
            Some(line) => Err(script.error(line, "this transaction is never ended")),
            None if script.steps.iter().any(|(_, step)| matches!(step, Step::Sql(_))) => Ok(script),
            None => Err(script.error(1, "the script has no SQL")),
        }
    }

    pub fn error(&self, line: usize, cause: impl Into<String>) -> LiveError {
        LiveError::Script { place: format!("{}, line {line}", self.name), cause: cause.into() }
    }

    pub fn refusal(&self, line: usize, error: server::ServerError) -> LiveError {
        match error.code() {
            Some(_) => self.error(line, format!("the server says: {}", error.cause())),
            None => error.into(),
        }
    }

    /// With its variables written into the text, so that DDL can have them too. It does not sleep.
    pub fn run_once(&self, client: &mut Client, scale: u32, seed: u32) -> Result<()> {
        let mut values = vec![Number::Integer(0); self.variables.len()];
        values[0] = Number::Integer(scale.into());
        let rng = &mut SmallRng::seed_from_u64(seed.into());
        for (line, step) in &self.steps {
            match step {
                Step::Set { variable, value } => {
                    values[*variable] =
                        value.evaluate(&values, rng).map_err(|cause| self.error(*line, cause))?;
                }
                Step::Sleep { .. } => {}
                Step::Sql(statement) => {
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

    fn statement<'t>(&self, text: &'t str) -> Result<(&'t str, Step), String> {
        let (rest, pieces) = sql::statement(text)?;
        let (mut statement, mut text) = (Statement::default(), String::new());
        for piece in pieces {
            match piece {
                Piece::Text(more) => text += more,
                Piece::Variable(name) => {
                    statement.texts.push(std::mem::take(&mut text));
                    statement.variables.push(place_of(name, &self.variables)?);
                }
            }
        }
        statement.texts.push(text);
        Ok((rest, Step::Sql(statement)))
    }

    /// It ends with its line, unless that ends in a backslash.
    fn command<'t>(&mut self, text: &'t str) -> Result<(&'t str, Step), String> {
        let mut ends = text.match_indices('\n').map(|(end, _)| end);
        let end = ends.find(|&end| !text[..end].ends_with('\\')).unwrap_or(text.len());
        let command = text[..end].replace("\\\n", " ");
        let words: Vec<_> = command.split_whitespace().collect();
        let step = match words[..] {
            ["\\set", name, ref value @ ..]
                if !value.is_empty() && name.chars().all(sql::is_in_name) =>
            {
                let value = Expression::parse(&value.join(" "), &self.variables)?;
                let variable = place_of(name, &self.variables).unwrap_or_else(|_| {
                    self.variables.push(name.into());
                    self.variables.len() - 1
                });
                Step::Set { variable, value }
            }
            ["\\sleep", time, ref unit @ ..] => Step::Sleep {
                time: Expression::parse(time, &self.variables)?,
                unit: match unit {
                    [] | ["s"] => Duration::from_secs(1),
                    ["ms"] => Duration::from_millis(1),
                    ["us"] => Duration::from_micros(1),
                    _ => return Err("the units of \\sleep are us, ms and s".into()),
                },
            },
            _ => {
                return Err("the commands are \\set NAME EXPRESSION and \\sleep NUMBER UNIT".into());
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
        let steps = Script::parse("s", text, 1).unwrap().steps.into_iter();
        let sql = |(line, step)| match step {
            Step::Sql(statement) => Some((line, statement.text(|nth| format!("${}", nth + 1)))),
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
            ("\\if true\nSELECT 1;", "s, line 1: the commands are"),
            ("\\set n random(1)\nSELECT 1;", "s, line 1: random does not take 1"),
            ("SELECT 1;\nbegin;\nROLLBACK TO a;", "s, line 2: this transaction is never ended"),
            ("-- nothing", "s, line 1: the script has no SQL"),
        ];
        for (text, start) in mistakes {
            let message = Script::parse("s", text, 1).unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }

    proptest! {
        #[test]
        fn no_text_makes_the_parser_panic(text in "([eé:;'\"$/*\\\\()\n 1.-]|\\\\set n |\\\\sleep ){0,40}") {
            Script::parse("s", &text, 1).ok();
        }
    }
}
