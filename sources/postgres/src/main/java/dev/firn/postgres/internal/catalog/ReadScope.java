package dev.firn.postgres.internal.catalog;

import java.util.List;
import java.util.Optional;

/**
 * What may be read of a table.
 *
 * @param refusal why the table must not be read at all, with the fix
 * @param howToPublish present if the table is not in the publication that somebody else has made
 */
public record ReadScope(
    PublicationFilter filter, Optional<String> refusal, Optional<String> howToPublish) {
  static final ReadScope UNRESTRICTED =
      new ReadScope(PublicationFilter.NONE, Optional.empty(), Optional.empty());

  /**
   * Also refuses a table that had a filter and has left the publication, as happens when a listed
   * column is dropped with CASCADE.
   */
  Optional<String> whyNotRead(PublicationFingerprint stored) {
    if (refusal.isPresent() || stored.filterOid() == 0) {
      return refusal;
    }
    return howToPublish.map(
        fix ->
            "it has left the publication, which withheld some of its rows or columns, and a copy"
                + " would read those. "
                + fix);
  }

  /**
   * Names the columns or rows that a copy under the old fingerprint has read, and that the
   * publication withholds now.
   */
  Optional<String> withheldSince(PostgresFingerprint old, PostgresFingerprint now) {
    List<String> columns =
        old.columns().stream()
            .filter(
                column ->
                    old.oid() == now.oid()
                        ? filter.withheldColumns().containsKey(column.number())
                        : filter.withheldColumns().containsValue(column.name()))
            .map(PostgresFingerprint.Column::name)
            .toList();
    if (!columns.isEmpty()) {
      return Optional.of(String.join(", ", columns) + " by its publication's column list");
    }
    return now.publication().filtersOtherRowsThan(old.publication())
        ? Optional.of("rows by its publication's row filter")
        : Optional.empty();
  }
}
