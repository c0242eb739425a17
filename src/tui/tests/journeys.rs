//! Tasks that a user carries out in the browser, from the first key to the result.

use std::fs;

use ratatui::style::{Color, Modifier};
use serde_json::Value;

use super::{Driver, Fixture};
use crate::{
    base::types::Fork,
    tui::{
        keymap::Action,
        place::RelationLabel,
        screen::{BlockMap, ScreenContent},
    },
};

fn shop() -> Driver {
    Driver::new(Some(&Fixture::archive("shop")), None)
}

impl Driver {
    /// The hex digits that are highlighted in the hex pane.
    fn highlighted_bytes(&mut self) -> String {
        let buffer = self.buffer();
        let digits = buffer
            .area
            .positions()
            .filter(|at| (47..70).contains(&at.x) && at.y > 10)
            .map(|at| &buffer[at]);
        digits
            .filter(|cell| cell.modifier.contains(Modifier::REVERSED))
            .map(|cell| cell.symbol())
            .collect()
    }

    /// Moves down until the selected line of the pane with the focus has `text`.
    #[track_caller]
    fn down_to(&mut self, text: &str) -> &mut Self {
        for _ in 0..500 {
            let buffer = self.buffer();
            let lit = buffer.content[80..]
                .iter()
                .filter(|cell| cell.modifier.contains(Modifier::REVERSED));
            if lit.map(|cell| cell.symbol()).collect::<String>().contains(text) {
                return self;
            }
            self.keys("Down");
        }
        panic!("no line has {text:?}:\n{}", self.screen());
    }
}

#[test]
fn the_overview_sorts_filters_and_opens_databases() {
    let mut shop = shop();
    shop.keys("s s").shows("› 896 kB 763 kB 85%");
    shop.keys("/ CUSTOMERS_").shows("shop.public.customers_pkey: btree index of customers.");
    assert!(!shop.screen().contains("orders"));
    shop.keys("Esc").shows("shop.public.orders");
    shop.keys("/ shop.pg_catalog.pg_proc Enter").shows("pg_proc").keys("Esc");
    shop.keys("Home Enter").is_at("shop").shows("shop.public.events_q1");
    assert!(!shop.screen().contains("pg_catalog"));
    shop.keys(".").shows("shop.pg_catalog.pg_proc");
    shop.go("events").is_at("shop.public.events › related").shows("events_q2");
}

#[test]
fn the_links_of_gin_gist_spgist_and_brin_lead_to_children_and_rows() {
    let fixture = Fixture::unpack("indexes-17");
    let mut lab = fixture.browse();
    lab.go("others_gin").keys(": 1 Enter").down_to("downlink").keys("Enter");
    lab.down_to("posting tree").keys("Enter").down_to("list 1").keys("Enter").shows("heap page");
    lab.go("others_gist").keys(": 0 Enter").down_to("downlink").keys("Enter");
    lab.down_to("entry").shows("place=").keys("Enter").shows("heap page");
    lab.go("others_spgist").keys(": 1 Enter").down_to("inner").keys("Enter").shows("spgist page");
    lab.go("others_brin").keys(": 1 Enter").down_to("range 3").keys("Enter");
    lab.shows("table block 3").keys("Enter").shows("heap page");
}

#[test]
fn the_actions_have_their_steps_and_lead_to_their_relations() {
    let mut shop = shop();
    shop.shows("Disk: 35 MB").shows("Press a for the steps of 4 actions.");
    shop.keys("a").is_at("actions").shows("ROLLBACK PREPARED 'order-8841';");
    shop.keys("Down")
        .shows("VACUUM FULL \"public\".\"orders\";")
        .keys("Enter")
        .is_at("shop.public.orders");
}

#[test]
fn a_field_lights_its_bytes_and_a_byte_names_its_field() {
    let mut shop = shop();
    shop.keys("Enter Enter Tab Down")
        .shows("t_xmin = 743 The transaction that wrote this row version.");
    assert_eq!(shop.highlighted_bytes(), "e7020000");
    shop.down_to("HEAP_XMIN_COMMITTED").shows("t_xmin is known to have committed.");
    shop.down_to("status");
    assert_eq!(shop.highlighted_bytes(), "096e6577");
    shop.keys("Tab Left").shows("Byte 8063 is in lp 1: customer = 2");
    shop.keys("Home").shows("is in header: pd_lsn");
    shop.keys("Down Down Down").shows("Byte 31 is in lp 2: ItemIdData");
}

