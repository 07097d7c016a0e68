//! The command line.

use m3db_operator::operator::flags::Flags;

fn flags(line: &str) -> Result<Flags, String> {
    Flags::from_arguments(format!("m3db-operator {line}").split_whitespace().map(Into::into))
        .map_err(|error| error.to_string())
}

#[test]
fn the_go_operators_flags_take_one_dash_or_two() {
    let line = "-namespace m3 -kubecfg-file=k -masterhost h -proxy -debug=true -devel=false -human-time";
    for line in [line.to_owned(), format!(" {line}").replace(" -", " --")] {
        let it = flags(&line).unwrap();
        assert_eq!(
            (it.watched_namespace(), it.kubecfg_file.as_deref(), it.masterhost.as_deref()),
            (Some("m3"), Some("k"), Some("h"))
        );
        assert_eq!((it.proxy, it.debug, it.devel, it.human_time), (true, true, false, true));
    }
}

#[test]
fn by_default_it_takes_a_lease_and_manages_every_namespace() {
    let it = flags("").unwrap();
    assert_eq!((it.watched_namespace(), it.leader_elect, it.proxy), (None, true, false));
    assert!(!flags("-leader-elect=false").unwrap().leader_elect);
    assert!(flags("-namspace m3").unwrap_err().contains("--namespace"));
}
