//! Dead rows and free space: why they are still there.

use super::{AVOIDABLE_PERCENT, Cause, CauseCode, ORDINARY_PERCENT, Patient, blockers};
use crate::{
    analysis::bloat::{TableRecord, prediction::Remedies},
    base::types::{Count, Size},
    cluster::{Hold, HolderKind},
    format::page::BLOCK_SIZE,
};

const PAGE: u64 = BLOCK_SIZE as u64;

fn now(record: &TableRecord) -> Option<Remedies> {
    record.prediction.now.map(|now| now.remedies)
}

fn released(record: &TableRecord) -> Option<Remedies> {
    Some(record.prediction.released)
}

impl Patient<'_> {
    fn cut_by_vacuum(&self, when: fn(&TableRecord) -> Option<Remedies>) -> u64 {
        self.sum(|record| record.table_len?.checked_sub(when(record)?.vacuum_len?))
    }

    fn vacuum_gains(&self, when: fn(&TableRecord) -> Option<Remedies>) -> String {
        let freed = Size(self.sum(|record| when(record)?.vacuum_freed_len));
        match self.cut_by_vacuum(when) {
            0 => format!("frees {freed} for reuse"),
            cut => format!("frees {freed} and cuts {} off the file", Size(cut)),
        }
    }

    fn dead_line_pointers(&self) -> u64 {
        self.sum(|record| Some(record.fragmentation.as_ref()?.dead_line_pointers))
    }

    /// Pages that a bulk load added ahead of need are all zeros, and are no bloat.
    fn unwritten_len(&self) -> u64 {
        self.sum(|record| Some(record.pages?.new * PAGE))
    }

    /// Free space that inserts cannot find, and would be allowed to use.
    fn unmapped_len(&self) -> u64 {
        let unmapped = self.sum(|record| {
            let reserved = record.fragmentation.as_ref()?.reserved_by_fillfactor;
            let missed = record.free_space_map.map_or(record.space?.free, |fsm| fsm.understated);
            missed.checked_sub(reserved)
        });
        unmapped.saturating_sub(self.unwritten_len()).min(self.unused_len())
    }

    /// Free space beyond what packing the live rows would leave anyway.
    fn unused_len(&self) -> u64 {
        let unused = self.sum(|record| {
            let (forecast, space) = (&record.evidence.as_ref()?.forecast, record.space?);
            let rewrite = &forecast.rewrite;
            let growth = rewrite.formed_len.max(1) as f64 / rewrite.stored_len.max(1) as f64;
            let needed = (rewrite.table.len() as f64 / growth) as u64;
            let free = space.free - record.fragmentation.as_ref()?.reserved_by_fillfactor;
            let in_dead_rows = (forecast.dead.all().aligned_len as f64 * needed as f64
                / rewrite.stored_len.max(PAGE) as f64) as u64;
            let in_dead_rows = in_dead_rows.max(forecast.dead.all().aligned_len);
            Some(record.table_len?.checked_sub(needed + in_dead_rows + space.tpd_pages)?.min(free))
        });
        unused.saturating_sub(self.unwritten_len())
    }
}

pub fn horizon_held(patient: &Patient) -> Option<Cause> {
    let len = patient.sum(|record| Some(record.prediction.now?.pinned_len));
    let cause = patient.cause(CauseCode::HorizonHeld, len, AVOIDABLE_PERCENT)?;
    let holds = patient
        .horizon
        .holders
        .all
        .iter()
        .filter_map(|holder| Some((holder, holder.hold_on(patient.relation)?)));
    let holds: Vec<_> = holds.filter(|(_, (_, hold))| *hold != Hold::ThroughSnapshots).collect();
    let horizon = patient.table.prediction.now?.horizon?;
    let &(holder, (_, hold)) = holds.iter().find(|(_, (xid, _))| *xid == horizon)?;
    let is_pinning =
        |xid| patient.evidence.forecast.dead.pinned_by(Some(xid), &patient.horizon.marks).len > 0;
    let others = holds.iter().filter(|(_, (xid, _))| is_pinning(*xid)).count().saturating_sub(1);
    let others = if others > 0 {
        format!(", with {} behind it", Count(others, "other holder"))
    } else {
        String::new()
    };
    let (release, mut sql) = blockers::release(holder);
    sql.extend(patient.statement("VACUUM"));
    let (can, doubt) = match hold {
        Hold::Direct => ("cannot", ""),
        _ => ("may be unable to", " The files do not tell its database."),
    };
    Some(Cause {
        summary: format!("VACUUM {can} remove {} of dead rows.", Size(len)),
        evidence: format!(
            "{}{others}.{doubt}",
            blockers::describe(holder, horizon, &patient.relation.logs)
        ),
        next_step: format!(
            "{release} VACUUM then {}; {}",
            patient.vacuum_gains(released),
            patient.vacuum_full()
        ),
        sql,
        ..cause
    })
}

