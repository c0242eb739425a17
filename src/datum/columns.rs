use nom::bytes::complete::{take, take_till};

use super::Varlena;
use crate::{
    decode::{Leaf, Reader},
    finding::{Defect, defect},
    format::{
        heap::Tuple,
        index::{NULL_BITMAP_LEN, btree::Key},
    },
};

/// `NAMEDATALEN`.
pub const NAME_LEN: usize = 64;

/// Reads a tuple's columns in order, for a caller that knows their types.
pub struct Columns<'a> {
    data: Reader<'a>,
    t_bits: Option<&'a [u8]>,
    natts: usize,
    next: usize,
}

impl<'a> Columns<'a> {
    pub fn new(tuple: &Tuple<'a>) -> Self {
        Self {
            data: Reader::new(tuple.t_data),
            t_bits: tuple.t_bits,
            natts: tuple.header.natts().into(),
            next: 0,
        }
    }

    /// The first `natts` columns of a btree key.
    pub fn of_key(key: Key<'a>, natts: usize) -> Self {
        let (t_bits, data) = key.bytes.split_at(if key.has_nulls { NULL_BITMAP_LEN } else { 0 });
        Self { data: Reader::new(data), t_bits: key.has_nulls.then_some(t_bits), natts, next: 0 }
    }

    /// The bytes that the columns so far take.
    pub fn position(&self) -> usize {
        self.data.position()
    }

    /// A column of any type, as it is stored but without its padding.
    pub fn raw(&mut self, attlen: i16, alignment: usize) -> Result<Option<&'a [u8]>, Defect> {
        if !self.step() {
            return Ok(None);
        }
        let r = &mut self.data;
        if attlen != -1 || r.remaining().first() == Some(&0) {
            r.align(alignment)?;
        }
        let start = r.remaining();
        match attlen {
            -1 => Varlena::read(r, "column", alignment).map(drop),
            -2 => r.parse("column", (take_till(|byte| byte == 0), take(1_usize))).map(drop),
            len => r.bytes("column", len as usize).map(drop),
        }?;
        Ok(Some(&start[..start.len() - r.remaining().len()]))
    }

    /// A `NOT NULL` column of a type that is aligned to its own size.
    pub fn fixed<V: Leaf>(&mut self, name: &'static str) -> Result<V, Defect> {
        self.require(name)?;
        self.data.aligned(name)
    }

    /// Passes over `NOT NULL` columns of one type.
    pub fn skip<V: Leaf>(&mut self, names: &[&'static str]) -> Result<(), Defect> {
        names.iter().try_for_each(|name| self.fixed::<V>(name).map(drop))
    }

    /// A `NOT NULL` column of type `name`.
    pub fn name(&mut self, name: &'static str) -> Result<&'a [u8], Defect> {
        self.require(name)?;
        self.data.padded_string(name, NAME_LEN)
    }

    pub fn varlena(
        &mut self,
        name: &'static str,
        alignment: usize,
    ) -> Result<Option<Varlena<'a>>, Defect> {
        self.step().then(|| Varlena::read(&mut self.data, name, alignment)).transpose()
    }

    fn require(&mut self, name: &str) -> Result<(), Defect> {
        if self.step() { Ok(()) } else { Err(defect!(ValueInvalid, "{name} is null")) }
    }

    /// Moves to the next column, and says whether it has a value.
    fn step(&mut self) -> bool {
        let column = self.next;
        self.next += 1;
        column < self.natts
            && self.t_bits.is_none_or(|bits| {
                bits.get(column / 8).is_some_and(|byte| byte >> (column % 8) & 1 == 1)
            })
    }
}
