"""A source file and the user's headers that it reaches, as clean text.

The compiler reads copies. It cannot read UTF-16, and takes the second byte of some GBK characters for a backslash,
which joins the next line to a comment.
"""

import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import CompileError

MAX_FILE_BYTES = 16 << 20
MAX_FILES = 4096

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\w))', re.MULTILINE)
_CORE_KIND = re.compile(
    r"__DAV_(?:C220_)?(VEC|CUBE)__|(?:constexpr *\(|<) *(?:AscendC::)?(?:g_coreType|ASCEND_IS_AI[CV])"
)
_LAUNCH_HEADER = re.compile(r"aclrtlaunch_(\w+)\.h")


def read(path: Path) -> str:
    try:
        if not path.is_file():
            raise CompileError(f"{path}: no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CompileError(f"{path}: a source may have at most {MAX_FILE_BYTES >> 20} MiB")
        data = path.read_bytes()
    except OSError as error:
        raise CompileError(f"{path}: {error.strerror}") from None
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "gb18030"):
        try:
            text = data.decode(encoding)
            break
        except UnicodeDecodeError:
            continue
    else:
        text = data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
    if "\0" in text:
        raise CompileError(f"{path}: this is not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def quoted(text: str) -> str:
    """As a C++ string."""
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in os.fsencode(text))
    return f'"{"".join(plain)}"'


def absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(path))


class Sources:
    def __init__(self, main: Path, include_dirs: Sequence[Path]) -> None:
        self.main, self.include_dirs = main, include_dirs
        self.texts: dict[Path, str] = {}
        self.launched: set[str] = set()
        # False if a macro names a header, which may then change unseen.
        self.is_complete = True
        waiting = [main]
        while waiting:
            path = waiting.pop()
            if path in self.texts:
                continue
            if len(self.texts) == MAX_FILES:
                raise CompileError(f"{main}: it includes more than {MAX_FILES} files")
            self.texts[path] = read(path)
            for near, far, macro in _INCLUDE.findall(self.texts[path]):
                folders = [path.parent, *include_dirs] if near else include_dirs
                found = next((file for folder in folders if os.path.isfile(file := folder / (near or far))), None)
                if found is not None:
                    waiting.append(absolute(found))
                elif launch := _LAUNCH_HEADER.fullmatch(near or far):
                    self.launched.add(launch[1])
                self.is_complete &= not macro

    def mention(self, word: str) -> bool:
        return any(word in text for text in self.texts.values())

    def core_macros(self) -> list[dict[str, object]]:
        """The macros of each build. One serves both kinds of core, unless the source tells them apart in advance."""
        named = {kind for text in self.texts.values() for kind in _CORE_KIND.findall(text)}
        kinds = ["VEC"] if named == {"VEC"} else ["VEC", "CUBE"] if named else []
        return [{f"__DAV_C220_{kind}__": 1, f"__DAV_{kind}__": 1} for kind in kinds] or [{}]

    def copy_into(self, root: Path) -> tuple[Path, list[Path]]:
        """Returns the main file's copy, and the folders to search."""

        def copy_of(path: Path) -> Path:
            return root / path.relative_to(path.anchor)

        for path, text in self.texts.items():
            copy_of(path).parent.mkdir(parents=True, exist_ok=True)
            # Kernels of 2023 define __aicore__ themselves, as the compiler's own attribute.
            text = re.sub(r"(?m)^([ \t]*#[ \t]*define[ \t]+__aicore__[ \t]+)\[aicore\]", rf"\1{_AICORE}", text)
            copy_of(path).write_text(f"#line 1 {quoted(str(path))}\n{text}\n", encoding="utf-8")
        for folder in self.include_dirs:
            copy_of(folder).mkdir(parents=True, exist_ok=True)
        for name in self.launched:
            (root / f"aclrtlaunch_{name}.h").write_text(_LAUNCHER.replace("NAME", name), encoding="utf-8")
        originals = [] if self.is_complete else [self.main.parent, *self.include_dirs]
        return copy_of(self.main), [*map(copy_of, self.include_dirs), root, *originals]


_AICORE = "__attribute__((no_profile_instrument_function))"

_LAUNCHER = """#pragma once
#include <acl/acl.h>
#include <ascendc/launch.h>
extern "C" ::jumar::ascendc::Exports jumar_kernel_NAME();
template <class... Arguments>
uint32_t aclrtlaunch_NAME(uint32_t blocks, aclrtStream, Arguments... arguments) {
  return ::jumar::ascendc::convert_and_launch(jumar_kernel_NAME(), blocks, arguments...);
}
"""
