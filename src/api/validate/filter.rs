//! The grammar of a rule's filter. A coordinator drops the whole rule set if it cannot parse one of them.

use std::collections::BTreeSet;

/// An error continues a sentence that names the field.
pub(super) fn check(filter: &str) -> Result<(), String> {
    let mut labels = BTreeSet::new();
    for pair in filter.split(' ').map(str::trim).filter(|pair| !pair.is_empty()) {
        let (label, pattern) = match pair.split(':').collect::<Vec<_>>()[..] {
            [label, pattern] if !label.is_empty() && !pattern.is_empty() => (label, pattern),
            [_, _, _, ..] => {
                return Err(format!("has {pair:?}; M3 takes one colon in a pair, so write ? for the others"));
            }
            _ => return Err(format!("has {pair:?}; write label:pattern, with spaces between the pairs")),
        };
        if !labels.insert(label) {
            return Err(format!("names the label {label} twice; write {label}:{{one,other}}"));
        }
        check_pattern(pattern).map_err(|why| format!("has the pattern {pattern:?}, {why}"))?;
    }
    if labels.is_empty() { Err("is empty; to match every series, write __name__:*".into()) } else { Ok(()) }
}

fn check_pattern(pattern: &str) -> Result<(), &'static str> {
    let pattern = pattern.strip_prefix('!').unwrap_or(pattern);
    match pattern.split('*').collect::<Vec<_>>()[..] {
        [""] => Err("which negates nothing"),
        [whole] => check_brackets(whole),
        [start, end] => check_brackets(start).and(check_brackets(end)),
        ["", inner, ""] if !inner.is_empty() && !inner.contains(['?', '[', '{']) => Ok(()),
        _ => Err("and M3 takes one *, or one at each end of plain text"),
    }
}

fn check_brackets(mut text: &str) -> Result<(), &'static str> {
    while let Some(open) = text.find(['[', '{']) {
        let is_range = text[open..].starts_with('[');
        let closed = text[open + 1..].split_once(if is_range { ']' } else { '}' });
        let (inner, rest) =
            closed.filter(|(inner, _)| !inner.is_empty()).ok_or("whose bracket is empty or not closed")?;
        let set = inner.strip_prefix('!').unwrap_or(inner).as_bytes();
        let is_ascending = |range: &[u8]| matches!(range, [first, b'-', last] if first <= last);
        if is_range && set.get(1) == Some(&b'-') && !set.chunks(3).all(is_ascending) {
            return Err("whose ranges must be as in [a-z0-9]");
        }
        text = rest;
    }
    Ok(())
}
