//! The columns that predictions need, read once for each database.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::passes::Unit;
use crate::{
    cluster::{Column, Engine, Relation, Selection},
    types::Oid,
};

/// By database; the shared catalogs have none.
#[derive(Default)]
pub struct ColumnsByRelation(HashMap<Option<Oid>, HashMap<Oid, Vec<Column>>>);

impl ColumnsByRelation {
    /// Those of the indexes with more than one column or with keys to deduplicate, and those of the
    /// tables of hash indexes.
    pub fn read(selection: &Selection, units: &[Unit]) -> Self {
        let mut wanted = HashMap::<_, HashSet<_>>::new();
        for (unit, index) in
            units.iter().flat_map(|unit| unit.indexes.iter().map(move |index| (unit, index)))
        {
            let needy = match (index.engine, &index.relation.index) {
                (Some(Engine::Btree), Some(facts)) if facts.indnatts > 1 || !facts.indisunique => {
                    Some(index.relation)
                }
                (Some(Engine::Hash), _) => unit.table.map(|table| table.relation),
                _ => None,
            };
            if let Some(relation) = needy {
                wanted.entry(relation.database_oid).or_default().extend(relation.identity.oid);
            }
        }
        let reads: Vec<_> = wanted
            .into_iter()
            .filter_map(|(oid, relations)| Some((oid, selection.describing(oid)?, relations)))
            .collect();
        if let Some(cluster) = &selection.cluster {
            let files = reads
                .iter()
                .filter_map(|(_, database, _)| database.pg_attribute())
                .flat_map(|catalog| &catalog.files);
            cluster
                .context
                .source
                .prefetch(&files.map(|file| file.path.clone()).collect::<Vec<_>>());
        }
        Self(
            reads
                .into_par_iter()
                .map(|(oid, database, relations)| (oid, database.columns(&relations)))
                .collect(),
        )
    }

    pub fn of(&self, relation: &Relation) -> Option<&[Column]> {
        self.0.get(&relation.database_oid)?.get(&relation.identity.oid?).map(Vec::as_slice)
    }
}
