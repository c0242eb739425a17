//! A snapshot of every screen.

use super::{Driver, FOLDER_PREFIX, Fixture};

impl Driver {
    #[track_caller]
    fn snapshot(&mut self, name: &str) -> &mut Self {
        let mut screen = self.screen();
        for (start, prefix) in self.screen().match_indices(FOLDER_PREFIX) {
            screen.replace_range(start + prefix.len()..start + prefix.len() + 6, "XXXXXX");
        }
        insta::assert_snapshot!(name, screen);
        self
    }
}

#[test]
fn heap() {
    let mut shop = Driver::new(Some(&Fixture::archive("shop")), None);
    shop.snapshot("heap_cluster").keys("Enter").snapshot("heap_map");
    shop.keys("i").snapshot("heap_related").keys("Esc Enter").snapshot("heap_page");
    shop.keys("Tab End Tab Right").snapshot("heap_page_hex");
    shop.keys("H").snapshot("heap_history");
    shop.keys("f customer=7 Enter").snapshot("heap_search");
    shop.keys("?").snapshot("help").keys("? :").snapshot("prompt").keys("Esc");
    shop.size = (140, 40);
    shop.go("orders").snapshot("heap_map_wide").go("163").snapshot("heap_page_wide");
    shop.size = (30, 8);
    shop.snapshot("too_small");
}

#[test]
fn map_colourings() {
    let mut shop = Driver::new(Some(&Fixture::archive("shop")), None);
    shop.keys("Enter");
    let maps: Vec<_> =
        (0..5).map(|_| shop.keys("c").screen().split("\n─").next().unwrap().to_owned()).collect();
    insta::assert_snapshot!("map_colourings", maps.join("\n\n"));
}

#[test]
fn indexes_toast_wal_and_findings() {
    let fixture = Fixture::unpack("check-16");
    let mut lab = fixture.browse();
    lab.go("wide_key")
        .keys("t Down Right")
        .snapshot("btree_tree")
        .keys("Down Enter")
        .snapshot("btree_page");
    lab.go("hashed_id").keys("t").snapshot("hash_buckets").keys("Enter").snapshot("hash_page");
    lab.go("documents").keys("Enter Enter").snapshot("toast_value");
    lab.go("frozen").keys("i Down Down Enter Enter").snapshot("visibility_map_page");
    lab.keys("~ w").snapshot("heap_wal").keys("/ images Enter Enter").snapshot("heap_wal_record");
    lab.keys("Enter").snapshot("heap_wal_image");
    lab.keys("~ F").snapshot("no_findings");
    fixture.overwrite("plain", fixture.offset_of("plain", 3, 5) + 22, &[32]);
    lab.keys("r").snapshot("heap_findings").keys("Enter").snapshot("heap_finding_page");
}

#[test]
fn timeline_and_steps() {
    let fixture = Fixture::unpack("recovery-16");
    let mut lab = fixture.browse();
    lab.keys("T Up Up Up Up").snapshot("timeline").keys("Enter").snapshot("transaction_changes");
    lab.keys("Enter").snapshot("step").shows("After Heap/HOT_UPDATE of xid 835");
    lab.keys("p").shows("After Heap/INSERT of xid 834").shows("step through the relation");
    lab.keys("S n").shows("After Heap/HOT_UPDATE of xid 835").shows("step through the page");
    lab.keys("~").go("life").keys("T").shows("8 transactions with changes");
    lab.keys("Esc S").shows("After Heap/DELETE of xid 842");
}

#[test]
fn timeline_and_steps_on_zheap() {
    let fixture = Fixture::unpack("z12-crash");
    let mut browser = fixture.browse();
    browser.go("small").keys("T").shows("transactions with changes");
    browser.keys("Enter").shows("UPDATE postgres.public.small id=71 n=0 -> 1");
    browser.keys("Enter").shows("After Zheap/UPDATE of xid 737").shows("* 72 inserting");
    browser
        .keys("n n")
        .shows("After ZUndo/UNDO PAGE")
        .keys("p")
        .shows("After Zheap/UPDATE of xid 734");
}

#[test]
fn zheap() {
    let fixture = Fixture::unpack("z12-tpd");
    let mut lab = fixture.browse();
    lab.snapshot("zheap_cluster").go("tpd_open").keys("c c c").snapshot("zheap_map");
    lab.keys("i").snapshot("zheap_related");
    lab.go("0").snapshot("zheap_metapage").keys("n").snapshot("zheap_page");
    lab.keys("H").snapshot("zheap_history").keys("Esc Enter").snapshot("undo_chain");
    lab.keys("Enter").snapshot("undo_record");
    lab.go("tpd_open").go("2").snapshot("tpd_page");
    lab.keys("f xid=1067 Enter").snapshot("zheap_search");
    lab.keys("u").snapshot("undo_logs").keys("Enter").snapshot("undo_records");
    lab.keys("~ w / rmgr=Zheap Enter")
        .snapshot("zheap_wal")
        .keys("Enter")
        .snapshot("zheap_wal_record");
    lab.keys("~ w / rel=tpd_open Space images Enter Enter Enter").snapshot("zheap_wal_image");
    fixture.overwrite("tpd_open", fixture.offset_of("tpd_open", 1, 2) + 4, &[200]);
    lab.go("tpd_open")
        .keys("F")
        .snapshot("zheap_findings")
        .keys("Enter")
        .snapshot("zheap_finding_page");
}
