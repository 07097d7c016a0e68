//! The one expression that the stand-in knows: `max(A) - max(B)`, where a selector may have one `=~"x|y"`.

/// For each side, the selectors with equality matchers that it stands for.
pub fn parse(query: &str) -> Option<[Vec<String>; 2]> {
    let (left, right) = query.strip_prefix("max(")?.strip_suffix(')')?.split_once(") - max(")?;
    Some([alternatives(left)?, alternatives(right)?])
}

fn alternatives(selector: &str) -> Option<Vec<String>> {
    let Some((before, rest)) = selector.split_once("=~\"") else { return Some(vec![selector.into()]) };
    let (pattern, after) = rest.split_once('"')?;
    Some(pattern.split('|').map(|value| format!("{before}=\"{value}\"{after}")).collect())
}
