//! The name of a type in SQL, including the length or precision that its `typmod` encodes.

use super::{Type, TypeForm, VARLENA_HEADER_LEN};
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

/// The type as written in `CREATE TABLE`. A type that pgstrata cannot print is named `bytea`,
/// because its values are exported as that.
pub fn type_name(type_: &Type, typmod: i32) -> String {
    let name = type_.name.as_str();
    // Most types add the length of a varlena header to their `typmod`.
    let size = typmod.saturating_sub(VARLENA_HEADER_LEN as i32);
    match (&type_.form, &type_.schema) {
        (TypeForm::Unknown, _) => "bytea".into(),
        (TypeForm::Array(element), _) => type_name(element, typmod) + "[]",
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
