//! The registry as users read it: in `SHOW FUNCTIONS`, `DESCRIBE FUNCTION` and the manual.

use super::registry::Family;
use super::signature::Signature;
use super::{FAMILIES, aggregate, nested};

/// One form of a function.
#[derive(Clone, Debug)]
pub struct Description {
    pub family: &'static str,
    /// Its name, then its aliases.
    pub names: Vec<&'static str>,
    /// The parameters in parentheses, and the result type if it is always the same.
    pub signature: &'static str,
    pub summary: &'static str,
}

/// Every form of every function, family by family.
pub fn reference() -> Vec<Description> {
    describe(FAMILIES)
        .chain(nested::other_functions())
        .chain(describe(aggregate::FAMILIES))
        .collect()
}

pub(super) fn describe<Bind>(families: &[Family<Bind>]) -> impl Iterator<Item = Description> {
    families.iter().flat_map(|&(family, builtins)| {
        builtins.iter().map(move |builtin| Description {
            family,
            names: Signature::parse(builtin.signature).names,
            signature: builtin.signature.trim_start_matches(|c| c != '('),
            summary: builtin.summary,
        })
    })
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use itertools::Itertools;

    use super::*;

    const MARKER: &str = "<!-- What follows is generated from the registry. -->\n";

    fn tables() -> String {
        let mut text = String::new();
        for (family, functions) in &reference().into_iter().chunk_by(|function| function.family) {
            write!(text, "\n## {family}\n\n| Function | Result |\n|---|---|\n").unwrap();
            for Description { names, signature, summary, .. } in functions {
                let aliases = names[1..].iter().map(|alias| format!("`{alias}`")).join(", ");
                let also = if aliases.is_empty() { aliases } else { format!(" Also {aliases}.") };
                let cells = [format!("`{}{signature}`", names[0]), format!("{summary}{also}")];
                let row = cells.map(|cell| cell.replace('|', r"\|")).join(" | ");
                writeln!(text, "| {row} |").unwrap();
            }
        }
        text
    }

    #[test]
    fn the_manual_lists_the_registry() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let (introduction, listed) = manual.split_once(MARKER).unwrap();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(path, [introduction, MARKER, &tables()].concat()).unwrap();
        }
        assert!(listed == tables(), "docs/functions.md is stale: run this test with UPDATE_DOCS=1");
    }
}
