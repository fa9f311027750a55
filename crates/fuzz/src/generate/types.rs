//! Chooses types, and constants of them.

use num_bigint::BigInt;
use warpsmith_ir::{Aggregate, FloatKind, Type};
use warpsmith_sim::float::{Format, Rounding};

use super::Generator;
use super::values::Value;
use super::writer::join;

pub const COMMON_INTEGERS: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I32, Type::I32, Type::I64];
pub const FLOATS: [Type; 6] = [Type::F16, Type::BF16, Type::F32, Type::F32, Type::F64, Type::F64];
/// The largest value that is loaded or stored whole.
pub const MAX_VALUE_BYTES: u64 = 64;

pub fn format_of(ty: Type) -> Format {
    match ty.float_kind() {
        Some(FloatKind::Half) => Format::F16,
        Some(FloatKind::BFloat) => Format::BF16,
        Some(FloatKind::Single) => Format::F32,
        _ => Format::F64,
    }
}

impl Generator {
    /// Half of all kernels keep to the types of ordinary code, which is where most optimizations apply.
    pub fn choose_palette(&mut self) {
        let is_exotic = self.dice.flip();
        self.palette = vec![Type::I32, self.dice.pick(&COMMON_INTEGERS), self.dice.pick(&[Type::I64, Type::F32])];
        for _ in 0..self.dice.within(1..=4) {
            let scalar = match self.dice.below(if is_exotic { 8 } else { 3 }) {
                0 | 1 => self.dice.pick(&COMMON_INTEGERS),
                2 | 3 => self.pick_type(&FLOATS),
                4 => Type::I1,
                5 => Type::int(self.dice.within(2..=63)),
                6 => Type::int(self.dice.pick(&[24, 48, 65, 72, 96, 127, 128, 128, 128, 192, 256])),
                _ => Type::int(self.dice.within(65..=320)),
            };
            let lanes = if is_exotic {
                self.dice.pick(&[1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 16, 17])
            } else {
                self.dice.pick(&[2, 4])
            };
            let is_vector = self.dice.one_in(if is_exotic { 2 } else { 4 }) && lanes * scalar.lane_bits() <= 512;
            self.palette.push(if is_vector { scalar.vector(lanes) } else { scalar });
        }
    }

    pub fn spell(&self, ty: Type) -> String {
        self.types.display(ty).to_string()
    }

    pub fn size(&self, ty: Type) -> u32 {
        self.types.store_size(ty) as u32
    }

    /// A type of the palette that passes a test, or else one of `fallbacks`.
    pub fn type_where(&self, test: impl Fn(Type) -> bool, fallbacks: &[Type]) -> Type {
        self.dice
            .pick_late(self.palette.iter().copied().filter(|&ty| test(ty)))
            .unwrap_or_else(|| self.dice.pick(fallbacks))
    }

    /// A scalar or vector.
    pub fn plain_type(&self) -> Type {
        self.dice.pick(&self.palette)
    }

    /// An integer or a vector of them.
    pub fn integer_type(&self) -> Type {
        Some(self.plain_type()).filter(|ty| ty.element().is_int()).unwrap_or_else(|| self.dice.pick(&COMMON_INTEGERS))
    }

    pub fn float_type(&self) -> Type {
        self.without_doubles(self.type_where(|ty| ty.element().is_float(), &FLOATS))
    }

    pub fn without_doubles(&self, ty: Type) -> Type {
        if self.is_r600 && ty.element() == Type::F64 { ty.with_element(Type::F32) } else { ty }
    }

    /// One of these types, with `float` for `double` where there is none.
    pub fn pick_type(&self, types: &[Type]) -> Type {
        self.without_doubles(self.dice.pick(types))
    }

    pub fn any_type(&mut self) -> Type {
        if self.dice.one_in(6) { self.aggregate_type(true) } else { self.plain_type() }
    }

    pub fn aggregate_type(&mut self, may_nest: bool) -> Type {
        let count = self.dice.within(1..=3);
        let members = Vec::from_iter((0..count).map(|_| match self.dice.below(12) {
            0 | 1 if may_nest => self.aggregate_type(false),
            2 if may_nest => self.types.structure(&[], false).expect("an empty struct is within every limit"),
            _ => self.plain_type(),
        }));
        match self.dice.one_in(3) {
            true => self.types.array(members[0], count.into()),
            false => self.types.structure(&members, self.dice.one_in(4)),
        }
        .expect("a few small members are within every limit")
    }

    pub fn members(&self, ty: Type) -> Vec<Type> {
        self.types.aggregate(ty).members().collect()
    }

    /// Whether any bytes can be loaded as this type. An odd-sized integer must have been stored as what it is.
    pub fn is_loadable(&self, ty: Type) -> bool {
        match ty.is_aggregate() {
            true => self.members(ty).into_iter().all(|member| self.is_loadable(member)),
            false => ty.lane_bits().is_multiple_of(8),
        }
    }

