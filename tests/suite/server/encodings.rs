//! Text in each server encoding. The server's `convert()` is the oracle, and the source of our lists.

use std::{env, fmt::Write, fs, path::Path};

use postgres::Client;

use crate::{
    run::{json_on, on, text},
    support::server::{Installation, Server, stdout_of},
};

/// Each server encoding that has a converter, with a word in it.
const WORDS: [(&str, &str); 33] = [
    ("EUC_JP", "注文"),
    ("EUC_CN", "订单"),
    ("EUC_KR", "주문"),
    ("EUC_TW", "一乂"),
    ("EUC_JIS_2004", "か゚𠂉"),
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
    let words = || WORDS.into_iter().chain([("SQL_ASCII", "é")]);
    for (encoding, word) in words() {
        admin
            .batch_execute(&format!(
                "CREATE DATABASE \"{encoding}\" ENCODING '{encoding}' TEMPLATE template0"
            ))
            .unwrap();
        server.connect(encoding).batch_execute(&format!("CREATE TABLE \"{word}\" ()")).unwrap();
    }
    admin.batch_execute("CHECKPOINT").unwrap();

    let databases = json_on(server.pgdata(), &["info"]).ok();
    for (encoding, word) in words() {
        assert_eq!(databases.named("database", encoding)["encoding"], encoding);
        let table =
            json_on(server.pgdata(), &["ls", "public.*", "-d", encoding]).ok().record("relation");
        assert_eq!(text(&table["name"]), word, "{encoding}");
    }
}

/// Set it to write `src/datum/encodings/` anew from the server's answers.
const REWRITE: &str = "PGSTRATA_REWRITE_ENCODINGS";

const MULE: &str = "MULE_INTERNAL";

/// `candidates` has each sequence of bytes that has the shape of a character beyond ASCII.
const CANDIDATES: &str = r"
CREATE FUNCTION to_utf8(bytes bytea, encoding name) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE via name := encoding;
BEGIN
    -- MULE_INTERNAL takes two steps. The first byte names the character set.
    IF encoding = 'MULE_INTERNAL' THEN
        via := CASE get_byte(bytes, 0)
            WHEN 129 THEN 'LATIN1' WHEN 130 THEN 'LATIN2' WHEN 131 THEN 'LATIN3' WHEN 132 THEN 'LATIN4'
            WHEN 139 THEN 'KOI8R' WHEN 145 THEN 'EUC_CN' WHEN 147 THEN 'EUC_KR'
            WHEN 149 THEN 'EUC_TW' WHEN 150 THEN 'EUC_TW' WHEN 157 THEN 'EUC_TW' ELSE 'EUC_JP' END;
    END IF;
    RETURN convert(convert(bytes, encoding, via), via, 'UTF8');
EXCEPTION WHEN character_not_in_repertoire OR untranslatable_character THEN
    RETURN NULL;
END $$;
CREATE TABLE high AS SELECT decode(to_hex(n), 'hex') b, n FROM generate_series(128, 255) n;
CREATE TABLE grid AS SELECT x.b || y.b b FROM high x, high y
    WHERE x.n BETWEEN 161 AND 254 AND y.n BETWEEN 161 AND 254;
CREATE TABLE names AS SELECT pg_encoding_to_char(n)::text e FROM generate_series(1, 34) n;
CREATE VIEW candidates (encoding, bytes) AS
    SELECT e, b FROM names, high WHERE e !~ 'EUC|MULE'
    UNION ALL SELECT e, x.b || y.b FROM names, high x, high y WHERE e ~ 'EUC'
    UNION ALL SELECT e, '\x8f' || b FROM names, grid WHERE e ~ 'EUC_J'
    UNION ALL SELECT 'EUC_TW', '\x8e' || p.b || grid.b FROM high p, grid WHERE n BETWEEN 161 AND 167
    UNION ALL SELECT 'MULE_INTERNAL', x.b || y.b FROM high x, high y WHERE x.n BETWEEN 129 AND 141
    UNION ALL SELECT 'MULE_INTERNAL', p.b || grid.b FROM high p, grid WHERE n BETWEEN 144 AND 151
    UNION ALL SELECT 'MULE_INTERNAL', '\x9df6' || b FROM grid";

/// Each candidate's bytes, with its text if the server converts it.
type Answers = Vec<(Vec<u8>, Option<String>)>;

fn ask(client: &mut Client, encoding: &str) -> Answers {
    let query = "SELECT bytes, convert_from(to_utf8(bytes, encoding), 'UTF8')
                 FROM candidates WHERE encoding = $1 ORDER BY bytes";
    client.query(query, &[&encoding]).unwrap().iter().map(|row| (row.get(0), row.get(1))).collect()
}

