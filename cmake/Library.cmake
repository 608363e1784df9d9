# What other projects see: the targets waybill::NAME, through FetchContent or find_package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(public_parts client sql outbox inbox postgresql mysql sqlite sql_all redis)
foreach(part base amqp ${public_parts})
  if(NOT TARGET waybill_${part})  # A driver whose client library is not installed.
    continue()
  endif()
  set_target_properties(waybill_${part} PROPERTIES EXPORT_NAME ${part})
  if(part IN_LIST public_parts)
    add_library(waybill::${part} ALIAS waybill_${part})
    target_include_directories(waybill_${part} INTERFACE
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endif()
  if(PROJECT_IS_TOP_LEVEL)
    install(TARGETS waybill_${part} EXPORT waybill-targets COMPONENT library)
  else()
    set_target_properties(waybill_${part} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/waybill)
  set(version_file ${PROJECT_BINARY_DIR}/waybill-config-version.cmake)
  write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
  install(DIRECTORY include/waybill TYPE INCLUDE COMPONENT library)
  install(EXPORT waybill-targets NAMESPACE waybill:: DESTINATION ${package_folder} COMPONENT library)
  install(FILES cmake/waybill-config.cmake ${version_file}
    DESTINATION ${package_folder} COMPONENT library)
endif()
