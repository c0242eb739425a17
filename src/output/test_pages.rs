//! Pages from the fixtures, with random changes, for the tests that hold a fast path equal to the
//! plain one.

use std::{ops::Range, path::Path};

use fastrand::Rng;

use crate::{
    access::shared::rows::Schema,
    analysis::{
        inspect::InspectedFork,
        schemas::{RelationSchemas, SchemaOverrides},
    },
    cluster::{Engine, Input},
    format::page::{BLOCK_SIZE, HEADER_LEN, Page},
};

/// Between them they have every row state, every type, TOAST, a LATIN1 database and zheap.
pub const FIXTURES: [&str; 3] = ["heap-12", "values-18", "z12-basics"];

/// Only the first pages of each table are changed, which keeps the tests quick.
pub const PAGES_PER_TABLE: u32 = 2;

/// Each page is changed once with each of these seeds.
pub const SEEDS: Range<u64> = 0..3;

const POINTER_LEN: usize = 4;

/// The length of a heap tuple's header, with the first byte of its null bitmap.
const TUPLE_HEADER_LEN: usize = 24;

/// Bytes that COPY, CSV or JSON treat specially, or that are not valid text by themselves.
const AWKWARD_BYTES: &[u8] = b"\\\",.\n\r\t\x08\x01\x7f\xc3\xff\0";

/// Calls `visit` with the main fork and the columns of each table in a fixture.
pub fn for_each_table(fixture: &str, visit: &mut dyn FnMut(&InspectedFork, Schema)) {
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{fixture}.tar.zst"));
    let selection = Input { pgdata: Some(archive), ..Input::default() }.select(&[]).unwrap();
    let tables = selection.relations.iter().filter(|selected| {
        let relation = &selected.relation;
        matches!(relation.engine, Some(Engine::Heap | Engine::Zheap)) && !relation.files.is_empty()
    });
    let overrides = SchemaOverrides::default();
    let schemas =
        RelationSchemas::read(&selection, tables.clone().map(|table| &*table.relation), &overrides);
    for table in tables {
        if let Ok(schema) = schemas.of(&table.relation) {
            visit(&InspectedFork::of(table, None, None).unwrap(), schema);
        }
    }
}

/// A copy of `page` in which most items have one random change, to the line pointer, the tuple
/// header or the data. The same page and seed always give the same result.
pub fn changed_page(page: &Page, seed: u64) -> [u8; BLOCK_SIZE] {
    let mut random = Rng::with_seed(u64::from(crc32c::crc32c(page.bytes)) << 32 | seed);
    let mut bytes = *page.bytes;
    for (nth, (_, pointer)) in page.line_pointers().enumerate() {
        let (pointer_start, tuple) = (HEADER_LEN + nth * POINTER_LEN, pointer.range());
        let bit = 1 << random.u8(..8);
        let header_byte = tuple.start + random.usize(..TUPLE_HEADER_LEN);
        let any_byte = tuple.start + random.usize(..tuple.len().max(1));
        match random.u8(..10) {
            0 => bytes[pointer_start + random.usize(..POINTER_LEN)] ^= bit,
            // The two bits of `lp_flags` are in the second and third bytes.
            1 if random.bool() => bytes[pointer_start + 1] ^= 0x80,
            1 => bytes[pointer_start + 2] ^= 0x01,
            _ if tuple.len() < TUPLE_HEADER_LEN || tuple.end > BLOCK_SIZE => {}
            2 | 3 => bytes[header_byte] ^= bit,
            4 => bytes[any_byte] ^= bit,
            5 | 6 => bytes[any_byte] = *random.choice(AWKWARD_BYTES).unwrap(),
            _ => {}
        }
    }
    bytes
}
