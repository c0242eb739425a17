//! The words that options take, with their help. The other modules do not know clap.

use clap::{ValueEnum, builder::PossibleValue};

use crate::analysis::bloat::SortKey;
use crate::analysis::rows::OnDamage;
use crate::analysis::wal::GroupedBy;
use crate::base::types::Fork;
use crate::cluster::Via;
use crate::datadir::Unfinished;
use crate::output::rows::Format;

/// Lets an option take any variant of an enum, by its word.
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
    Main => "main": "The data",
    Fsm => "fsm": "The free space map",
    Vm => "vm": "The visibility map",
    Init => "init": "What an unlogged relation is reset to after a crash",
});

choices!(Unfinished {
    Running => "running": "Still open, as the server that wrote the files saw it",
    Aborted => "aborted": "Rolled back, as a server started on the files would see it",
});

choices!(Via {
    Files => "files": "pg_read_binary_file: every database, WAL and undo, as of the last checkpoint",
    Pageinspect => "pageinspect": "get_raw_page: the pages of one database, as they are now",
});

choices!(Format {
    Text => "text": "COPY's text format",
    Csv => "csv": "CSV with a header",
    Sql => "sql": "CREATE TABLE and the data, for psql",
});

choices!(GroupedBy {
    Rmgr => "rmgr": "Resource manager",
    Record => "record": "Type of record",
    Relation => "relation": "Each table, TOAST table and index by itself",
    Table => "table": "A table with its indexes and TOAST, and the bytes for each row changed",
    Xid => "xid": "Transaction",
});

choices!(OnDamage {
    Mark => "mark": "Write <damaged> in its place. In SQL, the row becomes a comment",
    Null => "null": "Write NULL in its place",
    Skip => "skip": "Leave the row out",
});

choices!(SortKey {
    Wasted => "wasted": "Dead and free bytes, less what fillfactor keeps free",
    Percent => "percent": "The wasted share of the size",
    Size => "size",
    Dead => "dead",
    Free => "free",
    Name => "name",
});
