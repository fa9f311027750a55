//! Every text that warpsmith reads is UTF-8.

/// Names the cause where a parser would only stumble over the first character. Windows PowerShell's `>` writes UTF-16.
pub fn refuse_utf16(text: &[u8]) -> Result<(), &'static str> {
    match text {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=0x7E, 0, 1..=0x7E, 0, ..] | [0, 1..=0x7E, 0, 1..=0x7E, ..] => {
            Err("the text is UTF-16; save it as UTF-8")
        }
        _ => Ok(()),
    }
}
