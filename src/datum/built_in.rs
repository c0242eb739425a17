//! The built-in types, whose OIDs are the same in every cluster, and the parser for a list of
//! columns that the user types.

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

use super::{Attribute, Scalar, Type, TypeForm, TypeStorage, extension_types};
use crate::base::types::{Oid, printable};

/// The kinds of type in `TYPES`. Array types have no entries of their own.
enum BuiltInForm {
    /// Holds the type's `typlen`, and its alignment in bytes.
    Scalar(Scalar, i16, usize),
    /// Holds the OID of the subtype.
    Range(u32),
    /// Holds the OID of the range type.
    Multirange(u32),
}

/// A type's OID, the OID of its array type or 0, its names (first the name in `pg_type`) and its form.
struct BuiltInType(u32, u32, &'static [&'static str], BuiltInForm);

#[rustfmt::skip]
const TYPES: &[BuiltInType] = {
    use BuiltInForm::{Multirange, Range, Scalar as S};
    use Scalar::*;
    &[
        BuiltInType(16, 1000, &["bool", "boolean"], S(Bool, 1, 1)),
        BuiltInType(17, 1001, &["bytea"], S(Bytea, -1, 4)),
        BuiltInType(18, 1002, &["char", "\"char\""], S(Char, 1, 1)),
        BuiltInType(19, 1003, &["name"], S(Name, 64, 1)),
        BuiltInType(20, 1016, &["int8", "bigint", "bigserial"], S(Int8, 8, 8)),
        BuiltInType(21, 1005, &["int2", "smallint", "smallserial"], S(Int2, 2, 2)),
        BuiltInType(22, 1006, &["int2vector"], S(Int2Vector, -1, 4)),
        BuiltInType(23, 1007, &["int4", "integer", "int", "serial"], S(Int4, 4, 4)),
        BuiltInType(25, 1009, &["text"], S(Text, -1, 4)),
        BuiltInType(26, 1028, &["oid"], S(Unsigned4, 4, 4)),
        BuiltInType(27, 1010, &["tid"], S(Tid, 6, 2)),
        BuiltInType(28, 1011, &["xid"], S(Unsigned4, 4, 4)),
        BuiltInType(29, 1012, &["cid"], S(Unsigned4, 4, 4)),
        BuiltInType(30, 1013, &["oidvector"], S(OidVector, -1, 4)),
        BuiltInType(114, 199, &["json"], S(Text, -1, 4)),
        BuiltInType(142, 143, &["xml"], S(Xml, -1, 4)),
        BuiltInType(194, 0, &["pg_node_tree"], S(Text, -1, 4)),
        BuiltInType(600, 1017, &["point"], S(Point, 16, 8)),
        BuiltInType(601, 1018, &["lseg"], S(Lseg, 32, 8)),
        BuiltInType(602, 1019, &["path"], S(Path, -1, 8)),
        BuiltInType(603, 1020, &["box"], S(Box, 32, 8)),
        BuiltInType(604, 1027, &["polygon"], S(Polygon, -1, 8)),
        BuiltInType(628, 629, &["line"], S(Line, 24, 8)),
        BuiltInType(650, 651, &["cidr"], S(Cidr, -1, 4)),
        BuiltInType(700, 1021, &["float4", "real"], S(Float4, 4, 4)),
        BuiltInType(701, 1022, &["float8", "double precision", "float"], S(Float8, 8, 8)),
        BuiltInType(718, 719, &["circle"], S(Circle, 24, 8)),
        BuiltInType(774, 775, &["macaddr8"], S(Macaddr, 8, 4)),
        BuiltInType(790, 791, &["money"], S(Money, 8, 8)),
        BuiltInType(829, 1040, &["macaddr"], S(Macaddr, 6, 4)),
        BuiltInType(869, 1041, &["inet"], S(Inet, -1, 4)),
        BuiltInType(1042, 1014, &["bpchar", "character"], S(Text, -1, 4)),
        BuiltInType(1043, 1015, &["varchar", "character varying"], S(Text, -1, 4)),
        BuiltInType(1082, 1182, &["date"], S(Date, 4, 4)),
        BuiltInType(1083, 1183, &["time", "time without time zone"], S(Time, 8, 8)),
        BuiltInType(1114, 1115, &["timestamp", "timestamp without time zone"], S(Timestamp, 8, 8)),
        BuiltInType(1184, 1185, &["timestamptz", "timestamp with time zone"], S(TimestampTz, 8, 8)),
        BuiltInType(1186, 1187, &["interval"], S(Interval, 16, 8)),
        BuiltInType(1266, 1270, &["timetz", "time with time zone"], S(TimeTz, 12, 8)),
        BuiltInType(1560, 1561, &["bit"], S(Bits, -1, 4)),
        BuiltInType(1562, 1563, &["varbit", "bit varying"], S(Bits, -1, 4)),
        BuiltInType(1700, 1231, &["numeric", "decimal"], S(Numeric, -1, 4)),
        BuiltInType(1790, 2201, &["refcursor"], S(Text, -1, 4)),
        BuiltInType(2275, 1263, &["cstring"], S(Text, -2, 1)),
        BuiltInType(2950, 2951, &["uuid"], S(Uuid, 16, 1)),
        BuiltInType(2970, 2949, &["txid_snapshot"], S(Snapshot, -1, 8)),
        BuiltInType(3220, 3221, &["pg_lsn"], S(Lsn, 8, 8)),
        BuiltInType(3361, 0, &["pg_ndistinct"], S(Ndistinct, -1, 4)),
        BuiltInType(3402, 0, &["pg_dependencies"], S(Dependencies, -1, 4)),
        BuiltInType(3614, 3643, &["tsvector"], S(Tsvector, -1, 4)),
        BuiltInType(3615, 3645, &["tsquery"], S(Tsquery, -1, 4)),
        BuiltInType(3642, 3644, &["gtsvector"], S(TsvectorKey, -1, 4)),
        BuiltInType(3802, 3807, &["jsonb"], S(Jsonb, -1, 4)),
        BuiltInType(4072, 4073, &["jsonpath"], S(Jsonpath, -1, 4)),
        // No function returns a summary, so a table's column can hold only NULL.
        BuiltInType(4600, 0, &["pg_brin_bloom_summary"], S(Bytea, -1, 4)),
        BuiltInType(4601, 0, &["pg_brin_minmax_multi_summary"], S(Bytea, -1, 4)),
        BuiltInType(5017, 0, &["pg_mcv_list"], S(Bytea, -1, 4)),
        BuiltInType(5038, 5039, &["pg_snapshot"], S(Snapshot, -1, 8)),
        BuiltInType(5069, 271, &["xid8"], S(Unsigned8, 8, 8)),
        BuiltInType(6437, 6442, &["oid8"], S(Unsigned8, 8, 8)),
        BuiltInType(3904, 3905, &["int4range"], Range(23)),
        BuiltInType(3906, 3907, &["numrange"], Range(1700)),
        BuiltInType(3908, 3909, &["tsrange"], Range(1114)),
        BuiltInType(3910, 3911, &["tstzrange"], Range(1184)),
        BuiltInType(3912, 3913, &["daterange"], Range(1082)),
        BuiltInType(3926, 3927, &["int8range"], Range(20)),
        BuiltInType(4451, 6150, &["int4multirange"], Multirange(3904)),
        BuiltInType(4532, 6151, &["nummultirange"], Multirange(3906)),
        BuiltInType(4533, 6152, &["tsmultirange"], Multirange(3908)),
        BuiltInType(4534, 6153, &["tstzmultirange"], Multirange(3910)),
        BuiltInType(4535, 6155, &["datemultirange"], Multirange(3912)),
        BuiltInType(4536, 6157, &["int8multirange"], Multirange(3926)),
    ]
};

