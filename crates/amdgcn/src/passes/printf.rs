//! `amdgpu-printf-runtime-binding`: OpenCL's `printf`, which the host formats once the kernel has ended.
//!
//! Each format goes into the code object's metadata, with a number and the sizes of its arguments. A call reserves room
//! in the runtime's buffer, and leaves that number and the arguments there. The buffer starts with two dwords: how many
//! bytes after them are taken, and its size. See `amdhsa.printf` in LLVM's "User Guide for AMDGPU Backend", and
//! `__printf_alloc` in ROCm's device libraries.

use std::fmt::Write;

use smallvec::smallvec;
use warpsmith_ir::{
    Access, Align, Builder, CastOp, Flags, Function, IntPredicate, MdNode, Module, Op, Ordering, Result, Scope, Type,
    Value, ensure, error,
};
use warpsmith_passes::analysis::split_offset;
use warpsmith_passes::image::Image;

use super::intrinsics::Declared;
use crate::{Amdgcn, space};

/// The named metadata that lists the formats.
pub const FORMATS: &str = "llvm.printf.fmts";
const HEADER_BYTES: u64 = 8;
const CONVERSIONS: &str = "cdieEfFgGaAosuxXp";

/// Where among the hidden arguments the buffer's address is.
pub fn buffer_offset(target: &Amdgcn) -> u32 {
    if target.code_object_version == 4 { 24 } else { 72 }
}

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let Some(printf) = module.find("printf").filter(|&symbol| !module.symbols[symbol].is_definition()) else {
        return Ok(());
    };
    let hidden_arguments = Declared::new(module, "implicitarg.ptr", Type::pointer(space::CONSTANT), &[]);
    module.edit_functions(|module, function| {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            function.resolve_operands(call);
            if function.callee(call) != Some(printf) {
                continue;
            }
            let record = record(module, function, call).map_err(|error| error.at(call))?;
            let b = &mut Builder::before(function, &module.types, call);
            let hidden = hidden_arguments.call(b, module, &[]);
            let slot = b.offset(hidden, buffer_offset(target).into());
            let buffer = b.load(Type::pointer(space::GLOBAL), slot, Access::plain(Align::covering(8)), Flags::empty());
            let is_written = write_record(b, buffer, &record);
            let is_lost = b.not(is_written);
            let status = b.sext(is_lost, Type::I32);
            function.replace(call, status);
        }
        Ok(())
    })
}

/// The text that a pointer into a constant points to.
fn literal(module: &Module, function: &Function, pointer: Value) -> Option<Vec<u8>> {
    let (base, offset) = split_offset(function, pointer);
    let mut text = match function[base].op {
        Op::Cast { op: CastOp::AddrSpaceCast, arg } => literal(module, function, arg)?,
        Op::Symbol(symbol) if offset >= 0 => {
            let variable = module.symbols[symbol].variable().filter(|variable| variable.constant)?;
            Image::of(module, variable.initializer?).ok()?.bytes
        }
        _ => return None,
    };
    text.drain(..usize::try_from(offset).ok()?.min(text.len()));
    text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
    Some(text)
}

/// The letter that ends each of a format's conversions.
fn conversions(format: &str) -> Vec<char> {
    let specifications = format.split("%%").flat_map(|part| part.split('%').skip(1));
    specifications.filter_map(|text| text.chars().find(|&letter| CONVERSIONS.contains(letter))).collect()
}

