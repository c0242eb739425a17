//! The values that options accept, with their help. They are here so that no other module needs
//! clap.

use clap::{ValueEnum, builder::PossibleValue};

use crate::{
    analysis::{bloat::SortKey, rows::OnDamage, wal::WalGrouping},
    base::types::Fork,
    cluster::Via,
    datadir::Unfinished,
    output::{changes::ChangesOutput, rows::ExportFormat},
};

/// Implements clap's `ValueEnum` for an enum, given each variant's word and optional help.
macro_rules! choices {
    ($type:ident { $($variant:ident => $word:literal $(: $help:literal)?,)* }) => {
        impl ValueEnum for $type {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),*]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self {
                    $(Self::$variant => PossibleValue::new($word)$(.help($help))?,)*
                })
            }
        }
    };
}

choices!(Fork {
    Main => "main": "The table's rows or the index's entries",
    Fsm => "fsm": "The free space map",
    Vm => "vm": "The visibility map",
    Init => "init": "The empty copy that an unlogged relation is reset to after a crash",
});

choices!(Unfinished {
    Running => "running": "They are still open, as on the server that wrote the files",
    Aborted => "aborted": "They were rolled back, as after crash recovery",
});

choices!(Via {
    Files => "files": "Use pg_read_binary_file. It reads every database, WAL and undo",
    Pageinspect => "pageinspect": "Use get_raw_page. It reads the current pages of one database",
    Stats => "stats": "Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat",
});

choices!(ChangesOutput {
    Text => "text": "A line for each change",
    Sql => "sql": "A script for psql that repeats the changes",
    UndoSql => "undo-sql": "A script for psql that reverses the changes, newest first",
});

choices!(ExportFormat {
    Text => "text": "COPY's text format",
    Csv => "csv": "CSV with a header",
    Sql => "sql": "A script for psql, with CREATE TABLE and the data",
});

choices!(WalGrouping {
    Rmgr => "rmgr": "Resource manager",
    Record => "record": "Type of record",
    Relation => "relation": "Relation: each table, TOAST table and index separately",
    Table => "table": "Table, including its indexes and TOAST table. Also shows the bytes per changed row",
    Xid => "xid": "Transaction",
});

choices!(OnDamage {
    Mark => "mark": "Write <damaged> instead of the value. With --format sql, the row becomes a comment",
    Null => "null": "Write NULL instead of the value",
    Skip => "skip": "Leave the row out",
});

choices!(SortKey {
    Wasted => "wasted": "Dead and free bytes, not counting the space that fillfactor reserves",
    Percent => "percent": "Wasted bytes as a percentage of the size",
    Size => "size",
    Dead => "dead",
    Free => "free",
    Name => "name",
});
