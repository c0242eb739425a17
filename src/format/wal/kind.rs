//! The resource managers and their record types, under the names that pg_waldump gives them.

use std::{borrow::Cow, fmt};

use crate::base::dialect::Dialect;

/// The bits of `xl_info` that belong to the resource manager.
const INFO_MASK: u8 = 0xF0;

/// Where the opcode has only three bits, this one is a flag.
const HIGH_BIT: u8 = 0x80;

/// `RM_MIN_CUSTOM_ID`: the ids from here on belong to extensions.
const FIRST_CUSTOM: u8 = 128;

/// Declares, for each resource manager, its id, its name, the mask of its opcodes and an enum of
/// them. An opcode with a method of `Dialect` in brackets exists only where that method returns
/// true. The first opcode that matches is used.
macro_rules! resource_managers {
    ($($id:literal $rmgr:ident($ops:ident) $rmgr_name:literal $mask:literal {
        $($code:literal $([$question:ident])? $op:ident $name:literal,)+
    })+) => {
        $(
            #[doc = concat!("The record types of the resource manager ", $rmgr_name, ".")]
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $ops {
                $($op,)+
            }
        )+

        /// A record's resource manager and operation, for matching on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum RecordKind {
            $($rmgr($ops),)+
            Unknown,
        }

        impl RecordKind {
            fn of(rmid: u8, info: u8, dialect: Dialect) -> Self {
                match rmid {
                    $($id => match info & $mask {
                        $($code $(if dialect.$question())? => Self::$rmgr($ops::$op),)+
                        _ => Self::Unknown,
                    },)+
                    _ => Self::Unknown,
                }
            }

            /// The operation's name in pg_waldump. `None` for an unknown record.
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $($(Self::$rmgr($ops::$op) => Some($name),)+)+
                    Self::Unknown => None,
                }
            }
        }

        /// The names of the resource managers, in the order of their ids.
        const NAMES: &[&str] = &[$($rmgr_name),+];
    };
}

