package dev.firn.engine.internal.settings;

import dev.firn.catalog.Lake;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;

/** Where tables go. Its {@code toString} names the lake in messages, with no secret. */
public record LakeSettings(Path path, int formatVersion, String namespacePrefix) {
  static LakeSettings read(Node lake, Path folder) {
    lake.allowKeys("path", "format-version", "namespace-prefix");
    Path path = lake.require("path").path(folder);
    if (path.toString().matches(".*[?#].*")) {
      throw lake.require("path")
          .error("leads to " + path + ", but table locations cannot hold ? or #");
    }
    Optional<Node> prefix = lake.find("namespace-prefix");
    if (prefix.isPresent() && !prefix.get().text().matches("[a-z0-9_]*")) {
      throw prefix.get().error("takes only lower-case letters, digits and underscores");
    }
    return new LakeSettings(
        path,
        lake.find("format-version").map(version -> (int) version.number(2, 3)).orElse(3),
        prefix.map(Node::text).orElse(""));
  }

  /** The folder of an embedded lake. */
  public Optional<Path> folder() {
    return Optional.of(path);
  }

  /** Whether opening the lake would find one, rather than make it. */
  public boolean exists() {
    return Lake.existsIn(path);
  }

  public Lake open() {
    return Lake.embedded(path);
  }

  /** The properties of a Trino catalog that reads the lake. */
  public Map<String, String> trinoProperties() {
    return Lake.trinoProperties(path);
  }

  @Override
  public String toString() {
    return path.toString();
  }
}
