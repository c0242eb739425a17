//! Unlogged relations, which have no WAL.

use super::{
    report::{RepairAction, RepairStep},
    state::Repair,
};
use crate::{
    base::{
        finding::defect,
        types::{Fork, Locator, Size},
    },
    cluster::{ForkFiles, Persistence, Relation, RelationKind},
    format::{
        index::btree_writer::BtreeWriter,
        page::{BLOCK_SIZE, edit::set_checksum},
    },
    source::Source,
};

/// More than the init fork of any built-in access method.
const MAX_INIT_LEN: u64 = 64 << 20;

impl Repair<'_> {
    /// Resets a relation to its init fork, as crash recovery does, unless the cluster was shut down. Also makes a
    /// missing init fork. Returns whether it changed anything.
    pub(super) fn reset_if_unlogged(&mut self, relation: &Relation, file: Locator) -> bool {
        let (files, init) = (&self.copy.files, self.copy.path_of(file, Fork::Init));
        let lacks_init =
            relation.persistence == Some(Persistence::Unlogged) && !relation.has_fork(Fork::Init);
        if lacks_init {
            self.make_init_fork(relation, file);
        }
        let is_shut_down =
            self.original.cluster.trust().is_shut_down() || self.original.moment().is_none();
        let Some(contents) = files.read_up_to(&init, MAX_INIT_LEN).ok().filter(|_| !is_shut_down)
        else {
            self.plan.steps.extend(lacks_init.then(|| RepairStep {
                path: Some(init),
                ..RepairStep::of(RepairAction::MakeFile, relation, "Made the init fork again.")
            }));
            return lacks_init;
        };
        let len = ForkFiles::open_without_findings(relation, Fork::Main).map_or(0, |fork| fork.len);
        [Fork::Main, Fork::Fsm, Fork::Vm]
            .into_iter()
            .for_each(|fork| self.copy.remove_fork(file, fork));
        files.write(&self.copy.path_of(file, Fork::Main), &contents);
        if matches!(relation.kind, Some(RelationKind::Table | RelationKind::Sequence)) {
            let has_rows = len > 0 && relation.kind == Some(RelationKind::Table);
            let step = RepairStep::of(
                RepairAction::ResetUnlogged,
                relation,
                "Reset the unlogged relation, as recovery does.",
            );
            self.plan.steps.push(step.losing((!has_rows).then_some(0)));
            if has_rows {
                let defect = defect!(
                    RowsMissing,
                    "the table is unlogged, so it is empty in the copy. Its rows cannot be counted, because its file of {} may be out of date",
                    Size(len)
                );
                self.plan.lose_in(
                    relation,
                    defect,
                    None,
                    "To export what that file has, run pgstrata rows on the original.",
                );
            }
        }
        true
    }

    /// An index other than a btree gets its init fork when it is rebuilt.
    fn make_init_fork(&self, relation: &Relation, file: Locator) {
        let (files, path) = (&self.copy.files, self.copy.path_of(file, Fork::Init));
        files.write(&path, &[]);
        match relation.kind {
            Some(RelationKind::Sequence) => files.write(&path, &*self.copy.read_page(file, 0).0),
            Some(RelationKind::Index) => {
                let write = &mut |_, page: &mut [u8; BLOCK_SIZE]| {
                    self.copy.has_checksums.then(|| set_checksum(page, 0));
                    files.write(&path, page)
                };
                BtreeWriter::new(1, false, write)
                    .finish(self.copy.dialect)
                    .expect("a metapage fits on a page")
            }
            _ => {}
        }
    }
}
