//! A copy of one row's values that can be kept, compared and written as JSON.

use super::values::{ColumnValue, RowValues};

/// The name and the text of each column of a row.
pub type NamedTexts = Vec<(String, Option<String>)>;

/// A row's values as text. `values` has null for each column in `unread`.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OwnedValues {
    #[serde(serialize_with = "values_as_map")]
    #[cfg_attr(
        test,
        schemars(with = "Option<std::collections::BTreeMap<String, Option<String>>>")
    )]
    pub values: Option<NamedTexts>,
    /// The columns whose values are damaged, or were too large to fetch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
}

impl OwnedValues {
    /// A copy with each value cut to `max_characters`.
    pub fn shortened_to(&self, max_characters: usize) -> Self {
        let start = |text: &String| text.chars().take(max_characters).collect();
        let pair =
            |(name, value): &(String, Option<String>)| (name.clone(), value.as_ref().map(start));
        let values = self.values.as_ref().map(|values| values.iter().map(pair).collect());
        Self { values, unread: self.unread.clone() }
    }

    /// The names of the columns that differ from `before`, leaving out any column that is unread in
    /// either row. `None` if either row has no values.
    pub fn changed_since(&self, before: &Self) -> Option<Vec<String>> {
        let pairs = self.values.as_ref()?.iter().zip(before.values.as_ref()?);
        let names = pairs.filter(|(now, then)| now != then).map(|((name, _), _)| name);
        Some(
            names
                .filter(|name| !self.unread.contains(name) && !before.unread.contains(name))
                .cloned()
                .collect(),
        )
    }
}

/// Serializes a row as an object, in the order of its columns.
pub fn values_as_map<S: serde::Serializer>(
    values: &Option<NamedTexts>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match values {
        Some(values) => serializer.collect_map(values.iter().map(|(name, value)| (name, value))),
        None => serializer.serialize_none(),
    }
}

impl From<&RowValues<'_>> for OwnedValues {
    fn from(row: &RowValues) -> Self {
        let pairs = || row.schema.shown().map(|attribute| attribute.name.clone()).zip(row.iter());
        let text = |value| match value {
            ColumnValue::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            ColumnValue::Bytes(bytes) => Some(format!("\\x{}", const_hex::encode(bytes))),
            ColumnValue::Null | ColumnValue::Unread => None,
        };
        Self {
            values: Some(pairs().map(|(name, value)| (name, text(value))).collect()),
            unread: pairs()
                .filter(|(_, value)| *value == ColumnValue::Unread)
                .map(|(name, _)| name)
                .collect(),
        }
    }
}
