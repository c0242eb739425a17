//! Reads an index for the entries whose rows are gone.

use std::{
    fmt,
    hash::{BuildHasher, Hasher},
    ops::Range,
};

use foldhash::{HashMap, HashSet, fast::FixedState};
use serde::{Serialize, Serializer};

use crate::{
    access::{
        AccessMethod,
        shared::{
            check::VisitEntries,
            rows::Schema,
            salvage::{PageSalvager, SalvagedPage},
            space::RowSet,
        },
    },
    analysis::schemas::RelationSchemas,
    base::types::{BlockNumber, Count, Fork, Identity, Quoted, Tid},
    cluster::{Block, ForkFiles, IndexFacts, PageReader, Relation},
    datum::{Columns, Varlena},
    format::{decode::Reader, heap::HeapTuple, page::Page, tuples_in},
};

/// How many keys a message shows.
const SHOWN_KEYS: usize = 5;

/// Only this much of a value is shown in a message.
const SHOWN_CHARS: usize = 60;

/// A row that is lost, or one value of a row.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LostRow {
    #[serde(flatten)]
    pub relation: Identity,
    /// Where an index entry says that the row was. For a lost value, where the row is.
    pub ctid: Tid,
    /// The column whose value is lost. It is null if the whole row is lost.
    pub column: Option<String>,
    /// The index whose columns `key` has.
    pub index: Option<String>,
    /// Each column's value as text. It is empty if no index tells.
    #[serde(serialize_with = "as_object")]
    #[cfg_attr(test, schemars(with = "std::collections::BTreeMap<String, Option<String>>"))]
    pub key: Vec<(String, Option<String>)>,
}

fn as_object<S: Serializer>(
    key: &[(String, Option<String>)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(key.iter().map(|(name, value)| (name, value)))
}

/// As the server writes a key in an error: `(a, b)=(1, x)`.
impl fmt::Display for LostRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.key.is_empty() {
            return write!(f, "ctid {}", self.ctid);
        }
        let show = |text: &String| match text.char_indices().nth(SHOWN_CHARS) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.clone(),
        };
        let (names, values): (Vec<_>, Vec<_>) = self
            .key
            .iter()
            .map(|(name, value)| {
                (Quoted(name).to_string(), value.as_ref().map_or("null".into(), show))
            })
            .unzip();
        write!(f, "({})=({})", names.join(", "), values.join(", "))
    }
}

/// A count of rows, with the first few of them for a message.
#[derive(Default)]
pub struct LostRowTally {
    pub count: u64,
    first: Vec<String>,
}

impl LostRowTally {
    /// Counts one more row.
    pub fn add(&mut self, row: &LostRow) {
        self.count += 1;
        self.first.extend((self.first.len() < SHOWN_KEYS).then(|| row.to_string()));
    }
}

impl fmt::Display for LostRowTally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.first.join(", "))?;
        match self.count - self.first.len() as u64 {
            0 => Ok(()),
            more => write!(f, " and {} more", Count(more, "")),
        }
    }
}

/// The index that names a table's rows best.
struct KeyIndex<'a> {
    relation: &'a Relation,
    facts: &'a IndexFacts,
    schema: Schema,
    visit_entries: VisitEntries,
    is_sound: bool,
}

/// A key's values, each decompressed. `None` is NULL, or a value that cannot be read.
type KeyValueList = Vec<Option<Vec<u8>>>;

/// The search for the lost rows of one table.
pub struct LostRowSearch<'a> {
    table: &'a Relation,
    schema: Option<&'a Schema>,
    index: Option<KeyIndex<'a>>,
    /// For each block that keeps some rows: the roots of its live rows, and of its dead rows.
    roots: HashMap<BlockNumber, [RowSet; 2]>,
    /// The digests of the unique keys of those live rows.
    kept_keys: HashSet<u64>,
}

