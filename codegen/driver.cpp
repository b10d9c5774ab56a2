// The command line of eqmir-llc. It takes llc's flags, and does the little else that `eqmir compile` needs of LLVM.
#include "../plugin/shim/pass.h"
#include "../plugin/shim/versions.h"
#include "intake.h"
#include "link.h"

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/InitializePasses.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCObjectWriter.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetLoweringObjectFile.h"

using namespace llvm;

namespace eqmir {
namespace {

enum class Task { Compile, Print, Assemble, Link };

codegen::RegisterCodeGenFlags LlcFlags;
cl::opt<std::string> Input(cl::Positional, cl::init("-"), cl::desc("<input>"));
cl::opt<std::string> Output("o", cl::init("-"), cl::value_desc("file"), cl::desc("Where to write the result"));
cl::opt<std::string> Language("x", cl::desc("`mir`, if the input is that and is not named so"));
cl::opt<std::string> GivenTriple("mtriple", cl::desc("The target, in place of the module's"));
cl::opt<char> Level("O", cl::Prefix, cl::init('2'), cl::desc("The level of optimization"));
cl::opt<bool> Optimizes("eqmir", cl::desc("Run eqmir's passes. Without this, the code is stock LLVM's."));
cl::opt<Task> Wanted(cl::init(Task::Compile), cl::desc("In place of compiling:"),
                     cl::values(clEnumValN(Task::Print, "print-ir", "Print the IR, without debug information"),
                                clEnumValN(Task::Assemble, "assemble", "Make an object of assembly"),
                                clEnumValN(Task::Link, "link", "Make a GPU's code object of one object")));

[[noreturn]] void fail(const Twine &Why) {
  errs() << "error: " << Why << "\n";
  exit(1);
}

[[noreturn]] void fail(const SMDiagnostic &Why) {
  Why.print(nullptr, errs(), /*ShowColors=*/false);
  exit(1);
}

void initialize() {
#define TARGET(Name) LLVMInitialize##Name##TargetInfo(), LLVMInitialize##Name##Target(), LLVMInitialize##Name##TargetMC(), LLVMInitialize##Name##AsmPrinter()
  TARGET(AMDGPU), TARGET(ARM), TARGET(SPIRV);
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeARMAsmParser();
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  for (auto Initialize : {initializeCore, initializeCodeGen, initializeScalarOpts, initializeTransformUtils, initializeVectorization})
    Initialize(Registry);
}

std::unique_ptr<TargetMachine> machineFor(StringRef Own) {
  const Triple Chosen(Triple::normalize(GivenTriple.empty() ? Own : GivenTriple));
  std::string Why;
  const Target *Found = TargetRegistry::lookupTarget(Chosen, Why);
  const std::optional<CodeGenOptLevel> Parsed = CodeGenOpt::parseLevel(Level);
  if (!Found || !Parsed)
    fail(Found ? "-O takes 0 to 3" : Why);
  TargetOptions Options = codegen::InitTargetOptionsFromCodeGenFlags(Chosen);
  Options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<TargetMachine>(Found->createTargetMachine(Chosen, codegen::getCPUStr(), codegen::getFeaturesStr(), Options,
                                                                   codegen::getExplicitRelocModel(), codegen::getExplicitCodeModel(), *Parsed));
}

void admit(Module &Unit) {
  if (Error Why = fitAndVerify(Unit))
    fail(toString(std::move(Why)));
}

void print(LLVMContext &Context, raw_pwrite_stream &Out) {
  SMDiagnostic Why;
  const std::unique_ptr<Module> Unit = parseIRFile(Input, Why, Context);
  if (!Unit)
    fail(Why);
  admit(*Unit);
  StripDebugInfo(*Unit);
  Out << *Unit;
}

/// Without this, LLVM prints an error and goes on.
struct Diagnostics : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &Said) override {
    if (const auto *Remark = dyn_cast<DiagnosticInfoOptimizationBase>(&Said); Remark && !Remark->isEnabled())
      return true;
    DiagnosticPrinterRawOStream Printer(errs());
    errs() << LLVMContext::getDiagnosticMessagePrefix(Said.getSeverity()) << ": ";
    Said.print(Printer);
    errs() << "\n";
    return true;
  }
};

