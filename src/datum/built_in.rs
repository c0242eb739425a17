//! The types whose OIDs are the same in every cluster, and columns that the user describes with them.

use std::sync::Arc;

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{is_not, tag},
    character::complete::{char, multispace0},
    combinator::{all_consuming, opt, recognize, value},
    multi::{fold_many0, many1_count, separated_list1},
    sequence::delimited,
};

use super::{Attribute, Form, Scalar, Type, TypeStorage};
use crate::base::types::{Oid, printable};

enum Made {
    /// With its length and alignment.
    Scalar(Scalar, i16, usize),
    Range(u32),
    Multirange(u32),
}

/// Its OID, that of its array, and its names, the catalog's first.
struct BuiltIn(u32, u32, &'static [&'static str], Made);

#[rustfmt::skip]
const TYPES: &[BuiltIn] = {
    use Made::{Multirange, Range, Scalar as S};
    use Scalar::*;
    &[
        BuiltIn(16, 1000, &["bool", "boolean"], S(Bool, 1, 1)),
        BuiltIn(17, 1001, &["bytea"], S(Bytea, -1, 4)),
        BuiltIn(18, 1002, &["char", "\"char\""], S(Char, 1, 1)),
        BuiltIn(19, 1003, &["name"], S(Name, 64, 1)),
        BuiltIn(20, 1016, &["int8", "bigint", "bigserial"], S(Int8, 8, 8)),
        BuiltIn(21, 1005, &["int2", "smallint", "smallserial"], S(Int2, 2, 2)),
        BuiltIn(23, 1007, &["int4", "int", "integer", "serial"], S(Int4, 4, 4)),
        BuiltIn(25, 1009, &["text"], S(Text, -1, 4)),
        BuiltIn(26, 1028, &["oid"], S(Unsigned4, 4, 4)),
        BuiltIn(27, 1010, &["tid"], S(Tid, 6, 2)),
        BuiltIn(28, 1011, &["xid"], S(Unsigned4, 4, 4)),
        BuiltIn(29, 1012, &["cid"], S(Unsigned4, 4, 4)),
        BuiltIn(114, 199, &["json"], S(Text, -1, 4)),
        BuiltIn(142, 143, &["xml"], S(Xml, -1, 4)),
        BuiltIn(600, 1017, &["point"], S(Point, 16, 8)),
        BuiltIn(601, 1018, &["lseg"], S(Lseg, 32, 8)),
        BuiltIn(602, 1019, &["path"], S(Path, -1, 8)),
        BuiltIn(603, 1020, &["box"], S(Box, 32, 8)),
        BuiltIn(604, 1027, &["polygon"], S(Polygon, -1, 8)),
        BuiltIn(628, 629, &["line"], S(Line, 24, 8)),
        BuiltIn(650, 651, &["cidr"], S(Cidr, -1, 4)),
        BuiltIn(700, 1021, &["float4", "real"], S(Float4, 4, 4)),
        BuiltIn(701, 1022, &["float8", "double precision", "float"], S(Float8, 8, 8)),
        BuiltIn(718, 719, &["circle"], S(Circle, 24, 8)),
        BuiltIn(774, 775, &["macaddr8"], S(Macaddr, 8, 4)),
        BuiltIn(790, 791, &["money"], S(Money, 8, 8)),
        BuiltIn(829, 1040, &["macaddr"], S(Macaddr, 6, 4)),
        BuiltIn(869, 1041, &["inet"], S(Inet, -1, 4)),
        BuiltIn(1042, 1014, &["bpchar", "character"], S(Text, -1, 4)),
        BuiltIn(1043, 1015, &["varchar", "character varying"], S(Text, -1, 4)),
        BuiltIn(1082, 1182, &["date"], S(Date, 4, 4)),
        BuiltIn(1083, 1183, &["time", "time without time zone"], S(Time, 8, 8)),
        BuiltIn(1114, 1115, &["timestamp", "timestamp without time zone"], S(Timestamp, 8, 8)),
        BuiltIn(1184, 1185, &["timestamptz", "timestamp with time zone"], S(TimestampTz, 8, 8)),
        BuiltIn(1186, 1187, &["interval"], S(Interval, 16, 8)),
        BuiltIn(1266, 1270, &["timetz", "time with time zone"], S(TimeTz, 12, 8)),
        BuiltIn(1560, 1561, &["bit"], S(Bits, -1, 4)),
        BuiltIn(1562, 1563, &["varbit", "bit varying"], S(Bits, -1, 4)),
        BuiltIn(1700, 1231, &["numeric", "decimal"], S(Numeric, -1, 4)),
        BuiltIn(2275, 1263, &["cstring"], S(Text, -2, 1)),
        BuiltIn(2950, 2951, &["uuid"], S(Uuid, 16, 1)),
        BuiltIn(3220, 3221, &["pg_lsn"], S(Lsn, 8, 8)),
        BuiltIn(3614, 3643, &["tsvector"], S(Tsvector, -1, 4)),
        BuiltIn(3802, 3807, &["jsonb"], S(Jsonb, -1, 4)),
        BuiltIn(5069, 271, &["xid8"], S(Unsigned8, 8, 8)),
        BuiltIn(3904, 3905, &["int4range"], Range(23)),
        BuiltIn(3906, 3907, &["numrange"], Range(1700)),
        BuiltIn(3908, 3909, &["tsrange"], Range(1114)),
        BuiltIn(3910, 3911, &["tstzrange"], Range(1184)),
        BuiltIn(3912, 3913, &["daterange"], Range(1082)),
        BuiltIn(3926, 3927, &["int8range"], Range(20)),
        BuiltIn(4451, 6150, &["int4multirange"], Multirange(3904)),
        BuiltIn(4532, 6151, &["nummultirange"], Multirange(3906)),
        BuiltIn(4533, 6152, &["tsmultirange"], Multirange(3908)),
        BuiltIn(4534, 6153, &["tstzmultirange"], Multirange(3910)),
        BuiltIn(4535, 6155, &["datemultirange"], Multirange(3912)),
        BuiltIn(4536, 6157, &["int8multirange"], Multirange(3926)),
    ]
};

