#include <map>

#include "compiler/npu/printer.h"

namespace jumar::npu {

using namespace ir;
using enum Opcode;

namespace {

const std::map<Opcode, std::string_view> kArith{
    {Add, "addi"},       {Sub, "subi"},   {Mul, "muli"},         {DivS, "divsi"},       {DivU, "divui"},
    {RemS, "remsi"},     {RemU, "remui"}, {And, "andi"},         {Or, "ori"},           {Xor, "xori"},
    {Shl, "shli"},       {ShrS, "shrsi"}, {ShrU, "shrui"},       {MinS, "minsi"},       {MaxS, "maxsi"},
    {MinU, "minui"},     {MaxU, "maxui"}, {FAdd, "addf"},        {FSub, "subf"},        {FMul, "mulf"},
    {FDiv, "divf"},      {FRem, "remf"},  {Minimum, "minimumf"}, {Maximum, "maximumf"}, {MinNum, "minnumf"},
    {MaxNum, "maxnumf"},
};

const std::map<Opcode, std::string_view> kMath{
    {FAbs, "absf"}, {Sqrt, "sqrt"}, {Rsqrt, "rsqrt"}, {Floor, "floor"}, {Ceil, "ceil"}, {Exp, "exp"},
    {Exp2, "exp2"}, {Log, "log"},   {Log2, "log2"},   {Sin, "sin"},     {Cos, "cos"},   {Erf, "erf"},
};

const std::map<Opcode, std::string_view> kCasts{
    {ExtendS, "extsi"}, {ExtendU, "extui"}, {Truncate, "trunci"}, {SToF, "sitofp"},
    {UToF, "uitofp"},   {FToS, "fptosi"},   {FToU, "fptoui"},     {Bitcast, "bitcast"},
};

constexpr std::array kIntegerPredicates{"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"};
constexpr std::array kFloatPredicates{"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                      "ueq",   "ugt", "uge", "ult", "ule", "une", "uno", "true"};

// The scalar unit has no maths library, and converts only between float32, float16 and integers.
bool needs_vector_unit(const Op& op) {
  if (op.code != FCast) return kMath.contains(op.code) || op.code == Extern || op.code == FRem;
  return op.attributes[0] != 0 || (op.operands[0]->type.elem != Elem::F16 && op.result()->type.elem != Elem::F16);
}

}  // namespace

std::string_view arith_name(Opcode code) { return kArith.at(code); }

// On the 910B, the vendor's compiler divides integers through float32, and takes unsigned ones as signed or not at all.
bool Printer::needs_scalar_unit(const Op& op) const {
  switch (op.code) {
    case MulHighU:
    case UToF:
    case FToU:
      return true;
    case DivS:
    case DivU:
    case RemS:
    case RemU:
    case ShrU:
    case MinU:
    case MaxU:
      return !chip_.is_950;
    case Select:
      return !chip_.is_950 && op.result()->type.elem == Elem::I64;
    case Compare:
      return !chip_.is_950 && op.mode<Predicate>() >= Predicate::LtU;
    default:
      return false;
  }
}

Val Printer::elementwise(const Op& op) {
  const Type& type = op.result()->type;
  if (op.operands[0]->type.elem == Elem::Ptr) {
    const Val address =
        out_.op({Ty::Index}, "memref.extract_aligned_pointer_as_index {:v} -> index", of(op.operands[0]));
    return out_.from_index(address, Elem::I64);
  }
  Vals in = of(op.operands);
  if (!type.is_tile() && needs_vector_unit(op)) {
    for (Val& operand : in) operand = out_.fill(operand, {1});
    return out_.extract(apply(op, in), {out_.index(0)});
  }
  if (!type.is_tile() || !needs_scalar_unit(op)) return apply(op, in);
  std::vector<Reader> readers;
  for (Value* operand : op.operands) readers.push_back(reader(operand));
  return tabulate(op.results, [&](const Vals& at) {
    for (size_t index = 0; index < in.size(); ++index) in[index] = readers[index](at);
    return Vals{apply(op, in)};
  })[0];
}

// Of scalars, from products of halves.
Val Printer::high_product(const Val& left, const Val& right) {
  const Elem elem = left.type.elem;
  const auto number = [&](int64_t value) { return out_.constant(Elem::I64, value); };
  if (elem != Elem::I64) {
    const Val whole = out_.arith("muli", out_.cast("extui", left, Elem::I64), out_.cast("extui", right, Elem::I64));
    return out_.cast("trunci", out_.arith("shrui", whole, number(info(elem).bits)), elem);
  }
  const auto low = [&](const Val& value) { return out_.arith("andi", value, number(UINT32_MAX)); };
  const auto high = [&](const Val& value) { return out_.arith("shrui", value, number(32)); };
  const auto plus_product = [&](const Val& sum, const Val& a, const Val& b) {
    return out_.arith("addi", sum, out_.arith("muli", a, b));
  };
  const Vals a{low(left), high(left)};
  const Vals b{low(right), high(right)};
  const Val first = plus_product(high(out_.arith("muli", a[0], b[0])), a[1], b[0]);
  const Val carry = high(plus_product(low(first), a[0], b[1]));
  return plus_product(out_.arith("addi", high(first), carry), a[1], b[1]);
}

Val Printer::apply(const Op& op, const Vals& in) {
  const Elem elem = op.result()->type.elem;
  if (const auto name = kArith.find(op.code); name != kArith.end()) return out_.arith(name->second, in[0], in[1]);
  if (const auto name = kCasts.find(op.code); name != kCasts.end()) return out_.cast(name->second, in[0], elem);
  switch (op.code) {
    case Compare:
      return out_.compare(kIntegerPredicates.at(op.attributes[0]), in[0], in[1]);
    case FCompare:
      return out_.compare(kFloatPredicates.at(op.attributes[0]), in[0], in[1]);
    case Select: {
      if (in.size() == 3) return out_.select(in[0], in[1], in[2]);
      Window box{out_.indices(Shape(in.size() - 3, 0))};  // from imitate_triton_ascend
      for (size_t axis = 3; axis < in.size(); ++axis) box.sizes.push_back(out_.to_index(in[axis]));
      return out_.insert_slice(out_.slice(in[1], box), in[2], box);
    }
    case MulHighU:
      return high_product(in[0], in[1]);
    case FNeg:
      return out_.op(in[0].type, "arith.negf {:v}", in[0]);
    case FCast:
      if (elem != Elem::F32 && op.attributes[0] != 0) {
        const Val room = out_.empty(elem, in[0].type.shape);
        return out_.op(room.type,
                       "hfusion.cast {{round_mode = #hfusion.round_mode<trunc>}} ins({0:v}) outs({1:v}) -> {1:t}",
                       in[0], room);
      }
      return out_.cast(elem == Elem::F32 ? "extf" : "truncf", in[0], elem);
    default:
      return out_.op(in[0].type, "math.{} {} : {:t}", op.code == Extern ? op.text : kMath.at(op.code), in, in[0]);
  }
}

}  // namespace jumar::npu