impl<'a> LostRowSearch<'a> {
    /// `schemas` must have the table's indexes. A sound index is preferred, and then the primary key.
    pub fn new(
        table: &'a Relation,
        schema: Option<&'a Schema>,
        schemas: &RelationSchemas,
        is_sound: impl Fn(&Relation) -> bool,
    ) -> Self {
        let usable = table.children.iter().filter_map(|index| {
            let facts = index
                .index
                .as_ref()
                .filter(|facts| facts.indisvalid && index.has_fork(Fork::Main))?;
            let visit_entries = AccessMethod::of(index.engine?).index()?.entry_reader()?;
            Some(KeyIndex {
                relation: index,
                facts,
                schema: schemas.of(index).ok()?,
                visit_entries,
                is_sound: is_sound(index),
            })
        });
        let index = usable.max_by_key(|KeyIndex { facts, is_sound, .. }| {
            (
                *is_sound,
                !facts.is_partial,
                facts.indisprimary,
                facts.indisunique,
                !facts.indkey.contains(&0),
            )
        });
        Self { table, schema, index, roots: HashMap::default(), kept_keys: HashSet::default() }
    }

    /// Says what is left of `block`. On a page that `is_older`, another row may have had the same line pointer.
    pub fn keep(&mut self, block: BlockNumber, page: &SalvagedPage, is_older: bool) {
        let has_keys = self.keep_keys_of(&Page::new(&page.bytes));
        let roots = match is_older {
            true => [if has_keys { RowSet::NONE } else { page.live_roots }, RowSet::NONE],
            false => [page.live_roots, page.dead_roots],
        };
        self.roots.insert(block, roots);
    }

    /// Says that no row with the unique key of a tuple on `page` is lost. Returns whether there was such a key.
    pub fn keep_keys_of(&mut self, page: &Page) -> bool {
        let tuples =
            tuples_in(*page).filter_map(|(_, bytes)| HeapTuple::read(&mut Reader::new(bytes)).ok());
        let keys: Vec<_> = tuples
            .filter_map(|tuple| self.unique_digest(&self.key_in_row(Columns::new(&tuple))?))
            .collect();
        self.kept_keys.extend(&keys);
        !keys.is_empty()
    }

    /// `None` if the key has an expression, or the table's columns are unknown.
    fn key_in_row(&self, mut columns: Columns) -> Option<KeyValueList> {
        let (facts, schema) = (self.index.as_ref()?.facts, self.schema?);
        let values: Vec<_> = schema
            .attributes
            .iter()
            .map_while(|column| columns.value_or_missing(column.storage, &column.missing).ok())
            .collect();
        let value = |&attnum: &i16| {
            Some(values.get(usize::try_from(attnum - 1).ok()?)?.and_then(inline_bytes))
        };
        facts.indkey.iter().take(facts.indnkeyatts.into()).map(value).collect()
    }

    /// `None` unless no other live row can have this key.
    fn unique_digest(&self, key: &KeyValueList) -> Option<u64> {
        self.index.as_ref().filter(|index| index.facts.indisunique)?;
        let mut hasher = FixedState::default().build_hasher();
        for bytes in key {
            // An index keeps a `name` without its padding.
            let bytes = bytes.as_deref()?;
            let len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            hasher.write_usize(len);
            hasher.write(&bytes[..len]);
        }
        Some(hasher.finish())
    }

    fn describe(&self, ctid: Tid, key: Option<&KeyValueList>, is_from_row: bool) -> LostRow {
        let columns = self.index.iter().zip(key).flat_map(|(index, key)| {
            let all = index.schema.attributes.iter().zip(&index.facts.indkey).zip(key);
            all.map(|((own, &attnum), bytes)| {
                let source = self
                    .schema
                    .and_then(|schema| schema.attributes.get(usize::try_from(attnum - 1).ok()?));
                let type_ = &source.filter(|_| is_from_row).unwrap_or(own).type_;
                let text = bytes
                    .as_ref()
                    .and_then(|bytes| index.schema.print(type_, Varlena::Plain(bytes)).ok());
                (source.unwrap_or(own).name.clone(), text)
            })
        });
        let index = self
            .index
            .as_ref()
            .filter(|_| key.is_some())
            .and_then(|index| index.relation.identity.name.clone());
        LostRow {
            relation: self.table.identity.clone(),
            ctid,
            column: None,
            index,
            key: columns.collect(),
        }
    }

