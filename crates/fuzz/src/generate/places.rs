//! Pointers to memory that is safe to access, and the ways of deriving one from another.

use warpsmith_ir::Type;

use super::Generator;
use super::values::Value;

pub const GLOBAL: u32 = 1;
pub const SHARED: u32 = 3;
pub const CONSTANT: u32 = 4;
pub const LOCAL: u32 = 5;

/// A pointer to `size` bytes. If they can be written, the whole words around them are allocated too.
#[derive(Clone)]
pub struct Place {
    pub pointer: Value,
    pub size: u32,
    pub align: u32,
    pub is_writable: bool,
    /// The address space that a generic pointer is known to point into.
    pub home: Option<u32>,
}

impl Place {
    pub fn new(pointer: Value, size: u32, align: u32, is_writable: bool, home: u32) -> Self {
        Place { pointer, size, align, is_writable, home: Some(home) }
    }

    /// The same guarantees for another pointer.
    pub fn through(&self, pointer: Value) -> Self {
        Place { pointer, ..*self }
    }

    /// What holds for a pointer that is either of two.
    pub fn either(&self, other: &Place, pointer: Value) -> Self {
        Place {
            pointer,
            size: self.size.min(other.size),
            align: self.align.min(other.align),
            is_writable: self.is_writable && other.is_writable,
            home: self.home.filter(|_| self.home == other.home),
        }
    }
}

/// The alignment that is left after adding any multiple of `offset`.
pub fn align_after(align: u32, offset: u32) -> u32 {
    1 << (align | offset).trailing_zeros()
}

impl Generator {
    pub fn place(&self) -> Place {
        self.dice.pick_late(self.function.places.iter()).expect("the input is always in scope").clone()
    }

    pub fn writable_place(&self) -> Option<Place> {
        self.dice.pick_late(self.function.places.iter().filter(|place| place.is_writable)).cloned()
    }

    /// `pointer + index * stride`. A flag is given only if the sum stays inside the object.
    pub fn offset(&mut self, pointer: &Value, stride: u32, index: &Value, is_inside: bool) -> Value {
        let element = match stride {
            1 | 2 | 4 | 8 => format!("i{}", 8 * stride),
            _ => format!("[{stride} x i8]"),
        };
        let flags = if is_inside { self.dice.pick(&["", "inbounds ", "inbounds ", "inbounds nuw "]) } else { "" };
        self.define(pointer.ty, format_args!("getelementptr {flags}{element}, {pointer}, {index}"))
    }

    pub fn part(&mut self, place: &Place, offset: u32, size: u32) -> Place {
        let stride = self.dice.pick(&[1, align_after(8, offset)]);
        let index = self.number(self.dice.pick(&[Type::I32, Type::I64]), offset / stride);
        let pointer =
            if offset == 0 { place.pointer.clone() } else { self.offset(&place.pointer, stride, &index, true) };
        Place { pointer, size, align: align_after(place.align, offset), ..*place }
    }

    /// An offset at which `size` bytes fit, mostly one that suits them and that other accesses use too.
    fn choose_offset(&self, room: u32, size: u32) -> u32 {
        let slack = room - size;
        let offset = self.dice.below(if self.dice.flip() { slack.min(24) } else { slack } + 1);
        if self.dice.one_in(6) { offset } else { offset - offset % size.next_power_of_two().min(16) }
    }

    pub fn constant_part(&mut self, place: &Place, size: u32) -> Place {
        self.part(place, self.choose_offset(place.size, size), size)
    }

    /// Some `size` bytes of a place, at a constant or a computed offset.
    pub fn any_part(&mut self, place: &Place, size: u32) -> Place {
        if self.dice.flip() { self.constant_part(place, size) } else { self.elements(place, size, 1).remove(0) }
    }

