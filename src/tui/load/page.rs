//! A page as a sheet, with the pointers that lead from it.

use serde::Serialize;

use super::{World, fields, json_lines};
use crate::{
    access::{
        shared::rows::{OwnedValues, Schema},
        view::{PageBody, PageView},
        zheap::{
            inspect::{SlotView, TpdBody, ZheapBody},
            slots::TpdState,
        },
    },
    analysis::inspect::{BlockRange, Inspector, Target},
    base::{
        finding::{Finding, Findings},
        types::{BlockNumber, Fork, INVALID_BLOCK, Lsn, OffsetNumber, Tid, printable},
    },
    cluster::{Relation, Selected},
    datadir::JobError,
    format::{
        decode::{Leaf, RecordedField},
        heap,
        index::hash,
        page::LpState,
    },
    output::{
        json::{PageItem, Record},
        text,
        text::page::zheap::slot_in_words,
    },
    tui::{
        place::{Anchor, Mark, Place, Rel},
        screen::{Entry, Item, Prose, Sheet},
    },
};

const UNUSED_SLOTS: &str = "unused slots";

pub fn stored(
    world: &World,
    rel: &Rel,
    fork: Fork,
    block: BlockNumber,
    mark: &Mark,
) -> Result<Sheet, JobError> {
    let selected = world.selected(rel)?;
    let target = Target::of(&selected, Some(fork), Some(BlockRange::only(block)))?;
    target.files.allow_random_access();
    let mut findings = world.findings_in(&target.files);
    findings.retain(|finding| finding.block == Some(block));
    if let Mark::Fault(finding) = mark {
        findings.insert(0, Finding::clone(finding));
    }
    let mut sheet = sheet(world, &target, block, Some(&selected.relation), findings, "")?;
    let present = || target.files.segments.iter().map(|segment| &segment.blocks);
    let page = |block| Place::Page { rel: rel.clone(), fork, block, mark: Mark::Nothing };
    sheet.neighbours.previous = present()
        .rfind(|blocks| blocks.start < block)
        .map(|blocks| page(blocks.end.min(block) - 1));
    sheet.neighbours.next = present()
        .find(|blocks| blocks.end > block + 1)
        .map(|blocks| page(blocks.start.max(block + 1)));
    sheet.aim(mark);
    Ok(sheet)
}

/// The one page of a file that was made from the WAL.
pub fn image(
    world: &World,
    file: &Selected,
    block: BlockNumber,
    of: Option<&Relation>,
    lsn: Lsn,
) -> Result<Sheet, JobError> {
    let origin = format!("As the record at {lsn} left it. Its pointers lead to today's pages.");
    let mut sheet = sheet(world, &Target::of(file, None, None)?, block, of, Vec::new(), &origin)?;
    sheet.aim(&Mark::Nothing);
    Ok(sheet)
}

fn sheet(
    world: &World,
    target: &Target,
    block: BlockNumber,
    relation: Option<&Relation>,
    mut findings: Vec<Finding>,
    origin: &str,
) -> Result<Sheet, JobError> {
    let schema = relation.and_then(|relation| world.schema(relation, false).ok());
    let (sheet, met): (_, Findings) =
        Inspector::new(target, schema.as_deref(), true).page(block, |view| {
            let links = Links {
                view,
                schema: schema.as_deref(),
                rel: relation.map(Rel::of),
                table: relation
                    .and_then(|relation| world.selection.parent_of(relation))
                    .map(Rel::of),
                has_wal: world.selection.cluster.is_some(),
            };
            (links.sheet(), text::page::in_brief(view))
        });
    findings.extend(met);
    let Some((sheet, brief)) = sheet else {
        return Err(JobError::Unsuitable {
            name: target.files.relation.label(),
            cause: format!("has a block {block} that cannot be read"),
            advice: findings
                .last()
                .map(|finding| format!("The cause: {}.", finding.message))
                .unwrap_or_default(),
        });
    };
    let fault = findings.first().map(|finding| {
        let item = finding.lp.map(|lp| format!(" at lp {lp}")).unwrap_or_default();
        format!("{}{item}: {}", text::journal::code(finding), printable(&finding.message))
    });
    let lines: Vec<_> =
        [brief, origin.into()].into_iter().chain(fault).filter(|line| !line.is_empty()).collect();
    Ok(Sheet { summary: Prose::of(lines.join("\n")), ..sheet })
}

struct Links<'a> {
    view: &'a PageView<'a>,
    schema: Option<&'a Schema>,
    rel: Option<Rel>,
    /// Where the entries of an index lead.
    table: Option<Rel>,
    has_wal: bool,
}

