package dev.firn.engine.config;

import dev.firn.source.config.ConfigNode;
import dev.firn.source.support.Hosts;
import java.util.Optional;

/** Where the service listens, and what it asks of callers. */
public record HttpSettings(String host, int port, Optional<String> token) {
  /** What {@code serve} uses if the file has no {@code http}. */
  public static final HttpSettings DEFAULT = new HttpSettings("127.0.0.1", 8181, Optional.empty());

  static HttpSettings read(ConfigNode http) {
    http.allowKeys("host", "port", "token");
    // Not find(): a token left without a value must not open the service.
    Optional<ConfigNode> token = Optional.ofNullable(http.entries().get("token"));
    if (token.isPresent() && !token.get().text().matches("[!-~]+")) {
      throw token.get().error("must not be empty, and takes only ASCII without spaces");
    }
    Optional<ConfigNode> host = http.find("host");
    if (host.isPresent() && token.isEmpty() && !Hosts.isLoopback(host.get().text())) {
      throw host.get()
          .error(
              "is beyond loopback, where anyone could read the lake and change settings. Set"
                  + " http.token too");
    }
    return new HttpSettings(
        host.map(ConfigNode::text).orElse(DEFAULT.host),
        http.find("port").map(port -> (int) port.number(1, 65_535)).orElse(DEFAULT.port),
        token.map(ConfigNode::text));
  }

  /** The address for a client on this machine. Never the token. */
  @Override
  public String toString() {
    String name = host.equals("0.0.0.0") || host.equals("::") ? DEFAULT.host : host;
    return "http://"
        + (name.contains(":") && !name.startsWith("[") ? "[" + name + "]" : name)
        + ":"
        + port;
  }
}
