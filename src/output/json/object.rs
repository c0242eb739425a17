//! Writing JSON objects whose keys need no escaping, for the records that come by the million. A
//! derived `Serialize` escapes each key every time, which would take most of the time.

use serde::Serialize;

use crate::datum::UNSAFE_IN_JSON;

/// A JSON object that is being written.
pub struct JsonObject<'a> {
    out: &'a mut Vec<u8>,
    /// What comes before the next member: `{` before the first, and `,` before the others.
    separator: u8,
}

impl<'a> JsonObject<'a> {
    /// Appends an object, to which `members` adds the members.
    #[inline]
    pub fn write(out: &'a mut Vec<u8>, members: impl FnOnce(&mut Self)) {
        let mut object = Self { out, separator: b'{' };
        members(&mut object);
        object.out.extend(if object.separator == b'{' { &b"{}"[..] } else { b"}" });
    }

    /// Starts a member, and returns the buffer. The caller must append one or more whole members.
    #[inline]
    pub fn members(&mut self) -> &mut Vec<u8> {
        self.out.push(std::mem::replace(&mut self.separator, b','));
        self.out
    }

    /// Appends `key`, which must need no escaping, and returns the buffer for its value.
    #[inline(always)]
    pub fn key(&mut self, key: &'static str) -> &mut Vec<u8> {
        let out = self.members();
        [b"\"", key.as_bytes(), b"\":"].iter().for_each(|part| out.extend_from_slice(part));
        out
    }

    /// Adds one member.
    #[inline(always)]
    pub fn add(&mut self, key: &'static str, value: impl Serialize) {
        push(value, self.key(key));
    }

    /// The same as [`Self::add`] for a string, but quicker when it has nothing to escape.
    pub fn add_text(&mut self, key: &'static str, text: &str) {
        let out = self.key(key);
        if needs_escaping(text.as_bytes()) {
            return push(text, out);
        }
        [b"\"", text.as_bytes(), b"\""].iter().for_each(|part| out.extend_from_slice(part));
    }

    /// Adds a member, unless `value` is `None`.
    pub fn add_some(&mut self, key: &'static str, value: Option<impl Serialize>) {
        value.into_iter().for_each(|value| self.add(key, value));
    }

    /// Adds a member whose value is an array, with an object for each of `items`.
    #[inline]
    pub fn add_objects<T>(
        &mut self,
        key: &'static str,
        items: &[T],
        mut members: impl FnMut(&mut JsonObject, &T),
    ) {
        let out = self.key(key);
        out.push(b'[');
        for (nth, item) in items.iter().enumerate() {
            out.extend((nth > 0).then_some(b','));
            JsonObject::write(out, |object| members(object, item));
        }
        out.push(b']');
    }
}

/// Appends `value` as JSON.
#[inline(always)]
pub fn push(value: impl Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, &value).expect("a Vec takes any bytes");
}

/// Whether `text` cannot be copied into a JSON string as it is. That includes any text that is not
/// ASCII, because it may not be valid UTF-8.
#[inline(always)]
pub fn needs_escaping(text: &[u8]) -> bool {
    UNSAFE_IN_JSON.is_in(text)
}
