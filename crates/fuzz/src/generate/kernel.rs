//! The outline of a case: its settings, the kernel's parameters, and the memory that every thread starts with.

use warpsmith_ir::{DataLayout, Type, Types};

use super::indices::Index;
use super::places::{CONSTANT, GLOBAL, Place, SHARED};
use super::values::Value;
use super::writer::join;
use super::{Function, Generator, STATEMENTS};
use crate::Target;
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

const FORCED_CALLS: u32 = 3;

const AMD_LAYOUT: &str = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-\
    v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1";

const R600_LAYOUT: &str = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1";

/// Flags that force spilling and long branches, and one in how many kernels gets each.
const AMD_STRESSES: [(u32, &str); 3] =
    [(8, "-amdgpu-max-registers=48"), (3, "-amdgpu-max-registers=20"), (8, "-amdgpu-s-branch-bits=7")];

pub fn kernel(target: Target, seed: u64) -> (Settings, Listing) {
    let dice = Dice::new(seed);
    let sm = dice.pick(&PROCESSORS);
    let (triple, pointers) = dice.pick(&POINTERS);
    let wave_size = match target {
        Target::Amdgcn(arch) | Target::AmdgcnWithCalls(arch)
            if !arch.starts_with("gfx1") || arch.contains("wavefrontsize64") =>
        {
            64
        }
        _ => 32,
    };
    let mut settings = Settings {
        arch: format!("sm_{sm}"),
        level: dice.pick(&[0, 1, 2, 3, 3, 3]),
        blocks: dice.pick(&[1, 1, 2]),
        threads: dice.pick(&[3, 4, 4, 5, 6, 7, 8, 8, 12, MAX_THREADS.min(wave_size + 8)]),
        data: seed,
        flags: Vec::new(),
    };
    let (triple, layout) = match target {
        Target::Nvptx => {
            (format!("{triple}-nvidia-cuda"), format!("e-{pointers}-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"))
        }
        Target::Amdgcn(arch) | Target::AmdgcnWithCalls(arch) => {
            let (processor, features) = crate::split_features(arch);
            settings.arch = processor.into();
            if !features.is_empty() {
                settings.flags.push(format!("-mattr={}", features.replace(':', ",")));
            }
            settings
                .flags
                .extend(AMD_STRESSES.iter().filter(|&&(odds, _)| dice.one_in(odds)).map(|&(_, flag)| flag.into()));
            ("amdgcn-amd-amdhsa".into(), AMD_LAYOUT.into())
        }
        Target::R600(arch) => {
            settings.arch = arch.into();
            ("r600--".into(), R600_LAYOUT.into())
        }
    };
    let odds = |&(odds, statement)| std::iter::repeat_n(statement, (odds * dice.pick(&[0, 1, 1, 4])) as usize);
    let mut generator = Generator {
        statements: STATEMENTS.iter().flat_map(odds).chain([STATEMENTS[0].1]).collect(),
        budget: dice.within(8..=40),
        dice,
        types: Types::new(DataLayout::parse(&layout).expect("the layout is well formed")),
        sm: (target == Target::Nvptx).then_some(sm),
        is_r600: matches!(target, Target::R600(_)),
        suits_llc: matches!(target, Target::AmdgcnWithCalls(_)),
        threads: settings.threads,
        wave_size,
        palette: Vec::new(),
        depth: 0,
        listing: Listing::default(),
        names: 0,
        sections: 1,
        declared: Default::default(),
        helpers: Vec::new(),
        next_output: 0,
        next_counter: 0,
        next_mailbox: 0,
        function: Function { is_uniform: true, ..Function::new(KERNEL, Type::VOID, 1, "%entry".into()) },
    };
    generator.module_line(KERNEL, format!("target datalayout = \"{layout}\"\ntarget triple = \"{triple}\"\n"));
    generator.choose_palette();
    generator.write_kernel(if generator.suits_llc { FORCED_CALLS } else { 0 });
    (settings, generator.listing)
}

impl Generator {
    fn write_kernel(&mut self, calls: u32) {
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
        header.push(format!("ptr {}%counters", self.dice.maybe(2, "align 16 ")));
        let by_value = Vec::from_iter((0..self.dice.below(4)).filter_map(|_| self.kernel_param(&mut header)));
        let convention = if self.sm.is_some() { "ptx_kernel" } else { "amdgpu_kernel" };
        // Only a small work-group leaves a wave a second bank of VGPRs.
        let is_bounded = self.sm.is_none() && !self.is_r600 && self.threads.is_multiple_of(8);
        let bound = if is_bounded { r#" "amdgpu-flat-work-group-size"="1,128""# } else { "" };
        self.open_function(format!("define {convention} void {KERNEL}({}){bound}", join(header)));

        let [thread, block_size, block] = self.ids();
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
        self.function.indices.push(Index::up_to(thread.clone(), self.threads - 1));
        // A load is most likely to be made a scalar one while nothing has been written yet.
        if self.dice.one_in(8) {
            self.removable(self.dice.pick(&[Self::read_then_write, Self::broadcast, Self::signal]));
        }
        if self.dice.flip() {
            self.shared_memory(&thread);
        }
        for _ in 0..self.dice.below(3) {
            self.table();
        }
        self.dice.shuffle(&mut self.function.places[1..]);

        // Statements between the calls leave values that must outlive them.
        for left in (1..=calls).rev() {
            self.statements(self.budget / (2 * left + 1));
            self.removable(Self::call);
        }
        self.statements(self.budget);
        self.close_function();
    }

    /// The thread's id, the size of its block and the block's id.
    fn ids(&mut self) -> [Value; 3] {
        let sources = match self.sm {
            Some(_) => ["tid", "ntid", "ctaid"].map(|register| format!("nvvm.read.ptx.sreg.{register}.x")),
            None if self.is_r600 => ["tidig", "local.size", "tgid"].map(|name| format!("r600.read.{name}.x")),
            None => ["workitem.id.x", "dispatch.ptr", "workgroup.id.x"].map(|name| format!("amdgcn.{name}")),
        };
        [0, 1, 2].map(|index| {
            let name = ["%thread", "%threads", "%block"][index];
            let source = &sources[index];
            if source.ends_with("ptr") {
                let call = self.intrinsic_call(source, &[], Type::pointer(CONSTANT), &[]);
                self.owned_by(name, format_args!("%packet = {call}"));
                self.owned_by(name, "%sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4");
                self.owned_by(name, "%size = load i16, ptr addrspace(4) %sizes");
                self.owned_by(name, "%threads = zext i16 %size to i32");
            } else {
                let call = self.intrinsic_call(source, &[], Type::I32, &[]);
                self.owned_by(name, format_args!("{name} = {call}"));
            }
            self.value(Type::I32, name.into())
        })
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
        let name = self.fresh("@table");
        let space = self.dice.pick(&[0, GLOBAL, CONSTANT, CONSTANT]);
        let element = self.memory_type(16);
        let element = if self.types.size(element) == self.types.store_size(element) { element } else { Type::I16 };
        let ty = self.types.array(element, self.dice.within(4..=12).into()).expect("it is small");
        let align = self.dice.pick(&[1, 4, 16]);
        let kind = self.dice.pick(&["internal", "internal", ""]);
        let mutability = self.dice.pick(&["constant", "constant", if self.is_r600 { "constant" } else { "global" }]);
        self.module_line(
            &name,
            format!("{name} = {kind} addrspace({space}) {mutability} {}, align {align}", self.constant(ty)),
        );
        let place = Place::new(self.value(Type::pointer(space), name), self.size(ty), align, false, space.max(GLOBAL));
        self.function.places.push(place);
    }
}
