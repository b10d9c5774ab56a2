//! The optional extensions that opcodes belong to, which LLVM's descriptions of them leave out.

use crate::machine::OpcodeInfo;

/// A feature, and how the names of its opcodes begin.
type ExtensionRow = (&'static str, &'static str);

/// Opcodes of ARM code, whose Thumb-2 twins have `t2` in front.
const INTEGER: [ExtensionRow; 2] = [
    ("crc", "CRC32"),
    (
        "dsp",
        "PKH QADD QASX QD QSAX QSUB SADD SASX SEL SHADD SHASX SHSAX SHSUB SMLAB SMLAD SMLALB SMLALD SMLALT \
         SMLAT SMLAW SMLS SMM SMUAD SMULB SMULT SMULW SMUSD SSAT16 SSAX SSUB SXTA SXTB16 UADD UASX UH UMAAL \
         UQ USAD USAT16 USAX USUB UXTA UXTB16",
    ),
];

const OTHERS: [ExtensionRow; 14] = [
    ("hwdiv", "t2SDIV t2UDIV"),
    ("hwdiv-arm", "SDIV UDIV"),
    ("aes", "AES"),
    ("sha2", "SHA1 SHA256"),
    ("bf16", "BF16 VBF16 VMMLA"),
    ("dotprod", "VSDOT VUDOT"),
    ("i8mm", "VSMMLA VUMMLA VUSMMLA VUSDOT VSUDOT"),
    ("fp16fml", "VFMALD VFMALQ VFMSLD VFMSLQ"),
    ("fp16", "VCVTBHS VCVTBSH VCVTTHS VCVTTSH VCVTf2h VCVTh2f"),
    ("v8.1a", "VQRDML"),
    ("v8.3a", "VCADD VCMLA VJCVT"),
    (
        "fp-armv8d16sp",
        "VCVTA VCVTM VCVTN VCVTP VCVTBD VCVTBHD VCVTTD VCVTTHD VFP_VM NEON_VM VRINT VSEL",
    ),
    ("vfp4d16sp", "VFMA VFMS VFNM"),
    ("vfp3d16sp", "FCONST"),
];

/// The features that the opcode needs, beyond the unit that runs it.
pub(super) fn needed(info: &OpcodeInfo) -> impl Iterator<Item = &'static str> {
    let name = info.text;
    let of = |name: &'static str| {
        move |(feature, starts): ExtensionRow| {
            starts.split(' ').any(|start| name.starts_with(start)).then_some(feature)
        }
    };
    let integer = INTEGER.into_iter().filter_map(of(name.trim_start_matches("t2")));
    let is_half = match (info.has_tag("vfp"), info.has_tag("neon")) {
        (true, _) => {
            name.ends_with('H') && !name.starts_with("VCVTB") && !name.starts_with("VCVTT")
        }
        (_, true) => ["hd", "hq", "f16"].iter().any(|end| name.ends_with(end)),
        _ => false,
    };
    let moves_half = ["VLDRH", "VSTRH", "VMOVRH"].contains(&name);
    let half = is_half.then_some(if moves_half { "fpregs16" } else { "fullfp16" });
    integer.chain(OTHERS.into_iter().filter_map(of(name))).chain(half)
}