pub fn not_vacuumed(patient: &Patient) -> Option<Cause> {
    let (freed, pointers) =
        (patient.sum(|record| now(record)?.vacuum_freed_len), patient.dead_line_pointers());
    let pruned = if pointers > 0 { patient.unmapped_len() } else { 0 };
    let len =
        (freed + pruned).max(patient.cut_by_vacuum(now).saturating_sub(patient.unwritten_len()));
    let cause = patient.cause(CauseCode::NotVacuumed, len, ORDINARY_PERCENT)?;
    let (holders, dead) = (&patient.horizon.holders, &patient.evidence.forecast.dead);
    let rows = patient.sum(|record| {
        let dead = &record.evidence.as_ref()?.forecast.dead;
        Some(
            dead.all().rows
                - dead.pinned_by(record.prediction.now?.horizon, &patient.horizon.marks).rows,
        )
    });
    let since =
        dead.oldest_xmax.map_or(String::new(), |xid| format!(", the oldest since xid {xid}"));
    let is_elsewhere =
        holders.rewrite_horizon(patient.relation) != holders.vacuum_horizon(patient.relation);
    let is_uncertain = is_elsewhere
        || holders.lacks_slots
        || blockers::may_have_snapshots(holders, patient.relation.trust(), &patient.relation.logs);
    let doubt = if is_uncertain && rows > 0 {
        " Unless a blocker marked possible holds them, VACUUM"
    } else {
        " VACUUM"
    };
    let known = if holders.are_from_server { "on the server" } else { "in the files" };
    let has_lapsed =
        holders.all.iter().any(|holder| holder.has_lapsed && holder.kind == HolderKind::Running);
    Some(Cause {
        summary: format!("{} is waiting for VACUUM.", Size(len)),
        evidence: format!(
            "It has {} that nothing {known} holds{since}, and {}.{}",
            Count(rows, "dead row"),
            Count(pointers, "dead line pointer"),
            if has_lapsed { " A transaction that has since ended may have held them." } else { "" }
        ),
        next_step: format!(
            "See why autovacuum has not kept up.{doubt} {}; {}",
            match pruned {
                0 => patient.vacuum_gains(now),
                _ => format!(
                    "lets inserts find {} that is pruned, and {}",
                    Size(pruned),
                    patient.vacuum_gains(now)
                ),
            },
            patient.vacuum_full()
        ),
        sql: patient.statement("VACUUM"),
        ..cause
    })
}

pub fn free_space_unused(patient: &Patient) -> Option<Cause> {
    let waiting = if patient.dead_line_pointers() > 0 { patient.unmapped_len() } else { 0 };
    let len = patient.unused_len();
    let cause = patient.cause(CauseCode::FreeSpaceUnused, len, ORDINARY_PERCENT)?;
    // Until VACUUM has run, nothing could have used it.
    patient.cause(CauseCode::FreeSpaceUnused, len - waiting, ORDINARY_PERCENT)?;
    let fragments = patient.table.fragmentation.as_ref()?;
    let thin: u64 = fragments.pages_by_fullness[..5].iter().sum();
    Some(Cause {
        summary: format!(
            "{} was freed by deletes or updates, and has not been used again.",
            Size(len)
        ),
        evidence: format!(
            "Of its {}, {} are under half full, and {} of those empty.",
            Count(patient.table.pages?.read, "page"),
            Count(thin, ""),
            Count(patient.table.pages?.empty, "")
        ),
        next_step: format!(
            "If the table will grow again, leave it. Otherwise {}",
            patient.vacuum_full()
        ),
        sql: patient.statement("VACUUM FULL"),
        ..cause
    })
}

