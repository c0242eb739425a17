//! The data page checksum: 32 interleaved FNV-1a lanes, folded to 16 bits with the block number.

use multiversion::multiversion;

use super::page::PageBytes;
use crate::base::types::BlockNumber;

const LANES: usize = 32;
const FNV_PRIME: u32 = 16_777_619;

const SEEDS: [u32; LANES] = [
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
];

/// The offset of `pd_checksum` in the page. The checksum is computed as if that field were zero.
const PD_CHECKSUM_OFFSET: usize = 8;

/// One 32-bit word for each lane.
type ChecksumRow = [u8; LANES * 4];

/// `pg_checksum_page`: the checksum that `page` must have at `block`. It is signed, as pageinspect
/// prints it.
pub fn compute(page: &PageBytes, block: BlockNumber) -> i16 {
    (((hash(page) ^ block) % 65535 + 1) as u16).cast_signed()
}

fn hash(page: &PageBytes) -> u32 {
    // The first step XORs the stored checksum into its lane. XORing it in here too cancels it.
    let mut lanes = SEEDS;
    lanes[PD_CHECKSUM_OFFSET / 4] ^=
        u32::from(u16::from_le_bytes([page[PD_CHECKSUM_OFFSET], page[PD_CHECKSUM_OFFSET + 1]]));
    mix(&mut lanes, page.as_chunks().0);
    mix(&mut lanes, &[[0; _]; 2]);
    lanes.into_iter().fold(0, |folded, lane| folded ^ lane)
}

/// Mixes `rows` into `lanes`. It is compiled separately from `hash`, because the final fold there
/// would make the compiler shuffle the lanes for every row.
#[multiversion(targets("x86_64+avx2", "x86_64+sse4.1"))]
fn mix(lanes: &mut [u32; LANES], rows: &[ChecksumRow]) {
    for row in rows {
        for (lane, word) in lanes.iter_mut().zip(row.as_chunks().0) {
            let mixed = *lane ^ u32::from_le_bytes(*word);
            *lane = mixed.wrapping_mul(FNV_PRIME) ^ (mixed >> 17);
        }
    }
}