    /// Whether storing this type defines every byte that it covers.
    pub fn is_dense(&self, ty: Type) -> bool {
        if !ty.is_aggregate() {
            return self.is_loadable(ty);
        }
        let members = self.members(ty);
        members.iter().all(|&member| self.is_dense(member))
            && members.iter().map(|&member| self.size(member)).sum::<u32>() == self.size(ty)
    }

    /// A type that can be stored to any place with `room` bytes, and loaded from it.
    pub fn memory_type(&mut self, room: u32) -> Type {
        let ty = self.any_type();
        let fits = |ty| (1..=room.min(MAX_VALUE_BYTES as u32)).contains(&self.size(ty));
        [ty, self.dice.pick(&COMMON_INTEGERS)].into_iter().find(|&ty| self.is_dense(ty) && fits(ty)).unwrap_or(Type::I8)
    }

    /// A constant with each lane spelled by `lane`.
    pub fn lanes(&self, ty: Type, mut lane: impl FnMut() -> String) -> Value {
        let text = match ty.is_vector() {
            true => format!("<{}>", join((0..ty.lanes()).map(|_| format!("{} {}", ty.element(), lane())))),
            false => lane(),
        };
        self.exact_value(ty, text)
    }

    /// An integer, cut to width, in every lane.
    pub fn number(&self, ty: Type, number: impl Into<BigInt>) -> Value {
        let text = spell_integer(ty.lane_bits(), number.into());
        self.lanes(ty, || text.clone())
    }

    /// A float, rounded to the type, in every lane.
    pub fn real(&self, ty: Type, number: f64) -> Value {
        self.lanes(ty, || spell_float(ty, number))
    }

    pub fn poison(&self, ty: Type) -> Value {
        self.exact_value(ty, "poison".into())
    }

    pub fn constant(&self, ty: Type) -> Value {
        if ty.is_aggregate() {
            let members = join(self.members(ty).into_iter().map(|member| self.constant(member)));
            let text = match self.types.aggregate(ty) {
                _ if self.dice.one_in(5) => "zeroinitializer".into(),
                Aggregate::Array { .. } => format!("[{members}]"),
                Aggregate::Struct { packed: true, .. } => format!("<{{ {members} }}>"),
                Aggregate::Struct { .. } => format!("{{ {members} }}"),
            };
            return self.exact_value(ty, text);
        }
        let lane = || match ty.element().is_int() {
            true => spell_integer(ty.lane_bits(), self.interesting_integer(ty.lane_bits())),
            false => spell_float(ty, self.interesting_float()),
        };
        let splat = self.dice.flip().then(lane);
        self.lanes(ty, || splat.clone().unwrap_or_else(lane))
    }

    pub fn interesting_integer(&self, width: u32) -> BigInt {
        let power = |exponent: u32| BigInt::from(1) << exponent;
        match self.dice.below(10) {
            0 | 1 => (self.dice.below(5) as i32 - 2).into(),
            2 | 3 => (self.dice.below(80) as i32 - 16).into(),
            4 => power(self.dice.below(width)),
            5 => power(self.dice.below(width + 1)) - 1,
            6 => power(self.dice.below(width + 1)) - power(self.dice.below(width)),
            7 => power(width - 1) + (self.dice.below(3) as i32 - 1),
            _ => (0..width.div_ceil(64)).fold(BigInt::ZERO, |high, _| high << 64 | BigInt::from(self.dice.bits())),
        }
    }

    fn interesting_float(&self) -> f64 {
        let magnitude = match self.dice.below(8) {
            0 | 1 => self.dice.pick(&[0.0, 0.0, 1.0, 1.0, 2.0, 0.5]),
            2 => self.dice.pick(&[f64::INFINITY, f64::NAN, 65504.0, 1e-40, 6e-8, 3e38, 1e308, 5e-324]),
            3 => f64::from_bits(u64::from(self.dice.within(1023 - 70..=1023 + 70)) << 52),
            _ => f64::from(self.dice.below(2000)) / self.dice.pick(&[1.0, 2.0, 10.0, 64.0]),
        };
        if self.dice.one_in(3) { -magnitude } else { magnitude }
    }
}

fn spell_integer(width: u32, number: BigInt) -> String {
    let sign = BigInt::from(1) << (width - 1);
    let signed: BigInt = ((number & (&sign * 2 - 1)) ^ &sign) - sign;
    if width == 1 { (signed != BigInt::ZERO).to_string() } else { signed.to_string() }
}

fn spell_float(ty: Type, number: f64) -> String {
    let format = format_of(ty);
    let bits = format.round(number, Rounding::NearestEven);
    match ty.element() {
        Type::F16 => format!("0xH{bits:04X}"),
        Type::BF16 => format!("0xR{bits:04X}"),
        _ if number.is_nan() => "0x7FF8000000000000".into(),
        _ => format!("0x{:016X}", format.to_f64(bits).to_bits()),
    }
}