#[test]
fn pointers_lead_on_and_there_is_a_way_back_and_forward() {
    let fixture = Fixture::unpack("check-16");
    let mut lab = fixture.browse();
    lab.go("chained").keys("Enter").down_to("→").keys("Enter").shows("ONLY_TUPLE");
    lab.go("frozen_pkey")
        .go("0")
        .keys("Down Tab")
        .down_to("btm_root")
        .keys("Enter")
        .is_at("block 3");
    lab.keys("Down Enter").is_at("frozen_pkey › block 2");
    lab.keys("Up Tab").down_to("btpo_next").keys("Enter").is_at("block 4");
    lab.keys("Down Enter").shows("lab.public.frozen › block").shows("id=733");
    lab.keys("Esc Esc").is_at("block 2").shows("btpo_next = 4");
    lab.keys("] ]").shows("id=733");
    lab.go("hashed_id").keys("t").down_to("overflow").keys("Enter").shows("hash_overflow page");
    lab.keys("Enter").shows("lab.public.hashed › block");
    lab.go("documents")
        .keys("Enter Enter Enter")
        .shows("pg_toast_16410 › block 0")
        .shows("chunk_seq=0");
    lab.go("documents").keys("Enter Home Tab Enter").shows("Heap/INSERT lab.public.documents 0");
    lab.keys("Enter Tab End Enter").is_at("lab.public.documents › block 0");

    let mut lab = Driver::new(Some(&Fixture::archive("indexes-17")), None);
    lab.go("keys_few")
        .go("(1,2)")
        .keys("Tab")
        .down_to("heap TID")
        .keys("Down Enter")
        .shows("lab.public.keys › block");

    shop().keys("Enter Enter Enter").is_at("block 61 › lp 12").shows("id=1 ");
}

#[test]
fn a_zheap_row_leads_through_its_tpd_entry_into_undo() {
    let fixture = Fixture::unpack("z12-tpd");
    let mut lab = fixture.browse();
    lab.go("tpd_open")
        .go("1")
        .keys("Home")
        .down_to("points at TPD entry")
        .keys("Enter")
        .shows("tpd page");
    lab.keys("Tab")
        .down_to("urec_ptr")
        .keys("Enter")
        .shows("The undo chain of one transaction slot of block 1");
    lab.keys("Enter Home Tab")
        .down_to("urec_offset")
        .keys("Enter")
        .shows("lab.public.tpd_open › block 1 › lp");

    let fixture = Fixture::unpack("z12-undo");
    let mut lab = fixture.browse();
    lab.go("all_records")
        .go("(1,5)")
        .shows("INPLACE_UPDATED")
        .keys("Enter Enter")
        .is_at("00000000000037D2");
    lab.shows("old tuple: id=5 qty=50");
    lab.go("00000000000037D3").shows("is not the start of an undo record");
    lab.keys("f 514 Enter").shows("ITEMID_UNUSED").shows("1 of 1");
}

#[test]
fn a_finding_leads_to_the_broken_bytes_and_marks_the_map() {
    let fixture = Fixture::unpack("check-16");
    fixture.overwrite("plain", fixture.offset_of("plain", 3, 5), &[0xAA, 0xBB, 0xCC, 0x0D]);
    let mut lab = fixture.browse();
    lab.keys("F").shows("xid_out_of_range: lab.public.plain, block 3, lp 5").keys("Enter");
    assert_eq!(lab.shows("! damage seen").highlighted_bytes(), "aabbcc0d");
    lab.go("plain").shows("! damaged").keys("Right Right Right").shows("damage at block 3");
}

#[test]
fn the_wal_is_listed_whole_from_either_end() {
    let fixture = Fixture::unpack("wal-17");
    let waldump = fs::read_to_string(fixture.pgdata.join("../answers/waldump.txt")).unwrap();
    let mut lab = fixture.browse();
    for (start, turn) in [("w", "n"), ("End End", "p")] {
        let mut starts = Vec::new();
        lab.keys(start);
        loop {
            let ScreenContent::Listing(listing) = &lab.browser.app.screen.content else {
                panic!("it is a list")
            };
            starts.extend(
                listing.rows.iter().map(|row| row.text.split(' ').next().unwrap().to_owned()),
            );
            if (if turn == "n" { &listing.neighbours.next } else { &listing.neighbours.previous })
                .is_none()
            {
                break;
            }
            lab.keys(turn);
        }
        let count = starts.len();
        starts.sort();
        starts.dedup();
        let expected = waldump.lines().filter(|line| line.starts_with("rmgr:")).count();
        assert_eq!((count, starts.len()), (expected, expected), "by {turn}");
        lab.keys("Home Home");
    }
    lab.keys("/ colour=red Enter").shows("colour=red is not a filter");
}

#[test]
fn a_search_finds_transactions_and_values() {
    let mut shop = shop();
    shop.keys("f id=2424 Enter")
        .shows("(49,23) updated id id=2424")
        .keys("Enter")
        .is_at("block 49 › lp 23");
    shop.keys("f xid=753 Enter")
        .shows("t_xmax")
        .shows("press n for more")
        .keys("n")
        .shows("in blocks 32 to");
    shop.keys("f nowhere Enter").shows("Found 0 items in the whole relation");
}

#[test]
fn a_search_says_what_it_cannot_search() {
    let fixture = Fixture::unpack("indexes-17");
    let mut lab = fixture.browse();
    for name in ["others_gin", "others_gist", "others_spgist", "others_brin", "hashed_small_idx"] {
        lab.go(name).keys("f 1 Enter").shows("cannot be searched").is_at(name);
    }
    lab.go("keys_few").keys("f xid=743 Enter").shows("an index has no xids");
    lab.go("keys_partial").keys("f nowhere Enter").shows("no columns but label. It is partial");
    lab.go("twice_invalid").keys("f 0 Enter").shows("It is marked invalid");
    fixture.overwrite("keys", 8192, &[0xAB; 24]);
    lab.go("keys").keys("f nowhere Enter").shows("Not searched: 1 block that cannot be read");
}

