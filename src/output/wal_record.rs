//! A WAL record in JSON, with pg_walinspect's names.
//!
//! The keys are written as they stand, and each relation is serialised once. Through a derived
//! `Serialize`, escaping the same words again took most of the time.

use std::{cell::RefCell, ops::Range};

use foldhash::HashMap;
use serde::Serialize;

use super::text::wal_dump;
use crate::{
    analysis::wal::{Render, Subject, files_in_main_data},
    datum::Encoding,
    decode::{Leaf, Trace},
    format::wal::{
        data,
        record::{BlockRef, Compression, Image, Record},
    },
    types::Locator,
};

/// An object that is being written.
struct Object<'a> {
    out: &'a mut Vec<u8>,
    /// What comes before the next member.
    separator: u8,
}

impl<'a> Object<'a> {
    #[inline(always)]
    fn write(out: &'a mut Vec<u8>, members: impl FnOnce(&mut Self)) {
        let mut object = Self { out, separator: b'{' };
        members(&mut object);
        object.out.extend(if object.separator == b'{' { &b"{}"[..] } else { b"}" });
    }

    /// Where one or more whole members go.
    #[inline(always)]
    fn members(&mut self) -> &mut Vec<u8> {
        self.out.push(std::mem::replace(&mut self.separator, b','));
        self.out
    }

    /// Where the value goes. `key` must need no escaping.
    #[inline(always)]
    fn key(&mut self, key: &'static str) -> &mut Vec<u8> {
        let out = self.members();
        [b"\"", key.as_bytes(), b"\":"].iter().for_each(|part| out.extend_from_slice(part));
        out
    }

    #[inline(always)]
    fn add(&mut self, key: &'static str, value: impl Serialize) {
        serde_json::to_writer(self.key(key), &value).expect("a Vec takes any bytes");
    }

    fn add_some(&mut self, key: &'static str, value: Option<impl Serialize>) {
        value.into_iter().for_each(|value| self.add(key, value));
    }

    #[inline(always)]
    fn add_objects<T>(
        &mut self,
        key: &'static str,
        items: &[T],
        mut members: impl FnMut(&mut Object, &T),
    ) {
        let out = self.key(key);
        out.push(b'[');
        for (nth, item) in items.iter().enumerate() {
            out.extend((nth > 0).then_some(b','));
            Object::write(out, |object| members(object, item));
        }
        out.push(b']');
    }
}

impl Trace for &RefCell<&mut Object<'_>> {
    #[inline(always)]
    fn leaf(self, name: &'static str, _: Range<usize>, value: impl Leaf) {
        self.borrow_mut().add(name, value);
    }

    fn list(
        self,
        name: &'static str,
        _: Range<usize>,
        values: impl ExactSizeIterator<Item = impl Leaf>,
    ) {
        self.borrow_mut().add(name, values.collect::<Vec<_>>());
    }

    fn text(self, name: &'static str, _: Range<usize>, text: &[u8]) {
        self.borrow_mut().add(name, Encoding::default().decode(text));
    }
}

/// The members of a struct, without the braces.
fn members_of(value: impl Serialize) -> Vec<u8> {
    let object = serde_json::to_vec(&value).expect("a Vec takes any bytes");
    object[1..object.len() - 1].to_vec()
}

#[derive(Default)]
pub struct JsonLines {
    with_fields: bool,
    files: HashMap<Locator, Vec<u8>>,
    description: String,
}

impl JsonLines {
    pub fn new(with_fields: bool) -> Self {
        Self { with_fields, ..Self::default() }
    }

    fn add_file(&mut self, object: &mut Object, locator: Locator, subject: &Subject) {
        let members = self.files.entry(locator).or_insert_with(|| {
            [members_of(subject.name_of(locator).identity), members_of(locator)].join(&b',')
        });
        object.members().extend_from_slice(members);
    }

    fn add_block(&mut self, object: &mut Object, block: &BlockRef, subject: &Subject) {
        object.add("block_id", block.id);
        self.add_file(object, block.locator, subject);
        object.add("relforknumber", block.fork as u8);
        object.add("relblocknumber", block.block);
        object.add("block_data_length", block.data_length);
        object.add("block_fpi_length", block.image_len());
        object.add("block_fpi_info", block.image.map(image_flags));
    }
}

fn image_flags(image: Image) -> Vec<&'static str> {
    let method = image.compression.map(|method| match method {
        Compression::Pglz => "COMPRESS_PGLZ",
        Compression::Lz4 => "COMPRESS_LZ4",
        Compression::Zstd => "COMPRESS_ZSTD",
    });
    let names = [
        (image.hole_length > 0).then_some("HAS_HOLE"),
        image.is_applied.then_some("APPLY"),
        method,
    ];
    names.into_iter().flatten().collect()
}

impl Render for JsonLines {
    fn render(&mut self, record: &Record, subject: &Subject, out: &mut Vec<u8>) {
        let Record { header, layout, record_type, .. } = *record;
        self.description.clear();
        wal_dump::describe(record, &mut self.description);
        Object::write(out, |object| {
            object.add("type", "record");
            object.add("start_lsn", record.start);
            object.add("end_lsn", record.end);
            object.add("prev_lsn", header.xl_prev);
            object.add("xid", header.xl_xid);
            object.add("resource_manager", record_type.rmgr.name());
            object.add("record_type", record_type);
            object.add("record_length", header.xl_tot_len);
            object.add("main_data_length", layout.main_data_len);
            object.add("fpi_length", layout.image_len);
            object.add("description", &self.description);
            Object::write(object.key("data"), |fields| {
                let outcome = data::describe(record, &RefCell::new(&mut *fields));
                fields.add_some("undecoded", outcome.as_ref().err().map(|defect| defect.message()));
            });
            object.add_objects("blocks", record.blocks(), |object, block| {
                self.add_block(object, block, subject)
            });
            let files = files_in_main_data(record);
            if !files.is_empty() {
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