impl Links<'_> {
    fn sheet(&self) -> Sheet {
        let view = self.view;
        let mut items = fields::by_group(view.fields.as_deref().unwrap_or_default(), |field| {
            self.of_field(field)
        });
        let (heading, lines) = text::page::item_lines(&view.body);
        for (lp, text) in (1..).zip(lines) {
            let name = format!("lp {lp}");
            if !items.iter().any(|item| item.name == name) {
                items.push(Item { name: name.clone(), ..Item::default() });
            }
            let item = items.iter_mut().find(|item| item.name == name).expect("it is there now");
            (item.lp, item.text) = (Some(lp), text);
            self.complete(item, lp);
        }
        match &view.body {
            PageBody::Zheap(body) => self.add_slots(&mut items, body),
            PageBody::Tpd(body) => self.add_entries(&mut items, body),
            PageBody::Fsm(_) | PageBody::Vm(_) => {
                let lines = text::to_string(usize::MAX, |out| text::page::body(out, &view.body));
                let lines = lines.lines().filter(|line| !line.is_empty());
                items.extend(lines.map(|line| Item { text: line.into(), ..Item::default() }));
            }
            _ => {}
        }
        // What is the page's own goes before its items, which can be hundreds.
        items.sort_by_key(|item| {
            (
                item.name != "header",
                [UNUSED_SLOTS, fields::OTHER_BYTES, ""].contains(&&*item.name),
                item.lp,
            )
        });
        items.iter_mut().for_each(fields::summarize);
        Sheet {
            bytes: view.page.bytes.to_vec(),
            regions: view.regions(),
            heading,
            items,
            json: json_lines([Record::Page(view)]),
            ..Sheet::default()
        }
    }

    fn block(&self, block: BlockNumber, mark: Mark) -> Option<Place> {
        Some(self.rel.as_ref().filter(|_| block != INVALID_BLOCK)?.page(block, mark))
    }

    fn item(&self, tid: Tid) -> Option<Place> {
        self.block(tid.block, Mark::Item(tid.lp))
    }

    fn of_field(&self, field: &RecordedField) -> Option<Place> {
        let value = field.value.as_deref()?;
        let is_overflow = matches!(&self.view.body, PageBody::Hash(body) if body.stats.special.page_type() == Some(hash::HashPageType::Overflow));
        match field.name {
            "pd_lsn" if self.has_wal => {
                let lsn = value.parse().ok().filter(|&lsn| lsn != Lsn(0))?;
                Some(Place::Wal { filter: String::new(), anchor: Anchor::UpTo(lsn) })
            }
            "btpo_prev" | "btpo_next" | "btm_root" | "btm_fastroot" if value == "0" => None,
            "hasho_prevblkno" if !is_overflow => None,
            "btpo_prev"
            | "btpo_next"
            | "btm_root"
            | "btm_fastroot"
            | "hasho_prevblkno"
            | "hasho_nextblkno"
            | "tpd_prevblkno"
            | "tpd_nextblkno"
            | "tpd_block"
            | "blkno"
            | "zhm_first_used_tpd_page"
            | "zhm_last_used_tpd_page" => self.block(value.parse().ok()?, Mark::Nothing),
            _ => None,
        }
    }

    /// Adds what the decoded item tells beyond its fields.
    fn complete(&self, item: &mut Item, lp: OffsetNumber) {
        let (nth, own) = (usize::from(lp) - 1, Tid { block: self.view.block, lp });
        let history = self.rel.clone().map(|rel| Place::History { rel, tid: own });
        let row = |tid: Option<Tid>| Some(self.table.as_ref()?.item(tid?));
        match &self.view.body {
            PageBody::Heap(body) => {
                let row = &body.items[nth];
                // A token or a mark of a move to another partition may stand in its place.
                let next =
                    row.t_ctid.filter(|&tid| tid != own && usize::from(tid.lp) <= heap::MAX_TUPLES);
                let is_redirect = row.pointer.lp_state == LpState::Redirect;
                let next = next.or(is_redirect.then_some(Tid { lp: row.pointer.lp_off, ..own }));
                item.history = history.filter(|_| is_redirect || row.state.is_some());
                lead(
                    item,
                    if is_redirect { "ItemIdData" } else { "t_ctid" },
                    next.and_then(|tid| self.item(tid)),
                );
                self.describe(item, lp, row, &row.values);
            }
            PageBody::Zheap(body) => {
                let row = &body.items[nth];
                let mut slots = body.slots.iter().chain(&body.tpd_slots);
                let slot = slots.find(|slot| slot.slot_id == row.slot);
                (item.slot, item.history) =
                    (row.slot.filter(|&slot| slot > 0), history.filter(|_| row.state.is_some()));
                lead(item, "t_infomask2", slot.and_then(|slot| chain(slot, own.block, Some(lp))));
                self.describe(item, lp, row, &row.values);
            }
            PageBody::Btree(body) => {
                let entry = &body.items[nth];
                let child = entry.downlink.and_then(|block| self.block(block, Mark::Nothing));
                lead(item, "t_tid", child.or(row(entry.htid.filter(|_| entry.dead.is_some()))));
                if let Some(list) =
                    item.entries.iter().position(|entry| entry.name == "posting list")
                {
                    let starts = item.entries[list].bytes.clone().step_by(Tid::LEN);
                    let tids = entry.tids.iter().flatten().zip(starts).map(|(&tid, start)| Entry {
                        name: "  row".into(),
                        value: tid.to_string(),
                        bytes: start..start + Tid::LEN,
                        attnum: None,
                        link: row(Some(tid)).map(Box::new),
                    });
                    item.entries.splice(list + 1..list + 1, tids);
                }
                self.describe(item, lp, entry, &entry.values);
            }
            PageBody::Hash(body) => {
                lead(item, "t_tid", row(body.items[nth].ctid));
                self.describe(item, lp, &body.items[nth], &OwnedValues::default());
            }
            _ => {}
        }
    }

    fn describe(
        &self,
        item: &mut Item,
        lp: OffsetNumber,
        decoded: &impl Serialize,
        values: &OwnedValues,
    ) {
        let PageView { relation, fork, block, .. } = *self.view;
        let decoded = serde_json::value::to_raw_value(decoded).expect("it is plain data");
        item.json = Some(json_lines([Record::PageItem(PageItem {
            relation,
            fork,
            block,
            item: &decoded,
        })]));
        if let Some(schema) = self.schema {
            let spans = self.view.column_spans(lp, schema).unwrap_or_default();
            fields::add_columns(item, values, &spans, schema, self.rel.as_ref());
        }
    }

    fn add_slots(&self, items: &mut Vec<Item>, body: &ZheapBody) {
        let mut unused = Item { name: UNUSED_SLOTS.into(), ..Item::default() };
        for slot in body.slots.iter().chain(&body.tpd_slots) {
            let name = format!("slot {}", slot.slot_id.unwrap_or(0));
            let is_used = slot.is_used();
            let mut item = match items.iter().position(|item| item.name == name) {
                Some(on_page) if !is_used => {
                    unused.entries.extend(items.remove(on_page).entries);
                    continue;
                }
                Some(on_page) => items.remove(on_page),
                None if is_used => Item { name, ..Item::default() },
                None => continue,
            };
            (item.slot, item.text) = (slot.slot_id, slot_in_words(slot, &body.users_of(slot)));
            lead(&mut item, "urec_ptr", chain(slot, self.view.block, None));
            items.push(item);
        }
        items.extend((!unused.entries.is_empty()).then_some(unused));
        let name = format!("slot {}", body.linking_slot());
        if let Some((tpd, position)) = body.tpd.zip(items.iter().position(|item| item.name == name))
        {
            let mut item = items.remove(position);
            let state = if tpd.state == TpdState::Stale { ", which has been pruned" } else { "" };
            item.text = format!("{name}: points at TPD entry ({},{}){state}", tpd.block, tpd.lp);
            lead(&mut item, "tpd_lp", self.item(Tid { block: tpd.block, lp: tpd.lp }));
            let first_in_tpd = items
                .iter()
                .position(|item| item.slot > Some(body.slots.len() as u32) && item.lp.is_none());
            items.insert(first_in_tpd.unwrap_or(items.len()), item);
        }
    }

    fn add_entries(&self, items: &mut [Item], body: &TpdBody) {
        for entry in &body.entries {
            let Some(item) = items.iter_mut().find(|item| item.lp == Some(entry.lp)) else {
                continue;
            };
            item.text += &format!(
                "  {} slots for block {}  {}",
                entry.tpe_num_slots, entry.blkno, entry.tpe_flags
            );
            let pointers = item.entries.iter_mut().filter(|field| field.name == "urec_ptr");
            for (field, slot) in pointers.zip(&entry.slots) {
                field.link = chain(slot, entry.blkno, None).map(Box::new);
            }
            self.describe(item, entry.lp, entry, &OwnedValues::default());
        }
    }
}

fn chain(slot: &SlotView, block: BlockNumber, lp: Option<OffsetNumber>) -> Option<Place> {
    let start = slot.undoptr.valid().filter(|_| slot.undo_discarded != Some(true))?;
    Some(Place::UndoChain { start, block, lp })
}

/// Has an item, and the field that holds its pointer, lead somewhere.
fn lead(item: &mut Item, field: &str, place: Option<Place>) {
    if let Some(entry) = item.entries.iter_mut().find(|entry| entry.name == field) {
        entry.link = place.clone().map(Box::new);
    }
    item.link = place;
}
