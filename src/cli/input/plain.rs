//! Unquoted words that kubectl, which reads YAML 1.1, and our parser would not make the same thing of.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

fn pattern(text: &str) -> Option<Regex> {
    Regex::new(&format!("^({text})$")).ok()
}

/// As a key, kubectl turns each into the text of its meaning: `on` becomes `true`, and `010` becomes `8`.
static RESPELT_KEY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let words = "[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|True|TRUE|False|FALSE|~|[Nn]ull|NULL";
    pattern(&format!(
        r"{words}|-0|[-+]?0[0-9xobXOB_][0-9a-fA-F_]*|\+[0-9_]+|[-+]?[0-9][0-9_]*(_[0-9_]*|\.[0-9_]*([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)|[-+]?\.[0-9]+"
    ))
});
/// A number that looks octal and is not, or whose underscores our parser does not take.
static ODD_NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(r"[-+]?(0[0-9_]*[89][0-9_]*|[0-9][0-9_]*(__[0-9_]*|_[0-9]*\.[0-9_]*|\.[0-9]*_[0-9_]*|_))")
});

/// To kubectl `tRue` is text.
fn is_oddly_cased(word: &str) -> bool {
    let is_keyword = ["true", "false", "yes", "no", "on", "off", "null"].iter().any(|it| word.eq_ignore_ascii_case(it));
    is_keyword && word.bytes().skip(1).any(|it| it.is_ascii_uppercase()) && word != word.to_ascii_uppercase()
}

pub(super) fn doubt(word: &str, is_key: bool) -> Option<String> {
    let (what, rule) = if is_key { ("key", &RESPELT_KEY) } else { ("value", &ODD_NUMBER) };
    let problem =
        || format!("kubectl does not read the {what} {word} as it is written; put it in quotes, or respell it");
    (rule.as_ref()?.is_match(word) || (!is_key && is_oddly_cased(word))).then(problem)
}

/// kubectl sends `1.0` and `1e3` as whole numbers.
pub(super) fn make_whole(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 9e18);
            whole.into_iter().for_each(|it| *value = (it as i64).into());
        }
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(fields) => fields.values_mut().for_each(make_whole),
        _ => {}
    }
}