void compile(LLVMContext &Context, raw_pwrite_stream &Out) {
  std::unique_ptr<TargetMachine> Machine;
  auto Layout = [&](StringRef Own, StringRef) -> std::optional<std::string> {
    Machine = machineFor(Own);
    return Machine->createDataLayout().getStringRepresentation();
  };
  auto SetAttributes = [](Function &Each) { codegen::setFunctionAttributes(Each, codegen::getCPUStr(), codegen::getFeaturesStr()); };
  SMDiagnostic Why;
  const bool IsMir = Language == "mir" || StringRef(Input).ends_with(".mir");
  const std::unique_ptr<MIRParser> Parser = IsMir ? createMIRParserFromFile(Input, Why, Context, SetAttributes) : nullptr;
  const std::unique_ptr<Module> Unit = Parser ? Parser->parseIRModule(Layout) : IsMir ? nullptr : parseIRFile(Input, Why, Context, ParserCallbacks(Layout));
  if (!Unit)
    fail(Why);
  Unit->setTargetTriple(Machine->getTargetTriple());
  admit(*Unit);
  for_each(*Unit, SetAttributes);

  legacy::PassManager Passes;
  const TargetOptions &Options = Machine->Options;
  Passes.add(new TargetLibraryInfoWrapperPass(TargetLibraryInfoImpl(Machine->getTargetTriple())));
  Passes.add(new RuntimeLibraryInfoWrapper(Machine->getTargetTriple(), Options.ExceptionModel, Options.FloatABIType, Options.EABIVersion,
                                           Options.MCOptions.ABIName, Options.VecLib));
  auto *Functions = new MachineModuleInfoWrapperPass(Machine.get());
  if (Machine->addPassesToEmitFile(Passes, Out, nullptr, codegen::getFileType(), /*DisableVerify=*/true, Functions))
    fail("the target cannot make this kind of file");
  Machine->getObjFileLowering()->Initialize(Functions->getMMI().getContext(), *Machine);
  if (Parser && Parser->parseMachineFunctions(*Unit, Functions->getMMI()))
    exit(1);
  Passes.run(*Unit);
  if (Context.getDiagHandlerPtr()->HasErrors || Functions->getMMI().getContext().hadError())
    exit(1);
}

std::unique_ptr<MemoryBuffer> inputBytes() {
  auto Bytes = MemoryBuffer::getFileOrSTDIN(Input);
  if (!Bytes)
    fail(Input + ": " + Bytes.getError().message());
  return std::move(*Bytes);
}

void assemble(raw_pwrite_stream &Out) {
  const std::unique_ptr<TargetMachine> Machine = machineFor("");
  const Target &Own = Machine->getTarget();
  const MCSubtargetInfo &Subtarget = target(Machine->getMCSubtargetInfo());
  const MCRegisterInfo &Registers = target(Machine->getMCRegisterInfo());
  const MCAsmInfo &Syntax = target(Machine->getMCAsmInfo());
  SourceMgr Sources;
  Sources.AddNewSourceBuffer(inputBytes(), SMLoc());
  MCContext Context(Machine->getTargetTriple(), Syntax, Registers, Subtarget, &Sources);
  const std::unique_ptr<MCObjectFileInfo> Files(Own.createMCObjectFileInfo(Context, /*PIC=*/true));
  Context.setObjectFileInfo(Files.get());
  std::unique_ptr<MCAsmBackend> Backend(Own.createMCAsmBackend(Subtarget, Registers, Machine->Options.MCOptions));
  std::unique_ptr<MCObjectWriter> Writer = Backend->createObjectWriter(Out);
  std::unique_ptr<MCCodeEmitter> Encoder(Own.createMCCodeEmitter(*Machine->getMCInstrInfo(), Context));
  const std::unique_ptr<MCStreamer> Streamer(
      Own.createMCObjectStreamer(Machine->getTargetTriple(), Context, std::move(Backend), std::move(Writer), std::move(Encoder), Subtarget));
  const std::unique_ptr<MCAsmParser> Parser(createMCAsmParser(Sources, Context, *Streamer, Syntax));
  const std::unique_ptr<MCTargetAsmParser> Instructions(Own.createMCAsmParser(Subtarget, *Parser, *Machine->getMCInstrInfo()));
  if (!Instructions)
    fail("the target has no assembler");
  Parser->setTargetParser(*Instructions);
  if (Parser->Run(/*NoInitialTextSection=*/false))
    exit(1);
}

} // namespace
} // namespace eqmir

int main(int Count, char **Arguments) {
  using namespace eqmir;
  InitLLVM Guard(Count, Arguments);
  initialize();
  cl::ParseCommandLineOptions(Count, Arguments, "LLVM's code generator, with eqmir\n");
  putOffVerifying();
  if (!Optimizes)
    disable();
  const RegisterTargetPassConfigCallback Hooks(runHooks);
  LLVMContext Context;
  Context.setDiagnosticHandler(std::make_unique<Diagnostics>());
  // Nothing is written unless all went well.
  SmallString<0> Result;
  raw_svector_ostream Out(Result);
  if (Wanted == Task::Compile)
    compile(Context, Out);
  else if (Wanted == Task::Print)
    print(Context, Out);
  else if (Wanted == Task::Assemble)
    assemble(Out);
  else if (Error Why = link(inputBytes()->getBuffer(), Out))
    fail(toString(std::move(Why)));
  if (Error Why = writeToOutput(Output, [&](raw_ostream &File) { return File << Result, Error::success(); }))
    fail(toString(std::move(Why)));
  return 0;
}
