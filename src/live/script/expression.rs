//! The arithmetic of `\set`.

use std::fmt;

use nom::{
    IResult, Parser,
    branch::alt,
    character::complete::{char, one_of},
    combinator::all_consuming,
    multi::{many0, separated_list1},
    number::complete::recognize_float,
    sequence::{delimited, preceded},
};
use rand::{Rng, RngExt};
use rand_distr::Zipf;

use super::sql::name;

/// Limits the recursion of the parser, and the depth of the tree.
const MAX_OPERATORS: usize = 100;

/// The value of a variable or of an expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScriptNumber {
    Integer(i64),
    Float(f64),
}

impl ScriptNumber {
    /// The value as a float. A very large integer is rounded.
    pub fn float(self) -> f64 {
        match self {
            Self::Integer(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    fn integer(self) -> i64 {
        match self {
            Self::Integer(number) => number,
            Self::Float(number) => number.round_ties_even() as i64,
        }
    }
}

impl fmt::Display for ScriptNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => f.write_str(itoa::Buffer::new().format(*number)),
            Self::Float(number) => number.fmt(f),
        }
    }
}

/// The functions of pgbench that a script can call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptFunction {
    Random,
    RandomZipfian,
    Abs,
    Int,
    Least,
    Greatest,
}

/// Each function's name, with its minimum and maximum number of arguments.
const FUNCTIONS: [(&str, ScriptFunction, usize, usize); 6] = [
    ("random", ScriptFunction::Random, 2, 2),
    ("random_zipfian", ScriptFunction::RandomZipfian, 3, 3),
    ("abs", ScriptFunction::Abs, 1, 1),
    ("int", ScriptFunction::Int, 1, 1),
    ("least", ScriptFunction::Least, 1, usize::MAX),
    ("greatest", ScriptFunction::Greatest, 1, usize::MAX),
];

/// A parsed expression. A variable is an index into the script's variables.
#[derive(Clone, Debug)]
pub enum Expression {
    Constant(ScriptNumber),
    Variable(usize),
    Operation(char, Box<[Self; 2]>),
    Call(ScriptFunction, Vec<Self>),
}

/// The parser's error. `Some` is a message for the user, and `None` means to try the next
/// alternative.
struct ExpressionError(Option<String>);

impl<I> nom::error::ParseError<I> for ExpressionError {
    fn from_error_kind(_: I, _: nom::error::ErrorKind) -> Self {
        Self(None)
    }

