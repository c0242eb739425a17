//! From a record's type to the struct that its main data holds.

use super::{
    btree, database, hash, heap, invalidation, layout::one_of, prune, replication, standby,
    storage, transaction, transaction_logs as logs, undo, xlog, zheap,
};
use crate::{
    base::finding::Defect,
    format::{
        decode::{Reader, Silent, Trace},
        wal::{
            kind::{
                BtreeOp, ClogOp, CommitTsOp, DatabaseOp, HashOp, Heap2Op, HeapOp, Kind,
                LogicalMessageOp, MultiXactOp, RelMapOp, ReplicationOriginOp, SequenceOp,
                StandbyOp, StorageOp, TablespaceOp, TpdOp, TransactionOp, UndoActionOp, UndoLogOp,
                XlogOp, ZUndoOp, Zheap2Op, ZheapOp,
            },
            record::Record,
        },
    },
};

one_of! {
    /// The decoded main data of a record. Where record types share a variant, as UPDATE and
    /// HOT_UPDATE do, the record's `RecordKind` tells them apart.
    pub enum RecordData<'a> {
        Checkpoint(xlog::XlCheckPoint),
        CheckpointRedo(xlog::XlCheckpointRedo),
        NextOid(xlog::XlNextOid),
        BackupEnd(xlog::XlBackupEnd),
        FpwChange(xlog::XlFpwChange),
        ParameterChange(xlog::XlParameterChange),
        RestorePoint(xlog::XlRestorePoint<'a>),
        EndOfRecovery(xlog::XlEndOfRecovery),
        OverwriteContrecord(xlog::XlOverwriteContrecord),
        Commit(transaction::XlXactParsed<'a>),
        Abort(transaction::XlXactParsed<'a>),
        Prepare(transaction::PrepareRecord<'a>),
        Assignment(transaction::XlXactAssignment<'a>),
        XactInvalidations(invalidation::XlXactInvals<'a>),
        StorageCreate(storage::XlSmgrCreate),
        StorageTruncate(storage::XlSmgrTruncate),
        RelMapUpdate(storage::XlRelmapUpdate<'a>),
        Sequence(storage::XlSeqRec<'a>),
        StandbyLocks(standby::XlStandbyLocks<'a>),
        RunningXacts(standby::XlRunningXacts<'a>),
        StandbyInvalidations(invalidation::XlInvalidations<'a>),
        ClogZeroPage(logs::XlZeroPage),
        ClogTruncate(logs::XlClogTruncate),
        MultiXactZeroOffPage(logs::XlZeroPage),
        MultiXactZeroMemPage(logs::XlZeroPage),
        MultiXactCreate(logs::XlMultixactCreate<'a>),
        MultiXactTruncate(logs::XlMultixactTruncate),
        CommitTsZeroPage(logs::XlZeroPage),
        CommitTsTruncate(logs::XlCommitTsTruncate),
        CommitTsSet(logs::XlCommitTsSet<'a>),
        DatabaseFileCopy(database::XlDbaseCreateFileCopyRec),
        DatabaseWalLog(database::XlDbaseCreateWalLogRec),
        DatabaseDrop(database::XlDbaseDropRec<'a>),
        TablespaceCreate(database::XlTblspcCreateRec<'a>),
        TablespaceDrop(database::XlTblspcDropRec),
        OriginSet(replication::XlReploriginSet),
        OriginDrop(replication::XlReploriginDrop),
        LogicalMessage(replication::XlLogicalMessage<'a>),
        HeapInsert(heap::XlHeapInsert),
        HeapDelete(heap::XlHeapDelete<'a>),
        HeapUpdate(heap::XlHeapUpdate<'a>),
        HeapTruncate(heap::XlHeapTruncate<'a>),
        HeapConfirm(heap::XlHeapConfirm),
        HeapLock(heap::XlHeapLock),
        HeapInplace(heap::XlHeapInplace<'a>),
        HeapMultiInsert(heap::XlHeapMultiInsert<'a>),
        HeapLockUpdated(heap::XlHeapLock),
        HeapVisible(heap::XlHeapVisible),
        HeapNewCid(heap::XlHeapNewCid),
        HeapRewrite(heap::XlHeapRewriteMapping<'a>),
        HeapClean(prune::XlHeapClean),
        HeapCleanupInfo(prune::XlHeapCleanupInfo),
        HeapVacuum(prune::XlHeapVacuum),
        HeapFreezePage(prune::XlHeapFreezePage),
        HeapPrune(prune::XlHeapPrune<'a>),
        BtreeInsert(btree::XlBtreeInsert),
        BtreeSplit(btree::XlBtreeSplit),
        BtreeDedup(btree::XlBtreeDedup),
        BtreeDelete(btree::XlBtreeDelete<'a>),
        BtreeOldDelete(btree::XlBtreeOldDelete<'a>),
        BtreeVacuum(btree::XlBtreeVacuum),
        BtreeOldVacuum(btree::XlBtreeOldVacuum),
        BtreeMarkPageHalfdead(btree::XlBtreeMarkPageHalfdead),
        BtreeUnlinkPage(btree::XlBtreeUnlinkPage),
        BtreeNewRoot(btree::XlBtreeNewroot),
        BtreeReusePage(btree::XlBtreeReusePage),
        HashInitMetaPage(hash::XlHashInitMetaPage),
        HashInitBitmapPage(hash::XlHashInitBitmapPage),
        HashInsert(hash::XlHashInsert),
        HashAddOvflPage(hash::XlHashAddOvflPage),
        HashSplitAllocatePage(hash::XlHashSplitAllocatePage),
        HashSplitComplete(hash::XlHashSplitComplete),
        HashMovePageContents(hash::XlHashMovePageContents),
        HashSqueezePage(hash::XlHashSqueezePage),
        HashDelete(hash::XlHashDelete),
        HashUpdateMetaPage(hash::XlHashUpdateMetaPage),
        HashVacuumOnePage(hash::XlHashVacuumOnePage<'a>),
        ZheapInsert(zheap::XlZheapInsert),
        ZheapDelete(zheap::XlZheapDelete<'a>),
        ZheapUpdate(zheap::XlZheapUpdate<'a>),
        ZheapMultiInsert(zheap::XlZheapMultiInsert<'a>),
        ZheapFreezeXactSlot(zheap::XlZheapFreezeXactSlot<'a>),
        ZheapLock(zheap::XlZheapLock),
        ZheapClean(zheap::XlZheapClean),
        ZheapInvalidXactSlot(zheap::ZheapSlotList<'a>),
        ZheapConfirm(zheap::XlZheapConfirm),
        ZheapUnused(zheap::XlZheapUnused<'a>),
        ZheapVisible(zheap::XlZheapVisible),
        UndoLogCreate(undo::XlUndologCreate),
        UndoLogExtend(undo::XlUndologExtend),
        UndoLogAttach(undo::XlUndologAttach),
        UndoLogDiscard(undo::XlUndologDiscard),
        UndoLogRewind(undo::XlUndologRewind),
        UndoLogMeta(undo::XlUndologMeta),
        UndoLogSwitch(undo::XlUndologSwitch),
        UndoPage(undo::XlZundoPage<'a>),
        UndoResetSlot(undo::XlZundoResetSlot),
        UndoApplyProgress(undo::XlUndoapplyProgress),
        TpdAllocateEntry(undo::XlTpdAllocateEntry),
        TpdClean(undo::XlTpdClean),
        TpdFreePage(undo::XlTpdFreePage),
        /// The main data of a resource manager whose records are not decoded.
        Undecoded(&'a [u8]),
    }
}

impl<'a> RecordData<'a> {
    /// Decodes the record's main data. Fails if the data is too short for the record's type.
    #[inline]
    pub fn of(record: &Record<'a>) -> Result<Self, Defect> {
        Self::read(&mut record.main_data(), record.block_data(0, Silent).as_mut(), record)
    }

    /// `r` reads the main data, and `first_block` the data of block 0.
    pub(super) fn read<T: Trace>(
        r: &mut Reader<'a, T>,
        first_block: Option<&mut Reader<'a, T>>,
        record: &Record,
    ) -> Result<Self, Defect> {
        use RecordData::*;
        let dialect = record.dialect;
        Ok(match record.record_type.kind {
            Kind::Xlog(XlogOp::CheckpointShutdown | XlogOp::CheckpointOnline) => {
                Checkpoint(xlog::XlCheckPoint::read(r, dialect)?)
            }
            Kind::Xlog(XlogOp::CheckpointRedo) => CheckpointRedo(xlog::XlCheckpointRedo::read(r)?),
            Kind::Xlog(XlogOp::NextOid) => NextOid(xlog::XlNextOid::read(r)?),
            Kind::Xlog(XlogOp::BackupEnd) => BackupEnd(xlog::XlBackupEnd::read(r)?),
            Kind::Xlog(XlogOp::FpwChange) => FpwChange(xlog::XlFpwChange::read(r)?),
            Kind::Xlog(XlogOp::ParameterChange) => {
                ParameterChange(xlog::XlParameterChange::read(r)?)
            }
            Kind::Xlog(XlogOp::RestorePoint) => RestorePoint(xlog::XlRestorePoint::read(r)?),
            Kind::Xlog(XlogOp::EndOfRecovery) => {
                EndOfRecovery(xlog::XlEndOfRecovery::read(r, dialect)?)
            }
            Kind::Xlog(XlogOp::OverwriteContrecord) => {
                OverwriteContrecord(xlog::XlOverwriteContrecord::read(r)?)
            }
            Kind::Xlog(XlogOp::Noop | XlogOp::Switch | XlogOp::Fpi | XlogOp::FpiForHint) => Empty,
            Kind::Transaction(TransactionOp::Commit | TransactionOp::CommitPrepared) => {
                Commit(transaction::XlXactParsed::read(r, record)?)
            }
            Kind::Transaction(TransactionOp::Abort | TransactionOp::AbortPrepared) => {
                Abort(transaction::XlXactParsed::read(r, record)?)
            }
            Kind::Transaction(TransactionOp::Prepare) => {
                Prepare(transaction::PrepareRecord::read(r, dialect)?)
            }
            Kind::Transaction(TransactionOp::Assignment) => {
                Assignment(transaction::XlXactAssignment::read(r)?)
            }
            Kind::Transaction(TransactionOp::Invalidation) => {
                XactInvalidations(invalidation::XlXactInvals::read(r)?)
            }
            Kind::Storage(StorageOp::Create) => StorageCreate(storage::XlSmgrCreate::read(r)?),
            Kind::Storage(StorageOp::Truncate) => {
                StorageTruncate(storage::XlSmgrTruncate::read(r)?)
            }
            Kind::RelMap(RelMapOp::Update) => RelMapUpdate(storage::XlRelmapUpdate::read(r)?),
            Kind::Sequence(SequenceOp::Log) => Sequence(storage::XlSeqRec::read(r)?),
            Kind::Standby(StandbyOp::Lock) => StandbyLocks(standby::XlStandbyLocks::read(r)?),
            Kind::Standby(StandbyOp::RunningXacts) => {
                RunningXacts(standby::XlRunningXacts::read(r)?)
            }
            Kind::Standby(StandbyOp::Invalidations) => {
                StandbyInvalidations(invalidation::XlInvalidations::read(r)?)
            }
            Kind::Clog(ClogOp::ZeroPage) => ClogZeroPage(logs::XlZeroPage::read(r, dialect)?),
            Kind::Clog(ClogOp::Truncate) => ClogTruncate(logs::XlClogTruncate::read(r, dialect)?),
            Kind::MultiXact(MultiXactOp::ZeroOffPage) => {
                MultiXactZeroOffPage(logs::XlZeroPage::read(r, dialect)?)
            }
            Kind::MultiXact(MultiXactOp::ZeroMemPage) => {
                MultiXactZeroMemPage(logs::XlZeroPage::read(r, dialect)?)
            }
            Kind::MultiXact(MultiXactOp::CreateId) => {
                MultiXactCreate(logs::XlMultixactCreate::read(r)?)
            }
            Kind::MultiXact(MultiXactOp::TruncateId) => {
                MultiXactTruncate(logs::XlMultixactTruncate::read(r)?)
            }
            Kind::CommitTs(CommitTsOp::ZeroPage) => {
                CommitTsZeroPage(logs::XlZeroPage::read(r, dialect)?)
            }
            Kind::CommitTs(CommitTsOp::Truncate) => {
                CommitTsTruncate(logs::XlCommitTsTruncate::read(r, dialect)?)
            }
            Kind::CommitTs(CommitTsOp::SetTs) => CommitTsSet(logs::XlCommitTsSet::read(r)?),
            Kind::Database(DatabaseOp::Create | DatabaseOp::CreateFileCopy) => {
                DatabaseFileCopy(database::XlDbaseCreateFileCopyRec::read(r)?)
            }
            Kind::Database(DatabaseOp::CreateWalLog) => {
                DatabaseWalLog(database::XlDbaseCreateWalLogRec::read(r)?)
            }
            Kind::Database(DatabaseOp::Drop | DatabaseOp::OldDrop) => {
                DatabaseDrop(database::XlDbaseDropRec::read(r, dialect)?)
            }
            Kind::Tablespace(TablespaceOp::Create) => {
                TablespaceCreate(database::XlTblspcCreateRec::read(r)?)
            }
            Kind::Tablespace(TablespaceOp::Drop) => {
                TablespaceDrop(database::XlTblspcDropRec::read(r)?)
            }
            Kind::ReplicationOrigin(ReplicationOriginOp::Set) => {
                OriginSet(replication::XlReploriginSet::read(r)?)
            }
            Kind::ReplicationOrigin(ReplicationOriginOp::Drop) => {
                OriginDrop(replication::XlReploriginDrop::read(r)?)
            }
            Kind::LogicalMessage(LogicalMessageOp::Message) => {
                LogicalMessage(replication::XlLogicalMessage::read(r)?)
            }
            Kind::Heap(HeapOp::Insert) => HeapInsert(heap::XlHeapInsert::read(r)?),
            Kind::Heap(HeapOp::Delete) => HeapDelete(heap::XlHeapDelete::read(r)?),
            Kind::Heap(HeapOp::Update | HeapOp::HotUpdate) => {
                HeapUpdate(heap::XlHeapUpdate::read(r)?)
            }
            Kind::Heap(HeapOp::Truncate) => HeapTruncate(heap::XlHeapTruncate::read(r)?),
            Kind::Heap(HeapOp::Confirm) => HeapConfirm(heap::XlHeapConfirm::read(r)?),
            Kind::Heap(HeapOp::Lock) => HeapLock(heap::XlHeapLock::read(r)?),
            Kind::Heap(HeapOp::Inplace) => HeapInplace(heap::XlHeapInplace::read(r, dialect)?),
            Kind::Heap2(Heap2Op::MultiInsert) => HeapMultiInsert(heap::XlHeapMultiInsert::read(r)?),
            Kind::Heap2(Heap2Op::LockUpdated) => HeapLockUpdated(heap::XlHeapLock::read(r)?),
            Kind::Heap2(Heap2Op::Visible) => HeapVisible(heap::XlHeapVisible::read(r)?),
            Kind::Heap2(Heap2Op::NewCid) => HeapNewCid(heap::XlHeapNewCid::read(r)?),
            Kind::Heap2(Heap2Op::Rewrite) => HeapRewrite(heap::XlHeapRewriteMapping::read(r)?),
            Kind::Heap2(Heap2Op::Clean | Heap2Op::Prune) => {
                HeapClean(prune::XlHeapClean::read(r, dialect)?)
            }
            Kind::Heap2(Heap2Op::CleanupInfo) => {
                HeapCleanupInfo(prune::XlHeapCleanupInfo::read(r)?)
            }
            Kind::Heap2(Heap2Op::Vacuum) => HeapVacuum(prune::XlHeapVacuum::read(r)?),
            Kind::Heap2(Heap2Op::FreezePage | Heap2Op::OldFreezePage) => {
                HeapFreezePage(prune::XlHeapFreezePage::read(r, dialect)?)
            }
            Kind::Heap2(
                Heap2Op::PruneOnAccess | Heap2Op::PruneVacuumScan | Heap2Op::PruneVacuumCleanup,
            ) => HeapPrune(prune::XlHeapPrune::read(r)?),
            Kind::Btree(
                BtreeOp::InsertLeaf
                | BtreeOp::InsertUpper
                | BtreeOp::InsertMeta
                | BtreeOp::InsertPost,
            ) => BtreeInsert(btree::XlBtreeInsert::read(r)?),
            Kind::Btree(BtreeOp::SplitL | BtreeOp::SplitR) => {
                BtreeSplit(btree::XlBtreeSplit::read(r, dialect)?)
            }
            Kind::Btree(BtreeOp::Dedup) => BtreeDedup(btree::XlBtreeDedup::read(r)?),
            Kind::Btree(BtreeOp::Delete) if dialect.btree_deletes_from_posting_lists() => {
                BtreeDelete(btree::XlBtreeDelete::read(r, dialect, first_block)?)
            }
            Kind::Btree(BtreeOp::Delete) => BtreeOldDelete(btree::XlBtreeOldDelete::read(r)?),
            Kind::Btree(BtreeOp::Vacuum) if dialect.has_btree_deduplication() => {
                BtreeVacuum(btree::XlBtreeVacuum::read(r)?)
            }
            Kind::Btree(BtreeOp::Vacuum) => BtreeOldVacuum(btree::XlBtreeOldVacuum::read(r)?),
            Kind::Btree(BtreeOp::MarkPageHalfdead) => {
                BtreeMarkPageHalfdead(btree::XlBtreeMarkPageHalfdead::read(r)?)
            }
            Kind::Btree(BtreeOp::UnlinkPage | BtreeOp::UnlinkPageMeta) => {
                BtreeUnlinkPage(btree::XlBtreeUnlinkPage::read(r, dialect)?)
            }
            Kind::Btree(BtreeOp::NewRoot) => BtreeNewRoot(btree::XlBtreeNewroot::read(r)?),
            Kind::Btree(BtreeOp::ReusePage) => {
                BtreeReusePage(btree::XlBtreeReusePage::read(r, dialect)?)
            }
            Kind::Btree(BtreeOp::MetaCleanup) => Empty,
            Kind::Hash(HashOp::InitMetaPage) => {
                HashInitMetaPage(hash::XlHashInitMetaPage::read(r)?)
            }
            Kind::Hash(HashOp::InitBitmapPage) => {
                HashInitBitmapPage(hash::XlHashInitBitmapPage::read(r)?)
            }
            Kind::Hash(HashOp::Insert) => HashInsert(hash::XlHashInsert::read(r)?),
            Kind::Hash(HashOp::AddOvflPage) => HashAddOvflPage(hash::XlHashAddOvflPage::read(r)?),
            Kind::Hash(HashOp::SplitAllocatePage) => {
                HashSplitAllocatePage(hash::XlHashSplitAllocatePage::read(r)?)
            }
            Kind::Hash(HashOp::SplitComplete) => {
                HashSplitComplete(hash::XlHashSplitComplete::read(r)?)
            }
            Kind::Hash(HashOp::MovePageContents) => {
                HashMovePageContents(hash::XlHashMovePageContents::read(r)?)
            }
            Kind::Hash(HashOp::SqueezePage) => HashSqueezePage(hash::XlHashSqueezePage::read(r)?),
            Kind::Hash(HashOp::Delete) => HashDelete(hash::XlHashDelete::read(r)?),
            Kind::Hash(HashOp::UpdateMetaPage) => {
                HashUpdateMetaPage(hash::XlHashUpdateMetaPage::read(r)?)
            }
            Kind::Hash(HashOp::VacuumOnePage) => {
                HashVacuumOnePage(hash::XlHashVacuumOnePage::read(r, dialect)?)
            }
            Kind::Hash(HashOp::SplitPage | HashOp::SplitCleanup) => Empty,
            Kind::Zheap(ZheapOp::Insert) => ZheapInsert(zheap::XlZheapInsert::read(r)?),
            Kind::Zheap(ZheapOp::Delete) => ZheapDelete(zheap::XlZheapDelete::read(r)?),
            Kind::Zheap(ZheapOp::Update) => ZheapUpdate(zheap::XlZheapUpdate::read(r)?),
            Kind::Zheap(ZheapOp::MultiInsert) => {
                ZheapMultiInsert(zheap::XlZheapMultiInsert::read(r)?)
            }
            Kind::Zheap(ZheapOp::FreezeXactSlot) => {
                ZheapFreezeXactSlot(zheap::XlZheapFreezeXactSlot::read(r)?)
            }
            Kind::Zheap(ZheapOp::Lock) => ZheapLock(zheap::XlZheapLock::read(r)?),
            Kind::Zheap(ZheapOp::Clean) => ZheapClean(zheap::XlZheapClean::read(r)?),
            Kind::Zheap(ZheapOp::InvalidXactSlot) => {
                ZheapInvalidXactSlot(zheap::ZheapSlotList::read(r)?)
            }
            Kind::Zheap2(Zheap2Op::Confirm) => ZheapConfirm(zheap::XlZheapConfirm::read(r)?),
            Kind::Zheap2(Zheap2Op::Unused) => ZheapUnused(zheap::XlZheapUnused::read(r)?),
            Kind::Zheap2(Zheap2Op::Visible) => ZheapVisible(zheap::XlZheapVisible::read(r)?),
            Kind::UndoLog(UndoLogOp::Create) => UndoLogCreate(undo::XlUndologCreate::read(r)?),
            Kind::UndoLog(UndoLogOp::Extend) => UndoLogExtend(undo::XlUndologExtend::read(r)?),
            Kind::UndoLog(UndoLogOp::Attach) => UndoLogAttach(undo::XlUndologAttach::read(r)?),
            Kind::UndoLog(UndoLogOp::Discard) => UndoLogDiscard(undo::XlUndologDiscard::read(r)?),
            Kind::UndoLog(UndoLogOp::Rewind) => UndoLogRewind(undo::XlUndologRewind::read(r)?),
            Kind::UndoLog(UndoLogOp::Meta) => UndoLogMeta(undo::XlUndologMeta::read(r)?),
            Kind::UndoLog(UndoLogOp::Switch) => UndoLogSwitch(undo::XlUndologSwitch::read(r)?),
            Kind::ZUndo(ZUndoOp::Page) => UndoPage(undo::XlZundoPage::read(r)?),
            Kind::ZUndo(ZUndoOp::ResetSlot) => UndoResetSlot(undo::XlZundoResetSlot::read(r)?),
            Kind::UndoAction(UndoActionOp::ApplyProgress) => {
                UndoApplyProgress(undo::XlUndoapplyProgress::read(r)?)
            }
            Kind::Tpd(TpdOp::AllocateEntry) => TpdAllocateEntry(undo::XlTpdAllocateEntry::read(r)?),
            Kind::Tpd(TpdOp::Clean) => TpdClean(undo::XlTpdClean::read(r)?),
            Kind::Tpd(TpdOp::FreePage) => TpdFreePage(undo::XlTpdFreePage::read(r)?),
            Kind::Tpd(
                TpdOp::ClearLocation | TpdOp::InplaceUpdateEntry | TpdOp::CleanAllEntries,
            ) => Empty,
            Kind::Gin(_)
            | Kind::Gist(_)
            | Kind::SpGist(_)
            | Kind::Brin(_)
            | Kind::Generic(_)
            | Kind::Unknown => Undecoded(r.rest("main data")),
        })
    }
}