pub fn by_oid(Oid(oid): Oid) -> Option<Arc<Type>> {
    let BuiltIn(own, _, names, made) =
        TYPES.iter().find(|BuiltIn(own, array, ..)| [*own, *array].contains(&oid))?;
    let container = |inner: u32, form: fn(Arc<Type>) -> Form| {
        let inner = by_oid(Oid(inner))?;
        Some((TypeStorage::varlena(inner.storage.alignment.max(4)), form(inner)))
    };
    let (storage, form) = match *made {
        _ if *own != oid => container(*own, Form::Array)?,
        Made::Range(subtype) => {
            container(subtype, |subtype| Form::Range { subtype, multirange: None })?
        }
        Made::Multirange(range) => container(range, Form::Multirange)?,
        Made::Scalar(scalar, len, alignment) => (
            TypeStorage { len, alignment, by_value: usize::try_from(len) == Ok(alignment) },
            Form::Scalar(scalar),
        ),
    };
    Some(Arc::new(Type { schema: None, name: names[0].into(), storage, form }))
}

/// As SQL spells it, where a bare `char` is `char(1)`.
fn by_name(words: &[String]) -> Option<Arc<Type>> {
    let spelled = words
        .iter()
        .filter(|word| !word.starts_with('('))
        .cloned()
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase();
    let name = match spelled.trim_end_matches([' ', '[', ']']) {
        "char" => "bpchar",
        name => name,
    };
    let BuiltIn(own, array, ..) =
        TYPES.iter().find(|BuiltIn(_, _, names, _)| names.contains(&name))?;
    by_oid(Oid(if spelled.ends_with(']') { *array } else { *own }))
}

/// Columns as in `CREATE TABLE`, each with or without its name: `id int, text, numeric(10,2)[]`.
pub fn columns(text: &str) -> Result<Vec<Attribute>, String> {
    let quoted = || recognize(many1_count((char('"'), opt(is_not("\"")), char('"'))));
    let word =
        alt((quoted(), recognize((char('('), is_not(")"), char(')'))), is_not(" \t\r\n,(\"")));
    let words =
        fold_many0(delimited(multispace0, word, multispace0), Vec::new, |mut words, word: &str| {
            words.push(word.to_owned());
            words
        });
    let parsed: IResult<_, _, ()> =
        all_consuming(separated_list1(value((), tag(",")), words)).parse(text);
    let (_, columns) =
        parsed.map_err(|_| "expected columns such as 'id int, name text, numeric(10,2)[]'")?;
    let column = |(words, number): (Vec<String>, usize)| {
        let unnamed = by_name(&words).map(|type_| Attribute::new(format!("column{number}"), type_));
        let named = || {
            let (name, rest) = words.split_first()?;
            let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
            Some(Attribute::new(
                quoted.map_or_else(|| name.clone(), |name| name.replace("\"\"", "\"")),
                by_name(rest)?,
            ))
        };
        unnamed.or_else(named).ok_or_else(|| {
            let words = printable(&words.join(" ")).into_owned();
            format!("column {number}, '{words}', has no built-in type. An enum can be read as oid, and any other type of variable length as bytea")
        })
    };
    columns.into_iter().zip(1..).map(column).collect()
}
