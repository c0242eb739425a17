//! Checks a backup against its manifest, and a repository against its own checksums.

use std::collections::BTreeSet;

use super::run::CheckRun;
use crate::{
    access::shared::check::Aspect,
    analysis::inventory::StraySearch,
    base::{
        finding::{Finding, Findings, defect},
        parallel,
        progress::Cancelled,
        sort::Sort,
    },
    cluster::ChosenBackup,
    datadir::{
        Activity,
        repository::{FileList, ListedFile},
    },
};

const BUFFER_LEN: usize = 256 << 10;

impl CheckRun<'_> {
    /// Does nothing unless all of a backup is being checked.
    pub(super) fn check_manifests(&self) -> Result<(), Cancelled> {
        let is_whole = matches!(self.options.strays, StraySearch::WholeCluster);
        let Some(cluster) = self.selection.cluster.as_ref().filter(|_| is_whole) else {
            return Ok(());
        };
        let lists = match &cluster.backup {
            Some(chosen) => self.lists_in_repository(chosen),
            // A server that was started from a backup still has the manifest.
            None if cluster.trust().activity() == Activity::Backup => {
                FileList::of_manifest(&cluster.on_disk().source).into_iter().collect()
            }
            None => return Ok(()),
        };
        if lists.iter().all(|list| list.files.is_empty() && list.problems.is_empty()) {
            self.coverage.omit(Aspect::Manifest, None, "the backup has no manifest");
            return Ok(());
        }
        self.coverage.mark_checked(Aspect::Manifest);
        let (mut files, mut findings, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for list in lists {
            files.extend(list.files);
            findings.extend(list.problems);
        }
        // Several backups may need the same stored bytes.
        files.retain(|file| {
            seen.insert((file.source.describe(&file.path), file.start, file.len))
                && !(self.options.is_partial && file.is_missing())
        });
        findings.extend(self.verify_files(files)?);
        findings.order_by_cached_key(|finding| finding.path.clone());
        findings.dedup_by(|one, other| one.path == other.path);
        self.input.journal.report_all(findings.into_iter().collect::<Findings>());
        Ok(())
    }

    /// Without `--backup` or `--at`, the other backups and their WAL count too.
    fn lists_in_repository(
        &self,
        ChosenBackup { repository, backup, .. }: &ChosenBackup,
    ) -> Vec<FileList> {
        let (is_all, options) = (
            repository.named.is_none() && self.input.target().is_none(),
            self.input.source_options(),
        );
        let chain = repository.chain_of(backup).ok().filter(|_| !is_all);
        let mut lists = repository.file_lists(&chain.unwrap_or(vec![backup]), true, options);
        lists.extend(
            repository
                .archive(backup, is_all)
                .ok()
                .flatten()
                .map(|archive| FileList::of_archive(&archive)),
        );
        let (mut problems, path) = (repository.problems().to_vec(), |label: &str| {
            format!("{}: {label}", repository.root.display())
        });
        if is_all {
            for other in repository
                .backups
                .iter()
                .filter(|own| own.is_finished() && own.label != backup.label)
            {
                lists.extend(repository.file_lists(&[other], false, options));
                let broken = repository
                    .chain_of(other)
                    .err()
                    .map(|error| defect!(ManifestMismatch, "{}", error.cause()));
                problems.extend(broken.map(|defect| defect.in_file(path(&other.label))));
            }
            let without_wal = self
                .input
                .wal_after_backups(repository)
                .into_iter()
                .filter(|(own, wal)| wal.is_none() && own.label != backup.label);
            let lacks_wal = defect!(
                WalSegmentMissing,
                "this backup cannot be restored, because the archive lacks WAL that was written while it was made"
            );
            problems.extend(
                without_wal
                    .filter(|_| repository.has_archive(backup))
                    .map(|(own, _)| lacks_wal.clone().in_file(path(&own.label))),
            );
        }
        lists.push(FileList { files: Vec::new(), problems });
        lists
    }

    fn verify_files(&self, mut files: Vec<ListedFile>) -> Result<Vec<Finding>, Cancelled> {
        let progress = self.input.progress;
        progress.begin("Verifying the manifest", files.iter().filter_map(|file| file.len).sum());
        let verify = |file: ListedFile| {
            let advance = |len| {
                progress.advance(file.len.map_or(0, |_| len));
                progress.check_cancelled().is_ok()
            };
            let buffer = &mut vec![
                0;
                file.len.map_or(BUFFER_LEN, |len| len.min(BUFFER_LEN as u64)
                    as usize)
            ];
            file.verify(buffer, &advance).err().map(|defect| defect.in_file(&file.shown))
        };
        // A compressed tar is read once, from front to back.
        let position = |file: &ListedFile| file.source.stream_position(&file.path);
        let mut streamed: Vec<_> = files.extract_if(.., |file| position(file).is_some()).collect();
        streamed.order_by_cached_key(position);
        let findings = parallel::map(files, verify)
            .into_iter()
            .chain(streamed.into_iter().map(verify))
            .flatten()
            .collect();
        progress.check_cancelled().map(|()| findings)
    }
}
