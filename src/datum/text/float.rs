//! Prints a float as the server does: with the fewest digits that lie strictly inside the interval
//! of numbers that round to it.

use std::{fmt::LowerExp, iter, str::FromStr};

use super::number::{print_integer, two_digits};

/// What differs between printing `float4` and `float8`.
pub trait Float: zmij::Float + Into<f64> + LowerExp + FromStr + PartialEq + Copy {
    const MANTISSA_BITS: u32;
    /// A value of at least ten to this power is printed with an exponent.
    const FIXED_DIGITS: i32;
}

impl Float for f32 {
    const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS;
    const FIXED_DIGITS: i32 = 6;
}

impl Float for f64 {
    const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS;
    const FIXED_DIGITS: i32 = 15;
}

/// `digits` times ten to the `exponent`, with no zero at the end of `digits`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    /// Parses a printed float that is not zero, and ignores its sign.
    fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = whole.bytes().chain(fraction.bytes()).filter(u8::is_ascii_digit);
        let mut decimal = Self {
            digits: digits.fold(0, |number, digit| number * 10 + u64::from(digit - b'0')),
            exponent: exponent.parse::<i32>().unwrap_or(0) - fraction.len() as i32,
        };
        while decimal.digits.is_multiple_of(10) {
            (decimal.digits, decimal.exponent) = (decimal.digits / 10, decimal.exponent + 1);
        }
        decimal
    }

    /// Whether this decimal lies exactly halfway between `value` and the next float above or below.
    /// Other printers may choose such a decimal, but PostgreSQL does not. It happens only where
    /// neighbouring floats are at least 2 apart.
    fn is_halfway<F: Float>(self, value: F) -> bool {
        let fives =
            u32::try_from(self.exponent).ok().and_then(|exponent| 5_u128.checked_pow(exponent));
        let odd_part = fives.and_then(|fives| {
            fives.checked_mul((self.digits >> self.digits.trailing_zeros()).into())
        });
        let fraction_bits = f64::MANTISSA_DIGITS - 1;
        let mantissa =
            u128::from((value.into().to_bits() % (1 << fraction_bits)) | (1 << fraction_bits))
                >> (f64::MANTISSA_DIGITS - F::MANTISSA_BITS);
        // Below a power of two, floats are half as far apart.
        let below = if mantissa.is_power_of_two() { 4 * mantissa - 1 } else { 2 * mantissa - 1 };
        odd_part.is_some_and(|odd_part| [below, 2 * mantissa + 1].contains(&odd_part))
    }

    /// The shortest decimal that reads back as `value` and is not halfway to another float.
    fn shortest<F: Float>(value: F) -> Self {
        let usual = Self::parse(zmij::Buffer::new().format_finite(value));
        if !usual.is_halfway(value) {
            return usual;
        }
        let longer =
            (usual.digits.ilog10() as usize..17).map(|precision| format!("{value:.precision$e}"));
        let exact =
            longer.filter(|text| text.parse().ok() == Some(value)).map(|text| Self::parse(&text));
        exact.into_iter().find(|decimal| !decimal.is_halfway(value)).unwrap_or(usual)
    }
}

/// Appends the text of `float4out` or `float8out`, with the default `extra_float_digits`.
pub fn print<F: Float>(value: F, out: &mut Vec<u8>) {
    let wide: f64 = value.into();
    // In this range, the usual shortest text is the server's, apart from a fraction of zero.
    if (1.1e-4..0.9 * 10_f64.powi(F::FIXED_DIGITS)).contains(&wide.abs()) {
        let buffer = &mut zmij::Buffer::new();
        let text = buffer.format_finite(value).as_bytes();
        return out.extend_from_slice(text.strip_suffix(b".0").unwrap_or(text));
    } else if wide.is_nan() {
        return out.extend(b"NaN");
    }
    out.extend(wide.is_sign_negative().then_some(b'-'));
    if wide.is_infinite() || wide == 0.0 {
        return out.extend(if wide == 0.0 { &b"0"[..] } else { b"Infinity" });
    }
    let Decimal { digits, exponent } = Decimal::shortest(value);
    let power = exponent + digits.ilog10() as i32;
    if (-4..0).contains(&power) {
        out.extend(&b"0.000"[..(1 - power) as usize]);
        return print_integer(digits, out);
    }
    let (start, is_fixed) = (out.len(), (0..F::FIXED_DIGITS).contains(&power));
    print_integer(digits, out);
    let point = start + 1 + if is_fixed { power as usize } else { 0 };
    match point.checked_sub(out.len()) {
        Some(zeros) => out.extend(iter::repeat_n(b'0', zeros)),
        None => out.insert(point, b'.'),
    }
    if !is_fixed {
        out.extend(if power < 0 { b"e-" } else { b"e+" });
        match power.unsigned_abs() {
            small @ ..100 => out.extend(two_digits(small)),
            large => print_integer(large, out),
        }
    }
}

/// Appends floats with `separator` between them.
pub fn print_list<F: Float>(values: impl Iterator<Item = F>, separator: &[u8], out: &mut Vec<u8>) {
    for (nth, value) in values.enumerate() {
        out.extend(if nth == 0 { &[] } else { separator });
        print(value, out);
    }
}
