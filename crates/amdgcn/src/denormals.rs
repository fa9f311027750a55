//! What a function's `denormal-fp-math` attributes ask of the MODE register.

use warpsmith_ir::Prototype;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Denormals {
    keeps_inputs: bool,
    keeps_results: bool,
    /// Whether the function runs in whatever mode its caller left.
    pub is_dynamic: bool,
}

impl Denormals {
    pub const KEPT: Self = Self { keeps_inputs: true, keeps_results: true, is_dynamic: false };

    pub fn of_float(prototype: &Prototype) -> Self {
        prototype.string("denormal-fp-math-f32").map_or_else(|| Self::of_others(prototype), Self::parse)
    }

    /// Those of `half` and `double`.
    pub fn of_others(prototype: &Prototype) -> Self {
        prototype.string("denormal-fp-math").map_or(Self::KEPT, Self::parse)
    }

    /// The hardware keeps a flushed number's sign, so `positive-zero`, which only permits flushing, keeps denormals.
    fn parse(modes: &str) -> Self {
        let (results, inputs) = modes.split_once(',').unwrap_or((modes, modes));
        Self {
            keeps_inputs: inputs != "preserve-sign",
            keeps_results: results != "preserve-sign",
            is_dynamic: [results, inputs].contains(&"dynamic"),
        }
    }

    /// As two bits of `FP_DENORM` (RDNA3 ISA, "Denormalized and Rounding Modes").
    pub fn field(self) -> u32 {
        u32::from(self.keeps_inputs) | u32::from(self.keeps_results) << 1
    }
}
