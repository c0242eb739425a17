//! Where zheap's waste goes instead: undo, rollbacks, and TPD pages.

use super::{AVOIDABLE_PERCENT, Cause, CauseCode, Patient, blockers};
use crate::base::types::{Count, Size};

pub fn undo_retained(patient: &Patient) -> Option<Cause> {
    let len = patient.sum(|record| record.zheap.as_ref()?.undo_len);
    let cause = patient.cause(CauseCode::UndoRetained, len, AVOIDABLE_PERCENT)?;
    let holders = &patient.horizon.holders;
    let logs = &patient.relation.logs;
    let holder =
        holders.all.iter().find_map(|holder| Some((holder, blockers::holds_undo(holder, logs)?)));
    let (release, sql) = holder
        .map_or(("End the oldest transaction or snapshot.".into(), Vec::new()), |(holder, _)| {
            blockers::release(holder)
        });
    Some(Cause {
        summary: format!("{} of undo is kept for it.", Size(len)),
        evidence: match holder {
            Some((holder, xid)) => format!("{}.", blockers::describe(holder, xid, logs)),
            None => "Nothing in the files holds it, so a snapshot did, or the discard worker lags."
                .into(),
        },
        next_step: format!("{release} The server then discards the undo by itself."),
        sql,
        ..cause
    })
}

pub fn rollback_pending(patient: &Patient) -> Option<Cause> {
    let figures = patient.table.zheap.as_ref()?.figures;
    let slots = figures.page_slots.aborted + figures.tpd_slots.aborted;
    (slots > 0).then(|| Cause {
        summary: "A rollback has yet to be applied to it.".into(),
        evidence: format!(
            "Aborted transactions hold {}, and their rows are read through undo.",
            Count(slots, "slot")
        ),
        next_step:
            "An undo worker applies it. If this lasts, look in the server's log for why none does."
                .into(),
        ..Cause::new(CauseCode::RollbackPending, patient.relation, figures.aborted_len)
    })
}

pub fn slot_contention(patient: &Patient) -> Option<Cause> {
    let zheap = patient.table.zheap.as_ref()?;
    let (figures, len) = (zheap.figures, patient.table.space?.tpd_pages);
    let crowded = figures.pages_out_of_slots.max(figures.pages_with_tpd_entry);
    (crowded > 0 && crowded * 100 >= figures.data_pages).then(|| Cause {
        summary: "More transactions meet on its pages than those have slots for.".into(),
        evidence: format!(
            "Of {}, the slots are all taken on {}, and have overflowed on {} into {} of TPD pages.",
            Count(figures.data_pages, "page"),
            Count(figures.pages_out_of_slots, ""),
            Count(figures.pages_with_tpd_entry, ""),
            Size(len)
        ),
        next_step: "Shorten those transactions, or spread the rows with a lower fillfactor. More slots need a server built --with-trans_slots_per_zheap_page.".into(),
        ..Cause::new(CauseCode::SlotContention, patient.relation, len)
    })
}
