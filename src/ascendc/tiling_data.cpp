#include "ascendc/host/tiling_data.h"

#include <array>
#include <stdexcept>

namespace optiling {
namespace {

#define JUMAR_STRUCTURE(Name, fields) #Name,
#define JUMAR_FIELD(Type, name)
constexpr std::array kOfTheLibrary{JUMAR_LIBRARY_TILINGS(JUMAR_STRUCTURE, JUMAR_FIELD)};

}  // namespace

void TilingDef::append(Field field, size_t alignment) {
  field.offset = (size_ + alignment - 1) / alignment * alignment;
  size_ = field.offset + field.bytes;
  alignment_ = std::max(alignment_, alignment);
  fields_.push_back(field);
}

bool TilingDef::add_field(const char* name, jumar::Type type, const void* member, size_t count) {
  const size_t size = jumar::bytes_of(type);
  append({name, type, count, size * std::max<size_t>(count, 1),
          static_cast<const char*>(member) - reinterpret_cast<const char*>(this)},
         size);
  return true;
}

bool TilingDef::add_structure(const char* name, const TilingDef& member) {
  const size_t bytes =
      std::max<size_t>((member.size_ + member.alignment_ - 1) / member.alignment_ * member.alignment_, 1);
  append({name, jumar::Type::Other, 0, bytes,
          reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(this)},
         member.alignment_);
  return true;
}

const TilingDef& TilingDef::structure(const Field& field) const {
  return *reinterpret_cast<const TilingDef*>(reinterpret_cast<const char*>(this) + field.member);
}

void TilingDef::SaveToBuffer(void* buffer, size_t capacity) const {
  if (size_ > capacity) {
    throw std::length_error("the tiling data has " + std::to_string(size_) + " bytes, and its buffer " +
                            std::to_string(capacity));
  }
  for (const Field& field : fields_) {
    char* to = static_cast<char*>(buffer) + field.offset;
    if (field.type == jumar::Type::Other) {
      structure(field).SaveToBuffer(to, field.bytes);
    } else {
      std::memcpy(to, reinterpret_cast<const char*>(this) + field.member, field.bytes);
    }
  }
}

void TilingDef::load(const void* buffer) {
  for (const Field& field : fields_) {
    std::memcpy(reinterpret_cast<char*>(this) + field.member, static_cast<const char*>(buffer) + field.offset,
                field.bytes);
  }
}

void TilingDef::declare(std::string& text) const {
  std::string own = std::string("struct ") + name_ + " {\n";
  if (text.find(own) != std::string::npos || std::ranges::count(kOfTheLibrary, std::string_view(name_)) != 0) return;
  for (const Field& field : fields_) {
    if (field.type == jumar::Type::Other) structure(field).declare(text);
    own.append("  ")
        .append(field.type == jumar::Type::Other ? structure(field).name_ : name_of(field.type))
        .append(" ")
        .append(field.name);
    if (field.count != 0) own.append("[").append(std::to_string(field.count)).append("]");
    own.append(" = {};\n");
  }
  text += own + "};\n";
}

}  // namespace optiling
