// With one object there is nothing to merge. Each section keeps its number and gets an address, which is also its
// place in the file. References between sections are resolved, and a pointer in data is left for the loader to add
// its base to. Whatever else an object asks for is an error.
#include "link.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/Endian.h"

using namespace llvm;
using namespace llvm::ELF;

namespace eqmir {
namespace {

using File = object::ELF64LEFile;

constexpr uint64_t Page = 0x1000;
/// One for the headers, three segments, the dynamic table and the notes.
constexpr unsigned MaxProgramHeaders = 6;

struct Section {
  Elf64_Shdr Header{};
  std::string Name, Bytes;

  template <typename Entry> void add(const Entry &New) { Bytes.append(reinterpret_cast<const char *>(&New), sizeof New); }
  template <typename Entry> MutableArrayRef<Entry> entries() { return {reinterpret_cast<Entry *>(Bytes.data()), Bytes.size() / sizeof(Entry)}; }
  bool isLoaded() const { return Header.sh_flags & SHF_ALLOC; }
  uint32_t rights() const { return PF_R | (Header.sh_flags & SHF_WRITE ? PF_W : 0) | (Header.sh_flags & SHF_EXECINSTR ? PF_X : 0); }

  uint32_t addString(StringRef Text) {
    Bytes += Text.str() + '\0';
    return Bytes.size() - Text.size() - 1;
  }
};

struct Relocation {
  unsigned Section;
  Elf64_Rela Entry;
};

class Linker {
public:
  Error read(const File &Object);
  Error link();
  void write(raw_ostream &Out);

private:
  unsigned addSection(StringRef Name, uint32_t Type, uint64_t Flags, uint64_t EntrySize = 0, uint32_t Link = 0);
  MutableArrayRef<Elf64_Sym> symbols() { return Sections[Symbols].entries<Elf64_Sym>(); }
  StringRef nameOf(const Elf64_Sym &Symbol) { return Sections[Sections[Symbols].Header.sh_link].Bytes.c_str() + Symbol.st_name; }
  void addDynamicSections();
  void layOut();
  Error relocate(const Relocation &Each);
  void fillDynamicSections();

