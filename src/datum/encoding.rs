use std::{borrow::Cow, str::FromStr};

use encoding_rs as web;

/// How the text of a server encoding becomes UTF-8.
#[derive(Clone, Copy)]
enum Conversion {
    /// Whatever is not UTF-8 already is escaped.
    None,
    /// There is no converter, so all but ASCII is escaped.
    Missing,
    Web(&'static web::Encoding),
    /// An ISO 8859 part that the web only has as a Windows superset. They differ at 0x80 to 0x9F,
    /// which are control characters in the ISO part.
    IsoSubset(&'static web::Encoding),
}

/// The server encodings, in the order of `pg_database.encoding`.
static ENCODINGS: [(&str, Conversion); 35] = [
    ("SQL_ASCII", Conversion::None),
    ("EUC_JP", Conversion::Web(web::EUC_JP)),
    ("EUC_CN", Conversion::Web(web::GBK)),
    ("EUC_KR", Conversion::Web(web::EUC_KR)),
    ("EUC_TW", Conversion::Missing),
    ("EUC_JIS_2004", Conversion::Missing),
    ("UTF8", Conversion::None),
    ("MULE_INTERNAL", Conversion::Missing),
    ("LATIN1", Conversion::IsoSubset(web::WINDOWS_1252)),
    ("LATIN2", Conversion::Web(web::ISO_8859_2)),
    ("LATIN3", Conversion::Web(web::ISO_8859_3)),
    ("LATIN4", Conversion::Web(web::ISO_8859_4)),
    ("LATIN5", Conversion::IsoSubset(web::WINDOWS_1254)),
    ("LATIN6", Conversion::Web(web::ISO_8859_10)),
    ("LATIN7", Conversion::Web(web::ISO_8859_13)),
    ("LATIN8", Conversion::Web(web::ISO_8859_14)),
    ("LATIN9", Conversion::Web(web::ISO_8859_15)),
    ("LATIN10", Conversion::Web(web::ISO_8859_16)),
    ("WIN1256", Conversion::Web(web::WINDOWS_1256)),
    ("WIN1258", Conversion::Web(web::WINDOWS_1258)),
    ("WIN866", Conversion::Web(web::IBM866)),
    ("WIN874", Conversion::Web(web::WINDOWS_874)),
    ("KOI8R", Conversion::Web(web::KOI8_R)),
    ("WIN1251", Conversion::Web(web::WINDOWS_1251)),
    ("WIN1252", Conversion::Web(web::WINDOWS_1252)),
    ("ISO_8859_5", Conversion::Web(web::ISO_8859_5)),
    ("ISO_8859_6", Conversion::Web(web::ISO_8859_6)),
    ("ISO_8859_7", Conversion::Web(web::ISO_8859_7)),
    ("ISO_8859_8", Conversion::Web(web::ISO_8859_8)),
    ("WIN1250", Conversion::Web(web::WINDOWS_1250)),
    ("WIN1253", Conversion::Web(web::WINDOWS_1253)),
    ("WIN1254", Conversion::Web(web::WINDOWS_1254)),
    ("WIN1255", Conversion::Web(web::WINDOWS_1255)),
    ("WIN1257", Conversion::Web(web::WINDOWS_1257)),
    ("KOI8U", Conversion::Web(web::KOI8_U)),
];

/// A database's encoding. The default is `SQL_ASCII`, which promises nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding(pub u32);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bare = |name: &str| name.replace(['-', '_'], "").to_ascii_uppercase();
        let number = ENCODINGS.iter().position(|(name, _)| bare(name) == bare(text));
        number
            .map(|number| Self(number as u32))
            .ok_or("expected a server encoding, such as UTF8, LATIN1 or WIN1252")
    }
}

impl Encoding {
    pub const UTF8: Self = Self(6);

    pub fn name(self) -> Option<&'static str> {
        ENCODINGS.get(self.0 as usize).map(|(name, _)| *name)
    }

    /// Bytes that cannot be converted come out as `\xNN`, so that different names stay different.
    pub fn decode(self, bytes: &[u8]) -> String {
        self.convert(bytes).unwrap_or_else(|escaped| escaped)
    }

    /// The same, but an error where that was needed.
    pub fn convert(self, bytes: &[u8]) -> Result<String, String> {
        let convert = |encoding: &'static web::Encoding, bytes| {
            encoding.decode_without_bom_handling_and_without_replacement(bytes).map(Cow::into_owned)
        };
        let converted = match ENCODINGS.get(self.0 as usize) {
            Some((_, Conversion::Web(encoding))) => convert(encoding, bytes),
            Some((_, Conversion::IsoSubset(encoding))) => convert(encoding, bytes).map(|text| {
                let restore =
                    |(c, &byte)| if (0x80..0xA0).contains(&byte) { char::from(byte) } else { c };
                text.chars().zip(bytes).map(restore).collect()
            }),
            Some((_, Conversion::Missing)) => None,
            Some((_, Conversion::None)) | None => {
                let escaped = || {
                    bytes
                        .utf8_chunks()
                        .map(|chunk| chunk.valid().to_owned() + &escape(chunk.invalid()))
                        .collect()
                };
                return str::from_utf8(bytes).map(String::from).map_err(|_| escaped());
            }
        };
        converted.ok_or_else(|| escape(bytes))
    }

    /// For a name in a shared catalog, which is in the encoding of whoever created the object.
    pub fn decode_shared(self, bytes: &[u8]) -> String {
        str::from_utf8(bytes).map_or_else(|_| self.decode(bytes), str::to_owned)
    }
}

fn escape(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| {
        if byte.is_ascii() { char::from(byte).into() } else { format!("\\x{byte:02x}") }
    };
    bytes.iter().map(spell).collect()
}
