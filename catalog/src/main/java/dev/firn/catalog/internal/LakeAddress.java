package dev.firn.catalog.internal;

import dev.firn.catalog.Lake;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.catalog.Namespace;

/** Where a lake is. Its {@code toString} names it in messages, with no secret. */
public interface LakeAddress {
  /** The folder of an embedded lake. */
  Optional<Path> folder();

  /** Whether opening the lake would find one, rather than make it. */
  boolean exists();

  Lake open();

  /**
   * Proves that tables of a format version can be made and written, and leaves nothing behind.
   *
   * @throws FirnException which names the fix
   */
  void probe(Namespace namespace, int formatVersion);

  /** The properties of a Trino catalog that reads the lake. Secrets are {@code ${ENV:NAME}}. */
  Map<String, String> trinoProperties();
}
