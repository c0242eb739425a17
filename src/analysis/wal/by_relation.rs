//! Who wrote the WAL: each record's relation, and for a table how much it writes for each row.

use std::collections::BTreeMap;

use super::{
    Amount, GroupedBy, Subject,
    group::{Part, Particulars, labelled},
    written::{Amplification, Written},
};
use crate::{
    base::{progress::Progress, types::Locator},
    format::wal::record::Record,
};

/// A record's blocks are all of one relation, apart from the undo that zheap lists after them.
#[inline(always)]
pub fn file_of<'a>(record: &'a Record) -> Option<&'a Locator> {
    record.blocks().first().map(|block| &block.locator)
}

/// Puts together the files of each relation, or of each table.
pub fn group_files(
    files: Vec<(Option<Locator>, Written)>,
    by: GroupedBy,
    subject: &Subject,
    progress: &dyn Progress,
) -> Vec<Part> {
    let names = subject.names();
    if files
        .iter()
        .filter_map(|(file, _)| *file)
        .any(|file| !file.is_undo() && !names.knows_today(file))
    {
        names.search(&subject.wal, progress);
    }
    let mut labels = BTreeMap::<_, Amount>::new();
    // A file without a relation stands by itself.
    let mut relations = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (file, written) in files {
        let Some(file) = file.filter(|file| !file.is_undo()) else {
            *labels.entry(if file.is_some() { "(undo)" } else { "(no relation)" }).or_default() +=
                written.amount;
            continue;
        };
        let (database, own) = (file.reldatabase, names.relation_of(file, &subject.wal));
        let head = own
            .map(|own| if by == GroupedBy::Table { names.table_of((database, own)) } else { own });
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
            members.values().fold(Amount::default(), |sum, (_, written)| sum + written.amount);
        let amplification =
            (by == GroupedBy::Table).then(|| Amplification::of(members.values().copied()));
        let particulars =
            Particulars::of_relation(&named, members.into_keys().collect(), amplification);
        (named.identity, amount, particulars)
    });
    parts.chain(labels.into_iter().map(|(label, amount)| labelled(label.into(), amount))).collect()
}
