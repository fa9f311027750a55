//! Wraps machine code in the least that makes a loadable code object.

use serde_json::{Value, json};

use crate::Gpu::{self, *};

/// Addresses, which are also offsets in the file. The descriptor is followed by a pointer to the code.
const DESCRIPTOR: u64 = 0x400;
const POINTER: u64 = 0x440;
const CODE: u64 = 0x500;

/// One kernel named `k`, with 16 VGPRs. It gets a pointer to its arguments in `s[0:1]`, and its block's
/// index in `s15`.
pub struct Kernel {
    pub code: Vec<u8>,
    pub flags: u64,
    pub lds: u64,
    pub scratch: u64,
    pub rsrc1: u64,
    pub rsrc2: u64,
    pub rsrc3: u64,
    pub properties: u64,
    pub args: Value,
}

/// Little-endian numbers, each with its size.
fn record(fields: &[(u64, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(value, size)| value.to_le_bytes().into_iter().take(size)).collect()
}

/// Returns where the bytes went, and their size.
fn append(file: &mut Vec<u8>, bytes: &[u8]) -> [u64; 2] {
    file.resize(file.len().next_multiple_of(8), 0);
    file.extend(bytes);
    [file.len() - bytes.len(), bytes.len()].map(|number| number as u64)
}

impl Kernel {
    pub const KEEPS_F32_SUBNORMALS: u64 = 3 << 16;
    pub const IEEE: u64 = 1 << 23;
    pub const WAVE32: u64 = 1 << 10;
    pub const DYNAMIC_STACK: u64 = 1 << 11;

    pub fn new(gpu: Gpu, code: Vec<u8>) -> Kernel {
        // CDNA has XNACK and SRAM ECC set to "any", 24 SGPRs, and 8 AGPRs.
        let flags = [0x2c, 0x53f, 0x54c, 0x54f, 0x36, 0x41, 0x48, 0x549][gpu as usize];
        let (registers, wave32) = match gpu {
            Gfx900 => (2 << 6 | 3, 0),
            Gfx90a | Gfx942 | Gfx950 => (2 << 6 | 2, 0),
            _ => (1, Self::WAVE32),
        };
        Kernel {
            code,
            flags,
            lds: 512,
            scratch: 16,
            rsrc1: Self::IEEE | 1 << 21 | 3 << 18 | Self::KEEPS_F32_SUBNORMALS | registers,
            rsrc2: 1 << 7 | 15 << 1 | 1,
            rsrc3: 3,
            properties: wave32 | 1 << 3,
            args: json!([{ ".offset": 0, ".size": 8, ".value_kind": "global_buffer" }]),
        }
    }

    /// For RDNA. A lane mask is encoded by its first register, so the code stays as it is.
    pub fn with_waves_of_64(self) -> Kernel {
        Kernel { properties: self.properties & !Self::WAVE32, rsrc1: self.rsrc1 | 3, ..self }
    }

    fn note(&self) -> Vec<u8> {
        let kernel = json!({
            ".name": "k", ".symbol": "k.kd", ".args": self.args, ".kernarg_segment_size": 32,
            ".group_segment_fixed_size": self.lds, ".private_segment_fixed_size": self.scratch,
            ".wavefront_size": if self.properties & Self::WAVE32 == 0 { 64 } else { 32 }, ".max_flat_workgroup_size": 512,
        });
        let metadata = rmp_serde::to_vec(&json!({ "amdhsa.kernels": [kernel] })).unwrap();
        [record(&[(7, 4), (metadata.len() as u64, 4), (32, 4)]), b"AMDGPU\0\0".into(), metadata].concat()
    }

    pub fn code_object(&self) -> Vec<u8> {
        let sizes = record(&[(self.lds, 4), (self.scratch, 4), (32, 8), (CODE - DESCRIPTOR, 8)]);
        let settings = record(&[(self.rsrc3, 4), (self.rsrc1, 4), (self.rsrc2, 4), (self.properties, 8)]);
        let mut file = [vec![0; DESCRIPTOR as usize], sizes, vec![0; 20], settings].concat();
        file.resize(CODE as usize, 0);

        let symbol = |name, kind, at, size| record(&[(name, 4), (kind, 2), (1, 2), (at, 8), (size, 8)]);
        let code = append(&mut file, &self.code);
        let note = append(&mut file, &self.note());
        let names = append(&mut file, b"\0k\0k.kd\0");
        let symbols = [vec![0; 24], symbol(1, 0x12, CODE, code[1]), symbol(3, 0x11, DESCRIPTOR, 64)];
        let symbols = append(&mut file, &symbols.concat());
        let relocations = append(&mut file, &record(&[(POINTER, 8), (13, 8), (CODE, 8)]));

        let section = |kind, [at, size]: [u64; 2], link| {
            record(&[(0, 4), (kind, 4), (2, 8), (0, 8), (at, 8), (size, 8), (link, 8), (8, 8), (24, 8)])
        };
        let sections = [vec![0; 64], section(3, names, 0), section(11, symbols, 1), section(4, relocations, 2)];
        let [sections, _] = append(&mut file, &sections.concat());
        let segment = |kind, flags, [at, size]: [u64; 2]| {
            record(&[(kind, 4), (flags, 4), (at, 8), (at, 8), (at, 8), (size, 8), (size, 8), (4, 8)])
        };
        let headers = [
            b"\x7fELF\x02\x01\x01\x40\x04\0\0\0\0\0\0\0".into(),
            record(&[(3, 2), (224, 2), (1, 4), (0, 8), (64, 8), (sections, 8), (self.flags, 4)]),
            record(&[(64, 2), (56, 2), (3, 2), (64, 2), (4, 2), (1, 2)]),
            segment(1, 4, [DESCRIPTOR, CODE - DESCRIPTOR]),
            segment(1, 5, code),
            segment(4, 4, note),
        ]
        .concat();
        file[..headers.len()].copy_from_slice(&headers);
        file
    }
}