  Elf64_Ehdr Header;
  std::vector<Section> Sections;
  std::vector<Relocation> Relocations;
  std::vector<Elf64_Phdr> Segments;
  /// The symbols that a runtime can ask for, and those that are reached through the table of addresses.
  std::vector<unsigned> Exported;
  MapVector<unsigned, unsigned> Slots;
  unsigned Symbols = 0, Strings, Dynsym, Hash, Rela, Got, Dynamic, Names;
  unsigned PointersWritten = 0;
  uint64_t End = 0;
};

Error Linker::read(const File &Object) {
  memcpy(&Header, &Object.getHeader(), sizeof Header);
  auto All = Object.sections();
  if (!All)
    return All.takeError();
  if (Header.e_machine != EM_AMDGPU || Header.e_type != ET_REL || All->size() > SHN_LORESERVE - 16)
    return createStringError("this is no object for an AMD GPU, or it has too many sections");
  for (const auto &Raw : *All) {
    Section &New = Sections.emplace_back();
    memcpy(&New.Header, &Raw, sizeof Raw);
    auto Name = Object.getSectionName(Raw);
    auto Bytes = Raw.sh_type == SHT_NOBITS ? ArrayRef<uint8_t>() : Object.getSectionContents(Raw);
    if (!Name || !Bytes)
      return joinErrors(Name.takeError(), Bytes.takeError());
    New.Name = *Name;
    New.Bytes = toStringRef(*Bytes);
    New.Header.sh_flags &= ~SHF_GROUP;
    if (Raw.sh_type == SHT_SYMTAB)
      Symbols = Sections.size() - 1;
    if (Raw.sh_type == SHT_REL || Raw.sh_type == SHT_CREL || Raw.sh_type == SHT_INIT_ARRAY || Raw.sh_type == SHT_FINI_ARRAY)
      return createStringError("the section " + *Name + " needs a full linker");
    if (Raw.sh_type == SHT_RELA)
      for (const Elf64_Rela &Entry : New.entries<Elf64_Rela>())
        Relocations.push_back({Raw.sh_info, Entry});
    // The numbers of the other sections stay as the symbols have them.
    if (Raw.sh_type == SHT_RELA || Raw.sh_type == SHT_GROUP || Raw.sh_type == SHT_LLVM_ADDRSIG)
      New = Section{{0, SHT_PROGBITS}, ".linked"};
  }
  return Symbols ? Error::success() : createStringError("the object has no symbols");
}

unsigned Linker::addSection(StringRef Name, uint32_t Type, uint64_t Flags, uint64_t EntrySize, uint32_t Link) {
  Sections.push_back({{0, Type, Flags, 0, 0, 0, Link, 0, 8, EntrySize}, Name.str()});
  if (Type == SHT_STRTAB)
    Sections.back().addString("");
  return Sections.size() - 1;
}

bool usesSlot(const Elf64_Rela &Entry) { return Entry.getType() == R_AMDGPU_GOTPCREL32_LO || Entry.getType() == R_AMDGPU_GOTPCREL32_HI; }

/// Each has its final size, and only the strings their contents.
void Linker::addDynamicSections() {
  unsigned Pointers = 0;
  for (const auto &[Owner, Entry] : Relocations) {
    Pointers += Entry.getType() == R_AMDGPU_ABS64 && Sections[Owner].isLoaded();
    if (usesSlot(Entry))
      Slots.insert({Entry.getSymbol(), Slots.size()});
  }
  Strings = addSection(".dynstr", SHT_STRTAB, SHF_ALLOC);
  Dynsym = addSection(".dynsym", SHT_DYNSYM, SHF_ALLOC, sizeof(Elf64_Sym), Strings);
  Hash = addSection(".hash", SHT_HASH, SHF_ALLOC, 4, Dynsym);
  Rela = addSection(".rela.dyn", SHT_RELA, SHF_ALLOC, sizeof(Elf64_Rela), Dynsym);
  Got = addSection(".got", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
  Dynamic = addSection(".dynamic", SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, sizeof(Elf64_Dyn), Strings);
  Names = addSection(".shstrtab", SHT_STRTAB, 0);
  Sections[Dynsym].Header.sh_info = 1;
  Sections[Dynsym].add(Elf64_Sym{});
  for (auto [Number, Symbol] : enumerate(symbols())) {
    const unsigned Visibility = Symbol.st_other & 3;
    if (Symbol.getBinding() == STB_LOCAL || Symbol.st_shndx == SHN_UNDEF || Visibility == STV_HIDDEN || Visibility == STV_INTERNAL)
      continue;
    Elf64_Sym Copy = Symbol;
    Copy.st_name = Sections[Strings].addString(nameOf(Symbol));
    Sections[Dynsym].add(Copy);
    Exported.push_back(Number);
  }
  Sections[Hash].Bytes.resize(4 * (2 + 2 * (Exported.size() + 1)));
  Sections[Rela].Bytes.resize(sizeof(Elf64_Rela) * (Pointers + Slots.size()));
  Sections[Got].Bytes.resize(8 * Slots.size());
  Sections[Dynamic].Bytes.resize(sizeof(Elf64_Dyn) * 9);
  for (Section &Each : drop_begin(Sections))
    Each.Header.sh_name = Sections[Names].addString(Each.Name);
}

void Linker::layOut() {
  End = sizeof(Elf64_Ehdr) + MaxProgramHeaders * sizeof(Elf64_Phdr);
  auto Place = [&](Section &Each) {
    if (Each.Header.sh_type != SHT_NOBITS)
      Each.Header.sh_size = Each.Bytes.size();
    Each.Header.sh_offset = alignTo(End, std::max<uint64_t>(Each.Header.sh_addralign, 1));
    Each.Header.sh_addr = Each.isLoaded() ? Each.Header.sh_offset : 0;
    End = Each.Header.sh_offset + Each.Header.sh_size;
  };
  for (const uint32_t Rights : {0u + PF_R, 0u + PF_R | PF_X, 0u + PF_R | PF_W}) {
    const uint64_t Start = Segments.empty() ? 0 : End = alignTo(End, Page);
    uint64_t Filled = End;
    for (const bool IsZero : {false, true}) {
      Filled = End;
      for (Section &Each : Sections)
        if (Each.isLoaded() && Each.rights() == Rights && (Each.Header.sh_type == SHT_NOBITS) == IsZero)
          Place(Each);
    }
    if (End > Start)
      Segments.push_back({PT_LOAD, Rights, Start, Start, Start, Filled - Start, End - Start, Page});
    // Only the last segment's zeros can be left out of the file.
    if (Rights & PF_W)
      End = Filled;
  }
  for (Section &Each : drop_begin(Sections)) {
    const Elf64_Shdr &Own = Each.Header;
    if (!Each.isLoaded())
      Place(Each);
    else if (Own.sh_type == SHT_DYNAMIC || Own.sh_type == SHT_NOTE)
      Segments.push_back({Own.sh_type == SHT_NOTE ? PT_NOTE : PT_DYNAMIC, Each.rights(), Own.sh_offset, Own.sh_addr, Own.sh_addr, Own.sh_size,
                          Own.sh_size, Own.sh_addralign});
  }
  const uint64_t Start = sizeof(Elf64_Ehdr), Size = (Segments.size() + 1) * sizeof(Elf64_Phdr);
  Segments.insert(Segments.begin(), {PT_PHDR, PF_R, Start, Start, Start, Size, Size, 8});
  for (Elf64_Sym &Symbol : symbols())
    if (Symbol.st_shndx < Sections.size())
      Symbol.st_value += Sections[Symbol.st_shndx].Header.sh_addr;
}

Error Linker::relocate(const Relocation &Each) {
  const auto &[Owner, Entry] = Each;
  Section &Home = Sections[Owner];
  const Elf64_Sym &Symbol = symbols()[Entry.getSymbol()];
  if (Entry.getSymbol() && (Symbol.st_shndx == SHN_UNDEF || Symbol.st_shndx >= Sections.size()))
    return createStringError("undefined symbol: " + nameOf(Symbol));
  const uint64_t Place = Home.Header.sh_addr + Entry.r_offset;
  const uint64_t Value = (usesSlot(Entry) ? Sections[Got].Header.sh_addr + 8 * Slots[Entry.getSymbol()] : Symbol.st_value) + Entry.r_addend;
  char *const Bytes = Home.Bytes.data() + Entry.r_offset;
  const uint32_t Type = Entry.getType();
  if (Type == R_AMDGPU_REL32 || Type == R_AMDGPU_REL32_LO || Type == R_AMDGPU_GOTPCREL32_LO)
    support::endian::write32le(Bytes, Value - Place);
  else if (Type == R_AMDGPU_REL32_HI || Type == R_AMDGPU_GOTPCREL32_HI)
    support::endian::write32le(Bytes, (Value - Place) >> 32);
  else if (Type == R_AMDGPU_REL64)
    support::endian::write64le(Bytes, Value - Place);
  else if (Type == R_AMDGPU_ABS64 && Home.isLoaded())
    Sections[Rela].entries<Elf64_Rela>()[PointersWritten++] = {Place, R_AMDGPU_RELATIVE64, int64_t(Value)};
  else if (Type == R_AMDGPU_ABS64)
    support::endian::write64le(Bytes, Value);
  else if (Type == R_AMDGPU_ABS32 && !Home.isLoaded())
    support::endian::write32le(Bytes, Value);
  else
    return createStringError("the reference to `" + nameOf(Symbol) + "` in " + Home.Name + " needs a full linker");
  return Error::success();
}

void Linker::fillDynamicSections() {
  for (auto [Symbol, Slot] : Slots)
    Sections[Rela].entries<Elf64_Rela>()[PointersWritten++] = {Sections[Got].Header.sh_addr + 8 * Slot, R_AMDGPU_RELATIVE64,
                                                               int64_t(symbols()[Symbol].st_value)};
  // The table has as many buckets as symbols, and then the chains.
  const uint32_t Count = Exported.size() + 1;
  const MutableArrayRef<uint32_t> Table = Sections[Hash].entries<uint32_t>();
  Table[0] = Table[1] = Count;
  for (uint32_t Number = 1; Number < Count; ++Number) {
    const Elf64_Sym &Symbol = symbols()[Exported[Number - 1]];
    Sections[Dynsym].entries<Elf64_Sym>()[Number].st_value = Symbol.st_value;
    Table[2 + Count + Number] = std::exchange(Table[2 + object::hashSysV(nameOf(Symbol)) % Count], Number);
  }
  auto Address = [&](unsigned Number) { return Sections[Number].Header.sh_addr; };
  const Elf64_Dyn Entries[] = {{DT_SYMTAB, {Address(Dynsym)}}, {DT_SYMENT, {sizeof(Elf64_Sym)}}, {DT_STRTAB, {Address(Strings)}},
                               {DT_STRSZ, {Sections[Strings].Bytes.size()}}, {DT_HASH, {Address(Hash)}}, {DT_RELA, {Address(Rela)}},
                               {DT_RELASZ, {Sections[Rela].Bytes.size()}}, {DT_RELAENT, {sizeof(Elf64_Rela)}}};
  copy(ArrayRef(Entries).drop_back(PointersWritten ? 0 : 3), Sections[Dynamic].entries<Elf64_Dyn>().begin());
}

Error Linker::link() {
  if (count_if(Sections, [](const Section &Each) { return Each.isLoaded() && Each.Header.sh_type == SHT_NOTE; }) > 1 ||
      any_of(Sections, [](const Section &Each) { return Each.rights() == (PF_R | PF_W | PF_X); }))
    return createStringError("the object's sections need a full linker");
  addDynamicSections();
  layOut();
  for (const Relocation &Each : Relocations)
    if (Error Why = relocate(Each))
      return Why;
  fillDynamicSections();
  return Error::success();
}

void Linker::write(raw_ostream &Out) {
  Header.e_type = ET_DYN;
  Header.e_phoff = sizeof Header;
  Header.e_phentsize = sizeof(Elf64_Phdr);
  Header.e_phnum = Segments.size();
  Header.e_shoff = alignTo(End, 8);
  Header.e_shnum = Sections.size();
  Header.e_shstrndx = Names;
  Section Image;
  Image.add(Header);
  for (const Elf64_Phdr &Each : Segments)
    Image.add(Each);
  Image.Bytes.resize(Header.e_shoff);
  for (const Section &Each : Sections) {
    if (!Each.Bytes.empty())
      Image.Bytes.replace(Each.Header.sh_offset, Each.Bytes.size(), Each.Bytes);
    Image.add(Each.Header);
  }
  Out << Image.Bytes;
}

} // namespace

Error link(StringRef Object, raw_ostream &Out) {
  Expected<File> Parsed = File::create(Object);
  if (!Parsed)
    return Parsed.takeError();
  Linker Work;
  if (Error Why = Work.read(*Parsed))
    return Why;
  if (Error Why = Work.link())
    return Why;
  Work.write(Out);
  return Error::success();
}

} // namespace eqmir
