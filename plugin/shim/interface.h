// What crosses between C++ and Rust. plugin/src/raw.rs has the same structures, and their meaning.
#pragma once

#include <cstddef>
#include <cstdint>

namespace eqmir {

template <typename T> struct Slice {
  const T *Data = nullptr;
  size_t Size = 0;

  Slice() = default;
  template <typename Container> Slice(const Container &Items) : Data(Items.data()), Size(Items.size()) {}
  const T *begin() const { return Data; }
  const T *end() const { return Data + Size; }
  const T &operator[](size_t Index) const { return Data[Index]; }
};
using Text = Slice<char>;

constexpr uint32_t None = UINT32_MAX;

enum class Kind : uint16_t { Virtual, Physical, Imm, Block, SubRegIndex, FrameIndex, Address, RegisterMask, Other };
enum class Link : uint32_t { New, Beside, Changed, Same, Fixed };
enum class Message : uint32_t { Error, Warning, Remark, Stats, Idle };
enum class Verdict : uint32_t { Done, Unsupported, Crowded };

struct RawOperand {
  Kind Is;
  uint16_t Flags;
  uint32_t SubReg;
  int64_t Value;
};

struct RawInstr {
  uint32_t Opcode, Flags, Operands, Origin;
  Link Is;
};

struct RawEdge {
  uint32_t To, Probability;
};

struct RawBlock {
  uint32_t Id, Instrs, Edges, LiveIns;
};

struct RawFunction {
  Text Name;
  Slice<Text> Attributes, Words;
  Slice<uint32_t> Classes, LiveIns;
  Slice<RawBlock> Blocks;
  Slice<RawEdge> Edges;
  Slice<RawInstr> Instrs;
  Slice<RawOperand> Operands;
};

struct RawOptions {
  Slice<Text> Rules, Disabled;
  Text Strategy;
  bool WithoutDefaultRules, Stats, Explain, Check, Remarks;
};

struct Host {
  void *Context;
  void (*Apply)(void *Context, const RawFunction *Result);
  void (*Say)(void *Context, Message Is, Text Words, uint32_t Block);
};

using Entry = Verdict (*)(const RawFunction *, const RawOptions *, const Host *);

} // namespace eqmir

extern "C" eqmir::Verdict eqmir_optimize(const eqmir::RawFunction *, const eqmir::RawOptions *,
                                         const eqmir::Host *);
extern "C" eqmir::Verdict eqmir_recompute(const eqmir::RawFunction *, const eqmir::RawOptions *,
                                          const eqmir::Host *);
extern "C" eqmir::Verdict eqmir_pair_registers(const eqmir::RawFunction *, const eqmir::RawOptions *,
                                               const eqmir::Host *);
