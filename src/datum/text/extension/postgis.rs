//! PostGIS's `geometry` and `geography`. They are stored as `GSERIALIZED`, and printed as extended
//! well-known binary in hex. Both forms list a collection before its members.

use crate::{
    base::finding::{Defect, defect},
    format::decode::{Reader, flags},
};

flags! {
    GeometryFlags: u8 {
        Z = 0x01,
        M = 0x02,
        BBOX = 0x04,
        GEODETIC = 0x08,
        EXTENDED = 0x10,
        VERSION_2 = 0x40,
    }
}

const POINT: u32 = 1;
const LINESTRING: u32 = 2;
const POLYGON: u32 = 3;
const CIRCULARSTRING: u32 = 8;
const POLYHEDRALSURFACE: u32 = 13;
const TRIANGLE: u32 = 14;
const TIN: u32 = 15;

const WKB_Z: u32 = 0x8000_0000;
const WKB_M: u32 = 0x4000_0000;
const WKB_SRID: u32 = 0x2000_0000;
const LITTLE_ENDIAN: u8 = 1;

/// Appends the hex digits of the value's well-known binary.
pub fn print(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    // The SRID is a signed number of 21 bits, with its highest byte first.
    let srid = r.array::<u8>("srid", 3)?.fold(0, |srid, byte| srid << 8 | i32::from(byte));
    let (mut srid, flags) = (srid << 11 >> 11, r.field::<GeometryFlags>("gflags")?);
    let has = |flag| flags.contains(flag);
    let dimensions = 2 + usize::from(has(GeometryFlags::Z)) + usize::from(has(GeometryFlags::M));
    r.field_if::<u64>(has(GeometryFlags::VERSION_2 | GeometryFlags::EXTENDED), "xflags")?;
    if has(GeometryFlags::BBOX) {
        r.list::<f32>("bbox", 2 * if has(GeometryFlags::GEODETIC) { 3 } else { dimensions })?;
    }
    let axes = u32::from(has(GeometryFlags::Z)) * WKB_Z + u32::from(has(GeometryFlags::M)) * WKB_M;

    let (mut wkb, mut unread) = (Vec::with_capacity(bytes.len()), 1_u64);
    while unread > 0 {
        let (kind, count) = (r.field::<u32>("a geometry's type")?, r.field::<u32>("a count")?);
        let wkb_kind = match kind {
            POINT..POLYHEDRALSURFACE => kind,
            POLYHEDRALSURFACE => 15,
            TIN => 16,
            TRIANGLE => 17,
            _ => return Err(defect!(ValueInvalid, "a geometry has the unknown type {kind}")),
        };
        wkb.push(LITTLE_ENDIAN);
        wkb.extend((wkb_kind | axes | if srid == 0 { 0 } else { WKB_SRID }).to_le_bytes());
        // Only the outermost geometry has the SRID.
        if srid != 0 {
            wkb.extend(std::mem::take(&mut srid).to_le_bytes());
        }
        unread = unread - 1 + convert_body(r, (kind, count), dimensions, &mut wkb)?;
    }
    if !r.remaining().is_empty() {
        return Err(defect!(ValueInvalid, "a geometry has {} extra bytes", r.remaining().len()));
    }
    out.extend(const_hex::encode_upper(wkb).into_bytes());
    Ok(())
}

/// Converts what follows a geometry's type and count, and returns the number of its members.
fn convert_body(
    r: &mut Reader,
    (kind, count): (u32, u32),
    dimensions: usize,
    wkb: &mut Vec<u8>,
) -> Result<u64, Defect> {
    let point_len = dimensions * size_of::<f64>();
    let line = |r: &mut Reader, points: u32, wkb: &mut Vec<u8>| {
        wkb.extend(points.to_le_bytes());
        r.bytes("points", points as usize * point_len).map(|points| wkb.extend(points))
    };
    match kind {
        POINT if count == 0 => wkb.extend(f64::NAN.to_le_bytes().repeat(dimensions)),
        POINT => wkb.extend(r.bytes("a point", point_len)?),
        TRIANGLE if count > 0 => {
            wkb.extend(1_u32.to_le_bytes());
            line(r, count, wkb)?
        }
        LINESTRING | CIRCULARSTRING | TRIANGLE => line(r, count, wkb)?,
        POLYGON => {
            let mut rings = r.array::<u32>("the rings' lengths", count as usize)?;
            r.field_if::<u32>(count % 2 == 1, "padding")?;
            let (is_empty, start) = (rings.clone().next() == Some(0), wkb.len());
            wkb.extend(if is_empty { 0 } else { count }.to_le_bytes());
            rings.try_for_each(|points| line(r, points, wkb))?;
            wkb.truncate(if is_empty { start + size_of_val(&count) } else { usize::MAX });
        }
        _ => {
            wkb.extend(count.to_le_bytes());
            return Ok(count.into());
        }
    }
    Ok(0)
}
