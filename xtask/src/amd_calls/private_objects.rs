//! Random kernels reach their stack objects and `byval` arguments through flat pointers, which LLVM does not allow on AMD.
//! This puts them in the private address space, as clang does. It relies on the generator's one instruction a line.

use std::fmt::Write;

const BY_VALUE: &str = "ptr byval(";
const AFTER_TYPE: &str = ") align 4 ";

/// Replaces each `byval` argument or parameter of a line by what `respell` makes of its type and its name.
fn map_by_value(line: &str, mut respell: impl FnMut(&str, &str) -> String) -> String {
    let mut pieces = line.split(BY_VALUE);
    let mut mapped = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (ty, rest) = piece.split_once(AFTER_TYPE).expect("the generator aligns each to a word");
        let (name, rest) = rest.split_at(rest.find([',', ')']).unwrap_or(rest.len()));
        mapped += &(respell(ty, name) + rest);
    }
    mapped
}

/// The function being rewritten. New objects belong at the start of its entry block.
#[derive(Default)]
struct Body {
    objects: String,
    code: String,
    copies: usize,
}

impl Body {
    /// Copies an object to a new private one, and returns that.
    fn copy(&mut self, ty: &str, from: &str) -> String {
        self.copies += 1;
        let name = format!("%copy{}", self.copies);
        _ = writeln!(self.objects, "  {name} = alloca {ty}, align 4, addrspace(5)");
        _ = writeln!(self.code, "  {name}.bytes = load {ty}, {from}, align 4");
        _ = writeln!(self.code, "  store {ty} {name}.bytes, ptr addrspace(5) {name}, align 4");
        name
    }

    fn cast(&mut self, flat: &str, private: &str) {
        _ = writeln!(self.code, "{flat} = addrspacecast ptr addrspace(5) {private} to ptr");
    }

    fn header(&mut self, line: &str) -> String {
        map_by_value(line, |ty, name| {
            let passed = format!("{name}.passed");
            if line.contains("amdgpu_kernel") {
                let copy = self.copy(ty, &format!("ptr addrspace(4) {passed}"));
                self.cast(name, &copy);
                return format!("ptr addrspace(4) byref({ty}) align 4 {passed}");
            }
            self.cast(name, &passed);
            format!("ptr addrspace(5) byval({ty}) align 4 {passed}")
        })
    }

    fn instruction(&mut self, line: &str) {
        if let Some((name, object)) = line.split_once(" = alloca ") {
            _ = writeln!(self.code, "{name}.private = alloca {object}, addrspace(5)");
            self.cast(name, &format!("{name}.private"));
        } else if !line.contains("@llvm.lifetime.") {
            let line = map_by_value(line, |ty, name| {
                format!("ptr addrspace(5) byval({ty}) align 4 {}", self.copy(ty, &format!("ptr {name}")))
            });
            _ = writeln!(self.code, "{line}");
        }
    }
}

pub fn rewrite(ir: &str) -> String {
    let mut module = String::new();
    let mut lines = ir.lines();
    while let Some(line) = lines.next() {
        if !line.starts_with("define ") {
            _ = writeln!(module, "{line}");
            continue;
        }
        let mut body = Body::default();
        let header = body.header(line);
        let entry = lines.next().unwrap_or_default();
        for line in lines.by_ref().take_while(|&line| line != "}") {
            body.instruction(line);
        }
        _ = writeln!(module, "{header}\n{entry}\n{}{}}}", body.objects, body.code);
    }
    module
}
