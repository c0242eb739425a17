//! Parsing a connection string: a URI, keywords, or just a database's name.
//!
//! A mistake may put part of a password anywhere, so no message here repeats the text.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::take_till1,
    character::complete::{anychar, char, multispace0, none_of, satisfy},
    combinator::{cut, peek},
    multi::{fold_many0, many0},
    sequence::{preceded, terminated},
};
use percent_encoding::percent_decode_str;

use super::{ServerError, secrecy};

/// libpq keywords with their values, in the order in which they were written.
pub type KeywordPairs = Vec<(String, String)>;

/// The advice for a connection string that cannot be parsed.
pub const FORMS: &str = "Give postgresql://USER@HOST:PORT/DATABASE, or 'host=HOST dbname=DATABASE', with \
                     single quotes around a value that has spaces.";
const ESCAPES: &str = "In a password or a name, write @ as %40, / as %2F, ? as %3F and % as %25.";

/// Splits a connection string into keywords and values. The keywords are not checked.
pub fn parse(text: &str) -> Result<KeywordPairs, ServerError> {
    let text = text.trim();
    match scheme_and_rest(text) {
        Some(("postgresql" | "postgres", rest)) => uri(rest),
        Some(_) => Err(ServerError::settings("the URI must start with postgresql://", FORMS)),
        None if text.contains('=') => keywords(text),
        None if text.is_empty() => Ok(KeywordPairs::new()),
        None if secrecy::has_password(text) => {
            Err(ServerError::settings("the URI must start with postgresql://", FORMS))
        }
        None => Ok(vec![("dbname".into(), text.into())]),
    }
}

/// Rewrites a connection string as keywords without its secrets, for a suggested command. The
/// result is empty if the string is invalid or ambiguous.
pub fn without_secrets(text: &str) -> String {
    let is_secret =
        |keyword: &str| ["password", "secret", "scram_"].iter().any(|part| keyword.contains(part));
    let pairs = parse(text).ok().filter(|_| !is_ambiguous(text)).unwrap_or_default().into_iter();
    let spell = |(keyword, value): (String, String)| match value.contains([' ', '\'', '\\'])
        || value.is_empty()
    {
        true => format!("{keyword}='{}'", value.replace('\\', r"\\").replace('\'', r"\'")),
        false => format!("{keyword}={value}"),
    };
    let public =
        pairs.filter(|(keyword, value)| !is_secret(keyword) && !secrecy::has_password(value));
    public.map(spell).collect::<Vec<_>>().join(" ")
}

/// Whether `text` is a URI in which an unescaped `@`, `/` or `?` may have put part of the password
/// in the host, the database or a parameter.
pub fn is_ambiguous(text: &str) -> bool {
    let Some((_, rest)) = scheme_and_rest(text) else { return false };
    let (authority, after) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let before_password = authority.split(':').next().unwrap_or_default();
    after.contains('@') && authority.contains([':', '@'])
        || before_password.matches('@').count() > 1
}

fn scheme_and_rest(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(scheme, _)| !scheme.contains('='))
}

fn keywords(text: &str) -> Result<KeywordPairs, ServerError> {
    let keyword = take_till1(|c: char| c == '=' || c.is_whitespace()).map(String::from);
    let pair = (keyword, preceded((multispace0, char('='), multispace0), value));
    match many0(terminated(pair, multispace0)).parse(text) {
        Ok(("", pairs)) => Ok(pairs),
        Ok((rest, _)) => {
            let position = text[..text.len() - rest.len()].chars().count() + 1;
            let cause =
                format!("the connection string has no KEYWORD=VALUE at character {position}");
            Err(ServerError::settings(cause, FORMS))
        }
        Err(_) => {
            Err(ServerError::settings("a quote in the connection string is not closed", FORMS))
        }
    }
}

fn value(input: &str) -> IResult<&str, String, ()> {
    let escaped = || preceded(char('\\'), anychar);
    let append = |mut value: String, c| {
        value.push(c);
        value
    };
    let inside = fold_many0(alt((escaped(), none_of("'"))), String::new, append);
    let bare = fold_many0(alt((escaped(), satisfy(|c| !c.is_whitespace()))), String::new, append);
    alt((
        preceded(peek(char('\'')), cut(preceded(char('\''), terminated(inside, char('\''))))),
        bare,
    ))
    .parse(input)
}

fn uri(text: &str) -> Result<KeywordPairs, ServerError> {
    let (text, query) = text.split_once('?').unwrap_or((text, ""));
    let (authority, dbname) = text.split_once('/').unwrap_or((text, ""));
    let (credentials, endpoints) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = endpoints.split(',').map(endpoint).unzip();
    if dbname.contains('@') && !ports.concat().is_empty() && credentials.is_empty() {
        return Err(ServerError::settings("the URI has a / before its @", ESCAPES));
    }
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", dbname),
    ];
    let parameters = query.split('&').filter(|parameter| !parameter.is_empty()).map(|parameter| {
        match parameter.split_once('=') {
            // As JDBC writes it.
            Some(("ssl", "true")) => Ok(("sslmode", "require")),
            pair => pair
                .ok_or_else(|| ServerError::settings("a parameter in the URI has no =", ESCAPES)),
        }
    });
    let given = parts.into_iter().filter(|(_, value)| !value.trim_matches(',').is_empty());
    let decode = |text| {
        let decoded = percent_decode_str(text).decode_utf8();
        decoded
            .map(String::from)
            .map_err(|_| ServerError::settings("the URI is not UTF-8", ESCAPES))
    };
    (given.map(Ok).chain(parameters))
        .map(|pair| pair.and_then(|(keyword, value)| Ok((decode(keyword)?, decode(value)?))))
        .collect()
}

/// Splits `HOST:PORT`. An IPv6 address is in brackets.
fn endpoint(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> String {
        let pairs = parse(text).unwrap().into_iter();
        pairs.map(|(keyword, value)| format!("{keyword}<{value}>")).collect()
    }

    #[test]
    fn each_form_gives_keywords() {
        assert_eq!(shown("my shop"), "dbname<my shop>");
        assert_eq!(
            shown(r"host = db1 password='it\'s \\ a://b' options=-c\ x user=''"),
            r"host<db1>password<it's \ a://b>options<-c x>user<>"
        );
        assert_eq!(
            shown("postgres://me:p%2F@ss@[::1]:5433,db2/caf%C3%A9?ssl=true&application_name=a%20b"),
            "user<me>password<p/@ss>host<::1,db2>port<5433,>dbname<café>sslmode<require>application_name<a b>"
        );
        assert_eq!(shown("postgresql://%2Frun%2Fpg"), "host</run/pg>");
        assert_eq!(shown("postgresql:///?host=/run/pg"), "host</run/pg>");
    }

    #[test]
    fn a_suggested_command_has_no_secret() {
        let text = "postgres://me:secret@db/my%20shop?sslmode=require&sslpassword=secret";
        assert_eq!(without_secrets(text), "user=me host=db dbname='my shop' sslmode=require");
    }

    #[test]
    fn a_mistake_is_refused_without_being_repeated() {
        let mistakes = [
            "password=top secret",
            "password='secret",
            "postgress://me:secret@db",
            "postgres://me:12/secret@db",
            "postgres://me:top?secret@db",
            "me:secret@db/shop",
            "postgres:/me:secret@db",
        ];
        for text in mistakes {
            assert!(!parse(text).unwrap_err().to_string().contains("secret"), "{text}");
        }
    }
}
