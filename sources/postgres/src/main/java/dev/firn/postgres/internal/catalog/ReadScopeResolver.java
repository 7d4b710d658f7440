package dev.firn.postgres.internal.catalog;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.source.table.TableName;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Decides the {@link ReadScope} of each table in one description of the catalog. */
final class ReadScopeResolver {
  private final Publication publication;
  private final Map<Long, PublicationFilter> filters;
  private final ExternalRowsDetector externalRows;

  ReadScopeResolver(
      PostgresSession session,
      ServerEncoding encoding,
      Publication publication,
      Map<Long, PublicationFilter> filters,
      Set<Long> tables,
      Predicate<TableName> wanted) {
    this.publication = publication;
    this.filters = filters;
    this.externalRows = new ExternalRowsDetector(session, encoding, tables, wanted);
  }

  PublicationFilter filterOf(long oid) {
    return filters.getOrDefault(oid, PublicationFilter.NONE);
  }

  /** Builds the fingerprint's part from the table's JSON as {@link PostgresCatalog} reads it. */
  PublicationFingerprint publicationFingerprint(long oid, JsonNode table) {
    JsonNode details = table.path("publication");
    PublicationFilter filter = filterOf(oid);
    return new PublicationFingerprint(
        details.path("version").asText(""),
        details.path("toast").asLong(-1),
        filter.entryOid(),
        filter.rowFilter().isEmpty()
            ? ""
            : UUID.nameUUIDFromBytes(filter.rowFilter().getBytes(UTF_8)).toString());
  }

  /**
   * A table outside the publication is copied whole, unless that could reveal what the publication
   * withholds of another table.
   */
  ReadScope resolve(TableName name, long oid, JsonNode table, ReplicaIdentity identity) {
    if (!table.path("publication").path("absent").asBoolean()) {
      return new ReadScope(filterOf(oid), externalRows.problemOf(oid), Optional.empty());
    }
    // Publishing a table without an identity would make the application's updates fail.
    String fix =
        identity.problem().map(problem -> "First, " + problem + ". ").orElse("")
            + "Have the publication's owner add it, with the column list and row filter that it is"
            + " to have, and with publish_via_partition_root if it has partitions: "
            + publication.addTableStatement(name)
            + " (COLUMNS) WHERE (CONDITION)";
    Set<String> columns =
        table
            .path("columns")
            .valueStream()
            .map(column -> column.path("name").asText())
            .collect(Collectors.toSet());
    Optional<String> bypass =
        filters.values().stream()
            .filter(filter -> filter.mayBeBypassedBy(columns))
            .findFirst()
            .map(
                filter ->
                    "it is not in the publication, and by its columns it may hold what the publication withholds of %s. %s"
                        .formatted(filter.table(), fix));
    return new ReadScope(
        filterOf(oid), externalRows.problemOf(oid).or(() -> bypass), Optional.of(fix));
  }
}