    /// `count` neighbouring elements of `size` bytes at a computed offset, each addressed as `base[index + n]`.
    pub fn elements(&mut self, place: &Place, size: u32, count: u32) -> Vec<Place> {
        // One scaled by whole groups lets the alignment of a group be known.
        let group = self.dice.pick(&[1, count]);
        let mut index = self.index(((place.size / size - count) / group).min(100 / group));
        if group > 1 {
            index = self.scale(&index, group);
        }
        let mut whole = index.clone();
        whole.span += count - 1;
        let is_extended = index.value.ty != Type::I64 && !self.dice.one_in(3);
        let signed = !is_extended || self.dice.flip();
        // A sum that wraps where it matters is first brought back into range.
        let bias = if whole.least(signed).is_none() || self.dice.flip() { -whole.low } else { 0 };
        whole.low += bias;
        let least = whole.least(signed).expect("the interval starts at zero, or does not wrap");

        let start = self.choose_offset(place.size, (whole.span + 1) * size);
        let correction = i128::from(start) - least * i128::from(size);
        let is_inside = least >= 0 && correction >= 0;
        let base = match correction {
            0 => place.pointer.clone(),
            _ => self.offset(&place.pointer, 1, &self.number(Type::I64, correction), is_inside),
        };
        let step = if index.span == 0 { 0 } else { size << index.zeros };
        let element = |n: u32| {
            let index = self.displace(&index, bias + i128::from(n));
            let index = if is_extended { self.extend(&index, Type::I64, signed) } else { index };
            let pointer = self.offset(&base, size, &index.value, is_inside);
            Place { pointer, size, align: align_after(align_after(place.align, step), start + n * size), ..*place }
        };
        (0..count).map(element).collect()
    }

    /// An alloca with nothing in it yet.
    pub fn alloca(&mut self, ty: Type, align: u32) -> Value {
        let name = self.fresh("%a");
        self.line(self.function.section, &name, format!("  {name} = alloca {}, align {align}", self.spell(ty)));
        self.value(Type::PTR, name)
    }

    pub fn stack_object(&mut self) {
        let words = self.dice.pick(&[1, 2, 2, 4, 4, 6, 8, 16]);
        let align = self.dice.pick(&[4, 8, 16]);
        let ty = self.word_aligned_type(words);
        let pointer = self.alloca(ty, align);
        let size = 4 * words;
        let length = self.number(Type::I64, size);
        let no = self.number(Type::I1, 0);
        let place = Place::new(pointer, size, align, true, LOCAL);
        match self.dice.below(3) {
            0 => {
                let byte = self.operand(Type::I8);
                let call = self.intrinsic_call(
                    "memset",
                    &[Type::PTR, Type::I64],
                    Type::VOID,
                    &[&place.pointer, &byte, &length, &no],
                );
                self.owned_by(&place.pointer.name, call);
            }
            1 => self.fill_from_input(&place, &place.pointer.name),
            _ => {
                for offset in (0..size).step_by(4) {
                    let word = self.exact_operand(self.dice.pick(&[Type::I32, Type::F32]));
                    let slot = self.part(&place, offset, 4);
                    self.owned_by(&place.pointer.name, format_args!("store {word}, {}, align 4", slot.pointer));
                }
            }
        }
        self.function.places.push(place);
    }

    /// A type of exactly so many 32-bit words, with no padding.
    pub fn word_aligned_type(&mut self, words: u32) -> Type {
        let (lane, per_word) = self.dice.pick(&[(Type::I8, 4), (Type::I16, 2), (Type::I32, 1), (Type::F32, 1)]);
        let is_struct = self.dice.one_in(3) && words > 1;
        let array = self.types.array(lane, (per_word * (words - u32::from(is_struct))).into());
        array
            .and_then(|array| if is_struct { self.types.structure(&[Type::I32, array], false) } else { Ok(array) })
            .expect("it is small")
    }

    /// Initializes a place, for as long as `owner` is needed.
    pub fn fill_from_input(&mut self, place: &Place, owner: &str) {
        let source = self.constant_part(&self.function.places[0].clone(), place.size);
        let call = self.copy_call("memcpy", place, &source, &self.number(Type::I32, place.size));
        self.owned_by(owner, call);
    }

    pub fn inner_pointer(&mut self) {
        let place = self.place();
        let inner = self.any_part(&place, self.dice.pick(&[4, 8, 16, 32]).min(place.size));
        self.function.places.push(inner);
    }

