# The libraries are static, so whoever links them also links what they use.

include(CMakeFindDependencyMacro)
find_dependency(Boost 1.81 CONFIG COMPONENTS json url)
find_dependency(fmt 9)
find_dependency(OpenSSL 3)
find_dependency(spdlog 1.10)
find_dependency(Threads)
find_dependency(tl-expected)

include(${CMAKE_CURRENT_LIST_DIR}/waybill-targets.cmake)
