//! A page just after one WAL record, with the bytes that this record changed.

use std::sync::Arc;

use super::{OpenedInput, page};
use crate::{
    access::shared::rows::Schema,
    analysis::{
        inspect::{BlockRange, InspectedFork},
        schemas::{RelationSchemas, SchemaOverrides},
    },
    base::{
        progress::Progress,
        types::{BlockNumber, Fork, Identity, Locator, Lsn},
    },
    cluster::{Cluster, ForkFiles, Input, PageReader, Relation, Selected, Selection},
    datadir::JobError,
    format::page::BLOCK_SIZE,
    recovery::WalPast,
    tui::{
        place::{PageMark, Place, RecordStep},
        screen::{DecodedItem, DecodedScreen},
    },
    wal::RecordFetcher,
};

/// Shows the last record at or before the place of `step`, and returns the step of that record.
pub fn load(
    opened: &OpenedInput,
    step: &RecordStep,
    progress: &dyn Progress,
) -> Result<(RecordStep, DecodedScreen), JobError> {
    let unsuitable = |cause: String| JobError::Unsuitable {
        name: step.rel.to_string(),
        cause,
        advice: "To go further back, start browse again with --wal.".into(),
    };
    let (past, present) = (opened.past(progress)?, opened.find_relation(&step.rel).ok());
    let file = step.file.or_else(|| present.as_ref()?.relation.locator());
    let file = file.ok_or_else(|| unsuitable("has no file".into()))?;
    let blocks = if step.is_of_page { step.block..step.block + 1 } else { 0..BlockNumber::MAX };
    let [previous, own, next] =
        past.records_around(file, blocks, (step.lsn, step.block)).map_err(JobError::NoScratch)?;
    let scope = if step.is_of_page { "page" } else { "relation" };
    let (lsn, block) =
        own.ok_or_else(|| unsuitable(format!("has no WAL record for this {scope}")))?;
    let mut fetcher = RecordFetcher::new(&past.wal);
    let record = fetcher
        .get_by_start(lsn)
        .map_err(|defect| unsuitable(format!("cannot be shown: {defect}")))?;

    let input = Input { journal: Arc::default(), dbname: None, ..opened.input.clone() };
    let (selection, relation) = relation_at(&past, record.end, file, step, &input)?;
    let schema =
        RelationSchemas::read(&selection, [&*relation].into_iter(), &SchemaOverrides::default())
            .of(&relation)
            .ok();
    let schema = schema.map(|schema| Arc::new(Schema { toast: None, ..schema }));
    // A table is not in the catalogs until the transaction that creates it has committed.
    let schema = schema.or_else(|| opened.schema(&present?.relation, false).ok());
    let selected = Selected { relation, file: None, by_pattern: false };
    let target = InspectedFork::of(&selected, Some(Fork::Main), Some(BlockRange::only(block)))?;
    let (kind, xid) =
        (record.record_type, record.header.xl_xid.valid().map(|xid| format!(" of xid {xid}")));
    let note = format!(
        "After {}/{kind}{}. * marks its changes. n and p step through the {scope}.",
        kind.rmgr,
        xid.unwrap_or_default()
    );
    let mut decoded = page::decode(
        opened,
        &target,
        block,
        (Some(&selected.relation), schema),
        Vec::new(),
        &note,
    )?;
    let before = bytes_at(&past, lsn, file, block)?;
    decoded.changed = decoded.bytes.iter().zip(&before).map(|(now, then)| now != then).collect();
    let has_changed =
        |item: &&DecodedItem| item.entries.iter().any(|entry| decoded.has_changed(&entry.bytes));
    let lp = step
        .lp
        .filter(|_| (lsn, block) == (step.lsn, step.block))
        .or_else(|| decoded.items.iter().rev().filter(has_changed).find_map(|item| item.lp));
    decoded.select_mark(&lp.map_or(PageMark::Nothing, PageMark::Item));

    let at = |(lsn, block)| RecordStep { file: Some(file), lsn, block, lp: None, ..step.clone() };
    let own = at((lsn, block));
    (decoded.neighbours.previous, decoded.neighbours.next) =
        (previous.map(at).map(Place::Step), next.map(at).map(Place::Step));
    decoded.neighbours.other_scope =
        Some(Place::Step(RecordStep { is_of_page: !step.is_of_page, ..own.clone() }));
    Ok((own, decoded))
}

/// The catalogs at `lsn`, and the relation that has `file` then.
fn relation_at(
    past: &Arc<WalPast>,
    lsn: Lsn,
    file: Locator,
    step: &RecordStep,
    input: &Input,
) -> Result<(Selection, Arc<Relation>), JobError> {
    let cluster = Cluster::in_past(past, lsn, &input.journal)?;
    let identity = Identity { name: Some(step.rel.0.to_string()), ..Default::default() };
    let unlisted = Arc::new(cluster.file_as_relation(file, identity));
    let dbname = cluster
        .database(file.reldatabase)
        .filter(|entry| entry.is_present)
        .map(|entry| entry.oid.to_string());
    let selection = Input { dbname, ..input.clone() }.catalogs_of(cluster)?;
    let listed = (selection.databases.iter().flat_map(|database| database.relations.iter()))
        .find(|relation| relation.locator() == Some(file))
        .cloned();
    Ok((selection, listed.unwrap_or(unlisted)))
}

/// The block before the record at `lsn`. It is all zeros if it did not exist, or is unknown.
fn bytes_at(
    past: &Arc<WalPast>,
    lsn: Lsn,
    file: Locator,
    block: BlockNumber,
) -> Result<Vec<u8>, JobError> {
    let relation =
        Cluster::in_past(past, lsn, &Arc::default())?.file_as_relation(file, Default::default());
    let read = |fork: ForkFiles| Some(PageReader::random(&fork).peek(block).page()?.bytes.to_vec());
    Ok(ForkFiles::open(&relation, Fork::Main).and_then(read).unwrap_or(vec![0; BLOCK_SIZE]))
}