resource_managers! {
    0 Xlog(XlogOp) "XLOG" 0xF0 {
        0x00 CheckpointShutdown "CHECKPOINT_SHUTDOWN",
        0x10 CheckpointOnline "CHECKPOINT_ONLINE",
        0x20 Noop "NOOP",
        0x30 NextOid "NEXTOID",
        0x40 Switch "SWITCH",
        0x50 BackupEnd "BACKUP_END",
        0x60 ParameterChange "PARAMETER_CHANGE",
        0x70 RestorePoint "RESTORE_POINT",
        0x80 FpwChange "FPW_CHANGE",
        0x90 EndOfRecovery "END_OF_RECOVERY",
        0xA0 FpiForHint "FPI_FOR_HINT",
        0xB0 Fpi "FPI",
        0xC0 AssignLsn "ASSIGN_LSN",
        0xD0 OverwriteContrecord "OVERWRITE_CONTRECORD",
        0xE0 CheckpointRedo "CHECKPOINT_REDO",
        0xF0 LogicalDecodingStatusChange "LOGICAL_DECODING_STATUS_CHANGE",
    }
    1 Transaction(TransactionOp) "Transaction" 0x70 {
        0x00 Commit "COMMIT",
        0x10 Prepare "PREPARE",
        0x20 Abort "ABORT",
        0x30 CommitPrepared "COMMIT_PREPARED",
        0x40 AbortPrepared "ABORT_PREPARED",
        0x50 Assignment "ASSIGNMENT",
        0x60 Invalidation "INVALIDATION",
    }
    2 Storage(StorageOp) "Storage" 0xF0 {
        0x10 Create "CREATE",
        0x20 Truncate "TRUNCATE",
    }
    3 Clog(ClogOp) "CLOG" 0xF0 {
        0x00 ZeroPage "ZEROPAGE",
        0x10 Truncate "TRUNCATE",
    }
    4 Database(DatabaseOp) "Database" 0xF0 {
        0x00 [can_copy_a_database_through_wal] CreateFileCopy "CREATE_FILE_COPY",
        0x10 [can_copy_a_database_through_wal] CreateWalLog "CREATE_WAL_LOG",
        0x20 Drop "DROP",
        0x00 Create "CREATE",
        0x10 OldDrop "DROP",
    }
    5 Tablespace(TablespaceOp) "Tablespace" 0xF0 {
        0x00 Create "CREATE",
        0x10 Drop "DROP",
    }
    6 MultiXact(MultiXactOp) "MultiXact" 0xF0 {
        0x00 ZeroOffPage "ZERO_OFF_PAGE",
        0x10 ZeroMemPage "ZERO_MEM_PAGE",
        0x20 CreateId "CREATE_ID",
        0x30 TruncateId "TRUNCATE_ID",
    }
    7 RelMap(RelMapOp) "RelMap" 0xF0 {
        0x00 Update "UPDATE",
    }
    8 Standby(StandbyOp) "Standby" 0xF0 {
        0x00 Lock "LOCK",
        0x10 RunningXacts "RUNNING_XACTS",
        0x20 Invalidations "INVALIDATIONS",
    }
    9 Heap2(Heap2Op) "Heap2" 0x70 {
        0x00 Rewrite "REWRITE",
        0x10 [logs_pruning_with_freezing] PruneOnAccess "PRUNE_ON_ACCESS",
        0x20 [logs_pruning_with_freezing] PruneVacuumScan "PRUNE_VACUUM_SCAN",
        0x30 [logs_pruning_with_freezing] PruneVacuumCleanup "PRUNE_VACUUM_CLEANUP",
        0x10 [logs_pruning_apart_from_vacuum] Prune "PRUNE",
        0x20 [logs_pruning_apart_from_vacuum] Vacuum "VACUUM",
        0x30 [logs_pruning_apart_from_vacuum] FreezePage "FREEZE_PAGE",
        0x10 Clean "CLEAN",
        0x20 OldFreezePage "FREEZE_PAGE",
        0x30 CleanupInfo "CLEANUP_INFO",
        0x40 Visible "VISIBLE",
        0x50 MultiInsert "MULTI_INSERT",
        0x60 LockUpdated "LOCK_UPDATED",
        0x70 NewCid "NEW_CID",
    }
    10 Heap(HeapOp) "Heap" 0x70 {
        0x00 Insert "INSERT",
        0x10 Delete "DELETE",
        0x20 Update "UPDATE",
        0x30 Truncate "TRUNCATE",
        0x40 HotUpdate "HOT_UPDATE",
        0x50 Confirm "HEAP_CONFIRM",
        0x60 Lock "LOCK",
        0x70 Inplace "INPLACE",
    }
    11 Btree(BtreeOp) "Btree" 0xF0 {
        0x00 InsertLeaf "INSERT_LEAF",
        0x10 InsertUpper "INSERT_UPPER",
        0x20 InsertMeta "INSERT_META",
        0x30 SplitL "SPLIT_L",
        0x40 SplitR "SPLIT_R",
        0x50 InsertPost "INSERT_POST",
        0x60 Dedup "DEDUP",
        0x70 Delete "DELETE",
        0x80 UnlinkPage "UNLINK_PAGE",
        0x90 UnlinkPageMeta "UNLINK_PAGE_META",
        0xA0 NewRoot "NEWROOT",
        0xB0 MarkPageHalfdead "MARK_PAGE_HALFDEAD",
        0xC0 Vacuum "VACUUM",
        0xD0 ReusePage "REUSE_PAGE",
        0xE0 MetaCleanup "META_CLEANUP",
    }
    12 Hash(HashOp) "Hash" 0xF0 {
        0x00 InitMetaPage "INIT_META_PAGE",
        0x10 InitBitmapPage "INIT_BITMAP_PAGE",
        0x20 Insert "INSERT",
        0x30 AddOvflPage "ADD_OVFL_PAGE",
        0x40 SplitAllocatePage "SPLIT_ALLOCATE_PAGE",
        0x50 SplitPage "SPLIT_PAGE",
        0x60 SplitComplete "SPLIT_COMPLETE",
        0x70 MovePageContents "MOVE_PAGE_CONTENTS",
        0x80 SqueezePage "SQUEEZE_PAGE",
        0x90 Delete "DELETE",
        0xA0 SplitCleanup "SPLIT_CLEANUP",
        0xB0 UpdateMetaPage "UPDATE_META_PAGE",
        0xC0 VacuumOnePage "VACUUM_ONE_PAGE",
    }
    13 Gin(GinOp) "Gin" 0xF0 {
        0x10 CreatePtree "CREATE_PTREE",
        0x20 Insert "INSERT",
        0x30 Split "SPLIT",
        0x40 VacuumPage "VACUUM_PAGE",
        0x50 DeletePage "DELETE_PAGE",
        0x60 UpdateMetaPage "UPDATE_META_PAGE",
        0x70 InsertListpage "INSERT_LISTPAGE",
        0x80 DeleteListpage "DELETE_LISTPAGE",
        0x90 VacuumDataLeafPage "VACUUM_DATA_LEAF_PAGE",
    }
    14 Gist(GistOp) "Gist" 0xF0 {
        0x00 PageUpdate "PAGE_UPDATE",
        0x10 Delete "DELETE",
        0x20 PageReuse "PAGE_REUSE",
        0x30 PageSplit "PAGE_SPLIT",
        0x60 PageDelete "PAGE_DELETE",
        0x70 AssignLsn "ASSIGN_LSN",
    }
    15 Sequence(SequenceOp) "Sequence" 0xF0 {
        0x00 Log "LOG",
    }
    16 SpGist(SpGistOp) "SPGist" 0xF0 {
        0x10 AddLeaf "ADD_LEAF",
        0x20 MoveLeafs "MOVE_LEAFS",
        0x30 AddNode "ADD_NODE",
        0x40 SplitTuple "SPLIT_TUPLE",
        0x50 PickSplit "PICKSPLIT",
        0x60 VacuumLeaf "VACUUM_LEAF",
        0x70 VacuumRoot "VACUUM_ROOT",
        0x80 VacuumRedirect "VACUUM_REDIRECT",
    }
    17 Brin(BrinOp) "BRIN" 0x70 {
        0x00 CreateIndex "CREATE_INDEX",
        0x10 Insert "INSERT",
        0x20 Update "UPDATE",
        0x30 SamepageUpdate "SAMEPAGE_UPDATE",
        0x40 RevmapExtend "REVMAP_EXTEND",
        0x50 Desummarize "DESUMMARIZE",
    }
    18 CommitTs(CommitTsOp) "CommitTs" 0xF0 {
        0x00 ZeroPage "ZEROPAGE",
        0x10 Truncate "TRUNCATE",
        0x20 SetTs "SETTS",
    }
    19 ReplicationOrigin(ReplicationOriginOp) "ReplicationOrigin" 0xF0 {
        0x00 Set "SET",
        0x10 Drop "DROP",
    }
    20 Generic(GenericOp) "Generic" 0xF0 {
        0x00 Delta "Generic",
    }
    21 LogicalMessage(LogicalMessageOp) "LogicalMessage" 0xF0 {
        0x00 Message "MESSAGE",
    }
    // Only the zheap forks write these. Extensions have the ids from 128.
    22 UndoLog(UndoLogOp) "UndoLog" 0xF0 {
        0x00 Create "CREATE",
        0x10 Extend "EXTEND",
        0x20 Attach "ATTACH",
        0x30 Discard "DISCARD",
        0x40 Rewind "REWIND",
        0x50 Meta "UNDO_META",
        0x60 Switch "SWITCH",
    }
    23 Zheap(ZheapOp) "Zheap" 0x70 {
        0x00 Insert "INSERT",
        0x10 Delete "DELETE",
        0x20 Update "UPDATE",
        0x30 MultiInsert "MULTI_INSERT",
        0x40 FreezeXactSlot "FREEZE_XACT_SLOT",
        0x50 InvalidXactSlot "INVALID_XACT_SLOT",
        0x60 Lock "LOCK",
        0x70 Clean "CLEAN",
    }
    24 Zheap2(Zheap2Op) "Zheap2" 0xF0 {
        0x00 Confirm "CONFIRM",
        0x10 Unused "UNUSED",
        0x20 Visible "VISIBLE",
    }
    25 ZUndo(ZUndoOp) "ZUndo" 0xF0 {
        0x00 Page "UNDO PAGE",
        0x10 ResetSlot "UNDO RESET SLOT",
    }
    26 UndoAction(UndoActionOp) "UndoAction" 0xF0 {
        0x00 ApplyProgress "UNDO_APPLY_PROGRESS",
    }
    27 Tpd(TpdOp) "TPD" 0x70 {
        0x00 AllocateEntry "ALLOCATE TPD ENTRY",
        0x10 Clean "TPD CLEAN",
        0x20 ClearLocation "TPD CLEAR LOCATION",
        0x30 InplaceUpdateEntry "INPLACE UPDATE TPD ENTRY",
        0x40 FreePage "TPD FREE PAGE",
        0x50 CleanAllEntries "TPD CLEAN ALL ENTRIES",
    }
}

