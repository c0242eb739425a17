//! The types of the extension isn. Each is an EAN-13 number, which is printed with hyphens between its
//! parts.

use std::sync::LazyLock;

use crate::{
    base::finding::{Defect, defect},
    datum::text::{buffer::put, scalar::read_fixed},
};

/// The digits of a number without its check digit.
const BODY_LEN: usize = 12;

/// The assigned ranges, as the extension knows them. A line has the parts that its ranges share, each
/// followed by a hyphen. Then come the ranges of the next part.
const RANGES: &str = include_str!("isn_ranges.txt");

/// The first and the last body of a range, and the lengths of the parts that a hyphen follows.
type NumberRange = (u64, u64, Vec<usize>);

/// The ranges of the first part alone, and the ranges with more parts. Both are in order.
static PARSED: LazyLock<[Vec<NumberRange>; 2]> = LazyLock::new(|| {
    let mut parsed = [Vec::new(), Vec::new()];
    for (shared, ranges) in RANGES.lines().filter_map(|line| line.split_once(' ')) {
        let shared: Vec<_> = shared.split('-').filter(|part| !part.is_empty()).collect();
        for range in ranges.split(' ') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let [first_body, last_body] = [(first, "0"), (last, "9")].map(|(part, filler)| {
                let digits = shared.concat() + part + &filler.repeat(BODY_LEN);
                digits[..BODY_LEN].parse().expect("the file has only digits")
            });
            let lens = shared.iter().chain([&first]).map(|part| part.len()).collect();
            parsed[usize::from(!shared.is_empty())].push((first_body, last_body, lens));
        }
    }
    parsed
});

/// The twelve digits of `body`, with a hyphen after each part that is known.
fn hyphenated(body: u64) -> String {
    let holding = |ranges: &'static Vec<NumberRange>| {
        let next = ranges.get(ranges.partition_point(|&(_, last, _)| last < body));
        next.filter(|&&(first, ..)| first <= body)
    };
    let (mut text, mut end) = (format!("{body:0BODY_LEN$}"), 0);
    let lens = PARSED.iter().rev().find_map(holding).map_or(&[][..], |(.., lens)| lens);
    // The parts of a serial's number always have the same lengths.
    for len in if text.starts_with("977") { &[3, 4, 3] } else { lens } {
        text.insert(end + len, '-');
        end += len + 1;
    }
    text
}

/// The check digit of an ISBN or ISSN of the older kind, in which X stands for ten.
fn old_check_digit(text: &str) -> char {
    let digits = text.chars().rev().filter_map(|digit| digit.to_digit(10));
    let sum: u32 = digits.zip(2..).map(|(digit, weight)| digit * weight).sum();
    char::from_digit((11 - sum % 11) % 11, 10).unwrap_or('X')
}

/// Appends a number. If `is_short`, it has the older form of an ISBN, ISMN, ISSN or UPC, if there is one.
pub fn print(bytes: &[u8], is_short: bool, out: &mut Vec<u8>) -> Result<(), Defect> {
    let stored: u64 = read_fixed(bytes)?;
    // The lowest bit says that the number was entered with a wrong check digit.
    let (body, check, mark) =
        ((stored >> 1) / 10, (stored >> 1) % 10, ["", "!"][stored as usize & 1]);
    if body >= 10_u64.pow(BODY_LEN as u32) {
        return Err(defect!(ValueInvalid, "an EAN-13 number has more than 13 digits"));
    }
    let text = hyphenated(body);
    match text.split_once('-').filter(|_| is_short) {
        Some(("978", book)) => put!(out, "{book}-{}{mark}", old_check_digit(book)),
        Some(("977", serial)) => put!(out, "{}{}", &serial[..8], old_check_digit(&serial[..8])),
        Some(("979", music)) if music.starts_with('0') => {
            put!(out, "M{}-{check}{mark}", &music[1..])
        }
        Some(_) if text.starts_with('0') => put!(out, "{body:011}{check}"),
        _ => put!(out, "{text}-{check}{mark}"),
    }
    Ok(())
}
