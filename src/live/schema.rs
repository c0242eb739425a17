//! The JSON schema of a sample's or a result's figures, which lists the measures of all scenarios.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, json};

use super::{
    Measure, MeasureUnit,
    measures::{OF_BOTH, OF_RESULTS, OF_SAMPLES},
    reading::FigureSet,
    scenarios,
};

/// Every measure is optional, because the scenario decides which are present.
impl JsonSchema for FigureSet {
    fn schema_name() -> Cow<'static, str> {
        "Figures".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let own = scenarios::ALL
            .into_iter()
            .chain([&scenarios::CUSTOM])
            .map(|scenario| scenario.own_measures);
        let describe = |measure: &Measure| {
            let kind = match measure.unit {
                MeasureUnit::Word => "string",
                MeasureUnit::List => "array",
                _ => "number",
            };
            (measure.key.to_owned(), json!({"type": [kind, "null"], "title": measure.label}))
        };
        let all = own.chain([OF_RESULTS, OF_SAMPLES, OF_BOTH]).flatten();
        json_schema!({"type": "object", "properties": all.map(describe).collect::<Map<_, _>>()})
    }
}
