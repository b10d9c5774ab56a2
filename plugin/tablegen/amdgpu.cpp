// AMDGPU's facts. LLVM installs no header for its targets, so the few internals that we read from
// its static libraries are declared here.
#include "tablegen.h"

#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/TargetRegistry.h"

#include <map>

extern "C" {
void LLVMInitializeAMDGPUTargetInfo();
void LLVMInitializeAMDGPUTarget();
void LLVMInitializeAMDGPUTargetMC();
void LLVMInitializeAMDGPUDisassembler();
}

namespace llvm {
namespace AMDGPU {
enum class OpName : unsigned char;
OpName getOperandIdxName(eqmir::MappedOpcode Opcode, short Index);
int getVOPe32(eqmir::MappedOpcode Opcode);
int getSDWAOp(eqmir::MappedOpcode Opcode);
int getDPPOp32(eqmir::MappedOpcode Opcode);
int getDPPOp64(eqmir::MappedOpcode Opcode);
} // namespace AMDGPU
class SIInstrInfo {
public:
  int pseudoToMCOpcode(int Opcode) const;
};
} // namespace llvm

using namespace eqmir;
using namespace llvm;

namespace {

/// LLVM keeps operand names as bare numbers. Each row gives the names of one opcode's operands in
/// order, which names those numbers for every opcode.
const std::pair<const char *, const char *> Witnesses[] = {
    {"V_FMA_F16_gfx9_e64",
     "vdst src0_modifiers src0 src1_modifiers src1 src2_modifiers src2 clamp omod op_sel"},
    {"V_PK_ADD_F16",
     "vdst src0_modifiers src0 src1_modifiers src1 clamp op_sel op_sel_hi neg_lo neg_hi"},
    {"V_ADD_F32_sdwa", "vdst src0_modifiers src0 src1_modifiers src1 clamp omod dst_sel "
                       "dst_unused src0_sel src1_sel"},
    {"V_MOV_B32_dpp", "vdst old src0 dpp_ctrl row_mask bank_mask bound_ctrl"},
    {"V_BITOP3_B32_e64", "vdst src0 src1 src2 bitop3"},
    {"V_MFMA_F32_16X16X4F32_e64", "vdst src0 src1 src2 cbsz abid blgp"},
    {"S_FMAAK_F32", "sdst src0 src1 imm"},
    {"S_SETREG_B32", "sdst simm16"},
    {"S_LOAD_DWORD_IMM", "sdst sbase offset cpol"},
    {"S_STORE_DWORD_IMM", "sdata sbase offset cpol"},
    {"BUFFER_LOAD_DWORD_OFFEN", "vdata vaddr srsrc soffset offset cpol swz"},
    {"GLOBAL_LOAD_SHORT_D16_SADDR", "vdst saddr vaddr offset cpol vdst_in"},
    {"DS_WRITE2_B32", "addr data0 data1 offset0 offset1 gds"},
};

/// The immediates that each of the target's operand types takes, in LLVM's order. A `+` marks the
/// types that take a literal too, and `=` those that are always a literal.
const char *const Kinds[] = {
    "i32+",   "i64+",   "i16+",  "f32+",   "f64+",   "bf16+", "f16+",  "v2bf16+", "v2f16+",
    "splat+", "v2i16+", "none+", "v2i32+", "v2f32+", "i16",   "i32",   "i64",     "bf16",
    "f16",    "f32",    "f64",   "v2i16",  "v2bf16", "v2f16", "-",     "i32=",    "i16=",
    "i64=",   "i32",    "f32",   "f64",    "-",      "-",     "-"};

/// Positions in an instruction's target flags.
const std::pair<unsigned, const char *> Formats[] = {
    {0, "salu"},   {1, "valu"},   {5, "sopk"},   {7, "vop1"},     {8, "vop2"},    {9, "vopc"},
    {10, "vop3"},  {12, "vop3p"}, {13, "interp"}, {14, "sdwa"},   {15, "dpp"},    {16, "trans"},
    {17, "buffer"}, {19, "smem"}, {24, "flat"},  {25, "ds"},      {29, "interp"}, {54, "mai"},
    {55, "dot"},   {56, "scratch"}, {59, "wmma"}, {63, "wmma"}};

constexpr uint64_t Arithmetic = 3, LaneSelecting = 3 << 14;

/// An encoder and a decoder for one variant.
struct Codec {
  std::unique_ptr<MCAsmInfo> Asm;
  std::unique_ptr<MCContext> Context;
  std::unique_ptr<MCCodeEmitter> Encoder;
  std::unique_ptr<MCDisassembler> Decoder;
};

class Amdgpu : public TargetFacts {
  mutable std::map<AMDGPU::OpName, std::string> Names;
  const MCTargetOptions Options;
  std::map<const Variant *, Codec> Codecs;