/// A resource manager's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rmgr(pub u8);

impl Rmgr {
    const FIRST_OF_ZHEAP: u8 = 22;

    /// Its name in pg_waldump. One that is not built in is named after its id.
    pub fn name(self) -> Cow<'static, str> {
        match NAMES.get(usize::from(self.0)) {
            Some(&name) => name.into(),
            None if self.0 >= FIRST_CUSTOM => format!("custom{}", self.0).into(),
            None => format!("unknown{}", self.0).into(),
        }
    }

    /// The names of all the resource managers of PostgreSQL and of the zheap forks.
    pub fn built_in_names() -> &'static [&'static str] {
        NAMES
    }

    /// Whether only the zheap forks write its records.
    pub fn is_of_zheap(self) -> bool {
        (Self::FIRST_OF_ZHEAP.into()..NAMES.len()).contains(&usize::from(self.0))
    }
}

impl fmt::Display for Rmgr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

/// What `xl_rmid` and `xl_info` say that a record is, including flags such as `+INIT`.
#[derive(Clone, Copy, Debug)]
pub struct WalRecordType {
    pub rmgr: Rmgr,
    pub kind: RecordKind,
    info: u8,
}

impl WalRecordType {
    /// How many values [`Self::index`] can have.
    pub const COUNT: usize = 1 << 12;