/// Lists a call's format, and returns the values to write: its number, and then the arguments in whole dwords.
fn record(module: &mut Module, function: &mut Function, call: Value) -> Result<Vec<Value>> {
    let operands = function.operands(call).to_vec();
    ensure!(function.ty(call) == Type::I32 && operands.len() > 1, "printf takes a format, and gives an i32");
    let format = literal(module, function, operands[1]).ok_or_else(|| error!("printf's format must be a literal"))?;
    let format = String::from_utf8(format).map_err(|_| error!("printf's format must be UTF-8"))?;
    let arguments: Vec<(Value, char)> = operands[2..].iter().copied().zip(conversions(&format)).collect();
    let number = module.metadata.named(FORMATS).len() + 1;
    let mut entry = format!("{number}:{}:", arguments.len());
    let mut record = vec![function.constant(Type::I32, number as u128)];
    for (argument, conversion) in arguments {
        let parts = passed(module, function, call, argument, conversion)?;
        _ = write!(entry, "{}:", parts.iter().map(|&part| module.types.size(function.ty(part))).sum::<u64>());
        record.extend(parts);
    }
    for character in format.chars() {
        match character {
            '\x07' => entry.push_str("\\a"),
            '\x08' => entry.push_str("\\b"),
            '\x0B' => entry.push_str("\\v"),
            '\x0C' => entry.push_str("\\f"),
            '\n' => entry.push_str("\\n"),
            '\r' => entry.push_str("\\r"),
            ':' => entry.push_str("\\72"),
            other => entry.push(other),
        }
    }
    let metadata = &mut module.metadata;
    let text = metadata.nodes.push(MdNode::String(entry.into()));
    let node = metadata.nodes.push(MdNode::Tuple { distinct: false, items: [Some(text)].into() });
    match metadata.named.iter_mut().find(|(name, _)| **name == *FORMATS) {
        Some(list) => list.1.push(node),
        None => metadata.named.push((FORMATS.into(), vec![node])),
    }
    Ok(record)
}

/// What stands for one argument in the buffer.
fn passed(
    module: &Module,
    function: &mut Function,
    call: Value,
    argument: Value,
    conversion: char,
) -> Result<Vec<Value>> {
    let ty = function.ty(argument);
    ensure!(ty.is_data() && !ty.is_aggregate(), "printf cannot print a {}", module.types.display(ty));
    if conversion == 's' {
        let mut text =
            literal(module, function, argument).ok_or_else(|| error!("printf's `%s` takes only a literal"))?;
        text.resize((text.len() + 1).next_multiple_of(4), 0);
        let dwords = text.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
        return Ok(dwords.map(|dword| function.constant(Type::I32, dword.into())).collect());
    }
    if module.types.size(ty).is_multiple_of(4) {
        return Ok(vec![argument]);
    }
    let b = &mut Builder::before(function, &module.types, call);
    let bits = b.reinterpret(argument, ty.with_element(Type::int(ty.lane_bits())));
    Ok(vec![b.resize(bits, ty.with_element(Type::I32), !"ouxX".contains(conversion))])
}

/// Returns whether the buffer had room.
fn write_record(b: &mut Builder, buffer: Value, record: &[Value]) -> Value {
    let plain = Access::plain(Align::covering(4));
    let relaxed = Access { ordering: Ordering::Monotonic, scope: Scope::Agent, ..plain };
    let bytes: u64 = record.iter().map(|&value| b.types.size(b.ty(value))).sum();
    let size_field = b.offset(buffer, 4);
    let size = b.load(Type::I32, size_field, plain, Flags::empty());
    let first_guess = b.load(Type::I32, buffer, relaxed, Flags::empty());
    let no = b.constant(Type::I1, 0);
    let reserved = b.repeat(&[first_guess, no], |b, carried| {
        let taken = carried[0];
        let record_bytes = b.like(taken, bytes.into());
        let header_bytes = b.like(taken, HEADER_BYTES.into());
        let now_taken = b.add(taken, record_bytes);
        let end = b.add(now_taken, header_bytes);
        let fits = b.icmp(IntPredicate::Ule, end, size);
        let attempt = b.when_else(fits, &[taken, no], |b| {
            let (found, is_swapped) = b.cmpxchg([buffer, taken, now_taken], relaxed, relaxed.ordering, Flags::empty());
            smallvec![found, b.not(is_swapped)]
        });
        (smallvec![attempt[0], fits], attempt[1])
    });
    b.when(reserved[1], |b| {
        let taken = b.zext(reserved[0], Type::I64);
        let start = b.ptr_add(buffer, taken, 1, Flags::empty());
        let mut offset = HEADER_BYTES;
        for &value in record {
            let place = b.offset(start, offset);
            b.store(value, place, plain, Flags::empty());
            offset += b.types.size(b.ty(value));
        }
    });
    reserved[1]
}
