# find_package(Jumar), with -DJumar_DIR="$(jumar cmake-dir)". It gives:
#
#   jumar_add_ascendc(TARGET)   builds the C++ and .asc sources of a program or shared library as Ascend C
#   Jumar::Runtime              the headers and the library, for host code that only calls ACL
get_filename_component(_jumar_native "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
# The package is in PREFIX/lib/pythonX.Y/site-packages/jumar.
find_program(JUMAR_PROGRAM jumar HINTS "${_jumar_native}/../../../../../bin" REQUIRED)

if(NOT TARGET Jumar::Runtime)
  add_library(Jumar::Runtime SHARED IMPORTED)
  set_target_properties(Jumar::Runtime PROPERTIES IMPORTED_LOCATION "${_jumar_native}/libjumar.so"
                        INTERFACE_INCLUDE_DIRECTORIES "${_jumar_native}/include" INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()

function(jumar_add_ascendc target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.asc$")
  if(sources)
    set_source_files_properties(${sources} TARGET_DIRECTORY ${target} PROPERTIES LANGUAGE CXX)
  endif()
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "${JUMAR_PROGRAM};c++" LINKER_LANGUAGE CXX
                        CXX_SCAN_FOR_MODULES OFF)
  target_link_libraries(${target} PRIVATE Jumar::Runtime)
endfunction()
