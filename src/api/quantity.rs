//! Kubernetes quantities by value: the API server stores `6.8Gi` as `7301444403200m`.

const DECIMAL: [(&str, i32); 10] =
    [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Thousandths, rounded up as the API server does; `None` for a negative, malformed or absurd quantity.
pub fn millis(text: &str) -> Option<u128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut value: u128 = format!("{integer}{fraction}").parse().ok()?;
    let mut exponent = 3 - i32::try_from(fraction.len()).ok()?;
    if let Some(index) = BINARY.iter().position(|name| *name == suffix) {
        value = value.checked_mul(1 << (10 * (index + 1)))?;
    } else if let Some((_, power)) = DECIMAL.iter().find(|(name, _)| *name == suffix) {
        exponent += power;
    } else {
        exponent = exponent.checked_add(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)?;
    }
    let factor = 10u128.checked_pow(exponent.unsigned_abs())?;
    if exponent < 0 { Some(value.div_ceil(factor)) } else { value.checked_mul(factor) }
}

pub fn same(a: &str, b: &str) -> bool {
    a == b || millis(a).is_some_and(|value| Some(value) == millis(b))
}

/// In the largest binary unit that is exact.
pub fn format(millis: u128) -> String {
    let bytes = millis / 1000;
    let mut units = ["Ti", "Gi", "Mi", "Ki"].into_iter().zip([40, 30, 20, 10]);
    let exact = units.find(|(_, bits)| bytes.trailing_zeros() >= *bits);
    exact.map_or_else(|| bytes.to_string(), |(unit, bits)| format!("{}{unit}", bytes >> bits))
}

pub fn bytes(millis: u128) -> Option<u64> {
    (millis / 1000).try_into().ok()
}

/// For people: three figures or so.
pub fn rounded(bytes: u64) -> String {
    let (unit, bits) = [("Ti", 40), ("Gi", 30)].into_iter().find(|(_, bits)| bytes >> bits > 0).unwrap_or(("Mi", 20));
    let amount = bytes as f64 / (1u64 << bits) as f64;
    format!("{amount:.*}{unit}", usize::from(amount < 100.0)).replace(".0", "")
}
