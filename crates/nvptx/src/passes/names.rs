//! Renames the symbols that PTX cannot spell or keeps for itself. Other modules get the same new name for the same
//! old one, so they still link.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Module, Prototype, Result, Symbol, SymbolData};

use crate::Nvptx;

/// The identifiers that ptxas will not let a module declare.
const RESERVED: [&str; 6] = ["_", "$", "A7", "WARP_SZ", "function_name", "inlined_at"];

fn is_identifier_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

fn is_valid(name: &str) -> bool {
    name.bytes().all(is_identifier_part)
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && !RESERVED.contains(&name)
}

/// A dot becomes `_$_`, as in LLVM; any other byte keeps its value in the name, so different names stay different.
fn respell(name: &str) -> String {
    let mut spelled = String::with_capacity(name.len() + 8);
    for byte in name.strip_prefix('\u{1}').unwrap_or(name).bytes() {
        match byte {
            _ if is_identifier_part(byte) => spelled.push(byte.into()),
            b'.' => spelled.push_str("_$_"),
            _ => spelled.push_str(&format!("_${byte:02X}")),
        }
    }
    match spelled.as_str() {
        "" => "__unnamed".into(),
        _ if is_valid(&spelled) => spelled,
        _ => format!("_$_{spelled}"),
    }
}

pub fn run(module: &mut Module, _: &Nvptx) -> Result<()> {
    let is_printed = |data: &SymbolData| !data.is_absent() && !data.is_reserved();
    let mut invalid: Vec<Symbol> = module
        .symbols
        .iter()
        .filter(|(_, data)| is_printed(data) && !is_valid(&data.name))
        .map(|(symbol, _)| symbol)
        .collect();
    if invalid.is_empty() {
        return Ok(());
    }
    // The names that other modules see get the first pick.
    invalid.sort_by_key(|&symbol| module.symbols[symbol].linkage.is_local());
    let mut taken: FxHashSet<Box<str>> =
        module.symbols.values().filter(|data| is_printed(data)).map(|data| data.name.clone()).collect();
    let mut tries = FxHashMap::<String, u32>::default();
    for symbol in invalid {
        let stem = respell(&module.symbols[symbol].name);
        let mut name = stem.clone();
        while !taken.insert(name.as_str().into()) {
            let number = tries.entry(stem.clone()).or_default();
            *number += 1;
            name = format!("{stem}_{number}");
        }
        if module.symbols[symbol].prototype().is_some_and(Prototype::is_kernel) {
            module
                .warnings
                .push(format!("PTX cannot spell the kernel {}, so it is called {name}", module.display(symbol)));
        }
        module.symbols[symbol].name = name.into();
    }
    Ok(())
}

/// A number that tells this module from others, for the names that must be unique in a whole program (FNV-1a).
pub fn fingerprint(module: &Module) -> u64 {
    let names = module.symbols.values().flat_map(|data| data.name.bytes());
    module
        .source_name
        .bytes()
        .chain(names)
        .fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}
