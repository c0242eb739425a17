//! The backups and the standbys that `--from` names.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use super::{
    copy::{PageCondition, VirtualCopy},
    open_catalogs::OpenCatalogs,
    original::{Original, has_checkpoint},
};
use crate::{
    base::types::{BlockNumber, Fork, Identity, Locator, Lsn},
    cluster::{Cluster, ForkFiles, Input},
    datadir::{ChecksumVerdict, Checksums, JobError},
    format::page::{BLOCK_SIZE, Page, PageBytes},
    recovery::ReplayOptions,
};

/// Another data directory from which pages or catalogs may be taken, after the replay of its own WAL.
pub struct Donor<'a> {
    /// Its path as the user gave it.
    pub label: String,
    pub cluster: Cluster,
    /// Why its pages must not be used. `None` if it is a copy of the same cluster.
    pub why_foreign: Option<String>,
    input: Input<'a>,
    is_current: OnceLock<bool>,
}

impl<'a> Donor<'a> {
    /// Fails if it is of another version than `original`.
    pub fn open(path: &Path, input: &Input<'a>, original: &Original) -> Result<Self, JobError> {
        let memory = input.replay.as_ref().map_or(64 << 20, |replay| replay.memory / 2);
        let replay = Some(ReplayOptions { wal: Vec::new(), timeline: None, memory, target: None });
        let input = Input {
            journal: Arc::default(),
            tablespaces: Vec::new(),
            backup: Default::default(),
            unfinished: None,
            replay,
            ..input.clone()
        };
        let (cluster, label) = (input.open(path)?, path.display().to_string());
        if cluster.dialect != original.cluster.dialect {
            return Err(JobError::Unsuitable {
                name: label,
                cause: format!(
                    "is from {}, but the damaged cluster is from {}",
                    cluster.dialect, original.cluster.dialect
                ),
                advice: "Give --from a backup or a standby of the damaged cluster.".into(),
            });
        }
        let why_foreign = why_foreign(&cluster, original);
        Ok(Self { label, cluster, why_foreign, input, is_current: OnceLock::new() })
    }

    /// Its pages have every change before this LSN.
    pub fn since(&self) -> Option<Lsn> {
        self.cluster.trust().redo()
    }

    /// Whether the WAL proves that its pages, with the records since, are the original's pages.
    pub fn is_current(&self, original: &Original) -> bool {
        let redo_of = |cluster: &Cluster| {
            cluster.on_disk().recovery_control.as_ref().map(|control| control.checkpoint.redo)
        };
        let prove = || {
            let (since, end, own, other) = (
                self.since()?,
                original.end()?,
                redo_of(&self.cluster)?,
                redo_of(&original.cluster)?,
            );
            let past = original.past().map(|(past, _)| past);
            // A copy that was started by itself has its own checkpoints, on the same timeline.
            let has_same_history = own == other
                || past.is_some_and(|past| has_checkpoint(past, own))
                || since >= end
                    && self
                        .input
                        .past_of(&self.cluster)
                        .is_ok_and(|past| has_checkpoint(&past, other))
                    && self.cluster.trust().is_standby();
            let has_run_alone = own == other
                && since > end
                && !self.cluster.trust().is_standby()
                && original.cluster.trust().is_shut_down();
            Some(
                has_same_history
                    && !has_run_alone
                    && (since >= end || past?.lsns.start_lsn <= since),
            )
        };
        *self.is_current.get_or_init(|| self.why_foreign.is_none() && prove() == Some(true))
    }

    /// The number of blocks that it has of a main fork. `None` if it lacks the file.
    pub fn block_count(&self, file: Locator) -> Option<BlockNumber> {
        let relation = self.cluster.file_as_relation(file, Identity::default());
        ForkFiles::open_without_findings(&relation, Fork::Main).map(|fork| fork.block_count())
    }

    /// A sound page of a main fork. `None` if it has none, or if the page is newer than the original.
    pub fn page(
        &self,
        copy: &VirtualCopy,
        original: &Original,
        file: Locator,
        block: BlockNumber,
    ) -> Option<Box<PageBytes>> {
        let (bytes, condition) = copy.read_page_in(&*self.cluster.storage.source, file, block);
        let page = Page::new(&bytes);
        // Checksums may have been turned on or off since.
        let is_sound = matches!(condition, PageCondition::Sound | PageCondition::Damaged)
            && page.header.verify(BLOCK_SIZE).is_ok()
            && (self.cluster.trust().checksums() != Checksums::On
                || Checksums::On.judge(&page, block) == ChecksumVerdict::Valid);
        let is_newer = original.end().is_some_and(|end| page.header.pd_lsn > end);
        (is_sound && !is_newer && self.why_foreign.is_none()).then_some(bytes)
    }

    /// Its catalogs, which are read now.
    pub fn catalogs(&self) -> Result<OpenCatalogs<'a>, JobError> {
        OpenCatalogs::of(self.input.open(&self.cluster.path)?, self.input.clone())
    }

    /// The error for a donor of another cluster, of which nothing can be used.
    pub fn refusal(&self) -> Option<JobError> {
        Some(JobError::Unsuitable {
            name: self.label.clone(),
            cause: format!("cannot be used: {}", self.why_foreign.as_ref()?),
            advice: "Give --from a backup or a standby of the damaged cluster. Another cluster can only stand in for lost files in global.".into(),
        })
    }
}

fn why_foreign(donor: &Cluster, original: &Original) -> Option<String> {
    let own = donor.directory.control.as_ref().map(|control| control.system_identifier);
    let Some((own, wanted)) = own.zip(original.system_identifier()) else {
        return Some(
            "without pg_control or WAL, nothing shows that it is a copy of the same cluster".into(),
        );
    };
    if own != wanted {
        return Some(format!(
            "it is of another cluster, whose system identifier is {own} and not {wanted}"
        ));
    }
    let timeline_of = |cluster: &Cluster| {
        cluster
            .logs
            .wal
            .replay()
            .map(|replay| replay.timeline())
            .or(Some(cluster.directory.moment?.this_timeline_id))
    };
    let (own, wanted, since) =
        (timeline_of(donor)?, timeline_of(&original.cluster)?, donor.trust().redo()?);
    let is_ancestor = || {
        own < wanted
            && original.past().is_none_or(|(past, _)| past.wal.follows_timeline_to(own, since))
    };
    (own != wanted && !is_ancestor()).then(|| format!("it is on timeline {own}, which has changes that timeline {wanted} of the damaged cluster never had"))
}