pub fn tail_rows(patient: &Patient) -> Option<Cause> {
    let (tail, table) = (patient.evidence.forecast.tail, patient.table);
    let (stretch, blocks) = (tail.emptiest, (table.table_len? / PAGE) as u32);
    let first = blocks.checked_sub(stretch.blocks)?;
    let len = u64::from(tail.live_end.checked_sub(first + stretch.pages_with_rows)?) * PAGE;
    let cause =
        patient.cause(CauseCode::TailRows, len, ORDINARY_PERCENT).filter(|_| stretch.rows > 0)?;
    Some(Cause {
        summary: format!(
            "VACUUM cannot cut off {}, for {} near the end of the file.",
            Size(len),
            Count(stretch.rows, "row")
        ),
        evidence: format!(
            "From block {first} on, live rows are on only {} of {}.",
            Count(stretch.pages_with_rows, ""),
            Count(stretch.blocks, "page")
        ),
        next_step: format!(
            "To shrink it without a long lock, VACUUM it, delete and insert again the rows with a ctid from ({first},0) on, and VACUUM it again. Do not do this if the table has triggers or a foreign key refers to it: the DELETE would fire them, and can cascade."
        ),
        ..cause
    })
}

pub fn stale_free_space_map(patient: &Patient) -> Option<Cause> {
    let len = if patient.dead_line_pointers() == 0 { patient.unmapped_len() } else { 0 };
    let cause = patient.cause(CauseCode::StaleFreeSpaceMap, len, ORDINARY_PERCENT)?;
    Some(Cause {
        summary: format!(
            "Inserts will not find {} of its free space, and will grow the file instead.",
            Size(len)
        ),
        evidence: match patient.table.free_space_map {
            Some(fsm) => {
                format!("Its free space map is wrong on {}.", Count(fsm.wrong_pages, "page"))
            }
            None => "It has no free space map, unless this copy left that out.".into(),
        },
        next_step: "A VACUUM that skips no page writes the map anew.".into(),
        sql: patient.statement("VACUUM (DISABLE_PAGE_SKIPPING)"),
        ..cause
    })
}

pub fn toast(patient: &Patient) -> Option<Cause> {
    let toast = patient.toast?;
    let len = toast
        .table_len?
        .checked_sub(toast.prediction.released.rebuild_len?)?
        .min(toast.wasted_len?);
    let cause = patient.cause(CauseCode::Toast, len, ORDINARY_PERCENT)?;
    Some(Cause {
        summary: format!("{} of its waste is in its TOAST table.", Size(len)),
        evidence: format!(
            "That has {} of the {}, with {}.",
            Size(toast.table_len?),
            Size(patient.size()),
            Count(toast.dead_tuple_count?, "dead chunk")
        ),
        next_step: "Any change to a large value writes all of it anew, so keep what changes often in another column. Autovacuum has settings of its own for it, such as toast.autovacuum_vacuum_scale_factor.".into(),
        ..cause
    })
}

pub fn catalog_bloat(patient: &Patient) -> Option<Cause> {
    let len =
        patient.size().checked_sub(patient.sum(|record| record.prediction.released.rebuild_len))?;
    let cause = patient
        .cause(CauseCode::CatalogBloat, len, ORDINARY_PERCENT)
        .filter(|_| patient.relation.is_system())?;
    Some(Cause {
        summary: format!("This system catalog is {} larger than it need be, which slows connections and planning.", Size(len)),
        evidence: format!(
            "It has {} and {}.",
            Count(patient.table.tuple_count?, "live row"),
            Count(patient.table.dead_tuple_count?, "dead one")
        ),
        next_step: "Look for objects that are made and dropped over and over, most often temporary tables. VACUUM FULL of a catalog stalls every session while it runs.".into(),
        sql: patient.statement("VACUUM FULL"),
        ..cause
    })
}