    fn append(_: I, _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

type ParsedExpression<'t> = IResult<&'t str, Expression, ExpressionError>;

fn failure(reason: String) -> nom::Err<ExpressionError> {
    nom::Err::Failure(ExpressionError(Some(reason)))
}

impl Expression {
    /// Parses one line. `variables` are the names that have been set so far.
    pub fn parse(text: &str, variables: &[String]) -> Result<Self, String> {
        let text = text.split("--").next().unwrap_or_default();
        if text.matches(['(', '+', '-', '*', '/', '%']).count() > MAX_OPERATORS {
            return Err(format!("an expression may have at most {MAX_OPERATORS} operators"));
        }
        match all_consuming(|text| sum(text, variables)).parse(text) {
            Ok((_, expression)) => Ok(expression),
            Err(nom::Err::Failure(ExpressionError(Some(reason)))) => Err(reason),
            Err(_) => {
                Err("an expression is made of numbers, :variables, + - * / % and calls".into())
            }
        }
    }

    /// Computes the value. `values` has the current value of each of the script's variables.
    pub fn evaluate(
        &self,
        values: &[ScriptNumber],
        rng: &mut impl Rng,
    ) -> Result<ScriptNumber, &'static str> {
        let mut of = |expression: &Self| expression.evaluate(values, rng);
        Ok(match self {
            Self::Constant(number) => *number,
            Self::Variable(place) => values[*place],
            Self::Operation(operator, operands) => {
                operate(*operator, of(&operands[0])?, of(&operands[1])?)?
            }
            Self::Call(ScriptFunction::Int, arguments) => {
                ScriptNumber::Integer(of(&arguments[0])?.integer())
            }
            Self::Call(ScriptFunction::Abs, arguments) => match of(&arguments[0])? {
                number if number.float() < 0.0 => operate('-', ScriptNumber::Integer(0), number)?,
                number => number,
            },
            Self::Call(
                function @ (ScriptFunction::Least | ScriptFunction::Greatest),
                arguments,
            ) => {
                let all = arguments.iter().map(of).collect::<Result<Vec<_>, _>>()?.into_iter();
                let order = |a: &ScriptNumber, b: &ScriptNumber| a.float().total_cmp(&b.float());
                let chosen = if *function == ScriptFunction::Least {
                    all.min_by(order)
                } else {
                    all.max_by(order)
                };
                chosen.expect("the parser requires an argument")
            }
            Self::Call(ScriptFunction::Random | ScriptFunction::RandomZipfian, arguments) => {
                let (low, high) = (of(&arguments[0])?.integer(), of(&arguments[1])?.integer());
                let skew = arguments.get(2).map(of).transpose()?;
                ScriptNumber::Integer(draw(low, high, skew, rng)?)
            }
        })
    }
}

/// Picks a number from `low` to `high` inclusive. With a skew the distribution is Zipfian, and
/// `low` is the likeliest.
fn draw(
    low: i64,
    high: i64,
    skew: Option<ScriptNumber>,
    rng: &mut impl Rng,
) -> Result<i64, &'static str> {
    let span = high
        .checked_sub(low)
        .filter(|&span| span >= 0)
        .ok_or("the range to draw from is empty or too wide")?;
    let Some(skew) = skew else { return Ok(rng.random_range(low..=high)) };
    let zipf = Zipf::new(span as f64 + 1.0, skew.float()).ok().filter(|_| skew.float() <= 1000.0);
    let rank = rng.sample(zipf.ok_or("the skew of random_zipfian must be from 0 to 1000")?);
    Ok(low + (rank as i64 - 1).clamp(0, span))
}

fn operate(
    operator: char,
    left: ScriptNumber,
    right: ScriptNumber,
) -> Result<ScriptNumber, &'static str> {
    let (a, b) = match (operator, left, right) {
        (_, ScriptNumber::Integer(_), ScriptNumber::Integer(_)) | ('%', ..) => {
            (left.integer(), right.integer())
        }
        ('+', ..) => return Ok(ScriptNumber::Float(left.float() + right.float())),
        ('-', ..) => return Ok(ScriptNumber::Float(left.float() - right.float())),
        ('*', ..) => return Ok(ScriptNumber::Float(left.float() * right.float())),
        _ => return Ok(ScriptNumber::Float(left.float() / right.float())),
    };
    let outcome = match operator {
        '+' => a.checked_add(b),
        '-' => a.checked_sub(b),
        '*' => a.checked_mul(b),
        _ if b == 0 => return Err("division by zero"),
        '/' => a.checked_div(b),
        _ => a.checked_rem(b),
    };
    outcome.map(ScriptNumber::Integer).ok_or("a result does not fit in 64 bits")
}

fn sum<'t>(text: &'t str, variables: &[String]) -> ParsedExpression<'t> {
    chain(text, "+-", |text| chain(text, "*/%", |text| operand(text, variables)))
}

fn chain<'t>(
    text: &'t str,
    operators: &str,
    operand: impl Fn(&'t str) -> ParsedExpression<'t>,
) -> ParsedExpression<'t> {
    let (rest, (first, others)) = (&operand, many0((one_of(operators), &operand))).parse(text)?;
    let join = |left, (operator, right)| Expression::Operation(operator, Box::new([left, right]));
    Ok((rest, others.into_iter().fold(first, join)))
}