#[test]
fn a_wrong_address_says_why_and_stays() {
    let mut shop = shop();
    shop.keys("Enter")
        .go("9999")
        .shows("has no block 9999. Its main fork has blocks 0 to 226.")
        .is_at("orders");
    shop.go("ordres").shows("there is no relation ordres").is_at("orders");
}

#[test]
fn the_mouse_selects_opens_and_presses_keys() {
    let mut shop = shop();
    shop.click("events_q2").is_at("").click("events_q2").is_at("events_q2");
    shop.click("c colour").shows("dead space:").click("Esc back").click("1.2 MB").click("1.2 MB");
    shop.keys("Enter")
        .click("3  updated")
        .click("t_xmax")
        .shows("Bytes 7716 to 7719: t_xmax = 753");
}

#[test]
fn following_marks_what_changed() {
    let fixture = Fixture::unpack("check-16");
    let mut lab = fixture.browse();
    lab.go("plain").keys("Enter Down R").shows("following");
    assert!(!lab.screen().contains('*'));
    fixture.overwrite("plain", fixture.offset_of("plain", 0, 2) + 24, &[0x63]);
    for _ in 0..2 {
        lab.browser.app.tick();
        lab.wait_until_idle().shows("›* 2 live").shows("*63").shows("id=99");
    }
}

#[test]
fn what_is_selected_is_saved_as_json_outside_the_cluster() {
    let fixture = Fixture::unpack("check-16");
    let mut lab = fixture.browse();
    let mut save = |keys: &str, path: &str, outcome: &str| {
        let path = fixture.folder.path().join(path);
        lab.keys(keys)
            .keys("e")
            .keys(&["Backspace"; 14].join(" "))
            .keys(path.to_str().unwrap())
            .keys("Enter")
            .shows(outcome);
        let saved = fs::read_to_string(path).unwrap_or_default();
        saved.lines().next().map_or(Value::Null, |line| serde_json::from_str(line).unwrap())
    };
    assert_eq!(save("/ plain Enter", "table", "Saved")["tuple_count"], 1500);
    let item = save("Enter Enter Down", "item", "Saved");
    assert_eq!(
        (&item["type"], &item["name"], &item["item"]["lp"]),
        (&"page_item".into(), &"plain".into(), &2.into())
    );
    assert_eq!(save("Home", "page", "Saved")["type"], "page");
    assert_eq!(save("f id=9 Enter", "hit", "Saved")["item"]["values"]["id"], "9");
    assert_eq!(save("~ w", "record", "Saved")["type"], "record");
    assert_eq!(save("Down", "page", "cannot be written")["type"], "page");
    assert_eq!(save("Down", "check-16/pgdata/base/x", "which pgstrata only reads"), Value::Null);
}

#[test]
fn a_lone_file_opens_at_its_map() {
    let fixture = Fixture::unpack("check-16");
    let lone = fixture.folder.path().join("16398.2");
    fs::copy(fixture.file_of("plain"), &lone).unwrap();
    let mut lone = Driver::new(None, Some(&lone));
    lone.shows("◆ block 262144").keys("Enter").shows("heap page").shows("t_xmin");
    lone.keys("Esc Esc").shows("This file is not in a data directory");
}

#[test]
fn zooming_keeps_the_selected_block_in_view() {
    for extent in [0..1, 0..513, 131_072..140_000, 0..u32::MAX - 1] {
        let map = |zoom, at| {
            BlockMap::new(RelationLabel("t".into()), Fork::Main, extent.clone(), zoom, at)
        };
        assert_eq!(map(None, 0).blocks(), Some(extent.clone()));
        for (zoom, at) in
            [(1, extent.end - 1), (8, extent.start), (4096, extent.start.midpoint(extent.end))]
        {
            let map = map(Some(zoom), at);
            assert!(map.cells[map.at].blocks.contains(&at) && map.cells.len() <= 512);
        }
    }
}

#[test]
fn without_colour_the_selection_still_shows() {
    let mut shop = shop();
    assert!(shop.buffer().content.iter().any(|cell| cell.fg != Color::Reset));
    shop.browser.has_colour = false;
    let buffer = shop.buffer();
    assert!(buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    assert!(
        buffer
            .content
            .iter()
            .any(|cell| cell.symbol() == "›" && cell.modifier.contains(Modifier::REVERSED))
    );
}

#[test]
fn a_key_that_is_typed_before_the_named_relation_opens_acts_on_no_other() {
    let mut shop = Driver::unopened(Some(&Fixture::archive("shop")), Some("orders".as_ref()));
    shop.browser.dispatch();
    while shop.browser.app.relation_list.is_none() {
        let event = shop.browser.events.recv().unwrap();
        shop.browser.handle(event);
    }
    assert!(!shop.browser.app.offers(Action::Find));
    shop.browser.app.go_back();
    shop.wait_until_idle().shows("shop.public.events_q1");
}
