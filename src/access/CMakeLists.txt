find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.34)

waybill_library(access)
target_link_libraries(waybill_access PUBLIC waybill_base PRIVATE OpenSSL::Crypto PkgConfig::PCRE2)