    /// Needs the dialect, because some opcodes changed their meaning between versions.
    pub fn new(xl_rmid: u8, xl_info: u8, dialect: Dialect) -> Self {
        Self {
            rmgr: Rmgr(xl_rmid),
            kind: RecordKind::of(xl_rmid, xl_info, dialect),
            info: xl_info & INFO_MASK,
        }
    }

    /// The type's position in a table with an entry for each type. Two entries may have the same
    /// name.
    #[inline]
    pub fn index(self) -> usize {
        Self::index_of(self.rmgr.0, self.info)
    }

    /// [`Self::index`], straight from a record's header.
    #[inline]
    pub fn index_of(xl_rmid: u8, xl_info: u8) -> usize {
        usize::from(xl_rmid) << 4 | usize::from(xl_info >> 4)
    }

    /// Every possible type, in the order of [`Self::index`].
    pub fn all(dialect: Dialect) -> impl Iterator<Item = Self> {
        (0..Self::COUNT)
            .map(move |index| Self::new((index >> 4) as u8, (index << 4) as u8, dialect))
    }

    /// Whether the top bit of `xl_info` is set. What it means depends on the resource manager.
    pub fn has_high_bit(self) -> bool {
        self.info & HIGH_BIT != 0
    }

    /// Whether the record initialises its page, which pg_waldump shows as `+INIT`.
    pub fn initializes_page(self) -> bool {
        self.has_high_bit()
            && matches!(
                self.kind,
                RecordKind::Heap(_)
                    | RecordKind::Heap2(_)
                    | RecordKind::Brin(_)
                    | RecordKind::Zheap(_)
                    | RecordKind::Tpd(TpdOp::AllocateEntry)
            )
    }
}

/// The name in pg_waldump, without the resource manager.
impl fmt::Display for WalRecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind.name() {
            Some(name) if self.initializes_page() => write!(f, "{name}+INIT"),
            Some(name) => f.write_str(name),
            None => write!(f, "UNKNOWN ({:x})", self.info),
        }
    }
}
