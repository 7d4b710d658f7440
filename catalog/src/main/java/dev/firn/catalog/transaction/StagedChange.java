package dev.firn.catalog.transaction;

import static java.util.Objects.requireNonNull;

import java.util.Locale;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.io.OutputFile;
import org.jspecify.annotations.Nullable;

/**
 * A table's next version, which only has to be swapped in.
 *
 * @param metadataLocation where it is stored, or null if the catalog will store it itself
 */
public record StagedChange(
    TableIdentifier table,
    TableOperations operations,
    TableMetadata base,
    TableMetadata next,
    @Nullable String metadataLocation) {
  private static final Pattern VERSION = Pattern.compile(".*/(\\d{1,9})-[^/]*");

  /** Writes the metadata file, under a name such as Iceberg's own commits give it. */
  static StagedChange withMetadataFile(
      TableIdentifier table, TableOperations operations, TableMetadata base, TableMetadata next) {
    Matcher version = VERSION.matcher(requireNonNull(base.metadataFileLocation()));
    String codec =
        next.property(
            TableProperties.METADATA_COMPRESSION, TableProperties.METADATA_COMPRESSION_DEFAULT);
    String name =
        String.format(
            Locale.ROOT,
            "%05d-%s%s",
            version.matches() ? Integer.parseInt(version.group(1)) + 1 : 0,
            UUID.randomUUID(),
            TableMetadataParser.getFileExtension(codec));
    OutputFile file = operations.io().newOutputFile(operations.metadataFileLocation(name));
    TableMetadataParser.overwrite(next, file);
    return new StagedChange(table, operations, base, next, file.location());
  }
}
