package dev.firn.engine.config;

import dev.firn.source.config.ConfigNode;
import java.net.URI;
import java.net.URISyntaxException;

/** Where notifications go. Whoever has a webhook's URL can post to it, so all of it is a secret. */
public record NotifySettings(URI url) {
  private static final int MAX_PORT = 65_535;

  static NotifySettings read(ConfigNode notify) {
    notify.allowKeys("url");
    ConfigNode node = notify.require("url");
    String complaint = "must be an http:// or https:// URL with a host, and without spaces";
    URI url;
    try {
      url = new URI(node.text().strip());
    } catch (URISyntaxException e) {
      // Its message quotes the URL, so it is not kept as the cause.
      throw node.error(complaint);
    }
    boolean http =
        "http".equalsIgnoreCase(url.getScheme()) || "https".equalsIgnoreCase(url.getScheme());
    if (!http || url.getHost() == null || url.getPort() > MAX_PORT) {
      throw node.error(complaint);
    }
    return new NotifySettings(url);
  }

  @Override
  public String toString() {
    return "notify.url";
  }
}
