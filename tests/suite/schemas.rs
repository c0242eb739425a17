//! Real output against `formats/schemas/`. Every test that asks for records has some of them validated.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::LazyLock,
};

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::Value;

use crate::{
    fixture::{Fixture, flip_bit},
    run::{Outcome, pgstrata, text},
};

/// The published schemas allow for later fields. Here a field that one lacks is a fault.
static STRICT: LazyLock<(Schemas, BTreeMap<String, SchemaIndex>)> = LazyLock::new(|| {
    let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
    compiler.enable_format_assertions();
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("formats/schemas"));
    let by_type = files.unwrap().map(|file| {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let mut schema: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        close(&mut schema);
        let url = format!("urn:pgstrata:{name}");
        compiler.add_resource(&url, schema).unwrap();
        (name, compiler.compile(&url, &mut schemas).unwrap())
    });
    let by_type = by_type.collect();
    (schemas, by_type)
});

/// Forbids unlisted members in an object, and in each object and list that it holds.
fn close(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.get_mut("items").into_iter().for_each(close);
    if let Some(Value::Object(members)) = keywords.get_mut("properties") {
        members.values_mut().for_each(close);
        keywords.insert("unevaluatedProperties".into(), false.into());
    }
}

#[track_caller]
pub fn validate(record: &Value) {
    let (schemas, by_type) = &*STRICT;
    if let Err(fault) = schemas.validate(record, by_type[text(&record["type"])]) {
        panic!("{fault:#}\nin {:.2000}", record.to_string());
    }
}

#[test]
fn each_type_of_record_is_as_its_schema_says() {
    let mut seen = BTreeSet::new();
    let mut see = |outcome: Outcome| {
        for line in outcome.stdout.lines() {
            let record = serde_json::from_str(line).unwrap();
            validate(&record);
            seen.insert(text(&record["type"]).to_owned());
        }
    };
    let mut run = |fixture: &Fixture, commands: &[&str]| {
        for command in commands {
            see(fixture.json(&command.split(' ').collect::<Vec<_>>()));
        }
    };

    let (shop, archive_of_shop) = (Fixture::unpack("shop"), crate::fixture::archive("shop"));
    fs::copy(shop.file_of("customers"), shop.file_of("customers").with_file_name("99999")).unwrap();
    flip_bit(&shop.file_of("customers"), 8000);
    run(
        &shop,
        &[
            "info",
            "ls",
            "bloat --map",
            "bloat --quick",
            "check --partial",
            "page orders -b 0 --hex",
        ],
    );
    run(&shop, &["rows orders --all -n 50", "history orders (163,2)"]);
    run(&Fixture::unpack("indexes-18"), &["bloat --map"]);
    let zheap = Fixture::unpack("z12-undo");
    run(&zheap, &["bloat", "check --partial", "undo logs", "undo dump --hex -n 200", "undo stats"]);

    run(&Fixture::unpack("recovery-16"), &["changes life", "changes --summary"]);
    let wal = Fixture::unpack("wal-17");
    run(&wal, &["wal dump -n 3000", "wal dump --hex -n 20"]);
    for by in ["rmgr", "record", "relation", "table", "xid"] {
        run(&wal, &[&format!("wal stats --by {by}")]);
    }
    let (archive, segments) = wal.archive_wal();
    flip_bit(&segments[0], 9000);
    let images = wal.scratch("images");
    see(wal.json(&["wal", "dump", "-n", "500", archive.to_str().unwrap()]));
    see(wal.json(&["wal", "images", "-n", "3", "-o", images.to_str().unwrap()]));
    see(shop.json(&["diff", archive_of_shop.to_str().unwrap()]));
    see(pgstrata(["live", "list", "--json"]));
    let baseline = shop.scratch("baseline.json");
    fs::write(&baseline, shop.json(&["bloat"]).stdout).unwrap();
    let grown = fs::File::options().append(true).open(shop.file_of("invoices")).unwrap();
    grown.set_len(grown.metadata().unwrap().len() + 8192).unwrap();
    see(shop.json(&["bloat", "--baseline", baseline.to_str().unwrap()]));

    // The tests of `live`, `repair` and backups validate these. Only the browser writes `page_item`.
    let unseen: Vec<_> = STRICT.1.keys().filter(|name| !seen.contains(*name)).collect();
    assert_eq!(
        unseen,
        [
            "backup",
            "conclusion",
            "lost_row",
            "page_item",
            "repair",
            "repair_summary",
            "result",
            "sample",
            "span"
        ]
    );
}
