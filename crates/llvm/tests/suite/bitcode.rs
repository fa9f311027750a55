//! Bitcode reads as its text does.

use warpsmith_llvm::LazyModule;

use crate::support::*;

const BITCODE: &[u8] = include_bytes!("../fixtures/language.bc");
const TYPED_BITCODE: &[u8] = include_bytes!("../fixtures/typed.bc");

#[test]
fn bitcode_reads_as_its_text() {
    assert_eq!(print(BITCODE), print(LANGUAGE));
}

#[test]
fn typed_pointers_read_as_their_text() {
    assert_eq!(print(TYPED_BITCODE), print(include_str!("../fixtures/typed.ll")));
}

#[test]
fn a_wrapper_is_looked_through() {
    let header = [0x0B17_C0DE, 0, 20, BITCODE.len() as u32, 0].map(u32::to_le_bytes);
    assert_eq!(print([header.as_flattened(), BITCODE, &[0; 12]].concat()), print(BITCODE));
}

#[test]
fn bodies_and_metadata_are_loaded_on_request() {
    let mut lazy = LazyModule::open(BITCODE, &options()).unwrap();
    assert_eq!((lazy.module().functions().count(), lazy.module().metadata.nodes.len()), (0, 0));

    let [control, variable] = ["control", "text"].map(|name| lazy.module().find(name).unwrap());
    for symbol in [control, control, variable] {
        lazy.load(symbol).unwrap();
    }
    assert!(lazy.module().functions().map(|function| function.symbol).eq([control]));

    lazy.load_all().unwrap();
    assert_eq!(warpsmith_llvm::print_module(&lazy.into_module()), print(BITCODE));
}

#[test]
fn damaged_bitcode_is_survived() {
    survive_damage(BITCODE);
    survive_damage(TYPED_BITCODE);
    assert!(read(&BITCODE[..BITCODE.len() / 2]).unwrap_err().message.contains("malformed bitcode"));
}
