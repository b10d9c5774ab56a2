# find_package(eqmir) defines the imported command eqmir::eqmir, the path eqmir_PLUGIN, and:
#
#   eqmir_optimize(<target> [RULES <file or folder>...] [OPTIONS <option of eqmir wrap>...])
#
# which compiles and links the target through `eqmir wrap`. It needs a Makefile or Ninja generator.

get_filename_component(_eqmir_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(eqmir_PLUGIN "${_eqmir_prefix}/lib/libeqmir_llvm.so")
if(NOT TARGET eqmir::eqmir)
  add_executable(eqmir::eqmir IMPORTED)
  set_target_properties(eqmir::eqmir PROPERTIES IMPORTED_LOCATION "${_eqmir_prefix}/bin/eqmir")
endif()
unset(_eqmir_prefix)

function(eqmir_optimize target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "RULES;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "eqmir_optimize: expected RULES or OPTIONS before ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_target_property(command eqmir::eqmir IMPORTED_LOCATION)
  set(launcher "${command}" wrap ${arg_OPTIONS})
  foreach(path IN LISTS arg_RULES)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND launcher "--rules=${path}")
    # A link may make machine code too, and CMake has no dependency file for every link.
    set(inputs "${path}")
    if(IS_DIRECTORY "${path}")
      file(GLOB_RECURSE inputs FOLLOW_SYMLINKS LIST_DIRECTORIES true RELATIVE "${path}" CONFIGURE_DEPENDS "${path}/*.rules")
      list(FILTER inputs EXCLUDE REGEX "(^|/)[.]")
      list(TRANSFORM inputs PREPEND "${path}/")
      list(APPEND inputs "${path}")
    endif()
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${inputs})
  endforeach()
  get_filename_component(programs "${command}" DIRECTORY)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${programs}/../lib/libeqmir_llvm.so")
  foreach(language C CXX HIP)
    foreach(step COMPILER LINKER)
      # A launcher that is there already, such as ccache, runs inside ours and so sees our flags.
      get_property(inner TARGET ${target} PROPERTY ${language}_${step}_LAUNCHER)
      set_property(TARGET ${target} PROPERTY ${language}_${step}_LAUNCHER ${launcher} -- ${inner})
    endforeach()
  endforeach()
endfunction()
