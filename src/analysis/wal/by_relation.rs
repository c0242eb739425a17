//! Which relation each record belongs to, and the groups of `wal stats --by relation` and `--by
//! table`.

use std::collections::BTreeMap;

use super::{
    WalAmount, WalGrouping, WalScope,
    group::{GroupDetails, PendingGroup, labelled},
    written::{Amplification, FileWrites},
};
use crate::{
    base::{progress::Progress, types::Locator},
    format::wal::record::WalRecord,
};

/// The file of the record's first block. A record's blocks all belong to one relation, except for
/// the undo pages that zheap lists after them.
#[inline]
pub fn file_of<'a>(record: &'a WalRecord) -> Option<&'a Locator> {
    record.blocks().first().map(|block| &block.locator)
}

/// Makes a group from the files of each relation, or of each table with its indexes and TOAST.
pub fn group_files(
    files: Vec<(Option<Locator>, FileWrites)>,
    by: WalGrouping,
    subject: &WalScope,
    progress: &dyn Progress,
) -> Vec<PendingGroup> {
    let names = subject.names();
    if files
        .iter()
        .filter_map(|(file, _)| *file)
        .any(|file| !file.is_undo() && !names.is_current(file))
    {
        names.search(&subject.wal, progress);
    }
    let mut labels = BTreeMap::<_, WalAmount>::new();
    // A file whose relation is unknown is a group by itself.
    let mut relations = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (file, written) in files {
        let Some(file) = file.filter(|file| !file.is_undo()) else {
            *labels.entry(if file.is_some() { "(undo)" } else { "(no relation)" }).or_default() +=
                written.amount;
            continue;
        };
        let (database, own) = (file.reldatabase, names.relation_of(file, &subject.wal));
        let head =
            own.map(
                |own| if by == WalGrouping::Table { names.table_of((database, own)) } else { own },
            );
        let member = (names.describe(database, own).kind, written);
        relations.entry((database, head.ok_or(file))).or_default().insert(file, member);
    }
    let unnamed = relations.keys().filter(|(_, head)| head.is_err()).count();
    if unnamed > 0 {
        subject.note_unnamed(unnamed);
    }
    let parts = relations.into_iter().map(|((database, head), members)| {
        let named = names.describe(database, head.ok());
        let amount =
            members.values().fold(WalAmount::default(), |sum, (_, written)| sum + written.amount);
        let amplification =
            (by == WalGrouping::Table).then(|| Amplification::of(members.values().copied()));
        let details =
            GroupDetails::of_relation(&named, members.into_keys().collect(), amplification);
        (named.identity, amount, details)
    });
    parts.chain(labels.into_iter().map(|(label, amount)| labelled(label.into(), amount))).collect()
}