  /// Only the decoder knows which features an encoding needs, so encode a sample and read it back.
  bool decodes(const Target &TheTarget, const Variant &On, unsigned Opcode) {
    const TargetInstrInfo &Info = *On.Subtarget->getInstrInfo();
    const TargetRegisterInfo &Registers = *On.Subtarget->getRegisterInfo();
    Codec &Tools = Codecs[&On];
    if (!Tools.Asm) {
      Triple TheTriple(triple());
      Tools.Asm.reset(TheTarget.createMCAsmInfo(Registers, TheTriple, Options));
      Tools.Context = makeContext(TheTriple, *Tools.Asm, Registers, *On.Subtarget);
      Tools.Encoder.reset(TheTarget.createMCCodeEmitter(Info, *Tools.Context));
      Tools.Decoder.reset(TheTarget.createMCDisassembler(*On.Subtarget, *Tools.Context));
    }
    MCInst Sample, Decoded;
    Sample.setOpcode(Opcode);
    for (const MCOperandInfo &Operand : Info.get(Opcode).operands()) {
      int Class = Info.getOpRegClassID(Operand);
      Sample.addOperand(Class < 0
                            ? MCOperand::createImm(0)
                            : MCOperand::createReg(Registers.getRegClass(Class)->getRegister(0)));
    }
    SmallVector<char> Code;
    SmallVector<MCFixup> Fixups;
    Tools.Encoder->encodeInstruction(Sample, Code, Fixups, *On.Subtarget);
    uint64_t Size;
    ArrayRef Bytes(reinterpret_cast<const uint8_t *>(Code.data()), Code.size());
    if (Tools.Decoder->getInstruction(Decoded, Size, Bytes, 0, nulls()) == MCDisassembler::Fail)
      return false;
    // Another CPU may use these bits for another operation. A suffix only names an encoding.
    auto Operation = [&](unsigned Number) {
      StringRef Name = Info.getName(Number);
      return Name.take_while([](char Letter) { return !islower(Letter); });
    };
    return Operation(Decoded.getOpcode()) == Operation(Opcode);
  }

public:
  Amdgpu() {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  }

  const char *triple() const override { return "amdgcn-amd-amdhsa"; }

  std::vector<std::string> variants(StringRef Cpu) const override {
    if (Cpu.starts_with("gfx9"))
      return {"wavefrontsize64"};
    if (Cpu.starts_with("gfx1") && !Cpu.starts_with("gfx125") && !Cpu.starts_with("gfx12-5") &&
        !Cpu.starts_with("gfx13") && !Cpu.starts_with("gfx117") && !Cpu.starts_with("gfx11-7"))
      return {"wavefrontsize32", "wavefrontsize64"};
    return {};
  }

  /// Switching off any part of a generation switches off the generation, which src/targets/amdgpu sees.
  std::vector<std::string> optionalFeatures(const Variant &On) const override {
    ArrayRef<SubtargetFeatureKV> All = On.Subtarget->getAllProcessorFeatures();
    FeatureBitset Fixed, Before;
    for (const SubtargetFeatureKV &Feature : All)
      if (is_contained<StringRef>({"gfx9", "gfx10", "gfx11", "gfx12", On.Features}, keyOf(Feature)) &&
          On.Subtarget->hasFeature(Feature.Value))
        Fixed.set(Feature.Value);
    while (Fixed != Before) {
      Before = Fixed;
      for (const SubtargetFeatureKV &Feature : All)
        if (Fixed[Feature.Value])
          Fixed |= Feature.Implies.getAsBitset();
    }
    std::vector<std::string> Optional;
    for (const SubtargetFeatureKV &Feature : All)
      if (On.Subtarget->hasFeature(Feature.Value) && !Fixed[Feature.Value])
        Optional.push_back(keyOf(Feature).str());
    return Optional;
  }

  /// Of the real encodings, only the pairs of dot products are ours to make.
  bool wanted(const MCInstrDesc &Desc, StringRef Name) const override {
    return Desc.isPseudo() || (Name.starts_with("V_DUAL_DOT2C_") && Name.contains("_X_DOT2C_") && !Name.ends_with("_gfx1250"));
  }

