#include "promises.h"

#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace eqmir {
namespace {

/// 0 for anything but an integer or an IEEE float of up to 64 bits.
uint16_t scalarBits(const Type &Of) {
  const bool IsScalar = Of.isIntegerTy() || Of.isHalfTy() || Of.isFloatTy() || Of.isDoubleTy();
  return IsScalar && Of.getScalarSizeInBits() <= 64 ? Of.getScalarSizeInBits() : 0;
}

void setRange(RawPromise &Promise, const ConstantRange &Range) {
  Promise.HasRange = Promise.Bits && !Range.isEmptySet();
  if (Promise.HasRange) {
    Promise.Low = Range.getSignedMin().getSExtValue();
    Promise.High = Range.getSignedMax().getSExtValue();
  }
}

uint64_t number(const MDNode *Node, uint64_t Otherwise) { return Node ? mdconst::extract<ConstantInt>(Node->getOperand(0))->getZExtValue() : Otherwise; }

bool saysAnything(const RawPromise &Promise) { return Promise.HasRange || Promise.ExcludedClasses || Promise.AlignmentLog2; }

} // namespace

Promises::Promises(const Function &Source) : Source(Source) {}

bool Promises::freezes() const {
  if (!Freezes)
    Freezes = any_of(instructions(Source), [](const Instruction &Each) { return isa<FreezeInst>(Each); });
  return *Freezes;
}

RawPromise Promises::of(const MachineMemOperand &Access) const {
  const Value *Pointer = Access.getValue();
  const bool IsAlone = Pointer && !isa<Constant>(Pointer) && Pointer->hasOneUse() && Access.isLoad() && Access.getOffset() == 0;
  const auto *Load = IsAlone ? dyn_cast<LoadInst>(Pointer->user_back()) : nullptr;
  if (!Load || !Load->hasMetadataOtherThanDebugLoc())
    return {};
  RawPromise Promise{};
  Promise.Bits = scalarBits(*Load->getType());
  Promise.AlignmentLog2 = Log2_64(number(Load->getMetadata(LLVMContext::MD_align), 1));
  Promise.ExcludedClasses = number(Load->getMetadata("nofpclass"), 0);
  if (const MDNode *Range = Load->getMetadata(LLVMContext::MD_range))
    setRange(Promise, getConstantRangeFromMetadata(*Range));
  return saysAnything(Promise) && (Load->hasMetadata(LLVMContext::MD_noundef) || !freezes()) ? Promise : RawPromise{};
}

std::vector<RawPromise> Promises::arguments() const {
  std::vector<RawPromise> All;
  // A result that is too large for registers would add a hidden argument.
  if (Source.getReturnType()->isAggregateType() || Source.getReturnType()->isVectorTy())
    return All;
  for (const Argument &Each : Source.args()) {
    Type *Of = Each.getType();
    RawPromise Plain{};
    Plain.Bits = Of->isPointerTy() ? Source.getDataLayout().getPointerTypeSizeInBits(Of) : scalarBits(*Of);
    if (!Plain.Bits || Plain.Bits > 64 || Each.hasInRegAttr() || Each.hasPointeeInMemoryValueAttr())
      break;
    RawPromise Promise = Plain;
    Promise.ExcludedClasses = Each.getNoFPClass();
    Promise.AlignmentLog2 = Of->isPointerTy() ? Log2(Each.getParamAlign().valueOrOne()) : 0;
    if (const std::optional<ConstantRange> Range = Each.getRange())
      setRange(Promise, *Range);
    All.push_back(saysAnything(Promise) && (Each.hasAttribute(Attribute::NoUndef) || !freezes()) ? Promise : Plain);
  }
  return All;
}

std::optional<RawTable> Promises::table(const MachineOperand &Symbol, uint32_t Number) const {
  const auto *Variable = Symbol.isGlobal() && Symbol.getOffset() == 0 ? dyn_cast<GlobalVariable>(Symbol.getGlobal()) : nullptr;
  if (!Variable || !Variable->isConstant() || !Variable->hasLocalLinkage() || !Variable->hasDefinitiveInitializer())
    return std::nullopt;
  const auto *Array = dyn_cast<ConstantDataArray>(Variable->getInitializer());
  RawTable Table{Number, {}};
  if (!Array || !Array->getElementType()->isIntegerTy() || Array->getRawDataValues().size() > sizeof Table.Contents)
    return std::nullopt;
  const unsigned Bytes = Array->getElementByteSize();
  for (unsigned Index = 0; Index < Array->getNumElements() * Bytes; ++Index)
    Table.Contents[Index] = Array->getElementAsInteger(Index / Bytes) >> Index % Bytes * 8;
  return Table;
}

} // namespace eqmir