/// Parses one operand, and the spaces around it.
fn operand<'t>(text: &'t str, variables: &[String]) -> ParsedExpression<'t> {
    let name = |text| name(text).map_err(|error| error.map(|()| ExpressionError(None)));
    let constant = recognize_float.map(|digits: &str| {
        let float = || ScriptNumber::Float(digits.parse().unwrap_or(f64::NAN));
        Expression::Constant(digits.parse().map_or_else(|_| float(), ScriptNumber::Integer))
    });
    let variable = |text| {
        let (rest, name) = preceded(char(':'), name).parse(text)?;
        Ok((rest, Expression::Variable(variable_index(name, variables).map_err(failure)?)))
    };
    let negative = preceded(char('-'), |text| operand(text, variables)).map(|operand| {
        Expression::Operation(
            '-',
            Box::new([Expression::Constant(ScriptNumber::Integer(0)), operand]),
        )
    });
    let call = |text| {
        let (rest, name) = name(text)?;
        let list = separated_list1(char(','), |text| sum(text, variables));
        let (rest, arguments) = delimited(char('('), list, char(')')).parse(rest.trim_start())?;
        Ok((rest, Expression::Call(function(name, arguments.len()).map_err(failure)?, arguments)))
    };
    let enclosed = delimited(char('('), |text| sum(text, variables), char(')'));
    let (rest, operand) =
        alt((constant, variable, negative, call, enclosed)).parse(text.trim_start())?;
    Ok((rest.trim_start(), operand))
}

/// The index of a variable. The error is a message for the user.
pub fn variable_index(name: &str, variables: &[String]) -> Result<usize, String> {
    let place = variables.iter().position(|known| known == name);
    place.ok_or_else(|| format!(":{name} is used before any \\set gives it a value"))
}

fn function(name: &str, arguments: usize) -> Result<ScriptFunction, String> {
    match FUNCTIONS.into_iter().find(|known| known.0.eq_ignore_ascii_case(name)) {
        Some((_, function, fewest, most)) if (fewest..=most).contains(&arguments) => Ok(function),
        Some(_) => Err(format!("{name} does not take {arguments} arguments")),
        None => Err(format!(
            "{name} is not a known function; the functions are {}",
            FUNCTIONS.map(|known| known.0).join(", ")
        )),
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::SmallRng};

    use super::*;

    fn values(text: &str) -> impl Iterator<Item = Result<ScriptNumber, &'static str>> {
        let (expression, mut rng) =
            (Expression::parse(text, &["n".into()]).unwrap(), SmallRng::seed_from_u64(1));
        std::iter::repeat_with(move || expression.evaluate(&[ScriptNumber::Integer(7)], &mut rng))
    }

    #[test]
    fn arithmetic_is_that_of_integers_unless_a_float_comes_in() {
        let value = |text| values(text).next().unwrap();
        assert_eq!(value("1 + 2 * -(:n - 4) / 4 % 5 -- a note"), Ok(ScriptNumber::Integer(0)));
        assert_eq!(value(":n / 2.0"), Ok(ScriptNumber::Float(3.5)));
        assert_eq!(value("Greatest (1, abs(-9), least(:n, 20))"), Ok(ScriptNumber::Integer(9)));
        assert_eq!(value("1 % 0"), Err("division by zero"));
        assert!(value("9223372036854775807 + 1").is_err() && value("random(2, 1)").is_err());
        assert!(Expression::parse(&"(".repeat(100_000), &[]).is_err());
    }

    /// pgbench's manual: a value k is drawn ((k + 1) / k) ^ skew times as often as the next.
    #[test]
    fn draws_cover_their_range_as_often_as_they_should() {
        for (text, ratio) in [("random(5, 8)", 1.0), ("random_zipfian(5, 8, 1.5)", 2_f64.powf(1.5))]
        {
            let mut counts = [0.0_f64; 4];
            values(text)
                .take(100_000)
                .for_each(|key| counts[key.unwrap().integer() as usize - 5] += 1.0);
            assert!(
                (counts[0] / counts[1] / ratio - 1.0).abs() < 0.05 && counts[3] > 0.0,
                "{counts:?}"
            );
        }
    }
}
