//! The order of work: a TOAST table before its table, and each table before its indexes. Each step
//! is one scan over many relations, which a compressed archive serves in one pass.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::{
    frames::FrameScan,
    index_scan::{IndexPass, prepare_index},
    run::{CatalogFacts, CheckRun},
    table_scan::TableCheckScan,
};
use crate::{
    access::{
        AccessMethod,
        shared::{
            check::{Aspect, Chunks, IndexedTable, RowFingerprints, Toasted},
            space::{Store, chains::is_half_built},
        },
    },
    analysis::{
        columns::ColumnsByRelation,
        plan,
        plan::{Job, JobId, Unit},
        scan,
    },
    base::{
        progress::Cancelled,
        types::{Fork, Oid},
    },
    cluster::{Block, Catalog, ForkFiles, Kind, PageReader},
    datadir::Checksums,
};

/// What a table's two sets of bits take for each block, with rows of 60 bytes or more.
const USUAL_BYTES_PER_BLOCK: u64 = 32;

/// A table with its indexes, and the same for its TOAST table.
struct TableWithToast<'a> {
    toast: Option<Unit<'a>>,
    own: Unit<'a>,
}

impl TableWithToast<'_> {
    fn memory(&self) -> u64 {
        let blocks = |job: &Job| job.main.as_ref().map_or(0, |main| u64::from(main.block_count()));
        let of_unit = |unit: &Unit| {
            let per_block =
                USUAL_BYTES_PER_BLOCK + RowFingerprints::GROUP_LEN * unit.indexes.len() as u64;
            unit.table.map_or(0, blocks) * per_block
                + unit.indexes.iter().map(|index| blocks(index)).sum::<u64>()
        };
        self.toast.iter().chain([&self.own]).map(of_unit).sum()
    }
}

impl<'a> CheckRun<'a> {
    pub(super) fn relations(&self, jobs: &[&'a Job<'a>]) -> Result<(), Cancelled> {
        let present: Vec<_> =
            jobs.iter().copied().filter(|job| self.is_worth_reading(job)).collect();
        self.coverage.add_relations(present.len());
        let inits: Vec<_> =
            jobs.iter().filter_map(|job| ForkFiles::open(job.relation, Fork::Init)).collect();
        let maps = || present.iter().flat_map(|job| job.fsm.iter().chain(&job.vm)).chain(&inits);
        let mains = || present.iter().filter_map(|job| job.main.as_ref());
        mains().chain(&inits).for_each(|fork| self.note_frames(fork));

        if !self.options.checksums_only {
            plan::prepare_reading(present.iter().copied(), Job::has_entries);
        }
        let (deep, shallow): (Vec<_>, Vec<_>) =
            present.iter().copied().partition(|job| self.looks_inside(job));
        let catalogs = CatalogFacts {
            columns: ColumnsByRelation::read(self.selection, deep.iter().map(|job| job.relation)),
            changing: if deep.is_empty() { HashSet::new() } else { self.changing_databases() },
        };
        self.input
            .progress
            .begin("Checking", mains().chain(maps()).map(ForkFiles::readable_len).sum());

        let frames = |fork, method| FrameScan { fork, flux: &self.flux, method };
        let method = |job: &Job| {
            let method = job.method().and_then(AccessMethod::index);
            method.filter(|method| !self.options.checksums_only && !method.reads_entries())
        };
        let scans: Vec<_> = (shallow.iter())
            .filter_map(|job| Some(frames(job.main.as_ref()?, method(job))))
            .chain(maps().map(|fork| frames(fork, None)))
            .collect();
        for (scan, outcome) in scans.iter().zip(scan::fold_all(&scans, self.input.progress)?) {
            self.submit(scan.fork, outcome);
        }

        let families = self.families(deep);
        for batch in plan::batches(&families, self.options.memory, TableWithToast::memory) {
            let toasts: Vec<_> = batch.iter().filter_map(|family| family.toast.as_ref()).collect();
            let chunks = self.units(&toasts, &HashMap::new(), &catalogs)?;
            let owners: Vec<_> = batch.iter().map(|family| &family.own).collect();
            self.units(&owners, &chunks, &catalogs)?;
        }
        Ok(())
    }

    fn is_worth_reading(&self, job: &Job) -> bool {
        let relation = job.relation;
        let obstacle = match (relation.absence, relation.staleness()) {
            _ if !relation.has_storage() => return false,
            (Some(absence), _) => absence.explanation(),
            (None, Some(staleness)) => {
                let blocks = [&job.main, &job.fsm, &job.vm]
                    .into_iter()
                    .flatten()
                    .map(ForkFiles::readable_blocks);
                let blocks = blocks.sum();
                self.coverage.add_blocks(blocks, blocks);
                staleness
            }
            (None, None) => return true,
        };
        self.coverage.omit(Aspect::Files, Some(relation), obstacle);
        false
    }

    fn note_frames(&self, fork: &ForkFiles) {
        self.coverage.did(Aspect::Files);
        self.coverage.did(Aspect::PageHeaders);
        match fork.relation.trust().checksums() {
            Checksums::On => self.coverage.did(Aspect::Checksums),
            Checksums::Stale => self.coverage.omit(
                Aspect::Checksums,
                None,
                "pageinspect gives pages from memory, where they are stale",
            ),
            Checksums::Off => {
                self.coverage.omit(Aspect::Checksums, None, "they are off in this cluster")
            }
            Checksums::Unknown => {
                self.coverage.omit(Aspect::Checksums, None, "nothing shows that they are on")
            }
        }
    }

