package dev.firn.engine.internal.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.internal.source.TableName;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Decides the {@link ReadScope} of each table in one description of the catalog. */
final class ReadScopes {
  private final Publication publication;
  private final Map<Long, PublishedPart> limits;
  private final RowsElsewhere elsewhere;

  ReadScopes(
      Session session, Publication publication, Set<Long> tables, Predicate<TableName> wanted) {
    this.publication = publication;
    this.limits = publication.limits();
    this.elsewhere = new RowsElsewhere(session, tables, wanted);
  }

  PublishedPart part(long oid) {
    return limits.getOrDefault(oid, PublishedPart.WHOLE);
  }

  /** Takes the table as {@link PgCatalog} reads it. */
  PublicationTrace trace(long oid, JsonNode table) {
    JsonNode details = table.path("publication");
    PublishedPart part = part(oid);
    return new PublicationTrace(
        details.path("version").asText(""),
        details.path("toast").asLong(-1),
        part.entry(),
        part.rowFilter().isEmpty()
            ? ""
            : UUID.nameUUIDFromBytes(part.rowFilter().getBytes(UTF_8)).toString());
  }

  /** A table outside the publication is copied whole, unless that may get around a limit. */
  ReadScope of(TableName name, long oid, JsonNode table, RowIdentity identity) {
    if (!table.path("publication").path("absent").asBoolean()) {
      return new ReadScope(part(oid), elsewhere.of(oid), Optional.empty());
    }
    // Publishing a table without an identity would make the application's updates fail.
    String fix =
        identity.problem().map(problem -> "First, " + problem + ". ").orElse("")
            + "Have the publication's owner add it, with the column list and row filter that it is"
            + " to have, and with publish_via_partition_root if it has partitions: "
            + publication.addition(name)
            + " (COLUMNS) WHERE (CONDITION)";
    Set<String> columns =
        table
            .path("columns")
            .valueStream()
            .map(column -> column.path("name").asText())
            .collect(Collectors.toSet());
    Optional<String> bypass =
        limits.values().stream()
            .filter(limited -> limited.mayBeBypassedBy(columns))
            .findFirst()
            .map(
                limited ->
                    "it is not in the publication, and by its columns it may hold what the publication withholds of %s. %s"
                        .formatted(limited.table(), fix));
    return new ReadScope(part(oid), elsewhere.of(oid).or(() -> bypass), Optional.of(fix));
  }
}
