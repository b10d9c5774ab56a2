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
  endforeach()
  foreach(language C CXX HIP)
    foreach(step COMPILER LINKER)
      # A launcher that is there already, such as ccache, runs inside ours and so sees our flags.
      get_property(inner TARGET ${target} PROPERTY ${language}_${step}_LAUNCHER)
      set_property(TARGET ${target} PROPERTY ${language}_${step}_LAUNCHER ${launcher} -- ${inner})
    endforeach()
  endforeach()
endfunction()
