use crate::{
    run::{json_on, text},
    support::server::{Installation, Server},
};

/// Each server encoding that has a converter, with a word in it.
const WORDS: [(&str, &str); 31] = [
    ("EUC_JP", "注文"),
    ("EUC_CN", "订单"),
    ("EUC_KR", "주문"),
    ("UTF8", "🐘é"),
    ("LATIN1", "é\u{80}ÿ"),
    ("LATIN2", "łódź"),
    ("LATIN3", "ĉĝħ"),
    ("LATIN4", "āēķ"),
    ("LATIN5", "ğış"),
    ("LATIN6", "ŋŧđ"),
    ("LATIN7", "ąčė"),
    ("LATIN8", "ŵẁḃ"),
    ("LATIN9", "€œž"),
    ("LATIN10", "șțł"),
    ("WIN1256", "طلب"),
    ("WIN1258", "đơư"),
    ("WIN866", "заказ"),
    ("WIN874", "คำ"),
    ("KOI8R", "заказ"),
    ("WIN1251", "заказ"),
    ("WIN1252", "€œé"),
    ("ISO_8859_5", "заказ"),
    ("ISO_8859_6", "طلب"),
    ("ISO_8859_7", "αβγ"),
    ("ISO_8859_8", "אבג"),
    ("WIN1250", "łódź"),
    ("WIN1253", "αβγ"),
    ("WIN1254", "ğış"),
    ("WIN1255", "אבג"),
    ("WIN1257", "ąčė"),
    ("KOI8U", "їжак"),
];

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn names_in_every_encoding() {
    let server = Server::started(&Installation::newest(), false);
    let mut admin = server.connect("postgres");
    let without_converter = [("SQL_ASCII", "é"), ("EUC_TW", "一")];
    for (encoding, word) in WORDS.into_iter().chain(without_converter) {
        admin
            .batch_execute(&format!(
                "CREATE DATABASE \"{encoding}\" ENCODING '{encoding}' TEMPLATE template0"
            ))
            .unwrap();
        server.connect(encoding).batch_execute(&format!("CREATE TABLE \"{word}\" ()")).unwrap();
    }
    admin.batch_execute("CHECKPOINT").unwrap();

    let databases = json_on(server.pgdata(), &["info"]).ok();
    for (encoding, word) in WORDS.into_iter().chain([("SQL_ASCII", "é"), ("EUC_TW", r"\xc4\xa1")])
    {
        assert_eq!(databases.named("database", encoding)["encoding"], encoding);
        let table =
            json_on(server.pgdata(), &["ls", "public.*", "-d", encoding]).ok().record("relation");
        assert_eq!(text(&table["name"]), word, "{encoding}");
    }
}
