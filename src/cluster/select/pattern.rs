//! A relation's name as the user typed it: `name`, `schema.name` or `database.schema.name`.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{is_not, tag},
    character::complete::char,
    combinator::{all_consuming, value},
    multi::{fold_many0, fold_many1, separated_list1},
    sequence::delimited,
};
use wildmatch::WildMatchPattern;

use crate::base::types::Identity;

/// Replaces a `*` outside quotes. No name contains a NUL, so a quoted `*` stays a plain character.
const ANY: char = '\0';

/// The matcher needs a wildcard for single characters, and patterns have none. This is a Unicode
/// noncharacter.
const UNUSED: char = '\u{FFFF}';

/// A relation's name that may have `*` wildcards. Its parts are stored as name, schema, database.
pub struct Pattern(Vec<WildMatchPattern<ANY, UNUSED>>);

impl Pattern {
    /// The ways to read `text`, to be tried in order: as SQL reads it, then without folding its
    /// case, and then as one name. The last two help when the shell has removed the quotes.
    pub fn readings(text: &str) -> Vec<Self> {
        let parse = |fold_case| {
            let (_, parts) =
                all_consuming(separated_list1(char('.'), |input| part(input, fold_case)))
                    .parse(text)
                    .ok()?;
            (parts.len() <= 3).then_some(parts)
        };
        let verbatim = Some(vec![text.replace('*', &ANY.to_string())]);
        let readings = [parse(true), parse(false), verbatim].into_iter().flatten();
        readings
            .map(|parts| Self(parts.iter().rev().map(|part| WildMatchPattern::new(part)).collect()))
            .collect()
    }

    /// Whether the pattern has a `*` outside quotes, and so may match several relations.
    pub fn has_wildcard(&self) -> bool {
        self.0.iter().any(|part| part.pattern_chars().contains(&ANY))
    }

    /// Whether every part that the user gave matches. A part that is unknown in `identity` never
    /// matches.
    pub fn matches(&self, identity: &Identity) -> bool {
        let names = [&identity.name, &identity.schema, &identity.database];
        self.0
            .iter()
            .zip(names)
            .all(|(part, name)| name.as_deref().is_some_and(|name| part.matches(name)))
    }
}

fn part(input: &str, fold_case: bool) -> IResult<&str, String, ()> {
    let append = |whole: String, piece: &str| whole + piece;
    let inside = fold_many0(alt((is_not("\""), value("\"", tag("\"\"")))), String::new, append);
    let quoted = delimited(char('"'), inside, char('"'));
    let bare = is_not(".\"").map(|bare: &str| {
        let bare = bare.replace('*', &ANY.to_string());
        if fold_case { bare.to_ascii_lowercase() } else { bare }
    });
    fold_many1(alt((quoted, bare)), String::new, |whole, piece| whole + &piece).parse(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_reading_that_matches(text: &str, schema: &str, name: &str) -> Option<usize> {
        let identity = Identity {
            database: Some("shop".into()),
            schema: Some(schema.into()),
            name: Some(name.into()),
            oid: None,
        };
        Pattern::readings(text).iter().position(|reading| reading.matches(&identity))
    }

    #[test]
    fn names_are_read_as_sql_reads_them() {
        assert_eq!(first_reading_that_matches("Shop.PUBLIC.Orders", "public", "orders"), Some(0));
        assert_eq!(first_reading_that_matches(r#""a.b"."C""d""#, "a.b", "C\"d"), Some(0));
        assert_eq!(first_reading_that_matches(r#"*."Ord"*"#, "public", "Orders"), Some(0));
        assert_eq!(first_reading_that_matches(r#""ord*""#, "public", "orders"), None);
        assert_eq!(first_reading_that_matches("sales.orders", "public", "orders"), None);
    }

    #[test]
    fn a_name_that_lost_its_quotes_is_tried_as_it_stands() {
        assert_eq!(
            first_reading_that_matches("Sales.Order Items", "Sales", "Order Items"),
            Some(1)
        );
        assert_eq!(first_reading_that_matches("v1.2", "public", "v1.2"), Some(2));
    }
}