    /// The record for a lost value of the row at `ctid`, which is on `page`. `nth` is an index into the attributes.
    pub fn lost_value(&self, page: &Page, ctid: Tid, nth: usize) -> LostRow {
        let tuple =
            page.line_pointer(ctid.lp).and_then(|pointer| HeapTuple::at(page, pointer).ok());
        let key = tuple.and_then(|tuple| self.key_in_row(Columns::new(&tuple)));
        LostRow {
            column: self.schema.map(|schema| schema.attributes[nth].name.clone()),
            ..self.describe(ctid, key.as_ref(), true)
        }
    }

    /// Visits each row that the index has within `blocks` and that was not kept, with the position of its range.
    /// A row that was deleted, and whose entry VACUUM has not removed, counts too. The ranges must be in order.
    /// Returns a reason if other rows may be lost as well.
    pub fn run(
        &self,
        blocks: &[Range<BlockNumber>],
        mut salvager: Option<&mut dyn PageSalvager>,
        visit: &mut dyn FnMut(usize, &LostRow),
    ) -> Option<String> {
        let found = self.index.as_ref().and_then(|index| {
            Some((index, ForkFiles::open_without_findings(index.relation, Fork::Main)?))
        });
        let Some((index, fork)) = found else {
            return Some("the table has no usable btree index".into());
        };
        let table = ForkFiles::open_without_findings(self.table, Fork::Main);
        table.iter().for_each(ForkFiles::allow_random_access);
        let (mut pages, mut table_pages) =
            (PageReader::new(&fork, 0..fork.block_count()), table.as_ref().map(PageReader::random));
        let range_of = |tid: Tid| {
            let nth = blocks.partition_point(|range| range.end <= tid.block);
            blocks.get(nth).filter(|range| range.contains(&tid.block)).map(|_| nth)
        };
        let (mut is_whole, key_count) =
            (index.is_sound && fork.missing_blocks == 0, index.facts.indnkeyatts.into());
        for block in fork.blocks() {
            let read = pages.peek(block);
            is_whole &= matches!(read, Block::Sound(_) | Block::New(_));
            let (Block::Sound(page), mut has_any) = (read, false) else { continue };
            (index.visit_entries)(&page, key_count, &mut |tid, _| {
                has_any |= range_of(tid).is_some()
            });
            let mut entries = Vec::<(Tid, KeyValueList)>::new();
            if has_any {
                (index.visit_entries)(&page, key_count, &mut |tid, mut columns| {
                    let values = index.schema.attributes.iter().take(key_count);
                    entries.push((
                        tid,
                        values
                            .map(|column| {
                                columns.value(column.storage).ok()?.and_then(inline_bytes)
                            })
                            .collect(),
                    ));
                });
            }
            // In a unique index, the entries of one key are the versions of one row.
            for versions in
                entries.chunk_by(|a, b| a.1 == b.1 && self.unique_digest(&a.1).is_some())
            {
                let roots =
                    |tid: &Tid| self.roots.get(&tid.block).copied().unwrap_or([RowSet::NONE; 2]);
                let lost = versions.iter().rfind(|(tid, _)| {
                    range_of(*tid).is_some() && !roots(tid).iter().any(|set| set.contains(tid.lp))
                });
                let Some((ctid, key)) = lost else { continue };
                let mut is_live = |&(tid, _): &(Tid, _)| match (
                    range_of(tid),
                    &mut table_pages,
                    &mut salvager,
                ) {
                    (None, Some(pages), Some(salvager)) => {
                        matches!(pages.peek(tid.block), Block::Sound(page) if salvager.row_at(&page, tid).is_some())
                    }
                    _ => roots(&tid)[0].contains(tid.lp),
                };
                let is_kept =
                    self.unique_digest(key).is_some_and(|digest| self.kept_keys.contains(&digest));
                if !is_kept && !versions.iter().any(&mut is_live) {
                    visit(
                        range_of(*ctid).expect("it was chosen for that"),
                        &self.describe(*ctid, Some(key), false),
                    );
                }
            }
        }
        let name = index.relation.label();
        match (is_whole, index.facts.is_partial) {
            (false, _) => Some(format!("index {name} is damaged too")),
            (true, true) => Some(format!("index {name} is partial")),
            (true, false) => None,
        }
    }
}

fn inline_bytes(value: Varlena) -> Option<Vec<u8>> {
    value.inline().ok().map(Vec::from)
}
