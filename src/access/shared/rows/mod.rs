//! Row versions and their values, whichever access method stores them.

mod chunk;
mod chunk_window;
mod collector;
mod direct;
mod history;
mod owned_values;
mod past_chunks;
mod schema;
mod toast;
mod tuple_layout;
mod values;
mod version;

pub use chunk::{CHUNK_LEN, ToastChunk};
pub use collector::{DeletedOnPage, RowCollector, RowOutput, RowReadCounts, RowReader};
pub use direct::{DirectWriter, FieldSyntax};
pub use history::{HistoryEnd, MAX_VERSIONS, RowChange, RowEvent, RowEvents};
pub use owned_values::{NamedTexts, OwnedValues, values_as_map};
pub use schema::Schema;
pub use toast::{ToastReader, ToastTable};
pub use tuple_layout::TupleLayout;
pub use values::{ColumnValue, RowValues};
pub use version::{RowVersion, VersionOrigin, WantedVersions};
