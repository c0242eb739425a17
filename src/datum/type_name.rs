//! The name of a type in SQL, including the length or precision that its `typmod` encodes.

use super::{ExtensionCodec, Type, TypeForm, VARLENA_HEADER_LEN};
use crate::base::types::sql::{identifier, qualified};

/// Each mask that the high half of an interval's `typmod` can hold, with the fields that it means.
const INTERVAL_FIELDS: [(i32, &str); 13] = [
    (0x0004, "year"),
    (0x0002, "month"),
    (0x0008, "day"),
    (0x0400, "hour"),
    (0x0800, "minute"),
    (0x1000, "second"),
    (0x0006, "year to month"),
    (0x0408, "day to hour"),
    (0x0C08, "day to minute"),
    (0x1C08, "day to second"),
    (0x0C00, "hour to minute"),
    (0x1C00, "hour to second"),
    (0x1800, "minute to second"),
];

/// The kinds of geometry, by their numbers in PostGIS.
const GEOMETRY_KINDS: &str = "Geometry Point LineString Polygon MultiPoint MultiLineString MultiPolygon \
    GeometryCollection CircularString CompoundCurve CurvePolygon MultiCurve MultiSurface \
    PolyhedralSurface Triangle Tin";

/// Like [`type_name`], for a database that may lack the objects that the values name. A type such as
/// `regclass` is then `text`.
pub fn portable_type_name(type_: &Type, typmod: i32) -> String {
    match &type_.form {
        _ if type_.names_objects() => "text".into(),
        TypeForm::Array(element) => portable_type_name(element, typmod) + "[]",
        _ => type_name(type_, typmod),
    }
}

/// What a `typmod` of PostGIS holds: the kind of geometry, whether it has Z and M, and the SRID.
fn geometry_modifier(typmod: i32) -> String {
    let kind = GEOMETRY_KINDS.split(' ').nth((typmod >> 2 & 0x3F) as usize).unwrap_or("Geometry");
    format!("{kind}{},{}", ["", "M", "Z", "ZM"][(typmod & 3) as usize], typmod << 3 >> 11)
}

/// The type as written in `CREATE TABLE`. A type that pgstrata cannot print is named `bytea`,
/// because its values are exported as that. A type that the server cannot read is named `text`.
pub fn type_name(type_: &Type, typmod: i32) -> String {
    let name = type_.name.as_str();
    // Most types add the length of a varlena header to their `typmod`.
    let size = typmod.saturating_sub(VARLENA_HEADER_LEN as i32);
    match (&type_.form, &type_.schema) {
        (TypeForm::Unknown, _) => "bytea".into(),
        _ if type_.has_no_input() => "text".into(),
        (TypeForm::Array(element), _) => type_name(element, typmod) + "[]",
        (TypeForm::Extension(codec), schema) if typmod >= 0 => {
            let is_geometry = *codec == ExtensionCodec::Postgis;
            let modifier = if is_geometry { geometry_modifier(typmod) } else { typmod.to_string() };
            format!("{}({modifier})", qualified(schema.as_deref(), name))
        }
        (TypeForm::Enum(_) | TypeForm::Domain { .. } | TypeForm::Composite { .. }, schema)
        | (_, schema @ Some(_)) => qualified(schema.as_deref(), name),
        _ => match name {
            // Without quotes, these names would mean a length of 1.
            "char" | "bit" if typmod < 0 => identifier(name),
            _ if typmod < 0 => name.into(),
            "bpchar" | "varchar" => format!("{name}({size})"),
            // The scale is a signed number of 11 bits.
            "numeric" => format!("numeric({},{})", size >> 16, size << 21 >> 21),
            "interval" => {
                let fields = INTERVAL_FIELDS
                    .iter()
                    .find(|(mask, _)| *mask == typmod >> 16)
                    .map_or("", |(_, fields)| fields);
                let precision = Some(typmod & 0xFFFF)
                    .filter(|&digits| digits != 0xFFFF)
                    .map(|digits| format!("({digits})"));
                format!("interval {fields}{}", precision.unwrap_or_default())
            }
            _ => format!("{name}({typmod})"),
        },
    }
}
