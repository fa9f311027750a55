//! The constraints of inline assembly: "Inline Asm Constraint String" in LLVM's "Language Reference".

/// Where an operand may be. Of several alternatives, a named register is taken first, and then a VGPR.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Location<'a> {
    Named(&'a str),
    /// Or an AGPR, which the allocator chooses for itself.
    Vgpr,
    Sgpr,
    /// In the registers of the output with this number.
    Tied(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Constraint<'a> {
    pub location: Option<Location<'a>>,
    pub takes_constants: bool,
}

impl<'a> Constraint<'a> {
    pub fn parse(text: &'a str) -> Self {
        let codes = text.trim_start_matches(['=', '&', '%']);
        let named = codes.split_once('{').and_then(|(_, rest)| Some(rest.split_once('}')?.0));
        // `^VA` is one code, for a VGPR or an AGPR.
        let letters = codes.replace("^VA", "v");
        let location = match named {
            _ if codes.starts_with('*') => None,
            Some(name) => Some(Location::Named(name)),
            None if let Some(output) = codes.split('|').find_map(|code| code.parse().ok()) => {
                Some(Location::Tied(output))
            }
            None if letters.contains(['v', 'a']) => Some(Location::Vgpr),
            None => letters.contains(['s', 'r']).then_some(Location::Sgpr),
        };
        Self { location, takes_constants: named.is_none() && letters.contains(['i', 'n', 'I', 'J', 'A', 'B', 'C']) }
    }

    pub fn is_scalar(self) -> bool {
        match self.location {
            Some(Location::Named(name)) => name.starts_with('s'),
            location => location == Some(Location::Sgpr),
        }
    }
}
