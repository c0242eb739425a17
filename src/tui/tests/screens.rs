//! Every screen, as it is drawn.

use super::{Driver, FOLDER_PREFIX, Fixture};

impl Driver {
    #[track_caller]
    fn pin(&mut self, name: &str) -> &mut Self {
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
    shop.pin("heap_cluster").keys("Enter").pin("heap_map");
    shop.keys("i").pin("heap_related").keys("Esc Enter").pin("heap_page");
    shop.keys("Tab End Tab Right").pin("heap_page_hex");
    shop.keys("H").pin("heap_history");
    shop.keys("f customer=7 Enter").pin("heap_search");
    shop.keys("?").pin("help").keys("? :").pin("prompt").keys("Esc");
    shop.size = (140, 40);
    shop.go("orders").pin("heap_map_wide").go("163").pin("heap_page_wide");
    shop.size = (30, 8);
    shop.pin("too_small");
}

#[test]
fn lenses() {
    let mut shop = Driver::new(Some(&Fixture::archive("shop")), None);
    shop.keys("Enter");
    let maps: Vec<_> =
        (0..5).map(|_| shop.keys("c").screen().split("\n─").next().unwrap().to_owned()).collect();
    insta::assert_snapshot!("lenses", maps.join("\n\n"));
}

#[test]
fn indexes_toast_wal_and_findings() {
    let fixture = Fixture::unpack("check-16");
    let mut lab = fixture.browse();
    lab.go("wide_key").keys("t Down Right").pin("btree_tree").keys("Down Enter").pin("btree_page");
    lab.go("hashed_id").keys("t").pin("hash_buckets").keys("Enter").pin("hash_page");
    lab.go("documents").keys("Enter Enter").pin("toast_value");
    lab.go("frozen").keys("i Down Down Enter Enter").pin("visibility_map_page");
    lab.keys("~ w").pin("heap_wal").keys("/ images Enter Enter").pin("heap_wal_record");
    lab.keys("Enter").pin("heap_wal_image");
    lab.keys("~ F").pin("no_findings");
    fixture.overwrite("plain", fixture.offset_of("plain", 3, 5) + 22, &[32]);
    lab.keys("r").pin("heap_findings").keys("Enter").pin("heap_finding_page");
}

#[test]
fn zheap() {
    let fixture = Fixture::unpack("z12-tpd");
    let mut lab = fixture.browse();
    lab.pin("zheap_cluster").go("tpd_open").keys("c c c").pin("zheap_map");
    lab.keys("i").pin("zheap_related");
    lab.go("0").pin("zheap_metapage").keys("n").pin("zheap_page");
    lab.keys("H").pin("zheap_history").keys("Esc Enter").pin("undo_chain");
    lab.keys("Enter").pin("undo_record");
    lab.go("tpd_open").go("2").pin("tpd_page");
    lab.keys("f xid=1067 Enter").pin("zheap_search");
    lab.keys("u").pin("undo_logs").keys("Enter").pin("undo_records");
    lab.keys("~ w / rmgr=Zheap Enter").pin("zheap_wal").keys("Enter").pin("zheap_wal_record");
    lab.keys("~ w / rel=tpd_open Space images Enter Enter Enter").pin("zheap_wal_image");
    fixture.overwrite("tpd_open", fixture.offset_of("tpd_open", 1, 2) + 4, &[200]);
    lab.go("tpd_open").keys("F").pin("zheap_findings").keys("Enter").pin("zheap_finding_page");
}
