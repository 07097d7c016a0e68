//! Asking a person before something that is hard to take back.

use std::io::{IsTerminal, Write};

use super::failure::{Result, fail};

pub(super) fn by_name(kind: &str, name: &str) -> Result {
    if !std::io::stdin().is_terminal() {
        return fail("there is no terminal to ask on; add --yes if you are sure");
    }
    write!(std::io::stderr(), "Type the {kind}'s name to go on: ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if answer.trim() == name { Ok(()) } else { fail("that is not its name; nothing was changed") }
}
