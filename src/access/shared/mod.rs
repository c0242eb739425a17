//! What several access methods use. Nothing here imports an access method.

pub mod check;
pub mod forecast;
pub mod item_views;
pub mod page_kind;
pub mod rows;
pub mod salvage;
pub mod space;