    pub fn in_space(&mut self, place: &Place, space: u32) -> Place {
        let ty = Type::pointer(space);
        if place.pointer.ty == ty {
            place.clone()
        } else {
            place.through(self.cast("addrspacecast", &place.pointer, ty))
        }
    }

    pub fn cast_pointer(&mut self) {
        let place = self.place();
        let cast = self.in_space(&place, place.home.filter(|_| place.pointer.ty == Type::PTR).unwrap_or(0));
        self.function.places.push(cast);
    }

    /// Two places whose pointers have one type.
    pub fn two_places(&mut self) -> [Place; 2] {
        let places = [self.place(), self.place()];
        if places[0].pointer.ty == places[1].pointer.ty { places } else { places.map(|place| self.in_space(&place, 0)) }
    }

    pub fn selected_pointer(&mut self) {
        let [a, b] = self.two_places();
        self.replaceable(|this| {
            let condition = this.condition();
            let pointer = this.select(&condition, &a.pointer, &b.pointer);
            this.function.places.push(a.either(&b, pointer.clone()));
            Some((pointer.name, a.pointer.name))
        });
    }

    pub fn merged_pointer(&mut self) {
        let [a, b] = self.two_places();
        self.replaceable(|this| {
            let condition = this.condition();
            let side = this.label();
            let join = this.label();
            let head = this.branch(&condition, &side, &join);
            this.begin(&side);
            this.divergently(Self::interlude);
            let tail = this.jump(&join);
            this.begin(&join);
            let pointer = this.phi(a.pointer.ty, [(&a.pointer, &head), (&b.pointer, &tail)]);
            this.function.places.push(a.either(&b, pointer.clone()));
            Some((pointer.name, a.pointer.name))
        });
    }

    /// A pointer that has been through memory, an integer, a vector or a struct.
    pub fn laundered_pointer(&mut self) {
        let [a, b] = self.two_places();
        let ty = a.pointer.ty;
        self.replaceable(|this| {
            let pointer = match this.dice.below(4) {
                0 => {
                    let slot = this.alloca(ty, 8);
                    this.owned_by(&slot.name, format_args!("store {}, {slot}, align 8", b.pointer));
                    this.define(ty, format_args!("load {ty}, {slot}, align 8"))
                }
                1 => {
                    let address = this.cast("ptrtoint", &b.pointer, Type::I64);
                    this.cast("inttoptr", &address, ty)
                }
                2 => {
                    let pair = ty.vector(2);
                    let lane = this.index(1);
                    let lane = this.displace(&lane, -lane.low).value;
                    let half = this.define(pair, format_args!("insertelement {pair} poison, {}, i32 0", a.pointer));
                    let both = this.define(pair, format_args!("insertelement {half}, {}, i32 1", b.pointer));
                    this.define(ty, format_args!("extractelement {both}, {lane}"))
                }
                _ => {
                    let pair = this.types.structure(&[Type::I8, ty], false).expect("a pair is within every limit");
                    let whole = this.define(pair, format_args!("insertvalue {}, {}, 1", this.poison(pair), b.pointer));
                    this.extract(&whole, 1)
                }
            };
            this.function.places.push(a.either(&b, pointer.clone()));
            Some((pointer.name, a.pointer.name))
        });
    }

    /// The order or distance of two pointers into one place, which do not depend on where it lies.
    pub fn pointer_comparison(&mut self) {
        let place = self.place();
        let a = self.any_part(&place, 1).pointer;
        let b = self.any_part(&place, 1).pointer;
        let result = if self.dice.flip() {
            self.compare(self.dice.pick(&["eq", "ne", "ult", "uge"]), &a, &b)
        } else {
            let ty = self.dice.pick(&[Type::I16, Type::I32, Type::I64]);
            let a = self.cast("ptrtoint", &a, ty);
            let b = self.cast("ptrtoint", &b, ty);
            self.binary("sub", &a, &b)
        };
        self.publish(result);
    }
}
