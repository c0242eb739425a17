use std::fmt;

use serde::{Serialize, Serializer};

use crate::types::{FullXid, Lsn, MultiXactId, Oid, Tid, UndoPtr, Xid};

/// A little-endian value of fixed size.
pub trait Leaf: Copy + fmt::Display {
    const LEN: usize;

    /// `bytes` is exactly `LEN` long.
    fn from_le(bytes: &[u8]) -> Self;
}

macro_rules! numbers {
    ($($number:ty),+) => {$(
        impl Leaf for $number {
            const LEN: usize = size_of::<Self>();

            #[inline(always)]
            fn from_le(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("the reader passes LEN bytes"))
            }
        }
    )+};
}
numbers!(u8, u16, u32, u64, i16, i32, i64, f32, f64);

macro_rules! newtypes {
    ($($newtype:ident($number:ty)),+) => {$(
        impl Leaf for $newtype {
            const LEN: usize = size_of::<$number>();

            #[inline(always)]
            fn from_le(bytes: &[u8]) -> Self {
                Self(<$number as Leaf>::from_le(bytes))
            }
        }
    )+};
}
newtypes!(Oid(u32), Xid(u32), MultiXactId(u32), FullXid(u64), Lsn(u64), UndoPtr(u64));

impl Leaf for bool {
    const LEN: usize = 1;

    #[inline(always)]
    fn from_le(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }
}

/// Three 16-bit words: the block's high half, its low half, and the line pointer.
impl Leaf for Tid {
    const LEN: usize = 6;

    #[inline(always)]
    fn from_le(bytes: &[u8]) -> Self {
        Self {
            block: <u32 as Leaf>::from_le(&bytes[..4]).rotate_left(16),
            lp: <u16 as Leaf>::from_le(&bytes[4..]),
        }
    }
}

/// Declares a word of flags as a leaf. Bits without a name are kept. In JSON it is its number.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident: $number:ty { $($flag:ident = $bit:expr,)+ }) => {
        bitflags::bitflags! {
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct $name: $number {
                $(const $flag = $bit;)+
            }
        }

        impl $crate::decode::Leaf for $name {
            const LEN: usize = size_of::<$number>();

            #[inline(always)]
            fn from_le(bytes: &[u8]) -> Self {
                Self::from_bits_retain(<$number as $crate::decode::Leaf>::from_le(bytes))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{:#0width$x}", self.bits(), width = 2 + 2 * size_of::<$number>())?;
                self.iter_names().try_for_each(|(name, _)| write!(f, " {name}"))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&self.bits(), serializer)
            }
        }
    };
}
pub(crate) use flags;

/// The names of the flags that are set. In JSON it is a list.
#[derive(Clone, Copy, Debug)]
pub struct FlagNames<F>(pub F);

impl<F: bitflags::Flags> FlagNames<F> {
    pub fn iter(&self) -> impl Iterator<Item = &'static str> + use<F> {
        self.0.iter_names().map(|(name, _)| name)
    }
}

impl<F: bitflags::Flags> Serialize for FlagNames<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
