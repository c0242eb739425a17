//! The interface through which an access method shows the items of its pages.

use super::page::PageBody;
use crate::{
    access::shared::page_kind::PageKind,
    base::types::BlockNumber,
    cluster::Faults,
    format::{decode::Recorder, page::Page},
};

/// One page to show.
pub struct InspectedPage<'p, 'r> {
    pub kind: PageKind,
    pub block: BlockNumber,
    pub page: Page<'p>,
    /// Records the name and byte range of each field. `None` unless the user asked for them.
    pub recorder: Option<&'r Recorder>,
}

/// One thread's reader of the pages of one access method. It returns `None` for a page that has
/// nothing to show but its header.
pub type PageInspector<'a> =
    Box<dyn for<'p> FnMut(InspectedPage<'p, '_>, &mut Faults) -> Option<PageBody<'p>> + 'a>;
