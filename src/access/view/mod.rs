//! A page of any access method, as `page` and the browser show it.

mod inspector;
mod maps;
mod page;
mod regions;
mod search;
mod spans;
mod values;

pub use inspector::{InspectedPage, PageInspector};
pub use maps::{FsmBody, VmBody};
pub use page::{FieldView, PageBody, PageView};
pub use regions::Region;
pub use search::ItemSearch;
pub use spans::ColumnSpan;
