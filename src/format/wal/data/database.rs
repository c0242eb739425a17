//! The records that create and drop databases and tablespaces.

use super::{
    layout::layout,
    views::{LeafArray, LoggedText, ReadView},
};
use crate::base::{dialect::Dialect, types::Oid};

layout! {
    /// `xl_dbase_create_file_copy_rec`, which is `xl_dbase_create_rec` before 15. The folder of one
    /// database in one tablespace is copied, and its pages are not logged.
    pub struct XlDbaseCreateFileCopyRec {
        db_id: Oid,
        tablespace_id: Oid,
        src_db_id: Oid,
        src_tablespace_id: Oid,
    }

    /// `xl_dbase_create_wal_log_rec`. A database's folder is made, and later records fill it.
    pub struct XlDbaseCreateWalLogRec {
        db_id: Oid,
        tablespace_id: Oid,
    }

    /// `xl_dbase_drop_rec`: a database's folders are removed.
    pub struct XlDbaseDropRec<'a>(dialect: Dialect) {
        db_id: Oid,
        /// Only in 12, which writes a record for each tablespace.
        tablespace_id: Option<Oid> where !dialect.drops_a_database_in_one_record(),
        ntablespaces: Option<u32> where dialect.drops_a_database_in_one_record(),
        tablespace_ids: Option<LeafArray<'a, Oid>> = view(ntablespaces.unwrap_or(0))
            where ntablespaces.is_some(),
    }

    /// `xl_tblspc_create_rec`: a tablespace is created at this location.
    pub struct XlTblspcCreateRec<'a> {
        ts_id: Oid,
        ts_path: LoggedText<'a> = c_text(),
    }

    /// `xl_tblspc_drop_rec`: a tablespace is dropped.
    pub struct XlTblspcDropRec {
        ts_id: Oid,
    }
}