  std::string operandName(const MCInstrInfo &Info, unsigned Opcode, unsigned Index) const override {
    if (Names.empty())
      for (unsigned Each = 0; Each < Info.getNumOpcodes(); ++Each)
        for (auto [Witness, Row] : Witnesses)
          if (Info.getName(Each) == Witness) {
            SmallVector<StringRef> Words;
            StringRef(Row).split(Words, ' ');
            for (auto [Position, Word] : enumerate(Words))
              Names[AMDGPU::getOperandIdxName(Each, Position)] = Word.str();
          }
    auto Found = Names.find(AMDGPU::getOperandIdxName(Opcode, Index));
    return Found == Names.end() ? "" : Found->second;
  }

  std::string operandKind(const MCInstrInfo &Info, unsigned Opcode, unsigned Index) const override {
    unsigned Type = Info.get(Opcode).operands()[Index].OperandType;
    const unsigned Number = Type - MCOI::OPERAND_FIRST_TARGET;
    if (Type < MCOI::OPERAND_FIRST_TARGET || is_contained(NewOperandKinds, Number))
      return "-";
    return Kinds[Number - count_if(NewOperandKinds, [&](unsigned New) { return New < Number; })];
  }

  std::vector<std::string> tags(const MCInstrInfo &Info, unsigned Opcode) const override {
    std::vector<std::string> Tags;
    for (auto [Bit, Name] : Formats)
      if (Info.get(Opcode).TSFlags >> Bit & 1)
        Tags.push_back(Name);
    const int Shrunk = AMDGPU::getVOPe32(Opcode), Short = Shrunk < 0 ? Opcode : Shrunk;
    const std::pair<int, const char *> Forms[] = {{Shrunk, "shrinkable"},
                                                  {AMDGPU::getSDWAOp(Short), "to-sdwa"},
                                                  {AMDGPU::getDPPOp32(Short), "to-dpp"},
                                                  {AMDGPU::getDPPOp64(Opcode), "to-long-dpp"}};
    for (auto [Form, Name] : Forms)
      if (Form >= 0)
        Tags.push_back(Name);
    if (Info.get(Opcode).TSFlags & Arithmetic)
      Tags.push_back("sched-" + std::to_string(Info.get(Opcode).getSchedClass()));
    return Tags;
  }

  /// `latencies CPU LIST` has the latency of each scheduling class, or 0 where it depends on operands.
  void printExtra(const std::vector<Variant> &Variants, raw_ostream &Out) override {
    StringRef Last;
    for (const Variant &Each : Variants) {
      if (std::exchange(Last, Each.Cpu) == Each.Cpu)
        continue;
      const MCSchedModel &Model = Each.Subtarget->getSchedModel();
      Out << "latencies " << Each.Cpu;
      for (unsigned Number = 0; Number < Model.NumSchedClasses; ++Number) {
        const MCSchedClassDesc &Class = *Model.getSchedClassDesc(Number);
        const bool IsFixed = Class.isValid() && !Class.isVariant();
        Out << (Number ? ',' : ' ') << (IsFixed ? Model.computeInstrLatency(*Each.Subtarget, Class) : 0);
      }
      Out << '\n';
    }
  }

  unsigned bank(const TargetRegisterClass &Class) const override {
    const bool Vector = Class.TSFlags & 4, Accumulator = Class.TSFlags & 8,
               Scalar = Class.TSFlags & 16;
    return Scalar | Vector << 1 | Accumulator << 2;
  }

  bool available(const Target &TheTarget, const Variant &On, unsigned Opcode) override {
    const TargetInstrInfo &Info = *On.Subtarget->getInstrInfo();
    int Real = reinterpret_cast<const SIInstrInfo &>(Info).pseudoToMCOpcode(Opcode);
    if (Real < 0)
      return false;
    const MCInstrDesc &Desc = Info.get(Real);
    // LLVM describes a DPP form for operations that no CPU has one of, and calls it native for want of an encoding.
    if (Desc.isPseudo() && Info.getName(Opcode).ends_with("_dpp"))
      return false;
    return Desc.isPseudo() || !(Desc.TSFlags & Arithmetic) || (Desc.TSFlags & LaneSelecting) ||
           Info.getName(Opcode).contains("_t16") || decodes(TheTarget, On, Real);
  }
};

RegisterFacts Registration("amdgpu", [] { return std::unique_ptr<TargetFacts>(new Amdgpu); });

} // namespace
