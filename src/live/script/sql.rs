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

type Parsed<'t> = IResult<&'t str, &'t str, ()>;

pub enum Piece<'t> {
    Text(&'t str),
    Variable(&'t str),
}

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

/// Up to a semicolon outside parentheses, or a backslash. The rest is given first.
pub fn statement(mut text: &str) -> Result<(&str, Vec<Piece<'_>>), &'static str> {
    let (mut pieces, mut depth) = (Vec::new(), 0_usize);
    while !(text.is_empty() || text.starts_with('\\') || text.starts_with(';') && depth == 0) {
        let word = recognize((name, take_while(|c| is_in_name(c) || c == '$')));
        let whole = alt((comment, quoted, dollar_quoted, word, tag("::")));
        let mut piece = alt((
            whole.map(Piece::Text),
            preceded(char(':'), name).map(Piece::Variable),
            recognize(anychar).map(Piece::Text),
        ));
        let (rest, piece) =
            piece.parse(text).map_err(|_| "a quote or a comment is never closed")?;
        match piece {
            Piece::Text("(") => depth += 1,
            Piece::Text(")") => depth = depth.saturating_sub(1),
            _ => {}
        }
        pieces.push(piece);
        text = rest;
    }
    Ok((text, pieces))
}

pub fn name(text: &str) -> Parsed<'_> {
    recognize((satisfy(|c| is_in_name(c) && !c.is_ascii_digit()), take_while(is_in_name)))
        .parse(text)
}

/// A doubled quote reads as the end of one and the start of the next.
fn quoted(text: &str) -> Parsed<'_> {
    let plain =
        |quote| recognize((char(quote), cut((take_till(move |c| c == quote), char(quote)))));
    let inside = many0_count(alt((is_not("\\'"), recognize((char('\\'), anychar)), tag("''"))));
    let with_escapes = recognize((tag_no_case("e'"), cut((inside, char('\'')))));
    alt((plain('\''), plain('"'), with_escapes)).parse(text)
}

fn dollar_quoted(text: &str) -> Parsed<'_> {
    let (_, mark) = recognize((char('$'), alt((name, tag(""))), char('$'))).parse(text)?;
    recognize((tag(mark), cut((take_until(mark), tag(mark))))).parse(text)
}

fn comment(text: &str) -> Parsed<'_> {
    alt((recognize((tag("--"), take_till(|c| c == '\n'))), recognize(nested_comment))).parse(text)
}

fn nested_comment(text: &str) -> Parsed<'_> {
    let ((mut rest, mut token), mut depth) = (tag("/*").parse(text)?, 1);
    while depth > 0 {
        let others = take_while1(|c| c != '*' && c != '/');
        (rest, token) = cut(alt((tag("/*"), tag("*/"), others, recognize(anychar)))).parse(rest)?;
        depth += i32::from(token == "/*") - i32::from(token == "*/");
    }
    Ok((rest, token))
}