/// The built-in type or array type with this OID. `None` if pgstrata needs the catalogs for it.
pub fn by_oid(oid: Oid) -> Option<Arc<Type>> {
    let Oid(oid) = oid.valid()?;
    let BuiltInType(type_oid, _, names, built_in_form) =
        TYPES.iter().find(|BuiltInType(type_oid, array, ..)| [*type_oid, *array].contains(&oid))?;
    let container = |inner: u32, form: fn(Arc<Type>) -> TypeForm| {
        let inner = by_oid(Oid(inner))?;
        Some((TypeStorage::varlena(inner.storage.alignment.max(4)), form(inner)))
    };
    let (storage, form) = match *built_in_form {
        _ if *type_oid != oid => container(*type_oid, TypeForm::Array)?,
        BuiltInForm::Range(subtype) => {
            container(subtype, |subtype| TypeForm::Range { subtype, multirange: None })?
        }
        BuiltInForm::Multirange(range) => container(range, TypeForm::Multirange)?,
        BuiltInForm::Scalar(scalar, len, alignment) => (
            TypeStorage { len, alignment, by_value: usize::try_from(len) == Ok(alignment) },
            TypeForm::Scalar(scalar),
        ),
    };
    Some(Arc::new(Type { schema: None, name: names[0].into(), extension: None, storage, form }))
}

/// The name from the SQL standard that `format_type` gives to a type, if it does that.
pub fn standard_name(Oid(oid): Oid) -> Option<&'static str> {
    let BuiltInType(_, _, names, _) = TYPES.iter().find(|type_| type_.0 == oid)?;
    match names[0] {
        "char" => None,
        "bit" | "interval" | "json" | "numeric" => Some(names[0]),
        _ => names.get(1).copied(),
    }
}

/// The built-in or extension type that the words name in SQL. Modifiers such as `(10,2)` are ignored, and `char`
/// without quotes means `char(1)`.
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
    let of_extension = || extension_types::all().find(|type_| type_.name == name).map(Arc::new);
    let built_in = TYPES.iter().find(|BuiltInType(_, _, names, _)| names.contains(&name));
    let type_ = built_in.and_then(|type_| by_oid(Oid(type_.0))).or_else(of_extension)?;
    if !spelled.ends_with(']') {
        return Some(type_);
    }
    let (name, storage) =
        (type_.name.clone(), TypeStorage::varlena(type_.storage.alignment.max(4)));
    Some(Arc::new(Type {
        schema: None,
        name,
        extension: None,
        storage,
        form: TypeForm::Array(type_),
    }))
}

/// Parses columns as in `CREATE TABLE`, except that the names are optional:
/// `id int, text, numeric(10,2)[]`. The error is a message for the user.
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
            format!("column {number} ('{words}') does not name a type that pgstrata knows. Use oid for an enum or a reg* type, and bytea for any other type of variable length")
        })
    };
    columns.into_iter().zip(1..).map(column).collect()
}