    fn looks_inside(&self, job: &Job) -> bool {
        let aspect = if job.is_index() { Aspect::IndexStructure } else { Aspect::Tuples };
        let obstacle = match job.readable() {
            _ if self.options.checksums_only => return false,
            Some((main, _)) if job.is_index() && main.is_streamed() && job.has_entries() => {
                Some("it could not be copied to $TMPDIR; unpack the archive")
            }
            Some((main, _)) if job.has_entries() => {
                is_half_built(main).then_some("its build never finished")
            }
            Some((_, AccessMethod::Table(_))) => None,
            Some(_) => Some("only btree and hash indexes are followed"),
            None => Some(job.why_unread().1),
        };
        self.coverage.record(aspect, job.relation, obstacle);
        obstacle.is_none()
    }

    fn changing_databases(&self) -> HashSet<Oid> {
        let has_recent_page = |fork: ForkFiles| {
            let mut pages = PageReader::new(&fork, 0..fork.block_count());
            fork.blocks().any(|block| {
                matches!(pages.peek(block), Block::Sound(page) if fork.relation.trust().is_ahead_of_checkpoint(&page))
            })
        };
        let changing = self.selection.databases.iter().filter(|database| {
            let pg_class =
                database.catalog(Catalog::CLASS).filter(|catalog| catalog.trust().may_yet_change());
            pg_class
                .and_then(|catalog| ForkFiles::open(catalog, Fork::Main))
                .is_some_and(has_recent_page)
        });
        changing.filter_map(|database| database.oid()).collect()
    }

    fn families(&self, jobs: Vec<&'a Job<'a>>) -> Vec<TableWithToast<'a>> {
        let mut units = plan::units(self.selection, jobs.into_iter());
        let owned: HashSet<_> =
            units.iter().filter_map(|unit| Some(toast_of(unit.table?)?.id())).collect();
        let mut toasts: HashMap<_, _> = units
            .extract_if(.., |unit| unit.table.is_some_and(|table| owned.contains(&table.id())))
            .map(|unit| (unit.table.map(Job::id), unit))
            .collect();
        let family = |own: Unit<'a>| TableWithToast {
            toast: toasts.remove(&own.table.and_then(toast_of).map(Job::id)),
            own,
        };
        units.into_iter().map(family).collect()
    }

    /// Gives the chunks of those that are TOAST tables.
    fn units(
        &self,
        units: &[&Unit<'a>],
        chunks: &HashMap<JobId, Chunks>,
        catalogs: &CatalogFacts,
    ) -> Result<HashMap<JobId, Chunks>, Cancelled> {
        let store = Store::new(self.options.memory / 2);
        let prepare = |unit: &&Unit<'a>| {
            unit.indexes.iter().map(|index| prepare_index(self, index, unit, catalogs)).unzip()
        };
        let (indexes, checks): (Vec<Vec<_>>, Vec<Vec<_>>) = units.iter().map(prepare).unzip();
        let table_scan = |(unit, indexes): (&&Unit<'a>, _)| {
            let table = unit.table?;
            let toasted = match table.relation.toast() {
                Some(toast) => {
                    Toasted::In(toast, toast_of(table).and_then(|job| chunks.get(&job.id())))
                }
                None => Toasted::Nowhere,
            };
            Some(TableCheckScan::new(
                self,
                table,
                Vec::as_slice(indexes),
                toasted,
                &store,
                catalogs,
            ))
        };
        let tables: Vec<_> = units.iter().zip(&indexes).filter_map(table_scan).collect();
        let mut tallies = scan::fold_all(&tables, self.input.progress)?;
        let counterparts: Vec<_> = tables
            .iter()
            .zip(&mut tallies)
            .map(|(table, tally)| {
                IndexedTable::new(
                    table.table.main,
                    std::mem::take(&mut tally.rows),
                    tally.gaps.zeroed(),
                    &store,
                )
            })
            .collect();

        let by_table: HashMap<_, _> =
            tables.iter().map(|table| table.job.id()).zip(&counterparts).collect();
        let passes: Vec<_> = (units.iter().zip(&indexes).zip(&checks))
            .flat_map(|((unit, indexes), checks)| {
                let table = unit.table.and_then(|table| by_table.get(&table.id()).copied());
                indexes
                    .iter()
                    .zip(checks)
                    .map(move |(index, check)| IndexPass::new(index, &**check, table))
            })
            .collect();
        let outcomes = scan::fold_all(&passes, self.input.progress)?;
        passes.par_iter().zip(outcomes).for_each(|(pass, outcome)| pass.conclude(self, outcome));

        if store.has_failed() {
            let reason = "a file in $TMPDIR failed; set TMPDIR, or raise --memory";
            self.coverage.omit(Aspect::IndexAgainstTable, None, reason);
        }
        Ok((tables.iter().zip(tallies).zip(&counterparts))
            .filter_map(|((table, tally), counterpart)| {
                Some((table.job.id(), table.conclude(self, tally, counterpart)?))
            })
            .collect())
    }
}

fn toast_of<'a>(table: &'a Job<'a>) -> Option<&'a Job<'a>> {
    table.children.iter().find(|child| child.relation.kind == Some(Kind::Toast))
}
