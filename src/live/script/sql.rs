//! Enough of SQL's syntax to find where a statement ends, and which colons start variables.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{is_not, tag, tag_no_case, take_till, take_until, take_while, take_while1},
    character::complete::{anychar, char, multispace1, satisfy},
    combinator::{cut, recognize},
    multi::many0_count,
    sequence::preceded,
};

type ParsedText<'t> = IResult<&'t str, &'t str, ()>;

/// A part of a statement: SQL text, or a variable's name without its colon.
pub enum SqlToken<'t> {
    Text(&'t str),
    Variable(&'t str),
}

/// Whether `c` can be part of a variable's name.
pub fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Passes over spaces, comments and empty statements.
pub fn after_blanks(mut text: &str) -> &str {
    while let Ok((rest, _)) = alt((multispace1, tag(";"), comment)).parse(text) {
        text = rest;
    }
    text
}

/// Splits off one statement, up to a backslash or to a semicolon outside parentheses. Returns the
/// remaining text, and the statement's tokens.
pub fn statement(mut text: &str) -> Result<(&str, Vec<SqlToken<'_>>), &'static str> {
    let (mut pieces, mut depth) = (Vec::new(), 0_usize);
    while !(text.is_empty() || text.starts_with('\\') || text.starts_with(';') && depth == 0) {
        let word = recognize((name, take_while(|c| is_in_name(c) || c == '$')));
        let whole = alt((comment, quoted, dollar_quoted, word, tag("::")));
        let mut piece = alt((
            whole.map(SqlToken::Text),
            preceded(char(':'), name).map(SqlToken::Variable),
            recognize(anychar).map(SqlToken::Text),
        ));
        let (rest, piece) =
            piece.parse(text).map_err(|_| "a quote or a comment is never closed")?;
        match piece {
            SqlToken::Text("(") => depth += 1,
            SqlToken::Text(")") => depth = depth.saturating_sub(1),
            _ => {}
        }
        pieces.push(piece);
        text = rest;
    }
    Ok((text, pieces))
}

/// Parses an unquoted name, which cannot start with a digit.
pub fn name(text: &str) -> ParsedText<'_> {
    recognize((satisfy(|c| is_in_name(c) && !c.is_ascii_digit()), take_while(is_in_name)))
        .parse(text)
}

/// Parses a string or a quoted identifier. A doubled quote is read as two adjacent strings.
fn quoted(text: &str) -> ParsedText<'_> {
    let plain =
        |quote| recognize((char(quote), cut((take_till(move |c| c == quote), char(quote)))));
    let inside = many0_count(alt((is_not("\\'"), recognize((char('\\'), anychar)), tag("''"))));
    let with_escapes = recognize((tag_no_case("e'"), cut((inside, char('\'')))));
    alt((plain('\''), plain('"'), with_escapes)).parse(text)
}

fn dollar_quoted(text: &str) -> ParsedText<'_> {
    let (_, mark) = recognize((char('$'), alt((name, tag(""))), char('$'))).parse(text)?;
    recognize((tag(mark), cut((take_until(mark), tag(mark))))).parse(text)
}

fn comment(text: &str) -> ParsedText<'_> {
    alt((recognize((tag("--"), take_till(|c| c == '\n'))), recognize(nested_comment))).parse(text)
}

fn nested_comment(text: &str) -> ParsedText<'_> {
    let ((mut rest, mut token), mut depth) = (tag("/*").parse(text)?, 1);
    while depth > 0 {
        let others = take_while1(|c| c != '*' && c != '/');
        (rest, token) = cut(alt((tag("/*"), tag("*/"), others, recognize(anychar)))).parse(rest)?;
        depth += i32::from(token == "/*") - i32::from(token == "*/");
    }
    Ok((rest, token))
}
