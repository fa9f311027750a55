//! The ids by which everything refers to everything else. Each indexes one arena, and any number of side tables.

/// Defines id types, each with the prefix that it prints with.
#[macro_export]
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        $crate::entity_impl!($name, $prefix);
    )*};
}

ids! {
    /// A parameter, constant or instruction of one function. An instruction's id is its result.
    Value "v";
    /// A basic block of one function.
    Block "block";
    /// A function, variable or alias of a module.
    Symbol "symbol";
    /// A constant of a module, in an initializer or in metadata.
    Const "const";
    /// A metadata node.
    Md "md";
    /// The name under which metadata is attached, such as `tbaa`.
    MdKind "kind";
    /// An interned list of metadata attachments.
    Attachments "attachments";
    /// The type, convention and attributes that calls share.
    CallSite "site";
    /// A piece of inline assembly.
    Asm "asm";
}
