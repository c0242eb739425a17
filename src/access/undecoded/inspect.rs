//! Shows a GIN, GiST, SP-GiST, BRIN or bloom page: its special space and its line pointers.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    access::shared::item_views::PointerView,
    format::{
        decode::{Recorder, Silent},
        index::{
            other,
            other::{OtherIndexPageType, OtherIndexSpecial},
        },
        page::Page,
    },
};

/// A page of an index whose entries pgstrata does not decode.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OtherIndexBody {
    pub items: Vec<PointerView>,
    pub page_type: OtherIndexPageType,
    /// The fields of the special space, by name.
    pub special: BTreeMap<&'static str, u32>,
    pub flag_names: Vec<&'static str>,
    #[serde(skip)]
    pub has_line_pointers: bool,
}

impl OtherIndexBody {
    /// `None` if the special space belongs to none of these access methods.
    pub fn read(page: &Page, recorder: Option<&Recorder>) -> Option<Self> {
        let special = OtherIndexSpecial::of(page, Silent)?;
        recorder.inspect(|recorder| other::annotate(page, recorder));
        let has_line_pointers = special.has_line_pointers();
        Some(Self {
            items: page
                .line_pointers()
                .filter(|_| has_line_pointers)
                .map(PointerView::from)
                .collect(),
            page_type: special.page_type(),
            flag_names: special.flag_names().collect(),
            special: special.fields,
            has_line_pointers,
        })
    }
}
