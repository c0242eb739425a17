//! Which relation each record belongs to, and the groups of `wal stats --by relation` and `--by
//! table`.

use super::{
    WalAmount, WalGrouping, WalScope,
    group::{GroupDetails, PendingGroup, sums_by_label},
    written::{Amplification, FileWrites},
};
use crate::{
    base::{progress::Progress, sort, sort::Sort, types::Locator},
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
    let mut labels = Vec::new();
    // A file whose relation is unknown is a group by itself.
    let mut relations = Vec::new();
    for (file, written) in files {
        let Some(file) = file.filter(|file| !file.is_undo()) else {
            let label = if file.is_some() { "(undo)" } else { "(no relation)" };
            labels.push((label.to_owned(), written.amount));
            continue;
        };
        let (database, own) = (file.reldatabase, names.relation_of(file, &subject.wal));
        let head =
            own.map(
                |own| if by == WalGrouping::Table { names.table_of((database, own)) } else { own },
            );
        let member = (names.describe(database, own).kind, written);
        relations.push(((database, head.ok_or(file)), (file, member)));
    }
    relations.order_by_key(|(_, (file, _))| *file);
    let relations = sort::grouped(relations.into_iter());
    let unnamed = relations.iter().filter(|((_, head), _)| head.is_err()).count();
    if unnamed > 0 {
        subject.note_unnamed(unnamed);
    }
    let parts = relations.into_iter().map(|((database, head), members)| {
        let (files, members): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let named = names.describe(database, head.ok());
        let amount =
            members.iter().fold(WalAmount::default(), |sum, (_, written)| sum + written.amount);
        let amplification =
            (by == WalGrouping::Table).then(|| Amplification::of(members.into_iter()));
        let details = GroupDetails::of_relation(&named, files, amplification);
        (named.identity, amount, details)
    });
    parts.chain(sums_by_label(labels.into_iter())).collect()
}
