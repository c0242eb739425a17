//! The records that create and truncate relation files, map catalogs to files, and advance sequences.

use super::{layout::layout, transaction::Ending, views::ReadView};
use crate::{
    base::types::{BlockNumber, Locator, Oid},
    format::{
        decode::flags,
        wal::{
            kind::{RecordKind, StorageOp},
            record::WalRecord,
        },
    },
};

flags! {
    /// The forks that a truncation applies to.
    TruncatedForks: u32 {
        HEAP = 0x0001,
        VM = 0x0002,
        FSM = 0x0004,
    }
}

layout! {
    /// `xl_smgr_create`: one fork of a relation is created.
    pub struct XlSmgrCreate {
        rlocator as "locator": Locator,
        fork_num as "forkNum": u32,
    }

    /// `xl_smgr_truncate`: a relation is shortened.
    pub struct XlSmgrTruncate {
        /// How many blocks of the main fork are kept.
        blkno: BlockNumber,
        rlocator as "locator": Locator,
        flags: TruncatedForks,
    }

    /// `xl_relmap_update`: a new `pg_filenode.map`.
    pub struct XlRelmapUpdate<'a> {
        /// Zero for the map of the shared catalogs.
        dbid: Oid,
        tsid: Oid,
        nbytes: u32,
        data as "map": &'a [u8] = bytes(nbytes as usize),
    }

    /// `xl_seq_rec`: the new state of a sequence.
    pub struct XlSeqRec<'a> {
        locator: Locator,
        /// The sequence's only tuple, with its whole heap header.
        tuple: &'a [u8] = bytes_to_end(),
    }
}

/// The files that a record creates, truncates or drops. No block reference names them.
pub fn files_in_main_data<'a>(record: &WalRecord<'a>) -> impl Iterator<Item = Locator> + use<'a> {
    let r = &mut record.main_data();
    let file = match record.record_type.kind {
        RecordKind::Storage(StorageOp::Create) => {
            XlSmgrCreate::read(r).ok().map(|data| data.rlocator)
        }
        RecordKind::Storage(StorageOp::Truncate) => {
            XlSmgrTruncate::read(r).ok().map(|data| data.rlocator)
        }
        _ => None,
    };
    let dropped = Ending::of(record).map(|ending| ending.dropped).unwrap_or_default();
    file.into_iter().chain(dropped.iter())
}
