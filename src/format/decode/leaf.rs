//! The values of fixed size that a `Reader` can read, and macros that declare more of them.

use std::fmt::{self, Write};

use serde::{Serialize, Serializer};

use crate::base::types::{
    FullXid, Locator, Lsn, MultiXactId, Oid, Tid, TimestampTz, UndoPtr, UnixTime, Xid,
};

/// A little-endian value of fixed size that is read and shown as one field.
pub trait Leaf: Copy + fmt::Display + Serialize {
    /// The size on disk, in bytes.
    const LEN: usize;

    /// Decodes the value. `bytes` must be exactly `LEN` bytes long.
    fn from_le(bytes: &[u8]) -> Self;

    /// Appends the value's `Display` text. Integers override this with a faster method.
    #[inline]
    fn push_to(self, text: &mut String) {
        write!(text, "{self}").expect("a String takes any text");
    }
}

macro_rules! numbers {
    ($($number:ty),+ => $methods:tt) => {$(numbers!($number, $methods);)+};
    ($number:ty, { $($method:item)* }) => {
        impl Leaf for $number {
            const LEN: usize = size_of::<Self>();

            #[inline]
            fn from_le(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("the reader passes LEN bytes"))
            }

            $($method)*
        }
    };
}
numbers!(f32, f64 => {});
numbers!(u8, u16, u32, u64, i8, i16, i32, i64 => {
    #[inline]
    fn push_to(self, text: &mut String) {
        text.push_str(itoa::Buffer::new().format(self));
    }
});

macro_rules! newtypes {
    ($($newtype:ident($number:ty) $({ $method:item })?),+) => {$(
        impl Leaf for $newtype {
            const LEN: usize = size_of::<$number>();

            #[inline]
            fn from_le(bytes: &[u8]) -> Self {
                Self(<$number as Leaf>::from_le(bytes))
            }

            $($method)?
        }
    )+};
}

macro_rules! numbered {
    ($($newtype:ident),+) => {
        newtypes!($($newtype(u32) {
            #[inline]
            fn push_to(self, text: &mut String) {
                self.0.push_to(text);
            }
        }),+);
    };
}
numbered!(Oid, Xid, MultiXactId);
newtypes!(FullXid(u64), Lsn(u64), UndoPtr(u64));
newtypes!(TimestampTz(i64), UnixTime(i64));

impl Leaf for bool {
    const LEN: usize = 1;

    #[inline]
    fn from_le(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }
}

/// Three 16-bit words: the block's high half, its low half, and the line pointer.
impl Leaf for Tid {
    const LEN: usize = 6;

    #[inline]
    fn from_le(bytes: &[u8]) -> Self {
        Self {
            block: <u32 as Leaf>::from_le(&bytes[..4]).rotate_left(16),
            lp: <u16 as Leaf>::from_le(&bytes[4..]),
        }
    }
}

impl Leaf for Locator {
    const LEN: usize = 12;

    #[inline]
    fn from_le(bytes: &[u8]) -> Self {
        Self {
            reltablespace: leaf_at(bytes, 0),
            reldatabase: leaf_at(bytes, 4),
            relfilenode: leaf_at(bytes, 8),
        }
    }
}

/// Decodes the value at `offset`. Panics if `bytes` is too short, so the caller checks the length.
#[inline]
pub fn leaf_at<V: Leaf>(bytes: &[u8], offset: usize) -> V {
    V::from_le(&bytes[offset..][..V::LEN])
}

/// The bytes of a struct, from those of its fields. The rest is padded with zeros.
#[inline]
pub fn join_fields<const LEN: usize>(fields: &[&[u8]]) -> [u8; LEN] {
    let (mut bytes, mut end) = ([0; LEN], 0);
    for field in fields {
        bytes[end..][..field.len()].copy_from_slice(field);
        end += field.len();
    }
    bytes
}

impl Tid {
    /// `ItemPointerData`, as it is stored.
    #[inline]
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        join_fields(&[&self.block.rotate_left(16).to_le_bytes(), &self.lp.to_le_bytes()])
    }
}

/// Declares a struct that is a [`Leaf`], for use as an array element. It takes the struct's size,
/// its format string, and the offset of each field.
macro_rules! element {
    ($(#[$doc:meta])* $name:ident, $len:literal, $text:literal { $($offset:literal $field:ident: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, serde::Serialize)]
        pub struct $name {
            $(pub $field: $type,)+
        }

        impl $crate::format::decode::Leaf for $name {
            const LEN: usize = $len;

            fn from_le(bytes: &[u8]) -> Self {
                Self { $($field: $crate::format::decode::leaf_at(bytes, $offset),)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, $text, $($field = self.$field),+)
            }
        }
    };
}
pub(crate) use element;

/// Declares a set of flags that is a [`Leaf`]. Bits without a name are kept. JSON shows the flags
/// as a number.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident: $number:ty { $($flag:ident = $bit:expr,)+ }) => {
        bitflags::bitflags! {
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct $name: $number {
                $(const $flag = $bit;)+
            }
        }

        impl $crate::format::decode::Leaf for $name {
            const LEN: usize = size_of::<$number>();

            #[inline]
            fn from_le(bytes: &[u8]) -> Self {
                Self::from_bits_retain(<$number as $crate::format::decode::Leaf>::from_le(bytes))
            }

            fn push_to(self, text: &mut String) {
                text.push_str(const_hex::const_encode::<_, true>(&self.bits().to_be_bytes()).as_str());
                for (name, _) in self.iter_names() {
                    text.push(' ');
                    text.push_str(name);
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut text = String::new();
                $crate::format::decode::Leaf::push_to(*self, &mut text);
                f.write_str(&text)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&self.bits(), serializer)
            }
        }

        $crate::base::types::schema!($name, { "type": "integer", "minimum": 0 });
    };
}
pub(crate) use flags;

/// The names of the flags that are set.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(with = "Vec<String>", bound = ""))]
pub struct FlagNames<F>(pub F);

impl<F: bitflags::Flags> FlagNames<F> {
    /// The names, in the order in which the flags are declared.
    pub fn iter(&self) -> impl Iterator<Item = &'static str> + use<F> {
        self.0.iter_names().map(|(name, _)| name)
    }
}

impl<F: bitflags::Flags> Serialize for FlagNames<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
