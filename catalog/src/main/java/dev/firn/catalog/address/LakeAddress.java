package dev.firn.catalog.address;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.catalog.Namespace;

/** Where a lake is. Its {@code toString} names it in messages, with no secret. */
public interface LakeAddress {
  /** The folder of an embedded lake. */
  Optional<Path> folder();

  /** Whether the lake exists already. Opening one that does not creates it. */
  boolean exists();

  Lake open();

  /**
   * Checks that tables of a format version can be created and written, and leaves nothing behind.
   *
   * @param metadataBytes the size up to which a table's metadata may grow
   * @return what the catalog or its storage does not allow, each in a few sentences
   * @throws FirnException if they cannot, with a message that names the fix
   */
  List<String> checkWritable(Namespace namespace, int formatVersion, long metadataBytes);

  /** The properties of a Trino catalog that reads the lake. Secrets are {@code ${ENV:NAME}}. */
  Map<String, String> trinoProperties();
}
