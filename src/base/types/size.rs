//! Sizes, counts and rounded numbers, as people read and type them.

use std::{fmt, str::FromStr};

use nom::{
    Parser,
    character::complete::{alpha0, space0},
    combinator::all_consuming,
    number::complete::recognize_float,
};

/// Powers of 1024, spelled as `pg_size_pretty` spells them.
const UNITS: [&str; 6] = ["B", "kB", "MB", "GB", "TB", "PB"];

/// A number of bytes, read and shown with PostgreSQL's units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog(1024) as usize).min(UNITS.len() - 1);
        let scaled = self.0 as f64 / 1024_f64.powi(power as i32);
        let decimals = usize::from(power > 0 && scaled < 9.95);
        f.pad(&format!("{scaled:.decimals$} {}", UNITS[power]))
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a size with its unit, such as 8192B, 500kB, 10MB or 1.5GB";
        let (_, (number, _, unit)) = all_consuming((recognize_float::<_, ()>, space0, alpha0))
            .parse(text.trim())
            .map_err(|_| EXPECTED)?;
        let power = match unit.to_ascii_lowercase().as_str() {
            // Only zero needs no unit. Nobody means bytes by `--min-size 100`, and any other unit
            // would be a guess.
            "" if number == "0" => 0,
            "b" | "bytes" => 0,
            "k" | "kb" | "kib" => 1,
            "m" | "mb" | "mib" => 2,
            "g" | "gb" | "gib" => 3,
            "t" | "tb" | "tib" => 4,
            _ => return Err(EXPECTED),
        };
        match number.parse::<f64>() {
            Ok(number) if number >= 0.0 => Ok(Self((number * 1024_f64.powi(power)) as u64)),
            _ => Err(EXPECTED),
        }
    }
}

/// Rounds to two decimals as `printf` does, so that a figure equals the one that the server
/// reports.
pub fn hundredths(number: f64) -> f64 {
    format!("{number:.2}").parse().unwrap_or(number)
}

/// Displays a number and its noun, as in "1 page" or "12,000 pages". Give the noun in the singular,
/// or an empty string for the number alone.
pub struct Count<N>(pub N, pub &'static str);

impl<N: Copy + TryInto<u64>> fmt::Display for Count<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.0.try_into().unwrap_or(u64::MAX);
        let digits = number.to_string();
        for (position, digit) in digits.char_indices() {
            let starts_group = position > 0 && (digits.len() - position).is_multiple_of(3);
            write!(f, "{}{digit}", if starts_group { "," } else { "" })?;
        }
        match self.1 {
            "" => Ok(()),
            noun if number == 1 => write!(f, " {noun}"),
            noun if noun.ends_with('x') => write!(f, " {noun}es"),
            noun if noun.ends_with("try") => write!(f, " {}ies", &noun[..noun.len() - 1]),
            noun => write!(f, " {noun}s"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_use_postgres_units() {
        assert_eq!("10MB".parse(), Ok(Size(10 << 20)));
        assert_eq!(" 1.5 gb".parse(), Ok(Size(3 << 29)));
        assert_eq!(["0".parse(), "100B".parse()], [Ok(Size(0)), Ok(Size(100))]);
        assert!("100".parse::<Size>().is_err());
        assert!("-1MB".parse::<Size>().is_err());
        assert!("1,5GB".parse::<Size>().is_err());
        let shown = [0, 1023, 8192, 950 << 20, 4300 << 20].map(|n| Size(n).to_string());
        assert_eq!(shown, ["0 B", "1023 B", "8.0 kB", "950 MB", "4.2 GB"]);
    }

    #[test]
    fn counts_are_grouped_and_agree_with_their_noun() {
        assert_eq!(Count(1, "page").to_string(), "1 page");
        assert_eq!(Count(1_234_567, "index").to_string(), "1,234,567 indexes");
        assert_eq!(Count(2, "entry").to_string(), "2 entries");
    }
}
