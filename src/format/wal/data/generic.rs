//! Generic records, which extensions such as `bloom` write. They have no main data, and the data of
//! each block lists the bytes that changed.

use super::layout::layout;

layout! {
    /// New bytes for one range of a page.
    pub struct GenericFragment<'a> {
        offset: u16,
        length: u16,
        data: &'a [u8] = bytes(length.into()),
    }
}
