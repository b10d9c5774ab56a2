//! The constants that Thumb-2's integer instructions can encode, so that no rule makes another.

/// A shifted operand's field has the kind of shift in its low bits, from 1 to 4.
const KIND_BITS: u32 = 3;

/// A byte shifted left, or repeated in alternate bytes or in all.
pub(super) fn is_modified_immediate(value: i64) -> bool {
    let bits = value as u32;
    let [low, second, ..] = bits.to_le_bytes().map(u32::from);
    bits == 0
        || bits >> bits.trailing_zeros() < 256
        || [low * 0x0001_0001, second * 0x0100_0100, low * 0x0101_0101].contains(&bits)
}

/// `first` and `second` are the operands `imm` and `imm2`. True of an opcode that is not listed here.
pub(super) fn can_encode(opcode: &str, first: i64, second: i64) -> bool {
    let within = |least, most| (least..=most).contains(&first);
    match opcode.strip_prefix("t2").unwrap_or_default() {
        "LSLri" | "RORri" => within(1, 31),
        "LSRri" | "ASRri" | "PKHTB" => within(1, 32),
        "PKHBT" => within(0, 31),
        "ADDri12" | "SUBri12" => within(0, 4095),
        "LDRDi8" | "STRDi8" => within(-1020, 1020) && first % 4 == 0,
        // The mask has ones around the field.
        "BFI" | "BFC" => {
            let field = !(first as u32);
            field != 0 && field.leading_zeros() + field.count_ones() + field.trailing_zeros() == 32
        }
        "MOVCClsl" | "MOVCCror" => within(1, 31),
        "MOVCClsr" | "MOVCCasr" => within(1, 32),
        name if name.ends_with("i12") => within(0, 4095),
        "MOVi16" | "MOVCCi16" => within(0, 0xffff),
        "SBFX" | "UBFX" => first >= 0 && second >= 0 && first.saturating_add(second) < 32,
        "SSAT" | "USAT" => within(0, 31) && (0..64).contains(&second) && second != 32,
        "MOVi" | "MVNi" | "MOVCCi" | "MVNCCi" => is_modified_immediate(first),
        name if name.starts_with("SXT") || name.starts_with("UXT") => within(0, 3),
        name if name.len() == 5 && name.ends_with("ri") => is_modified_immediate(first),
        name if name.len() == 5 && name.ends_with("rs") => {
            matches!(
                (first & ((1 << KIND_BITS) - 1), first >> KIND_BITS),
                (1..=4, 1..=31) | (1 | 3, 32)
            )
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::can_encode;

    #[test]
    fn each_kind_of_field_has_its_limits() {
        for (opcode, good, bad) in [
            ("t2ANDri", [0x3fc00, 0], [0x101, 0]),
            ("t2ORRri", [0x5a00_5a00, 0], [0x5a00_5b00, 0]),
            ("t2EORrs", [2 | 5 << 3, 0], [0, 0]),
            ("t2LSLri", [31, 0], [32, 0]),
            ("t2UBFX", [8, 23], [8, 24]),
            ("t2SSAT", [15, 47], [15, 32]),
            ("t2SXTAH", [3, 0], [8, 0]),
        ] {
            assert!(
                can_encode(opcode, good[0], good[1]) && !can_encode(opcode, bad[0], bad[1]),
                "{opcode}"
            );
        }
    }
}
