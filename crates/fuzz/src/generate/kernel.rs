//! The outline of a case: its settings, the kernel's parameters, and the memory that every thread starts with.

use warpsmith_ir::{DataLayout, Type, Types};

use super::places::{CONSTANT, GLOBAL, SHARED};
use super::writer::join;
use super::{Function, Generator, Index, Place, STATEMENTS, Value};
use crate::case::{ALIAS_OFFSET, INPUT_BYTES, INPUT_STRIDE, MAX_THREADS, OUTPUT_BYTES, SCRATCH_BYTES, Settings};
use crate::dice::Dice;
use crate::listing::{KERNEL, Listing};

/// Each generation at which some instruction appears.
const PROCESSORS: [u32; 20] = [20, 30, 32, 35, 50, 53, 60, 61, 70, 75, 80, 80, 86, 89, 90, 90, 100, 103, 120, 121];

/// Triples, and how their data layouts size pointers.
const POINTERS: [(&str, &str); 5] = [
    ("nvptx64", "p6:32:32"),
    ("nvptx64", "p6:32:32"),
    ("nvptx64", "p6:32:32"),
    ("nvptx64", "p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32"),
    ("nvptx", "p:32:32-p6:32:32-p7:32:32"),
];

/// Each thread's share of shared memory.
const SHARED_BYTES: u32 = 64;

pub fn kernel(seed: u64) -> (Settings, Listing) {
    let dice = Dice::new(seed);
    let (sm, (triple, pointers)) = (dice.pick(&PROCESSORS), dice.pick(&POINTERS));
    let settings = Settings {
        arch: format!("sm_{sm}"),
        level: dice.pick(&[0, 1, 2, 3, 3, 3]),
        blocks: dice.pick(&[1, 1, 2]),
        threads: dice.pick(&[3, 4, 4, 5, 6, 7, 8, 8, 12, MAX_THREADS]),
        data: seed,
    };
    let layout = format!("e-{pointers}-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64");
    let odds = |&(odds, statement)| std::iter::repeat_n(statement, (odds * dice.pick(&[0, 1, 1, 4])) as usize);
    let mut generator = Generator {
        statements: STATEMENTS.iter().flat_map(odds).chain([STATEMENTS[0].1]).collect(),
        budget: dice.within(8..=40),
        dice,
        types: Types::new(DataLayout::parse(&layout).expect("the layout is well formed")),
        sm,
        palette: Vec::new(),
        depth: 0,
        listing: Listing::default(),
        names: 0,
        sections: 1,
        declared: Default::default(),
        helpers: Vec::new(),
        next_output: 0,
        next_counter: 0,
        function: Function { is_uniform: true, ..Function::new(KERNEL, Type::VOID, 1, "%entry".into()) },
    };
    generator
        .module_line(KERNEL, format!("target datalayout = \"{layout}\"\ntarget triple = \"{triple}-nvidia-cuda\"\n"));
    generator.choose_palette();
    generator.write_kernel(settings.threads);
    (settings, generator.listing)
}

