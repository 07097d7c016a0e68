//! `-l`, as kubectl reads it.

use std::collections::BTreeMap;

use kube::core::SelectorExt;
use m3db_operator::cli::selector::parse;

#[test]
fn each_form_selects_as_in_kubectl() {
    let labels =
        BTreeMap::from([("env", "test"), ("example.com/team", "a-1"), ("in", "")].map(|(k, v)| (k.into(), v.into())));
    let selects = |text| parse(text).expect(text).matches(&labels);
    for text in [
        "env=test",
        "env == test",
        "env!=prod",
        "other!=x",
        "in",
        "in=",
        "!other",
        "env in (prod, test),example.com/team notin (b)",
    ] {
        assert!(selects(text), "{text}");
    }
    for text in ["env=tes", "env!=test", "!env", "env notin (test)", "other in (a)", "env=test, other"] {
        assert!(!selects(text), "{text}");
    }
}

#[test]
fn one_that_is_not_whole_is_refused() {
    for text in ["", " ", ",", "env=test,", "=a", "env=a b", "env in ()", "env in (a", "!env=a", "env=a&watch=1", "é"]
    {
        assert!(parse(text).is_err(), "{text}");
    }
}
