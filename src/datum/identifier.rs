//! Names as the server prints them within a value, with quotes only where they are needed.

use std::{collections::HashSet, sync::LazyLock};

use crate::base::dialect::Dialect;

/// The key words of PostgreSQL 12 that `pg_get_keywords()` does not call unreserved.
const KEY_WORDS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit \
    boolean both case cast char character check coalesce collate collation column concurrently \
    constraint create cross current_catalog current_date current_role current_schema current_time \
    current_timestamp current_user dec decimal default deferrable desc distinct do else end except \
    exists extract false fetch float for foreign freeze from full grant greatest group grouping \
    having ilike in initially inner inout int integer intersect interval into is isnull join \
    lateral leading least left like limit localtime localtimestamp national natural nchar none not \
    notnull null nullif numeric offset on only or order out outer overlaps overlay placing position \
    precision primary real references returning right row select session_user setof similar \
    smallint some substring symmetric table tablesample then time timestamp to trailing treat trim \
    true union unique user using values varchar variadic verbose when where window with \
    xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot \
    xmlserialize xmltable";

/// A name as `quote_identifier` writes it. It is in the database's encoding.
pub fn quote_identifier(name: &[u8], dialect: Dialect) -> Vec<u8> {
    static WORDS: LazyLock<HashSet<&[u8]>> =
        LazyLock::new(|| KEY_WORDS.split(' ').map(str::as_bytes).collect());
    let is_plain = name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !WORDS.contains(name)
        && !dialect.has_added_key_word(name);
    if is_plain { name.into() } else { quoted(name) }
}

/// A role's name as it stands in an `aclitem`, where capital letters and key words need no quotes.
pub fn quote_grantee(name: &[u8]) -> Vec<u8> {
    let is_plain = name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { name.into() } else { quoted(name) }
}

fn quoted(name: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = name.split(|&byte| byte == b'"').collect();
    [b"\"", &*pieces.join(&b"\"\""[..]), b"\""].concat()
}
