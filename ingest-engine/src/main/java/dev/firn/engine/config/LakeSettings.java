package dev.firn.engine.config;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.catalog.remote.RemoteLake;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.table.TableName;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.catalog.Namespace;

/** Where tables go. Its {@code toString} names the lake in messages, with no secret. */
public record LakeSettings(LakeAddress address, int formatVersion, String namespacePrefix) {
  /** The namespace of Firn's own tables. */
  public static final String META_NAMESPACE = TableName.FIRN_SCHEMA;

  static LakeSettings read(ConfigNode lake, Path folder) {
    lake.allowKeys("path", "catalog", "format-version", "namespace-prefix");
    Optional<ConfigNode> catalog = lake.find("catalog");
    if (catalog.isPresent() == lake.find("path").isPresent()) {
      throw lake.error("needs a value for either the key path or the key catalog");
    }
    Optional<ConfigNode> prefix = lake.find("namespace-prefix");
    if (prefix.isPresent() && !prefix.get().text().matches("[a-z0-9_]*")) {
      throw prefix.get().error("takes only lower-case letters, digits and underscores");
    }
    return new LakeSettings(
        catalog.isPresent() ? remote(catalog.get()) : embedded(lake.require("path"), folder),
        lake.find("format-version").map(version -> (int) version.number(2, 3)).orElse(3),
        prefix.map(ConfigNode::text).orElse(""));
  }

  /** The folder of an embedded lake. */
  public Optional<Path> folder() {
    return address.folder();
  }

  /** Whether opening the lake would find one, rather than make it. */
  public boolean exists() {
    return address.exists();
  }

  public Lake open() {
    return address.open();
  }

  /**
   * Proves write access to the catalog and its storage, and leaves nothing behind.
   *
   * @param metadataBytes the size up to which a table's metadata may grow
   * @return the limits that it has found
   * @throws FirnException which names the fix
   */
  public List<String> probe(long metadataBytes) {
    return address.checkWritable(Namespace.of(META_NAMESPACE), formatVersion, metadataBytes);
  }

  /** The properties of a Trino catalog that reads the lake. Secrets are {@code ${ENV:NAME}}. */
  public Map<String, String> trinoProperties() {
    return address.trinoProperties();
  }

  @Override
  public String toString() {
    return address.toString();
  }

  private static LakeAddress embedded(ConfigNode node, Path folder) {
    Path path = node.path(folder);
    if (path.toString().matches(".*[?#].*")) {
      throw node.error("leads to " + path + ", but table locations cannot hold ? or #");
    }
    return new EmbeddedLake(path);
  }

  private static LakeAddress remote(ConfigNode catalog) {
    Map<String, String> properties = new HashMap<>();
    flatten(catalog, "", properties);
    try {
      return new RemoteLake(properties);
    } catch (RemoteLake.InvalidPropertiesException e) {
      throw catalog.error(requireNonNull(e.getMessage()));
    }
  }

  /** {@code s3: {endpoint: …}} is {@code s3.endpoint: …}. */
  private static void flatten(ConfigNode parent, String prefix, Map<String, String> properties) {
    parent
        .entries()
        .forEach(
            (name, node) -> {
              // Such a key is a value, or holds one, which must stay out of the message.
              if (!name.matches("[\\w.-]+") || node.value() == null) {
                throw new ConfigNode(node.file(), node.line(), parent.key(), null)
                    .error(
                        "has a key without a value. Put a colon and a space before each value, and"
                            + " a value with a comma in quotes");
              }
              if (node.value() instanceof Map) {
                flatten(node, prefix + name + ".", properties);
              } else if (properties.put(prefix + name, node.text()) != null) {
                throw node.error("is set twice");
              }
            });
  }
}
