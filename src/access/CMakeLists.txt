find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.34)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

waybill_library(access)
target_link_libraries(waybill_access PUBLIC waybill_base PRIVATE OpenSSL::Crypto PkgConfig::PCRE2 PkgConfig::RE2)
