//! What a table's definition costs: its fillfactor, and its columns.

use super::{AVOIDABLE_PERCENT, Cause, CauseCode, ORDINARY_PERCENT, Patient, is_notable};
use crate::{
    access::shared::forecast::UpdatePattern,
    base::types::{Count, Quoted, Size, sql},
    format::page::BLOCK_SIZE,
};

/// With less, even a page whose rows all change at once has room to spare.
const MIN_FILLFACTOR: u8 = 45;

pub fn updates_not_hot(patient: &Patient) -> Option<Cause> {
    let (relation, table) = (patient.relation, patient.table);
    let UpdatePattern { hot_rows, non_hot_rows, non_hot_len, moved_to_other_page, changed_key, .. } =
        patient.evidence.forecast.updates;
    let waste = table
        .table_len?
        .checked_sub(table.prediction.released.rebuild_len?)
        .max(table.dead_tuple_len)?;
    let applies = relation.has_index()
        && !relation.is_system()
        && non_hot_rows > hot_rows
        && non_hot_rows * 100 >= table.tuple_count? * AVOIDABLE_PERCENT
        && is_notable(relation, waste, table.table_len?, ORDINARY_PERCENT);
    let cause = applies.then(|| Cause::new(CauseCode::UpdatesNotHot, relation, non_hot_len))?;
    let fillfactor = Some(fillfactor_for(patient)?)
        .filter(|&better| changed_key <= moved_to_other_page && Some(better) < table.fillfactor);
    let reasons = match moved_to_other_page + changed_key {
        0 => "The versions that would tell why have been pruned.".into(),
        _ => format!(
            "Of the old versions, {} found no room on their page, and {} had room but changed an indexed column.",
            Count(moved_to_other_page, ""),
            Count(changed_key, "")
        ),
    };
    let set = fillfactor.zip(sql::relation(&relation.identity));
    Some(Cause {
        summary: format!("Its updates are not HOT: they wrote {} elsewhere, and to every index.", Size(non_hot_len)),
        evidence: format!("Of {}, {} came of a HOT update. {reasons}", Count(non_hot_rows + hot_rows, "updated row"), Count(hot_rows, "")),
        next_step: match fillfactor {
            Some(better) => format!("A fillfactor of {better} leaves them room on pages written from now on, unless they change an indexed column."),
            None => "A lower fillfactor will not help. See whether the index on the column that changes is needed.".into(),
        },
        sql: Vec::from_iter(set.map(|(better, name)| format!("ALTER TABLE {name} SET (fillfactor = {better});"))),
        fillfactor,
        ..cause
    })
}

/// Room for what one transaction changes on a page, or else for one row.
fn fillfactor_for(patient: &Patient) -> Option<u8> {
    let (table, updates) = (patient.table, patient.evidence.forecast.updates);
    let burst = updates
        .moved_len
        .checked_div(updates.overflowed_pages)
        .or(updates.non_hot_len.checked_div(updates.non_hot_rows))?;
    let rewrite = &patient.evidence.forecast.rewrite;
    let on_a_page = table.tuple_len? as f64 * BLOCK_SIZE as f64 / rewrite.table.len().max(1) as f64;
    let share = (burst as f64 / on_a_page).min(1.0);
    Some(((99.0 / (1.0 + share)) as u8 / 5 * 5).clamp(MIN_FILLFACTOR, 90))
}

pub fn dropped_columns(patient: &Patient) -> Option<Cause> {
    let len = patient.evidence.forecast.rewrite.dropped_len;
    let cause = patient.cause(CauseCode::DroppedColumns, len, AVOIDABLE_PERCENT)?;
    Some(Cause {
        summary: format!("Dropped columns still take {}.", Size(len)),
        evidence: "Their values stay in each row until it is written again.".into(),
        next_step: patient.vacuum_full(),
        sql: patient.statement("VACUUM FULL"),
        ..cause
    })
}

pub fn column_padding(patient: &Patient) -> Option<Cause> {
    let (rewrite, order) =
        (&patient.evidence.forecast.rewrite, patient.evidence.best_order.as_ref()?);
    let (len, reordered) = (rewrite.table.len(), rewrite.reordered.len());
    let saving = len
        .checked_sub(reordered)
        .filter(|_| patient.table.zheap.is_none() && !patient.relation.is_system())?;
    let names: Vec<_> = order.iter().map(|name| Quoted(name).to_string()).collect();
    is_notable(patient.relation, saving, len, AVOIDABLE_PERCENT).then(|| Cause {
        summary: format!("Padding between its columns takes {}.", Size(saving)),
        evidence: format!(
            "Its rows take {} in this order, and {} in the best.",
            Size(len),
            Size(reordered)
        ),
        next_step: format!(
            "When it is next made anew, order its columns so: {}.",
            names.join(", ")
        ),
        column_order: Some(order.clone()),
        ..Cause::new(CauseCode::ColumnPadding, patient.relation, saving)
    })
}
