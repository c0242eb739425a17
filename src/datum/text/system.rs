//! The types that the system catalogs and the server's own functions use.

use super::{Printer, buffer::put, number::print_integer};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
    },
    datum::{ObjectNames, array::Array},
    format::decode::{Leaf, Reader},
};

/// The letter of each privilege, from the lowest bit on (`ACL_ALL_RIGHTS_STR`).
const PRIVILEGES: &[u8] = b"arwdDxtXUCTcsAm";

const NDISTINCT_MAGIC: u32 = 0xA352_BFA4;
const DEPENDENCIES_MAGIC: u32 = 0xB454_9A2C;

fn joined<V: ToString>(values: impl IntoIterator<Item = V>, separator: &str) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(separator)
}

/// Appends an `int2vector` or an `oidvector`, which is an array whose elements are `V`.
pub fn print_vector<V: Leaf + ToString>(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let elements = Array::read(bytes)?.elements;
    let values = Reader::new(elements.remaining()).array::<V>("values", elements.natts())?;
    put!(out, "{}", joined(values, " "));
    Ok(())
}

/// Appends a `pg_snapshot` or a `txid_snapshot`.
pub fn print_snapshot(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (nxip, xmin, xmax) =
        (r.field::<u32>("nxip")?, r.field::<u64>("xmin")?, r.field::<u64>("xmax")?);
    put!(out, "{xmin}:{xmax}:{}", joined(r.array::<u64>("xip", nxip as usize)?, ","));
    Ok(())
}

/// Appends an `aclitem`, such as `alice=r*w/postgres`.
pub fn print_aclitem(roles: &ObjectNames, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (grantee, grantor) = (r.field("ai_grantee")?, r.field("ai_grantor")?);
    // The grant options are the upper half of a number of 32 or 64 bits.
    let (held, grantable) = match r.remaining().len() {
        4 => (r.field::<u16>("ai_privs")?.into(), r.field::<u16>("ai_privs")?.into()),
        _ => (r.field::<u32>("ai_privs")?, r.field::<u32>("ai_privs")?),
    };
    if grantee != 0 {
        print_object(roles, grantee, out);
    }
    out.push(b'=');
    for (bit, &letter) in PRIVILEGES.iter().enumerate() {
        out.extend((held >> bit & 1 == 1).then_some(letter));
        out.extend((grantable >> bit & 1 == 1).then_some(b'*'));
    }
    out.push(b'/');
    print_object(roles, grantor, out);
    Ok(())
}

/// Appends an object's name, or its OID if there is no such object.
pub fn print_object(names: &ObjectNames, oid: u32, out: &mut Vec<u8>) {
    match names.texts.get(&oid) {
        Some(name) => out.extend(name),
        None => print_integer(oid, out),
    }
}

impl Printer {
    /// Appends a `pg_ndistinct`: the number of distinct values in each group of columns.
    pub(super) fn print_ndistinct(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        self.print_statistics(bytes, NDISTINCT_MAGIC, out, &|r, is_json| {
            let (distinct, count) =
                (r.field::<f64>("ndistinct")? as i32, r.field::<u32>("nattributes")?);
            let columns = joined(r.array::<i16>("attributes", count as usize)?, ", ");
            Ok(match is_json {
                true => format!(r#"{{"attributes": [{columns}], "ndistinct": {distinct}}}"#),
                false => format!(r#""{columns}": {distinct}"#),
            })
        })
    }

    /// Appends a `pg_dependencies`: how far each group of columns determines another column.
    pub(super) fn print_dependencies(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        self.print_statistics(bytes, DEPENDENCIES_MAGIC, out, &|r, is_json| {
            let (degree, count) = (r.field::<f64>("degree")?, r.field::<u16>("nattributes")?);
            let columns = joined(r.array::<i16>("attributes", count.saturating_sub(1).into())?, ", ");
            let implied: i16 = r.field("attributes")?;
            Ok(match is_json {
                true => format!(
                    r#"{{"attributes": [{columns}], "dependency": {implied}, "degree": {degree:.6}}}"#
                ),
                false => format!(r#""{columns} => {implied}": {degree:.6}"#),
            })
        })
    }

    /// `item` reads one item and returns its text. It is told whether the server prints a JSON array.
    fn print_statistics(
        self,
        bytes: &[u8],
        magic: u32,
        out: &mut Vec<u8>,
        item: &dyn Fn(&mut Reader, bool) -> Result<String, Defect>,
    ) -> Result<(), Defect> {
        let r = &mut Reader::new(bytes);
        if (r.field::<u32>("magic")?, r.field::<u32>("type")?) != (magic, 1) {
            return Err(defect!(ValueInvalid, "the statistics have a wrong magic number or type"));
        }
        let is_json = self.dialect.is_some_and(Dialect::prints_statistics_as_json);
        let items = (0..r.field::<u32>("nitems")?).map(|_| item(r, is_json));
        let items = items.collect::<Result<Vec<_>, _>>()?.join(", ");
        if is_json {
            put!(out, "[{items}]")
        } else {
            put!(out, "{{{items}}}")
        }
        Ok(())
    }
}
