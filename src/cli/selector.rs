//! Label selectors, as kubectl's `-l` takes them.

use kube::core::{Expression, Selector};
use regex_lite::Regex;

const FORMS: &str = "write key=value, key!=value, key, !key, 'key in (a,b)' or 'key notin (a,b)', with commas between";

/// An empty one is refused: it would select everything, and is usually a variable that was not set.
pub fn parse(text: &str) -> Result<Selector, &'static str> {
    let term = r"^\s*(?:!\s*([\w./-]+)|([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w\s.,-]+)\))?)\s*(?:$|,\s*(\S))";
    let (term, mut rest, mut expressions) = (Regex::new(term).map_err(|_| FORMS)?, text, Vec::new());
    loop {
        let found = term.captures(rest).ok_or(FORMS)?;
        let part = |index| found.get(index).map_or("", |it| it.as_str());
        let values = part(6).split(',').map(|value| value.trim().into()).collect();
        expressions.push(match (part(2).to_owned(), part(3), part(5)) {
            (key, ..) if key.is_empty() => Expression::DoesNotExist(part(1).into()),
            (key, _, "in") => Expression::In(key, values),
            (key, _, "notin") => Expression::NotIn(key, values),
            (key, "", _) => Expression::Exists(key),
            (key, "!=", _) => Expression::NotEqual(key, part(4).into()),
            (key, ..) => Expression::Equal(key, part(4).into()),
        });
        match found.get(7) {
            Some(next) => rest = &rest[next.start()..],
            None => return Ok(expressions.into_iter().collect()),
        }
    }
}
