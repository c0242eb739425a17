//! A WAL record in JSON, with pg_walinspect's names. Each relation is serialised once.

use foldhash::HashMap;
use serde::Serialize;

use super::object::{JsonObject, push};
use crate::{
    analysis::wal::{Render, WalScope},
    base::types::Locator,
    datum::Encoding,
    format::wal::{
        data,
        data::{FieldValue, FieldVisitor, storage::files_in_main_data},
        kind::WalRecordType,
        record::{BlockImage, BlockRef, ImageCompression, WalRecord},
    },
    output::text::wal_dump,
};

/// Each field of a record becomes a member of the object.
impl FieldVisitor for JsonObject<'_> {
    fn value(&mut self, name: &'static str, value: impl FieldValue) {
        self.add(name, value);
    }

    fn list(&mut self, name: &'static str, values: impl ExactSizeIterator<Item = impl FieldValue>) {
        let out = self.key(name);
        out.push(b'[');
        for (nth, value) in values.enumerate() {
            out.extend((nth > 0).then_some(b','));
            push(value, out);
        }
        out.push(b']');
    }

    fn text(&mut self, name: &'static str, text: &[u8]) {
        self.add(name, Encoding::default().decode(text));
    }
}

/// The members of a struct, without the braces.
fn members_of(value: impl Serialize) -> Vec<u8> {
    let object = serde_json::to_vec(&value).expect("a Vec takes any bytes");
    object[1..object.len() - 1].to_vec()
}

/// Renders each record as a line of JSON.
#[derive(Default)]
pub struct WalJsonLines {
    with_fields: bool,
    /// The members that name each file, already serialised.
    files: HashMap<Locator, Vec<u8>>,
    /// The members that name each type of record, by the type's index.
    types: HashMap<usize, Vec<u8>>,
    /// A buffer that is reused for each record.
    description: String,
}

impl WalJsonLines {
    /// With `with_fields`, each record also lists its bytes, field by field.
    pub fn new(with_fields: bool) -> Self {
        Self { with_fields, ..Self::default() }
    }

    fn add_file(&mut self, object: &mut JsonObject, locator: Locator, subject: &WalScope) {
        let members = self.files.entry(locator).or_insert_with(|| {
            [members_of(subject.name_of(locator).identity), members_of(locator)].join(&b',')
        });
        object.members().extend_from_slice(members);
    }

    fn add_type(&mut self, object: &mut JsonObject, record_type: WalRecordType) {
        let members = self.types.entry(record_type.index()).or_insert_with(|| {
            members_of(TypeNames {
                resource_manager: record_type.rmgr.to_string(),
                record_type: record_type.to_string(),
            })
        });
        object.members().extend_from_slice(members);
    }

    fn add_block(&mut self, object: &mut JsonObject, block: &BlockRef, subject: &WalScope) {
        object.add("block_id", block.id);
        self.add_file(object, block.locator, subject);
        object.add("relforknumber", block.fork as u8);
        object.add("relblocknumber", block.block);
        object.add("block_data_length", block.data_length);
        object.add("block_fpi_length", block.image_len());
        object.add("block_fpi_info", block.image.map(image_flags));
    }
}

#[derive(Serialize)]
struct TypeNames {
    resource_manager: String,
    record_type: String,
}

fn image_flags(image: BlockImage) -> Vec<&'static str> {
    let method = image.compression.map(|method| match method {
        ImageCompression::Pglz => "COMPRESS_PGLZ",
        ImageCompression::Lz4 => "COMPRESS_LZ4",
        ImageCompression::Zstd => "COMPRESS_ZSTD",
    });
    let names = [
        (image.hole_length > 0).then_some("HAS_HOLE"),
        image.is_applied.then_some("APPLY"),
        method,
    ];
    names.into_iter().flatten().collect()
}

impl Render for WalJsonLines {
    fn render(&mut self, record: &WalRecord, subject: &WalScope, out: &mut Vec<u8>) {
        let WalRecord { header, layout, record_type, .. } = *record;
        self.description.clear();
        wal_dump::describe(record, &mut self.description);
        JsonObject::write(out, |object| {
            object.add("type", "record");
            record.start.with_text(|text| object.add_text("start_lsn", text));
            record.end.with_text(|text| object.add_text("end_lsn", text));
            header.xl_prev.with_text(|text| object.add_text("prev_lsn", text));
            object.add("xid", header.xl_xid);
            self.add_type(object, record_type);
            object.add("record_length", header.xl_tot_len);
            object.add("main_data_length", layout.main_data_len);
            object.add("fpi_length", layout.image_len);
            object.add_text("description", &self.description);
            JsonObject::write(object.key("data"), |fields| {
                let outcome = data::describe(record, fields);
                fields.add_some("undecoded", outcome.as_ref().err().map(|defect| defect.message()));
            });
            object.add_objects("blocks", record.blocks(), |object, block| {
                self.add_block(object, block, subject)
            });
            let mut files = files_in_main_data(record).peekable();
            if files.peek().is_some() {
                let files: Vec<_> = files.collect();
                object.add_objects("files", &files, |object, &file| {
                    self.add_file(object, file, subject)
                });
            }
            object.add_some("toplevel_xid", layout.toplevel_xid);
            object.add_some("origin", layout.origin);
            object.add_some("fields", self.with_fields.then(|| wal_dump::fields(record)));
        });
        out.push(b'\n');
    }
}
