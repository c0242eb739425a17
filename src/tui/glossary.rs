//! A line for each flag, and for the fields that people ask about.

pub fn explain(name: &str) -> Option<&'static str> {
    Some(match name {
        "pd_lsn" => "Where the WAL record that last changed this page ends.",
        "pd_checksum" => "Over the page and its block number, if checksums are on.",
        "pd_lower" => "Where the line pointers end, and the free space starts.",
        "pd_upper" => "Where the free space ends, and the items start.",
        "pd_special" => "Where the access method's own space starts.",
        "pd_pagesize_version" => "The page size, with the layout version in its low byte.",
        "pd_prune_xid" => "The oldest deleter whose rows are not yet pruned, or 0.",
        "ItemIdData" => {
            "The line pointer. Flags: 0 unused, 1 used, 2 redirect (zheap: deleted), 3 dead."
        }
        "t_xmin" => "The transaction that wrote this version.",
        "t_xmax" => "The transaction or multixact that deleted, updated or locked it, or 0.",
        "t_field3" => "The command within the transaction.",
        "t_ctid" => "Its own place, or that of the next version.",
        "t_infomask2" => {
            "The number of columns in the low 11 bits. Above them flags, or zheap's slot."
        }
        "t_hoff" => "The length of the header, and so where the columns start.",
        "t_bits" => "A bit for each column, which is clear for NULL.",
        "t_tid" => "The row's place. A pivot or a posting list keeps other numbers here.",
        "t_info" => "The entry's length in the low 13 bits, and flags above.",
        "btpo_prev" => "The left sibling, or 0.",
        "btpo_next" => "The right sibling, or 0.",
        "btpo_level" => "The height above the leaves.",
        "fxid" => "The transaction that holds this slot, with its epoch.",
        "urec_ptr" => "The newest undo record that this slot has for the page.",
        "urec_blkprev" => "The record before it for the same page and slot.",
        "urec_prevxid" => "The transaction that wrote the version kept here.",
        "xl_prev" => "Where the record before it starts.",

        "PD_HAS_FREE_LINES" => "Some line pointers may be unused.",
        "PD_PAGE_FULL" => "An update found no room here, so pruning is worth a try.",
        "PD_ALL_VISIBLE" => "Every row here is visible to every transaction.",
        "PD_PAGE_HAS_TPD_SLOT" => "The last slot points at a TPD entry, which has more slots.",

        "HEAP_HASNULL" | "ZHEAP_HASNULL" => "Some column is NULL, so the header has a bitmap.",
        "HEAP_HASVARWIDTH" | "ZHEAP_HASVARWIDTH" => "Some column has a variable length.",
        "HEAP_HASEXTERNAL" | "ZHEAP_HASEXTERNAL" => "Some value is in the TOAST table.",
        "HEAP_HASOID_OLD" => "The header has an OID, from before PostgreSQL 12.",
        "HEAP_XMAX_KEYSHR_LOCK" => "t_xmax locked it FOR KEY SHARE; with EXCL_LOCK, FOR SHARE.",
        "HEAP_COMBOCID" => {
            "One transaction wrote and deleted it, and t_field3 stands for both commands."
        }
        "HEAP_XMAX_EXCL_LOCK" => "t_xmax locked it exclusively; with KEYSHR_LOCK, FOR SHARE.",
        "HEAP_XMAX_LOCK_ONLY" => "t_xmax only locked it, and did not change it.",
        "HEAP_XMIN_COMMITTED" => {
            "t_xmin is known to have committed. With XMIN_INVALID, it is frozen."
        }
        "HEAP_XMIN_INVALID" => {
            "t_xmin is known to have aborted. With XMIN_COMMITTED, it is frozen."
        }
        "HEAP_XMAX_COMMITTED" => "t_xmax is known to have committed.",
        "HEAP_XMAX_INVALID" => "There is no t_xmax, or it is known to count for nothing.",
        "HEAP_XMAX_IS_MULTI" => "t_xmax is a multixact: a set of transactions.",
        "HEAP_UPDATED" => "An UPDATE wrote this version.",
        "HEAP_MOVED_OFF" => "A VACUUM FULL from before 9.0 moved it away.",
        "HEAP_MOVED_IN" => "A VACUUM FULL from before 9.0 moved it here.",
        "HEAP_KEYS_UPDATED" => "It was deleted, had a key changed, or was locked FOR UPDATE.",
        "HEAP_HOT_UPDATED" => "The next version is on this page, and has no index entries.",
        "HEAP_ONLY_TUPLE" => "No index points here: it is found through its HOT chain.",

        "ZHEAP_MOVED" => "The row moved to another partition.",
        "ZHEAP_DELETED" => "The row was deleted.",
        "ZHEAP_INPLACE_UPDATED" => "These bytes are the new version, and the old one went to undo.",
        "ZHEAP_UPDATED" => "These bytes are the old version, and undo tells where the row went.",
        "ZHEAP_XID_LOCK_ONLY" => "It was locked, and not changed. The lock may be long gone.",
        "ZHEAP_XID_SHR_LOCK" => "The lock was FOR SHARE.",
        "ZHEAP_XID_KEYSHR_LOCK" => "The lock was FOR KEY SHARE.",
        "ZHEAP_XID_NOKEY_EXCL_LOCK" => "The lock was FOR NO KEY UPDATE.",
        "ZHEAP_XID_EXCL_LOCK" => "The lock was FOR UPDATE.",
        "ZHEAP_MULTI_LOCKERS" => "Its lockers, if any are left, must be looked up in undo.",
        "ZHEAP_INVALID_XACT_SLOT" => "Its slot has been reused, so only undo knows its writer.",
        "ZHEAP_SPECULATIVE_INSERT" => "INSERT ON CONFLICT wrote it, and has not confirmed it.",

        "TPE_ONE_BYTE" => "Its map has one byte for each line pointer.",
        "TPE_FOUR_BYTE" => "Its map has four bytes for each line pointer.",
        "TPE_DELETED" => "A larger entry has taken its place.",

        "UREC_INFO_RELATION_DETAILS" => "The record names a fork.",
        "UREC_INFO_BLOCK" => "The record names a block and a line pointer.",
        "UREC_INFO_PAYLOAD" => "The record has a payload, an old tuple, or both.",
        "UREC_INFO_TRANSACTION" => "It is its transaction's first record in this log.",
        "UREC_INFO_PAYLOAD_CONTAINS_SLOT" => "The payload has the number of a TPD slot.",
        "UREC_INFO_PAYLOAD_CONTAINS_SUBXACT" => "The payload has the number of a savepoint.",

        "INDEX_AM_RESERVED_BIT" => {
            "In a btree, a pivot or a posting list. In a hash index, moved by a split."
        }
        "INDEX_VAR_MASK" => "Some column has a variable length.",
        "INDEX_NULL_MASK" => "Some column is NULL, so a bitmap follows.",

        "BTP_LEAF" => "Its entries point at rows.",
        "BTP_ROOT" => "It has no parent.",
        "BTP_DELETED" => "VACUUM took it out of the tree, and it can be reused.",
        "BTP_META" => "It tells where the root is.",
        "BTP_HALF_DEAD" => {
            "It has lost its parent, and VACUUM has yet to unlink it from its siblings."
        }
        "BTP_SPLIT_END" => "It is the last of the pages split during one VACUUM.",
        "BTP_HAS_GARBAGE" => "Some of its entries may be marked dead.",
        "BTP_INCOMPLETE_SPLIT" => "Its right sibling has no downlink yet.",
        "BTP_HAS_FULLXID" => {
            "It is deleted, and holds the 64-bit xid after which it can be reused."
        }

        "LH_OVERFLOW_PAGE" => "It continues a bucket.",
        "LH_BUCKET_PAGE" => "It is the first page of a bucket.",
        "LH_BITMAP_PAGE" => "It tells which overflow pages are in use.",
        "LH_META_PAGE" => "It tells how many buckets there are, and where.",
        "LH_BUCKET_BEING_POPULATED" => "A split is still filling this bucket.",
        "LH_BUCKET_BEING_SPLIT" => "A split is copying some of its entries to a new bucket.",
        "LH_BUCKET_NEEDS_SPLIT_CLEANUP" => {
            "A split left entries here that are now in another bucket."
        }
        "LH_PAGE_HAS_DEAD_TUPLES" => "Some of its entries may be marked dead.",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use bitflags::Flags;

    use crate::format::{heap, index, page, zheap};

    fn names<F: Flags>() -> Vec<&'static str> {
        F::FLAGS.iter().map(|flag| flag.name()).collect()
    }

    #[test]
    fn every_flag_is_explained_in_one_line() {
        let all = [
            names::<page::PageFlags>(),
            names::<heap::Infomask>(),
            names::<heap::Infomask2>(),
            names::<zheap::tuple::ZheapInfomask>(),
            names::<zheap::tpd::TpdEntryFlags>(),
            names::<zheap::undo::UndoRecordInfo>(),
            names::<index::TupleInfo>(),
            names::<index::btree::BtreePageFlags>(),
            names::<index::hash::HashPageFlags>(),
        ];
        for name in all.concat() {
            assert!(super::explain(name).is_some_and(|line| line.len() < 80), "{name}");
        }
    }
}
