#include "cli/cluster_settings.h"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <stdexcept>

#include "base/files.h"

namespace waybill::cli {
namespace {

/// Editors add marks and line ends, which would make the same secret differ between machines.
std::string read_secret(const std::string& path) {
  std::string secret(without_byte_order_mark(read_file(path)));
  boost::trim(secret);
  if (secret.empty()) throw std::runtime_error(fmt::format("the secret in {} is empty", path));
  return secret;
}

std::string checked_etcd_url(std::string url) {
  boost::trim(url);
  boost::trim_right_if(url, boost::is_any_of("/"));
  if (url.find('@') != std::string::npos) {
    throw Failure(kExitUsage,
                  "give etcd's login as etcd-user and etcd-password-file, not in a URL");
  }
  if (url.find("://") == std::string::npos && parse_host_port(url)) return "http://" + url;
  if (url.starts_with("http://") || url.starts_with("https://")) return url;
  throw Failure(kExitUsage, fmt::format("etcd: '{}' is not like http://HOST:2379", url));
}

}  // namespace

std::vector<Option> ClusterSettings::etcd_options() {
  cluster::EtcdSettings& given = options.etcd;
  std::vector<Option> all{
      {"etcd", &given.urls, "The members of the cluster's etcd, with commas between", "URL"},
      {"cluster", &given.cluster, "The cluster's name in etcd", "NAME"},
      {"etcd-ca", &given.ca_file, "The authority for etcd's certificate", "FILE"},
      {"etcd-cert", &given.certificate_file, "A client certificate to show etcd", "FILE"},
      {"etcd-key", &given.key_file, "Its private key", "FILE"},
      {"etcd-user", &given.user, "The user to log in to etcd as", "NAME"},
      {"etcd-password-file", &etcd_password_file, "A file that holds its password", "FILE"}};
  for (Option& option : all) option.from_variable = true;
  return all;
}

std::vector<Option> ClusterSettings::node_options() {
  return {{"peer", &peer, "Where the other nodes reach this one; also its name"},
          {"peer-secret-file", &secret_file, "A file with the secret that all nodes share", "FILE"},
          {"peer-tls", &options.peer_tls,
           "Encrypt what nodes send each other; it must be the same on all"},
          {"min-copies", integer(&options.min_copies, 1, 16),
           "Confirm nothing while fewer nodes than this are in sync"},
          {"replica", &options.replica,
           "Be a standby that copies everything, is never waited for and never leads"}};
}

cluster::EtcdSettings ClusterSettings::etcd() const {
  cluster::EtcdSettings checked = options.etcd;
  if (checked.urls.empty() || checked.cluster.empty()) {
    throw Failure(kExitUsage, "a cluster needs both --etcd and --cluster");
  }
  if (checked.cluster.size() > 100 ||
      !std::ranges::all_of(checked.cluster, boost::is_alnum() || boost::is_any_of("-_."))) {
    throw Failure(kExitUsage, "a cluster's name has up to 100 letters, digits, '-', '_' and '.'");
  }
  checked.urls.clear();
  for (const std::string& list : options.etcd.urls) {
    std::vector<std::string> urls;
    for (std::string& url : boost::split(urls, list, boost::is_any_of(","))) {
      checked.urls.push_back(checked_etcd_url(std::move(url)));
    }
  }
  const bool has_tls_files =
      !checked.ca_file.empty() || !checked.certificate_file.empty() || !checked.key_file.empty();
  const auto is_plain = [](const std::string& url) { return url.starts_with("http://"); };
  if (has_tls_files && std::ranges::all_of(checked.urls, is_plain)) {
    throw Failure(kExitUsage, "etcd-ca, etcd-cert and etcd-key need https:// in etcd's URLs");
  }
  if (checked.user.empty() != etcd_password_file.empty()) {
    throw Failure(kExitUsage, "etcd-user and etcd-password-file go together");
  }
  if (!checked.user.empty()) checked.password = read_secret(etcd_password_file);
  return checked;
}

bool ClusterSettings::is_given() const {
  return !options.etcd.urls.empty() || !options.etcd.cluster.empty() || peer ||
         !secret_file.empty() || options.replica;
}

std::optional<cluster::Options> ClusterSettings::node() const {
  if (!is_given()) return std::nullopt;
  cluster::Options checked = options;
  checked.etcd = etcd();
  if (!peer || secret_file.empty()) {
    throw Failure(kExitUsage, "a node of a cluster needs both --peer and --peer-secret-file");
  }
  checked.peer = *peer;
  checked.secret = read_secret(secret_file);
  return checked;
}

}  // namespace waybill::cli