impl Generator {
    fn write_kernel(&mut self, threads: u32) {
        let mut header = Vec::new();
        let [input, output, scratch, alias] = [("%in", "readonly "), ("%out", ""), ("%scratch", ""), ("%alias", "")]
            .map(|(name, access)| {
                let ty = Type::pointer(self.dice.pick(&[0, GLOBAL]));
                let unique = self.dice.maybe(2, if matches!(name, "%in" | "%out") { "noalias " } else { "" });
                header.push(format!(
                    "{ty} {unique}{}{}{name}",
                    self.dice.maybe(2, access),
                    self.dice.maybe(2, "align 16 ")
                ));
                self.value(ty, name.into())
            });
        header.push("ptr %counters".into());
        let by_value = Vec::from_iter((0..self.dice.below(4)).filter_map(|_| self.kernel_param(&mut header)));
        self.open_function(format!("define ptx_kernel void {KERNEL}({})", join(header)));

        let [thread, block_size, block] =
            [("%thread", "tid"), ("%threads", "ntid"), ("%block", "ctaid")].map(|(name, register)| {
                let call = self.intrinsic_call(&format!("nvvm.read.ptx.sreg.{register}.x"), &[], Type::I32, &[]);
                self.owned_by(name, format_args!("{name} = {call}"));
                self.value(Type::I32, name.into())
            });
        let first = self.binary("mul", &block, &block_size);
        let id = self.binary("add", &first, &thread);
        let mut share = |pointer: &Value, stride, size, align, is_writable| {
            Place::new(self.offset(pointer, stride, &id, true), size, align, is_writable, GLOBAL)
        };
        let places = [
            share(&input, INPUT_STRIDE, INPUT_BYTES, 32, false),
            share(&scratch, SCRATCH_BYTES, SCRATCH_BYTES, 32, true),
            share(&alias, SCRATCH_BYTES, SCRATCH_BYTES - ALIAS_OFFSET, 16, true),
        ];
        self.function.output = Some(share(&output, OUTPUT_BYTES, OUTPUT_BYTES, 32, true));
        self.function.places.extend(places.into_iter().chain(by_value));
        self.function.indices.push(Index::up_to(thread.clone(), threads - 1));
        if self.dice.flip() {
            self.shared_memory(&thread);
        }
        (0..self.dice.below(3)).for_each(|_| self.table());
        self.dice.shuffle(&mut self.function.places[1..]);

        self.statements(self.budget);
        self.close_function();
    }

    /// Adds a parameter, and returns its place if it is a copy in memory.
    fn kernel_param(&mut self, header: &mut Vec<String>) -> Option<Place> {
        let name = self.fresh("%p");
        if self.dice.one_in(4) {
            let ty = self.word_aligned_type(self.dice.within(1..=12));
            header.push(format!("ptr byval({}) align 4 {name}", self.spell(ty)));
            return Some(self.by_value_place(name, ty, self.dice.one_in(3)));
        }
        let ty = Some(self.any_type()).filter(|&ty| ty.is_int() || self.is_loadable(ty) && self.size(ty) > 0);
        let value = self.exact_value(ty.unwrap_or(Type::I32), name);
        header.push(value.to_string());
        self.publish(value);
        None
    }

    fn shared_memory(&mut self, thread: &Value) {
        let name = "@shared";
        let ty = format!("[{MAX_THREADS} x [{SHARED_BYTES} x i8]]");
        self.module_line(name, format!("{name} = internal addrspace({SHARED}) global {ty} undef, align 16"));
        let pointer = match self.dice.flip() {
            true => self.value(Type::pointer(SHARED), name.into()),
            false => self.value(Type::PTR, format!("addrspacecast (ptr addrspace({SHARED}) {name} to ptr)")),
        };
        let place = Place::new(self.offset(&pointer, SHARED_BYTES, thread, true), SHARED_BYTES, 16, true, SHARED);
        self.fill_from_input(&place, name);
        self.function.places.push(place);
    }

    /// A variable that is only read.
    fn table(&mut self) {
        let (name, space, element) =
            (self.fresh("@table"), self.dice.pick(&[0, GLOBAL, CONSTANT, CONSTANT]), self.memory_type(16));
        let element = if self.types.size(element) == self.types.store_size(element) { element } else { Type::I16 };
        let ty = self.types.array(element, self.dice.within(4..=12).into()).expect("it is small");
        let (align, kind) = (self.dice.pick(&[1, 4, 16]), self.dice.pick(&["internal", "internal", ""]));
        let mutability = self.dice.pick(&["constant", "constant", "global"]);
        self.module_line(
            &name,
            format!("{name} = {kind} addrspace({space}) {mutability} {}, align {align}", self.constant(ty)),
        );
        let place = Place::new(self.value(Type::pointer(space), name), self.size(ty), align, false, space.max(GLOBAL));
        self.function.places.push(place);
    }
}
