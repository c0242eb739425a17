//! The targets that call parsers directly, so that no CRC stands between them and the input.

use std::sync::{Arc, LazyLock};

use crate::{
    base::{
        dialect::Dialect,
        types::{Lsn, LsnRange, Oid},
    },
    datum::{Encoding, Printer, Type, TypeForm, ValueOrder, Varlena, built_in, extension_types},
    format::{
        backup,
        backup::{BackupLabel, BackupManifest, BarmanInfo, IncrementalHeader, ManifestSummary},
        control::{CompileOptions, ControlFile, ControlVersions},
        decode::{Recorder, leaf_at},
        file_name::FileName,
        filenode_map,
        node_tree::TreeValue,
        origins,
        page::{BLOCK_SIZE, PageBytes},
        pgbackrest::{
            block_map::BlockPlaces,
            info::InfoFile,
            manifest::{BackrestManifest, BlockLayout},
        },
        pglz,
        replslot::SlotState,
        twophase::TwoPhaseState,
        wal::{
            data,
            data::{BlockData, RecordData, transaction::Ending},
            history,
            image::restore_image,
            page::WalPageHeader,
            record::{RecordLayout, WalRecord},
        },
        zheap::undo_log,
    },
    output::text::wal_dump,
    recovery::{self, deleted_by, visit_changed_pages},
};

/// The first byte chooses a type, and the rest is a value of it.
pub fn datums(input: &[u8]) {
    static TYPES: LazyLock<Vec<(Oid, Arc<Type>)>> = LazyLock::new(|| {
        let built_in = (0..7000).map(Oid).filter_map(|oid| Some((oid, built_in::by_oid(oid)?)));
        let mut types: Vec<_> = built_in.collect();
        let of_form = |form| Arc::new(Type { form, ..types[0].1.as_bytes() });
        let any_array = TypeForm::AnyArray(types.iter().cloned().collect());
        let with_names =
            [TypeForm::AclItem, TypeForm::ObjectName].map(|form| form(Default::default()));
        let others: Vec<_> = with_names.into_iter().chain([any_array]).map(of_form).collect();
        let others = others.into_iter().chain(extension_types::all().map(Arc::new));
        types.extend(others.map(|type_| (Oid(0), type_)));
        types
    });
    let [choice, opclass, bytes @ ..] = input else { return };
    let (oid, type_) = &TYPES[usize::from(*choice) % TYPES.len()];
    let printer = Printer { encoding: Encoding::default(), dialect: None };
    printer.print(type_, bytes, &mut Vec::new()).ok();
    TreeValue::parse(&String::from_utf8_lossy(bytes));
    Varlena::at(bytes).map(|(value, _)| value.inline().ok());
    let (left, right) = bytes.split_at(bytes.len() / 2);
    let order = ValueOrder::of(Oid(3100 + u32::from(*opclass)), *oid);
    order.map(|order| order.compare(left, right));
}

/// The first two bytes are the length that the rest claims.
pub fn pglz(input: &[u8]) {
    let [low, high, compressed @ ..] = input else { return };
    let len = u16::from_le_bytes([*low, *high]).into();
    assert!(pglz::decompress(compressed, len).is_none_or(|raw| raw.len() == len));
}

fn page_from(bytes: &[u8]) -> PageBytes {
    let mut page = [0; BLOCK_SIZE];
    page.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
    page
}

/// Visits the records on a page of WAL, as the stock release's and as the fork's.
fn each_record(input: &[u8], mut visit: impl FnMut(&WalRecord)) {
    let page = page_from(input);
    let (header, stock) = (WalPageHeader::of(&page), Dialect::from_wal_magic(leaf_at(&page, 0)));
    let (extent, mut layout) =
        (LsnRange { start_lsn: Lsn(0), end_lsn: Lsn(0) }, RecordLayout::default());
    for dialect in stock.into_iter().chain(stock.and_then(Dialect::zheap_fork)) {
        let mut offset = header.len() + header.continued_len().next_multiple_of(8);
        while let Some(record) = page
            .get(offset..)
            .and_then(|rest| WalRecord::from_copy(rest, extent, &mut layout, dialect))
        {
            visit(&record);
            offset += record.bytes.len().next_multiple_of(8);
        }
    }
}

/// A page of WAL.
pub fn wal(input: &[u8]) {
    each_record(input, |record| {
        let recorder = Recorder::default();
        record.annotate_frame(&recorder).and_then(|()| data::annotate(record, &recorder)).ok();
        recorder.finish(record.bytes.len(), "gap");
        record.blocks().iter().for_each(|block| drop(restore_image(record, block)));
        drop((Ending::of(record), deleted_by(record)));
        wal_dump::describe(record, &mut String::new());
        if let Ok(main) = RecordData::of(record) {
            record.blocks().iter().for_each(|block| drop(BlockData::of(record, &main, block.id)));
        }
    });
}

/// A page of WAL, and then the page of a relation to which all its records are applied.
pub fn redo(input: &[u8]) {
    let mut page = page_from(input.get(BLOCK_SIZE..).unwrap_or_default());
    each_record(input, |record| {
        visit_changed_pages(record, |address, _| {
            drop(recovery::redo_alone(record, address, &mut page))
        })
    });
}

/// The first byte chooses a version, and the rest is read as every kind of small file.
pub fn small_files(input: &[u8]) {
    let [choice, file @ ..] = input else { return };
    let major = Dialect::majors().cycle().nth((*choice).into()).unwrap_or_default();
    let Some(dialect) = Dialect::from_major(&major.to_string(), *choice > 127) else { return };
    drop((
        ControlVersions::read(file),
        CompileOptions::find(file),
        ControlFile::read(file, dialect),
    ));
    drop((filenode_map::read(file, dialect), origins::verify(file), history::read(file)));
    drop((SlotState::read(file, dialect), TwoPhaseState::read(file, dialect)));
    drop((BackupLabel::read(file), backup::tablespace_locations(file)));
    drop((undo_log::read_checkpoint(file), FileName::parse(&String::from_utf8_lossy(file))));
}

/// The input is read as each kind of file that describes a backup.
pub fn backups(file: &[u8]) {
    if let Ok(manifest) = BackupManifest::read(file) {
        manifest.is_unchanged(file);
        manifest.files.iter().for_each(|entry| drop((entry.path(), entry.checksum())));
    }
    drop((ManifestSummary::read(file, file), BarmanInfo::read(file)));
    drop(InfoFile::read(file).map(|info| (info.history(), info.inner_passphrase())));
    if let Ok(manifest) = BackrestManifest::read(file) {
        manifest.files.iter().for_each(|file| drop(manifest.holder_of(file)));
    }
    let [blocks, checksum_len, rest @ ..] = file else { return };
    let file_len = u64::from(*blocks) * BLOCK_SIZE as u64;
    let header_len = IncrementalHeader::len_of(rest, file_len).ok();
    let header = header_len.and_then(|len| IncrementalHeader::read(rest.get(..len)?).ok());
    header.map(|header| (header.block_count(), header.offset_of(0)));
    let layout = BlockLayout {
        block_len: BLOCK_SIZE as _,
        checksum_len: (*checksum_len).into(),
        map_len: 0,
    };
    if let Ok(places) = BlockPlaces::read(rest, layout, file_len) {
        assert!((0..usize::from(*blocks)).all(|number| places.block(number).is_some()));
    }
}