/// In the form that `formats/encodings.md` describes.
fn list_of(answers: &Answers) -> String {
    let (mut list, mut next_in_run) = (String::new(), None);
    for (bytes, text) in answers.iter().filter_map(|(bytes, text)| Some((bytes, text.as_ref()?))) {
        let code = bytes.iter().fold(0, |code, &byte| code << 8 | u32::from(byte));
        let is_legible = text.parse::<char>().is_ok_and(|c| !c.is_control() && !c.is_whitespace());
        if !is_legible {
            let points: Vec<_> = text.chars().map(|c| format!("{:04x}", u32::from(c))).collect();
            write!(list, "\n{code:x}={}", points.join("+")).unwrap();
        } else if next_in_run == Some(code) {
            list.push_str(text);
        } else {
            write!(list, "\n{code:x} {text}").unwrap();
        }
        next_in_run = is_legible.then_some(code + 1);
    }
    format!("{}\n", list.trim_start())
}

/// Makes a table of these texts. Through psql, since our client speaks only UTF-8.
fn load(server: &Server, database: &str, table: &str, texts: impl Iterator<Item = Vec<u8>>) {
    let path = server.home().join("texts");
    fs::write(&path, texts.flat_map(|text| [text, vec![b'\n']]).flatten().collect::<Vec<_>>())
        .unwrap();
    let sql = format!("CREATE TABLE {table} (c text); COPY {table} FROM '{}'", path.display());
    stdout_of(server.command("psql").args(["-X", "-d", database, "-c", &sql]));
}

#[track_caller]
fn assert_same_lines(ours: &str, theirs: &str, encoding: &str) {
    let difference = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
    assert_eq!((difference, ours.len()), (None, theirs.len()), "{encoding}");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn every_character_comes_out_as_the_server_converts_it() {
    let all = Installation::all();
    // 19 dropped MULE_INTERNAL, so the newest server before it is asked too.
    let with_mule = all.iter().rfind(|installation| installation.major < 19);
    let without = all.last().filter(|installation| installation.major >= 19);
    with_mule.into_iter().chain(without).for_each(characters_equal_the_servers);
}

fn characters_equal_the_servers(installation: &Installation) {
    let mut server = Server::init(installation, false);
    server.configure("jit = off");
    server.start();
    let mut admin = server.connect("postgres");
    admin.batch_execute(CANDIDATES).unwrap();
    // Only this encoding takes any bytes, so the refused characters go here.
    admin.batch_execute("CREATE DATABASE raw ENCODING 'SQL_ASCII' TEMPLATE template0").unwrap();
    let names = admin.query("SELECT e FROM names WHERE e NOT IN ('UTF8', '')", &[]).unwrap();
    assert_eq!(names.len(), if installation.major >= 19 { 32 } else { 33 });

    let mut expected = Vec::new();
    for encoding in names.iter().map(|row| row.get::<_, &str>(0)) {
        let answers = ask(&mut admin, encoding);
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("src/datum/encodings/{encoding}.txt"));
        if encoding != MULE && env::var_os(REWRITE).is_some() {
            fs::write(path, list_of(&answers)).unwrap();
        } else if encoding != MULE {
            let is_current = fs::read_to_string(path).unwrap() == list_of(&answers);
            assert!(
                is_current,
                "{encoding} differs: run this test with {REWRITE}=1, and then without"
            );
        }
        let (known, refused): (Answers, Answers) =
            answers.into_iter().partition(|(_, text)| text.is_some());
        assert!(known.len() > 80, "{encoding}");

        let create =
            format!("CREATE DATABASE \"{encoding}\" ENCODING '{encoding}' TEMPLATE template0");
        admin.batch_execute(&create).unwrap();
        // Each by itself, and then all in one value, which is compressed or goes to TOAST.
        let all = known.iter().flat_map(|(bytes, _)| bytes.clone()).collect();
        load(&server, encoding, "t", known.iter().map(|(bytes, _)| bytes.clone()).chain([all]));
        load(&server, "raw", encoding, refused.iter().map(|(bytes, _)| bytes.clone()));
        let copied = if encoding == MULE {
            let texts: Vec<_> = known.into_iter().filter_map(|(_, text)| text).collect();
            format!("{}\n{}\n", texts.join("\n"), texts.concat())
        } else {
            let mut psql = server.command("psql");
            stdout_of(psql.env("PGCLIENTENCODING", "UTF8").args([
                "-X",
                "-d",
                encoding,
                "-c",
                "COPY t TO STDOUT",
            ]))
        };
        let mut escaped = String::new();
        for (bytes, _) in refused {
            bytes.iter().for_each(|byte| write!(escaped, r"\\x{byte:02x}").unwrap());
            escaped.push('\n');
        }
        expected.push((encoding, copied, escaped));
    }
    server.stop("fast");

    for (encoding, copied, escaped) in expected {
        assert_same_lines(
            &on(server.pgdata(), &["rows", "t", "-d", encoding]).ok().stdout,
            &copied,
            encoding,
        );
        let refused = on(server.pgdata(), &["rows", encoding, "-d", "raw", "--encoding", encoding]);
        assert_same_lines(&refused.stdout, &escaped, encoding);
        assert_eq!(refused.stderr.contains("text_unconverted"), !escaped.is_empty(), "{encoding}");
    }
}
