#include "words.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

#include <array>
#include <map>

using namespace llvm;

namespace eqmir {
namespace {

thread_local StringMap<uint32_t> BySpelling;
thread_local std::vector<Text> Spellings;

/// A target's own pseudo-instructions come before its real ones, sorted by name.
std::optional<unsigned> findPseudo(const MCInstrInfo &Info, StringRef Name) {
  const auto Own = seq<unsigned>(TargetOpcode::GENERIC_OP_END + 1, Info.getNumOpcodes());
  const auto Found = partition_point(Own, [&](unsigned Each) { return Info.get(Each).isPseudo() && Info.getName(Each) < Name; });
  return Found != Own.end() && Info.getName(*Found) == Name ? std::optional(*Found) : std::nullopt;
}

} // namespace

Words::Words(const Target &Target, const TargetSubtargetInfo &Subtarget) : Subtarget(Subtarget) {
  thread_local std::map<const llvm::Target *, std::array<Known, 4>> ByTarget;
  Vocabularies = ByTarget[&Target].data();
}

Slice<Text> Words::all() { return Spellings; }

uint32_t Words::add(Vocabulary Of, unsigned Number) {
  Known &Own = Vocabularies[unsigned(Of)];
  const auto [Spelt, IsNew] = BySpelling.try_emplace(spelling(Of, Number), Spellings.size());
  if (IsNew)
    Spellings.push_back(Spelt->getKey());
  Own.Numbers.resize(Spellings.size(), None);
  Own.Numbers[Spelt->second] = Number;
  return Own.Words[Number] = Spelt->second;
}

unsigned Words::number(Vocabulary Of, uint32_t Word, Slice<Text> Added) {
  Known &Own = Vocabularies[unsigned(Of)];
  if (Word < Own.Numbers.size() && Own.Numbers[Word] != None)
    return Own.Numbers[Word];
  const Text Spelt = Word < Spellings.size() ? Spellings[Word] : Added[Word - Spellings.size()];
  const StringRef Name(Spelt.Data, Spelt.Size);
  if (const auto Found = Own.Index.find(Name); Found != Own.Index.end())
    return Found->second;
  const unsigned Number = lookUp(Of, Name);
  return Own.Index[Name] = Number;
}

std::string Words::spelling(Vocabulary Of, unsigned Number) const {
  const TargetRegisterInfo &Info = *Subtarget.getRegisterInfo();
  switch (Of) {
  case Vocabulary::Opcode:
    return Subtarget.getInstrInfo()->getName(Number).str();
  case Vocabulary::Class:
    return StringRef(Info.getRegClassName(Info.getRegClass(Number))).lower();
  case Vocabulary::Register:
    return Number ? StringRef(Info.getName(Number)).lower() : "noreg";
  case Vocabulary::SubReg:
    return Number ? Info.getSubRegIndexName(Number) : "";
  }
  return "";
}

unsigned Words::lookUp(Vocabulary Of, StringRef Name) const {
  Known &Own = Vocabularies[unsigned(Of)];
  if (Of == Vocabulary::Opcode)
    if (auto Found = findPseudo(*Subtarget.getInstrInfo(), Name))
      return *Found;
  const TargetRegisterInfo &Info = *Subtarget.getRegisterInfo();
  // A new register is mostly a tuple around a known one.
  if (Of == Vocabulary::Register)
    for (auto [Number, Word] : Own.Words)
      if (Number && Name.contains(StringRef(Spellings[Word].Data, Spellings[Word].Size)))
        for (MCRegister Tuple : Info.superregs(Number))
          if (Name.equals_insensitive(Info.getName(Tuple)))
            return Tuple.id();
  const unsigned Counts[] = {Subtarget.getInstrInfo()->getNumOpcodes(), Info.getNumRegClasses(), Info.getNumRegs(), Info.getNumSubRegIndices()};
  while (Own.Next < Counts[unsigned(Of)]) {
    const unsigned Number = Own.Next++;
    if (Own.Index.try_emplace(spelling(Of, Number), Number).first->getKey() == Name)
      return Number;
  }
  reportFatalUsageError("eqmir: this LLVM has no '" + Name + "'; rebuild the plugin and its tables against it");
}

} // namespace eqmir
