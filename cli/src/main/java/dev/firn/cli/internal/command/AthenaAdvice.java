package dev.firn.cli.internal.command;

import dev.firn.catalog.remote.RemoteLake;
import dev.firn.engine.config.LakeSettings;
import dev.firn.source.CheckFinding;
import java.util.Map;
import java.util.Optional;

/** Tells the user of a Glue catalog that Athena cannot read Firn's default table format. */
final class AthenaAdvice {
  private AthenaAdvice() {}

  static Optional<CheckFinding> of(LakeSettings lake) {
    if (lake.formatVersion() > 2
        && lake.address() instanceof RemoteLake remote
        && isGlue(remote.properties())) {
      return Optional.of(
          CheckFinding.warning(
              "lake",
              "Athena needs Iceberg's format 2, and new tables get format 3. If Athena is to read"
                  + " them, set lake.format-version: 2 before the first sync. A table keeps the"
                  + " format that it was made with."));
    }
    return Optional.empty();
  }

  /** By its type, by its class, or through its REST endpoint. */
  private static boolean isGlue(Map<String, String> catalog) {
    return "glue".equalsIgnoreCase(catalog.get("type"))
        || catalog.getOrDefault("catalog-impl", "").endsWith(".GlueCatalog")
        || "glue".equals(catalog.get("rest.signing-name"));
  }
}
